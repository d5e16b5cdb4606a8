"""Cuts a stream into blocks of whole records that know their line numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tallyflow.errors import DamagedError
from tallyflow.kernels.codes import CR, LF, PADDING, Bytes, Integers
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Dialect, Records
from tallyflow.kernels.recycling import recycled
from tallyflow.kernels.text import buffer, offsets

LONGEST_LINE = 16 << 20
CTRL_Z = 26  # DOS programs end a file with it


@dataclass
class Block:
    """Holds a few megabytes of whole records, and their place in the file."""

    data: Bytes
    size: int
    first_line: int
    lines: int
    records: Records | None = None  # if it has been split already
    line_numbers: Integers | None = None  # of each line, in a block of prefiltered lines
    unparsed: int = 0  # lines that the sieve left out
    after_blank: bool = False  # the block before it ends in a blank line

    def split(self, dialect: Dialect) -> Records:
        """Return the block's records, splitting them first unless the cutter has done so."""
        if self.records is None:
            self.records = dialect.split(self.data, self.size)
        return self.records

    def content(self) -> bytes:
        return self.data[: self.size].tobytes()


@dataclass(frozen=True)
class Cutter:
    """Cuts a stream of text into blocks, each at the end of a record."""

    dialect: Dialect | None = None  # for records that may span lines
    cr_only: bool = False  # in a file whose lines end in CR
    row_name: str = "line"

    def blocks(
        self,
        read_into: Callable[[memoryview], int],
        chunk_size: int,
        line: int = 1,
        cut_short: Callable[[], bool] = bool,
        is_shared: bool = False,
    ) -> Iterator[Block]:
        """Yield blocks of whole records. The last may lack its line end, unless it is `cut_short`.

        If the stream `is_shared` by threads, which take turns here, splitting is left to them.
        """
        carry, ended, after_blank = buffer(0)[:0], False, False
        while not ended:
            room = min(max(chunk_size, len(carry)), LONGEST_LINE + 1 - len(carry)) or 1
            data = recycled(len(carry) + room + 1 + PADDING)
            data[: len(carry)] = carry
            filled = len(carry) + read_into(data.data[len(carry) : len(carry) + room])
            ended = filled < len(carry) + room
            if self.cr_only:
                np.putmask(data[:filled], data[:filled] == CR, LF)
            last = ended and not cut_short()
            filled = self._closed(data, filled) if last else filled
            data[filled] = 0
            block = is_shared and not ended and self._cut_unsplit(data, filled, line)
            block = block or self._cut(data, filled, last, line)
            if block.size:
                block.after_blank, after_blank = after_blank, self.ends_blank(block)
                yield block
            carry, line = data[block.size : filled], line + block.lines

    def resumed(self) -> "Cutter":
        """Return the cutter for text that does not start at the file's start."""
        return self

    def ends_blank(self, block: Block) -> bool:
        """Tell whether the block's last record holds only spaces, separators and quotes."""
        if not block.records or not self.dialect:
            return False
        last = block.records.text(len(block.records) - 1)
        return not last.strip(b" \t" + self.dialect.separator + self.dialect.quote)

    def _closed(self, data: Bytes, filled: int) -> int:
        while self.dialect and filled and data[filled - 1] == CTRL_Z:
            filled -= 1
        if not filled or data[filled - 1] == LF:
            return filled
        data[filled] = LF
        return filled + 1

    def _cut_unsplit(self, data: Bytes, filled: int, line: int) -> Block | None:
        """Return a block whose last line surely ends a record, if one near the end does."""
        dialect = self.dialect
        if not dialect or dialect.escape or dialect.spacing or len(dialect.separator) != 1:
            return None
        size = loops.sure_end_of_records(data, filled, dialect.separator[0], dialect.quote_byte)
        if not size:
            return None
        stop = np.array([size], np.uint32)
        return Block(data, size, line, loops.count_lines(data, stop, dialect.lone_cr, offsets(1)))

    def _cut(self, data: Bytes, filled: int, last: bool, line: int) -> Block:
        size = loops.end_of_lines(data, filled, bool(self.dialect))
        if not size and filled > LONGEST_LINE:
            raise DamagedError(
                f"{self.row_name} {line:,} is longer than 16 MB, the limit. Check that the file is text."
            )
        if not self.dialect:
            lines = loops.count_lines(data, np.array([size], np.uint32), False, offsets(1))
            return Block(data, size, line, lines)
        records = self.dialect.split(data, size, last)
        if not len(records) and filled > LONGEST_LINE:  # a quote that is open for so long is stray
            records = self.dialect.split(data, size).head(1)
        lines = int(records.lines_before(np.array([len(records)], np.uint32))[0])
        return Block(data, records.size, line, lines, records)
