"""Reads JSON as an array of objects, as a table inside an object, or as objects one after another."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.json.lines import JsonParser
from tallyflow.formats.json.records import Documents
from tallyflow.formats.json.wrapped_tables import likely_records, why_undecided
from tallyflow.formats.parser import Head, Needs
from tallyflow.kernels.codes import Bytes

ReadInto = Callable[[memoryview], int]


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> JsonParser:
    """Return the parser for a JSON document, with the columns that the records in its head name."""
    if head.whole and not head.data.strip():
        raise DamagedError("empty: it holds no JSON. Fetch the file again.")
    if dataset.records is None and (path := likely_records(head)):
        raise TallyError(why_undecided(head, path))
    keys = tuple(filter(None, (dataset.records or "").split(".")))
    cutter = RecordCutter(row_name="record", path=keys)
    parser, names = JsonParser((), cutter, dataset=dataset, row_name="record"), dict[str, None]()
    with suppress(DamagedError):  # the scan meets it in its place
        for block in cutter.blocks(io.BytesIO(head.data).readinto, len(head.data), 1, lambda: True):
            names |= dict.fromkeys(parser.parse(block).names())
    return replace(parser, columns=tuple(names))


@dataclass(frozen=True)
class RecordCutter(Cutter):
    """Cuts JSON documents into blocks with one record a line, so a line's number is its record's."""

    path: tuple[str, ...] = ()

    def blocks(
        self,
        read_into: ReadInto,
        chunk_size: int,
        line: int = 1,
        cut_short: Callable[[], bool] = bool,
        is_shared: bool = False,
    ) -> Iterator[Block]:
        pieces = self._pieces(Documents(read_into, chunk_size), cut_short)
        return super().blocks(_reader_of(pieces), chunk_size, line, cut_short, is_shared)

    def _pieces(self, documents: Documents, cut_short: Callable[[], bool]) -> Iterator[Bytes]:
        try:
            yield from documents.record_lines(list(self.path))
        except EOFError:
            if not cut_short():
                raise DamagedError(
                    "truncated or not JSON: it ends inside a value. Fetch the file again."
                ) from None


def _reader_of(pieces: Iterator[Bytes]) -> ReadInto:
    left = memoryview(b"")

    def read_into(room: memoryview) -> int:
        nonlocal left
        filled = 0
        while filled < len(room):
            if not left:
                if (piece := next(pieces, None)) is None:
                    break
                left = piece.data
            size = min(len(left), len(room) - filled)
            room[filled : filled + size], left = left[:size], left[size:]
            filled += size
        return filled

    return read_into
