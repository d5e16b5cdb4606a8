"""Finds a CSV file's header and width from its head."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError, shorten
from tallyflow.formats.csv import header as headers
from tallyflow.formats.csv.cells import RowCells
from tallyflow.formats.csv.classifier import ordinary_columns
from tallyflow.formats.csv.columns import SampleColumn, is_sparse
from tallyflow.formats.csv.dialect import (
    HeadRecord,
    first_records,
    likeliest,
    settled,
    sole_best,
    split_head,
    usual_width,
)
from tallyflow.formats.csv.header_search import header_by_shape, header_holding
from tallyflow.formats.csv.names import Twins, unique_names
from tallyflow.formats.csv.suspects import ROW, RepeatedRows, is_rule, underlines, words
from tallyflow.formats.parser import Head
from tallyflow.kernels.records import Dialect, LabelSearch

WITH_DECIMAL_COMMA = re.compile(r"\W*(?:\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:\.\d{3})+,\d+)\W*")


@dataclass(frozen=True)
class Layout:
    """Describes how one CSV file is laid out. Jobs that find equal layouts share the parsing."""

    dialect: Dialect
    names: tuple[str, ...]
    width: int  # exceeds the names where rows end in a separator
    offset: int
    repeats: RepeatedRows
    sample: list[RowCells] = field(compare=False)  # the first rows
    above: bytes = b""  # the lines before `offset`, but for the header
    ragged: bool = False
    refuses_totals: bool = True
    row_name: str = "line"
    twins: tuple[Twins, ...] = ()
    spare: int = (
        0  # how many of the last names are of empty header cells, over no value in the head
    )
    margins: tuple[int, ...] = ()  # the unnamed columns beside the table, for an occasional remark
    # For the dataset's other files to confirm: see `outline`.
    unconfirmed_heading: tuple[str, ...] = field(default=(), compare=False)
    skipped_data: str | None = field(default=None, compare=False)

    def place(self, line: int) -> str:
        """Return a line's number as a message gives it, such as "line 4,212"."""
        return f"{self.row_name} {line:,}"

    def filled_up(self, cells: RowCells) -> RowCells:
        """Return a row padded with empty cells to the full width, if the dataset is `ragged`."""
        return cells + [""] * (self.width - len(cells)) if self.ragged and cells else cells

    @cached_property
    def columns(self) -> list[SampleColumn]:
        return ordinary_columns(self.sample, self.width, self.names)

    def decimal_comma(self) -> str:
        """Return a value of the sample that has a decimal comma, in a column of numbers."""
        for column in self.columns:
            if "," not in "".join(column.cells) or column.kind != "number":
                continue
            if example := next(filter(WITH_DECIMAL_COMMA.fullmatch, column.cells), ""):
                return example.strip()
        return ""

    @cached_property
    def is_total_by_pattern(self) -> dict[int, bool]:
        """Return the cache that says which patterns of `Records.possible_totals` are totals."""
        return {}

    @cached_property
    def label_search(self) -> LabelSearch:
        """Return where the kernel is to look for the label of a total."""
        texts = (n for n, column in enumerate(self.columns) if column.kind == "text")
        filled = [n for n, column in enumerate(self.columns[:-1]) if column.is_always_filled]
        position = next(texts, 0)
        is_last = position == self.width - 1 or self.ragged
        return LabelSearch(
            position, is_last, self.columns[0].is_serial, np.array(filled, np.uint32)
        )


def find_layout(dataset: Dataset, head: Head, needed: tuple[str, ...]) -> Layout:
    """Return the layout of a file with this head. Its header must have the `needed` columns."""
    layout = _headerless(dataset, head) if dataset.columns else _headed(dataset, head, needed)
    layout = replace(layout, row_name=head.row_name)
    if dataset.count_total_row:
        layout = replace(layout, refuses_totals=False)
    if not dataset.ragged:
        return layout
    layout = replace(layout, ragged=True)
    return replace(layout, sample=list(map(layout.filled_up, layout.sample)))


def _headed(dataset: Dataset, head: Head, needed: tuple[str, ...]) -> Layout:
    readings, data, start = split_head(dataset, head)
    if not any(readings.values()):
        if not head.whole:
            raise DamagedError("line 1 is longer than 16 MB, the limit. Check that it is text.")
        raise DamagedError("empty: it has no header. Fetch the file again.")
    searches = dataset.skip_rows is None
    if needed:
        dialect, index = header_holding(dataset, needed, readings, data)
    else:
        dialect, index = header_by_shape(dataset, readings)
    records = readings[dialect]
    header, titles = records[index], [record.cells for record in records[:index]]
    underlined = any(underlines(row.cells, header.cells) for row in records[index + 1 : index + 2])
    first_row = index + 1 + underlined + dataset.skip_rows_after_header
    under, rows = records[index + 1 : first_row], records[first_row:]
    below = [row.cells for row in rows if row.cells != header.cells]
    written = set(map(normalize_name, dataset.renamed(tuple(header.cells))))
    is_confirmed = not written.isdisjoint(map(normalize_name, needed))
    lines_above = len(data[: header.start].splitlines())
    if searches and not is_confirmed:
        headers.refuse_table_as_title(titles, lines_above)
        headers.refuse_data_as_header(header.cells, titles, below)
    cells = [cell.strip() for cell in header.cells]
    used, width = _used_and_width(cells, rows)
    width = max(width, used) if dataset.ragged else width
    names, twins = unique_names(cells[: max(used, width)])
    margins = _margins(cells[:width], [row for row in below if len(row) == width])
    headers.refuse_data_as_title(titles, below, width, lines_above)

    # A title that is as wide as a row might come again as data.
    title_rows = {title for title in map(words, titles) if 0 < len(title) < used}
    units = [row.cells for row in under[underlined:]]
    repeats = RepeatedRows(
        width,
        words(header.cells),
        frozenset(title_rows | set(map(words, units))),
        tuple(filter(None, cells)),
    )
    skipped = (
        [line.cells for line in first_records(dialect, data[:start], 0, True)] if start else []
    )
    if start and not is_confirmed and headers.is_shaped_like_data(header.cells, below):
        skipped.append(header.cells)
    trusted = is_confirmed or dataset.skip_rows == 0
    return Layout(
        settled(dialect, data, header, rows),
        names,
        width,
        min((under or [header])[-1].end, len(head.data)),
        repeats,
        [row for row in _sample(rows, repeats) if not is_only_a_remark(row, margins)],
        twins=twins,
        spare=len(names) - used,
        margins=margins,
        above=data[: header.start] + b"".join(data[row.start : row.end] for row in under),
        unconfirmed_heading=() if trusted else tuple(filter(str.strip, header.cells)),
        skipped_data=_data_among(skipped + units, below, width) if start or units else None,
    )


def _margins(header: RowCells, rows: list[RowCells]) -> tuple[int, ...]:
    named = [n for n, name in enumerate(header) if name]
    outside = [*range(named[0]), *range(named[-1] + 1, len(header))] if named else []
    return tuple(n for n in outside if is_sparse([row[n] for row in rows]))


def is_only_a_remark(cells: RowCells, margins: tuple[int, ...]) -> bool:
    """Tell whether all that a row holds stands beside the table."""
    filled = (n for n, cell in enumerate(cells) if cell.strip())
    return bool(margins and cells) and all(n in margins for n in filled)


def _data_among(skipped: list[RowCells], rows: list[RowCells], width: int) -> str:
    return shorten(",".join(headers.first_like_data(skipped, rows, width) or ()))


def _sample(rows: list[HeadRecord], repeats: RepeatedRows) -> list[RowCells]:
    def is_row(cells: RowCells) -> bool:
        suspect = cells and (normalize_name(cells[0]) in repeats.suspect_cells or is_rule(cells))
        return not suspect or repeats.record(cells) == ROW

    return [row.cells for row in rows if is_row(row.cells)]


def _headerless(dataset: Dataset, head: Head) -> Layout:
    columns = dataset.columns or []
    readings, data, start = split_head(dataset, head)

    def fits(cells: RowCells) -> bool:
        return len(cells) == len(columns) or (len(cells) == len(columns) + 1 and not cells[-1])

    scores = {d: (sum(fits(r.cells) for r in rows), len(columns)) for d, rows in readings.items()}
    dialect = sole_best(scores) if max(scores.values())[0] else likeliest(readings)
    rows = readings[dialect]
    skipped = (
        [line.cells for line in first_records(dialect, data[:start], 0, True)] if start else []
    )
    if dataset.skip_rows is None and rows:
        if words(rows[0].cells) == words(columns):
            start, rows = min(rows[0].end, len(head.data)), rows[1:]
        elif headers.stands_over_values(rows[0].cells, [row.cells for row in rows[1:]]):
            raise TallyError(
                "its first row looks like a header, but the settings are for files without one. "
                "Set `skip_rows: 1` to leave it out, or `skip_rows: 0` and `count_total_row: true` if it is data."
            )
    below = [row.cells for row in rows]
    used, width = _used_and_width(columns, rows)
    names, twins = unique_names(columns[:used])
    own_header = [cells for cells in skipped[-1:] if headers.stands_over_values(cells, below)]
    title_rows = frozenset(words(cells) for cells in (columns, *own_header) if len(cells) > 1)
    repeats = RepeatedRows(width, title_rows=title_rows)
    unproven = skipped[-1] if skipped and fits(skipped[-1]) and not own_header else []
    return Layout(
        settled(dialect, data, None, rows),
        names,
        width,
        start,
        repeats,
        _sample(rows, repeats),
        twins=twins,
        above=data[:start],
        unconfirmed_heading=tuple(unproven) if all(map(str.strip, unproven)) and width > 1 else (),
        skipped_data=_data_among(skipped, below, width) if skipped else None,
    )


def _used_and_width(header: list[str], rows: list[HeadRecord]) -> tuple[int, int]:
    """Return how many of the header's cells are in use, and the width of a row.

    There is one width, so that a row with a surplus separator is never taken as shifted.
    """
    named = max((index + 1 for index, name in enumerate(header) if name), default=0)
    usual = usual_width(rows)[0]
    typical = [row.cells for row in rows if len(row.cells) == usual]
    in_use = (n + 1 for n in reversed(range(usual)) if any(cells[n] for cells in typical))
    filled = next(in_use, 0)
    trailing = usual == len(header) + 1 and filled < usual
    # On a tie the header's own width wins.
    outvoted = len(typical) > sum(len(row.cells) == len(header) for row in rows)
    width = usual if outvoted and (trailing or named <= usual <= len(header)) else len(header)
    return min(max(named, min(filled, width)), len(header)), width
