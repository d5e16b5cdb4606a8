"""What one file shows of a column's type spares the other files, and their shards, a second read."""

from collections import Counter

import pytest

from tallyflow.scan.file_scan import FileScan
from tallyflow.stages import scan, trial
from tallyflow.stages.inventory import take_inventory
from tallyflow.stages.run import Run

JOB = {"kind": "sql", "query": "select k, count(*) as n from d group by k order by n desc limit 1"}


@pytest.fixture
def reads(project, monkeypatch):
    """How often each file is read whole. Only 1.csv, which is the largest and no sample, has text in k."""
    for n in range(8):
        rows = [f"{n},{row}\n" for row in range(20 + n)]
        project.write(f"data/{n}.csv", "k,v\n" + "".join(rows) + "x7,1\n" * 500 * (n == 1))
    counts, finish = Counter(), FileScan.finish

    def counting(self):
        counts[self.file.path] += not self.options.sample_size
        return finish(self)

    monkeypatch.setattr(FileScan, "finish", counting)
    project.configure({}, JOB)
    return counts


def test_files_that_come_after_the_odd_one_are_read_once(project, reads, monkeypatch):
    monkeypatch.setattr("tallyflow.engines.dask.threads.TINY", 0)  # so that the largest goes first
    assert project.run(threads=1).rows() == [["x7", "500"]]
    assert reads == {f"data/{n}.csv": 1 + (n == 1) for n in range(8)}


def test_each_shard_reads_its_own_files_again(project, reads):
    run = Run(project.path, project.config())
    run.workspace.prepare()
    inventory = take_inventory(run, "d", 2)
    inventory.shards = [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert not trial.trial(run, inventory)
    scan.scan(run, inventory, 0)
    assert reads["data/0.csv"] == reads["data/1.csv"] == 2 and not reads["data/4.csv"]
    scan.scan(run, inventory, 1)
    before = reads.copy()
    assert project.run().rows() == [["x7", "500"]]
    assert reads == before and reads["data/4.csv"] == 1
