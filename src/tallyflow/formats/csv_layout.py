"""Finds a CSV file's separator, header and width from its head."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError, nearest
from tallyflow.formats.batch import shown
from tallyflow.formats.csv_cells import Cells, is_numeric
from tallyflow.formats.csv_header import refuse_data_as_header, stands_over_numbers
from tallyflow.formats.csv_suspects import ROW, Judge, is_rule, underlines, words
from tallyflow.formats.parser import Head
from tallyflow.kernels.codes import STRAY
from tallyflow.kernels.records import Dialect
from tallyflow.sources.source import wrong_encoding

SEPARATORS = (",", ";", "\t", "|")
LINE_END = re.compile(rb"\r\n?|\n")
HEADER_ROWS = 100
SAMPLE_ROWS = 130


class Record(NamedTuple):
    start: int
    end: int  # after its line end
    cells: list[str]  # none for a line with a stray quote


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str, ...]
    width: int  # exceeds the names where rows end in a separator
    offset: int
    judge: Judge
    sample: list[Cells] = field(compare=False)  # the first rows
    above: bytes = b""  # the lines before `offset`, but for the header
    ragged: bool = False

    def filled_up(self, cells: Cells) -> Cells:
        return cells + [""] * (self.width - len(cells)) if self.ragged and cells else cells


def first_rows(dataset: Dataset, head: Head) -> list[list[str]]:
    """The head's rows of the usual width, for a guess at a config."""
    readings = _readings(dataset, head)[0]
    records = readings[_likeliest(readings)]
    width = _usual_width(records)[0]
    return [record.cells for record in records if len(record.cells) == width]


def _readings(dataset: Dataset, head: Head) -> tuple[dict[Dialect, list[Record]], bytes, int]:
    """The head's records under each possible separator, its bytes, and where the records start."""
    data = head.data + b"\n" if head.whole else head.data
    if b"\0" in data[:4] or data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise wrong_encoding(dataset.encoding, "it starts with binary data")
    start = 0
    for line_end in islice(LINE_END.finditer(data), dataset.skip_rows or 0):
        start = min(line_end.end(), len(head.data))
    separators = [dataset.separator] if dataset.separator else SEPARATORS
    separators = [each for each in separators if each not in (dataset.quote, dataset.escape)]
    # A file of one column holds no separator, so the first stays a candidate.
    present = [each for each in separators if each == separators[0] or each.encode() in data]
    dialects = [_dialect(each, dataset.quote, dataset.escape, dataset.comment) for each in present]
    return {each: _records(each, data, start, head.whole) for each in dialects}, data, start


@lru_cache(maxsize=64)
def _dialect(*marks: str | None, spaced: bool = True) -> Dialect:
    """Until the layout is known, a space may stand before an opening quote."""
    separator, quote, escape, comment = ((mark or "").encode() for mark in marks)
    return Dialect(separator, quote, escape, comment, lone_cr=True, spaced=spaced)


def _settled(dialect: Dialect, data: bytes, header: Record | None, rows: list[Record]) -> Dialect:
    """Spaced, if a space follows each separator of the header, and each before a bare cell."""
    marks = (
        m.decode() for m in (dialect.separator, dialect.quote, dialect.escape, dialect.comment)
    )
    spaced = bool(header and dialect.separator + b" " in data[header.start : header.end])
    if header and spaced:
        end = rows[-1].end if rows else header.end
        records = dialect.split_bytes(data[header.start : end])
        later = (f for n in range(len(records)) for f in records.fields(n)[1:] if f)
        spaced = all(each.startswith(b" ") for each in records.fields(0)[1:] if each)
        spaced &= all(each.startswith((b" ", dialect.quote or b" ")) for each in later)
    return _dialect(*marks, spaced=spaced)


def find_layout(dataset: Dataset, head: Head, needed: tuple[str, ...]) -> Layout:
    layout = _layout(dataset, head, needed)
    if not dataset.ragged:
        return layout
    layout = replace(layout, ragged=True)
    return replace(layout, sample=list(map(layout.filled_up, layout.sample)))


def _layout(dataset: Dataset, head: Head, needed: tuple[str, ...]) -> Layout:
    readings, data, start = _readings(dataset, head)
    if dataset.columns:
        return _headerless(dataset.columns, readings, data, start, dataset.skip_rows is None)
    if not any(readings.values()):
        if not head.whole:
            raise DamagedError("line 1 is longer than 16 MB, the limit. Check that it is text.")
        raise DamagedError("empty: it has no header. Fetch the file again.")
    reach = HEADER_ROWS if dataset.skip_rows is None else 1
    if needed:
        dialect, index = _header_holding(dataset, needed, readings, reach, data)
    else:
        dialect = _likeliest(readings)
        index = _first_full_row(readings[dialect]) if reach > 1 else 0
    header, rows = readings[dialect][index], readings[dialect][index + 1 :]
    titles = [record.cells for record in readings[dialect][:index]]
    above, end = data[: header.start], header.end
    if rows and underlines(rows[0].cells, header.cells):
        above, end, rows = above + data[rows[0].start : rows[0].end], rows[0].end, rows[1:]
    if not needed and reach > 1:
        refuse_data_as_header(header.cells, titles, [row.cells for row in rows])
    names, width = _names_and_width([cell.strip() for cell in header.cells], rows)
    width = max(width, len(names)) if dataset.ragged else width
    # A title that is as wide as a row might come again as data.
    tops = frozenset(top for top in map(words, titles) if 0 < len(top) < len(names))
    judge = Judge(width, words(header.cells), tops, names)
    offset = min(end, len(head.data))
    dialect = _settled(dialect, data, header, rows)
    return Layout(dialect, names, width, offset, judge, _sample(rows, judge), above)


def _sample(rows: list[Record], judge: Judge) -> list[Cells]:
    def is_row(cells: Cells) -> bool:
        suspect = cells and (fold(cells[0]) in judge.telltales or is_rule(cells))
        return not suspect or judge.record(cells) == ROW

    return [row.cells for row in rows if is_row(row.cells)]


def _records(dialect: Dialect, data: bytes, at: int, whole: bool) -> list[Record]:
    """The first records from `at` on that are neither blank nor comments."""
    records, found = dialect.split_bytes(data[at:], whole), list[Record]()
    states = {each >> 5: each & 31 for each in records.odd.tolist()}
    for first in range(0, len(records), SAMPLE_ROWS):
        numbers = np.arange(first, min(first + SAMPLE_ROWS, len(records)), dtype=np.uint32)
        edges = pairwise((records.bounds[records.firsts[first:][: SAMPLE_ROWS + 1]] + at).tolist())
        for number, cells, (start, end) in zip(count(first), records.rows(numbers), edges):
            if states.get(number) == STRAY:
                found.append(Record(start, end, []))
            elif number not in states and any(map(str.strip, cells)):
                found.append(Record(start, end, cells))
        if len(found) >= SAMPLE_ROWS:
            break
    return found[:SAMPLE_ROWS]


def _usual_width(records: list[Record]) -> tuple[int, int]:
    """The most common width, the wider of equals, and how many records have it."""
    counts = Counter(len(record.cells) for record in records if record.cells)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _likeliest(readings: dict[Dialect, list[Record]]) -> Dialect:
    def fit(dialect: Dialect) -> tuple[int, int]:
        width, rows = _usual_width(readings[dialect])
        return (rows, width) if width > 1 else (0, 0)

    return _sole_best({dialect: fit(dialect) for dialect in readings})


def _sole_best(scores: dict[Dialect, tuple[int, int]]) -> Dialect:
    best = [dialect for dialect, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0] and scores[best[0]][1] > 1:
        both = " and ".join(repr(dialect.separator.decode()) for dialect in best)
        raise TallyError(f"{both} split its rows equally well. Set the dataset's separator.")
    return best[0]


def _headerless(
    columns: list[str],
    readings: dict[Dialect, list[Record]],
    data: bytes,
    start: int,
    check_first: bool,
) -> Layout:
    def fits(cells: list[str]) -> bool:
        return len(cells) == len(columns) or (len(cells) == len(columns) + 1 and not cells[-1])

    scores = {d: (sum(fits(r.cells) for r in rows), len(columns)) for d, rows in readings.items()}
    dialect = _sole_best(scores) if max(scores.values())[0] else _likeliest(readings)
    rows = readings[dialect]
    below = [row.cells for row in rows]
    if rows and [fold(c) for c in rows[0].cells[: len(columns)]] == list(map(fold, columns)):
        raise TallyError(
            "its first row is a header, but `columns` is for files without one. "
            "Remove columns, or set skip_rows: 1."
        )
    if check_first and rows and stands_over_numbers(below[0], below[1:]):
        raise TallyError(
            "its first row looks like a header, but `columns` is for files without one. "
            "Set skip_rows: 1 to leave it out, or skip_rows: 0 if it is data."
        )
    names, width = _names_and_width(columns, rows)
    skipped = [record.cells for record in _records(dialect, data[:start], 0, True)] if start else []
    headers = [columns, *(cells for cells in skipped[-1:] if stands_over_numbers(cells, below))]
    judge = Judge(width, tops=frozenset(words(cells) for cells in headers if len(cells) > 1))
    dialect = _settled(dialect, data, None, rows)
    return Layout(dialect, names, width, start, judge, _sample(rows, judge), data[:start])


def _header_holding(
    dataset: Dataset,
    needed: tuple[str, ...],
    readings: dict[Dialect, list[Record]],
    reach: int,
    data: bytes,
) -> tuple[Dialect, int]:
    wanted = {fold(each) for name in needed for each in dataset.names_of(name)}

    def rank(candidate: tuple[Dialect, int, Record]) -> tuple[int, int, int]:
        cells = candidate[2].cells
        return -len(wanted.intersection(map(fold, cells))), candidate[2].start, -len(cells)

    rows = [(d, i, row) for d, records in readings.items() for i, row in enumerate(records[:reach])]
    dialect, index, row = min(rows, key=rank)
    present = set(map(fold, dataset.renamed(tuple(row.cells))))
    missing = [name for name in needed if fold(name) not in present]
    if not missing:
        return dialect, index
    if len(missing) == len(needed):
        records = readings[_likeliest(readings)]
        row = next((r for r in records if _is_full(r, _usual_width(records)[0])), row)
    text = data[row.start : row.end]
    if any(re.search(r"\\x[89a-f][0-9a-f]", cell) for cell in row.cells):
        raise wrong_encoding("utf-8", f"in the row {shown(text.strip())!r}")
    hint = nearest(missing[0], [cell.strip() for cell in row.cells if cell.strip()])
    if not hint.startswith("Did you"):
        hint += " For files without a header set columns; for other than CSV set format."
    hint += " If only some files differ, see aliases and optional."
    if prefix := re.match(b"#+", data):
        hint += f" If lines that start so are comments, set `comment: '{prefix[0].decode()}'`."
    raise TallyError(f"has no column {missing[0]!r}. {hint}")


def _is_full(record: Record, width: int) -> bool:
    return len(record.cells) >= max(width, 1) and all(cell.strip() for cell in record.cells[:width])


def _first_full_row(records: list[Record]) -> int:
    width = _usual_width(records)[0]
    if width > 1 and not any(r.cells[-1].strip() for r in records if len(r.cells) == width):
        width -= 1  # a trailing separator
    for index, record in enumerate(records[:HEADER_ROWS]):
        if is_rule(record.cells):
            continue
        if _is_full(record, width):
            return index
        if width > 1 and _is_full(record._replace(cells=record.cells[1:]), width - 1):
            below = [each.cells for each in records[index + 1 :] if len(each.cells) >= width]
            if all(cells[0].strip() for cells in below) and not any(map(is_numeric, record.cells)):
                return index  # over an index column, as pandas and R write it
            break  # taking a later row might lose data
    raise TallyError(
        "cannot tell which row is the header, since a name in it is empty. "
        "Set skip_rows to the number of lines above it (0 for none)."
    )


def _names_and_width(header: list[str], rows: list[Record]) -> tuple[tuple[str, ...], int]:
    """Settle on one width, so that a row with a surplus separator is never taken as shifted."""
    named = max((index + 1 for index, name in enumerate(header) if name), default=0)
    usual = _usual_width(rows)[0]
    typical = [row.cells for row in rows if len(row.cells) == usual]
    filled = max((i + 1 for cells in typical for i, cell in enumerate(cells) if cell), default=0)
    trailing = usual == len(header) + 1 and filled < usual
    # On a tie the header's own width wins.
    outvoted = len(typical) > sum(len(row.cells) == len(header) for row in rows)
    width = usual if outvoted and (trailing or named <= usual <= len(header)) else len(header)
    kept = header[: max(named, min(filled, width))]
    return tuple(name or f"column_{index + 1}" for index, name in enumerate(kept)), width
