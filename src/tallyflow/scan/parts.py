"""Stores a file's Arrow tables in its partial: as Parquet parts, or inline if they are small."""

import base64
import re
import threading
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from isal import isal_zlib

from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.scan.sink import Destination
from tallyflow.store.partials import SMALL_PART, Part, Partial, States
from tallyflow.values.types import DIGITS, NARROW_DIGITS

KEPT_AS_THEY_ARE = re.compile(
    r"BOOLEAN|DOUBLE|FLOAT|DATE|TIMESTAMP((TZ)?(_NS)?| WITH TIME ZONE)|DECIMAL\(\d+, ?\d+\)"
)
DICTIONARY_BYTES = 1 << 19  # soon given up on, for a column whose values all differ
FEW_ROWS, PROBED_ROWS = 100, 5000
HELD_BYTES = 4 << 20
ROW_GROUP_BYTES = (
    16 << 20
)  # DuckDB holds all of a group's long cells at once, and cannot spill them
ROW_GROUP_ROWS = 1 << 20
INLINE_BYTES = 16_000  # before they are compressed


def stored_type(sql_type: str) -> str:
    """Return the DuckDB type in which Parquet holds such values whole. DuckDB casts it back."""
    if sql_type in ("HUGEINT", "UBIGINT"):
        return f"DECIMAL({DIGITS},0)"
    if sql_type.removeprefix("U") in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT"):
        return "BIGINT"
    return sql_type if KEPT_AS_THEY_ARE.fullmatch(sql_type) else "VARCHAR"


def as_parquet(table: pa.Table) -> memoryview:
    """Return the content of a part."""
    import pyarrow.parquet as pq

    content = pa.BufferOutputStream()
    repeating = [name for name in table.column_names if _may_repeat(table[name])]
    # Packed by their differences, whole numbers are smaller than compressed, and quicker both ways.
    whole = [field.name for field in table.schema if _is_stored_whole(field.type)]
    fitting_rows = len(table) * ROW_GROUP_BYTES // (table.get_total_buffer_size() + 1)
    pq.write_table(
        table,
        content,
        row_group_size=max(1, min(fitting_rows, ROW_GROUP_ROWS)),
        compression={name: "none" if name in whole else "lz4" for name in table.column_names},
        column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        use_dictionary=repeating,
        dictionary_pagesize_limit=DICTIONARY_BYTES,
        write_statistics=False,
        store_schema=False,
        store_decimal_as_integer=True,
    )
    return memoryview(content.getvalue())


def _is_stored_whole(kind: pa.DataType) -> bool:
    if pa.types.is_decimal(kind):
        return bool(kind.precision <= NARROW_DIGITS)
    return bool(kind in (pa.int64(), pa.date32()) or pa.types.is_timestamp(kind))


def _may_repeat(column: pa.ChunkedArray) -> bool:
    """Tell whether a dictionary is worth a try."""
    if len(column) < FEW_ROWS or column.type != pa.string():
        return False
    probed = Text.from_arrow(column[:PROBED_ROWS].combine_chunks())
    return Groups.of(probed).count < 0.99 * len(probed)


def joined(tables: list[pa.Table]) -> list[pa.Table]:
    """Join tables end to end: into one, unless no decimal type holds the numbers of all."""
    if len(tables) < 2:
        return tables
    runs = [pa.concat_tables(run) for _, run in groupby(tables, lambda table: table.schema)]
    types: dict[str, pa.DataType] = {}
    for field in (field for run in runs for field in run.schema):
        known = types.setdefault(field.name, field.type)
        if known != field.type and any(map(pa.types.is_decimal, (known, field.type))):
            places = max(getattr(known, "scale", 0), getattr(field.type, "scale", 0))
            types[field.name] = pa.decimal128(DIGITS, places)
    decimals = {name: wide for name, wide in types.items() if pa.types.is_decimal(wide)}

    def widened(run: pa.Table) -> pa.Table:
        schema = pa.schema((f.name, decimals.get(f.name, f.type)) for f in run.schema)
        return run if schema == run.schema else run.cast(schema)

    try:
        return [pa.concat_tables(map(widened, runs), promote_options="permissive")]
    except pa.ArrowException:
        return runs


def stored_pieces(states: States) -> Iterable[tuple[int, Part | pa.Table]]:
    """Yield what a `PartWriter` has stored, in order, each with the number of its table."""
    numbers = iter(states.facts["tables"])
    for part in states.parts:
        yield next(numbers), part
    if states.inline:
        streams = pa.BufferReader(isal_zlib.decompress(base64.b64decode(states.inline)))
        for number in numbers:
            yield number, pa.ipc.open_stream(streams).read_all()


class Piece(NamedTuple):
    """Holds some rows of a stored table, as a part or not yet."""

    number: int
    turn: int
    rows: Part | pa.Table


class PartWriter:
    """Stores the rows of some numbered tables. Their pieces may differ in columns and in places.

    `combine` shrinks the last rows from before the file grew together with the new ones.
    """

    def __init__(
        self, destination: Destination, combine: Callable[[pa.Table], pa.Table] | None = None
    ) -> None:
        self.destination, self.combine, self.lock = destination, combine, threading.Lock()
        self.reopened: list[Piece] = []
        self.saved: list[Piece] = []
        self.held: list[Piece] = []
        self.held_bytes = 0

    def resume(self, earlier: Partial) -> None:
        """Take over the earlier parts. Each table's last, if small, is written anew with its new rows."""
        stored = list(stored_pieces(earlier.states))
        pieces = [
            Piece(number, turn, rows) for turn, (number, rows) in enumerate(stored, -len(stored))
        ]
        last_turns = {piece.number: piece.turn for piece in pieces}
        for piece in pieces:
            if not isinstance(piece.rows, Part):
                self.reopened.append(piece)
            elif piece.turn == last_turns[piece.number] and piece.rows.size < SMALL_PART:
                self.reopened.append(piece._replace(rows=self._load(piece.rows)))
            else:
                self.saved.append(piece)

    def _load(self, part: Part) -> pa.Table:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.destination.store.folder / part.name) as file:
            return file.read(use_threads=False)

    def add(self, table: pa.Table, number: int = 0, turn: int = 0) -> None:
        """Add rows to a table, from any thread. Only those of adjacent turns can share a part."""
        with self.lock:
            self.held.append(Piece(number, turn, table))
            self.held_bytes += table.get_total_buffer_size()
            if self.held_bytes < HELD_BYTES or self.destination.is_sample:
                return
            held, self.held, self.held_bytes = self.held, [], 0
        runs: list[list[Piece]] = []
        for piece in sorted(held, key=_position):
            last = runs[-1][-1] if runs else None
            if not last or last.number != piece.number or piece.turn > last.turn + 1:
                runs.append([])
            runs[-1].append(piece)
        self.saved += [self._save(piece) for run in runs for piece in self._joined(run)]

    def finish(self, partial: Partial) -> None:
        """Write what is left. The partial's facts become a mapping, to which others may add."""
        pieces, stored = (
            sorted([*self.saved, *self.reopened, *self.held], key=_position),
            list[Piece](),
        )
        for (_, is_saved), run in groupby(pieces, lambda p: (p.number, isinstance(p.rows, Part))):
            alike = list(run)
            stored += alike if is_saved else self._joined(alike)
        tables = [piece.rows for piece in stored if not isinstance(piece.rows, Part)]
        if self.saved or sum(table.get_total_buffer_size() for table in tables) > INLINE_BYTES:
            partial.states.parts = [self._save(piece).rows for piece in stored]
        elif tables:
            streams = pa.BufferOutputStream()
            for table in tables:
                with pa.ipc.new_stream(streams, table.schema) as stream:
                    stream.write_table(table.combine_chunks())
            compressed = isal_zlib.compress(streams.getvalue(), 1)
            partial.states.inline = base64.b64encode(compressed).decode()
        partial.states.facts = {"tables": [piece.number for piece in stored]}

    def _joined(self, run: list[Piece]) -> list[Piece]:
        tables = joined([piece.rows for piece in run if len(piece.rows)])
        if self.combine and run[0].turn < 0 <= run[-1].turn:
            tables = list(map(self.combine, tables))
        return [run[0]._replace(rows=table) for table in tables]

    def _save(self, piece: Piece) -> Piece:
        if isinstance(piece.rows, Part):
            return piece
        store, draft_name = self.destination.store, self.destination.partial.name
        part = store.save_part(draft_name, len(piece.rows), as_parquet(piece.rows))
        return piece._replace(rows=part)


def _position(piece: Piece) -> tuple[int, int]:
    return piece.number, piece.turn
