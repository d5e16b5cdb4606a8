"""The reader of plain sheets against calamine, on workbooks of two writers, whole and spoilt."""

import io
import zipfile
from datetime import date, datetime, timedelta
from unittest.mock import patch

import openpyxl
import xlsxwriter
from fuzzing import fuzz, jumble

from tallyflow.errors import TallyError
from tallyflow.formats.excel import sheet
from tallyflow.formats.excel.package import open_archive
from tallyflow.formats.excel.plain_sheet import read_plain_grid
from tallyflow.formats.excel.xlsx import XlsxPackage

NUMBER_FORMATS = ["General", "0.00", "#,##0.00;[Red]-#,##0.00", "0.0%", "0.00E+00", "@"]
DATE_FORMATS = ["yyyy-mm-dd", "dd/mm/yyyy hh:mm:ss", "[$-409]d-mmm-yy;@"]
OTHER_FORMATS = ['"$"0.00', "00000", "[h]:mm", "h:mm", '0 "days"']


def test_sheets():
    fuzz(one_round, 150)


def plain_cell(rng):
    moment = datetime(1900, 3, 2) + timedelta(milliseconds=rng.randrange(2 * 10**14))
    number = rng.choice([rng.randint(-99, 99), rng.randrange(10**17), round(rng.uniform(-9, 9), 2)])
    number = rng.choice([number, number, rng.random() * 10 ** rng.randint(-25, 25), 1.1 * 3])
    return rng.choice(
        [
            (number, rng.choice(NUMBER_FORMATS)),
            (
                rng.choice([moment, moment.date(), moment.replace(microsecond=0)]),
                rng.choice(DATE_FORMATS),
            ),
            ("w" + jumble(rng, [*"a é,;\"\n<&'ж😀0_"], 5) + "z", "General"),
            (rng.random() < 0.5, "General"),
        ]
    )


def odd_cell(rng):
    text = rng.choice([" a", "a ", "", "a\r\nb", "_x0041_", "\tb", "=1+1", "&amp;", "\xa0"])
    return rng.choice(
        [(text, "General"), (1.5, rng.choice(OTHER_FORMATS)), (date(1900, 2, 1), DATE_FORMATS[0])]
    )


def written(rng, cells):
    content = io.BytesIO()
    if rng.random() < 0.4:
        book = openpyxl.Workbook()
        for (row, column), (value, code) in cells.items():
            book.active.cell(row + 1, column + 1, value).number_format = code
        book.save(content)
        return content.getvalue()
    with xlsxwriter.Workbook(content, {"constant_memory": rng.random() < 0.5}) as book:
        page = book.add_worksheet()
        for place, (value, code) in sorted(cells.items()):
            page.write(*place, value, book.add_format({"num_format": code}))
    return content.getvalue()


def spoilt(rng, workbook):
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as book,
    ):
        for name in old.namelist():
            text = old.read(name)
            if b"<sheetData>" in text:
                at = rng.randrange(text.index(b"<c "), text.index(b"</sheetData>"))
                piece = rng.choice([b"", b"9", b" ", b"<", b"Z", b'"', b"<f>1</f>"])
                is_within_a_row_tag = text.rfind(b"<row", 0, at + 1) > text.rfind(b">", 0, at)
                text = (
                    text
                    if is_within_a_row_tag
                    else text[:at] + piece + text[at + rng.randrange(3) :]
                )
            book.writestr(name, text)
    return new.getvalue()


def one_round(rng):
    top, left = rng.choice([0, 0, 3]), rng.choice([0, 0, 2, 30])
    places = {(top + rng.randrange(9), left + rng.randrange(5)) for _ in range(rng.randint(1, 25))}
    cells, fault = (
        {place: plain_cell(rng) for place in places},
        rng.choice(["", "", "cell", "text"]),
    )
    if fault == "cell":
        cells[top + 9, left] = odd_cell(rng)
    workbook, mark = written(rng, cells), rng.choice(".,")
    workbook = spoilt(rng, workbook) if fault == "text" else workbook
    package = XlsxPackage(open_archive(workbook))
    name = package.book.find(".//{*}sheet").get("name")
    plain = read_plain_grid(package, name, mark, None)
    assert plain or fault, cells
    if plain:
        with patch.object(sheet, "read_plain_grid", lambda *_: None):
            try:
                general = sheet.read_sheet(workbook, "", mark, None).grid
            except TallyError as error:
                raise AssertionError(cells) from error
        assert plain._replace(kinds=plain.kinds.tolist()) == general._replace(
            kinds=general.kinds.tolist()
        )
