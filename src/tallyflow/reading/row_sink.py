"""One job's share of one file's blocks: filters them, collects them and keeps the count."""

import threading

from tallyflow.errors import MisfitError, TallyError
from tallyflow.partials import LISTED_REJECTS, Partial
from tallyflow.reading.collector import PartWriter
from tallyflow.reading.numbers import NumberReader
from tallyflow.reading.parser import Parsed, Parser
from tallyflow.reading.query import Query
from tallyflow.reading.selection import Selection

FEW_LINES = 100


class RowSink:
    def __init__(self, query: Query, parser: Parser, writer: PartWriter, partial: Partial) -> None:
        self.query, self.parser, self.writer, self.partial = query, parser, writer, partial
        partial.skipped = list(parser.skipped)
        partial.skipped_lines = len(parser.skipped)
        partial.hours = list(parser.hours) if parser.hours else None
        self.readers: dict[str, NumberReader] = {}
        self.lock = threading.Lock()
        self.parsed_lines = self.malformed = 0
        self.fault: TallyError | None = None
        self.last_turn = -1
        self.total: tuple[str, str] | None = None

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
        if len(parsed.starts):
            counted = len(rows) and (rows.index is None or rows.index[-1] == len(parsed.starts) - 1)
            with self.lock:
                if turn > self.last_turn:
                    self.last_turn, self.total = turn, parsed.total if counted else None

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
        if self.total and not self.query.dataset.count_total_row:
            column, label = self.total
            raise TallyError(
                "its last row looks like a total of the others, which would count twice. Leave it "
                f"out with where: {{{column}: {{not: {label!r}}}}}, or set count_total_row: true."
            )
        self.writer.finish(self.partial)

    def mostly_rejects(self) -> bool:
        mostly = self.parsed_lines > FEW_LINES and 2 * self.malformed > self.parsed_lines
        return mostly and self.query.dataset.traits.hourly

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
