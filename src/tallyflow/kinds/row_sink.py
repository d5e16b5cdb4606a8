"""One job's share of one file's blocks: filters them, collects them and keeps the count."""

import threading
from pathlib import Path

import numpy as np

from tallyflow.config.jobs.base import RowJob
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.csv_footer import TAIL_ROWS
from tallyflow.formats.numbers import NumberReader
from tallyflow.formats.parser import Batch, LastRecord, Parser
from tallyflow.formats.text_file import TextFile
from tallyflow.kinds.filtering.query import Query
from tallyflow.kinds.filtering.selection import Selection
from tallyflow.kinds.parts import Aggregator, PartWriter
from tallyflow.kinds.sink import BatchSink, Collector
from tallyflow.kinds.spec import Spec
from tallyflow.store.partials import LISTED_REJECTS, LISTED_SKIPS, Partial, PartialStore

FEW_LINES = 100


class RowCollector(Collector):
    def __init__(self, spec: Spec, root: Path, aggregator: Aggregator) -> None:
        assert isinstance(spec.job, RowJob)
        self.spec, self.aggregator = spec, aggregator
        self.query = Query(spec.job, spec.dataset, root)
        self.literals = self.query.literals

    def open(self, path: str, partial: Partial, store: PartialStore, sampled: bool) -> "RowSink":
        writer = PartWriter(self.aggregator, store, partial.file_id, sampled)
        return RowSink(self.query, path, writer, partial)


class RowSink(BatchSink):
    def __init__(self, query: Query, path: str, writer: PartWriter, partial: Partial) -> None:
        self.query, self.needs, self.writer, self.partial = (
            query,
            query.needs(path),
            writer,
            partial,
        )
        self.readers: dict[str, NumberReader] = {}
        self.lock = threading.Lock()
        self.parsed_lines = self.malformed = 0
        self.last_records: list[LastRecord] = []
        self.skips: list[tuple[int, int, str]] = []  # turn, place in the block, text

    def start(self, parser: Parser) -> None:
        self.parser, partial = parser, self.partial
        partial.skipped = list(parser.skipped[:LISTED_SKIPS])
        partial.skipped_lines = len(parser.skipped)
        partial.hours = list(parser.hours) if parser.hours else None

    def take(self, turn: int, batch: Batch) -> None:
        if self.fault:
            return
        rows = Selection(self.query.columns, self.parser, batch, self.readers)
        try:
            for condition in self.query.filters:
                condition.apply(rows)
            self.writer.add(turn, self.writer.aggregator.aggregate_block(rows))
        except TallyError as error:
            self.fault = error
            return
        self._count(batch, rows)
        if batch.skipped:
            skips = [(turn, n, text) for n, text in enumerate(batch.skipped[:LISTED_SKIPS])]
            with self.lock:
                self.skips = sorted(self.skips + skips)[:LISTED_SKIPS]
                self.partial.skipped_lines += len(batch.skipped)
        if batch.last_records:
            self._keep_last(batch, rows)

    def finish(self, file: TextFile) -> None:
        if self.mostly_rejects():
            first = self.partial.rejects[0]
            raise WrongSettingError(
                f"{self.malformed:,} of {self.parsed_lines:,} lines are not format "
                f"{self.query.dataset.format} (line {first.line:,}: {first.reason}: "
                f"{first.text[:80]!r}). Check the dataset's format."
            )
        self.partial.skipped += [text for _, _, text in self.skips]
        if file.footer and not file.source.cut_short:
            file.footer.judge(self.query.dataset, self.partial, self.last_records)
        self.writer.finish(self.partial)

    def mostly_rejects(self) -> bool:
        mostly = self.parsed_lines > FEW_LINES and 2 * self.malformed > self.parsed_lines
        return mostly and self.query.dataset.traits.hourly

    def _keep_last(self, batch: Batch, rows: Selection) -> None:
        index = slice(-TAIL_ROWS, None) if rows.index is None else rows.index[-TAIL_ROWS:]
        counted = set(batch.starts[index].tolist())
        lines = batch.block.lines_at(np.array([start for start, _ in batch.last_records]))
        last = [
            LastRecord(line, text, start in counted)
            for line, (start, text) in zip(lines, batch.last_records, strict=True)
        ]
        with self.lock:
            self.last_records = sorted(self.last_records + last)[-TAIL_ROWS:]

    def _count(self, batch: Batch, rows: Selection) -> None:
        traits, partial = self.query.dataset.traits, self.partial
        hours = batch.column("time") if traits.hourly and not traits.hours_in_file else ()
        with self.lock:
            self.parsed_lines += batch.read
            self.malformed += batch.rejections.count
            partial.read += batch.read + batch.block.unparsed
            partial.parsed += batch.read
            partial.empty += batch.empty
            partial.matched += len(rows) + rows.unkeyed
            partial.unkeyed += rows.unkeyed
            partial.rejected += batch.rejections.count + rows.rejections.count
            if listed := batch.rejections.listed + rows.rejections.listed:
                partial.rejects = sorted(partial.rejects + listed)[:LISTED_REJECTS]
            if self.writer.one_part and not partial.examples:
                partial.examples = rows.examples()
            if len(hours):
                seen = [*(partial.hours or ()), hours.min(), hours.max()]  # type: ignore[union-attr]
                partial.hours = [min(seen), max(seen)]  # type: ignore[type-var,list-item]
