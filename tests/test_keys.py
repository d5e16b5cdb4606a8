"""Rows that replace others, for every job kind, beside a plain dictionary."""

import random
from collections import Counter

import numpy as np
import openpyxl
import pytest
from test_archives import zipped
from test_parquet import as_parquet

import tallyflow
from tallyflow.scan.line_sets import ListedLines, line_set, united
from tallyflow.sources.path_order import have_plain_order, path_order

HEAD = "id,region,amount\n"
BODY = "1,north,10\n2,south,20\n3,north,5\n"
LAST = {"key": ["id"], "on_repeat": "last"}
TOTAL = {"sum": ["amount"]}
SCHEMA = {
    "fields": [{"name": "id", "type": "integer"}],
    "primaryKey": "id",
    "fieldsMatch": "subset",
}


def deliver(project, **files):
    for name, body in files.items():
        project.write(f"data/{name.removeprefix('_')}.csv", HEAD + body)


def test_every_kind_of_job_sees_only_the_last_row(project):
    deliver(project, _1=BODY, _2="1,south,10.00\n3,north,5.00\n")
    jobs = {
        "j": {"by": ["region"], "sum": ["amount"]},
        "north": {"kind": "sql", "query": "select sum(amount) from d where region = 'north'"},
        "listed": {"kind": "rows", "select": ["id", "file"]},
        "look": {"kind": "profile"},
        "valid": {"kind": "validate", "schema": SCHEMA},
        "twins": {"kind": "collisions", "same": ["region"], "engine": "local"},
    }
    project.run(LAST, jobs=jobs)
    assert project.rows() == [["north", "1", "5.00"], ["south", "2", "30.00"]]
    assert project.rows(job="north") == [["5.00"]]
    assert project.rows(job="listed") == [["2", "data/1.csv"], ["1", "data/2.csv"], ["3", "data/2.csv"]]  # fmt: skip
    assert {row[3] for row in project.rows(job="look")} == {"3"}
    assert project.rows(job="twins") == [["2", "1"]]
    for job in jobs:
        rows = project.summary(job)["rows"]
        assert (rows["read"], rows["replaced"], rows["replaced_and_differed"]) == (5, 2, 1)
    assert "Left out 2 rows for another with the same key, from which 1 differed." in project.said


def test_a_repeat_names_both_places_and_the_cure_works(project):
    deliver(project, _1=BODY, _2="4,east,1\n2,south,21\n")
    message = project.fails({"key": ["id"]}, TOTAL)
    assert "data/2.csv, line 3: id '2' is also in data/1.csv, line 3" in message
    assert "`on_repeat: last`" in message
    assert project.run(LAST, TOTAL).rows() == [["4", "37"]]
    assert project.run(LAST | {"on_repeat": "first"}, TOTAL).rows() == [["4", "36"]]


def test_keys_and_rows_are_compared_by_type(project):
    project.write("data/1.csv", "id,day,amount\n1,2024-01-05,10.00\n2,2024-01-05,1.50\n")
    project.write("data/2.csv", "Amount;ID;day\n10,0;1;2024-01-05\n1,75;2;2024-01-05\n")
    project.run(LAST | {"key": ["id", "day"]}, TOTAL)
    assert project.rows() == [["2", "11.75"]]
    assert project.summary()["rows"]["replaced_and_differed"] == 1


@pytest.mark.parametrize("empty", ["", " ", "NA"])
def test_a_row_without_its_key_is_a_reject_for_a_job_that_does_not_name_the_key(project, empty):
    deliver(project, _1=BODY + f"{empty},east,100\n")
    assert "data/1.csv, line 5: id" in project.fails({"key": ["id"]}, TOTAL)
    assert project.run({"key": ["id"], "max_rejects": 1}, TOTAL).rows() == [["3", "35"]]
    assert project.summary()["rows"]["rejected"] == 1


def test_more_rows_without_a_key_than_are_listed(project):
    deliver(project, _1="".join(f"{n if n % 2 else ''},east,1\n" for n in range(5000)))
    assert project.run(LAST | {"max_rejects": "unlimited"}, TOTAL).rows() == [["2500", "2500"]]


@pytest.mark.parametrize("types", [{}, {"amount": "number"}])
def test_a_correction_mends_a_cell_that_was_a_reject(project, types):
    deliver(project, _1=BODY + "4,east,pending\n", _2="4,east,100\n")
    largest = {"kind": "sql", "query": "select max(amount) from d"}
    project.run(LAST | {"types": types}, jobs={"j": TOTAL, "largest": largest})
    assert (project.rows(), project.rows(job="largest")) == ([["4", "135"]], [["100"]])


def test_a_file_that_is_sent_again_whole_replaces_itself(project):
    deliver(project, _1=BODY, _2=BODY)
    assert project.run(LAST, TOTAL).rows() == [["3", "35"]]
    assert "Duplicate" not in project.said


def test_a_condition_on_the_path_does_not_bring_back_a_replaced_row(project):
    deliver(project, _1=BODY, _2="2,south,21\n")
    project.run(LAST, TOTAL | {"where": {"file": "data/1.csv"}})
    assert project.rows() == [["2", "15"]]
    assert project.summary()["rows"]["matched"] == 2
    peek = tallyflow.sql("select amount from d where id = 2 limit 1", config="config.yaml")
    assert peek.arrow.to_pydict() == {"amount": [21]}


def test_order_by_decides_and_must_not_be_mere_text(project):
    project.write("data/jan.csv", "id,sent,amount\n1,31/01/2024,10\n2,31/01/2024,20\n")
    project.write("data/feb.csv", "id,sent,amount\n2,01/02/2024,21\n")
    assert "order_by" in project.fails(LAST, TOTAL)
    assert "sent holds text" in project.fails(LAST | {"order_by": "sent"}, TOTAL)
    dated = LAST | {"order_by": "sent", "types": {"sent": {"date": "%d/%m/%Y"}}}
    assert project.run(dated, TOTAL).rows() == [["2", "31"]]
    project.write("data/again.csv", "id,sent,amount\n2,01/02/2024,21.0\n")
    assert project.run().rows() == [["2", "31"]]
    project.write("data/again.csv", "id,sent,amount\n2,01/02/2024,22\n")
    assert "neither order_by nor their paths" in project.fails()
    assert project.run(dated | {"order_by": ["sent", "file"]}, TOTAL).rows() == [["2", "31"]]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("part9.csv", "part10.csv.gz"),
        ("2024-12/part-3.csv", "2025-01/part-1.csv"),
        ("2024-01/fees.csv", "2024-02/fees_corrected.csv"),
        ("fees_20241231.csv", "fees_20250101.csv"),
        ("year=2024/month=9/b7.csv", "year=2024/month=10/b1.csv"),
        ("2024-03-01T09-59.csv", "2024-03-01T10-00.csv"),
        ("01-2024.csv", "02-2024.csv"),
    ],
)
def test_paths_with_a_plain_order(earlier, later):
    assert have_plain_order(earlier, later) and have_plain_order(later, earlier)
    assert path_order(earlier) < path_order(later)


@pytest.mark.parametrize(
    "pair",
    [
        ("jan.csv", "feb.csv"),
        ("31-01-2024.csv", "01-02-2024.csv"),
        ("12-2024.csv", "01-2025.csv"),
        ("31012024.csv", "01022024.csv"),
        ("122024.csv", "012025.csv"),
        ("fees.csv", "fees_resent.csv"),
        ("app.log.1", "app.log.2.gz"),
        ("1.csv", "01.csv"),
        ("shop1/day2.csv", "shop2/day1.csv"),
    ],
)
def test_paths_without_one(pair):
    assert not have_plain_order(*pair) and not have_plain_order(*reversed(pair))


def test_only_the_files_with_replaced_rows_are_read_again(project):
    deliver(project, _1=BODY, _2="4,east,1\n", _3="5,east,2\n")
    project.run(LAST, TOTAL)
    deliver(project, _4="4,east,3\n")
    assert project.run().rows() == [["5", "40"]]
    assert project.summary()["files"]["read"] == 2
    (project.path / "data/4.csv").unlink()
    assert project.run().rows() == [["5", "38"]]


def test_a_large_parquet_file_loses_its_replaced_rows(project):
    amounts = [random.Random(n).randrange(10**9) for n in range(40_000)]
    project.write("data/1.parquet", as_parquet({"id": range(40_000), "amount": amounts}))
    project.run(LAST | {"format": "parquet"}, TOTAL)
    project.write("data/2.parquet", as_parquet({"id": [7], "amount": [0]}))
    assert project.run().rows() == [["40000", str(sum(amounts) - amounts[7])]]
    (project.path / "data/2.parquet").unlink()
    assert project.run().rows() == [["40000", str(sum(amounts))]]


@pytest.mark.parametrize("seed", range(4))
def test_drawn_histories_equal_a_dictionary(project, seed, tiny_limits, tiny_heads, monkeypatch):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 300)
    draw, files, rule = random.Random(seed), {}, ["last", "first"][seed % 2]
    query = {
        "kind": "sql",
        "query": "select region, sum(amount) from d where amount > 3 group by 1",
    }
    dataset = {"key": ["id"], "on_repeat": rule, "growing": True, "cache_columns": seed > 1}
    project.configure(dataset, query)
    for _ in range(8):
        number, action = draw.randrange(1, 13), draw.choice(["write", "write", "append", "delete"])
        if files and action != "write":
            number = draw.choice(sorted(files))
        new = [(draw.randrange(150), draw.choice("abc"), draw.randrange(9)) for _ in range(60)]
        files[number] = new if action == "write" else files.get(number, []) + new
        path = project.write(f"data/{number}.csv", HEAD + "".join(f"{i},{r},{a}\n" for i, r, a in files[number]))  # fmt: skip
        if action == "delete" and len(files) > 1:
            del files[number]
            path.unlink()
        rows = [row for number in sorted(files) for row in files[number]]
        kept = {row[0]: row for row in (rows if rule == "last" else reversed(rows))}
        sums = Counter()
        for _, region, amount in kept.values():
            sums[region] += amount * (amount > 3)
        assert project.run().rows() == [[region, str(sums[region])] for region in sorted(sums)]
        counts = project.summary()["rows"]
        assert counts["replaced"] == len(rows) - len(kept)
        assert counts["replaced_and_differed"] == sum(row != kept[row[0]] for row in rows)


def test_line_sets_hold_just_their_lines():
    draw, every = random.Random(1), np.arange(70)
    for _ in range(100):
        one, other = (set(draw.sample(range(1, 60), draw.randrange(1, 50))) for _ in range(2))
        both = united(*(line_set(np.array(sorted(own))) for own in (one, other)))
        assert both == line_set(np.array(sorted(one | other)))
        assert set(every[ListedLines(both).contains(every)]) == one | other


@pytest.mark.parametrize(
    ("dataset", "job", "words"),
    [
        ({"on_repeat": "last"}, {}, "needs `key`"),
        ({"key": "id", "order_by": "amount"}, {}, "needs `on_repeat"),
        ({"key": "id"}, {"kind": "mapreduce", "map": "cat"}, "whole files"),
        ({"key": "number"}, {}, "has no column 'number'"),
    ],
)
def test_settings_that_cannot_work(project, dataset, job, words):
    deliver(project, _1=BODY)
    assert words in project.fails(dataset, job)


def test_helper_processes_leave_out_the_same_lines(project, monkeypatch):
    monkeypatch.setattr("tallyflow.stages.reading.SECONDS_A_HELPER", 1e-4)
    monkeypatch.setattr("tallyflow.stages.reading.FileReader._needs_this_folder", lambda *_: False)
    for number in range(300):
        deliver(project, **{str(number): f"{number},a,1\n{number + 1},a,1000\n"})
    assert project.run(LAST | {"cache_columns": False}, TOTAL).rows() == [["301", "1300"]]


def test_lines_are_the_same_for_a_search_a_document_an_archive_and_sheets(project):
    requests = (f'h{n % 30_000} - - [01/Mar/2024:10:00:00 +0000] "GET /{"hit" if n % 7 == 0 else "x"} HTTP/1.1" 200 1\n' for n in range(50_000))  # fmt: skip
    project.write("web/1.log", "".join(requests))
    project.write("document/1.json", '[{"id": 1, "n": 1}, {"id": 2, "n": 2}, {"id": 1, "n": 4}]')
    project.write("archive/a.zip", zipped({"1.csv": "id,n\n1,1\n2,2\n", "2.csv": "id,n\n1,4\n"}))
    book = openpyxl.Workbook()
    for name, rows in (("v1", [[1, 1], [2, 2]]), ("v2", [[1, 4]])):
        sheet = book.create_sheet(name)
        for row in (["id", "n"], *rows):
            sheet.append(row)
    book.save("book.xlsx")
    datasets = {
        "web": {"files": "web", "format": "access_log", "key": "client"},
        "document": {"files": "document", "format": "json"},
        "archive": {"files": "archive"},
        "book": {"files": "book.xlsx", "sheet": ["v1", "v2"]},
    }
    jobs = {name: {"dataset": name, "sum": "n"} for name in datasets}
    jobs["web"] = {"dataset": "web", "where": {"path": {"contains": "hit"}}}
    project.run(datasets={name: LAST | own for name, own in datasets.items()}, jobs=jobs)
    assert project.rows(job="web") == [[str(sum(n % 7 == 0 for n in range(20_000, 50_000)))]]
    for name in ("document", "archive", "book"):
        assert project.rows(job=name) == [["2", "6"]]


def test_a_search_that_skips_lines_still_knows_their_numbers(project):
    lines = (f"{n % 90_000} {'hit' if n % 7 == 0 else 'x'}\n" for n in range(150_000))
    project.write("data/1.txt", "".join(lines))
    dataset = LAST | {"format": "lines", "derive": {"id": "split_part(line, ' ', 1)"}}
    project.run(dataset, {"where": {"line": {"contains": "hit"}}})
    assert project.summary()["shortcut"]
    assert project.rows() == [[str(sum(n % 7 == 0 for n in range(60_000, 150_000)))]]


@pytest.mark.workflow
def test_status_and_explain_know_keys_diffs_and_exports(project):
    deliver(project, _1=BODY, _2="2,south,21\n")
    jobs = {
        "j": {"kind": "export", "to": "out", "without": "valid"},
        "valid": {"kind": "validate", "schema": SCHEMA},
        "changes": {"kind": "diff", "old": "first", "new": "d"},
    }
    project.configure(
        datasets={"d": {"files": "data"} | LAST, "first": {"files": "data/1.csv"}}, jobs=jobs
    )
    assert "to find the rows that repeat id" in project.cli("explain").stdout
    project.snakemake()
    assert project.cli("status").stdout.count(": current") == 3
    assert "reads: 0 of 2 files" in project.cli("explain").stdout
    assert "Nothing to be done" in project.snakemake()
