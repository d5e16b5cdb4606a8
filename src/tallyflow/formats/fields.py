"""Splits a block into records and fields by the offsets of its delimiters.

Only the columns that a job asks for are ever built, yet the width of every record is known.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tallyflow.formats.blocks import CR, LF, Block, Mask, Offsets

INLINE = 12  # an Arrow view holds up to this many bytes itself, and otherwise points to them
# Which bytes of a view hold text, for each length up to INLINE and for any longer one.
TEXT_BYTES = np.array(
    [[255 * (4 <= at < 4 + held) for at in range(16)] for held in (*range(INLINE + 1), 4)], np.uint8
).view(np.uint64)
FILTERED_SIZES = range(1 << 17, 13 << 18)  # of the blocks that `offsets_of` gives to Polars


def offsets_of(mask: Mask) -> NDArray[np.integer[Any]]:
    """`np.flatnonzero` in half the time: Polars filters by a word of 64 bits at once."""
    if len(mask) not in FILTERED_SIZES:
        return np.flatnonzero(mask)
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    wanted = pl.Series(pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits]))
    return _all_offsets().head(len(mask)).filter(wanted).to_numpy()


@cache
def _all_offsets() -> pl.Series:
    return pl.Series(np.arange(FILTERED_SIZES.stop, dtype=np.uint32))


def spans_as_text(data: bytes, starts: Offsets, ends: Offsets, binary: bool = False) -> pl.Series:
    """The ascending byte spans of `data` as a column. Text must be valid UTF-8.

    Builds Arrow views, Polars' own form of text, so nothing is copied or converted. A view has 16
    bytes: 4 for the length and 4 of text, then either 8 more of text or the offset in `data`.
    """
    if not len(starts):
        return pl.Series(dtype=pl.Binary if binary else pl.String)
    lengths = ends - starts
    views = words_at(data, starts - 4)
    views &= TEXT_BYTES.take(lengths, axis=0, mode="clip")
    quarters = views.view(np.uint32)
    quarters[:, 0] = lengths
    buffers = [None, pa.py_buffer(views)]
    if lengths.max() > INLINE:
        quarters[:, 3] |= starts.astype(np.uint32) * (lengths > INLINE)
        buffers.append(pa.py_buffer(data))
    kind = pa.binary_view() if binary else pa.string_view()
    return pl.Series(pa.Array.from_buffers(kind, len(starts), buffers))


def words_at(data: bytes, offsets: Offsets) -> NDArray[np.uint64]:
    """Two words of 8 bytes at each ascending offset, with zeros beyond either end of `data`."""
    data = data.ljust(16, b"\0")
    windows = np.ndarray((len(data) - 15,), "V16", data, strides=(1,))
    words: NDArray[Any] = windows[offsets.clip(0, len(windows) - 1)]
    first, beyond = np.searchsorted(offsets, (0, len(windows)))
    for n in range(first):
        words[n] = data[: offsets[n] + 16].rjust(16, b"\0")
    for n in range(beyond, len(offsets)):
        words[n] = data[offsets[n] :].ljust(16, b"\0")
    return words.view(np.uint64).reshape(-1, 2)


def is_utf8(data: bytes) -> bool:
    if np.frombuffer(data, np.uint8).max(initial=0) < 0x80:  # isascii would hold up other threads
        return True
    try:
        spans_as_text(data, np.array([0]), np.array([len(data)]), binary=True).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True


@dataclass(frozen=True)
class Fields:
    """Records of a block. A field lies between two neighbouring entries of `delimiters`."""

    block: Block
    delimiters: NDArray[np.integer[Any]]
    starts: Offsets  # of each record, in bytes
    ends: Offsets
    width: int = 0  # set where every record of the block has it, so that slices serve as indexes
    last: Offsets | None = None  # otherwise: the index in `delimiters` of each record's end,
    widths: Offsets | None = None  # and its number of fields

    @classmethod
    def split(cls, block: Block, separator: bytes, usual_width: int) -> Self:
        array, mask = block.array, block.delimiters
        lines = -1
        if mask is None:
            mask, lines = block.line_ends, block.lines
            if separator:
                mask = array == ord(separator)
                mask |= block.line_ends
            if block.has_cr:
                mask |= array == CR
        delimiters = offsets_of(mask)
        if not block.has_cr and lines * usual_width == len(delimiters):
            ends = delimiters[usual_width - 1 :: usual_width].astype(np.int64)
            if (array.take(ends) == LF).all():
                return cls(block, delimiters, _after(ends), ends, usual_width)
        delimiters = delimiters.astype(np.int64, copy=False)
        last = np.flatnonzero(array.take(delimiters) != (ord(separator) if separator else 0))
        ends = delimiters.take(last)
        fields = cls(block, delimiters, _after(ends), ends, 0, last, np.diff(last, prepend=-1))
        if block.has_cr:  # the LF of a CRLF ends no record of its own
            paired = (array.take(ends) == LF) & (array.take(ends - 1) == CR) & (ends > 0)
            return fields.only(~paired)
        return fields

    def __len__(self) -> int:
        return len(self.starts)

    def field_counts(self) -> Offsets:
        return np.full(len(self), self.width) if self.widths is None else self.widths

    def only(self, wanted: Mask) -> Self:
        if wanted.all():
            return self
        index = np.flatnonzero(wanted)
        last = (index + 1) * self.width - 1 if self.last is None else self.last[index]
        starts, ends, widths = self.starts[index], self.ends[index], self.field_counts()[index]
        return replace(self, starts=starts, ends=ends, width=0, last=last, widths=widths)

    def span(self, field: int) -> tuple[Offsets, Offsets]:
        """Where field number `field` starts and ends in each record; negative counts from the end."""
        if self.last is None or self.widths is None:
            field %= self.width
            before, after = (self.delimiters[n :: self.width] for n in (field - 1, field))
        else:
            index = self.last + 1 + field - (self.widths if field >= 0 else 0)
            before, after = self.delimiters.take(index - 1), self.delimiters.take(index)
        starts = np.add(before, 1, dtype=np.int64) if field else self.starts
        return starts, after.astype(np.int64, copy=False)

    def text(self, field: int) -> pl.Series:
        return spans_as_text(self.block.data, *self.span(field))

    def records(self) -> pl.Series:
        return spans_as_text(self.block.data, self.starts, self.ends)


def _after(ends: Offsets) -> Offsets:
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    return starts
