"""Holds the files of a dataset against each other, by a small outline that each scan stores."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.errors import shorten

OUTLINED_COLUMNS = 50
FEW_ROWS = 3  # too few to tell their own columns' types
IF_IT_IS_DATA = "set `count_total_row: true` if it is data"
WORDS_FOR_VALUES = "it has words where the other rows have numbers or dates"


class OddRow(NamedTuple):
    """Holds the first row of a file that is too short to be judged alone."""

    line: int
    place: str
    text: str
    words: list[str]  # the columns in which it has a word
    values: list[str]  # and a number or a date


class FileOutline(NamedTuple):
    """Holds what is compared between a dataset's files. Column names are normalized."""

    heading: list[str] = []  # its header, or the line that skip_rows left out in place of one
    typed: list[str] = []  # its columns of numbers or dates
    texts: list[str] = []
    skipped_data: str | None = None  # a skipped line that looks like data; None if none is skipped
    dropped_a_footer: bool | None = None  # None if skip_footer dropped nothing, or may have
    first_row: OddRow | None = None


def disagreements(dataset: Dataset, outlines: list[tuple[str, Any]]) -> Iterator[str]:
    """Yield a message for each way in which the files, given by path and outline, disagree."""
    files = {path: FileOutline(*stored) for path, stored in outlines if stored}
    yield from _unlike_endings(files)
    skips = list(_unlike_skips(files))
    yield from skips or _unlike_headings(files, dataset)
    if not dataset.count_total_row:
        yield from _odd_first_rows(files, dataset)


def _unlike_endings(files: dict[str, FileOutline]) -> Iterator[str]:
    paths = {outline.dropped_a_footer: path for path, outline in reversed(files.items())}
    if True in paths and False in paths:
        yield (
            f"{paths[True]} ends in a footer, but {paths[False]} in an ordinary row, which "
            "skip_footer would drop. Leave footers out with `where`, or put the files in two datasets."
        )


def _unlike_skips(files: dict[str, FileOutline]) -> Iterator[str]:
    clean = next((path for path, outline in files.items() if outline.skipped_data == ""), None)
    for path, outline in files.items():
        if clean and outline.skipped_data:
            yield (
                f"{path}: the line {outline.skipped_data!r} looks like data, but the setting that "
                f"skips the top of {clean} would lose it. {_CURE_FOR_SKIPS}"
            )


_CURE_FOR_SKIPS = (
    "Without `skip_rows`, each file's header is found, and with `columns` a header of those very "
    "names is skipped. Otherwise put the files in two datasets."
)


def _unlike_headings(files: dict[str, FileOutline], dataset: Dataset) -> Iterator[str]:
    """Yield a message for each file whose header shares no name with the usual header."""
    headings = Counter(tuple(outline.heading) for outline in files.values() if outline.heading)
    if len(headings) < 2:
        return
    usual = max(headings, key=lambda heading: (headings[heading], len(heading)))
    model = next(path for path, outline in files.items() if tuple(outline.heading) == usual)
    for path, outline in files.items():
        if outline.heading and set(usual).isdisjoint(outline.heading):
            own, other = (shorten(",".join(names), 60) for names in (outline.heading, usual))
            cure = (
                "If it is no data, leave it out with `exclude`. If a file lacks a header, list the "
                "names in `columns`. If each file is a table of its own, set `skip_rows: 0`."
            )
            yield (
                f"{path}: its header {own!r} shares no name with that of {model}, {other!r}. "
                f"{_CURE_FOR_SKIPS if dataset.skip_rows else cure}"
            )


def _odd_first_rows(files: dict[str, FileOutline], dataset: Dataset) -> Iterator[str]:
    typed = {name for outline in files.values() for name in outline.typed}
    texts = {name for outline in files.values() for name in outline.texts}
    if len(typed | texts) < 2:  # a lone word in a list of codes is no sign of units
        return
    typed -= texts
    for path, outline in files.items():
        row = outline.first_row and OddRow(*outline.first_row)
        if row and typed.intersection(row.words) and typed.isdisjoint(row.values):
            yield f"{path}: {row.place} {second_header_message(dataset, row.line, repr(row.text), 1)}"


def second_header_message(
    dataset: Dataset, line: int, text: str, rows: int, sign: str = WORDS_FOR_VALUES
) -> str:
    """Return the refusal of a second header, without its place.

    The header is `rows` rows high and starts on `line`, which reads `text`.
    """
    if dataset.columns:
        cure = f"Leave it out with `skip_rows: {line - 1 + rows}`"
    else:
        skip = dataset.skip_rows_after_header + rows
        cure = (
            f"Leave it out with `skip_rows_after_header: {skip}`. If it is the true header, set "
            f"`skip_rows: {line - 1}`"
        )
    return (
        f"looks like a second header or a row of units, since {sign}: {text}. "
        f"{cure}, or {IF_IT_IS_DATA}."
    )
