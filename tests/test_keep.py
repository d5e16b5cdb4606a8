"""The history of a dataset: what it keeps, what stays in the dataset, and what expires."""

import gzip
import json
import os
import random
import shutil
import subprocess
from datetime import date, timedelta
from itertools import count
from pathlib import Path

import openpyxl
import pytest
from conftest import require
from test_archives import zipped
from test_parquet import as_parquet

HEAD = "id,amount\n"
KEPT = {"keep": "30 days"}
TOTAL = {"sum": ["amount"]}
WEB = KEPT | {"files": "logs/access.log*", "format": "access_log"}


def line(number):
    return f'h - - [01/Mar/2024:10:00:00 +0000] "GET /{number} HTTP/1.1" 200 1\n'


def history():
    return sorted(Path("history/d").glob("0*"))


def kept_lines():
    return [own for path in history() for own in gzip.decompress(path.read_bytes()).decode().splitlines(True)]  # fmt: skip


def states(project):
    return {row[0]: row[6] for row in project.rows("files.csv")}


@pytest.fixture
def pass_days(monkeypatch):
    day = date(2030, 1, 1)

    def advance(days):
        nonlocal day
        day += timedelta(days)

    for module in ("folder", "keeper"):
        monkeypatch.setattr(f"tallyflow.sources.history.{module}.today", lambda: day)
    return advance


@pytest.fixture
def two_files(project):
    project.write("data/1.csv", HEAD + "1,10\n")
    project.write("data/2.csv.xz", HEAD + "2,20\n")
    return project


def test_deleted_files_stay_without_being_parsed_again(two_files):
    project = two_files.run(KEPT, TOTAL | {"by": "file"})
    table = project.rows()
    assert [path.name for path in history()] == ["000001-1.csv.gz", "000002-2.csv.xz"]
    assert Path("history/d").stat().st_mode & 0o077 == 0
    shutil.rmtree("data")
    for _ in range(2):
        assert project.run().rows() == table
        assert project.summary()["files"]["read"] == project.scanned == 0
    assert states(project) == {"data/1.csv": "kept", "data/2.csv.xz": "kept"}
    shutil.rmtree(".tallyflow")
    assert project.run().rows() == table


def test_a_file_that_is_overwritten_moved_or_compressed_counts_once(two_files):
    project = two_files.run(KEPT, TOTAL)
    project.write("data/1.csv", HEAD + "1,11\n")
    assert project.run().rows() == [["2", "31"]]
    Path("data/1.csv").unlink()
    project.write("data/done/1.csv.gz", HEAD + "1,11\n")
    Path("data/2.csv.xz").rename("data/done/two.csv.xz")
    assert project.run().rows() == [["2", "31"]]
    shutil.rmtree("data/done")
    assert project.run().rows() == [["2", "31"]]
    assert len(history()) == 3
    project.write("data/1.csv", HEAD + "1,10\n")
    assert project.run().rows() == [["3", "41"]]
    assert len(history()) == 3


def test_a_copy_and_a_half_upload_leave_nothing_behind(two_files):
    project = two_files.run(KEPT, TOTAL)
    shutil.copy("data/1.csv", "data/1 (1).csv")
    assert "the same rows as" in project.fails()
    Path("data/1 (1).csv").unlink()
    project.write("data/upload", HEAD + "3,1\n")
    project.run()
    Path("data/upload").unlink()
    project.write("data/3.csv", HEAD + "3,1\n4,1\n")
    assert project.run().rows() == [["4", "32"]]


def test_equal_deliveries_of_two_months_both_stay(project):
    project.write("data/month=1/a.csv", HEAD + "1,10\n")
    project.run(KEPT, TOTAL | {"by": "month"})
    project.write("data/month=2/a.csv", HEAD + "1,10\n")
    shutil.rmtree("data/month=1")
    project.run()
    Path("data/month=2").rename("data/month=3")
    assert project.run().rows() == [["1", "1", "10"], ["3", "1", "10"]]


@pytest.mark.parametrize("name", ["a.parquet", "a.zip", "a.xlsx"])
def test_tables_archives_and_workbooks_are_kept_as_they_are(project, name):
    project.write("data/a.parquet", as_parquet({"id": [1], "amount": [5]}))
    project.write("data/a.zip", zipped({"inner.csv": HEAD + "1,5\n"}))
    book = openpyxl.Workbook()
    for row in (["id", "amount"], [1, 5]):
        book.active.append(row)
    book.save("data/a.xlsx")
    reading = {"a.parquet": {"format": "parquet"}, "a.xlsx": {"sheet": "Sheet"}}.get(name, {})
    table = project.run(KEPT | reading | {"files": f"data/{name}"}, TOTAL | {"by": "file"}).rows()
    assert history()[0].read_bytes() == Path("data", name).read_bytes()
    shutil.rmtree("data")
    shutil.rmtree(".tallyflow")
    assert project.run().rows() == table


def test_exclude_withdraws_a_kept_file_that_a_message_has_named(two_files):
    project = two_files
    project.write("data/3.csv", HEAD + "3,many\n")
    project.fails(KEPT, TOTAL)
    Path("data/3.csv").unlink()
    assert "data/3.csv is gone, and is read from history/d/000003-3.csv.gz" in project.fails()
    assert project.run(KEPT | {"exclude": "3.csv"}, TOTAL).rows() == [["2", "30"]]
    assert len(history()) == 3


def test_a_lost_copy_is_made_again_or_named(two_files):
    project = two_files.run(KEPT, TOTAL)
    history()[0].unlink()
    project.run()
    shutil.rmtree("data")
    assert project.run().rows() == [["2", "30"]]
    (lost := history()[0]).unlink()
    assert f'`exclude: ["{lost}"]`' in project.fails()
    assert project.run(KEPT | {"exclude": str(lost)}, TOTAL).rows() == [["1", "10"]]


def test_the_span_runs_from_the_last_sighting_and_is_never_cut_short(two_files, pass_days):
    project = two_files.run(KEPT, TOTAL)
    pass_days(100)
    project.run()
    Path("data/1.csv").unlink()
    pass_days(30)
    assert project.run({}, TOTAL).rows() == [["1", "20"]]
    assert project.run({"keep": "1 day"}, TOTAL).rows() == [["2", "30"]]
    pass_days(1)
    assert project.run().rows() == [["1", "20"]]
    assert (
        "Dropped 1 expired file from history/d: data/1.csv (last seen 2030-04-11)" in project.said
    )
    assert len(history()) == 1
    project.run({"keep": "forever"}, TOTAL)
    shutil.rmtree("data")
    pass_days(10_000)
    assert project.run(KEPT, TOTAL).rows() == [["1", "20"]]


def test_the_history_is_no_input_and_no_other_datasets(two_files):
    project = two_files.run(KEPT | {"files": "."}, TOTAL)
    assert project.run().rows() == [["2", "30"]]
    project.write("other/1.csv", HEAD + "5,1\n")
    assert "has the history of other files" in project.fails(KEPT | {"files": "other"}, TOTAL)
    assert "Rename the dataset" in project.fails(KEPT | {"growing": True}, TOTAL)
    assert project.run(KEPT | {"files": "data/1*"}, TOTAL).rows() == [["1", "10"]]
    project.write("history/e/notes.txt", "mine")
    datasets = {"e": KEPT | {"files": "other"}}
    assert "has no tallyflow-index.json" in project.fails(datasets=datasets, jobs={"j": {"dataset": "e"}})  # fmt: skip
    project.write("history/d/tallyflow-index.json", "{")
    assert "is damaged" in project.fails(KEPT, TOTAL)


def test_a_history_of_format_1_opens(project):
    text = line(1) + line(2)
    size = project.write("history/d/000001-access.log.gz", text).stat().st_size
    kept = {
        "name": "000001-access.log.gz", "size": size, "path": "logs/access.log.2.gz", "length": len(text),
        "hash": "0" * 32, "marks": ["0" * 12], "last_seen": "2024-03-01", "until": "forever",
        "is_superseded": False, "file_id": "", "inode": 0, "mtime_ns": 0, "packed": "",
    }  # fmt: skip
    index = {"is_live": True, "files": [kept], "copies": [], "count": 1, "checked": "2024-03-01 forever", "format": 1}  # fmt: skip
    project.write("history/d/tallyflow-index.json", json.dumps(index))
    assert project.run(WEB, {}).rows() == [["2"]]


def test_a_live_log_is_appended_to_and_a_killed_append_is_undone(project):
    log = project.write("logs/access.log", "".join(map(line, range(500))) + line(500)[:20])
    project.run(WEB, {})
    (copy,) = history()
    first = copy.read_bytes()
    copy.write_bytes(first + b"\x1f\x8b half a member")
    log.write_text("".join(map(line, range(502))))
    assert project.run().rows() == [["502"]]
    assert copy.read_bytes().startswith(first) and copy.stat().st_size < len(first) + 150
    assert kept_lines() == list(map(line, range(502)))


def test_a_log_that_is_half_copied_or_half_compressed_is_kept_once(project):
    text = "".join(map(line, range(500)))
    project.write("logs/access.log.1", text)
    project.run(WEB, {})
    project.write("logs/access.log.1.gz", gzip.compress(text.encode())[:100], raw=True)
    project.write("logs/access.log.0", text[: text.index("\n", 9000) + 1])
    assert project.run().rows() == [["500"]]
    shutil.rmtree("logs")
    assert project.run().rows() == [["500"]]
    assert len(history()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_fifty_rotations_leave_each_line_in_the_history_once(project, mode):
    require(shutil.which("logrotate"), "logrotate is missing: apt install logrotate")
    draw, numbers, seen = random.Random(mode), count(), set()
    log = project.write("logs/access.log", "")
    delay = "delaycompress\n" if mode == "create" else ""
    rules = project.write("rules", f"{log} {{\nrotate 2\ncompress\n{delay}{mode}\n}}\n")
    rules.chmod(0o644)
    project.configure(WEB, {"distinct": ["path"]})
    for rotation in range(50):
        for _ in range(draw.choice([1, 2])):
            with log.open("a") as file:
                file.writelines(line(next(numbers)) for _ in range(draw.choice([0, 1, 5, 200])))
            if rotation == 25:
                shutil.rmtree(".tallyflow", ignore_errors=True)
            if draw.random() < 0.6 and not 30 < rotation < 36:
                for path in Path("logs").glob("access*"):
                    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
                        seen.update(file)
                assert project.run().rows() == [[str(len(seen))] * 2]
        subprocess.run(["logrotate", "--force", "--state", "state", rules], check=True)
    assert sorted(kept_lines()) == sorted(seen)
    assert 1000 < len(seen) < next(numbers)


@pytest.mark.workflow
def test_under_snakemake_and_through_clean_and_purge(two_files):
    project = two_files.configure({}, TOTAL)
    project.snakemake()
    project.configure(KEPT, TOTAL)
    project.snakemake("-n")
    assert not os.path.exists("history")
    project.snakemake()
    assert "Nothing to be done" in project.snakemake()
    shutil.rmtree("data")
    for target in ("clean", "purge"):
        project.snakemake(target)
    project.cli("cache", "--clear")
    project.snakemake()
    assert project.rows() == [["2", "30"]]


@pytest.mark.parametrize(
    "dataset", [{"keep": "400"}, {"keep": "0 days"}, KEPT | {"files": "s3://bucket/x"}]
)
def test_settings_that_are_refused(project, dataset):
    assert "keep" in project.fails(dataset, TOTAL)


@pytest.mark.workflow
def test_a_query_whose_config_lies_among_the_inputs_sees_the_kept_files(project):
    for number in (1, 2):
        project.write(f"{number}.csv", HEAD + f"{number},{number}0\n")
    project.run(KEPT | {"files": "*.*"}, TOTAL)
    Path("1.csv").unlink()
    done = project.cli("sql", "select sum(amount) as total from d", "--config", "config.yaml")
    assert done.stdout == "total\n30\n"
