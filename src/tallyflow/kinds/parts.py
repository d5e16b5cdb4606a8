"""Turns a job's rows into the stored parts of a partial, in bounded memory."""

import io
import threading
from typing import ClassVar

import polars as pl

from tallyflow.kinds.filtering.selection import Selection
from tallyflow.store.partials import Part, Partial, PartialStore


class Aggregator:
    """What a kind makes of a block's rows, and how it puts those together."""

    batch_rows: ClassVar[int] = 500_000
    batch_bytes: ClassVar[int] = 48 << 20
    inline_rows: ClassVar[int] = (
        0  # up to here rows stay in the record, which is far quicker to load
    )
    shrinks: ClassVar[bool] = False  # `combine` merges rows, and their order is of no account

    def aggregate_block(self, rows: Selection) -> pl.DataFrame:
        """What one block contributes. Runs on several blocks at once."""
        raise NotImplementedError

    def combine(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(frames)

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame

    def write(self, frame: pl.DataFrame, target: io.BytesIO) -> None:
        frame.write_parquet(target, compression="lz4", statistics=False)


def detached(values: pl.Series) -> pl.Series:
    """A copy of text that no longer keeps its whole block in memory."""
    return values + ""


class PartWriter:
    """Takes one file's frames from any thread, in any order, and stores them in input order."""

    def __init__(
        self, aggregator: Aggregator, store: PartialStore, file_id: str, one_part: bool = False
    ) -> None:
        self.aggregator, self.store, self.file_id = aggregator, store, file_id
        self.one_part = one_part
        self.lock = threading.Lock()
        self.early: dict[int, pl.DataFrame] = {}
        self.turn = 0
        self.frames: list[pl.DataFrame] = []
        self.rows = self.bytes = 0.0
        self.batches = 0
        self.columns: list[str] = []
        self.parts: dict[int, Part] = {}

    def add(self, turn: int, frame: pl.DataFrame) -> None:
        full = []
        with self.lock:
            self.early[turn] = frame
            while self.turn in self.early:
                self._hold(self.early.pop(self.turn))
                self.turn += 1
                many = self.aggregator.shrinks and len(self.frames) > 64
                if (many or self._fill() >= 1) and not self.one_part:
                    full.append(self._take())
        for number, frames in full:
            combined = self._combine(frames)
            if self.aggregator.shrinks and self._fill(combined) < 0.3:
                with self.lock:
                    self._hold(combined)
            else:
                self._write(number, combined)

    def finish(self, partial: Partial) -> None:
        if self.frames:
            number, frames = self._take()
            combined = self._combine(frames)
            if len(combined) <= self.aggregator.inline_rows and not self.parts:
                partial.inline = [list(row) for row in self.aggregator.stored(combined).iter_rows()]
            elif len(combined):
                self._write(number, combined)
        partial.columns = self.columns
        partial.parts = [self.parts[number] for number in sorted(self.parts)]

    def _combine(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        combined = self.aggregator.combine(frames)
        self.columns = combined.columns
        return combined

    def _hold(self, frame: pl.DataFrame) -> None:
        if len(frame) or not self.frames:
            self.frames.append(frame)
            self.rows += len(frame)
            self.bytes += frame.estimated_size()

    def _fill(self, frame: pl.DataFrame | None = None) -> float:
        held = (self.rows, self.bytes) if frame is None else (len(frame), frame.estimated_size())
        return max(held[0] / self.aggregator.batch_rows, held[1] / self.aggregator.batch_bytes)

    def _take(self) -> tuple[int, list[pl.DataFrame]]:
        frames, self.frames, self.rows, self.bytes = self.frames, [], 0, 0
        self.batches += 1
        return self.batches, frames

    def _write(self, number: int, frame: pl.DataFrame) -> None:
        content = io.BytesIO()
        self.aggregator.write(self.aggregator.stored(frame), content)
        self.parts[number] = self.store.save_part(self.file_id, content.getbuffer(), len(frame))


def stored_rows(store: PartialStore, partial: Partial) -> pl.DataFrame:
    """All rows of a partial that is known to be small."""
    if partial.parts:
        return pl.concat(pl.read_parquet(store.folder / part.name) for part in partial.parts)
    return pl.DataFrame(partial.inline, partial.columns, orient="row", infer_schema_length=None)


def same_rows(*stored: tuple[PartialStore, Partial]) -> bool:
    """Whether two small partials hold the same rows, in any order."""
    one, other = (stored_rows(store, partial) for store, partial in stored)
    if not len(one) or len(one) != len(other):
        return len(one) == len(other)
    one.columns = other.columns = [str(n) for n in range(one.width)]
    return one.sort(one.columns).equals(other.sort(other.columns))
