"""Splits the head of a CSV file under each possible separator, and finds the one that fits."""

import re
from collections import Counter
from functools import lru_cache
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from tallyflow.config.dataset import WHITESPACE, Dataset
from tallyflow.errors import TallyError
from tallyflow.formats.parser import Head
from tallyflow.kernels.codes import STRAY
from tallyflow.kernels.records import Dialect
from tallyflow.sources.signatures import HEAD_SIZE, refuse_markup
from tallyflow.sources.source import wrong_encoding
from tallyflow.wording import setting

SEPARATORS = (",", ";", "\t", "|")
LINE_END = re.compile(rb"\r\n?|\n")
SAMPLE_ROWS = 130
MOST_COLUMNS = 1_000_000


class HeadRecord(NamedTuple):
    """Holds the cells of one record of a file's head, and its byte offsets."""

    start: int
    end: int  # after its line end
    cells: list[str]  # none for a line with a stray quote


def first_rows(dataset: Dataset, head: Head) -> list[list[str]]:
    """Return the head's rows of the usual width, for a guess at a config."""
    readings = split_head(dataset, head)[0]
    records = readings[likeliest(readings)]
    width = usual_width(records)[0]
    return [record.cells for record in records if len(record.cells) == width]


def split_head(dataset: Dataset, head: Head) -> tuple[dict[Dialect, list[HeadRecord]], bytes, int]:
    """Return the head's records under each possible separator, its bytes, and where the records start."""
    data = head.data + b"\n" if head.whole else head.data
    if b"\0" in data[:4] or data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise wrong_encoding(dataset.encoding, "it starts with binary data")
    start = 0
    for line_end in islice(LINE_END.finditer(data), dataset.skip_rows or 0):
        start = min(line_end.end(), len(head.data))
    if head.row_name == "line":  # a sheet's cells are what they are
        refuse_markup(data[start : start + HEAD_SIZE], has_header=not dataset.columns)
    separators = [dataset.separator] if dataset.separator else SEPARATORS
    separators = [mark for mark in separators if mark not in (dataset.quote, dataset.escape)]
    # A file of one column holds no separator, so the first stays a candidate.
    present = [mark for mark in separators if mark == separators[0] or mark.encode() in data]
    dialects = [_dialect(mark, dataset.quote, dataset.escape, dataset.comment) for mark in present]
    readings = {dialect: first_records(dialect, data, start, head.whole) for dialect in dialects}
    return readings, data, start


@lru_cache(maxsize=64)
def _dialect(*marks: str | None, spaced: bool = True) -> Dialect:
    """Return a dialect in which, until the layout is known, a space may stand before an opening quote."""
    separator, quote, escape, comment = ((mark or "").encode() for mark in marks)
    if separator == WHITESPACE.encode():
        return Dialect(b" ", quote, escape, comment, lone_cr=True, aligned=True)
    return Dialect(separator, quote, escape, comment, lone_cr=True, spaced=spaced)


def settled(
    dialect: Dialect, data: bytes, header: HeadRecord | None, rows: list[HeadRecord]
) -> Dialect:
    """Return the dialect as spaced only if a space follows each separator before a bare cell."""
    if dialect.aligned:
        return dialect
    marks = (
        m.decode() for m in (dialect.separator, dialect.quote, dialect.escape, dialect.comment)
    )
    spaced = bool(header and dialect.separator + b" " in data[header.start : header.end])
    if header and spaced:
        end = rows[-1].end if rows else header.end
        records = dialect.split_bytes(data[header.start : end])
        later = (f for n in range(len(records)) for f in records.fields(n)[1:] if f)
        spaced = all(field.startswith(b" ") for field in records.fields(0)[1:] if field)
        spaced &= all(field.startswith((b" ", dialect.quote or b" ")) for field in later)
    return _dialect(*marks, spaced=spaced)


def first_records(dialect: Dialect, data: bytes, at: int, whole: bool) -> list[HeadRecord]:
    """Return the first records from `at` on that are neither blank nor comments."""
    records, kept = dialect.split_bytes(data[at:], whole), list[HeadRecord]()
    states = {entry >> 5: entry & 31 for entry in records.irregular.tolist()}
    if len(data) > MOST_COLUMNS and np.diff(records.firsts[:2]).sum() > MOST_COLUMNS:
        raise TallyError(
            f"its first line has more than {MOST_COLUMNS:,} columns, the limit. Check that its "
            "lines end, or set `skip_rows`."
        )
    for first in range(0, len(records), SAMPLE_ROWS):
        numbers = np.arange(first, min(first + SAMPLE_ROWS, len(records)), dtype=np.uint32)
        edges = pairwise((records.bounds[records.firsts[first:][: SAMPLE_ROWS + 1]] + at).tolist())
        for number, cells, (start, end) in zip(count(first), records.rows(numbers), edges):
            if states.get(number) == STRAY:
                kept.append(HeadRecord(start, end, []))
            elif number not in states and any(map(str.strip, cells)):
                kept.append(HeadRecord(start, end, cells))
        if len(kept) >= SAMPLE_ROWS:
            break
    return kept[:SAMPLE_ROWS]


def usual_width(records: list[HeadRecord]) -> tuple[int, int]:
    """Return the most common number of cells (the larger on a tie), and how many records have it."""
    counts = Counter(len(record.cells) for record in records if record.cells)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def likeliest(readings: dict[Dialect, list[HeadRecord]]) -> Dialect:
    """Return the dialect that splits the most records into the same number of cells."""

    def fit(dialect: Dialect) -> tuple[int, int]:
        width, rows = usual_width(readings[dialect])
        return (rows, width) if width > 1 else (0, 0)

    return sole_best({dialect: fit(dialect) for dialect in readings})


def sole_best(scores: dict[Dialect, tuple[int, int]]) -> Dialect:
    """Return the dialect with the best score, and refuse a file that two split equally well."""
    best = [dialect for dialect, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0] and scores[best[0]][1] > 1:
        both = " and ".join(repr(dialect.separator.decode()) for dialect in best)
        cures = " or ".join(setting("separator", dialect.separator.decode()) for dialect in best)
        raise TallyError(f"{both} split its rows equally well. Set the dataset's {cures}.")
    return best[0]


def is_aligned(data: bytes) -> bool:
    """Tell whether runs of spaces split most lines of a head alike, as in a program's output."""
    lines = [line for line in data.splitlines()[:SAMPLE_ROWS] if line.strip()]
    widths = Counter(len(line.split()) for line in lines)
    width, fitting = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1 and fitting > 0.8 * len(lines)
