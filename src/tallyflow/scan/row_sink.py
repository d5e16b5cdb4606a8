"""One job's share of one file's blocks: filters them, hands them to its kind and keeps the count."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tallyflow.config.jobs.base import RowJob
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.batch import Batch
from tallyflow.formats.malformed import describe_malformed, is_other_format
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.formats.parser import Header, OpenFile
from tallyflow.plan.spec import Spec
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.query import Query
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import BatchSink, Collector
from tallyflow.sources.path_columns import path_columns
from tallyflow.store.partials import LISTED_REJECTS, LISTED_SKIPS, Partial, PartialStore

EXAMPLES = 3


class Aggregator(ABC):
    """What a kind makes of one file's matching rows."""

    def start(self, file: FileColumns, added: list[str]) -> None:  # noqa: B027
        """`added` has the columns of the lookups and the derived ones."""

    @abstractmethod
    def add(self, turn: int, rows: Selection) -> None:
        """Called from several threads at once; `turn` gives the blocks' order."""

    @abstractmethod
    def finish(self, partial: Partial) -> None: ...


# Takes the store, the file's id, and whether this is a sample, which must be stored as one part.
NewAggregator = Callable[[PartialStore, str, bool], Aggregator]


class RowCollector(Collector):
    def __init__(self, spec: Spec, root: Path, new_aggregator: NewAggregator) -> None:
        assert isinstance(spec.job, RowJob)
        self.spec, self.new_aggregator = spec, new_aggregator
        self.query = Query(spec.job, spec.dataset, root)
        self.literals = self.query.literals

    def open(self, path: str, partial: Partial, store: PartialStore, sampled: bool) -> "RowSink":
        aggregator = self.new_aggregator(store, partial.file_id, sampled)
        return RowSink(self.query, path, aggregator, partial, sampled)


class RowSink(BatchSink):
    def __init__(
        self, query: Query, path: str, aggregator: Aggregator, partial: Partial, sampled: bool
    ) -> None:
        self.query, self.aggregator, self.partial, self.sampled = (
            query,
            aggregator,
            partial,
            sampled,
        )
        self.of_path = path_columns(path, query.dataset.from_path)
        self.needs = query.needs(path, self.of_path)
        self.lock = threading.Lock()
        self.missing = Counter[str]()
        self.skips: list[tuple[int, int, str]] = []  # turn, place in the block, text
        self.notable = NotableRows()

    def start(self, header: Header) -> None:
        query, partial = self.query, self.partial
        self.file = FileColumns(header, query.source_columns, query.dataset, self.of_path)
        self.file.tolerate(query.job.tolerated_columns(), self.of_path)
        self.aggregator.start(self.file, query.added_columns)
        partial.skipped = list(header.skipped[:LISTED_SKIPS])
        partial.skipped_lines = len(header.skipped)
        partial.hours = list(header.hours) if header.hours else None

    def take(self, turn: int, batch: Batch) -> None:
        if self.fault:
            return
        rows = Selection(self.query.columns, self.file, batch)
        try:
            for condition in self.query.filters:
                condition.apply(rows)
            self.aggregator.add(turn, rows)
            self.file.note(batch)
            batch.suspect_count()  # the search needs no lock
        except TallyError as error:
            self.fault = error
            return
        with self.lock:
            self._count(turn, batch, rows)
            self.notable.add(turn, batch, rows.index)

    def finish(self, file: OpenFile) -> None:
        partial = self.partial
        if self.mostly_rejects():
            raise WrongSettingError(describe_malformed(partial, self.query.dataset))
        partial.skipped += [text for _, _, text in self.skips]
        for reader in self.file.readers.values():
            self.missing[reader.column] += reader.missing
            if reader.example_by_currency:
                partial.currencies[reader.column] = reader.example_by_currency
        partial.missing, partial.absent = dict(+self.missing), self.file.absent()
        if file.footer and not file.source.cut_short:
            file.footer.judge(self.query.dataset, partial, self.notable)
        self.aggregator.finish(partial)

    def mostly_rejects(self) -> bool:
        return is_other_format(self.partial, self.query.dataset)

    def _count(self, turn: int, batch: Batch, rows: Selection) -> None:
        traits, partial = self.query.dataset.traits, self.partial
        partial.malformed += batch.rejections.count
        self.missing.update(rows.missing)
        for lookup, count in (+rows.unmatched).items() if rows.unmatched else ():
            partial.unmatched[lookup] = partial.unmatched.get(lookup, 0) + count
        partial.read += batch.read + batch.unparsed
        partial.parsed += batch.read
        partial.empty += batch.empty
        partial.matched += len(rows) + rows.unkeyed
        partial.unkeyed += rows.unkeyed
        partial.rejected += batch.rejections.count + rows.rejections.count
        if listed := batch.rejections.listed + rows.rejections.listed:
            partial.rejects = sorted(partial.rejects + listed)[:LISTED_REJECTS]
        if batch.skipped_count:
            skips = [(turn, n, text) for n, text in enumerate(batch.skipped)]
            self.skips = sorted(self.skips + skips)[:LISTED_SKIPS]
            partial.skipped_lines += batch.skipped_count
        if self.sampled and not partial.examples:
            partial.examples = batch.texts(rows.rows()[:EXAMPLES])
        if traits.hourly and not traits.hours_in_file and len(batch):
            hours = batch.hours(None)
            seen = [int(hours.min()), int(hours.max()), *(partial.hours or ())]
            partial.hours = [min(seen), max(seen)]
