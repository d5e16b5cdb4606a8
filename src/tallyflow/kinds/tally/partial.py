"""A tally's side of the scan: groups each block, then the blocks of a file."""

import numpy as np
import polars as pl
import pyarrow as pa

from tallyflow.config.jobs.tally import Tally
from tallyflow.formats.numbers import DIGITS, scale_of, too_precise
from tallyflow.formats.zones import SECOND
from tallyflow.kinds.filtering.selection import Selection
from tallyflow.kinds.parts import Aggregator, detached
from tallyflow.kinds.spec import Spec
from tallyflow.kinds.tally.layout import Layout

# Since 1980 every zone has been a whole number of quarter hours from UTC, so times can be stored
# by the quarter hour and still be put into the buckets of any zone.
QUARTER_HOUR = 2 * 900 * SECOND
YEAR_1980 = 2 * 315_532_800 * SECOND
MANY_ROWS = 20_000
SAFE_SUM = 1.6 * 10**DIGITS  # below the 1.7e38 at which a 128-bit sum wraps unnoticed


class TallyAggregator(Aggregator):
    inline_rows = 200
    shrinks = True

    def __init__(self, spec: Spec) -> None:
        assert isinstance(spec.job, Tally)
        self.job, self.layout = spec.job, Layout(spec.job)

    def aggregate_block(self, rows: Selection) -> pl.DataFrame:
        job, layout = self.job, self.layout
        for column in layout.numeric:
            rows.numbers(column)
        columns = {"t": _coarse(rows.times())} if job.every else {}
        columns |= {key: rows.text(name) for key, name in zip(layout.by, job.by, strict=True)}
        measures = [pl.len().cast(pl.Int64).alias("rows")]
        for name, (held, n) in layout.measures.items():
            numbers = rows.numbers(layout.numeric[n])
            columns[name] = numbers.places if held == "places" else numbers.values
            count = pl.col(name).count().cast(pl.Int64)
            measures.append(count if held == "count" else _combined(name, layout.combined_by[name]))
        frame = pl.DataFrame(columns or {"": pl.zeros(len(rows), pl.Int8, eager=True)})
        if len(layout.keys) == len(columns) == 1:  # a plain count has a quicker kernel
            frames = [_count_values(frame.to_series())]
        else:
            frames = [self._grouped(frame, layout.keys, measures)]
        for key, name in zip(layout.distinct, job.distinct, strict=True):
            values = pl.DataFrame({k: frame[k] for k in layout.keys} | {key: rows.text(name)})
            frames.append(values.filter(pl.col(key) != "").unique())
        merged = (
            pl.concat(frames, how="diagonal").select(layout.columns) if job.distinct else frames[0]
        )
        texts = [detached(merged[key]) for key in layout.by + layout.distinct]
        return merged.with_columns(texts) if texts else merged

    def combine(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        if len(frames) == 1:
            return frames[0]
        layout = self.layout
        for name in layout.exact:
            widest = pl.Decimal(DIGITS, max(scale_of(frame[name]) for frame in frames))
            try:
                frames = [f if f[name].dtype == widest else f.cast({name: widest}) for f in frames]
            except pl.exceptions.PolarsError:
                raise too_precise(layout.numeric[layout.measures[name][1]]) from None
        measures = [_combined(name, how) for name, how in layout.combined_by.items()]
        return self._grouped(pl.concat(frames), layout.keys + layout.distinct, measures)

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.cast(dict.fromkeys(self.layout.exact, pl.String))

    def _grouped(
        self, frame: pl.DataFrame, keys: list[str], measures: list[pl.Expr]
    ) -> pl.DataFrame:
        def per_key(expressions: list[pl.Expr]) -> pl.DataFrame:
            if keys:
                grouped = frame.lazy().group_by(keys).agg(expressions)
                return grouped.collect(
                    engine="streaming" if len(frame) > MANY_ROWS else "in-memory"
                )
            return frame.select(expressions).head(len(frame))

        sums = {name: n for name, (held, n) in self.layout.measures.items() if held == "sum"}
        for name, n in sums.items():
            raw = frame[name].to_physical()
            largest = max(raw.max() or 0, -(raw.min() or 0))  # type: ignore[operator]
            if largest * len(frame) >= 10**DIGITS:  # type: ignore[operator]
                reach = per_key([pl.col(name).to_physical().cast(pl.Float64).abs().sum()])[name]
                if (reach >= SAFE_SUM).any():
                    raise too_precise(f"the sum of {self.layout.numeric[n]}")
        try:
            return per_key(measures)
        except pl.exceptions.ComputeError as error:
            if "overflow" in str(error):
                raise too_precise("a sum") from None
            raise


def _count_values(keys: pl.Series) -> pl.DataFrame:
    """Keys of up to 7 bytes, such as region codes, are counted as integers, twice as fast."""
    if keys.dtype == pl.String and len(keys) > MANY_ROWS:
        text = keys.to_arrow(compat_level=pl.CompatLevel.newest())
        views = np.frombuffer(text.buffers()[1], np.uint64, 2 * len(text), 16 * text.offset)
        if not np.bitwise_or.reduce(views[::2]) & 0xFFFFFFF8:  # the lengths
            packed, counts = np.unique(views[::2] | (views[1::2] << 8), return_counts=True)
            unpacked = np.stack([packed & 0xFFFFFFFF000000FF, (packed >> 8) & 0xFFFFFF], 1)
            found = pa.Array.from_buffers(text.type, len(packed), [None, pa.py_buffer(unpacked)])
            return pl.DataFrame({keys.name: pl.Series(found), "rows": counts})
    return keys.value_counts(name="rows").cast({"rows": pl.Int64})


def _combined(name: str, how: str) -> pl.Expr:
    expression: pl.Expr = getattr(pl.col(name), how)()
    return expression


def _coarse(times: pl.Series) -> pl.Series:
    if not times.has_nulls():  # the same in NumPy, which is several times as fast
        codes = times.to_numpy()
        if codes.min(initial=YEAR_1980) >= YEAR_1980:
            return pl.Series(codes // QUARTER_HOUR * QUARTER_HOUR + (codes & 1))
    time = pl.first()
    step = pl.when((time >= YEAR_1980) | (time % 2 == 1)).then(QUARTER_HOUR).otherwise(2 * SECOND)
    return times.to_frame().select(time - time % step.cast(pl.Int64) + time % 2).to_series()
