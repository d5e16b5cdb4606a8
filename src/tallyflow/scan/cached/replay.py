"""Gives a file's batches from its cached columns. A column is read only when a scan asks for it."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal import isal_zlib

from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import Batch, ColumnBounds, NotableRecord, Rejections, RowNumbers
from tallyflow.formats.notable_rows import NotableRows, records_from_json
from tallyflow.formats.opening import reopen_file
from tallyflow.formats.parser import (
    Footer,
    Head,
    Header,
    Literals,
    Needs,
    Parser,
    Position,
    Unparsed,
)
from tallyflow.kernels.codes import Integers, Offsets
from tallyflow.kernels.text import Text
from tallyflow.scan.cached.checksums import chunk_checksum, footer_checksum
from tallyflow.scan.cached.contents import (
    LINE,
    LINE_TEXT,
    CachedColumn,
    NotCachedError,
    StoredBlock,
    StoredFile,
    layout_of,
    needed_columns,
)
from tallyflow.scan.cached.encoding import TIMES_SUFFIX, decoded
from tallyflow.sources.source import Source
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.values.arrow_columns import stored_values


class CachedFile:
    """Stands in for an open file. Its header and footer come from the stored head and notable rows."""

    def __init__(
        self, source: Source, dataset: Dataset, store: PartialStore, partial: Partial
    ) -> None:
        self.source, self.folder, self.partial = source, store.folder, partial
        self.stored = stored = StoredFile.from_json(partial.states.facts)
        head_part, *self.parts = partial.states.parts
        try:
            packed = (store.folder / head_part.name).read_bytes()
        except OSError:
            raise NotCachedError from None
        if isal_zlib.crc32(packed) != head_part.checksum:
            raise NotCachedError
        head = Head(isal_zlib.decompress(packed), *stored.head)
        self.text = reopen_file(source, dataset, head, stored.beside_the_head)
        self.notable = NotableRows.from_json(stored.notable)
        self.footer: Footer | None = None
        self._parsers: dict[Needs, Parser] = {}
        self._readers: dict[tuple[int, int], tuple[pq.ParquetFile, int]] = {}  # by thread and part
        with suppress(OSError):  # it may be another user's
            os.utime(store.folder / partial.name)  # the least recently used are dropped first

    def header(self, needs: Needs) -> Parser:
        if needs not in self._parsers:
            self._parsers[needs] = self.text.header(needs)
        parser = self._parsers[needs]
        if layout_of(parser) != self.stored.layout:
            raise NotCachedError
        for name in needed_columns(self.text.dataset, parser, needs):
            self.column_id(name)
        return parser

    def column_id(self, name: str) -> str:
        if name not in self.stored.ids:
            raise NotCachedError(name, would_recur=name in self.stored.refused)
        return self.stored.ids[name]

    def blocks(
        self, header: Header, prefilters: list[Literals], start: Position | None = None
    ) -> Iterator[tuple[Literals, Unparsed]]:
        assert isinstance(header, Parser) and prefilters == [()] and not start
        self.footer, blocks = self.text.footer_of(header), self.stored.blocks
        if self.footer:
            self.footer.dropped = records_from_json(self.stored.dropped)
        starts = sorted(block.first_line for block in blocks)
        ends = dict(zip(starts, [*starts[1:], math.inf], strict=False))
        for done, block in enumerate(blocks, 1):
            yield (), partial(CachedBatch, self, block, ends[block.first_line])
            self.source.note_progress(done / len(blocks))

    def opening(self) -> list[str]:
        return self.partial.opening

    def end(self) -> Position | None:
        return Position(*self.stored.end) if self.stored.end else None

    def read(self, block: StoredBlock, field: str) -> pa.Array:
        """Return one field of a block, once its bytes have proved to be those that were written."""
        assert block.checksums
        try:
            reader, descriptor = self._reader(block.part)
            number = reader.reader.column_name_idx(field)
            chunk = reader.metadata.row_group(block.group).column(number)
            if chunk_checksum(descriptor, chunk) != block.checksums[field]:
                raise NotCachedError
            table = reader.reader.read_row_group(block.group, [number], use_threads=False)
        except OSError:
            raise NotCachedError from None
        column = table.column(0)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _reader(self, number: int) -> tuple[pq.ParquetFile, int]:
        if (key := (threading.get_ident(), number)) not in self._readers:
            part = self.parts[number]
            file = pa.OSFile(bytes(self.folder / part.name))
            if footer_checksum(file.fileno(), part.size) != self.stored.footers[number]:
                raise NotCachedError
            metadata = pq.read_metadata(file)
            chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
            coded = [chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page]
            reader = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=coded, pre_buffer=False
            )
            self._readers[key] = reader, file.fileno()
        return self._readers[key]


class CachedBatch(Batch):
    """Gives one cached block as a batch. Its records start on the lines before `end`."""

    has_spans = True

    def __init__(self, file: CachedFile, block: StoredBlock, end: float) -> None:
        super().__init__()
        vars(self).update(block.counts)
        self.file, self.block, self.end = file, block, end
        listed = [reject for reject in file.partial.lines.rejects if self._has_line(reject.line)]
        self.rejections = Rejections(block.rejected, listed)
        self._cells: dict[str, Text] = {}
        self._lines: Integers | None = None

    def __len__(self) -> int:
        return self.block.rows

    def _has_line(self, line: int) -> bool:
        return self.block.first_line <= line < self.end

    def _stored(self, name: str) -> CachedColumn:
        column_id = self.file.column_id(name)
        return CachedColumn(*self.block.columns[column_id]) if self.block.columns else NO_COLUMN

    def _read(self, name: str, ending: str) -> pa.Array:
        return self.file.read(self.block, self.file.column_id(name) + ending)

    def column(self, name: str, rows: RowNumbers) -> Text:
        if not len(self if rows is None else rows):
            return Text.of([])
        if name not in self._cells:
            self._cells[name] = decoded(self._stored(name), partial(self._read, name))
        return self._cells[name] if rows is None else self._cells[name][rows]

    def times(self, name: str, rows: RowNumbers) -> Integers | None:
        if TIMES_SUFFIX not in self._stored(name).fields:
            return None
        times: Integers = stored_values(self._read(name, TIMES_SUFFIX), np.int64)
        return times if rows is None else times[rows]

    def span(self, name: str) -> ColumnBounds | None:
        if not (span := self._stored(name).span):
            return None
        return ColumnBounds(span[0], span[1], Fraction(span[2]), Fraction(span[3]))  # type: ignore[arg-type]

    def names(self) -> list[str]:
        return self.block.names

    def lines(self, rows: Offsets) -> Integers:
        if self.block.first_row_line or not len(rows):
            return rows.astype(np.int64) + self.block.first_row_line
        return self._row_lines()[rows]

    def _row_lines(self) -> Integers:
        if self._lines is None:
            self._lines = stored_values(self.file.read(self.block, LINE), np.int64)
        return self._lines

    def texts(self, rows: Offsets) -> list[str]:
        if not len(rows):
            return []
        if self.block.has_line_texts:
            texts = Text.from_arrow(self.file.read(self.block, LINE_TEXT))[rows]
            if texts.filled().all():
                return texts.to_strings()
        raise NotCachedError(would_recur=True)

    def first_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._own(list(filter(None, [self.file.notable.first])), counted)

    def last_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._own(self.file.notable.last(), counted)

    def breaks(self, counted: RowNumbers) -> list[NotableRecord]:
        return self._own(self.file.notable.breaks, counted)

    def suspect_count(self) -> int:
        return self.block.suspects

    def suspects(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._own(self.file.notable.suspects, counted)

    def sure_totals(self, counted: RowNumbers) -> list[NotableRecord]:
        forms = (self._own(records_from_json(form), counted) for form in self.block.totals)
        firsts = (next((row for row in form if row.counted), None) for form in forms)
        return list(filter(None, firsts))

    def _own(self, records: list[NotableRecord], counted: RowNumbers) -> list[NotableRecord]:
        """Return the `records` that lie in this block, each marked by whether the job has counted it."""
        own = [record for record in records if self._has_line(record.line)]
        if counted is None or not own:
            return own
        lines = np.array([record.line for record in own])
        if first := self.block.first_row_line:
            rows = lines - first
        else:
            rows = np.searchsorted(self._row_lines(), lines) if len(counted) else lines
        places = np.searchsorted(counted, rows.clip(0).astype(np.uint32))
        among = counted.take(places, mode="clip") == rows if len(counted) else np.zeros(len(own))
        pairs = zip(own, among.tolist(), strict=True)
        return [record._replace(counted=record.counted and bool(held)) for record, held in pairs]


NO_COLUMN = CachedColumn([])
