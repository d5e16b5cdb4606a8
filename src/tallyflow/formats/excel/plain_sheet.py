"""Reads an xlsx sheet that is a bare table, as programs export them, many times faster than through calamine.

Such a sheet has only numbers, dates, text and truth values. At anything else, such as a formula, a
merged range, a currency or rich text, it is left to `grid`, which gives the same for a plain one.
"""

import csv
import html
import io
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallyflow.formats.excel.cells import spellers
from tallyflow.formats.excel.grid import STRING, TYPED, Grid
from tallyflow.formats.excel.number_formats import Clock
from tallyflow.formats.excel.package import rows_in_pieces
from tallyflow.formats.excel.xlsx import MILLISECONDS_A_DAY, MOST_CELLS, XlsxPackage
from tallyflow.kernels.codes import (
    INLINE_TEXT,
    NUMBER,
    SHARED_TEXT,
    TRUTH,
    UNUSUAL,
    Bytes,
    Integers,
    Mask,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import parse_numbers, spelt_numbers
from tallyflow.kernels.text import Text, padded

# The formats that every reader takes for a number, and those that all take for a date.
NUMBER_IDS, DATE_IDS = {*range(5), *range(9, 14), *range(37, 42), 43, 48, 49}, {14, 15, 16, 17, 22}
NUMBER_CODE = re.compile(r"(?i)General|@|(?:[#0,.%;()_ -]|\\[ ()-]|\[Red\]|E\+0)+")
DATE_CODE = re.compile(r"(?i)(?:\[\$-\w+\])?(?:[ymdhs/.,: -]|\\[/.,: -])+(?:;@)?")
USUAL_DAYS = range(61, 2_958_465)  # from March 1900, before which programs disagree, to 9999
SHORT_NUMBERS, MOST_PLACES = 10**15, 20  # these are their own 15 digits, without an exponent

SHARED_PART = "xl/sharedStrings.xml"
SHARED = re.compile(rb'(?s)<si><t>([^<&,"_\0- ][^<&,"_\0-\x1f]*(?<! ))</t></si>|<si>(.*?)</si>')
TEXT = re.compile(r'<t( xml:space="preserve")?>((?:[^<&\r]|&(?:amp|lt|gt|quot|apos|#10);)*)</t>')
ESCAPED_CHARACTER = re.compile(r"_x[0-9A-Fa-f]{4}_")
NEEDS_QUOTES = re.compile('[,"]')  # in a cell without line ends
SHORTEST_CELL = len(b'<c r="A1"><v>1</v></c>')
MOST_TEXT = 1 << 29


class NotPlainError(Exception):
    """Signals that a sheet has something that only the general reader knows."""


class SpeltCells(NamedTuple):
    """Holds some cells of one kind as fields of CSV, with their rows and columns from 0."""

    rows: Integers
    columns: Integers
    fields: Text
    kind: int  # of a `Grid`


def read_plain_grid(
    package: XlsxPackage, sheet: str, decimal_mark: str, most: int | None
) -> Grid | None:
    """Return the same grid as `read_grid`; None unless the sheet is plain, and has a cell."""
    try:
        cells = list(PlainSheet(package, decimal_mark).cells(sheet))
        grid = _grid_of(cells)
    except (NotPlainError, UnicodeError):
        return None
    end = grid.text.find(b"\n", most) + 1 if most else 0
    if not end:
        return grid
    return grid._replace(
        text=grid.text[:end], kinds=grid.kinds[: grid.text.count(b"\n", 0, end)].copy()
    )


def _require(holds: object) -> None:
    if not holds:
        raise NotPlainError


class PlainSheet:
    """Spells the cells of a plain xlsx sheet as fields of CSV, or raises `NotPlainError`."""

    def __init__(self, package: XlsxPackage, decimal_mark: str) -> None:
        self.package, self.decimal_mark, self.spell = package, decimal_mark, spellers(decimal_mark)
        meanings = [_meaning(*style, package) for style in package.styles] or [float]
        self.is_number, self.is_date = (
            np.array([meaning is wanted for meaning in meanings]) for wanted in (float, Clock.DATE)
        )

    def cells(self, sheet: str) -> Iterator[SpeltCells]:
        last_place = 0
        for rows_text in self._pieces(sheet):
            data, most = padded(rows_text), len(rows_text) // SHORTEST_CELL + 1
            numbers, kinds = np.empty((5, most), np.uint32), np.empty(most, np.uint8)
            count = loops.split_sheet_cells(data, len(rows_text), *numbers[:3], kinds, *numbers[3:])
            _require(count >= 0)
            rows, columns, styles = numbers[:3, :count].astype(np.int64)
            places = np.append(last_place, rows << 32 | columns)
            _require((np.diff(places) > 0).all() and (styles < len(self.is_date)).all())
            last_place, values = places[-1], Text(data, *numbers[3:, :count])
            for chosen, fields, kind in self._by_kind(values, kinds[:count], styles):
                yield SpeltCells(rows[chosen] - 1, columns[chosen] - 1, Text.joined([fields]), kind)

    def _pieces(self, sheet: str) -> Iterator[bytes]:
        """Yield the XML between the tags of the sheet's data, in whole rows."""
        _require(part := self.package.part_of(sheet))
        after, has_begun = b"", False
        for piece in filter(None, rows_in_pieces(self.package.archive, part or "", b"</row>")):
            if not has_begun:
                _, has_tag, piece = piece.partition(b"<sheetData>")
                has_begun = bool(has_tag)
            _require(has_begun and not after)
            if not piece.endswith(b"</row>"):
                piece, _, after = piece.partition(b"</sheetData>")
            yield piece
        _require(after.rstrip().endswith(b"</worksheet>") and b"mergeCell" not in after)

    def _by_kind(
        self, values: Text, kinds: Bytes, styles: Integers
    ) -> Iterator[tuple[Integers, Text, int]]:
        are_dates = (kinds == NUMBER) & self.is_date[styles]
        are_numbers = (kinds == NUMBER) & ~are_dates
        _require(self.is_number[styles[are_numbers]].all())
        readers: list[tuple[Mask, Callable[[Text], Text], int]] = [
            (are_numbers, self._numbers, TYPED),
            (are_dates, lambda cells: _each_once(cells, self._date), TYPED),
            (kinds == TRUTH, lambda cells: _each_once(cells, self._truth), TYPED),
            (kinds == SHARED_TEXT, self._shared, STRING),
            (kinds == INLINE_TEXT, lambda cells: _each_once(cells, self._text), STRING),
        ]
        for mask, read, kind in readers:
            if len(chosen := np.flatnonzero(mask)):
                yield chosen, read(values[chosen]), kind

    def _numbers(self, cells: Text) -> Text:
        numbers, _ = parse_numbers(cells, ".")
        places = numbers.places
        _require((places != UNUSUAL).all())
        most_places = MOST_PLACES if self.decimal_mark == "." else 0
        is_short = (
            numbers.is_narrow() & (numbers.lows > -SHORT_NUMBERS) & (numbers.lows < SHORT_NUMBERS)
        )
        is_short &= (places >= 0) & (places <= most_places)
        short = spelt_numbers(numbers[is_short].without_trailing_zeros())
        long = _each_once(cells[~is_short], lambda text: _field(self.spell[float](float(text))))
        places_among_both = (
            np.where(is_short, is_short.cumsum(), len(short) + (~is_short).cumsum()) - 1
        )
        return Text.stacked([short, long])[places_among_both]

    def _date(self, text: bytes) -> bytes:
        _require(re.fullmatch(rb"\d+(\.\d+)?", text) and int(days := float(text)) in USUAL_DAYS)
        moment = self.package.epoch + timedelta(milliseconds=round(days * MILLISECONDS_A_DAY))
        value = moment if days % 1 else moment.date()
        return self.spell[type(value)](value).encode()

    def _truth(self, text: bytes) -> bytes:
        _require(text in (b"0", b"1"))
        return self.spell[bool](text == b"1").encode()

    def _text(self, element: bytes) -> bytes:
        parts = TEXT.fullmatch(element.decode())
        if not parts or ESCAPED_CHARACTER.search(parts[2]):
            raise NotPlainError
        text = html.unescape(parts[2])
        _require(parts[1] or text == text.strip())
        return _field(self.spell[str](text))

    def _shared(self, cells: Text) -> Text:
        numbers, _ = parse_numbers(cells, None)
        _require((numbers.places == 0).all() and numbers.is_narrow().all())
        _require(numbers.lows.max() < len(self._shared_fields))
        return self._shared_fields[numbers.lows]

    @cached_property
    def _shared_fields(self) -> Text:
        _require(SHARED_PART in self.package.archive.namelist())
        content = self.package.archive.read(SHARED_PART)
        items = SHARED.findall(content)
        _require(
            len(items) == content.count(b"<si") and content.decode().rstrip().endswith("</sst>")
        )
        return Text.of(plain or self._text(element) for plain, element in items)


def _meaning(format_id: int, meaning: object, package: XlsxPackage) -> object:
    """Return `float` for a style that is plainly a number's, Clock.DATE for a date's, and else None."""
    code = package.format_codes.get(format_id)
    if meaning is None and (NUMBER_CODE.fullmatch(code) if code else format_id in NUMBER_IDS):
        return float
    is_date = meaning is Clock.DATE and (
        DATE_CODE.fullmatch(code) if code else format_id in DATE_IDS
    )
    return Clock.DATE if is_date and not package.counts_from_1904 else None


def _field(cell: str) -> bytes:
    if not NEEDS_QUOTES.search(cell):
        return cell.encode()
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow([cell, ""])
    return line.getvalue().removesuffix(",\n").encode()


def _each_once(cells: Text, spell: Callable[[bytes], bytes]) -> Text:
    different = Groups()
    indexes = different.number(cells)
    return Text.of(map(spell, different.keys().to_list()))[indexes]


def _grid_of(cells: list[SpeltCells]) -> Grid:
    _require(cells and sum(len(some.fields.data) for some in cells) < MOST_TEXT)
    left = min(int(some.columns.min()) for some in cells)
    height = 1 + max(int(some.rows.max()) for some in cells)
    width = 1 + max(int(some.columns.max()) for some in cells)
    _require(height * max(width, 26) <= MOST_CELLS)
    kinds = np.full((height, width - left), STRING, np.uint8)
    starts, ends = np.zeros((2, width - left, height), np.uint32)
    fields, first = Text.stacked([some.fields for some in cells]), 0
    for some in cells:
        own, columns = fields[first : first + len(some.rows)], some.columns - left
        starts[columns, some.rows], ends[columns, some.rows] = own.starts, own.ends
        kinds[some.rows, columns], first = some.kind, first + len(some.rows)
    commas = Text.repeated(",", height).emptied(
        (starts == ends).all(axis=0)
    )  # an empty row has none
    parts = [
        part for own in zip(starts, ends, strict=True) for part in (Text(fields.data, *own), commas)
    ]
    data, edges = Text.side_by_side([*parts[:-1], Text.repeated("\n", height)]).packed()
    return Grid(data[: edges[-1]].tobytes(), kinds, left, {}, [], set())
