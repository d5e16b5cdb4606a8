"""Drawn histories of files that grow and move. Each step gives what a run from scratch does."""

import gzip
import json
import random
import shutil
from itertools import count

import pytest
from cache_states import STATES, limit_room, put_in_state
from project import Project

from tallyflow.errors import TallyError

pytestmark = pytest.mark.slow

SCHEMA = {
    "fields": [
        {"name": "id", "type": "integer"},
        {"name": "k", "constraints": {"enum": ["a", "b"]}},
        {"name": "v", "type": "number"},
    ],
    "primaryKey": ["id"],
}
JOBS = {
    "tally": {"by": ["k"], "sum": ["v"], "min": ["v"], "mean": ["v"], "distinct": ["id"]},
    "by_file": {"by": ["file"], "where": "v > 3"},
    "listed": {"kind": "rows"},
    "numbered": {"kind": "rows", "select": ["line_number", "id"]},
    "twins": {"kind": "collisions", "by": ["k"], "same": ["v"], "ignore_case": True},
    "look": {"kind": "profile", "max_distinct": 30},
    "valid": {"kind": "validate", "schema": SCHEMA},
    "grouped": {"kind": "sql", "query": "select k, sum(v * 2), median(v), max(id) from d group by k"},
    "window": {"kind": "sql", "query": "select id, v, lag(v) over (order by id, v) as w from d"},
    "mapped": {"kind": "mapreduce", "map": "cat"},
}  # fmt: skip
ACTIONS = [*["append"] * 7, "rename", "copy", "compress", "truncate", "edit", "delete", "add"]
OF_ONE_RUN = ("run", "finished", "resources", "timings", "digest", "input_digest")


class History:
    def __init__(self, project, draw, form):
        self.draw, self.form, self.ids, self.names = draw, form, count(1), count()
        self.folder = project.path / "data"
        self.folder.mkdir()
        self.add()
        self.add()

    def lines(self, number):
        draw, lines = self.draw, []
        for _ in range(number):
            values = [draw.randrange(9), round(draw.random() * 9, draw.randrange(1, 3))]
            row = {"id": next(self.ids), "k": draw.choice("abAc"), "v": draw.choice(values)}
            row["id"] -= draw.random() < 0.03  # a repeated key
            if self.form == "jsonl":
                line = json.dumps(row | ({"late": 1} if draw.random() < 0.01 else {}))
            else:
                line = ",".join(map(str, row.values()))
            lines.append(draw.choices([line, "", "1,a,2,3"], [30, 1, 1])[0] + "\n")
        return "".join(lines).encode()

    def new_path(self):
        return self.folder / f"{next(self.names)}.txt"

    def add(self):
        header = b"id,k,v\n" if self.form == "csv" else b""
        self.new_path().write_bytes(header + self.lines(self.draw.choice([9, 50, 60, 70, 80, 90])))

    def step(self):
        plain = sorted(self.folder.glob("*.txt"))
        action = self.draw.choice(ACTIONS) if len(plain) > 1 else "add"
        path = self.draw.choice(plain or [None])
        text = path.read_bytes() if path else b""
        if action == "add":
            self.add()
        elif action == "append":
            more = self.lines(self.draw.choice([1, 3, 30]))
            with path.open("ab") as file:
                file.write(more[: self.draw.choice([None, None, None, -3])])
        elif action == "rename":
            path.rename(self.new_path())
        elif action == "copy":
            shutil.copy(path, self.new_path())
        elif action == "compress":
            path.with_suffix(".txt.gz").write_bytes(gzip.compress(text))
            path.unlink()
        elif action == "truncate":
            path.write_bytes(text[: self.draw.randrange(len(text) // 2, len(text))])
        elif action == "edit":  # of the same size, or with an append that hides it
            middle = len(text) // 2
            edited = text[:middle] + text[middle:].replace(b"a", b"b", 1)
            path.write_bytes(edited + self.lines(self.draw.choice([0, 2])))
        else:
            path.unlink()
        return action


def outcome(project):
    """Return the message of a failure, and every result that is current."""
    try:
        message = project.run().said and ""
    except TallyError as error:
        message = str(error)
    results = {}
    for path in sorted(project.path.glob("results/*/summary.json")):
        summary = json.loads(path.read_text())
        if not summary["stale"]:
            summary["files"] = summary["files"]["total"]
            summary.pop("distributions", None)  # the width of a bin depends on the blocks
            results[path.parent.name] = {k: v for k, v in summary.items() if k not in OF_ONE_RUN}
            for table in path.parent.glob("*.csv"):
                results[path.parent.name, table.name] = table.read_text()
    return message, results


@pytest.mark.parametrize("seed", range(8))
def test_each_step_equals_a_run_from_scratch(project, seed, tiny_heads, request, monkeypatch):
    from tallyflow.scan.row_sink import RowSink

    draw, resumed, resume = random.Random(seed), [], RowSink._resume
    monkeypatch.setattr(RowSink, "_resume", lambda *given: resumed.append(resume(*given)))
    if seed % 2:
        request.getfixturevalue("tiny_limits")
    form = "jsonl" if seed % 4 == 3 else "csv"
    history = History(project, draw, form)
    dataset = {"format": form, "growing": seed % 3 > 0, "duplicates": "skip"}
    project.configure(dataset | {"max_rejects": "unlimited"}, jobs=JOBS)
    fresh = Project(project.path.with_name("fresh"), project.scratch)
    actions = []
    for _ in range(9):
        found = outcome(project)
        shutil.rmtree(fresh.path, ignore_errors=True)
        shutil.copytree(project.path / "data", fresh.path / "data")
        shutil.copy(project.path / "config.yaml", fresh.path)
        assert found == outcome(fresh), actions
        assert "mapped" in found[1]
        actions += [history.step() for _ in range(draw.choice([1, 1, 2]))]
    assert resumed


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_each_step_equals_a_run_without_cached_columns(
    project, form, state, tiny_heads, monkeypatch
):
    from tallyflow.scan.cached.replay import CachedFile

    draw, replayed, blocks = random.Random(form + state), [], CachedFile.blocks
    monkeypatch.setattr(CachedFile, "blocks", lambda *given: replayed.append(1) or blocks(*given))
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 200)
    monkeypatch.setattr("tallyflow.scan.cached.encoding.FEW_NUMBERS", 4)
    limit_room(monkeypatch, state)
    history, fresh = History(project, draw, form), Project(project.path.with_name("fresh"), None)
    dataset = {"format": form, "duplicates": "skip", "max_rejects": "unlimited"}
    names, actions = [name for name in JOBS if name != "mapped"], []
    for name in draw.sample(names, len(names)):
        for folder in (fresh.path, project.path / "results"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(project.path / "data", fresh.path / "data")
        project.configure(dataset | {"cache_columns": True}, jobs={name: JOBS[name]})
        fresh.configure(dataset | {"cache_columns": False}, jobs={name: JOBS[name]})
        outcomes = outcome(project), outcome(fresh)
        for _, results in outcomes:
            results.get(name, {}).pop("settings", None)
        assert outcomes[0] == outcomes[1], (name, actions)
        actions.append(history.step())
        put_in_state(project, state, draw)
    assert replayed or state == "cold"
