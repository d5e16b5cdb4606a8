"""Reads a sheet's markup from the XML of an ods file."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property, partial
from itertools import product
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tallyflow.formats.excel.formulas import sums_its_column
from tallyflow.formats.excel.markup import CellMeaning, FormattedCell, Markup
from tallyflow.formats.excel.number_formats import Currency, Padding, read_format
from tallyflow.formats.excel.package import rows_in_pieces

OFFICE, TABLE, STYLE, NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "style", "datastyle")
)
VALUE_TYPE, FORMULA = f"{OFFICE}value-type", f"{TABLE}formula"
STYLE_NAME, DEFAULT_STYLE = f"{TABLE}style-name", f"{TABLE}default-cell-style-name"
COLUMNS_REPEATED, ROWS_REPEATED = f"{TABLE}number-columns-repeated", f"{TABLE}number-rows-repeated"
COLUMNS_SPANNED, ROWS_SPANNED = f"{TABLE}number-columns-spanned", f"{TABLE}number-rows-spanned"
MOST_COLUMNS = 16_384
MOST_DIGITS = 100

TRUTH = re.compile(rb'formula="of:=(TRUE|FALSE)\(\)" office:value-type="float" office:value="."')
# LibreOffice may spell 1,000 hours as PT1000H0-1M59.999999999S.
DURATION = re.compile(
    r"(-?)P(?:(\d{1,6})D)?T?(?:(\d{1,9})H)?(?:0?(-?\d{1,9})M)?(?:(\d{1,9}\.?\d*)S)?"
)
FORMULA_MARKS = re.compile(r"^\w*:?=|\[\.|\]|(?<=:)\.")  # of:=SUM([.B2:.B3]) is SUM(B2:B3)


class OdsPackage:
    """Reads from an ods file's XML what calamine does not give."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def with_truth_values(self) -> bytes | None:
        """Return a copy of the file with TRUE and FALSE as booleans; None if it needs no mending.

        LibreOffice stores them as numbers when it converts an Excel file.
        """
        pieces = partial(rows_in_pieces, self.archive, "content.xml", b"table-row>")
        if not any(map(TRUTH.search, pieces())):
            return None
        typed = b'formula="" office:value-type="boolean" office:boolean-value="%s"'
        with zipfile.ZipFile(
            mended := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as copy:
            for name in ("mimetype", "META-INF/manifest.xml"):
                copy.writestr(name, self.archive.read(name))
            with copy.open("content.xml", "w") as content:
                for text in pieces():
                    content.write(TRUTH.sub(lambda truth: typed % truth[1].lower(), text))
        return mended.getvalue()

    def markup(self, sheet: str) -> Markup:
        return self._sheets.get(sheet, Markup())

    @cached_property
    def _sheets(self) -> dict[str, Markup]:
        styles, sheets = Styles(), {}
        if "styles.xml" in self.archive.namelist():
            styles.add(ElementTree.fromstring(self.archive.read("styles.xml")))
        table = SheetBuilder(styles)
        with self.archive.open("content.xml") as content:
            for _, element in ElementTree.iterparse(content):
                if element.tag == f"{TABLE}table-row":
                    table.add_row(element)
                    element.clear()
                elif element.tag == f"{TABLE}table-column":
                    table.add_column(element)
                elif element.tag == f"{TABLE}table":
                    sheets[element.get(f"{TABLE}name", "")], table = (
                        table.markup,
                        SheetBuilder(styles),
                    )
                elif element.tag == f"{OFFICE}automatic-styles":
                    styles.add(element)
        return sheets


class Styles:
    """Knows the number format of each cell style."""

    def __init__(self) -> None:
        self.cell_styles: dict[str, Element] = {}
        self.data_styles: dict[str, Element] = {}
        self.formats: dict[str, Currency | Padding | None] = {}

    def add(self, root: Element) -> None:
        for style in root.iterfind(f".//*[@{STYLE}name]"):
            if style.tag.startswith(NUMBER):
                self.data_styles[style.attrib[f"{STYLE}name"]] = style
            elif style.get(f"{STYLE}family") == "table-cell":
                self.cell_styles[style.attrib[f"{STYLE}name"]] = style

    def format_of(self, name: str) -> Currency | Padding | None:
        if name not in self.formats:
            self.formats[name] = None  # which ends a circle of parents
            style = self.cell_styles.get(name, Element(""))
            if data_style := style.get(f"{STYLE}data-style-name"):
                meaning = read_format(self._code(data_style))
                self.formats[name] = meaning if isinstance(meaning, Currency | Padding) else None
            elif parent := style.get(f"{STYLE}parent-style-name"):
                self.formats[name] = self.format_of(parent)
        return self.formats[name]

    def _code(self, name: str) -> str:
        """Return a data style as Excel would spell it: its conditional sections, and then its own."""
        style, sections = self.data_styles.get(name, Element("")), []
        for link in style.iterfind(f"{STYLE}map"):
            condition = link.get(f"{STYLE}condition", "").removeprefix("value()")
            section = self.data_styles.get(link.get(f"{STYLE}apply-style-name", ""), Element(""))
            sections.append(f"[{condition}]{_section(section)}")
        return ";".join([*sections, _section(style)])


class SheetBuilder:
    """Gathers the markup of one sheet, row by row."""

    def __init__(self, styles: Styles) -> None:
        self.styles, self.markup = styles, Markup(formatted_cells=self._formatted_cells)
        self.column_styles: list[str] = []
        self.formatted: list[
            tuple[range, list[tuple[int, CellMeaning]]]
        ] = []  # by rows, then column
        self.height = 0

    def add_column(self, column: Element) -> None:
        count = min(_count(column, COLUMNS_REPEATED), MOST_COLUMNS)
        self.column_styles += [column.get(DEFAULT_STYLE, "")] * count

    def add_row(self, row: Element) -> None:
        rows = range(self.height, self.height + _count(row, ROWS_REPEATED))
        self.height, columns, meanings = rows.stop, range(0), []
        for cell in row:
            columns = range(columns.stop, columns.stop + _count(cell, COLUMNS_REPEATED))
            if FORMULA in cell.attrib:
                self._add_formula(cell, rows, columns)
            if VALUE_TYPE in cell.attrib:
                self._add_span(cell, rows, columns)
                for column in columns:
                    if (meaning := self._meaning(cell, row, column)) is not None:
                        meanings.append((column, meaning))
        if meanings:
            self.formatted.append((rows, meanings))

    def _add_formula(self, cell: Element, rows: range, columns: range) -> None:
        formula = FORMULA_MARKS.sub("", cell.attrib[FORMULA]).replace(";", ",")
        if sums_its_column(formula, columns.start):
            self.markup.totals.setdefault(rows.start, columns.start)
        if VALUE_TYPE not in cell.attrib and not len(cell):
            for row in rows:
                self.markup.valueless.setdefault(row, []).extend(columns)

    def _add_span(self, cell: Element, rows: range, columns: range) -> None:
        down, across = _count(cell, ROWS_SPANNED) - 1, _count(cell, COLUMNS_SPANNED) - 1
        for row, column in product(rows, columns) if down or across else ():
            self.markup.merged.append(((row, column), (row + down, column + across)))

    def _meaning(self, cell: Element, row: Element, column: int) -> CellMeaning | None:
        value_type = cell.get(VALUE_TYPE)
        if value_type == "time":  # calamine leaves it as text unless it is a time of day
            return _duration(cell.get(f"{OFFICE}time-value", ""))
        if value_type not in ("float", "currency"):
            return None
        of_column = self.column_styles[column] if column < len(self.column_styles) else ""
        meaning = self.styles.format_of(cell.get(STYLE_NAME) or row.get(DEFAULT_STYLE) or of_column)
        if not meaning and (code := cell.get(f"{OFFICE}currency")):
            meaning = Currency.named(code)
        if isinstance(meaning, Currency):
            self.markup.currencies.add(meaning)
        return meaning

    def _formatted_cells(self) -> Iterator[FormattedCell]:
        for rows, meanings in self.formatted:
            for row, (column, meaning) in product(rows, meanings):
                yield FormattedCell(row, column, meaning)


def _count(element: Element, attribute: str, default: int = 1) -> int:
    spelt = element.get(attribute, "")
    return int(spelt) if spelt.isdecimal() else default


def _section(style: Element) -> str:
    code = ""
    for part in style:
        if part.tag == f"{NUMBER}number":
            code += _digits(part)
        elif part.tag == f"{NUMBER}currency-symbol":
            code += f"[${part.text or ''}]"
        elif part.tag == f"{NUMBER}text":
            code += _quoted(part)
    return code


def _digits(number: Element) -> str:
    zeros = min(_count(number, f"{NUMBER}min-integer-digits"), MOST_DIGITS)
    if _count(number, f"{NUMBER}decimal-places", 0) or number.get(f"{NUMBER}grouping") == "true":
        return "#,##0.0"
    embedded = {_count(text, f"{NUMBER}position"): _quoted(text) for text in number}
    places = reversed(range(min(max([zeros, *(place + 1 for place in embedded)]), MOST_DIGITS)))
    return "".join(("0" if place < zeros else "#") + embedded.get(place, "") for place in places)


def _quoted(text: Element) -> str:
    return "".join(f"\\{character}" for character in text.text or "")


def _duration(spelt: str) -> timedelta | None:
    if not (parts := DURATION.fullmatch(spelt)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[1:])
    duration = timedelta(days, seconds, minutes=minutes, hours=hours)
    return -duration if parts[1] else duration
