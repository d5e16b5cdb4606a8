"""Writes violations.parquet, which has every violation, in input order."""

import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.finish.database import BATCH_ROWS, faults_explained, finishing_database
from tallyflow.finish.stored_parts import parquet_files
from tallyflow.jobs.validate.keys import LINES
from tallyflow.jobs.validate.rules import Rule
from tallyflow.kernels.codes import Integers
from tallyflow.kernels.text import Text
from tallyflow.merge.merging import Resources
from tallyflow.plan.sql.database import quoted_text
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.wording import printable

TEXT = pa.string()
SCHEMA = pa.schema(
    [("file", TEXT), ("line", pa.int64()), ("column", TEXT), ("rule", TEXT), ("value", TEXT)]
)
UNORDERED = pa.schema([("place", pa.int64()), ("number", pa.int64()), ("value", TEXT)])


class AllViolations:
    """Gathers violations in the folder `spare`, from any thread and in any order."""

    def __init__(self, spare: Path) -> None:
        self.spare, self.lock = spare, threading.Lock()
        self.unordered, self.count = spare / "unordered.parquet", 0
        self.writer = pq.ParquetWriter(self.unordered, UNORDERED, use_dictionary=["number"])

    def add(self, rule: Rule, values: Text, places: Integers) -> None:
        if not len(places):
            return
        numbers = (places, np.full(len(places), rule.number))
        columns = [*(fixed_array(pa.int64(), own) for own in numbers), values.to_arrow().cast(TEXT)]
        with self.lock:
            self.writer.write_table(pa.Table.from_arrays(columns, schema=UNORDERED))
            self.count += len(places)

    def write(self, target: Path, rules: list[Rule], paths: list[str], resources: Resources) -> int:
        """Write all violations to `target`, and return how many rows have any."""
        self.writer.close()
        with pq.ParquetWriter(target, SCHEMA) as writer:
            if not self.count:
                return 0
            files, source = _listed(list(map(printable, paths))), parquet_files([self.unordered])
            query = f"""
                select {files}[place // {LINES} + 1] as file, nullif(place % {LINES}, 0) as line,
                    nullif({_listed([rule.column for rule in rules])}[number + 1], '') as "column",
                    {_listed([rule.name for rule in rules])}[number + 1] as rule, value
                from {source} order by place, number, value
            """
            with (
                faults_explained(),
                finishing_database(resources, [], self.spare, "UTC") as database,
            ):
                for batch in database.sql(query).to_arrow_reader(BATCH_ROWS):
                    writer.write_batch(batch.cast(SCHEMA))
                rows = f"select count(distinct place) from {source} where place % {LINES} > 0"
                return int(database.sql(rows).fetchall()[0][0])


def _listed(texts: list[str]) -> str:
    return f"[{', '.join(map(quoted_text, texts))}]"


def failing_lines(path: Path) -> Iterator[tuple[str, Integers]]:
    """Yield each file that has violations, with the lines of its rows that do."""
    table = pq.ParquetFile(path, read_dictionary=["file"]).read(["file", "line"]).combine_chunks()
    for batch in table.to_batches():
        numbers, lines = np.from_dlpack(batch["file"].indices), np.from_dlpack(batch["line"])
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        for start, own in zip(starts.tolist(), np.split(lines, starts[1:]), strict=False):
            yield batch["file"][start].as_py(), np.unique(own)
