"""Runs the reduce command on distinct lines and their counts."""

import re
import shlex
from pathlib import Path

from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.errors import CommandError
from tallyflow.jobs.mapreduce import shuffle
from tallyflow.jobs.mapreduce.shell import Pipeline
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.reader import EntryParts
from tallyflow.store.partials import Partial, PartialStore

OWN_OUTPUT = r"(?<![\w./-])(?:\./)?out/%\(RID\)(?![\w.-])"


class Reducer:
    """Runs the reduce command for one partition, and leaves its output in `target`."""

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

    def feed(self, lines: Entries) -> None:
        """Write the lines to the command. They must be shuffle keys, in sorted order."""
        self.lines += int(lines.values.sum())
        for text in shuffle.as_lines(lines):
            if not self.pipeline.listening:
                break
            self.pipeline.write(text)

    def finish(self) -> str:
        """Wait for the command, and return a note of what it wrote to standard error, if any."""
        note = self.pipeline.finish()
        if self.named.exists():
            if self.target.stat().st_size:
                raise CommandError(
                    f"reduce wrote both to out/%(RID) and to standard output. Use one.\n  command: {self.job.reduce}"
                )
            self.named.replace(self.target)
        return note


def reduce_sample(job: MapReduce, partial: Partial, store: PartialStore, root: Path) -> list[str]:
    """Sort and reduce a trial's lines serially, and return the first lines of the result."""
    target, parts = store.folder / "reduced", EntryParts.of([partial], store, 1, store.folder)
    reducer = Reducer(job, 0, target, root)
    reducer.feed(shuffle.in_order(shuffle.keyed(piece, 1) for piece in parts.pieces()))
    reducer.finish()
    with target.open("rb") as output:
        return [
            line.decode(errors="backslashreplace") for line in output.read(2000).splitlines()[:5]
        ]
