"""An export as other engines read it, and what a rerun, a failed check or a kill does to it."""

import json
import random
import shutil
import sys
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from project import Project
from test_parquet import as_parquet

HEAD = "id,month,amount\n"
EXPORT = {"kind": "export", "to": "out", "partition_by": ["month"]}
SCHEMA = {
    "fields": [{"name": "id", "type": "integer"}, {"name": "month"}, {"name": "amount", "type": "number"}],
    "primaryKey": "id",
}  # fmt: skip
TEXTS = ["a/b", "..", "x=y", "100%", "%41", "007", "1e5", "NULL", "é 日本", "a\nb", "a+b", "*?[", "'\"", "_x", "__HIVE_DEFAULT_PARTITION__"]  # fmt: skip


def read(folder="out", columns="*"):
    return duckdb.sql(f"select {columns} from '{folder}/**/*.parquet' order by all").fetchall()


def stamps(folder="out"):
    paths = Path(folder).rglob("*.parquet")
    return {str(path): (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.name != "_tallyflow_export.json")
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in files}


def write_texts(project):
    quoted = (text.replace('"', '""') for text in [*TEXTS, ""])
    project.write(
        "data/a.csv", "n,k\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(quoted))
    )


@pytest.fixture
def delivery(project):
    project.write("data/1.csv", HEAD + "1,jan,1.50\n2,feb,2.00\n")
    project.write("data/2.csv", HEAD + "3,feb,4.25\n")
    return project


def test_one_schema_with_each_rows_file_and_line(project):
    project.write("data/1.csv", "id,day,amount,zip\n1,2024-01-05,1,01234\n")
    project.write("data/2.csv", "Amount;ID;day;zip;paid\n2,50;2;2024-02-06;99999;true\n")
    project.run({"derive": {"month": "strftime(day, '%Y-%m')"}}, EXPORT)
    assert read(columns="id, day, amount, zip, paid, file, line_number, month") == [
        (1, date(2024, 1, 5), Decimal("1.00"), "01234", None, "data/1.csv", 2, "2024-01"),
        (2, date(2024, 2, 6), Decimal("2.50"), "99999", True, "data/2.csv", 2, "2024-02"),
    ]
    assert pd.read_parquet("out")["amount"].sum() == Decimal("3.50")
    assert project.rows() == [["month=2024-01", "1", "1"], ["month=2024-02", "1", "1"]]
    assert Path("out/_SUCCESS").exists()
    again = {"e": {"files": "out", "format": "parquet"}}
    project.run(datasets=again, jobs={"k": {"dataset": "e", "by": "month", "sum": "amount"}})
    assert project.rows(job="k") == [["2024-01", "1", "1.00"], ["2024-02", "1", "2.50"]]


def test_a_typed_source_loses_nothing(project):
    rows = [{"t": "", "tags": [{"n": 1}, {"n": 2}]}, {"t": None, "tags": []}]
    project.write("data/a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    project.run({"format": "jsonl"}, EXPORT | {"partition_by": []})
    assert pq.read_table("out", columns=["t", "tags"]).to_pylist() == rows
    assert "holds lists or objects" in project.fails({"format": "jsonl"}, EXPORT | {"partition_by": "tags"})  # fmt: skip
    columns = {
        "n": [0.1 + 0.2, float("inf")], "day": [date(1, 1, 1), None], "small": pa.array([1, 2], pa.int8()),
        "money": [Decimal("1.50"), None], "t": ["", None], "paid": [True, None],
    }  # fmt: skip
    project.write("typed/a.parquet", as_parquet(columns))
    project.run({"files": "typed", "format": "parquet"}, EXPORT | {"partition_by": []})
    assert pq.read_table("out", columns=list(columns)).to_pydict() == pa.table(columns).to_pydict()


def test_partitions_of_several_columns_and_of_other_types(project):
    rows = [(n, date(2024, 1, 1 + n % 3), n % 2 == 0, n % 5 or None) for n in range(60)]
    lines = (f"{n},{day},{paid},{size or ''}\n" for n, day, paid, size in rows)
    project.write("data/a.csv", "n,day,paid,box size\n" + "".join(lines))
    project.run({}, EXPORT | {"partition_by": ["day", "paid", "box size"]})
    assert project.summary()["table_rows"] == 30
    assert read(columns='n, day, paid::boolean, "box size"') == rows
    assert len(pq.read_table("out")) == 60
    assert "cannot name a folder" in project.fails({}, EXPORT | {"partition_by": "_id"})


def test_any_text_is_safe_as_a_partitions_value(project):
    write_texts(project)
    project.run({}, EXPORT | {"partition_by": "k"})
    assert len(list(Path("out").glob("k=*/*.parquet"))) == len(TEXTS) + 1
    assert read(columns="n, k") == list(enumerate([*TEXTS, None]))
    project.write("data/b.csv", f"n,k\n1,{'é' * 130}\n")
    assert "too long for a folder's name" in project.fails()


@pytest.mark.slow
def test_spark_reads_the_types_the_sums_and_the_partitions(project, java):
    write_texts(project)
    project.write(
        "typed/a.csv",
        "id,day,amount,at,local,clock,big,paid\n"
        f"1,2024-01-05,1.10,2024-01-05T10:00:00+01:00,2024-01-05 10:00,9:30,{10**25},true\n"
        "2,2024-02-06,200.25,2024-01-05T10:00:00Z,2024-01-05 11:00,10:00,1,false\n",
    )
    datasets = {"d": {"files": "data"}, "t": {"files": "typed", "derive": {"month": "strftime(day, '%Y-%m')"}}}  # fmt: skip
    texts = EXPORT | {"to": "texts", "partition_by": "k"}
    project.run(datasets=datasets, jobs={"j": EXPORT | {"dataset": "t"}, "texts": texts})
    script = """
import json
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = builder.config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1").getOrCreate()
table = spark.read.parquet("out")
sums = table.selectExpr("sum(amount)", "sum(big)", "min(unix_timestamp(at))", "max(month)").first()
texts = [row.k for row in spark.read.parquet("texts").orderBy("n").collect()]
print(json.dumps([dict(table.dtypes), list(map(str, sums)), texts]))
"""
    types, sums, values = json.loads(
        project.call([sys.executable, "-c", script]).stdout.splitlines()[-1]
    )
    assert types == {
        "id": "bigint", "day": "date", "amount": "decimal(18,2)", "at": "timestamp", "local": "timestamp_ntz",
        "clock": "string", "big": "decimal(38,0)", "paid": "boolean", "file": "string", "line_number": "bigint",
        "month": "string",
    }  # fmt: skip
    assert sums == ["201.35", str(10**25 + 1), "1704445200", "2024-02"]
    assert values == [*TEXTS, None]


def test_a_new_input_costs_its_own_rows_and_a_correction_its_partition(delivery):
    delivery.run({"key": "id", "on_repeat": "last"}, EXPORT)
    first = stamps()
    delivery.write("data/3.csv", HEAD + "4,mar,1.00\n")
    delivery.run()
    assert first.items() < (second := stamps()).items()
    assert delivery.summary()["files"]["read"] == delivery.summary()["export"]["written"] == 1
    delivery.write("data/4.csv", HEAD + "2,feb,3.00\n")
    delivery.run()
    assert {Path(path).parent.name for path, _ in stamps().items() ^ second.items()} == {
        "month=feb"
    }
    assert read(columns="sum(amount), count(*)") == [(Decimal("9.75"), 4)]
    third = stamps()
    shutil.rmtree(".tallyflow")
    shutil.rmtree("results")
    delivery.run()
    assert stamps() == third


def test_a_lost_file_is_written_again_and_no_other_is_touched(delivery):
    delivery.write("out/notes.txt", "mine")
    delivery.write("out/month=jan/notes.txt", "mine")
    delivery.run({}, EXPORT)
    next(Path("out").rglob("*.parquet")).unlink()
    delivery.run()
    assert len(read()) == 3
    shutil.copy(next(Path("out").rglob("*.parquet")), "out/mine.parquet")
    delivery.run({}, EXPORT | {"partition_by": []})
    assert "mine.parquet" in delivery.said
    assert sorted(path.name for path in Path("out").rglob("[mn]*")) == ["mine.parquet", "month=jan", "notes.txt", "notes.txt"]  # fmt: skip


def test_a_table_without_rows_still_has_its_columns(delivery):
    delivery.run({}, EXPORT)
    delivery.run({}, EXPORT | {"where": "amount > 100"})
    assert list(pd.read_parquet("out").columns) == ["id", "month", "amount", "file", "line_number"]
    assert read() == []
    delivery.run({}, EXPORT | {"where": "amount > 2", "select": ["id"]})
    assert read() == [(3, "data/2.csv", 2, "feb")]


def test_a_jobs_table_and_a_file_with_a_column_called_file(project):
    project.write("data/a.csv", "file,n\nx,1\nx,2\n")
    of_totals = {"kind": "export", "dataset": "totals", "to": "sums"}
    jobs = {
        "j": EXPORT | {"partition_by": []},
        "totals": {"by": "file", "sum": "n"},
        "k": of_totals,
    }
    project.run(jobs=jobs)
    assert read(columns="file, source_file, line_number")[0] == ("x", "data/a.csv", 2)
    assert read("sums") == [("x", 2, 3)]


@pytest.mark.parametrize(
    ("files", "to", "words"),
    [
        ("data", "data", "among the inputs"),
        ("data", "data/out", "among the inputs"),
        ("data/*", "data/out", "among the inputs"),
        (".", "out", "among the inputs"),
        ("data", "link", "among the inputs"),
        ("data", "results/out", "overlaps results"),
        ("data", "spark", "did not export"),
        ("data", "s3://bucket/out", "on disk"),
    ],
)
def test_folders_that_are_refused(delivery, files, to, words):
    Path("link").symlink_to("data")
    delivery.write("spark/_SUCCESS", "")
    assert words in delivery.fails({"files": files}, EXPORT | {"to": to})
    assert not list(Path().rglob("part-*"))


def test_another_job_cannot_take_the_folder(delivery):
    delivery.run({}, EXPORT)
    assert "is the export of the job j" in delivery.fails(jobs={"other": EXPORT})


def test_too_many_folders_are_refused_before_any_is_made(project):
    project.write("data/a.csv", "id,v\n" + "".join(f"{n},1\n" for n in range(100_001)))
    assert "over 100,000 folders" in project.fails({}, EXPORT | {"partition_by": "id"})
    assert not Path("out").exists()


def test_only_a_complete_table_is_written(delivery):
    delivery.run({"on_damaged": "skip"}, EXPORT)
    before = contents(Path("out"))
    delivery.write("data/3.csv", HEAD + "4,mar,1.00\n")
    delivery.write("data/4.csv.gz", b"\x1f\x8b\x08cut", raw=True)
    assert "out is left as it was, since data/4.csv.gz is damaged" in delivery.fails()
    assert contents(Path("out")) == before


@pytest.mark.parametrize("runner", ["api", pytest.param("snakemake", marks=pytest.mark.workflow)])
def test_it_waits_for_the_checks_that_it_requires(delivery, runner):
    def run(status=0):
        if runner == "snakemake":
            return delivery.snakemake(status=status)
        return delivery.fails() if status else delivery.run().said

    delivery.write("control/c.csv", "month,amount\njan,1.50\nfeb,6.00\n")
    totals = {"by": "month", "sum": "amount", "expect": "control"}
    datasets = {"d": {"files": "data"}, "control": {"files": "control"}}
    delivery.configure(
        datasets=datasets, jobs={"j": EXPORT | {"requires": "totals"}, "totals": totals}
    )
    assert "nothing was written, since the check of totals failed" in run(status=1)
    assert not Path("out").exists()
    delivery.write("control/c.csv", "month,amount\njan,1.50\nfeb,6.25\n")
    run()
    before = stamps()
    assert len(read()) == 3
    delivery.write("data/3.csv", HEAD + "4,mar,1.00\n")
    run(status=1)
    assert stamps() == before
    delivery.write("control/d.csv", "month,amount\nmar,1\n")
    run()
    Path("out/_SUCCESS").unlink()
    run()
    assert len(read()) == 4 and Path("out/_SUCCESS").exists()


@pytest.mark.parametrize("dataset", [{}, {"key": ["id", "month"], "on_repeat": "last"}])
def test_failing_rows_go_aside_and_do_not_spoil_the_types(delivery, dataset):
    delivery.write("data/3.csv", HEAD + "4,feb,pending\n1,mar,9\n5,mar,1\n")
    rules = {"kind": "validate", "schema": SCHEMA, "max_violations": 2}
    delivery.run(dataset, jobs={"j": EXPORT | {"without": "rules"}, "rules": rules})
    assert read(columns="sum(amount), count(*)") == [(Decimal("8.75"), 4)]
    assert read("out_rejected") == [("1", "9", "data/3.csv", 3, "mar"), ("4", "pending", "data/3.csv", 2, "feb")]  # fmt: skip
    assert "2 failing rows went to out_rejected" in delivery.said
    Path("data/1.csv").unlink()
    delivery.run()
    assert read(columns="id") == [(1,), (3,), (5,)]
    assert read("out_rejected", "id") == [("4",)]
    if dataset:
        delivery.write("data/4.csv", HEAD + "4,feb,2.00\n")
        delivery.run()
        assert (read(columns="id"), read("out_rejected")) == ([(1,), (3,), (4,), (5,)], [])
    delivery.write("data/5.csv", "id,month\n9,may\n")
    assert "the columns of a whole file break rules" in delivery.fails()


class KilledHereError(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_each_step_of_a_drawn_history_equals_an_export_from_scratch(project, seed, monkeypatch):
    monkeypatch.setattr("tallyflow.jobs.export.table.CELLS_AT_ONCE", 128)
    draw, fresh = random.Random(seed), Project(project.path.with_name("fresh"), project.scratch)
    dataset = {"key": "id", "on_repeat": "last"} if seed % 2 else {}
    project.configure(dataset, EXPORT)
    calls_left, kills = None, 0

    def dying(change):
        def changed(path, *arguments, **options):
            nonlocal calls_left
            if (
                calls_left is not None
                and "out" in path.parts
                and (calls_left := calls_left - 1) < 0
            ):
                raise KilledHereError
            return change(path, *arguments, **options)

        return changed

    for name in ("replace", "unlink", "touch"):
        monkeypatch.setattr(Path, name, dying(getattr(Path, name)))
    for _ in range(10):
        paths, target = sorted(Path().glob("data/*")), Path(f"data/{draw.randrange(20)}.csv")
        action = (
            draw.choice(["write", "correct", "delete", "rename"]) if len(paths) > 1 else "write"
        )
        if action == "write":
            rows = (f"{draw.randrange(90)},{draw.choice('abc')},{draw.choice(['1', '2.5', '', '0.25'])}\n" for _ in range(40))  # fmt: skip
            project.write(target, HEAD + "".join(rows))
        elif action == "correct":
            (path := draw.choice(paths)).write_text(path.read_text().replace(",a,", ",d,", 1))
        elif action == "delete":
            draw.choice(paths).unlink()
        else:
            draw.choice(paths).rename(target)
        before, calls_left = contents(Path("out")), draw.choice([None, 0, 1, 2, 5, 9])
        with suppress(KilledHereError):
            project.run()
            kills -= 1
        kills, calls_left = kills + 1, None
        shutil.rmtree(fresh.path, ignore_errors=True)
        shutil.copytree("data", fresh.path / "data")
        wanted = contents(fresh.run(dataset, EXPORT).path / "out")
        if Path("out/_SUCCESS").exists():
            visible = [
                {p for p in own if p.suffix} for own in (contents(Path("out")), before, wanted)
            ]
            assert visible[0] in visible[1:]
        project.run()
        assert contents(Path("out")) == wanted
    assert kills


@pytest.mark.workflow
def test_after_kill_9_among_the_renames_the_next_run_completes_it(delivery):
    delivery.run({}, EXPORT)
    delivery.write("data/1.csv", HEAD + "1,apr,1.50\n2,may,2.00\n")
    script = """
import os, tallyflow
from tallyflow.store.export_folder import ExportFolder
ExportFolder._delete = lambda *_: os.kill(os.getpid(), 9)
tallyflow.run("config.yaml")
"""
    delivery.call([sys.executable, "-c", script], status=-9)
    assert not Path("out/_SUCCESS").exists()
    delivery.snakemake()
    assert read(columns="id, month") == [(1, "apr"), (2, "may"), (3, "feb")]
    assert Path("out/_SUCCESS").exists()
