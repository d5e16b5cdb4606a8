"""Workbooks meet the rules of CSV, and give the tables of their CSV exports."""

import io
import os
import shutil
import subprocess
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest
import yaml
from conftest import require
from test_archives import zipped

from tallyflow.formats import blocks
from tallyflow.kernels import text

HEAD = ["id", "region", "amount"]
BODY = [[1, "north", 10], [2, "south", 20.5], [3, "north", 5]]
SUMS = {"by": ["region"], "sum": ["amount"]}
SUMMED = [["north", "2", "15"], ["south", "1", "20.5"]]
ROWS = {"kind": "rows"}


def workbook(*rows, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, own in (({"Sales": rows} if rows else {}) | sheets).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    book.save(stored := io.BytesIO())
    return stored.getvalue()


def edited(content, old, new, part="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    return zipped(parts | {part: parts[part].replace(old, new)})


@pytest.mark.parametrize(
    "content",
    [
        workbook(HEAD, *BODY),
        workbook(["Sales, March"], [], HEAD, *BODY, [], [None, ""]),
        workbook([], [], *([None, None, *row] for row in (HEAD, *BODY))),
        workbook([" ID", "Region ", "AMOUNT"], BODY[0], [], [2, "south ", "20.5"], BODY[2]),
        workbook(Empty=[], Sales=[HEAD, *BODY], Lists=[["a"], ["b"]], hidden=["Lists"]),
    ],
    ids=["plain", "a title", "from C3", "typed by hand", "beside an empty and a hidden sheet"],
)
@pytest.mark.parametrize("dataset", [{}, {"format": "excel"}])
def test_each_way_of_saving_gives_the_same_table(project, content, dataset):
    project.write("data/a.XLSX", content)
    assert project.run(dataset, jobs={"j": SUMS, "n": {}}).rows() == SUMMED
    assert project.rows(job="n") == [["3"]]


def test_each_kind_of_cell_has_its_plain_spelling(project):
    cells = {
        "0.1": 0.1, "3": 3.0, "12345678901234": 12345678901234, "0.00000015": 1.5e-7, "01234": "01234",
        "2024-03-01": date(2024, 3, 1), "2024-03-01 10:05:07": datetime(2024, 3, 1, 10, 5, 7), "10:05:00": time(10, 5),
        "26:30:00": timedelta(hours=26.5), "TRUE": True, 'a "b",\nc': 'a "b",\nc', "#N/A": "#N/A",
    }  # fmt: skip
    names = [f"c{n}" for n in range(len(cells))]
    project.write("data/a.xlsx", workbook(names, list(cells.values())))
    assert project.run({}, ROWS).rows() == [list(cells)]


def test_a_delivery_mixes_workbooks_with_csv_in_its_own_notation(project):
    project.write("data/a.csv", "day;amount\n02.03.2024;1.200,50\n")
    project.write("data/b.xlsx", workbook(["day", "amount"], [date(2024, 3, 2), 1.199]))
    project.write(
        "data/c.zip", zipped({"c.xlsx": workbook(["day", "amount"], ["03.03.2024", "2,5"])})
    )
    project.write("data/d.xls", "day;amount\n03.03.2024;1\n")  # as many exports are
    dataset = {"separator": ";", "decimal": ",", "time": {"column": "day", "format": "%d.%m.%Y"}}
    daily = {"every": "day", "sum": ["amount"]}
    project.run(dataset, jobs={"j": daily, "r": ROWS, "again": daily | {"dataset": "r"}})
    assert [row[1:] for row in project.rows()] == [["2", "1201.699"], ["2", "3.5"]]
    assert project.rows(job="again") == project.rows()


def test_an_error_cell_is_missing_or_a_reject_as_its_text_would_be(project):
    project.write("data/a.xlsx", workbook(HEAD, *BODY, [4, "north", "#N/A"]))
    assert project.run({}, SUMS).summary()["missing_values"] == {"amount": 1}
    rows = [["Sales"], [], HEAD, [0, "far\nnorth", 1], [4, "north", "#DIV/0!"], *BODY]
    project.write("data/a.xlsx", workbook(*rows))
    assert "a.xlsx, sheet 'Sales', row 5: amount '#DIV/0!' is not a number" in project.fails()


FORMULA = workbook(HEAD, *BODY[:2], [3, "north", "=2+3"])


@pytest.mark.parametrize(
    ("content", "dataset", "message"),
    [
        (workbook(HEAD, *BODY, ["Total", None, 35.5]), {}, "sheet 'Sales', row 5 looks like a total"),
        (workbook(["a", "b"], [1, 2]), {}, "sheet 'Sales': has no column 'region'"),
        (FORMULA, {}, "sheet 'Sales', row 4: the formula in C4 has no stored value"),
        (edited(FORMULA, b"</f><v />", b"</f>"), {}, "C4 has no stored value"),
        (edited(FORMULA, b"</f><v />", b"</f><v>0</v>"), {}, "C4 has no stored value"),
        (workbook(A=[HEAD], B=[HEAD]), {}, "'A', 'B'. Name one or several, as in `sheet: A`"),
        (workbook(HEAD, *BODY), {"sheet": "Sale"}, "Did you mean 'Sales'?"),
        (workbook(Empty=[]), {}, "empty"),
        (workbook(HEAD, *BODY)[:-200], {}, "truncated or corrupt workbook"),
        (b"<html>Not found</html>", {}, "not a workbook"),
        (workbook(HEAD, *BODY), {"format": "lines"}, "format: excel"),
        (edited(workbook(HEAD, *BODY), b'r="C4"', b'r="XFD1048576"'), {}, "over 50,000,000 cells"),
    ],
    ids=range(12),
)  # fmt: skip
def test_a_fault_names_its_place_and_cure(project, content, dataset, message):
    project.write("data/a.xlsx", content)
    assert message in project.fails(dataset, {} if "format" in dataset else SUMS)


def test_a_formula_is_its_stored_value(project):
    project.write("data/a.xlsx", edited(FORMULA, b"</f><v />", b"</f><v>5</v>"))
    assert project.run({}, SUMS).rows() == SUMMED


def test_a_workbook_past_the_limit_is_refused_unread(project):
    os.truncate(project.write("data/a.xlsx", workbook(HEAD)), 10**10)
    assert "over 200 MB, the limit" in project.fails({}, SUMS)


@pytest.mark.parametrize("stage", [False, True])
def test_each_named_sheet_is_an_input(project, stage):
    sheets = {"Jan": [HEAD, *BODY[:2]], "Feb": [["Late"], HEAD[::-1], BODY[2][::-1]], "Notes": [["x"]]}  # fmt: skip
    project.write("data/a.xlsx", workbook(**sheets))
    assert project.run({"sheet": "jan", "stage": stage}, {}).rows() == [["2"]]
    assert project.run({"sheet": ["Jan", "Feb"], "stage": stage}, SUMS).rows() == SUMMED
    assert [row[0] for row in project.rows("files.csv")] == ["data/a.xlsx/Jan", "data/a.xlsx/Feb"]


def test_a_renamed_workbook_is_not_parsed_and_its_export_is_a_duplicate(project):
    project.write("data/a.xlsx", workbook(HEAD, *BODY)).rename("data/b.xlsx")
    project.write("data/~$b.xlsx", b"\5owner")  # while it is open in Excel
    project.run({}, SUMS)
    os.rename("data/b.xlsx", "data/c.xlsx")
    assert project.run().summary()["files"]["read"] == 0
    project.write("data/c.csv", "id,region,amount\r\n1,north,10\r\n2,south,20.5\r\n3,north,5\r\n")
    assert "data/c.xlsx has the same rows as data/c.csv" in project.fails()


@pytest.mark.workflow
def test_the_commands_read_a_workbook(project):
    project.write("a.xlsx", workbook(["Sales"], HEAD, *BODY))
    assert project.cli("count", "--by", "region", "a.xlsx").stdout.endswith("south,1\n")
    assert project.cli("sql", "select sum(amount) from 'a.xlsx'").stdout.endswith("35.5\n")
    project.cli("init", "--from", "a.xlsx")
    config = yaml.safe_load((project.path / "config.yaml").read_text())
    assert config["jobs"]["totals"]["sum"] == ["amount"]


@pytest.mark.workflow
def test_workbooks_give_the_tables_of_their_csv_exports(project, tmp_path):
    require(shutil.which("soffice"), "LibreOffice is missing: apt install libreoffice-calc-nogui")
    rows = [["Deliveries"], [], ["id", "shop", "day", "price", "units", "paid", "share", "rate"]]
    for n in range(1, 40):
        shop = ["Zürich", 'the "mill",\nupstairs', None, "007"][n % 4]
        rate = [0.5, "#N/A", "#DIV/0!"][n % 3]
        rows.append(
            [n, shop, date(2024, 2, 1) + timedelta(n), n * 1.25, n % 5, n % 2 > 0, n / 8, rate]
        )
    project.write("openpyxl/a.xlsx", workbook(*rows))
    for number, row in enumerate(rows[3:], 4):
        row[6:] = f"=A{number}/8", ["=1/2", "=NA()", "=1/0"][row[0] % 3]
    source = project.write("formulas/a.xlsx", workbook(*rows))
    for form in ("csv:Text - txt - csv (StarCalc):44,34,76", "xlsx", "xls", "ods"):
        command = ["soffice", f"-env:UserInstallation=file://{tmp_path}/office", "--headless"]
        target = ["--convert-to", form, "--outdir", form.partition(":")[0], source]
        subprocess.run([*command, *target], check=True, capture_output=True, timeout=200)
    query = "select month(day), paid, sum(price * units), max(share) from d group by all"
    schema = {"fields": [{"name": name} for name in rows[2]], "primaryKey": ["shop"]}
    jobs = {"j": ROWS, "q": {"kind": "sql", "query": query}, "p": {"kind": "profile"}}
    jobs["v"] = {"kind": "validate", "schema": schema}
    tables = {}
    for folder in ("csv", "xlsx", "xls", "ods", "openpyxl"):
        assert "violations" in project.fails({"files": folder}, jobs=jobs)
        assert not any(project.summary(job)["stale"] for job in jobs), project.said
        tables[folder] = [project.text(job=job) for job in jobs]
        assert tables[folder] == tables["csv"], folder
    assert len(project.rows()) == 39


def test_a_line_end_in_a_cell_never_shifts_the_rows_below(project, monkeypatch):
    """The splitter also sees the bytes after a block, which are whatever the memory held."""
    quoted_line_ends = np.frombuffer(b'"\n', np.uint8)
    monkeypatch.setattr(
        blocks, "buffer", lambda size: np.resize(quoted_line_ends, len(text.buffer(size)))
    )
    project.write("data/a.xlsx", workbook(HEAD, [0, "far,\nnorth", 1], *BODY))
    job = ROWS | {"select": ["line_number", "id"]}
    assert project.run({}, job).rows() == [[str(n + 2), str(n)] for n in range(4)]


def test_a_sheet_of_notes_is_passed_over_unless_it_may_be_the_table(project):
    notes = [["Exported from the shop"], [], ["Amounts are in euros"]]
    project.write(
        "data/a.xlsx", workbook(**{"Read me": notes, "Sales": [HEAD, *BODY], "Notes": notes})
    )
    assert project.run({}, SUMS).rows() == SUMMED
    assert "the notes in sheet Read me" in project.text("files.csv")
    project.write("data/a.xlsx", workbook(Notes=notes))
    assert project.run({}, {}).rows() == [["1"]]
    for other in ({"Notes": [HEAD, *BODY]}, {"Shops": notes}):
        project.write("data/a.xlsx", workbook(HEAD, *BODY, **other))
        assert "several of its sheets hold data" in project.fails({}, {})
