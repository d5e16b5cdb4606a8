"""One job's share of one file's blocks: filters them, collects them and keeps the count."""

import threading
from typing import NamedTuple

import numpy as np

from tallyflow.errors import MisfitError, TallyError
from tallyflow.formats.csv_footer import TAIL_ROWS
from tallyflow.partials import LISTED_REJECTS, Partial
from tallyflow.reading.collector import PartWriter
from tallyflow.reading.numbers import NumberReader
from tallyflow.reading.parser import Parsed, Parser
from tallyflow.reading.query import Query
from tallyflow.reading.selection import Selection

FEW_LINES = 100
LISTED_SKIPS = 100


class LastRecord(NamedTuple):
    line: int
    text: bytes
    counted: bool


class RowSink:
    def __init__(self, query: Query, parser: Parser, writer: PartWriter, partial: Partial) -> None:
        self.query, self.parser, self.writer, self.partial = query, parser, writer, partial
        partial.skipped = list(parser.skipped[:LISTED_SKIPS])
        partial.skipped_lines = len(parser.skipped)
        partial.hours = list(parser.hours) if parser.hours else None
        self.readers: dict[str, NumberReader] = {}
        self.lock = threading.Lock()
        self.parsed_lines = self.malformed = 0
        self.fault: TallyError | None = None
        self.footer: list[str] = []
        self.last_records: list[LastRecord] = []
        self.skips: list[tuple[int, int, str]] = []  # turn, place in the block, text

    def take(self, turn: int, parsed: Parsed) -> None:
        if self.fault:
            return
        rows = Selection(self.query, self.parser, parsed, self.readers)
        try:
            for condition in self.query.filters:
                condition.apply(rows)
            self.writer.add(turn, self.query.collector.digest(rows))
        except TallyError as error:
            self.fault = error
            return
        self._count(parsed, rows)
        if parsed.skipped:
            skips = [(turn, n, text) for n, text in enumerate(parsed.skipped[:LISTED_SKIPS])]
            with self.lock:
                self.skips = sorted(self.skips + skips)[:LISTED_SKIPS]
                self.partial.skipped_lines += len(parsed.skipped)
        if parsed.last_records:
            self._keep_last(parsed, rows)

    def note_footer(self, texts: list[str]) -> None:
        self.footer = texts[:LISTED_SKIPS]
        self.partial.skipped_lines += len(texts)

    def finish(self) -> None:
        if self.fault:
            raise self.fault
        if self.mostly_rejects():
            first = self.partial.rejects[0]
            raise MisfitError(
                f"{self.malformed:,} of {self.parsed_lines:,} lines are not format "
                f"{self.query.dataset.format} (line {first.line:,}: {first.reason}: "
                f"{first.text[:80]!r}). Check the dataset's format."
            )
        self.partial.skipped += [text for _, _, text in self.skips] + self.footer
        self.writer.finish(self.partial)

    def mostly_rejects(self) -> bool:
        mostly = self.parsed_lines > FEW_LINES and 2 * self.malformed > self.parsed_lines
        return mostly and self.query.dataset.traits.hourly

    def _keep_last(self, parsed: Parsed, rows: Selection) -> None:
        index = slice(-TAIL_ROWS, None) if rows.index is None else rows.index[-TAIL_ROWS:]
        counted = set(parsed.starts[index].tolist())
        lines = parsed.block.lines_at(np.array([start for start, _ in parsed.last_records]))
        last = [
            LastRecord(line, text, start in counted)
            for line, (start, text) in zip(lines, parsed.last_records, strict=True)
        ]
        with self.lock:
            self.last_records = sorted(self.last_records + last)[-TAIL_ROWS:]

    def _count(self, parsed: Parsed, rows: Selection) -> None:
        traits, partial = self.query.dataset.traits, self.partial
        hours = parsed.column("time") if traits.hourly and not traits.hours_in_file else ()
        with self.lock:
            self.parsed_lines += parsed.read
            self.malformed += parsed.rejections.count
            partial.read += parsed.read + parsed.block.unparsed
            partial.parsed += parsed.read
            partial.empty += parsed.empty
            partial.matched += len(rows) + rows.unkeyed
            partial.unkeyed += rows.unkeyed
            partial.rejected += parsed.rejections.count + rows.rejections.count
            if listed := parsed.rejections.listed + rows.rejections.listed:
                partial.rejects = sorted(partial.rejects + listed)[:LISTED_REJECTS]
            if self.writer.one_part and not partial.examples:
                partial.examples = rows.examples()
            if len(hours):
                seen = [*(partial.hours or ()), hours.min(), hours.max()]  # type: ignore[union-attr]
                partial.hours = [min(seen), max(seen)]  # type: ignore[type-var,list-item]
