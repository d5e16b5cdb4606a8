"""Leaves out a CSV file's `skip_footer` records, and has its notable rows judged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import shorten
from tallyflow.formats.batch import NotableRecord, shown
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.cells import is_value, is_word
from tallyflow.formats.csv.layout import Layout
from tallyflow.formats.csv.outline import FEW_ROWS, OUTLINED_COLUMNS, FileOutline, OddRow
from tallyflow.formats.csv.totals import FileJudge
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.store.partials import LISTED_SKIPS, Partial


class CsvFooter:
    """Holds back the last records of one CSV file, and refuses a total or a footer that a job has counted."""

    def __init__(
        self,
        layout: Layout,
        parse: Callable[[Block], CsvBatch],
        skip: int,
        reread: Callable[[], Iterable[Block]],
    ) -> None:
        self.layout, self.parse, self.skip, self.reread = layout, parse, skip, reread
        self.dropped: list[NotableRecord] = []

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]:
        """Yield `blocks` without their last `skip` records, unless they prove not to be the whole file."""
        if not self.skip:
            yield from blocks
            return
        held: deque[tuple[Block, CsvBatch]] = deque()
        records = 0
        for block in blocks:
            if len((batch := self.parse(block)).data_records):
                held.append((block, batch))
                records += len(batch.data_records)
            else:
                yield block  # it holds no row, so its place is of no account
            while held and records - len(held[0][1].data_records) >= self.skip:
                records -= len(held[0][1].data_records)
                yield held.popleft()[0]
        spared = max(0, records - self.skip) if whole() else records
        for block, batch in held:
            dropped = batch.data_records[spared:]
            spared = max(0, spared - len(batch.data_records))
            if not len(dropped):
                yield block
                continue
            self.dropped += batch.last_records(len(dropped), dropped[:0])
            yield batch.block_before(int(dropped[0]))

    def judge(self, dataset: Dataset, partial: Partial, notable: NotableRows) -> None:
        """Record what was dropped, and refuse a total or a footer that the job has counted."""
        judge = FileJudge(
            self.layout,
            dataset,
            notable,
            self.dropped,
            partial.counts.read,
            lambda: map(self.parse, self.reread()),
        )
        last = judge.tail[: len(judge.tail) - len(self.dropped)]
        dropped_a_footer = judge.dropped_a_footer() if self.dropped else None
        partial.lines.skipped += [shown(record.text) for record in self.dropped[:LISTED_SKIPS]]
        partial.counts.skipped += len(self.dropped)
        ends_in_reject = last and len(last[-1].cells) != self.layout.width and partial.lines.rejects
        if ends_in_reject and (reject := partial.lines.rejects[-1]).line == last[-1].line:
            reason = f"{reject.reason} (`skip_footer` leaves out a footer)"
            partial.lines.rejects[-1] = reject._replace(reason=reason)
        if not dataset.count_total_row:
            judge.refuse_what_is_no_row()
        partial.format_facts = self._outline(dataset, notable.first, partial.counts.read)._replace(
            dropped_a_footer=dropped_a_footer
        )

    def _outline(self, dataset: Dataset, first: NotableRecord | None, rows: int) -> FileOutline:
        layout = self.layout
        names = list(map(normalize_name, dataset.renamed(layout.names)[:OUTLINED_COLUMNS]))
        heading = dataset.renamed(layout.unconfirmed_heading)[:OUTLINED_COLUMNS]
        outline = FileOutline(list(map(normalize_name, heading)), skipped_data=layout.skipped_data)
        if rows >= FEW_ROWS:
            columns = list(zip(names, layout.columns, strict=False))
            return outline._replace(
                typed=[name for name, column in columns if column.is_typed],
                texts=[name for name, column in columns if column.kind == "text"],
            )
        if not first or not first.counted:
            return outline
        cells = list(zip(names, first.cells, strict=False))
        words = [name for name, cell in cells if is_word(cell)]
        values = [name for name, cell in cells if is_value(cell)]
        text = shorten(shown(first.text))
        row = OddRow(first.line, layout.place(first.line), text, words, values)
        return outline._replace(first_row=row)
