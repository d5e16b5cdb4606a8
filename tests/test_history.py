"""Whatever changes between runs, the result is that of a run from scratch.

The settings come from the config's own schema, so a new one is covered unasked.
"""

import copy
import hashlib
import json
import random
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from drawn_settings import all_settings, changes, places, touched
from project import Project

from tallyflow.errors import TallyError
from tallyflow.stages import demo

pytestmark = pytest.mark.slow

COMPARED = [
    "table.csv",
    "rejects.csv",
    "files.csv",
    "check.csv",
    "sums.csv",
    "schema.json",
    "plot.svg",
    "out/*",
]
TEXTS = ["k", "l", "v", "at", "rows", "a", "x", "1", "5", ";", "'", "list.txt", "2024-03-01", "2024-03-02",
         "%Y-%m-%d %H:%M", "v > 4"]  # fmt: skip
# Values with which a run can succeed, and most of which change the table, by key or by model and key.
SUITED = {
    "files": ["data/0.csv"], "exclude": ["0.csv"], "after": ["list.txt"], "manifest": ["SHA256SUMS"],
    "format": ["lines"], "columns": [["l", "k", "v", "at"]], "aliases": [{"key": ["k"]}],
    "from_path": [r"(?P<number>\d)\.csv"], "pattern": ["(?P<first>.)"], "separator": [","],
    "comment": ["b"], "encoding": ["latin-1"], "missing": ["a", "5"], "time": ["due"],
    "types": [{"v": "float"}, {"v": "text"}, {"v": "number"}, {"due": "date"}, {"at": {"timestamp": "%Y-%m-%d %H:%M"}}],
    "where": ["v > 4", "k = 'a' or l = 'y'", "hits > 1", {"k": "a"}, {"v": {"max": "5"}}],
    "derive": [{"big": "lower(l)"}], "lookup": [{"file": "other_names.csv", "on": "k"}],
    "fetch": ["SERVER/2024-03-01.csv"], "url": ["SERVER/{time:%Y-%m-%d}.c*"], "contact": ["ann@example.org"],
    "from": ["2024-03-02"], "to": ["2024-03-01"], "column": ["due"], "TimeColumn.format": ["%Y-%d-%m %H:%M"],
    "file": ["other_names.csv"], "on": [{"l": "k"}], "Lookup.columns": [{"name": "k"}],
    "Lookup.types": [{"name": "text"}], "log_format": ["$l,$k,$v,$w,$at,$due"],
    "dataset": ["few"], "timezone": ["Asia/Tokyo"], "by": ["l"], "Collisions.by": ["big"], "same": ["k"], "select": ["k"], "distinct": ["l"],
    "sum": ["w"], "Tally.min": ["v"], "Tally.max": ["v"], "mean": ["v"], "quantiles": [{"v": [50]}],
    "expect": [{"rows": "12"}], "Tally.expect": [{"rows": "6"}], "Sql.expect": [{"rows": "1"}],
    "Collisions.expect": [{"people": "12"}], "schema": ["schema.json"],
    "equals": ["5"], "contains": ["5"], "starts_with": ["5"], "regex": ["[1-5]"], "in_file": ["list.txt"], "not": ["5"],
    "map": ["head -2"], "reduce": ["sort -r"], "uses": ["list.txt"], "query": ["select max(rows) n from tally"],
    "x": ["n"], "y": ["rows"], "zoom": [["2024-03-01", "2024-03-01"]], "mark": [{"2024-03-01": "x"}],
    "dir": ["spill"], "master": ["local"], "records": ["late"],
    "keep": ["forever"], "key": ["k"], "order_by": ["v"], "Diff.key": [["file", "line_number", "k"]], "old": ["tally"],
    "new": ["tally"], "ignore": ["w"], "Diff.expect": [{"rows": "6"}], "Export.to": ["elsewhere"], "partition_by": ["l"],
    "layout": [{"k": "3"}], "at": ["2-5"],
    "requires": ["tally"], "without": ["valid"], "max_violations": ["1%"],
}  # fmt: skip
# Each (model, key) with which no run here can succeed, and why. Their two error messages are compared.
NEVER_SUCCEED = {}
START = {
    "datasets": {
        "d": {"files": "data", "time": {"column": "at"}, "derive": {"big": "upper(l)"}},
        "named": {"files": "data", "lookup": {"file": "names.csv", "on": "k"}},
        "e": {"files": "data"},
        "keyed": {"files": "data", "key": ["k", "l"], "on_repeat": "last"},
        "few": {"files": "data/0.csv", "time": "at"},
        "wiki": {"files": "wiki", "format": "pagecounts"},
        "served": {"files": "data", "format": "access_log", "log_format": "$k,$l,$v,$w,$at,$due"},
        "log": {"files": "data", "format": "lines"},
        "cut": {"files": "data", "format": "fixed", "skip_rows": 1, "layout": {"k": {"at": "1"}, "v": {"at": "5"}}},
        "document": {"files": "orders.json", "format": "json", "records": "early"},
        "web": {"files": "downloads", "fetch": {"url": "SERVER/{time:%Y-%m-%d}.csv", "from": "2024-03-01", "to": "2024-03-02"}},
    },
    "jobs": {
        "tally": {"kind": "tally", "dataset": "d", "by": ["k"], "sum": ["v"], "plot": False,
                  "where": {"time": {"min": "2024-03-01 06:00"}, "v": {"min": "1"}}},
        "some": {"kind": "tally", "dataset": "few", "sum": ["v"], "plot": False},
        "shouted": {"kind": "tally", "dataset": "d", "by": ["big"], "every": "day", "plot": False},
        "hits": {"kind": "tally", "dataset": "wiki", "every": "hour", "plot": False},
        "curve": {"kind": "tally", "dataset": "wiki", "every": "hour", "sum": ["hits"], "plot": {}},
        "rows": {"kind": "rows", "dataset": "e"},
        "labelled": {"kind": "tally", "dataset": "named", "by": ["name"], "plot": False},
        "look": {"kind": "profile", "dataset": "e"},
        "valid": {"kind": "validate", "dataset": "e", "schema": {"fields": [{"name": "k"}], "fieldsMatch": "subset"}},
        "visits": {"kind": "tally", "dataset": "served", "by": ["k"], "plot": False},
        "logged": {"kind": "rows", "dataset": "log"},
        "cells": {"kind": "rows", "dataset": "cut"},
        "ordered": {"kind": "tally", "dataset": "document", "by": ["k"], "plot": False},
        "fetched": {"kind": "tally", "dataset": "web", "by": ["k"], "plot": False},
        "twins": {"kind": "collisions", "dataset": "d", "same": ["l"], "engine": "local", "plot": False},
        "words": {"kind": "mapreduce", "dataset": "d", "map": "cat"},
        "latest": {"kind": "tally", "dataset": "keyed", "sum": ["v"], "plot": False},
        "changes": {"kind": "diff", "old": "few", "new": "d", "key": ["file", "line_number"]},
        "load": {"kind": "export", "dataset": "e", "to": "exported", "partition_by": ["k"]},
        "query": {"kind": "sql", "query": "select count(*) n from tally"},
        "chart": {"kind": "sql", "query": "select k, v as n, rows from tally", "plot": {}},
    },
    "scratch": {}, "cluster": {}, "spark": {},
}  # fmt: skip


def write_files(project, number, rng):
    """Write six rows, in which each `l` occurs twice and one `k` has a space to trim."""
    rows = (
        f"{k},{letter},{v},{rng.randrange(9)},2024-03-0{rng.randint(1, 3)} {rng.randrange(7, 24):02}:30,2024-04-0{v}\n"
        for k, letter, v in zip(
            ["a", "b", "a", "b", "a", "a "],
            "xXyxXy",
            [5, *rng.choices(range(1, 10), k=5)],
            strict=True,
        )
    )
    project.write(f"data/{number}.csv", "k,l,v,w,at,due\n" + "".join(rows))
    project.write(
        f"wiki/pagecounts-20240301-0{number + 1}0000", f"en a {number + 1} 9\n" * rng.randint(1, 5)
    )
    sums = (
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  data/{path.name}\n"
        for path in project.path.glob("data/*.csv")
    )
    project.write("SHA256SUMS", "".join(sums))


def outcome(project, settings):
    """Return every table of the run by its path, or the error's message if the run fails."""
    try:
        project.run(**copy.deepcopy(settings))
    except TallyError as error:
        return str(error).replace(str(project.path), "")
    jobs = settings["jobs"]
    paths = (
        path for job in jobs for name in COMPARED for path in project.result("", job).glob(name)
    )
    return {path.relative_to(project.path): path.read_bytes() for path in paths}


def failed(found):
    return isinstance(found, str)


class History:
    """A project folder in which each run is compared with one in a fresh copy of its inputs."""

    def __init__(self, project, url):
        self.project, self.url = project, url
        self.start = self.served(START)

    def served(self, value):
        return json.loads(json.dumps(value).replace("SERVER", self.url))

    def changes(self, settings, model, key, rng):
        suited = self.served(SUITED.get(f"{model}.{key}") or SUITED.get(key, []))
        return changes(settings, model, key, rng, TEXTS, suited)

    def from_scratch(self, settings):
        folder = self.project.path.parent / "fresh"
        shutil.rmtree(folder, ignore_errors=True)
        made = shutil.ignore_patterns(
            ".tallyflow",
            "results",
            "logs",
            "downloads",
            "history",
            "exported*",
            Path(demo.FOLDER).name,
        )
        shutil.copytree(self.project.path, folder, ignore=made)
        return outcome(Project(folder, self.project.scratch), settings)

    def run(self, settings):
        """Run the config here and from scratch, and return the outcome if the two agree."""
        found, wanted = outcome(self.project, settings), self.from_scratch(settings)
        # A run that has nothing to compute needs neither scratch space nor Java.
        needs_machine = (
            settings.get("scratch", {}).get("dir")
            or settings["jobs"].get("twins", {}).get("engine") == "spark"
        )
        if not (failed(wanted) and (failed(found) or needs_machine)):
            assert found == wanted, f"differs from a run from scratch: {settings}"
        return wanted

    def check(self, model, key):
        """Change a setting and change it back, until a run succeeds with it.

        A stale table shows only if the right one differs, so a second value is tried if it does not.
        """
        successes, errors, first = 0, [], {}
        for before, after in self.changes(self.start, model, key, random.Random(f"{model}.{key}")):
            tables = outcome(self.project, before)
            assert not failed(tables), tables
            assert tables == first.setdefault(str(before), tables), "differs after going back"
            found = self.run(after)
            if failed(found):
                errors.append(found)
                if (model, key) in NEVER_SUCCEED:
                    assert outcome(self.project, after) == found
                    return
                continue
            assert (model, key) not in NEVER_SUCCEED, f"{after} succeeds"
            assert outcome(self.project, before) == tables, "differs after going back"
            successes += 1
            if found != tables or successes == 2:
                break
        assert successes, (
            f"no run succeeded with {model}.{key}: add a value to SUITED. {errors[:3]}"
        )


@pytest.fixture
def history(project, monkeypatch, server):
    monkeypatch.setenv("JAVA_HOME", "none")  # a drawn spark.master must reach nothing
    for day in (1, 2):
        (server.folder / f"2024-03-0{day}.csv").write_text(f"k,l,v,at\na,x,{day},2024-03-01\n")
    for number in range(2):
        write_files(project, number, random.Random(number))
    project.write("list.txt", "5\n")
    project.write("orders.json", '{"early": [{"k": "a"}], "late": [{"k": "b"}, {"k": "c"}]}')
    project.write("names.csv", "k,name\na,Ann\n")
    project.write("other_names.csv", "k,name\nb,Bo\n")
    project.write(
        "schema.json", '{"fields": [{"name": "v", "type": "integer"}], "fieldsMatch": "subset"}'
    )
    (project.path / "spill").mkdir()
    return History(project, server.url)


@pytest.mark.parametrize(("model", "key"), all_settings())
def test_a_changed_setting_gives_the_result_of_a_run_from_scratch(history, model, key):
    history.check(model, key)


@pytest.mark.parametrize(
    "job", ["tally", "hits", "rows", "labelled", "look", "valid", "twins", "words"]
)
def test_changes_to_settings_and_files_add_up(history, job):
    rng, settings = random.Random(job), touched(history.start, ("jobs", job))
    assert not failed(history.run(settings))
    models = {model for model, path in places(settings) if path}
    keys = [
        (model, key)
        for model, key in all_settings()
        if model in models and key not in ("plot", "dataset")
    ]
    steps = 0
    for model, key in rng.sample(keys, len(keys)):
        if rng.random() < 0.3:
            write_files(history.project, rng.randrange(4), rng)
        for _, after in islice(history.changes(settings, model, key, rng), 1):
            if not failed(history.run(after)):
                settings, steps = after, steps + 1
        if steps == 5:
            break
    assert steps == 5


def test_the_check_fails_when_no_run_succeeds_unless_that_is_declared(history, monkeypatch):
    monkeypatch.setitem(SUITED, "select", [])
    monkeypatch.setitem(globals(), "TEXTS", ["nowhere"])
    with pytest.raises(AssertionError, match="no run succeeded"):
        history.check("Rows", "select")
    monkeypatch.setitem(NEVER_SUCCEED, ("Rows", "select"), "No file has this column.")
    history.check("Rows", "select")


def leave_out_of_the_digest(monkeypatch, key):
    """Make the key of a stored partial blind to one setting of the dataset."""
    from tallyflow.plan.scan import Scan

    whole = Scan.key.func

    def blind(scan):
        return whole(replace(scan, reading=scan.reading.model_copy(update={key: None})))

    monkeypatch.setattr(Scan, "key", property(blind))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("key", ["comment", "skip_footer", "derive"])
def test_the_check_fails_when_a_key_is_left_out_of_the_digest(history, monkeypatch, key):
    leave_out_of_the_digest(monkeypatch, key)
    with pytest.raises(AssertionError, match="differs from a run from scratch"):
        history.check("Dataset", key)


def test_adding_or_removing_every_under_a_time_bound(project):
    project.write("data/a.csv", "at\n2024-03-01\n2024-03-02\n2024-03-02\n")
    since = {"where": {"time": {"min": "2024-01-01"}}}
    assert len(project.run({"time": "at"}, since | {"every": "day"}).rows()) == 2
    assert project.run({"time": "at"}, since).rows() == [["3"]]
    assert len(project.run({"time": "at"}, since | {"every": "day"}).rows()) == 2


@pytest.mark.parametrize("content", ["", "k,rows\na,2\n"])
def test_an_emptied_or_edited_table_is_made_again(project, content):
    project.write("data/a.csv", "k\na\n")
    project.run({}, {"by": ["k"]}).result("table.csv").write_text(content)
    assert project.run().text() == "k,rows\na,1\n"
