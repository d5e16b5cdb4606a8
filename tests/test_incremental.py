import os
import random
import shutil
from collections import Counter

import pytest

from tallyflow.plan import scan
from tallyflow.sources.source import Source

BY_KEY = {"by": ["k"]}


@pytest.mark.parametrize("seed", range(6))
def test_any_history_gives_the_from_scratch_table_and_reads_only_what_it_must(project, seed):
    rng = random.Random(seed)
    files, unread, settings = {}, set(), {"by": "k", "least": 0}

    def write(name):
        path = project.path / "data" / name
        before = path.stat() if path.exists() else None
        files[name] = [(rng.choice("ab"), rng.choice("xy"), rng.randrange(10)) for _ in range(5)]
        project.write(path, "k,l,v\n" + "".join(f"{k},{l},{v}\n" for k, l, v in files[name]))  # noqa: E741
        if before:  # the same size, and the same or an older time
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - rng.choice([0, 10**12])))
        unread.add(name)

    write("first.csv")
    for step in range(12):
        action = rng.choice(["add", "add", "change", "remove", "setting", "spoil", "nothing"])
        spoilt = action == "spoil" and bool(project.partials())
        if action == "add":
            write(f"{step}.csv")
        elif action == "change":
            write(rng.choice(sorted(files)))
        elif action == "remove" and len(files) > 1:
            os.unlink(f"data/{(name := rng.choice(sorted(files)))}")
            del files[name]
        elif action == "setting":
            settings = {"by": rng.choice("kl"), "least": step + 0.5 if step < 8 else -step}
            unread = set(files)
        elif spoilt:
            rng.choice(project.partials()).write_bytes(b"spoilt")
            write(f"{step}.csv")
        job = {"by": [settings["by"]], "sum": ["v"], "where": {"v": {"min": settings["least"]}}}
        project.run({}, job, spare_cache_mb=0)
        wanted = Counter()
        for k, other, v in (
            row for rows in files.values() for row in rows if row[2] >= settings["least"]
        ):
            wanted[k if settings["by"] == "k" else other] += v
        assert {key: int(total) for key, _, total in project.rows()} == dict(wanted)
        assert project.scanned == len(unread & set(files)) + spoilt
        assert len(project.partials()) == len(files)
        unread.clear()


def test_a_plot_or_a_zone_reads_nothing_unless_it_changes_the_matches(project):
    project.write("data/pagecounts-20121029-030000.gz", "en A 1 9\n")
    dataset = {"format": "pagecounts"}
    made = project.run(dataset, {"every": "hour"}).summary()["run"]
    assert project.run(dataset, {"every": "hour", "plot": {"title": "T"}}).summary()["run"] == made
    assert project.result("plot.png").exists()
    assert not project.run(dataset, {"every": "day", "timezone": "America/Lima"}).scanned
    assert (
        project.rows() == [["2012-10-28T00:00:00-05:00", "1"]]
        and not project.result("plot.png").exists()
    )
    since = {"where": {"time": {"min": "2012-10-29"}}}
    assert project.run(dataset, since).rows() == [["1"]]
    assert project.run(dataset, since | {"timezone": "America/Lima"}).rows() == []


def test_adding_a_job_leaves_the_others_alone(project):
    project.write("data/a.csv", "k,v\na,1\n")
    before = project.run({}, BY_KEY).result("table.csv").stat().st_mtime_ns
    project.run({"derive": {"big": "upper(k)"}}, jobs={"j": BY_KEY, "new": {"by": ["big"]}})
    assert project.result("table.csv").stat().st_mtime_ns == before
    assert project.rows(job="new") == [["A", "1"]]


def test_a_file_is_read_once_for_all_jobs(project, monkeypatch):
    project.write("data/a.csv", "k,v\na,1\n")
    reads, chunks = [], Source._open
    monkeypatch.setattr(Source, "_open", lambda s: reads.append(s.sample_size) or chunks(s))
    project.run(jobs={"j": BY_KEY, "r": {"kind": "rows"}, "m": {"kind": "mapreduce", "map": "cat"}})
    assert reads.count(None) == 1 and project.outputs("m") == [b"a,1\nk,v\n"]


def test_the_trial_of_a_short_run_is_silent(project):
    project.write("data/a.csv", "k,v\na,1\n")
    assert "trial" not in project.run({}, BY_KEY).said and "forecast" not in project.said


def test_the_trial_repeats_for_a_setting_but_not_for_a_file(project, monkeypatch):
    monkeypatch.setattr("tallyflow.stages.trial.WORTH_A_FORECAST", 0)
    project.write("data/a.csv", "k,v\na,1\n")
    assert "1 matched" in project.run({}, BY_KEY).said and "forecast" in project.said
    project.write("data/b.csv", "k,v\nb,1\n")
    assert "trial" not in project.run().said
    assert "trial" in project.run({}, {"by": ["v"]}).said


def test_changed_code_or_a_changed_list_rescans(project, monkeypatch):
    project.write("data/a.csv", "k\na\nb\n")
    project.write("wanted.txt", "a\n")
    project.run({}, BY_KEY | {"where": {"k": {"in_file": "wanted.txt"}}})
    project.write("wanted.txt", "b\n")
    assert project.run().rows() == [["b", "1"]]
    monkeypatch.setattr(scan, "scanning_code", lambda *_: "edited")
    assert project.run().scanned == 1


def test_a_spoilt_part_costs_time_and_nothing_else(project):
    project.write("data/a.csv", "k\n" + "".join(f"{n}\n" for n in range(5000)))
    wanted = project.run({}, BY_KEY).text()
    (part,) = (path for path in project.partials() if path.suffix == ".part")
    part.write_bytes(part.read_bytes()[::-1])
    project.result("table.csv").unlink()
    assert project.run().text() == wanted and project.summary()["files"]["read"] == 1


def test_ctime_can_be_switched_off(project):
    path = project.write("data/a.csv", "k\na\n")
    project.run({"ctime": False}, BY_KEY)
    path.chmod(0o444)
    assert not project.run().scanned


def test_renaming_a_job_or_counting_some_files_and_then_all_reads_nothing_again(project):
    for name in "abc":
        project.write(f"data/{name}.csv", f"k\n{name}\n")
    assert project.run({"files": "data/a.csv"}, BY_KEY).scanned == 1
    assert project.run({}, BY_KEY).scanned == 2
    assert not project.run({"files": "data/b.csv"}, BY_KEY).scanned
    assert not project.run(jobs={"renamed": BY_KEY}).scanned
    assert len(project.rows(job="renamed")) == 3 and not project.summary("renamed")["files"]["read"]


def test_spare_partials_are_kept_newest_first_up_to_the_limit(project):
    def ask(column, limit):
        return project.run({}, {"by": [column]}, spare_cache_mb=limit).scanned

    rng = random.Random(1)
    rows = (",".join(rng.randbytes(30).hex() for _ in "abc") for _ in range(11_000))
    project.write("data/a.csv", "a,b,c\n" + "\n".join(rows))  # 0.7 MB of partials for each column
    assert [ask(column, 1) for column in "abc"] == [1, 1, 1]
    assert [ask(column, 1) for column in "ba"] == [0, 1]
    assert not ask("a", 0) and len({path.parent for path in project.partials()}) == 1


def test_deleting_the_cache_or_moving_the_project_costs_only_time(project):
    project.write("data/a.csv", "k\na\n")
    project.run(jobs={"j": BY_KEY | {"plot": {}}, "m": {"kind": "mapreduce", "map": "cat"}})
    project.path = project.path.rename(project.path.with_name("moved here"))
    assert not project.run().scanned
    shutil.rmtree(project.path / ".tallyflow")
    assert project.run().rows() == [["a", "1"]] and project.outputs("m") == [b"a\nk\n"]
