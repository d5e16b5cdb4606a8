"""A workbook keeps what it knows beside its values: formats, merged ranges and formulas."""

import io
import re
import shutil
import subprocess
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from conftest import require
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from project import offered
from test_archives import zipped

from tallyflow.formats.excel.formulas import sums_its_column

ROWS = {"kind": "rows"}
TOTAL = {"sum": ["amount"]}
SHEET = "xl/worksheets/sheet1.xml"


def workbook(rows, merged=(), stored=None, epoch=None):
    """A cell may be a value with its format. `stored` gives cells the values that Excel would store."""
    sheet = (book := openpyxl.Workbook()).active
    book.epoch = epoch or book.epoch
    for row_number, row in enumerate(rows, 1):
        for column, cell in enumerate(row, 1):
            value, code = cell if isinstance(cell, tuple) else (cell, None)
            written = sheet.cell(row_number, column, value)
            written.number_format = code or written.number_format
    for cells in merged:
        sheet.merged_cells.add(cells)  # which keeps the values that it hides
    book.save(saved := io.BytesIO())
    content = saved.getvalue()
    for name, value in (stored or {}).items():
        cell = rf'(<c r="{name}"[^>]*>(?:<f>[^<]*</f>)?)(?:<v ?/>|<v>[^<]*</v>)'
        content = rewritten(content, cell, rf"\1<v>{value}</v>")
    return content


def rewritten(content, pattern, replacement, part=SHEET):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    text, count = re.subn(pattern, replacement, parts[part].decode())
    assert count
    return zipped(parts | {part: text.encode()})


def convert(folder, form, sources):
    """Have LibreOffice save the workbooks again, into a folder named as the form."""
    require(shutil.which("soffice"), "LibreOffice is missing: apt install libreoffice-calc-nogui")
    command = ["soffice", f"-env:UserInstallation=file://{folder}/office", "--headless"]
    target = ["--convert-to", form, "--outdir", folder / form, *sources]
    subprocess.run([*command, *target], check=True, capture_output=True, timeout=200)


def one_row(cells):
    return [[f"c{n}" for n in range(len(cells))], [cell for cell, _ in cells]]


FORMATTED = [
    ((501, "00000"), "00501"),
    ((1234567, "00000"), "1234567"),
    ((0, "000"), "000"),
    ((1.5, "000"), "1.5"),
    ((12345678, r"000\-00\-0000"), "012-34-5678"),
    ((12, '"INV-"0000'), "INV-0012"),
    ((2134, r"[<=99999]00000;00000\-0000"), "02134"),
    ((21340001, r"[<=99999]00000;00000\-0000"), "02134-0001"),
    ((5, "00.00"), "5"),
    ((5000, "#,##0"), "5000"),
    ((0.05, "00%"), "0.05"),
    ((5, '00" kg"'), "5"),
    (("501", "00000"), "501"),
    ((-1200.5, '"$"#,##0.00'), "$-1200.5"),
    ((5, r"#,##0.00\ [$€-407]"), "€5"),
    ((5, "[$EUR] #,##0"), "€5"),
    ((5, '_("£"* #,##0.00_);_("£"* \\(#,##0.00\\);_("£"* "-"??_);_(@_)'), "£5"),
    ((5, "#,##0_ _€"), "5"),
    ((5, "[$CHF] #,##0.00;[Red]-[$CHF] #,##0.00"), "5"),
    (("tbd", '"$"0'), "tbd"),
    (date(1850, 3, 4), "1850-03-04"),
    (date(1, 1, 1), "0001-01-01"),
    (datetime(1899, 12, 1, 10, 30), "1899-12-01 10:30:00"),
    (time(9, 5), "09:05:00"),
    (timedelta(hours=120, milliseconds=5), "120:00:00.005000"),
    (timedelta(hours=-3.5), "'-03:30:00"),
    ((1.5, "h:mm"), "36:00:00"),
    ((-0.25, "h:mm"), "'-06:00:00"),
]


def with_prefixes(content):
    content = rewritten(content, r"<(/?)(?=\w)", r"<\1x:")
    return rewritten(content, "xmlns=", "xmlns:x=")


WAYS_OF_WRITING = {
    "plain": lambda content: content,
    "with prefixes": with_prefixes,
    "without names": lambda content: rewritten(content, r' r="\w+"', ""),
    "names last": lambda content: rewritten(content, r'<c( r="\w+")([^>/]*)>', r"<c\2\1>"),
}


@pytest.mark.parametrize("way", WAYS_OF_WRITING)
def test_a_format_gives_a_number_its_meaning(project, way):
    project.write("data/a.xlsx", WAYS_OF_WRITING[way](workbook(one_row(FORMATTED))))
    assert project.run({}, ROWS).rows() == [[text for _, text in FORMATTED]]


def test_dates_count_from_the_workbooks_own_epoch_and_may_be_east_asian(project):
    days = [date(1850, 3, 4), date(1903, 12, 31), date(1904, 1, 1), date(2024, 3, 1)]
    rows = [["day"], *([day] for day in days)]
    project.write("data/a.xlsx", workbook(rows, epoch=CALENDAR_MAC_1904))
    assert project.run({}, ROWS).rows() == [[str(day)] for day in days]
    asian = rewritten(workbook(rows), 'xf numFmtId="164"', 'xf numFmtId="31"', "xl/styles.xml")
    project.write("data/a.xlsx", asian)
    assert project.run().rows() == [[str(day)] for day in days]


def test_a_number_has_fifteen_digits_but_a_whole_one_all_that_it_holds(project):
    stored = {"3.3000000000000003": "3.3", "0.30000000000000004": "0.3", "-4.3499999999999996": "-4.35",
              "2.9999999999999996": "3", "1234567890123457": "1234567890123457"}  # fmt: skip
    rows = [["id", "amount"], *([f"n{n}", 0] for n in range(len(stored)))]
    values = {f"B{n}": value for n, value in enumerate(stored, 2)}
    project.write("data/a.xlsx", workbook(rows, stored=values))
    assert [row[1] for row in project.run({}, ROWS).rows()] == list(stored.values())


def amounts(*cells):
    return workbook([["shop", "amount"], *([f"s{n}", cell] for n, cell in enumerate(cells))])


@pytest.mark.parametrize("code", ['"$"#,##0.00', "[$€-407] 0", "[$CHF] 0", '0 "kr"', "[$R$-416] 0"])
@pytest.mark.parametrize("dataset", [{}, {"decimal": ","}])
def test_amounts_in_one_currency_are_numbers(project, code, dataset):
    project.write("data/a.xlsx", amounts((1200.5, code), (-0.25, code), 4))
    query = {"kind": "sql", "query": "select max(amount), min(amount) from d"}
    assert project.run(dataset, jobs={"j": TOTAL, "q": query}).rows() == [["3", "1204.25"]]
    assert project.rows(job="q") == [["1200.50", "-0.25"]]


def test_feet_are_not_forints(project):
    project.write("data/a.xlsx", amounts((10, '0 "ft"'), (5, '0 "ft"')))
    assert project.run({}, {"by": ["amount"]}).rows() == [["5", "1"], ["10", "1"]]
    project.write("data/a.xlsx", amounts((10, '0 "ft"'), (5, '"$"0')))
    assert project.run({}, TOTAL).rows() == [["2", "15"]]
    project.write("data/a.xlsx", amounts((10, '0 "Ft"'), (5, '"$"0')))
    assert "10 Ft" in project.fails({}, TOTAL)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([amounts((10, '"$"0'), (1000, "[$¥-411]#,##0"))], "two currencies, as '$10'"),
        ([amounts((10, "[$USD] 0")), amounts((20, "[$EUR] 0"))], "two currencies"),
        ([amounts((10, '"$"0'), (20, "[$R$-416] 0"))], "'20 R$' is not a number"),
        ([amounts((10, '0 "SEK"'), (20, "[$CHF] 0"))], "'10 SEK' is not a number"),
    ],
    ids=range(4),
)
def test_two_currencies_are_not_added(project, files, message):
    for number, content in enumerate(files):
        project.write(f"data/{number}.xlsx", content)
    assert message in project.fails({}, TOTAL)


HEAD = ["region", "shop", "amount"]
MARCH = date(2024, 3, 1)
MERGED = {
    "labels": (
        [HEAD, ["north", "a", 10], [None, "b", 5], ["south", "c", 20], [None, "d", 1]],
        ["A2:A3", "A4:A5"],
        ["north,a,10", "north,b,5", "south,c,20", "south,d,1"],
    ),
    "a date and a code": (
        [HEAD, [MARCH, (7, "000"), 10], [None, None, 5]],
        ["A2:A3", "B2:B3"],
        ["2024-03-01,007,10", "2024-03-01,007,5"],
    ),
    "numbers": (
        [HEAD, ["n", "a", 10], ["n", "b", 99], ["s", "c", "2.5"], ["s", "d"], ["s", "e", 4]],
        ["C2:C3", "C4:C5"],
        ["n,a,10", "n,b,", "s,c,2.5", "s,d,", "s,e,4"],
    ),
    "across": (
        [HEAD, ["n", "a", 10], ["web", None, 5], [None, None, 6], ["s", "c", 2]],
        ["A3:B4"],
        ["n,a,10", "web,web,5", "web,web,6", "s,c,2"],
    ),
    "titles": (
        [["Sales"], [], ["As of", None, MARCH], HEAD, ["n", "a", 10], ["s", "b", 5]],
        ["A1:C2", "A3:B3"],
        ["n,a,10", "s,b,5"],
    ),
    "tall rows": (
        [HEAD, [], ["n", "a", 10], [], ["s", "b", 5], []],
        [f"{column}{row}:{column}{row + 1}" for column in "ABC" for row in (1, 3, 5)],
        ["n,a,10", "s,b,5"],
    ),
}


@pytest.mark.parametrize("case", MERGED)
def test_a_merged_label_fills_its_range_and_a_number_counts_once(project, case):
    rows, merged, table = MERGED[case]
    project.write("data/a.xlsx", workbook(rows, merged))
    assert project.run({}, ROWS).text().split() == [",".join(HEAD), *table]


def test_a_header_of_two_merged_rows_is_never_counted(project):
    rows = [["region", "Sales"], [None, "q1", "q2"], ["n", 1, 2], ["s", 3, 5], ["w", 7, 1]]
    project.write("data/a.xlsx", workbook(rows, ["A1:A2", "B1:C1"]))
    jobs = {"j": {"by": ["region"], "sum": ["q2"]}}
    assert project.run({}, jobs=jobs).rows() == [["n", "1", "2"], ["s", "1", "5"], ["w", "1", "1"]]
    for dataset in ({}, {"skip_rows_after_header": 1}):
        assert project.run(dataset, {"by": ["region"]}).rows() == [[key, "1"] for key in "nsw"]
    assert project.run({}, ROWS).text().startswith("region,q1,q2\nn,1,2\n")


@pytest.mark.parametrize(
    ("formula", "is_total"),
    {
        "SUM(B2:B9)": True, "sum($B$2:$B$9)": True, "SUBTOTAL(9,B2:B9)": True, "SUM(B4,B8)": True,
        "+B4+B8": True, "ROUND(SUM(B2:B9), 2)": True, "SUM(B2:B4)+B7": True, "SUM(A2:C9)": True,
        'SUMIF(A2:A9,"north",B2:B9)': True, "SUBTOTAL(109,Sales[amount])": True,
        "_xlfn.AGGREGATE(9,6,B2:B9)": True,
        "SUM(C2:F2)": False, "SUM(A$2:A9)": False, "B4+A5": False, "B4+1": False, "B4": False,
        "SUM(B4,A5)": False, "SUM(Jan!B2:B9)": False, "SUM(Jan:Dec!B2)": False, "SUM(AB2:AB9)": False,
        "B2/SUM(B2:B9)": False, "SUM(B2:B4)/3": False, "SUBTOTAL(3,A$2:A5)": False,
        "SUM(Sales[[#This Row],[a]:[c]])": False,
    }.items(),
)  # fmt: skip
def test_a_formula_is_a_total_if_it_only_adds_up_its_own_column(formula, is_total):
    assert sums_its_column(formula, 1) is is_total


def grouped(north, south, **options):
    rows = [HEAD, ["n", "a", 11], ["n", "b", 24], [*north, "=SUM(C2:C3)"]]
    rows += [["s", "c", 40], ["s", "d", 13], [*south, "=SUBTOTAL(9,C5:C6)"]]
    return workbook(rows, stored={"C4": 35, "C7": 53}, **options)


SHARED = rewritten(
    rewritten(grouped(["n", "N"], ["s", "S"]), "<f>SUM", '<f t="shared" ref="C4:C7" si="0">SUM'),
    "<f>SUBTOTAL[^<]*</f>",
    '<f t="shared" si="0"/>',
)
LAST = [HEAD, ["n", "a", 11], ["n", "b", 24], ["s", "c", 40], ["s", "d", 13]]


@pytest.mark.parametrize(
    "content",
    [
        grouped(["North", "both"], ["South", "both"]),
        grouped(["n", "a"], ["s", "c"]),
        grouped([None, "both"], [None, "both"], merged=["A2:A4", "A5:A7"]),
        SHARED,
        workbook([*LAST, ["s", "Firm", "=SUM(C2:C4)"]], stored={"C6": 75}),
    ],
    ids=["by name", "named as rows", "under merged keys", "shared", "last"],
)
def test_a_row_that_sums_its_column_is_a_total_and_the_cure_works(project, content):
    project.write("data/a.xlsx", content)
    message = project.fails({}, TOTAL)
    assert "sums its column by formula" in message
    where, skip = offered(message, "where"), offered(message, "skip_footer")
    cured = ({}, TOTAL | {"where": where}) if where else ({"skip_footer": int(skip)}, TOTAL)  # fmt: skip
    assert project.run(*cured).rows() == [["4", "88"]]
    assert int(project.run({"count_total_row": True}, {}).rows()[0][0]) > 4


def test_sums_across_a_row_and_beside_the_table_make_no_total(project):
    rows = [["shop", "amount", "so_far", None, "check"]]
    rows += [[f"s{n}", 7 * n % 11, f"=SUM(B$2:B{n})", None, n] for n in range(2, 6)]
    rows[3][4] = "=SUM(E2:E3)"
    stored = {"C2": 3, "C3": 13, "C4": 19, "C5": 21, "E4": 5}
    project.write("data/a.xlsx", workbook(rows, stored=stored))
    assert project.run({}, TOTAL).rows() == [["4", "21"]]


def test_a_formula_without_a_value_matters_only_where_it_is_read(project):
    rows = [["Printed", "=TODAY()"], ["shop", "amount", "gross"]]
    rows += [["a", 10, "=B3*1.2"], ["b", 20, "=B4*1.2"]]
    project.write("data/a.xlsx", workbook(rows))
    query = {"kind": "sql", "query": "select sum(amount) from d"}
    assert project.run({}, jobs={"j": TOTAL, "q": query}).rows() == [["2", "30"]]
    assert project.rows(job="q") == [["30"]]
    reading = [{"sum": ["gross"]}, ROWS, {"where": "gross > 1"}, {"kind": "profile"}]
    for job in [*reading, {"kind": "sql", "query": "select count(gross) from d"}]:
        assert "row 3: the formula in C3 has no stored value" in project.fails({}, job)
    project.write("data/a.xlsx", workbook([*rows, [None, "=SUM(B3:B4)"]]))
    assert project.run({"skip_footer": 1}, TOTAL).rows() == [["2", "30"]]
    project.write("data/a.xlsx", workbook([*rows[:3], ["=A3", "=B3"], rows[3]]))
    assert "the formula in A4 has no stored value" in project.fails({}, {})
    project.write("data/a.xlsx", workbook([["=1", "=2"], ["=3", "=4"]]))
    assert "the formula in A1 has no stored value" in project.fails({}, {})


@pytest.mark.workflow
def test_the_markup_survives_libreoffice(project):
    rows, merged, table = MERGED["labels"]
    sources = [
        project.write("formats.xlsx", workbook(one_row(FORMATTED))),
        project.write("merged.xlsx", workbook(rows, merged)),
        project.write("totals.xlsx", grouped(["North", "both"], ["South", "both"])),
    ]
    for form in ("xlsx", "ods", "xls"):
        convert(project.path, form, sources)
        assert project.run({"files": f"{form}/merged.*"}, ROWS).text().split()[1:] == table
    for form in ("xlsx", "ods"):
        project.run({"files": f"{form}/formats.*"}, ROWS)
        assert project.rows() == [[text for _, text in FORMATTED]], form
        message = project.fails({"files": f"{form}/totals.*"}, TOTAL)
        assert offered(message, "where") == {"region": {"not": ["North", "South"]}}


def test_a_column_whose_name_has_no_stored_value_is_not_given_another(project):
    project.write(
        "data/a.xlsx", workbook([["shop", "amount", '="Q"&1'], ["a", 10, 4], ["b", 3, 9]])
    )
    assert project.run({}, TOTAL).rows() == [["2", "13"]]
    for job in (ROWS, {"kind": "sql", "query": "from d"}):
        assert "row 1: the formula in C1 has no stored value" in project.fails({}, job)


def test_a_schema_and_a_profile_take_amounts_for_numbers(project):
    project.write("data/a.xlsx", amounts((1200.5, "[$€-407] 0"), (-3, "[$€-407] 0"), 4))
    schema = {"fields": [{"name": "shop"}, {"name": "amount", "type": "number"}]}
    jobs = {"j": {"kind": "profile"}, "v": {"kind": "validate", "schema": schema}}
    assert {"number", "1200.5"} <= set(project.run({}, jobs=jobs).rows()[1])
    project.write("data/a.xlsx", amounts((5, '"$"0'), "$6"))
    project.fails()
    assert ["amount", "type", "1"] in project.rows(job="v")
