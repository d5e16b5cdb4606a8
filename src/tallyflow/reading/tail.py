"""A CSV file's last records: holds back those of `skip_footer`, and has the rest judged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from tallyflow.errors import TallyError, shorten
from tallyflow.formats.csv import CsvParser
from tallyflow.formats.csv_cells import amount
from tallyflow.formats.csv_footer import Ending
from tallyflow.reading.blocks import Block, shown
from tallyflow.reading.row_sink import RowSink


class Tail:
    def __init__(self, parser: CsvParser, skip: int, reread: Callable[[], Iterable[Block]]) -> None:
        self.parser, self.skip, self.reread = parser, skip, reread
        self.dropped: list[bytes] = []
        self.column_sum = cache(self._column_sum)

    def without_footer(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]:
        """`blocks` without their last `skip` records, unless they prove not to be the whole file."""
        if not self.skip:
            yield from blocks
            return
        held: deque[tuple[Block, list[tuple[int, bytes]]]] = deque()
        records = 0
        for block in blocks:
            if last := self.parser.last_records(block, self.skip):
                held.append((block, last))
                records += len(last)
            else:
                yield block  # it holds no row, so its place is of no account
            while held and records - len(held[0][1]) >= self.skip:
                records -= len(held[0][1])
                yield held.popleft()[0]
        spared = max(0, records - self.skip) if whole() else records
        for block, last in held:
            dropped, spared = last[spared:], max(0, spared - len(last))
            self.dropped += [text for _, text in dropped]
            if not dropped:
                yield block
            elif end := dropped[0][0]:
                yield replace(
                    block,
                    data=block.data[:end],
                    delimiters=None if block.delimiters is None else block.delimiters[:end],
                    strays=[stray for stray in block.strays if stray[0] < end],
                )

    def judge(self, sink: RowSink) -> None:
        """Record what was dropped, and refuse a footer that the job has counted."""
        dataset, layout, partial = sink.query.dataset, self.parser.layout, sink.partial
        kept = [each.text for each in sink.last_records]
        tail = [layout.dialect.cells_if_valid(text) for text in kept + self.dropped]
        rows, mark = partial.read + len(self.dropped), dataset.decimal_mark
        ending = Ending(layout.width, layout.sample, tail, rows, self.column_sum, mark)
        if self.dropped:
            sink.note_footer([shown(text) for text in self.dropped])
            partial.footer = ending.looks_like_footer(len(kept))
        ends_in_reject = kept and len(tail[len(kept) - 1]) != layout.width and partial.rejects
        if ends_in_reject and (last := partial.rejects[-1]).line == sink.last_records[-1].line:
            reason = f"{last.reason} (skip_footer leaves out a footer)"
            partial.rejects[-1] = last._replace(reason=reason)
        last_counted = max((n for n, r in enumerate(sink.last_records) if r.counted), default=-1)
        if dataset.count_total_row or last_counted < 0:
            return
        start = ending.footer_start(lambda index: index <= last_counted)
        if start is not None:
            raise TallyError(
                f"line {sink.last_records[start].line:,} looks like a total or a footer, not a "
                f"row: {shorten(shown(kept[start]))!r}. Leave it out with the dataset's "
                f"skip_footer: {len(tail) - start}, or set count_total_row: true if it is data."
            )

    def _column_sum(self, position: int, mark: str) -> float:
        total = 0.0
        for block in self.reread():
            counts = self.parser.column_at(block, position).rename("cell").value_counts()
            total += sum(amount(cell, mark) * count for cell, count in counts.iter_rows())
        return total
