"""`distinct` and `quantiles`, from the tagged entries that follow each key's own in sorted order."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.tally import Tally, rank_name
from tallyflow.jobs.tally.folding import Rows, group_rows
from tallyflow.jobs.tally.layout import Layout
from tallyflow.jobs.tally.measures import WORD, Column, NumericColumn
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.values.numbers import too_precise

SIGN = np.iinfo(np.int64).min  # flipping it makes an unsigned word sort as a signed one


class TaggedValues:
    def __init__(
        self, job: Tally, layout: Layout, numeric: dict[str, NumericColumn], key_columns: int
    ) -> None:
        self.job, self.layout, self.numeric, self.key_columns = job, layout, numeric, key_columns

    def sortable(self, tags: Text, values: Text) -> Text:
        """With each number at its column's scale, so that the numbers come in ascending order."""
        for name, tag in self.layout.quantile_tags.items():
            rows = np.flatnonzero(_are(tags, tag))
            places, lows, highs = (integers_of_key(values[rows], place) for place in range(3))
            pairs = np.column_stack([lows, highs])
            if loops.rescale(pairs.ravel(), places, self.numeric[normalize_name(name)].scale):
                raise too_precise(name)
            sortable = np.column_stack([pairs[:, 1], pairs[:, 0] ^ SIGN])
            values = values.replaced(rows, integers_as_key(sortable))
        return values

    def folded_in(self, batches: Iterable[Rows], ways: dict[str, str]) -> Iterator[Rows]:
        """Folds each key's tagged entries into it. A batch's last key may go on in the next."""
        held: list[Rows] = []
        for batch in batches:
            *key_columns, tags, values = split_key(batch.keys, self.key_columns + 2)
            keys, counts = join_key(key_columns, len(tags)), batch.columns["rows"]
            more = {
                t.decode(): _are(tags, t).astype(np.int64)
                for t in self.layout.distinct_tags.values()
            }
            for name, tag in self.layout.quantile_tags.items():
                own = Rows(keys, batch.columns | {"weight": counts * _are(tags, tag)})
                more |= self._percentiles(name, own, values, held)
            more["rows"] = np.where(tags.filled(), 0, counts)
            rows = group_rows(
                [*held, Rows(keys, batch.columns | more)], dict.fromkeys(more, "sum") | ways
            )
            yield rows.only(slice(-1))
            held = [rows.only(slice(-1, None))]
        yield from held

    def _percentiles(
        self, name: str, rows: Rows, values: Text, held: list[Rows]
    ) -> dict[str, Column]:
        """Columns to be summed by key. Each has its number in the one entry that holds its rank."""
        column = self.numeric[normalize_name(name)]
        counted, passed = f"count {column.start}", f"passed {column.start}"
        groups, weights = Groups().number(rows.keys), rows.columns["weight"]
        firsts = np.flatnonzero(np.diff(groups.astype(np.int64), prepend=-1))
        totals, before = rows.columns[counted][firsts], (np.cumsum(weights) - weights)[firsts]
        if len(groups) and held and held[0].keys.to_list() == [rows.keys.cell(0)]:
            totals[0], before[0] = held[0].columns[counted][0], -held[0].columns[passed][0]
        reached, found = np.cumsum(weights) - before[groups], {passed: weights}
        for percentile in self.job.quantiles[name]:
            share = Fraction(percentile) / 100
            ranks = np.maximum(1, -(-totals * share.numerator // share.denominator))[groups]
            hits = np.flatnonzero((reached - weights < ranks) & (ranks <= reached))
            highs, lows = integers_of_key(values[hits]), integers_of_key(values[hits], 1) ^ SIGN
            numbers = np.zeros(len(groups), np.int64 if column.is_narrow else object)
            numbers[hits] = (
                lows
                if column.is_narrow
                else highs.astype(object) * WORD + lows.astype(object) % WORD
            )
            found[f"{rank_name(percentile)} {column.start}"] = numbers
        return found


def _are(tags: Text, tag: bytes) -> Mask:
    return Groups.of(Text.of([tag])).holds(tags)
