"""One run of the reduce command, fed with distinct lines and their counts."""

import re
import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.errors import CommandError
from tallyflow.kinds.mapreduce.shell import Pipeline
from tallyflow.kinds.parts import stored_rows
from tallyflow.store.partials import Partial, PartialStore

WRITTEN_AT_ONCE = 4 << 20
OWN_OUTPUT = r"(?<![\w./-])(?:\./)?out/%\(RID\)(?![\w.-])"


class Reducer:
    def __init__(self, job: MapReduce, number: int, target: Path, root: Path) -> None:
        self.job, self.number, self.target = job, number, target
        # The path lies in the state folder, and holds nothing that a shell would read specially.
        self.named = target.with_name(f"{number}.named")
        named = str(self.named.relative_to(root))
        assert shlex.quote(named) == named
        command = re.sub(OWN_OUTPUT, named, job.reduce).replace("%(RID)", str(number))
        with target.open("wb") as output:
            self.pipeline = Pipeline(f"reduce {number}", command, job.ok_status, output, root)
        self.pipeline.command = job.reduce
        self.lines = 0

    def feed(self, rows: pa.RecordBatch) -> None:
        """Write each line (`key`, `rest`) `n` times."""
        key, rest = (rows[name].cast(pa.large_binary()) for name in ("key", "rest"))
        newline, nothing = (pa.scalar(each, pa.large_binary()) for each in (b"\n", b""))
        lines = pc.binary_join_element_wise(key, rest, newline, nothing)
        counts = rows["n"].to_numpy()
        self.lines += int(counts.sum())
        sizes = counts * pc.binary_length(lines).to_numpy()
        ends, first = np.cumsum(sizes), 0
        while first < len(lines) and self.pipeline.listening:
            last = int(np.searchsorted(ends, ends[first] - sizes[first] + WRITTEN_AT_ONCE, "right"))
            if last == first:
                self._repeat(lines[first].as_py(), int(counts[first]))
            else:
                text = pc.binary_repeat(lines[first:last], counts[first:last])
                self.pipeline.write(memoryview(text.buffers()[2])[: int(sizes[first:last].sum())])
            first = max(last, first + 1)

    def _repeat(self, line: bytes, count: int) -> None:
        step = max(1, WRITTEN_AT_ONCE // len(line))
        for done in range(0, count, step):
            self.pipeline.write(line * min(step, count - done))

    def finish(self) -> str:
        """Gives a note of what the command wrote to standard error, if anything."""
        note = self.pipeline.finish()
        if self.named.exists():
            if self.target.stat().st_size:
                raise CommandError(
                    f"reduce wrote both to out/%(RID) and to standard output. Use one.\n  command: {self.job.reduce}"
                )
            self.named.replace(self.target)
        return note


def reduce_sample(job: MapReduce, partial: Partial, store: PartialStore, root: Path) -> list[str]:
    """Sort and reduce a trial's lines serially, and give the first lines of the result."""
    rows, target = stored_rows(store, partial), store.folder / "reduced"
    reducer = Reducer(job, 0, target, root)
    if len(rows):
        for batch in rows.sort("key", "rest").to_arrow().to_batches():
            reducer.feed(batch)
    reducer.finish()
    with target.open("rb") as output:
        return [
            line.decode(errors="backslashreplace") for line in output.read(2000).splitlines()[:5]
        ]
