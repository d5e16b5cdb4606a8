"""Judges the rare record in a file's body that may be no row, or more than one."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from tallyflow.config.base import fold
from tallyflow.formats.csv_cells import Cells, is_numeric
from tallyflow.kernels.codes import BY_START, IN_RULE, Bytes
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Dialect
from tallyflow.kernels.text import Text

RULE_MARKS = "-=_+:| "
KEEP_AS_DATA = "If it is data, name the columns with columns and skip_rows."
NUL_BLOCK = re.compile(rb"\0{16}|(?<![^\r\n])\0")  # a lone NUL within a cell is text
Words = tuple[str, ...]


class Verdict(NamedTuple):
    action: Literal["row", "skip", "reject", "error"]
    reason: str = ""


ROW, SKIP = Verdict("row"), Verdict("skip")


def words(cells: Cells | Words) -> Words:
    """The form in which rows are compared: folded, and without empty cells at the end."""
    folded = list(map(fold, cells))
    while folded and not folded[-1]:
        folded.pop()
    return tuple(folded)


def is_rule(cells: Cells) -> bool:
    """Dashes, as a database client draws them. One or two stand for a missing value."""
    drawn = not any(cell.strip(RULE_MARKS) for cell in cells)
    return drawn and any("---" in cell or "===" in cell for cell in cells)


def underlines(cells: Cells, header: Cells) -> bool:
    """Whether the row right under the header is a rule, however short the names are."""
    return is_rule(cells) or (len(cells) > 1 and cells == ["-" * len(name) for name in header])


@dataclass(frozen=True)
class Judge:
    width: int
    header: Words = ()  # none where the dataset names the columns
    tops: frozenset[Words] = frozenset()  # other rows that come again where files were joined
    written: Words = ()  # the header's names before folding

    @cached_property
    def telltales(self) -> frozenset[str]:
        """A record is suspect only if it starts with one of these cells, or is all RULE_MARKS."""
        return frozenset(self.header).union(*self.tops)

    def record(self, cells: Cells) -> Verdict:
        found, header = words(cells), self.header
        if found in self.tops or (self.width > 1 and is_rule(cells)):
            return SKIP
        if found == header:
            if self.width > 1 and self._header_has_words:
                return SKIP
            cure = "If files were joined, set max_rejects."
            return Verdict("reject", f"repeats the header. {cure} {KEEP_AS_DATA[:-1]}")
        if len(found) == len(header) > 1 and self._header_has_words:
            same = sum(a == b and not is_numeric(a) for a, b in zip(found, header, strict=True))
            if sorted(found) == sorted(header) or 2 * same > len(header):
                return Verdict(
                    "error",
                    "is a second header, with other names or in another order. "
                    f"Keep apart the files that were joined here. {KEEP_AS_DATA}",
                )
        return ROW

    def quoted_lines(self, text: str, separator: str, quote: str) -> Verdict:
        """For a record, as written, that holds a line end within quotes."""
        lines = [line.split(separator) for line in re.split("[\r\n]+", text) if line]
        if self.width < 2 or len(lines) < 2 or any(len(line) != self.width for line in lines):
            return ROW
        if not _are_rows(lines, separator, text.count(quote)):
            return ROW
        return Verdict(
            "error",
            f"opens a quote that swallows what look like {len(lines)} whole rows. "
            "Set `quote: null` if quotes are plain text here, or else mend the quote.",
        )

    @cached_property
    def _header_has_words(self) -> bool:
        return any(name and not is_numeric(name) for name in self.header)


@lru_cache(maxsize=64)
def telltale_table(judge: Judge, dialect: Dialect) -> Bytes:
    """What makes the kernel take a second look at a record. See BY_START and its kin in `codes`."""
    table = np.zeros((256, 256), np.uint8)  # by a record's second byte, then its first
    edges = [*dialect.separator[:1], *dialect.quote]
    drawn = [*RULE_MARKS.encode(), *dialect.separator, *dialect.quote]
    table[:, [*range(ord(" ") + 1), *edges, BOM_UTF8[0]]] = BY_START
    table[np.ix_([*drawn, *b"\r\n"], drawn)] = BY_START
    names = {*judge.telltales, *judge.written}
    spelt = [each.encode() for name in names for each in (name, name.upper(), name.title())]
    for start in {name[:2] for name in spelt if name}:
        table[start[1] if len(start) > 1 else slice(None), start[0]] = BY_START
    table[0, drawn] |= IN_RULE
    loops.mark_telltales(*Text.of(spelt).spans, dialect.quote_byte, table.ravel())
    return table.ravel()


def _are_rows(lines: list[Cells], separator: str, quotes: int) -> bool:
    """Lines of an address or of prose may have a row's width by chance, but not its shape."""
    numeric = [sum(map(is_numeric, column)) for column in zip(*lines, strict=True)]
    if any(2 * count > len(lines) for count in numeric):
        return True
    if any(numeric) or quotes > 2:  # more quotes show a writer that quotes on purpose
        return False
    if separator == "\t":
        return True
    prose = any(cell.startswith(" ") for line in lines for cell in line[1:])
    return not prose and len(lines) * (len(lines[0]) - 1) > 3
