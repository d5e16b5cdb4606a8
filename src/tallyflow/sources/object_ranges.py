"""Reads chosen parts of an object by a few large requests, for a format whose index is at its end."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from tallyflow.errors import UnavailableError
from tallyflow.sources.object_stream import ObjectStream, read_object_range
from tallyflow.sources.s3_client import S3Object

TAIL_BYTES = 1 << 16  # what Arrow reads first
LARGEST_GAP = 1 << 17  # of unwanted bytes, that is fetched to spare a request


@dataclass
class ByteRange:
    """Holds the bytes of one request, from their first use until the wanted ones have been read."""

    start: int
    end: int
    unread: int
    held: bytes = b""


class ObjectRanges(ObjectStream):
    """Reads from the object's tail and from the expected ranges. Any other read is a request."""

    def __init__(self, stored: S3Object) -> None:
        super().__init__(stored)
        self.fault: UnavailableError | None = None  # kept, since Arrow may pass on only its text
        self._spans: list[ByteRange] = []
        self._tail_start = max(0, stored.size - TAIL_BYTES)
        self.tail = read_object_range(stored, self._tail_start, TAIL_BYTES)

    def expect(self, ranges: Iterable[tuple[int, int]], largest_request: int) -> None:
        """Plan the requests for these ranges, each a start and an end. None is made yet."""
        spans: list[ByteRange] = []
        for first, last in sorted(ranges):
            before_tail = min(last, self._tail_start)
            for start in range(max(first, 0), before_tail, largest_request):
                end = min(start + largest_request, before_tail)
                is_near = spans and start - spans[-1].end <= LARGEST_GAP
                if is_near and end - spans[-1].start <= largest_request:
                    spans[-1].end = max(end, spans[-1].end)
                    spans[-1].unread += end - start
                else:
                    spans.append(ByteRange(start, end, end - start))
        self._spans = spans

    def close(self) -> None:
        self._spans = []
        super().close()

    def _next_piece(self, size: int) -> bytes:
        try:
            piece = self._piece_at(self.position, size) if size else b""
        except UnavailableError as error:
            self.fault = error
            raise
        self.position += len(piece)
        return piece

    def _piece_at(self, start: int, size: int) -> bytes:
        if start >= self._tail_start:
            return self.tail[start - self._tail_start :][:size]
        number = bisect_right(self._spans, start, key=lambda span: span.start)
        if not number or start >= (span := self._spans[number - 1]).end:
            return read_object_range(self.stored, start, min(size, self._tail_start - start))
        held = span.held or read_object_range(self.stored, span.start, span.end - span.start)
        piece = held[start - span.start : start - span.start + size]
        span.unread -= len(piece)
        span.held = held if span.unread > 0 else b""
        return piece
