"""Totals are found wherever they stand, and the cure that a message names gives the right table."""

import csv
import io
import random
import re

import pytest
from project import offered

from tallyflow.errors import TallyError
from tallyflow.formats.csv.cells import amount
from tallyflow.scan import file_scan

SUM = {"sum": ["amount"]}
REGIONS = ["north", "south", "east", "west", "Zürich"]
NAMES = ["Acme", "Zeta", "Bolt", "Sumner", "Totally Wood", "Crane", "County Line", "Meander"]


def cured(project, job=SUM):
    """Follow each message's first cure until the run succeeds. Gives the rows, and the cures."""
    dataset, job, cures = {}, dict(job), 0
    while True:
        try:
            return project.run(dataset, job).rows(), cures
        except TallyError as error:
            cures += 1
            assert cures < 3, error
            if where := offered(str(error), "where"):
                job["where"] = job.get("where", {}) | where
            else:
                dataset["skip_footer"] = int(re.search(r"skip_footer: (\d+)", str(error))[1])


def written(rng, rows):
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending, separator = rng.choice(["\n", "\r\n"]), rng.choice(",;\t")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    return text.getvalue()


SUBTOTALS = {
    "after its group": lambda region, total: [f"{region} Total", "", total],
    "before its group": lambda region, total: [f"Total {region}", "", total],
    "under a gap": lambda region, total: ["", "ZWISCHENSUMME:", total + 1],
    "with a placeholder": lambda region, total: ["Total", "all", total + 7],
    "in Japanese": lambda region, total: [f"{region}小計", "", total],
    "without a label": lambda region, total: ["", "", total],
}


@pytest.mark.parametrize("form", SUBTOTALS)
@pytest.mark.parametrize("seed", range(3))
def test_subtotals_are_refused_with_a_cure_that_works(project, monkeypatch, form, seed):
    rng = random.Random(f"{form}{seed}")
    monkeypatch.setattr(file_scan, "CHUNK", rng.choice([150, 10**6]))
    rows, amounts = [["region", "shop", "amount"]], []
    for region in REGIONS:
        group = [rng.randrange(50, 999) for _ in range(rng.choice([3, 60]))]
        rows += [[region, rng.choice(NAMES), amount] for amount in group]
        if seed or region != REGIONS[-1]:
            rows.append(SUBTOTALS[form](region, sum(group)))
        amounts += group
    project.write("data/a.csv", written(rng, rows))
    table, cures = cured(project)
    assert cures and table == [[str(len(amounts)), str(sum(amounts))]]


@pytest.mark.parametrize("label", ["Total", "Total for Q1", "Grand total", "Всего", " total "])
@pytest.mark.parametrize("place", [0, 1, 400, 799])
def test_a_label_needs_no_arithmetic_anywhere(project, label, place):
    rows = [f"f{n},{n % 7}\n" for n in range(800)]
    project.write(
        "data/a.csv", "".join(["firm,amount\n", *rows[:place], f"{label},5\n", *rows[place:]])
    )
    assert f"line {place + 2} looks like a total" in project.fails({}, {})
    assert cured(project) == ([["800", str(sum(n % 7 for n in range(800)))]], 1)
    assert project.run({"count_total_row": True}, {}).rows() == [["801"]]


@pytest.mark.parametrize(
    "row", ["Total Nord,{sum}", "Nord Ergebnis,{sum}", "Mean,{mean}", "Count,200"]
)
def test_arithmetic_convicts_a_doubtful_label_in_mid_file(project, row):
    group = [100 + n % 9 for n in range(200)]
    total = row.format(sum=sum(group), mean=f"{sum(group) / 200:.2f}")
    body = "".join(f"f{n},{amount}\n" for n, amount in enumerate(group))
    project.write("data/a.csv", f"firm,amount\n{body}{total}\n{body}")
    assert cured(project) == ([["400", str(2 * sum(group))]], 1)


def test_the_last_subtotal_convicts_those_like_it(project):
    groups = ("a,1\nb,2\nc,3\n" * 60 + f"Total {name},9\n" for name in ("Nord", "Ost"))
    project.write("data/a.csv", "firm,amount\n" + "".join(groups))
    assert "line 182" in project.fails({"skip_footer": 1}, SUM)
    assert cured(project) == ([["360", "720"]], 1)


def test_many_subtotals_get_one_condition(project):
    groups = (f"r{n},a,1\nr{n},b,2\nr{n} Total,,3\n" for n in range(300))
    project.write("data/a.csv", "region,shop,amount\n" + "".join(groups) + "Grand Total,,900\n")
    assert cured(project) == ([["600", "900"]], 1)


@pytest.mark.parametrize("seed", range(25))
def test_ordinary_tables_are_never_refused(project, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(file_scan, "CHUNK", rng.choice([200, 10**6]))
    makers = {
        "id": lambda n: n + 1,
        "day": lambda n: f"2024-03-{rng.randrange(1, 29):02}",
        "region": lambda n: REGIONS[n % 5],
        "firm": lambda n: rng.choice([*NAMES, "Total", "Total Oil", "Average Joe"]),
        "note": lambda n: rng.choice(["", "", "late", "sum to be checked"]),
        "units": lambda n: rng.randrange(1, 50),
        "amount": lambda n: rng.choice([f"{rng.uniform(-50, 900):.2f}"] * 9 + ["", "NA"]),
    }
    names = [
        *rng.sample(["id", "day", "region"], rng.randint(1, 3)),
        "firm",
        "note",
        "units",
        "amount",
    ]
    rows = 0
    for part in range(3):
        count = rng.choice([6, 25, 400])
        table = [[makers[name](n) for name in names] for n in range(count)]
        table[1][-1] = table[2][-1] = ""
        project.write(f"data/{part}.csv", written(rng, [names, *table]))
        rows += count
    assert project.run({}, {}).rows() == [[str(rows)]]


@pytest.mark.parametrize(
    ("files", "dataset", "named", "cure", "rows"),
    [
        ({"xaa": "name,region\nann,north\n", "xab": "cy,north\ndi,east\n"}, {}, "data/xab", {"columns": ["name", "region"]}, 3),
        ({"a.csv": "k,n\na,1\n", "b.csv": "k,n\nb,1\n", "README": "Delivery\nAsk the desk\n"}, {}, "data/README", {"exclude": ["README"]}, 2),
        ({"a.csv": "k,n\na,1\n", "b.csv": "x,y\nb,1\n"}, {}, "skip_rows: 0", {"skip_rows": 0}, 2),
        ({"a": "k,n\na,1\nb,2\n", "b": "c,3\nd,4\n"}, {"columns": ["k", "n"], "skip_rows": 1}, "data/b", {"columns": ["k", "n"]}, 4),
        ({"a": "k,n\na,x\nb,y\n", "b": "c,u\nd,v\n"}, {"columns": ["k", "n"], "skip_rows": 1}, "data/b", {"columns": ["k", "n"]}, 4),
        ({"a": "Title\nk,n\na,1\nb,2\n", "b": "k,n\nc,3\nd,4\ne,5\n"}, {"skip_rows": 1}, "data/b", {}, 5),
        ({"a": "k,n\n,kg\na,1\nb,2\n", "b": "k,n\nc,3\nd,4\ne,5\n"}, {"skip_rows_after_header": 1}, "data/b", None, 0),
        ({"a": "k,n\na,1\nb,2\nc,3\n", "b": "k,n\nitem,kg\n"}, {}, "data/b: line 2", {"exclude": ["b"]}, 3),
    ],
)  # fmt: skip
def test_files_are_held_against_each_other(project, files, dataset, named, cure, rows):
    for name, text in files.items():
        project.write(f"data/{name}", text)
    assert named in project.fails(dataset, {})
    if cure is not None:
        assert project.run(cure, {}).rows() == [[str(rows)]]


@pytest.mark.parametrize(
    "above", ["north,10\nsouth,20\n", "region,amt\nnorth,10\n", "north,1\n", "Year,2024\n\n"]
)
def test_data_above_the_header_is_never_skipped_unasked(project, above):
    project.write("data/a.csv", above + "region,amount\neast,1\nwest,2\n")
    lines = above.count("\n")
    assert f"skip_rows: {lines}" in project.fails({}, SUM)
    assert project.run({"skip_rows": lines}, SUM).rows() == [["2", "3"]]


def test_a_header_that_was_sorted_into_the_rows(project):
    project.write("data/a.csv", "ann,north\nbob,west\nname,region\nzoe,east\n")
    assert "list the names in `columns`" in project.fails({}, {"by": ["region"]})
    assert len(project.run({"columns": ["name", "region"]}, {"by": ["region"]}).rows()) == 3


@pytest.mark.parametrize("chunk", [7, 10**6])
def test_aligned_columns(project, monkeypatch, chunk):
    monkeypatch.setattr(file_scan, "CHUNK", chunk)
    text = ' region    amount \n------    ------\nnorth\t \t10\n  \n"far east"   20  \r\n\tnorth 5'
    project.write("data/a.txt", text)
    job = SUM | {"by": ["region"]}
    table = [["far east", "1", "20"], ["north", "2", "15"]]
    assert project.run({"separator": "whitespace"}, job).rows() == table
    project.write("data/a.txt", text + "\n   Total   35\nwest 1\n")
    assert "looks like a total" in project.fails()
    project.write("data/a.txt", "region  amount\nnorth       10\n")
    assert "separator: whitespace" in project.fails({}, job)


def test_an_encoding_that_only_some_files_need(project):
    project.write("data/a.csv", "region\nZürich\n")
    project.write("data/b.csv", "region\nGenève\n".encode("cp1252"))
    message = project.fails({}, {"by": ["region"]})
    assert "only 1 file of 2 needs another encoding: data/b.csv" in message
    assert "applies to all files" in message


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1e3", ".", 1000),
        ("1.5e-3", ".", 0.0015),
        ("-2,5E+2", ",", -250),
        ("(1,200.50)", ".", -1200.5),
    ],
)
def test_a_figure_with_an_exponent_adds_up_as_its_value(cell, mark, value):
    assert amount(cell, mark) == value
