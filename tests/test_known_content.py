"""A file is known by its content, and only what is new in it is parsed."""

import gzip
import hashlib
import json
import os
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.sources.source import Source

SUMS = {"by": ["k"], "sum": ["v"]}
LARGE = 20_000  # rows; more than a head


def rows(first, count):
    return "".join(f"{n},{'ab'[n % 2]},{n % 7}\n" for n in range(first, first + count))


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def changes(project, job="j"):
    files = project.summary(job)["files"]
    return {name: n for name, n in files.items() if n and name not in ("total", "reused")}


def compress(path):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def move(path):
    (path.parent / "older").mkdir()
    path.rename(path.parent / "older" / path.name)


def restore(path):
    shutil.copy2(path, "backup")
    path.unlink()
    shutil.copy2("backup", path)


@pytest.mark.parametrize("count", [3, LARGE])
@pytest.mark.parametrize(
    ("change", "counted"),
    [
        (lambda path: path.rename(path.with_name("b.csv")), {"renamed": 1}),
        (move, {"renamed": 1}),
        (compress, {"renamed": 1}),
        (os.utime, {}),
        (restore, {}),
        (lambda path: shutil.copy(path, path.with_name("copy.csv")), {"new": 1}),
    ],
)
def test_the_same_content_is_not_parsed_again(project, parsed, change, counted, count):
    path = project.write("data/a.csv", "id,k,v\n" + rows(0, count))
    table = project.run({"duplicates": "skip"}, SUMS).text()
    assert changes(project) == {"new": 1, "read": 1} and sum(parsed) == count
    change(path)
    assert project.run().text() == table and sum(parsed) == count and changes(project) == counted


def test_an_unchanged_file_is_not_opened_nor_a_renamed_gzip_inflated(project, monkeypatch):
    project.write("data/a.csv", "id,k,v\n" + rows(0, 3))
    packed = project.write("data/b.csv.gz", "id,k,v\n" + rows(3, 10 * LARGE))
    project.run({}, SUMS)
    sources, open_stored = [], Source.open_stored
    monkeypatch.setattr(Source, "open_stored", lambda s: sources.append(s) or open_stored(s))
    packed.rename("data/c.csv.gz")
    assert changes(project.run()) == {"renamed": 1}
    assert [(each.file.path, each.inflated_bytes < 300_000) for each in sources] == [
        ("data/c.csv.gz", True)
    ]


def test_files_that_differ_only_far_from_their_ends_are_told_apart(project):
    text = "id,k,v\n" + rows(0, 3 * LARGE)
    project.write("data/a.csv", text)
    project.run({}, {"by": ["k"]})
    project.write("data/b.csv", text.replace("\n30000,a", "\n30000,c"))
    assert ["c", "1"] in project.run().rows() and not project.summary()["skipped_duplicates"]


def test_an_edit_that_is_undone_parses_nothing(project):
    project.write("data/a.csv", "id,k,v\n" + rows(0, 3))
    table = project.run({}, SUMS).text()
    project.write("data/a.csv", "id,k,v\n" + rows(5, 4))
    assert changes(project.run()) == {"changed": 1, "read": 1}
    project.write("data/a.csv", "id,k,v\n" + rows(0, 3))
    assert changes(project.run()) == {"changed": 1} and project.text() == table


@pytest.mark.parametrize(
    ("dataset", "column", "before", "after", "key"),
    [
        ({}, "file", "a.csv", "b.csv", "data/b.csv"),
        ({}, "day", "day=1/a.csv", "day=2/a.csv", "2"),
        ({"from_path": r"(?P<day>\d)"}, "day", "1.csv", "2.csv", "2"),
        ({"from_path": r"(?P<day>\d)", "derive": {"x": "day * 2"}}, "x", "1.csv", "2.csv", "4"),
    ],
)
def test_a_rename_counts_only_for_a_job_that_uses_the_path(
    project, dataset, column, before, after, key
):
    project.write(f"data/{before}", "k\na\n")
    project.run(dataset, jobs={"j": {"by": [column]}, "plain": {"by": ["k"]}})
    os.renames(f"data/{before}", f"data/{after}")
    assert project.run().rows() == [[key, "1"]]
    assert changes(project, "plain") == {"renamed": 1}


def test_a_renamed_wikipedia_file_has_the_hour_of_its_new_name(project):
    path = project.write("data/pageviews-20240408-190000", "en A 5 0\n")
    project.run({"format": "pageviews"}, {"every": "hour"})
    path.rename("data/pageviews-20240408-210000")
    assert project.run().rows() == [["2024-04-08T20:00:00+00:00", "1"]]


def test_a_manifest_checks_the_stored_bytes_of_known_content(project):
    path = project.write("data/a.csv", "k\na\n")
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    project.run({}, {})
    project.write("SUMS", f"{checksum}  data/a.csv\n")
    assert changes(project.run({"manifest": "SUMS"}, {})) == {}
    assert project.summary()["check"]["passed"]
    compress(path)
    project.write("SUMS", f"{checksum}  data/a.csv.gz\n")
    assert "a.csv.gz is altered" in project.fails()


def write_parquet(project, name, middle):
    keys = [random.Random(n).randbytes(8).hex() for n in range(20_000)]
    keys[10_000] = middle * 16
    (project.path / "data").mkdir(exist_ok=True)
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"k": keys}), project.path / "data" / name, **options)


def test_a_large_parquet_file_is_hashed_only_when_its_ends_are_known(project, monkeypatch):
    from tallyflow.scan import recognition

    hashed, file_hash = [], recognition.file_hash
    monkeypatch.setattr(recognition, "file_hash", lambda p: hashed.append(p) or file_hash(p))
    write_parquet(project, "a.parquet", "x")
    project.run({"format": "parquet"}, {})
    assert not hashed
    for old, new in ("ab", "bc"):
        os.rename(f"data/{old}.parquet", f"data/{new}.parquet")
        project.run()
    assert changes(project) == {"renamed": 1} and len(hashed) == 2


def test_parquet_files_are_duplicates_only_if_all_their_bytes_are_equal(project):
    write_parquet(project, "a.parquet", "x")
    write_parquet(project, "b.parquet", "y")
    assert project.run({"format": "parquet"}, {}).rows() == [["40000"]]
    write_parquet(project, "c.parquet", "y")
    assert "data/c.parquet has the same rows as data/b.parquet" in project.fails()


# Appends.


def test_only_the_new_lines_are_parsed_and_they_keep_their_numbers(project, parsed):
    path = project.write("data/a.csv", "id,k,v\n1,a\n" + rows(0, LARGE))
    project.run({"max_rejects": 5}, SUMS)
    parsed.clear()
    append(path, "1,c,0.25\n\n2,c,x\n3,c,1\n")
    assert project.run().rows()[-1] == ["c", "2", "1.25"] and sum(parsed) == 3
    assert [line for _, line, *_ in project.rows("rejects.csv")] == ["2", str(LARGE + 5)]
    assert changes(project) == {"grown": 1, "read": 1}


def test_a_log_that_grew_before_it_was_rotated_and_compressed_is_parsed_from_its_old_end(
    project, parsed
):
    path = project.write("data/app.log", rows(0, LARGE))
    project.run({"format": "lines"}, {})
    append(path, rows(0, 2))
    compress(path.rename("data/app.log.1"))
    project.write("data/app.log", "fresh\n")
    assert project.run().rows() == [[str(LARGE + 3)]] and sum(parsed) == LARGE + 3
    assert changes(project) == {"grown": 1, "new": 1, "read": 2}


@pytest.mark.parametrize(
    ("dataset", "end", "more", "last"),
    [
        ({}, "1,c,1", "2\n", ["c", "1", "12"]),
        ({"max_rejects": 1}, '1,"c\n', 'd",5\n', ["c\nd", "1", "5"]),
        ({"skip_footer": 1}, "1,c,1\n", "2,c,2\n", ["c", "1", "1"]),
    ],
)
def test_what_was_decided_at_the_old_end_is_decided_again(project, dataset, end, more, last):
    path = project.write("data/a.csv", "id,k,v\n" + rows(0, LARGE) + end)
    project.run(dataset, SUMS)
    append(path, more)
    assert project.run().rows()[-1] == last


@pytest.mark.parametrize(
    ("end", "more", "message"),
    [
        ("", "Total,,5\n", "looks like a total"),
        ("1,a,1.5\n", '2,a,"1,5"\n', "different decimal marks"),
        ("1,a,$1\n", "2,a,€1\n", "two currencies"),
        ("\n", "code,name,size\n", "second header"),
    ],
)
def test_new_lines_are_held_against_the_old(project, end, more, message):
    path = project.write("data/a.csv", "id,k,v\n" + rows(0, LARGE) + end)
    project.run({}, SUMS)
    append(path, more)
    assert message in project.fails()


def test_a_new_line_can_change_a_columns_type(project):
    path = project.write("data/a.csv", "id,k,v\n" + rows(0, LARGE))
    job = {"kind": "sql", "query": "select typeof(v) as type, count(*) from d group by 1"}
    assert project.run({}, job).rows() == [["BIGINT", str(LARGE)]]
    append(path, f"{LARGE},a,unknown\n")
    assert project.run().rows() == [["VARCHAR", str(LARGE + 1)]]


def test_a_new_key_in_json_becomes_a_column(project):
    path = project.write("data/a.jsonl", '{"id": 100}\n' * LARGE)
    project.run({"format": "jsonl"}, {"kind": "rows"})
    append(path, json.dumps({"late": 1}) + "\n")
    assert project.run().text().endswith("100,\n,1\n")


def test_the_prefilter_counts_the_lines_of_a_grown_file(project):
    path = project.write("data/a.log", "INFO fine\n" * LARGE)
    project.run({"format": "lines"}, {"where": {"line": {"starts_with": "ERROR"}}})
    append(path, "INFO\nERROR one\nINFO\n")
    assert project.run().rows() == [["1"]] and project.summary()["rows"]["read"] == LARGE + 3


@pytest.mark.slow
def test_nothing_piles_up_over_many_appends(project, parsed):
    path = project.write("data/a.csv", "id,k,v\n" + rows(0, LARGE))
    schema = {"fields": [{"name": name} for name in ("id", "k", "v")], "primaryKey": ["id"]}
    jobs = {
        "j": SUMS,
        "listed": {"kind": "rows"},
        "twins": {"kind": "collisions", "by": ["k"], "same": ["v"]},
        "look": {"kind": "profile"},
        "valid": {"kind": "validate", "schema": schema},
        "grouped": {"kind": "sql", "query": "select k, sum(v * 2), median(v) from d group by k"},
        "window": {"kind": "sql", "query": "select max(w) from (select lag(v) over () w from d)"},
    }
    project.run(jobs=jobs)
    costs = []
    for number in range(8):
        parsed.clear()
        append(path, rows(LARGE + 2 * number, 2))
        project.run()
        index = sum(len(p.read_bytes().splitlines()) for p in project.path.glob(".t*/contents/*"))
        costs.append((sum(parsed), len(project.partials()), index))
    assert costs[-1] == costs[1] and costs[-1][0] == 2 * len(jobs)


def test_status_and_the_summary_say_what_changed(project):
    for name, first in zip("abcde", range(0, 50, 10), strict=True):
        project.write(f"data/{name}.csv", "id,k,v\n" + rows(first, 3))
    project.run({}, SUMS)
    append("data/a.csv", rows(90, 1))
    os.rename("data/b.csv", "data/f.csv")
    os.unlink("data/c.csv")
    project.write("data/d.csv", "id,k,v\n" + rows(70, 3))
    project.write("data/g.csv", "id,k,v\n" + rows(80, 3))
    said = project.cli("status", "config.yaml").stdout
    assert "1 new, 1 grown, 1 renamed, 1 changed, 1 gone" in said and "read 3 files" in said
    each_once = dict.fromkeys(["new", "grown", "renamed", "changed", "gone"], 1)
    assert changes(project.run()) == each_once | {"read": 3}
