"""A CSV file's last records: holds back those of `skip_footer`, and has the rest judged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Protocol

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import LastRecord, shown
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv_cells import amount
from tallyflow.formats.csv_footer import Ending
from tallyflow.formats.csv_layout import Layout
from tallyflow.kernels.codes import EMPTY, Offsets
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.store.partials import LISTED_SKIPS, Partial


class Parsed(Protocol):
    meant: Offsets

    def cells(self, position: int) -> Text: ...

    def last_records(self, count: int) -> list[LastRecord]: ...


class Tail:
    def __init__(
        self,
        layout: Layout,
        parse: Callable[[Block], Parsed],
        skip: int,
        reread: Callable[[], Iterable[Block]],
    ) -> None:
        self.layout, self.parse, self.skip, self.reread = layout, parse, skip, reread
        self.dropped: list[LastRecord] = []

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]:
        """`blocks` without their last `skip` records, unless they prove not to be the whole file."""
        if not self.skip:
            yield from blocks
            return
        held: deque[tuple[Block, Parsed]] = deque()
        records = 0
        for block in blocks:
            if len((batch := self.parse(block)).meant):
                held.append((block, batch))
                records += len(batch.meant)
            else:
                yield block  # it holds no row, so its place is of no account
            while held and records - len(held[0][1].meant) >= self.skip:
                records -= len(held[0][1].meant)
                yield held.popleft()[0]
        spared = max(0, records - self.skip) if whole() else records
        for block, batch in held:
            dropped, spared = batch.meant[spared:], max(0, spared - len(batch.meant))
            if not len(dropped):
                yield block
                continue
            assert block.records is not None
            self.dropped += batch.last_records(len(dropped))
            kept = block.records.head(int(dropped[0]))
            yield replace(block, size=kept.size, records=kept)

    def judge(self, dataset: Dataset, partial: Partial, last: list[LastRecord]) -> None:
        """Record what was dropped, and refuse a footer that the job has counted."""
        layout, tail = self.layout, [each.cells for each in last + self.dropped]
        rows, mark = partial.read + len(self.dropped), dataset.decimal_mark
        ending = Ending(layout.width, layout.sample, tail, rows, cache(self._column_sum), mark)
        if self.dropped:
            partial.skipped += [shown(each.text) for each in self.dropped[:LISTED_SKIPS]]
            partial.skipped_lines += len(self.dropped)
            partial.footer = ending.looks_like_footer(len(last))
        ends_in_reject = last and len(last[-1].cells) != layout.width and partial.rejects
        if ends_in_reject and (reject := partial.rejects[-1]).line == last[-1].line:
            reason = f"{reject.reason} (skip_footer leaves out a footer)"
            partial.rejects[-1] = reject._replace(reason=reason)
        last_counted = max((n for n, each in enumerate(last) if each.counted), default=-1)
        if dataset.count_total_row or last_counted < 0:
            return
        start = ending.footer_start(lambda index: index <= last_counted)
        if start is not None:
            raise TallyError(
                f"line {last[start].line:,} looks like a total or a footer, not a "
                f"row: {shorten(shown(last[start].text))!r}. Leave it out with the dataset's "
                f"skip_footer: {len(tail) - start}, or set count_total_row: true if it is data."
            )

    def _column_sum(self, position: int, mark: str) -> float:
        """Roughly, as evidence."""
        total = 0.0
        for block in self.reread():
            cells = self.parse(block).cells(position)
            numbers, _ = Numbers.parse(cells, mark)
            plain = (numbers.places >= 0) & (numbers.highs == numbers.lows >> 63)
            total += float((numbers.lows[plain] * 0.1 ** numbers.places[plain]).sum())
            others = np.flatnonzero(~plain & (numbers.places != EMPTY))
            total += sum(amount(cells.shown(row), mark) for row in others.tolist())
        return total
