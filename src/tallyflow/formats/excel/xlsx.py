"""Searches the XML of an xlsx file for a sheet's markup, which is much quicker than parsing it."""

import html
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from xml.etree import ElementTree

from tallyflow.errors import TallyError
from tallyflow.formats.excel.formulas import column_letters, column_number, sums_its_column
from tallyflow.formats.excel.markup import (
    TOO_LARGE,
    CellAddress,
    CellMeaning,
    FormattedCell,
    Markup,
)
from tallyflow.formats.excel.number_formats import Clock, Currency, NumberFormat, read_format
from tallyflow.formats.excel.package import rows_in_pieces

MOST_CELLS = 50_000_000  # from a sheet's first cell to its last, which calamine holds at once
LONGEST_CLOCK = 366  # days; a larger number that shows as a time of day is a timestamp
MILLISECONDS_A_DAY = 86_400_000

# The formats that a file need not spell out, by their ids.
EAST_ASIAN_DATES = {27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58}  # numbers to calamine
BUILT_IN: dict[int, NumberFormat] = {
    **dict.fromkeys((5, 6, 7, 8, 42, 44), Currency("$")),
    **dict.fromkeys((14, 15, 16, 17, 22, *EAST_ASIAN_DATES), Clock.DATE),
    **dict.fromkeys((18, 19, 20, 21, 45, 47), Clock.TIME),
}

PREFIX = re.compile(rb"(</?)\w+:")
ROW_OR_CELL = re.compile(rb"<(row|c)\b([^>]*)>")
NOT_NAMED_FIRST = re.compile(rb'<c(?! r=")[\s>/]')
OWN_NAME = re.compile(rb"""\sr\s*=\s*["']([A-Z]*)(\d+)["']""")
CELL = rb'<c r="([A-Z]+)(\d+)"'
FORMULA = re.compile(
    CELL + rb"([^>]*)>\s*<f\b([^>]*?)(?:/>|>([^<]*)</f>)\s*(?:<(v|is)\b(?:\s*/>|[^>]*>([^<]*)))?"
)
HAS_FORMULA = re.compile(rb"<f\b")
SHARED_INDEX = re.compile(rb'\bsi="(\d+)"')
WIDE_CELL = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>')
MERGED = re.compile(rb'<mergeCell\s[^>]*?ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
UP_TO_THE_VALUE = rb'"[^>]*>\s*(?:<f\b[^>]*?(?:/>|>[^<]*</f>)\s*)?<v>'
NUMBER_IN_STYLE = (
    CELL
    + rb'(?![^>]*\bt="[^n])[^>]*?\ss="(%s)'
    + UP_TO_THE_VALUE
    + rb"(-?\d*\.?\d+(?:[eE][+-]?\d+)?)<"
)


class XlsxPackage:
    """Reads from an xlsx file's XML what calamine does not give."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        self.counts_from_1904 = self._is_set("workbookPr", "date1904")
        self.epoch = datetime(1904, 1, 1) if self.counts_from_1904 else datetime(1899, 12, 30)

    def markup(self, sheet: str) -> Markup:
        """Return the sheet's markup. A sheet that is too large to load is refused."""
        if not (part := self.part_of(sheet)):
            return Markup()
        markup, formulas = Markup(), Formulas()
        rows, columns, has_negatives = 0, 26, False
        for text in self._pieces(part):
            wide = (column_number(letters.decode()) + 1 for letters in set(WIDE_CELL.findall(text)))
            columns = max([columns, *wide])
            last_cell = text.rfind(b"<c r=", 0, max(text.rfind(b"v>"), text.rfind(b"is>"), 0))
            if last_cell >= 0 and (name := OWN_NAME.search(text, last_cell)):
                rows = int(name[2])
            has_negatives = has_negatives or b"<v>-" in text
            formulas.add(text)
            for corners in MERGED.findall(text):
                markup.merged.append((_place(*corners[:2]), _place(*corners[2:])))
        markup.totals, markup.valueless = formulas.totals, formulas.valueless
        # XlsxWriter stores 0 for every formula, and asks the next program to work them out.
        if not formulas.has_values and self._is_set("calcPr", "fullCalcOnLoad"):
            markup.valueless = formulas.valueless_or_zero
        if max([rows, *markup.valueless]) * max(columns, formulas.width) > MOST_CELLS:
            raise TallyError(f"sheet {sheet!r} spans over {MOST_CELLS:,} cells, {TOO_LARGE}")
        markup.currencies = {meaning for _, meaning in self.styles if isinstance(meaning, Currency)}
        if styles := b"|".join(self._searched_styles(has_negatives)):
            markup.formatted_cells = partial(self._formatted_cells, part, styles)
        return markup

    def _is_set(self, element: str, attribute: str) -> bool:
        settings = self.book.iterfind(f"{{*}}{element}")
        return any(setting.get(attribute) in ("1", "true") for setting in settings)

    def part_of(self, sheet: str) -> str | None:
        """Return the name of the zip member that holds a sheet; None if there is none."""
        links = ElementTree.fromstring(self.archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        own = (entry for entry in self.book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
        ids = (value for entry in own for key, value in entry.items() if key.endswith("}id"))
        parts = (posixpath.normpath(posixpath.join("/xl", targets.get(id_, ""))) for id_ in ids)
        return next((part[1:] for part in parts if part[1:] in self.archive.namelist()), None)

    def _pieces(self, part: str) -> Iterator[bytes]:
        """Yield a sheet's XML in whole rows, with each cell's tag starting as in `<c r="B2"`."""
        namer = CellNamer()
        for text in rows_in_pieces(self.archive, part, b"row>"):
            if b":row>" in text or b":sheetData>" in text:
                text = PREFIX.sub(rb"\1", text)
            yield namer.named(text)

    @cached_property
    def _style_sheet(self) -> ElementTree.Element:
        has_one = "xl/styles.xml" in self.archive.namelist()
        return ElementTree.fromstring(self.archive.read("xl/styles.xml") if has_one else b"<none/>")

    @cached_property
    def format_codes(self) -> dict[int, str]:
        """Return the number formats that the workbook spells out, by their ids."""
        formats = self._style_sheet.iterfind("{*}numFmts/{*}numFmt")
        return {_format_id(spelt): spelt.get("formatCode", "") for spelt in formats}

    @cached_property
    def styles(self) -> list[tuple[int, NumberFormat]]:
        """Return the id and the meaning of each cell style's number format."""
        formats = BUILT_IN | {
            format_id: read_format(code) for format_id, code in self.format_codes.items()
        }
        ids = map(_format_id, self._style_sheet.iterfind("{*}cellXfs/{*}xf"))
        return [(format_id, formats.get(format_id)) for format_id in ids]

    def _searched_styles(self, has_negatives: bool) -> Iterator[bytes]:
        """Yield a pattern for each style whose cells may need a second look. Most dates need none."""
        for style, (format_id, meaning) in enumerate(self.styles):
            if (
                meaning is Clock.DATE
                and not self.counts_from_1904
                and format_id not in EAST_ASIAN_DATES
            ):
                if has_negatives:
                    yield b"%d(?=%s-)" % (style, UP_TO_THE_VALUE)
            elif meaning:
                yield b"%d" % style

    def _formatted_cells(self, part: str, styles: bytes) -> Iterator[FormattedCell]:
        cells = re.compile(NUMBER_IN_STYLE % styles)
        for text in self._pieces(part):
            for letters, row, style, value in cells.findall(text):
                if (meaning := self._meaning(*self.styles[int(style)], value)) is not None:
                    yield FormattedCell(*_place(letters, row), meaning)

    def _meaning(
        self, format_id: int, number_format: NumberFormat, value: bytes
    ) -> CellMeaning | None:
        """Return what the format makes of a value; None if calamine has it right."""
        if not isinstance(number_format, Clock):
            return number_format
        days = float(value)
        if number_format is Clock.TIME:
            is_misread = days < 0 or 1 <= days <= LONGEST_CLOCK
        else:  # calamine takes any number below 1 for a time of day
            is_misread = days < (1 if self.counts_from_1904 else 0) or format_id in EAST_ASIAN_DATES
        if not is_misread:
            return None
        with suppress(OverflowError):
            span = timedelta(milliseconds=round(days * MILLISECONDS_A_DAY))
            return span if number_format is Clock.TIME else self.epoch + span
        return days


class Formulas:
    """Gathers what a sheet's formulas tell: which rows are totals, and which cells lack a value."""

    def __init__(self) -> None:
        self.totals: dict[int, int] = {}
        self.valueless: dict[int, list[int]] = {}
        self.valueless_or_zero: dict[int, list[int]] = {}  # while none has another value
        self.has_values = False
        self.width = 0
        self._shared_totals: set[bytes] = set()  # only the first cell of each spells its formula

    def add(self, text: bytes) -> None:
        if not HAS_FORMULA.search(text):
            return
        for letters, number, cell, sharing, formula, tag, value in FORMULA.findall(text):
            row, column = _place(letters, number)
            if self._is_total(formula, sharing, column):
                self.totals.setdefault(row, column)
            is_empty_text = tag == b"is" or (tag and b't="str"' in cell)
            if not value and not is_empty_text:
                self.valueless.setdefault(row, []).append(column)
                self.width = max(self.width, column + 1)
            elif value != b"0":
                self.has_values = True
            if not self.has_values:
                self.valueless_or_zero.setdefault(row, []).append(column)

    def _is_total(self, formula: bytes, sharing: bytes, column: int) -> bool:
        if not formula:
            return bool(self._shared_totals.intersection(SHARED_INDEX.findall(sharing)))
        is_total = sums_its_column(html.unescape(formula.decode(errors="replace")), column)
        if is_total:
            self._shared_totals.update(SHARED_INDEX.findall(sharing))
        return is_total


class CellNamer:
    """Starts each cell's tag with its name, which a file may omit if it follows from the order."""

    def __init__(self) -> None:
        self.row, self.column = 0, -1

    def named(self, text: bytes) -> bytes:
        if NOT_NAMED_FIRST.search(text):
            return ROW_OR_CELL.sub(self._named_tag, text)
        if name := OWN_NAME.search(text, max(text.rfind(b"<row "), 0)):
            self.row = int(name[2])
        return text

    def _named_tag(self, tag: re.Match[bytes]) -> bytes:
        name = OWN_NAME.search(tag[2])
        if tag[1] == b"row":
            self.row, self.column = int(name[2]) if name else self.row + 1, -1
            return tag[0]
        self.column = column_number(name[1].decode()) if name else self.column + 1
        attributes = OWN_NAME.sub(b"", tag[2]).replace(b"'", b'"')
        return b'<c r="%s%d"%s>' % (column_letters(self.column).encode(), self.row, attributes)


def _place(letters: bytes, row: bytes) -> CellAddress:
    return int(row) - 1, column_number(letters.decode())


def _format_id(element: ElementTree.Element) -> int:
    spelt = element.get("numFmtId", "")
    return int(spelt) if spelt.isdecimal() else 0
