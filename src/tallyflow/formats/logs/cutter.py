"""Cuts a log into blocks of lines, and tells the two causes of NUL bytes in it apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallyflow.errors import DamagedError
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.parser import Head, line_cutter

NUL_RUN = bytes(16)  # fewer are text

ReadInto = Callable[[memoryview], int]


def log_cutter(head: Head) -> "LogCutter":
    return LogCutter(cr_only=line_cutter(head).cr_only, has_hole=head.data.startswith(NUL_RUN))


@dataclass(frozen=True)
class LogCutter(Cutter):
    """Cuts a log into blocks. It skips NUL bytes at the start, and refuses later runs of them as lost lines."""

    has_hole: bool = False  # after copytruncate, a program may write on at its old offset

    def resumed(self) -> "LogCutter":
        return replace(self, has_hole=False)

    def blocks(
        self,
        read_into: ReadInto,
        chunk_size: int,
        line: int = 1,
        cut_short: Callable[[], bool] = bool,
        is_shared: bool = False,
    ) -> Iterator[Block]:
        if self.has_hole:
            read_into = _past_the_hole(read_into, cut_short)
        for block in super().blocks(read_into, chunk_size, line, cut_short, is_shared):
            if block.data[: block.size].min() == 0:
                before, run, _ = block.content().partition(NUL_RUN)
                if run:
                    raise _lost_lines(block.first_line + before.count(b"\n"))
            yield block


def _past_the_hole(read_into: ReadInto, cut_short: Callable[[], bool]) -> ReadInto:
    """Return a reader that leaves out the NUL bytes at the start."""
    in_hole = True

    def read_text(room: memoryview) -> int:
        nonlocal in_hole
        size = read_into(room)
        while in_hole and size:
            text = np.frombuffer(room[:size].tobytes().lstrip(b"\0"), np.uint8)
            room[: len(text)] = text.data
            in_hole = not len(text)
            size = len(text) + read_into(room[len(text) :])
        if in_hole and not cut_short():
            raise _lost_lines(1)
        return size

    return read_text


def _lost_lines(line: int) -> DamagedError:
    return DamagedError(
        f"line {line:,} holds NUL bytes in place of text, as a crash or a broken copy leaves "
        "them, so lines may be lost. Fetch the file again, or read a copy made with tr -d '\\0'."
    )
