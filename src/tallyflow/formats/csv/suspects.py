"""Judges the rare record in a file's body that may be no row, or more than one."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.formats.csv.cells import RowCells, is_value
from tallyflow.kernels.codes import BY_CELL, BY_FIRST_NAME, BY_START, IN_RULE, Bytes
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Dialect
from tallyflow.kernels.text import Text

RULE_MARKS = "-=_+:| "
KEEP_AS_DATA = "If it is data, name the columns with `columns` and `skip_rows`."
SECOND_TABLE = (
    "is a second header, with other names or in another order. "
    f"Keep apart the tables or files that were joined here. {KEEP_AS_DATA}"
)
FoldedCells = tuple[str, ...]


class RecordVerdict(NamedTuple):
    """Says what to do with a suspect record, and why."""

    action: Literal["row", "skip", "reject", "error"]
    reason: str = ""


ROW, SKIP = RecordVerdict("row"), RecordVerdict("skip")


def words(cells: RowCells | FoldedCells) -> FoldedCells:
    """Return the form in which rows are compared: folded, and without empty cells at the end."""
    folded = list(map(normalize_name, cells))
    while folded and not folded[-1]:
        folded.pop()
    return tuple(folded)


def is_rule(cells: RowCells) -> bool:
    """Tell whether the row is dashes, as a database client draws them. One or two are a missing value."""
    drawn = not "".join(cells).strip(RULE_MARKS)
    return drawn and any("---" in cell or "===" in cell for cell in cells)


def underlines(cells: RowCells, header: RowCells) -> bool:
    """Tell whether the row right under the header is a rule, however short the names are."""
    return is_rule(cells) or (len(cells) > 1 and cells == ["-" * len(name) for name in header])


@dataclass(frozen=True)
class RepeatedRows:
    """Recognises a file's header and titles when they come again, as they do in joined files."""

    width: int
    header: FoldedCells = ()  # none where the dataset names the columns
    title_rows: frozenset[FoldedCells] = (
        frozenset()
    )  # other rows that come again where files were joined
    written: FoldedCells = ()  # the header's names before folding

    @cached_property
    def suspect_cells(self) -> frozenset[str]:
        """Return the cells with which a suspect record starts, unless it is all RULE_MARKS."""
        return frozenset(self.header).union(*self.title_rows)

    def record(self, cells: RowCells) -> RecordVerdict:
        """Judge whether a suspect record is a row, or is to be skipped, rejected or refused."""
        folded, header = words(cells), self.header
        if folded in self.title_rows or (self.width > 1 and is_rule(cells)):
            return SKIP
        if folded == header:
            if self.width > 1 and self._header_has_words:
                return SKIP
            cure = "If files were joined, set `max_rejects`."
            return RecordVerdict("reject", f"repeats the header. {cure} {KEEP_AS_DATA[:-1]}")
        if len(folded) == len(header) > 1 and self._header_has_words:
            same = sum(a == b and not is_value(a) for a, b in zip(folded, header, strict=True))
            if sorted(folded) == sorted(header) or 2 * same > len(header):
                return RecordVerdict("error", SECOND_TABLE)
        return ROW

    def opens_as_header(self, cells: RowCells) -> bool:
        """Tell whether a row of several words starts with the header's first name."""
        if not self.first_name or len(cells) < 2 or normalize_name(cells[0]) != self.first_name:
            return False
        return not any(map(is_value, cells))

    @cached_property
    def first_name(self) -> str:
        return self.header[0] if len(self.header) > 1 and not is_value(self.header[0]) else ""

    def quoted_lines(self, text: str, separator: str, quote: str) -> RecordVerdict:
        """Judge whether a record with a line end within quotes has swallowed whole rows."""
        lines = [line.split(separator) for line in re.split("[\r\n]+", text) if line]
        if self.width < 2 or len(lines) < 2 or any(len(line) != self.width for line in lines):
            return ROW
        if not _are_rows(lines, separator, text.count(quote)):
            return ROW
        return RecordVerdict(
            "error",
            f"opens a quote that swallows what look like {len(lines)} whole rows. "
            "Set `quote: null` if quotes are plain text here, or else mend the quote.",
        )

    @cached_property
    def _header_has_words(self) -> bool:
        return any(name and not is_value(name) for name in self.header)


@lru_cache(maxsize=64)
def suspect_table(repeats: RepeatedRows, dialect: Dialect) -> Bytes:
    """Return the table that makes the kernel take a second look at a record. See `codes.BY_START`."""
    table = np.zeros((256, 256), np.uint8)  # by a record's second byte, then its first
    edges = [*dialect.separator[:1], *dialect.quote]
    drawn = [*RULE_MARKS.encode(), *dialect.separator, *dialect.quote]
    table[:, [*range(ord(" ") + 1), *edges, BOM_UTF8[0]]] = BY_START
    table[np.ix_([*drawn, *b"\r\n"], drawn)] = BY_START
    names = {*repeats.suspect_cells, *repeats.written}
    spelt = [spelling.encode() for name in names for spelling in (name, name.upper(), name.title())]
    for start in {name[:2] for name in spelt if name}:
        table[start[1] if len(start) > 1 else slice(None), start[0]] = BY_START
    table[0, drawn] |= IN_RULE
    loops.mark_suspects(*Text.of(spelt).spans, dialect.quote_byte, BY_CELL, table.ravel())
    first = Text.of(
        spelling
        for spelling in spelt
        if spelling and normalize_name(spelling.decode()) == repeats.first_name
    )
    loops.mark_suspects(*first.spans, dialect.quote_byte, BY_FIRST_NAME, table.ravel())
    return table.ravel()


def _are_rows(lines: list[RowCells], separator: str, quotes: int) -> bool:
    """Tell whether the lines within a quoted cell look like rows.

    Lines of an address or of prose may have a row's width by chance, but not its shape.
    """
    numeric = [sum(map(is_value, column)) for column in zip(*lines, strict=True)]
    if any(2 * count > len(lines) for count in numeric):
        return True
    if any(numeric) or quotes > 2:  # more quotes show a writer that quotes on purpose
        return False
    if separator == "\t":
        return True
    prose = any(cell.startswith(" ") for line in lines for cell in line[1:])
    return not prose and len(lines) * (len(lines[0]) - 1) > 3
