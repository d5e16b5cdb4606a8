"""Reads Parquet through Arrow. Only the columns that some job names are read."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError, WrongSettingError, shorten
from tallyflow.formats.batch import SHOWN_TEXT, Batch, RowNumbers
from tallyflow.formats.parquet_types import Conversion, in_usual_layout, meaning_of
from tallyflow.formats.parser import Footer, Header, Literals, Needs, Position, Unparsed
from tallyflow.kernels.codes import Integers, Offsets
from tallyflow.kernels.text import Text
from tallyflow.sources.locations import read_range
from tallyflow.sources.object_ranges import ObjectRanges
from tallyflow.sources.source import Source
from tallyflow.values import arrow_columns
from tallyflow.values.description import Description
from tallyflow.values.types import MIXED, TEXT, ColumnType

MAGIC, ENCRYPTED_MAGIC = b"PAR1", b"PARE"
# Arrow raises the same types for spoilt bytes as for what it does not support, so its words must
# tell. Any others stop the job, since `on_damaged: skip` must never drop an intact file.
SIGNS_OF_DAMAGE = re.compile(
    r"magic bytes not found|file size is \d+ bytes|CRC checksum|Unexpected end of stream"
    r"|Corrupt \w+ compressed data|decompression failed|GZipCodec failed|didn't decompress"
    r"|Invalid page header|thrift: (TProtocolException: Invalid data|don't know|invalid TType)"
    r"|thrift: Variable-length int|rows, and says"
)
BATCH_ROWS = 1 << 18
BATCH_BYTES = 16 << 20
SAMPLE_ROWS = 50_000
SMALL_DICTIONARY = 16 << 10  # stored bytes; a writer gives up on one long after this
LARGEST_MEMBER = 1 << 30
LARGEST_REQUEST = 8 << 20  # to S3; one for each column may be in memory
LARGEST_SAMPLE_REQUEST = 1 << 20


class ParquetFile:
    """Reads one Parquet file, from a disk, an archive or an object store, as batches of Arrow arrays."""

    def __init__(self, source: Source, dataset: Dataset) -> None:
        self.source, self.wanted = source, set[str]()
        self.footer: Footer | None = None
        self.ranges: ObjectRanges | None = None
        with self._damage_named():
            self.stored = self._open()
            first_look = pq.ParquetFile(self.stored)
            fields = list(_fields(first_look.schema_arrow))
        own = tuple(name for name, stored in fields if not pa.types.is_struct(stored))
        structs = tuple(name for name, stored in fields if pa.types.is_struct(stored))
        self.metadata, types = first_look.metadata, dict(fields)
        self.names, self.structs = dataset.renamed(own), dataset.renamed(structs)
        every = map(normalize_name, self.structs + self.names)
        self.paths = dict(zip(every, structs + own, strict=True))
        self.numeric = {n for n, path in self.paths.items() if arrow_columns.is_number(types[path])}

        self.description = Description.of(first_look.schema_arrow)
        leaves = (self.metadata.schema.column(n) for n in range(self.metadata.num_columns))
        self.meant = {leaf.path: meant for leaf in leaves if (meant := meaning_of(leaf))}
        self.types = {
            name: stated
            for name, path in self.paths.items()
            if (stated := self._type(path, types[path]))
        }
        self.numeric |= {name for name, column_type in self.types.items() if column_type.plain}
        self.nested = {n for n, path in self.paths.items() if pa.types.is_nested(types[path])}
        if self.description.holds_json:
            self.nested |= {name for name, own in self.types.items() if own in (TEXT, MIXED)}

    def _type(self, path: str, stored: pa.DataType) -> ColumnType | None:
        """Return the type that the file states for a column; None if its values must tell, as with numbers."""
        if path in self.description.types:
            return self.description.types[path]
        return TEXT if arrow_columns.kind_of(stored) == "text" and path not in self.meant else None

    def header(self, needs: Needs) -> Header:
        patterns = {normalize_name(n): formats for n, formats in self.description.patterns.items()}
        header = Header(
            self.names,
            numeric=frozenset(self.numeric),
            types=self.types,
            commas_may_be_decimal=self.description.commas_likely,
            decimal_comma=self.description.decimal_comma,
            patterns=patterns,
            facts=patterns or None,
            has_iso_times=any("iso" in formats for formats in patterns.values()),
            unlisted=self.structs,
            nested=frozenset(self.nested),
        )
        header.refuse_twins(needs, "Mend the file, or `aliases`.")
        named = self.names if needs.all_columns else (*needs.columns, *needs.optional)
        self.wanted |= set(map(normalize_name, named)) & self.paths.keys()
        return header

    def blocks(
        self, header: Header, prefilters: list[Literals], start: Position | None = None
    ) -> Iterator[tuple[Literals, Unparsed]]:
        source, total, done = self.source, self.metadata.num_rows, 0
        paths = {name: path for name, path in self.paths.items() if name in self.wanted}
        with self._damage_named():
            for batch in self._batches(list(paths.values())):
                batch = batch.slice(0, SAMPLE_ROWS - done) if source.sample_size else batch
                yield (), partial(ParquetBatch, batch, paths, self.meant, done)
                done += len(batch)
                source.note_progress(done / max(total, done, 1))
                if source.sample_size and done == SAMPLE_ROWS:
                    source.end_sample()
                    return
            if done != total:
                raise pa.ArrowInvalid(f"it holds {done:,} rows, and says {total:,}")

    def opening(self) -> list[str]:
        return []

    def end(self) -> None:
        return None

    def _open(self) -> pa.NativeFile:
        source = self.source
        if ranges := source.open_ranges():
            self.ranges = ranges
            if not ranges.tail.endswith(MAGIC):
                _require_magic(read_range(source.location, 0, len(MAGIC)))
            return pa.PythonFile(ranges, mode="r")
        raw = source.open_stored()
        _require_magic(raw.peek(len(MAGIC))[: len(MAGIC)])
        if source.file.member and source.file.length > LARGEST_MEMBER:
            raise TallyError("over 1 GB, the limit for Parquet in an archive. Unpack it.")
        # Parquet is read from its end, which an archive does not allow.
        if source.file.member:
            return pa.BufferReader(raw.read())
        return pa.OSFile(os.fsencode(raw.name))

    def _batches(self, paths: list[str]) -> Iterator[pa.RecordBatch]:
        leaves = [self.metadata.schema.column(n) for n in range(self.metadata.num_columns)]
        places = [n for n, leaf in enumerate(leaves) if leaf.path in paths]
        if self.ranges:
            largest = LARGEST_SAMPLE_REQUEST if self.source.sample_size else LARGEST_REQUEST
            self.ranges.expect(self._byte_ranges(paths), largest)
        readers: dict[tuple[str, ...], pq.ParquetFile] = {}  # by what they read as dictionaries
        for group in range(self.metadata.num_row_groups):
            about = self.metadata.row_group(group)
            chunks = [about.column(n) for n in places]
            size = sum(chunk.total_uncompressed_size for chunk in chunks)
            coded = tuple(chunk.path_in_schema for chunk in chunks if _has_few_texts(chunk))
            if coded not in readers:
                readers[coded] = pq.ParquetFile(
                    self.stored,
                    metadata=self.metadata,
                    read_dictionary=coded,
                    buffer_size=1 << 20,
                    pre_buffer=False,
                    coerce_int96_timestamp_unit="us",
                    page_checksum_verification=True,
                )
            rows = min(BATCH_ROWS, 1 + BATCH_BYTES * about.num_rows // (size + 1))
            yield from readers[coded].iter_batches(rows, [group], paths, use_threads=False)

    def _byte_ranges(self, paths: list[str]) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each chunk of these columns, and of those nested in them."""
        starts, schema = tuple(f"{path}." for path in paths), self.metadata.schema
        places = [n for n in range(len(schema)) if f"{schema.column(n).path}.".startswith(starts)]
        for group in range(self.metadata.num_row_groups):
            for chunk in map(self.metadata.row_group(group).column, places):
                start = chunk.data_page_offset
                if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
                    start = chunk.dictionary_page_offset
                yield start, start + chunk.total_compressed_size

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        with self.source.explaining_damage():
            try:
                yield
            except (pa.ArrowException, OSError, UnicodeError) as error:
                if self.ranges and self.ranges.fault:
                    raise self.ranges.fault from None
                if getattr(error, "errno", None) or isinstance(error, MemoryError):
                    raise
                problem = shorten(" ".join(str(error).split()), 120)
                if SIGNS_OF_DAMAGE.search(str(error)):
                    raise DamagedError(
                        f"truncated or corrupt Parquet data ({problem}). Fetch the file again."
                    ) from None
                raise TallyError(
                    f"PyArrow cannot read this Parquet file ({problem}). If Spark or DuckDB can, "
                    "write it anew with them; else fetch it again, or leave it out with `exclude`."
                ) from None


def _require_magic(magic: bytes) -> None:
    if magic == ENCRYPTED_MAGIC:
        raise TallyError("an encrypted Parquet file. Decrypt it, or leave it out with `exclude`.")
    if magic != MAGIC:
        raise WrongSettingError("not a Parquet file. Check the dataset's `format`, or exclude it.")


def _has_few_texts(chunk: pq.ColumnChunkMetaData) -> bool:
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    return bool(0 < chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY)


def _fields(
    fields: pa.Schema | pa.StructType, above: str = ""
) -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        yield above + field.name, field.type
        if pa.types.is_struct(field.type):
            yield from _fields(field.type, f"{above}{field.name}.")


class ParquetBatch(Batch):
    """Holds some rows of a Parquet file as Arrow arrays. A row's number stands for its line."""

    def __init__(
        self,
        batch: pa.RecordBatch,
        paths: dict[str, str],
        meant: dict[str, Conversion],
        before: int,
    ) -> None:
        super().__init__()
        self.read, self.before = len(batch), before
        arrays = dict(_flattened(batch.schema.names, batch.columns))
        for path in meant.keys() & arrays.keys():
            arrays[path] = meant[path](arrays[path], path)
        self.arrays = {name: in_usual_layout(arrays[path]) for name, path in paths.items()}

    def __len__(self) -> int:
        return self.read

    def array(self, name: str, rows: RowNumbers) -> pa.Array:
        return self.arrays[name] if rows is None else self.arrays[name].take(rows)

    def column(self, name: str, rows: RowNumbers) -> Text:
        return arrow_columns.as_text(self.array(name, rows))

    def lines(self, rows: Offsets) -> Integers:
        return rows.astype(np.int64) + self.before + 1

    def texts(self, rows: Offsets) -> list[str]:
        columns = {name: self.column(name, rows) for name in self.arrays}
        return [
            shorten(
                ", ".join(f"{name}={cells.shown(n)}" for name, cells in columns.items()), SHOWN_TEXT
            )
            for n in range(len(rows))
        ]


def _flattened(names: list[str], arrays: list[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    for name, array in zip(names, arrays, strict=True):
        yield name, array
        if pa.types.is_struct(array.type):
            yield from _flattened([f"{name}.{field.name}" for field in array.type], array.flatten())


FILE = ParquetFile
