"""Finds a second table, or a title, below the first table of a file."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from tallyflow.formats.batch import NotableRecord
from tallyflow.formats.csv import header as headers
from tallyflow.formats.csv.cells import RowCells, is_value
from tallyflow.formats.csv.classifier import Evidence, ordinary_columns
from tallyflow.formats.csv.columns import SampleColumn
from tallyflow.formats.csv.layout import Layout
from tallyflow.formats.csv.suspects import words

OPENING_RECORDS = 10  # enough for a table's titles, its header and its first rows


class RecordsByLine(Protocol):
    """Gives a block's records by their lines."""

    def records_from(self, line: int, count: int) -> list[NotableRecord]: ...


class TableStart(NamedTuple):
    """Holds the top of a further table."""

    titles: list[NotableRecord]
    header: NotableRecord
    repeats_the_header: bool


def is_title(cells: RowCells) -> bool:
    """Tell whether a row has only one cell filled."""
    return sum(map(bool, map(str.strip, cells))) == 1


def may_open_a_table(cells: RowCells) -> bool:
    """Tell whether a row could be a title or a header, whatever follows it."""
    return is_title(cells) or (bool(cells) and headers.has_only_names(cells))


def openings(
    layout: Layout, lines: list[int], blocks: Iterable[RecordsByLine]
) -> Iterator[TableStart]:
    """Yield the tables that start on any of the ascending `lines`."""
    tops = {line: list[NotableRecord]() for line in lines}
    for block in blocks:
        for line, top in tops.items():
            top += block.records_from(line, OPENING_RECORDS - len(top))
        if len(tops[lines[-1]]) == OPENING_RECORDS:
            break
    columns = None
    for top in filter(None, tops.values()):
        first, sample = top[0].cells, layout.sample
        above = sample[: sample.index(first)] if first in sample else sample
        # Once a table has been found, the rows above would be those of two.
        own = columns or ordinary_columns(above, layout.width, layout.names)
        if above and (opening := _opening(layout, own, top)):
            columns = own
            yield opening


def _opening(
    layout: Layout, above: list[SampleColumn], top: list[NotableRecord]
) -> TableStart | None:
    place = next((n for n, record in enumerate(top) if not is_title(record.cells)), len(top))
    titles, table = top[:place], top[place:]
    if len(table) < 2:
        return None
    header, below = table[0], [_fitted(record.cells, layout) for record in table[1:]]
    gaps = len(Evidence(_fitted(titles[0].cells, layout), above).gaps) if titles else 0
    has_title = gaps > (
        0 if layout.above else 1
    )  # one gap tells little, unless titles are the custom
    if words(header.cells) == layout.repeats.header:
        return TableStart(titles, header, True) if has_title else None
    is_over_its_rows = table[1].line == header.line + len(header.text.splitlines())
    if not (is_over_its_rows and headers.has_only_names(header.cells)):
        return None
    row = Evidence(_fitted(header.cells, layout), above)
    return (
        TableStart(titles, header, False) if _is_a_header(row, layout, below, has_title) else None
    )


def _is_a_header(row: Evidence, layout: Layout, below: list[RowCells], has_title: bool) -> bool:
    """Tell whether a row of names after a break is unlike the rows above it."""
    if row.is_familiar():
        return False
    names = [cell for cell in row.cells if cell and not is_value(cell)]
    shares_a_name = not set(words(names)).isdisjoint(layout.repeats.header)
    if shares_a_name or row.is_second_header():
        return True
    texts = [n for n in row.filled if row.columns[n].kind == "text"]
    under_texts = [[cells[n] for n in texts] for cells in below]
    heads_values = headers.stands_over_values([row.cells[n] for n in texts], under_texts)
    unused = [n for n in row.filled if row.columns[n].is_unnamed and not any(row.columns[n].cells)]
    return heads_values or (not row.fits and (has_title or len(unused) > 1))


def _fitted(cells: RowCells, layout: Layout) -> RowCells:
    return (cells + [""] * layout.width)[: layout.width]
