"""RFC 4180 quoting: where records end, and which lines hold a stray quote."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tallyflow.formats.blocks import CR, LF, LONGEST_LINE, Block, Mask

LINE_END = re.compile(rb"\r\n?|\n")
JOINED_BOM = re.compile(b"%s(?<![^\r\n]...)" % codecs.BOM_UTF8, re.DOTALL)
Bits = NDArray[np.uint64]


@dataclass(frozen=True)
class Dialect:
    separator: bytes
    quote: bytes  # empty for none

    @cached_property
    def _field(self) -> bytes:
        s, q = re.escape(self.separator), re.escape(self.quote)
        bare = b"[^%s%s\r\n]*+" % (s, q)
        return b"(?:%s%s%s|%s)" % (q, self._quoted_text, q, bare) if q else bare

    @cached_property
    def _quoted_text(self) -> bytes:
        q = re.escape(self.quote)
        return b"(?:[^%s]++|%s%s)*+" % (q, q, q)

    @cached_property
    def _fields(self) -> bytes:
        return b"%s(?:%s%s)*+" % (self._field, re.escape(self.separator), self._field)

    @cached_property
    def record(self) -> re.Pattern[bytes]:
        return re.compile(b"(%s)(?:\r\n?|\n)" % self._fields)

    @cached_property
    def _records(self) -> re.Pattern[bytes]:
        return re.compile(b"(?:%s(?:\r\n?|\n))*+" % self._fields)

    @cached_property
    def _open_record(self) -> re.Pattern[bytes]:
        s, q = re.escape(self.separator), re.escape(self.quote)
        return re.compile(b"(?:%s%s)*+%s%s" % (self._field, s, q, self._quoted_text))

    def cells(self, record: bytes) -> list[str]:
        """The cells of one valid record. For a file's head; blocks are split by `Fields`."""
        if not self.quote or self.quote not in record:
            return record.decode(errors="backslashreplace").split(self.separator.decode())
        cells = re.findall(
            b"(%s)%s" % (self._field, re.escape(self.separator)), record + self.separator
        )
        q = self.quote
        bare = (c[1:-1].replace(q * 2, q) if q and c.startswith(q) else c for c in cells)
        return [cell.decode(errors="backslashreplace") for cell in bare]

    def quoted_cells(self, record: bytes) -> set[str]:
        q = re.escape(self.quote)
        quoted = re.findall(b"%s%s%s" % (q, self._quoted_text, q), record) if q else []
        return {self.cells(cell)[0] for cell in quoted}

    def cells_if_valid(self, record: bytes) -> list[str]:
        """No cells for a line with a stray quote."""
        return self.cells(record) if self.record.fullmatch(record + b"\n") else []

    def cut(self, carry: bytes, chunk: bytes, last: bool) -> tuple[Block, bytes]:
        """The whole records of carry + chunk, and the rest."""
        # A final CR may be half of a CRLF.
        usable = len(chunk) - (chunk.endswith(b"\r") and not last)
        end = chunk.rfind(b"\n", 0, usable) + 1
        end = max(end, chunk.rfind(b"\r", end, usable) + 1)
        if not end and not last:
            return Block(b""), carry + chunk
        data, rest = b"".join((carry, memoryview(chunk)[:end])), chunk[end:]
        data = without_joined_boms(data)
        if not self.quote or self.quote not in data:
            return Block(data, cr_ends_lines=True), rest
        strays: list[tuple[int, bytes]] = []
        delimiters = self._delimiters(data)
        size = 0 if delimiters is None else _end_of_records(data, delimiters)
        if delimiters is None or len(data) - size > (0 if last else LONGEST_LINE):
            data, size, strays = self._blank_strays(data, last)
            delimiters = self._delimiters(data[:size])
            assert delimiters is not None
        block = Block(data[:size], cr_ends_lines=True, delimiters=delimiters[:size], strays=strays)
        return block, data[size:] + rest

    def _delimiters(self, data: bytes) -> Mask | None:
        """The separators and line ends outside quotes, or None if a quote is out of place.

        Works on one bit for each byte: a running XOR of the quotes marks what lies inside them.
        """
        array = np.frombuffer(data, np.uint8)
        quotes = _bits(array == ord(self.quote))
        marks = _bits(array == ord(self.separator)) | _bits(array == LF)
        if b"\r" in data:
            marks |= _bits(array == CR)
        inside = quotes.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            inside ^= inside << shift
        inside[1:] ^= -np.bitwise_xor.accumulate(inside >> 63)[:-1]
        edges = quotes | marks
        after_edge, before_edge = edges << 1, edges >> 1
        after_edge[1:] |= edges[:-1] >> 63
        after_edge[:1] |= 1
        before_edge[:-1] |= edges[1:] << 63
        if (quotes & ((inside & ~after_edge) | (~inside & ~before_edge))).any():
            return None
        outside = (marks & ~inside).view(np.uint8)
        return np.unpackbits(outside, count=len(data), bitorder="little").view(np.bool_)

    def _blank_strays(self, data: bytes, last: bool) -> tuple[bytes, int, list[tuple[int, bytes]]]:
        """Overwrite each line that starts no valid record, so that it swallows no neighbour."""
        mended, at = bytearray(data), 0
        strays: list[tuple[int, bytes]] = []
        while True:
            valid = self._records.match(data, at)
            assert valid
            at = valid.end()
            may_close = not last and len(data) - at <= LONGEST_LINE
            if at == len(data) or (may_close and self._open_record.fullmatch(data, at)):
                return bytes(mended), at, strays
            line_end = LINE_END.search(data, at)
            assert line_end
            strays.append((at, data[at : line_end.start()]))
            mended[at : line_end.start()] = b" " * (line_end.start() - at)
            at = line_end.end()


def without_joined_boms(data: bytes) -> bytes:
    """Files that were joined by `cat` each leave their BOM at the start of a line."""
    return JOINED_BOM.sub(b"", data) if codecs.BOM_UTF8[:1] in data else data


def _bits(mask: Mask) -> Bits:
    words = np.zeros(-(-len(mask) // 64), np.uint64)
    packed = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _end_of_records(data: bytes, delimiters: Mask) -> int:
    """The offset after the last line end that is outside quotes."""
    array, size = np.frombuffer(data, np.uint8), 1 << 12
    while True:
        tail = array[-size:]
        ends = np.flatnonzero(delimiters[-size:] & ((tail == LF) | (tail == CR)))
        if len(ends):
            return len(data) - len(tail) + int(ends[-1]) + 1
        if size >= len(data):
            return 0
        size *= 16
