"""Looks into a zipped workbook for what calamine would not survive, or would pass in silence."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree

from tallyflow.errors import TallyError

LARGEST_UNPACKED = 2 * 10**9
MOST_CELLS = 50_000_000  # from a sheet's first cell to its last, which calamine holds at once
READ_SIZE = 1 << 22
TOO_LARGE = "the limit for a workbook. Save its sheet as CSV, which has none."
RECALCULATE = "Open the workbook in a spreadsheet program and save it, which stores the values."

FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</[^>]*>)\s*"
    rb"(?:<(?:\w+:)?(v|is)\b(?:\s*/>|[^>]*>([^<]*)))?"
)
HAS_FORMULA = re.compile(rb"f(?:>| t=)")
WIDE_CELL = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>')
CELL_NAME = re.compile(rb'\br="([A-Z]+(\d+))"')
ODS_TABLE_OR_FORMULA = re.compile(
    rb'<table:table table:name="([^"]*)"|<[^<>]* table:formula=[^>]*>'
)
ODS_TRUTH = re.compile(
    rb'formula="of:=(TRUE|FALSE)\(\)" office:value-type="float" office:value="."'
)


class Package:
    """The parts of an xlsx or ods file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        if sum(each.file_size for each in archive.infolist()) > LARGEST_UNPACKED:
            raise TallyError(f"over {LARGEST_UNPACKED // 10**9} GB when unpacked, {TOO_LARGE}")
        names = archive.namelist()
        self.is_xlsx, self.is_ods = "xl/workbook.xml" in names, "content.xml" in names

    def require_readable(self, sheet: str) -> None:
        """Refuse a sheet that is too large to load, or has a formula without a stored value."""
        if self.is_xlsx and (part := self._part_of(sheet)):
            self._check_xlsx(sheet, part)
        elif self.is_ods:
            self._check_ods(sheet)

    def with_truth_values(self) -> io.BytesIO | None:
        """Return an ods file anew if it has TRUE and FALSE as numbers, as LibreOffice converts Excel's."""
        pieces = partial(self._pieces, "content.xml", b"table-row>")
        if not self.is_ods or not any(map(ODS_TRUTH.search, pieces())):
            return None
        typed = b'formula="" office:value-type="boolean" office:boolean-value="%s"'
        with zipfile.ZipFile(
            mended := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as copy:
            for name in ("mimetype", "META-INF/manifest.xml"):
                copy.writestr(name, self.archive.read(name))
            with copy.open("content.xml", "w") as content:
                for text in pieces():
                    content.write(ODS_TRUTH.sub(lambda found: typed % found[1].lower(), text))
        mended.seek(0)
        return mended

    def _part_of(self, sheet: str) -> str | None:
        book, links = (
            ElementTree.fromstring(self.archive.read(name))
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        own = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
        ids = (value for each in own for key, value in each.items() if key.endswith("}id"))
        parts = (posixpath.normpath(posixpath.join("/xl", targets.get(each, ""))) for each in ids)
        return next((each[1:] for each in parts if each[1:] in self.archive.namelist()), None)

    def _pieces(self, part: str, row_end: bytes) -> Iterator[bytes]:
        """Yield a part's text in pieces of whole rows."""
        rest = b""
        with self.archive.open(part) as stream:
            while more := stream.read(READ_SIZE):
                rows, end, rest = (rest + more).rpartition(row_end)
                yield rows + end
        yield rest

    def _check_xlsx(self, sheet: str, part: str) -> None:
        rows, columns = 0, 26
        first_zero, has_values = b"", False
        for text in self._pieces(part, b"row>"):
            columns = max([columns, *map(_column_number, set(WIDE_CELL.findall(text)))])
            last_cell = text.rfind(b"c r=", 0, max(text.rfind(b"v>"), text.rfind(b"is>"), 0))
            if last_cell >= 0 and (name := CELL_NAME.search(text, last_cell)):
                rows = int(name[2])
            for cell, tag, value in FORMULA.findall(text) if HAS_FORMULA.search(text) else ():
                is_empty_text = tag == b"is" or (tag and b't="str"' in cell)
                if not value and not is_empty_text:
                    raise _no_value(sheet, cell)
                first_zero, has_values = first_zero or cell, has_values or value != b"0"
        if rows * columns > MOST_CELLS:
            raise TallyError(f"sheet {sheet!r} spans over {MOST_CELLS:,} cells, {TOO_LARGE}")
        # XlsxWriter stores 0 for every formula, and asks the next program to work them out.
        is_pending = re.search(rb'fullCalcOnLoad="(1|true)"', self.archive.read("xl/workbook.xml"))
        if first_zero and not has_values and is_pending:
            raise _no_value(sheet, first_zero)

    def _check_ods(self, sheet: str) -> None:
        current = ""
        for text in self._pieces("content.xml", b"table-row>"):
            for found in ODS_TABLE_OR_FORMULA.finditer(text):
                if found[1] is not None:
                    current = ElementTree.fromstring(b'<a n="%s"/>' % found[1]).attrib["n"]
                elif (
                    current == sheet and found[0].endswith(b"/>") and b"value-type" not in found[0]
                ):
                    raise _no_value(sheet, b"")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _no_value(sheet: str, cell: bytes) -> TallyError:
    name = CELL_NAME.search(cell)
    place = f", row {int(name[2]):,}: the formula in {name[1].decode()}" if name else ": a formula"
    return TallyError(f"sheet {sheet!r}{place} has no stored value. {RECALCULATE}")
