"""Totals, notes, rules and headers are never counted as rows, and rows are never refused."""

import random

import pytest

from tallyflow.scan import file_scan, parts

HEAD = "id,region,amount\n"
BODY = "1,north,10\n2,south,20\n3,north,5\n"
PAIRS = "firm,amount\nAcme,10\nZeta,20\nBolt,5\n"
TOTAL = {"sum": ["amount"]}
REGIONS = {"by": ["region"]}
COUNTED = [["north", "2"], ["south", "1"]]
BOM = "\ufeff"


@pytest.fixture(params=[9, 10**6], ids=["small blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(file_scan, "CHUNK", request.param)


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (HEAD + BODY, ",Total claim for Q1,35\n"),
        (HEAD + BODY, "Total,,35\nPage 1 of 1,,\n"),
        (HEAD + BODY, ",,35\n"),
        (HEAD + BODY, '"Grand Total: 3",,\n'),
        (HEAD + BODY, "Yhteensä,kaikki,35\n"),
        (HEAD + BODY, "Total,,35\nAverage,,11.7\nFigures are provisional,,\n"),
        (PAIRS, "Kokku,35\n"),
        (PAIRS, "Total,7\n"),
        (PAIRS, "Grand Total,35\n"),
        (PAIRS, "Total cases,90\n"),
        (PAIRS, "Average,11.67\n"),
        (PAIRS, "Count,3\n"),
        (PAIRS, "ИТОГО,99\n"),
        (PAIRS, "合計,99\n"),
        (PAIRS, "** Summe: **,99\n"),
        (HEAD + BODY, "Kokku,,99\n"),
        (HEAD + BODY, "4,Total,35\n"),
        (PAIRS, "Total,36\n"),
        (PAIRS, "Source: our books,\n"),
    ],
)
def test_a_footer_is_refused_with_both_cures(project, blocks, table, footer):
    project.write("data/a.csv", table + "\n" + footer + ",\n")
    rows, message = footer.count("\n"), project.fails({}, TOTAL)
    assert "line 6" in message and f"`skip_footer: {rows}`" in message
    assert "count_total_row" in message
    assert project.run({"skip_footer": rows}, TOTAL).rows() == [["3", "35"]]
    assert footer.splitlines()[0] in project.rows("files.csv")[0][-1]
    assert project.summary()["rows"]["skipped"] == rows
    assert project.run({"count_total_row": True}, {}).rows() == [[str(3 + rows)]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("firm,region,amount\nAcme,north,10\nZeta,south,20\nTotal,north,5\n", 3),
        (PAIRS + "Total Oil,\n", 4),
        (PAIRS + "Crane,\n", 4),
        (PAIRS + "Average,7\n", 4),
        (PAIRS + "Count Basie,7\n", 4),
        ("film,gross\nUp,7\nTotal Recall,261\nJaws,470\nHeat,187\n", 4),
        ("name,n\nAnn,7\nSuma,12\nBob,3\n", 3),
        ("id,firm,amount\n1,Acme,10\n2,Zeta,20\n3,Total,5\n", 3),
        ("day,firm,amount\n2024-01-01,Total,10\n2024-01-02,Zeta,20\n2024-01-03,Total,5\n", 3),
        ("word\nsum\nof\ntotal\n", 3),
        ("region,amount\nnorth,pending\nsouth,2\nnorth,3\neast,4\n", 4),
        ("region,amount\nwest,1\nsouth,2\nnorth,3\neast,pending\n", 4),
        ("region,amount\nwest,<0.5\nsouth,2\nnorth,3\neast,4\n", 4),
        ("region,amount\nwest,1\nsouth,2\n,3\neast,4\n", 4),
        ('region\nnorth\n""\nsouth\n\n""\n', 4),
        ("Scan 22,by Ann on Saturday, 11 February\nwave,share\n400,9.7\n399,9.7\n398,9.6\n", 3),
        ("Q1,Q2\nlow,high\nhigh,low\n", 2),
        ("fruit,kg,price\napple,1,2\npear,3,4\nred plum,,\n", 3),
        (HEAD + BODY + "4,south,35\n", 4),
        (HEAD + BODY + "4,,7\n", 4),
        (HEAD + BODY + "4,,\n", 4),
        (HEAD + BODY + "-,-,-\n" + BODY, 7),
        (HEAD + "1,north,10\n2,south,20\n3,north,\n", 3),
        ('name,address\nAnn,"1 High St\nLeeds, UK"\nBob,"2 Low St\nYork,UK"\n', 2),
        ('id,address\n1,"1 High St\nLeeds,West\nYorks,UK"\n', 1),
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", 2),
        ("0,1,2\n2,1,0\n5,5,5\n", 2),
        ("name,note\nname,what it is called\nsize,a\0b\n", 2),
    ],
)
def test_an_ordinary_row_is_counted(project, text, rows):
    project.write("data/a.csv", text)
    assert project.run({}, {}).rows() == [[str(rows)]]


@pytest.mark.parametrize("seed", range(6))
def test_a_total_is_found_by_arithmetic_far_from_the_head(project, seed):
    rng = random.Random(seed)
    cents = [rng.randrange(-500 * (seed % 2), 90_000) for _ in range(rng.randrange(200, 3000))]
    text = "firm;amount\n" + "".join(f"f{n};{c / 100:.2f}\n" for n, c in enumerate(cents))
    for excess in (0, 1):
        last = f"Kokku;{(sum(cents) + excess) / 100:.2f}\n"
        project.write("data/a.csv.gz", (text + last).replace(".", ","))
        if excess:
            assert project.run({}, {}).rows() == [[str(len(cents) + 1)]]
        else:
            assert "skip_footer: 1" in project.fails({}, {})


def test_skip_footer_takes_rejects_too_but_never_hides_a_footer_or_data(project, blocks):
    project.write("data/a.csv", HEAD + BODY + 'Total,,35\nEND,3\n5" disk\n')
    assert "skip_footer: 3" in project.fails({"skip_footer": 2}, TOTAL)
    assert project.run({"skip_footer": 3}, TOTAL).rows() == [["3", "35"]]
    project.write("data/b.csv", HEAD + "4,east,1\n" + BODY * 2)
    assert "data/a.csv ends in a footer, but data/b.csv" in project.fails()


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (HEAD + "--,------,------\n" + BODY, 1),
        (HEAD + "----+-----+---\n" + BODY + "===,===,===\n", 2),
        (f"{BOM}{HEAD}1,north,10\n{BOM}{HEAD}2,south,20\n3,north,5\n", 1),
        (f'{HEAD}1,north,10\n{BOM}"ID","Region","Amount"\r\n2,south,20\n3,north,5\n', 1),
        (f"Sales,,\n{HEAD}1,north,10\nSales,,\n{HEAD}2,south,20\n3,north,5\n", 3),
    ],
)
def test_rules_and_repeated_headers_are_skipped(project, blocks, text, skipped):
    project.write("data/a.csv", text)
    assert project.run({}, REGIONS).rows() == COUNTED
    assert project.summary()["rows"]["skipped"] == skipped


def test_joined_files_whose_columns_are_named(project, blocks):
    named = {"columns": ["region", "amount"]}
    project.write("data/a.csv", f'{BOM}north,10\nsouth,20\n{BOM}"north",5\n')
    assert project.run(named, REGIONS).rows() == COUNTED
    project.write("data/a.csv", "Area,Paid\nnorth,10\nsouth,20\nArea,Paid\nnorth,5\n")
    assert "skip_rows: 1" in project.fails()
    assert project.run(named | {"skip_rows": 1}, REGIONS).rows() == COUNTED


@pytest.mark.parametrize(
    ("text", "named", "cure", "rows"),
    [
        ("a,b\nx,y\nb,a\n", "line 3", {"columns": ["a", "b"], "skip_rows": 1}, 2),
        (HEAD + BODY + "id,area,amount\n" + BODY, "second header", None, 0),
        ("word\na\nword\n", "repeats the header", {"columns": ["word"], "skip_rows": 1}, 2),
        (BODY, "looks like data", {"columns": ["id", "region", "amount"]}, 3),
        (HEAD + BODY.replace("\n", ",0\n"), "header", {"columns": [*"abcd"], "skip_rows": 1}, 3),
        ("a,,c\nx,y,z\nu,v,w\n", "looks like data", {"skip_rows": 0}, 2),
        ('t\tn\n"Open\t1\nplain\t2\nThe 12"\t3\n', "quote: null", {"quote": "null"}, 3),
        ('a,b,n\nx,",1\ny,",2\n', "quote: null", {"quote": "null"}, 2),
        (
            "A12,ann@x.org\nB7,bob@y.org\nC9,cy@z.org\n",
            "looks like data",
            {"columns": ["id", "mail"]},
            3,
        ),
        (
            "id,seconds\nNumber,Time taken\nR1,1\nR2,2\n",
            "skip_rows_after_header: 1",
            {"skip_rows_after_header": 1},
            2,
        ),
        (
            "t,w\ns,kg\nmin,max\n1,1\n2,2\n3,1\n",
            "skip_rows_after_header: 2",
            {"skip_rows_after_header": 2},
            3,
        ),
        ("Scan 22,by Ann\nwave,share\n400,9\n399,8\n", "skip_rows: 1", {"skip_rows": 1}, 2),
        ("region,shop\nnorth,a\nsouth,b\n\nregion,manager\neast,Ann\n", "second header", None, 0),
        ("region,amt\nnorth,1\nsouth,2\neast,4\nregion,paid\neast,3\n", "second header", None, 0),
        ("region,amt\nnorth,1\nsouth,2\neast,4\n,\nshop,staff\na,3\n", "second header", None, 0),
        (HEAD + BODY + "END,3\n", "skip_footer", {"skip_footer": 1}, 3),
        (HEAD + BODY + "\0" * 64 + BODY, "line 5 holds NUL", None, 0),
    ],
)
def test_a_doubtful_record_is_refused(project, blocks, text, named, cure, rows):
    project.write("data/a.csv", text)
    assert named in project.fails({}, {})
    if cure:
        assert project.run(cure, {}).rows() == [[str(rows)]]


def test_a_first_line_of_millions_of_cells_is_refused(project):
    project.write("data/a.csv", "x" + "," * 2_000_000 + "\n1\n")
    assert "more than 1,000,000 columns" in project.fails({}, {})


def test_columns_survive_a_last_block_that_fills_a_batch(project, monkeypatch):
    monkeypatch.setattr(parts, "HELD_BYTES", 3)
    project.write("data/a.csv", HEAD + BODY)
    assert project.run({}, {"kind": "rows"}).text() == HEAD + BODY
