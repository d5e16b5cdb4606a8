"""Stores a file's Arrow tables in its partial: as Parquet parts, or inline if they are small."""

import base64
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from isal import isal_zlib

from tallyflow.scan.parquet_parts import GrowingPart, as_parquet
from tallyflow.scan.sink import Destination
from tallyflow.store.partials import SMALL_PART, Part, Partial, States
from tallyflow.values.types import DIGITS

KEPT_AS_THEY_ARE = re.compile(
    r"BOOLEAN|DOUBLE|FLOAT|DATE|TIMESTAMP((TZ)?(_NS)?| WITH TIME ZONE)|DECIMAL\(\d+, ?\d+\)"
)
HELD_BYTES = 4 << 20
MOST_HELD = 8  # times as many, while an earlier block is awaited or another thread writes
LARGEST_PART = 256 << 20  # a Dask worker sends each at once
INLINE_BYTES = 16_000  # before they are compressed


def stored_type(sql_type: str) -> str:
    """Return the DuckDB type in which Parquet holds such values whole. DuckDB casts it back."""
    if sql_type in ("HUGEINT", "UBIGINT"):
        return f"DECIMAL({DIGITS},0)"
    if sql_type.removeprefix("U") in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT"):
        return "BIGINT"
    return sql_type if KEPT_AS_THEY_ARE.fullmatch(sql_type) else "VARCHAR"


def joined(tables: list[pa.Table]) -> list[pa.Table]:
    """Join tables end to end: into one, unless no decimal type holds the numbers of all."""
    if len(tables) < 2:
        return tables
    runs = [pa.concat_tables(run) for _, run in groupby(tables, lambda table: table.schema)]
    types: dict[str, pa.DataType] = {}
    for column in (column for run in runs for column in run.schema):
        known = types.setdefault(column.name, column.type)
        if known != column.type and any(map(pa.types.is_decimal, (known, column.type))):
            places = max(getattr(known, "scale", 0), getattr(column.type, "scale", 0))
            types[column.name] = pa.decimal128(DIGITS, places)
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


class TablePiece(NamedTuple):
    """Holds some rows of a stored table, as a part or not yet."""

    number: int
    turn: int
    rows: Part | pa.Table

    def held_bytes(self) -> int:
        return 0 if isinstance(self.rows, Part) else int(self.rows.get_total_buffer_size())


@dataclass
class Stretch:
    """Holds the parts that are being written of one table's consecutive turns."""

    number: int
    first_turn: int
    last_turn: int
    parts: list[GrowingPart] = field(default_factory=list)

    def goes_on_with(self, piece: TablePiece) -> bool:
        return piece.number == self.number and piece.turn - self.last_turn in (0, 1)


class PartWriter:
    """Stores the rows of some numbered tables. Their pieces may differ in columns and in places.

    `combine` shrinks the last rows from before the file grew together with the new ones.
    """

    def __init__(
        self, destination: Destination, combine: Callable[[pa.Table], pa.Table] | None = None
    ) -> None:
        self.destination, self.combine, self.lock = destination, combine, threading.Lock()
        self.reopened: list[TablePiece] = []
        self.saved: list[TablePiece] = []
        self.held: list[TablePiece] = []
        self.held_bytes = 0
        self.stretches: list[Stretch] = []
        self._writing = threading.Lock()

    def resume(self, earlier: Partial) -> None:
        """Take over the earlier parts. Each table's last, if small, is written anew with its new rows."""
        stored = list(stored_pieces(earlier.states))
        pieces = [
            TablePiece(number, turn, rows)
            for turn, (number, rows) in enumerate(stored, -len(stored))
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
            self.held.append(TablePiece(number, turn, table))
            self.held_bytes += table.get_total_buffer_size()
            is_pressed = self.held_bytes > MOST_HELD * HELD_BYTES
            if self.held_bytes < HELD_BYTES or self.destination.is_sample:
                return
        if self._writing.acquire(blocking=is_pressed):
            try:
                self._write_held(leaves_gaps=is_pressed)
            finally:
                self._writing.release()

    def _write_held(self, leaves_gaps: bool) -> None:
        """Append the held rows to their parts. Rows after a missing turn wait, unless `leaves_gaps`."""
        due: dict[int, list[pa.Table]] = {}  # by the place of their stretch
        with self.lock:
            held, self.held = sorted(self.held, key=_position), []
            for piece in held:
                places = (n for n, own in enumerate(self.stretches) if own.goes_on_with(piece))
                if (place := next(places, None)) is None:
                    if piece.turn and not leaves_gaps:
                        self.held.append(piece)
                        continue
                    place = len(self.stretches)
                    self.stretches.append(Stretch(piece.number, piece.turn, piece.turn))
                self.stretches[place].last_turn = piece.turn
                due.setdefault(place, []).append(piece.rows)
            self.held_bytes = sum(map(TablePiece.held_bytes, self.held))
        for place, tables in due.items():
            for table in joined([table for table in tables if len(table)]):
                self._append(self.stretches[place].parts, table)

    def _append(self, parts: list[GrowingPart], table: pa.Table) -> None:
        """Append to the last part if its columns can hold the table's, and else start another."""
        if parts and parts[-1].schema != table.schema:
            nothing = [pa.nulls(0, column.type) for column in parts[-1].schema]
            table = joined([pa.Table.from_arrays(nothing, schema=parts[-1].schema), table])[-1]
        if not parts or parts[-1].schema != table.schema or parts[-1].draft.size > LARGEST_PART:
            draft = self.destination.store.draft_part(self.destination.partial.name)
            parts.append(GrowingPart(draft, table))
        parts[-1].append(table)

    def finish(self, partial: Partial) -> None:
        """Write what is left. The partial's facts become a mapping, to which others may add."""
        if self.stretches:
            self._write_held(leaves_gaps=True)
        for own in self.stretches:
            self.saved += (
                TablePiece(own.number, own.first_turn, part.close()) for part in own.parts
            )
        pieces, stored = (
            sorted([*self.saved, *self.reopened, *self.held], key=_position),
            list[TablePiece](),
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

    def _joined(self, run: list[TablePiece]) -> list[TablePiece]:
        tables = joined([piece.rows for piece in run if len(piece.rows)])
        if self.combine and run[0].turn < 0 <= run[-1].turn:
            tables = list(map(self.combine, tables))
        return [run[0]._replace(rows=table) for table in tables]

    def _save(self, piece: TablePiece) -> TablePiece:
        if isinstance(piece.rows, Part):
            return piece
        store, draft_name = self.destination.store, self.destination.partial.name
        part = store.save_part(draft_name, len(piece.rows), as_parquet(piece.rows))
        return piece._replace(rows=part)


def _position(piece: TablePiece) -> tuple[int, int]:
    return piece.number, piece.turn
