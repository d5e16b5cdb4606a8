"""Finds the row that is a file's header, by the names that a job needs or else by its shape."""

import re
from contextlib import suppress

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.batch import shown
from tallyflow.formats.csv import header as headers
from tallyflow.formats.csv.cells import RowCells, is_value, kind_of
from tallyflow.formats.csv.classifier import Evidence
from tallyflow.formats.csv.columns import YEAR, columns_of, is_sparse
from tallyflow.formats.csv.dialect import HeadRecord, is_aligned, likeliest, usual_width
from tallyflow.formats.csv.names import unique_names
from tallyflow.formats.csv.suspects import is_rule, words
from tallyflow.kernels.records import Dialect
from tallyflow.sources.source import wrong_encoding
from tallyflow.wording import setting

HEADER_ROWS = 100
UNSURE = (
    "cannot tell which row is the header, since a name in it is empty. "
    "Set `skip_rows` to the number of lines above it (0 for none)."
)


def header_by_shape(
    dataset: Dataset, readings: dict[Dialect, list[HeadRecord]]
) -> tuple[Dialect, int]:
    """Return the likeliest dialect, and the header's place among its records."""
    dialect = likeliest(readings)
    return dialect, _first_full_row(readings[dialect]) if dataset.skip_rows is None else 0


def header_holding(
    dataset: Dataset,
    needed: tuple[str, ...],
    readings: dict[Dialect, list[HeadRecord]],
    data: bytes,
) -> tuple[Dialect, int]:
    """Return the dialect and the place of the first row that has all the `needed` columns."""
    reach = HEADER_ROWS if dataset.skip_rows is None else 1
    wanted = {normalize_name(alias) for name in needed for alias in dataset.names_of(name)}

    def rank(candidate: tuple[Dialect, int, HeadRecord]) -> tuple[int, int, int]:
        cells = candidate[2].cells
        return (
            -len(wanted.intersection(map(normalize_name, cells))),
            candidate[2].start,
            -len(cells),
        )

    rows = [(d, i, row) for d, records in readings.items() for i, row in enumerate(records[:reach])]
    # No row can outrank a first one that has all the names.
    first_rows = [candidate for candidate in rows if not candidate[1]]
    start = min(row.start for *_, row in first_rows)
    dialect, index, row = best = min(first_rows, key=rank)
    if rank(best)[:2] != (-len(wanted), start):
        dialect, index, row = min(rows, key=rank)
    if wanted.isdisjoint(map(normalize_name, row.cells)):
        with suppress(TallyError):  # a job may need only names that we give, such as column_1
            dialect, index = header_by_shape(dataset, readings)
            row = readings[dialect][index] if readings[dialect] else row
    names, twins = unique_names(row.cells)
    present = set(map(normalize_name, dataset.renamed((*names, *(twin.first for twin in twins)))))
    missing = [name for name in needed if normalize_name(name) not in present]
    if not missing:
        return dialect, index
    if len(missing) == len(needed):
        records = readings[likeliest(readings)]
        row = next((r for r in records if _is_full(r, usual_width(records)[0])), row)
    text = data[row.start : row.end]
    if any(re.search(r"\\x[89a-f][0-9a-f]", cell) for cell in row.cells):
        raise wrong_encoding("utf-8", f"in the row {shown(text.strip())!r}")
    if len(row.cells) == 1 and not dataset.separator and is_aligned(data):
        raise TallyError(
            f"has no column {missing[0]!r}. If spaces separate its columns, set `separator: whitespace`."
        )
    hint = nearest(missing[0], [cell.strip() for cell in row.cells if cell.strip()])
    if not hint.startswith("Did you"):
        hint += " For files without a header set `columns`; for other than CSV set `format`."
    hint += f" If only some files differ, see `aliases`, or set {setting('optional', missing)}."
    if prefix := re.match(b"#+", data):
        hint += f" If lines that start so are comments, set `comment: '{prefix[0].decode()}'`."
    raise TallyError(f"has no column {missing[0]!r}. {hint}")


def _is_full(record: HeadRecord, width: int) -> bool:
    return len(record.cells) >= max(width, 1) and all(cell.strip() for cell in record.cells[:width])


def _is_title_with_separators(record: HeadRecord, later: list[HeadRecord], width: int) -> bool:
    """Tell whether a row is wider than the rest, and a header of the usual width comes below it."""
    if len(words(record.cells)) <= width:
        return False
    below = [row.cells for row in later if len(words(row.cells)) == width]
    return bool(below) and headers.stands_over_values(below[0], below[1:])


def _first_full_row(records: list[HeadRecord]) -> int:
    width = usual_width(records)[0]
    if width > 1 and not any(r.cells[-1].strip() for r in records if len(r.cells) == width):
        width -= 1  # a trailing separator
    for index, record in enumerate(records[:HEADER_ROWS]):
        if is_rule(record.cells):
            continue
        if _is_full(record, width):
            if not _is_title_with_separators(record, records[index + 1 :], width):
                return index
            continue
        if _heads_a_table_with_margins(record, records[index + 1 :], width):
            return index
        if width > 1 and _is_full(record._replace(cells=record.cells[1:]), width - 1):
            below = [row.cells for row in records[index + 1 :] if len(row.cells) >= width]
            if all(cells[0].strip() for cells in below) and not any(map(is_value, record.cells)):
                return index  # over an index column, as pandas and R write it
            break  # taking a later row might lose data
    raise TallyError(UNSURE)


def _heads_a_table_with_margins(record: HeadRecord, later: list[HeadRecord], width: int) -> bool:
    """Tell whether a row lacks names only over an index, over spacers and over occasional remarks."""
    cells, rows = record.cells[:width], [row for row in later if len(row.cells) >= width]
    if len(cells) < width or not rows or "text" not in map(kind_of, cells):
        return False
    named = [n for n, cell in enumerate(cells) if cell.strip()]
    below = [row.cells[:width] for row in rows]
    has_index = all(row[0].strip() for row in below) and not any(map(is_value, cells))
    holes = [n for n in range(has_index, width) if not cells[n].strip()]
    if cells[named[0]].rstrip().endswith(":") or not _are_sparse(holes, below):
        return False
    remarked = [place for place, row in enumerate(below) if any(row[n].strip() for n in holes)]
    if not remarked or len(named) < 2:
        return not remarked

    # The first row with a remark may be the true header, under a title.
    place = remarked[0]
    rival, after = below[place], below[place + 1 :]
    if _is_data(rival, named, below[:place] + after):
        return True
    follows_a_blank = rows[place].start > [record, *rows][place].end
    if follows_a_blank or headers.stands_over_values(rival, after) or not _are_sparse(holes, after):
        return False
    is_near = place < headers.MOST_TITLE_LINES
    if is_near and 2 * len(named) > sum(bool(cell.strip()) for cell in rival):
        raise TallyError(UNSURE)
    return not is_near


def _are_sparse(positions: list[int], rows: list[RowCells]) -> bool:
    return all(is_sparse([row[n] for row in rows]) for n in positions)


def _is_data(cells: RowCells, named: list[int], others: list[RowCells]) -> bool:
    """Tell whether a row's cells in the `named` columns could not be names."""
    columns = columns_of([[row[n] for n in named] for row in others], len(named))
    row = Evidence([cells[n] for n in named], columns)
    values = (n for n in row.fits if kind_of(row.cells[n]) == columns[n].kind)
    has_a_value = any(columns[n].is_key or not YEAR.fullmatch(row.cells[n]) for n in values)
    return has_a_value or row.is_familiar() or not row.filled
