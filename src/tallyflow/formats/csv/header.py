"""Tells a header from a title or a row of data, by the rows below it."""

import re
from itertools import groupby, pairwise

from tallyflow.errors import TallyError, shorten
from tallyflow.formats.csv.cells import RowCells, is_value, kind_of, shape_of
from tallyflow.formats.csv.classifier import Evidence, ordinary_columns
from tallyflow.formats.csv.columns import TYPED_ROWS, YEAR, SampleColumn, columns_of
from tallyflow.wording import setting

MOST_TITLE_LINES = 3  # above a list of one column
MOST_OFFERED_NAMES = 100
IF_ALIGNED = (
    " If spaces separate its columns, also set `separator: whitespace`; "
    "`format: lines` reads each line whole."
)


def _columns_under(header: RowCells, below: list[RowCells]) -> list[SampleColumn]:
    return columns_of([row for row in below[:TYPED_ROWS] if row != header], len(header))


def names_its_columns(header: RowCells, below: list[RowCells], least_rows: int = 1) -> bool:
    """Tell whether the row has a word at the top of a column of numbers or dates."""
    pairs = zip(header, _columns_under(header, below), strict=True)
    return any(
        kind_of(name) == "text" and len(column.cells) >= least_rows and column.is_typed
        for name, column in pairs
    )


def stands_over_values(first: RowCells, below: list[RowCells]) -> bool:
    """Tell whether a row holds only words, some of them at the top of a typed column."""
    return not any(map(is_value, first)) and names_its_columns(first, below, least_rows=2)


def has_only_names(cells: RowCells) -> bool:
    """Tell whether a row has a word, and no number but years."""
    values = list(filter(is_value, cells))
    return "text" in map(kind_of, cells) and all(YEAR.fullmatch(cell.strip()) for cell in values)


def is_shaped_like_data(header: RowCells, below: list[RowCells]) -> bool:
    """Tell whether a supposed header is like the cells below it, and unlike none of them."""
    if len(header) == 1 and (split := _split_at_spaces(header[0], below)):
        return is_shaped_like_data(*split)
    if names_its_columns(header, below):
        return False
    pairs = [
        (name.strip(), column)
        for name, column in zip(header, _columns_under(header, below), strict=True)
    ]
    numeric = [(name, column) for name, column in pairs if is_value(name)]
    if any(column.is_typed or not column.cells for _, column in numeric) and not _is_scale(numeric):
        return True
    if len(header) > 1 and any(name and column.cells.count(name) > 1 for name, column in pairs):
        return True
    if any(
        _has_digits_in_line(cell, column, len(header))
        for cell, (_, column) in zip(header, pairs, strict=True)
    ):
        return True
    codes = [(name, column) for name, column in pairs if _holds_codes(column)]
    return bool(codes) and all(
        shape_of(name) == shape_of(column.cells[0]) for name, column in codes
    )


def _split_at_spaces(line: str, below: list[RowCells]) -> tuple[RowCells, list[RowCells]] | None:
    """Return the words of a line and of those below it, if they make a table with numbers or dates."""
    header, rows = line.split(), [row[0].split() for row in below[:TYPED_ROWS] if len(row) == 1]
    alike = [row for row in rows if len(row) == len(header)]
    if len(header) < 2 or 2 * len(alike) <= len(rows):
        return None
    is_typed = any(column.is_typed for column in columns_of(alike, len(header)))
    return (header, alike) if is_typed else None


def _has_digits_in_line(name: str, column: SampleColumn, width: int) -> bool:
    """Tell whether a name has digits wherever the padded cells below it all do, as in fixed-width text."""
    cells = column.cells[:TYPED_ROWS]
    if len(cells) < 2 or not re.search(r"\d", name) or column.kind != "text":
        return False
    if width > 1 and not any("  " in cell.strip() for cell in cells):
        return False
    places = [n for n, marks in enumerate(zip(*cells, strict=False)) if "".join(marks).isdecimal()]
    return len(places) > 1 and all(name[n : n + 1].isdecimal() for n in places)


def _holds_codes(column: SampleColumn) -> bool:
    """Tell whether all of a column's cells have one telling shape, as codes and e-mail addresses do."""
    if len(column.cells) < 2 or column.kind != "text":
        return False
    shape = shape_of(column.cells[0])
    return bool(re.search("[0@]|://", shape)) and all(
        shape_of(cell) == shape for cell in column.cells
    )


def refuse_data_as_header(header: RowCells, above: list[RowCells], below: list[RowCells]) -> None:
    """Refuse a header that nothing but its place speaks for, if it may be data."""
    filled_above = sum(bool(cell.strip()) for cell in above[-1]) if above else 0
    has_rival = filled_above >= max(2, sum(bool(name.strip()) for name in header) - 1)
    if is_shaped_like_data(header, below) or (has_rival and not names_its_columns(header, below)):
        spaced = IF_ALIGNED if len(header) == 1 and len(header[0].split()) > 1 else ""
        names = [f"c{number + 1}" for number in range(min(len(header), MOST_OFFERED_NAMES))]
        raise TallyError(
            f"the row {shorten(','.join(header))!r} would be its header, but looks like data. "
            f"If the header is missing or lacks a name, list every name, as in {setting('columns', names)}. "
            "Set `skip_rows` "
            f"to the number of lines above the header (0 for none), or with `columns`, above the data.{spaced}"
        )


def first_like_data(skipped: list[RowCells], rows: list[RowCells], width: int) -> RowCells | None:
    """Return the first of the skipped lines that looks like one of the `rows`."""
    candidates = [cells for cells in skipped if len(cells) == width]
    if not candidates:
        return None
    columns = ordinary_columns([row for row in rows if row not in candidates], width, ())
    for cells in candidates:
        if not cells[0].rstrip().endswith(":") and Evidence(cells, columns).is_plainly_data():
            return cells
    return None


def refuse_data_as_title(
    titles: list[RowCells], rows: list[RowCells], width: int, lines: int
) -> None:
    """Refuse to skip `lines` lines above a header unasked, if one of them may be data."""
    suspect = first_like_data(titles, rows, width)
    if titles and not suspect and not any(column.is_typed for column in columns_of(rows, width)):
        # Without types, only its width and its spelling tell a title from a row.
        full = [
            cells
            for cells in titles
            if len(cells) == width
            and all(cell and cell == cell.lstrip() and not cell.endswith(":") for cell in cells)
        ]
        suspect = full[0] if full and (width > 1 or len(full) > MOST_TITLE_LINES) else None
    if suspect:
        raise TallyError(
            f"the line {shorten(','.join(suspect))!r} stands above the header, on line {lines + 1:,}, "
            "but looks like data. If it is data, list the names in `columns`, which also skips the "
            f"header; keep apart tables whose headers differ. If it is a title, set `skip_rows: {lines}`."
        )


def refuse_table_as_title(titles: list[RowCells], lines: int) -> None:
    """Refuse to skip `lines` lines above a header unasked, if they hold a narrower table."""
    filled = ({n: cell for n, cell in enumerate(row) if cell.strip()} for row in titles)
    for _, run in groupby(filled, key=list):
        header, *rows = (list(row.values()) for row in run)
        if len(header) < 2 or len(rows) < 2 or not has_only_names(header):
            continue
        if any(row[0].rstrip().endswith(":") or row[0].startswith("#") for row in rows):
            continue
        kinds = [set(map(kind_of, column)) for column in zip(*rows, strict=True)]
        is_prose = any(cell.startswith(" ") for row in rows for cell in row)
        if {"number"} in kinds or {"date"} in kinds or (len(header) > 2 and not is_prose):
            raise TallyError(
                f"what stands under {shorten(','.join(header))!r}, above the header on line {lines + 1:,}, "
                "looks like a table of its own. Keep the tables in files or sheets of their own, or "
                f"leave it out with `skip_rows: {lines}`."
            )


def _is_scale(numeric: list[tuple[str, SampleColumn]]) -> bool:
    """Tell whether numeric names are like those of a wide table: years, dates, or 0, 1, 2."""
    if all(_is_period(name) and not any(map(_is_period, column.cells)) for name, column in numeric):
        return True
    names = [name for name, _ in numeric]
    if len(names) < 2 or not all(name.isdecimal() and len(name) < 5 for name in names):
        return False
    counts_up = all(int(b) == int(a) + 1 for a, b in pairwise(names))
    return counts_up and (names[0] == "0" or bool(YEAR.fullmatch(names[0])) or len(names) > 3)


def _is_period(cell: str) -> bool:
    return bool(YEAR.fullmatch(cell) or re.fullmatch(r"\d+([-/.])\w+\1\d+", cell))
