"""A rerun opens only the records and parts that are new, and gives what a run from scratch does."""

import os
import random
from collections import Counter

import pytest

from tallyflow.store.partials import PartialStore

JOBS = {
    "tally": {"by": ["k"], "sum": ["v"], "max": ["v"], "distinct": ["w"]},
    "query": {"kind": "sql", "query": "select upper(k) as k, count(*), sum(v), max(v), count(distinct w) from d group by 1"},
}  # fmt: skip


class Files:
    def __init__(self, project, seed):
        self.project, self.draw, self.rows = project, random.Random(seed), {}

    def write(self, number, keys=30):
        draw = self.draw
        rows = [
            (f"K{draw.randrange(keys)}", draw.randrange(-99, 999), draw.choice("abc"))
            for _ in range(90)
        ]
        self.rows[number] = rows
        self.project.write(
            f"data/{number}.csv", "k,v,w\n" + "".join(f"{k},{v},{w}\n" for k, v, w in rows)
        )

    def delete(self, number):
        os.unlink(f"data/{number}.csv")
        del self.rows[number]

    def table(self):
        groups = {}
        for key, *values in (row for rows in self.rows.values() for row in rows):
            groups.setdefault(key, []).append(values)
        measures = ((k, *zip(*rows, strict=True)) for k, rows in sorted(groups.items()))
        return [[k, *map(str, (len(v), sum(v), max(v), len(set(w))))] for k, v, w in measures]


def merged_parts(project):
    return sorted(project.path.glob(".tallyflow/snapshots/*/*.part"))


@pytest.mark.parametrize("name", JOBS)
def test_a_rerun_opens_only_what_is_new(project, tiny_limits, monkeypatch, name):
    files, opened = Files(project, 1), Counter()
    for number in range(24):
        files.write(number)
    assert project.run({}, JOBS[name]).rows() == files.table() and not merged_parts(project)
    files.write(24)
    assert project.run().rows() == files.table() and merged_parts(project)
    load, holds = PartialStore.load, PartialStore.holds

    def counting(method, name_of):
        def counted(store, wanted):
            opened[name_of(wanted)] += "partials" in store.folder.parts
            return method(store, wanted)

        return counted

    monkeypatch.setattr(PartialStore, "load", counting(load, str))
    monkeypatch.setattr(
        PartialStore, "holds", counting(holds, lambda part: part.name.partition(".")[0])
    )
    files.write(25)
    assert project.run().rows() == files.table()
    assert len(+opened) == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_drawn_histories_of_many_files(project, request, seed):
    if seed % 2:
        request.getfixturevalue("tiny_limits")
    files, keys = Files(project, seed), 10**6 if seed == 3 else 30
    for number in range(20):
        files.write(number, keys)
    project.configure({}, jobs=JOBS)
    for step in range(8):
        project.run()
        assert [project.rows(job=name) for name in JOBS] == [files.table()] * 2
        known = files.draw.choice(sorted(files.rows))
        files.draw.choice([files.delete, lambda number: files.write(number, keys), bool])(known)
        files.write(100 + step, keys)
        for path in files.draw.sample(
            merged_parts(project), min(step % 2, len(merged_parts(project)))
        ):
            path.write_bytes(path.read_bytes()[::-1])
    assert bool(merged_parts(project)) == (seed != 3)
