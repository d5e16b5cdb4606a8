"""Finishes a rows job: table.parquet has the values, and its other files the cells as written."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.rows import Rows
from tallyflow.finish.database import batch_rows, batches_of, finishing
from tallyflow.finish.stored_parts import projected_names, stored_rows
from tallyflow.finish.table_types import TableTypes
from tallyflow.kernels.codes import NO_TIME
from tallyflow.kernels.text import Text
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Merging
from tallyflow.plan.nodes import Project
from tallyflow.scan.parquet_parts import DICTIONARY_BYTES
from tallyflow.values.cells import Cells
from tallyflow.values.numbers import NumberReader
from tallyflow.values.spelling import with_places
from tallyflow.values.typed_arrays import typed_array
from tallyflow.values.types import CLOCKS, NUMERIC, TEMPORAL


def finish_rows(job: Rows, merging: Merging, cells_path: Path) -> None:
    """Write the table, and at `cells_path` its text, which other jobs read."""
    ledger, types = merging.ledger, TableTypes(merging.ledger, merging.root)
    traits, names = ledger.dataset.traits, _names(job, ledger)
    written = [
        name for name in names if not (traits.has_own_time and normalize_name(name) == "time")
    ]
    stored = {Project.stored_name(n): "VARCHAR" if n in written else "TIMESTAMPTZ" for n in names}
    at_once = batch_rows(ledger, len(names))
    zoned, metadata = pa.timestamp("us", job.timezone), types.description(written).metadata()
    schema = pa.schema([(n, pa.string() if n in written else zoned) for n in names], metadata)
    with (
        finishing(merging, job.timezone) as (database, spare),
        pq.ParquetWriter(
            cells_path, schema, compression="lz4", dictionary_pagesize_limit=DICTIONARY_BYTES
        ) as cells_file,
    ):
        rows = stored_rows(database, ledger, stored, spare)
        typed = {name: TypedColumn(name, types) for name in written}
        typed = {name: column for name, column in typed.items() if column.is_typed}
        # A table of one batch is read once, since on a wide one the query itself is the cost.
        is_small = sum(partial.counts.matched for partial in ledger.good) <= at_once
        held = list(batches_of(database, rows, at_once)) if is_small else []
        if typed:
            query = f"select {', '.join(map(Project.stored_name, typed))} from ({rows})"
            for batch in held or batches_of(database, query, at_once):
                for name, column in typed.items():
                    column.check(Text.from_arrow(batch[Project.stored_name(name)]))
        typed = {name: column for name, column in typed.items() if column.is_typed}
        merging.table.describe(types.description(n for n in written if n not in typed))
        for batch in held or batches_of(database, rows, at_once):
            cells, values = dict(zip(names, batch.columns, strict=True)), {}
            for name in written:
                text = with_places(Text.from_arrow(cells[name]), types.computed_places(name))
                cells[name] = text.to_arrow(normalize_name(name) not in traits.never_null)
                if name in typed:
                    values[name] = typed[name].values(text, job.timezone)
            cells_file.write_table(pa.Table.from_arrays(list(cells.values()), schema=schema))
            table = pa.Table.from_arrays(list((cells | values).values()), names)
            merging.table.write(table, {name: cells[name] for name in typed})


def _names(job: Rows, ledger: Ledger) -> list[str]:
    """Return the table's columns. The job's spelling of a name wins over a file's."""
    dataset, traits = ledger.dataset, ledger.dataset.traits
    known = [
        *(["time"] if traits.has_own_time else []),
        *(dataset.columns or (() if dataset.pattern else traits.columns)),
    ]
    listed = projected_names(ledger, "listed").values()
    spelling = _by_normalized_name(
        [*job.select, *job.named_columns(), *listed, *known, *dataset.derive]
    )
    every = [*known, *listed, *dataset.derive] if job.takes_all() else []
    wanted = [*job.select, *every] or job.named_columns() or ["row"]
    return [spelling.get(key, name) for key, name in _by_normalized_name(wanted).items()]


def _by_normalized_name(names: Iterable[str]) -> dict[str, str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(normalize_name(name), name)
    return first


class TypedColumn:
    """Reads a column's cells in its settled type. It stays text if its values would lose something."""

    def __init__(self, name: str, types: TableTypes) -> None:
        self.type, self.notation = types.of(name), types.notation(name)
        self.reader: NumberReader = self.notation.number_reader(name)
        self.name, self.has_decimal_comma = name, bool(types.ledger.decimal_comma()[1])
        is_rounded = self.type.kind == "float" and not self.type.plain
        self.is_typed = not (self.type.is_text or self.type.doubt or is_rounded)

    def check(self, text: Text) -> None:
        """Give up the type if a cell does not fit, is in doubt, has another currency, or lacks a zone."""
        if self.type.kind == "float" or not self.is_typed:
            return
        if self.type.kind in NUMERIC:
            reader = self.reader
            _, unfit = reader.read(text)
            is_in_doubt = reader.doubt or (reader.maybe_thousands and self.has_decimal_comma)
            self.is_typed = not is_in_doubt and len(reader.example_by_currency) < 2
        elif self.type.kind in TEMPORAL:
            times, unfit, *_ = Cells.of(text, self.name, self.notation).times()
            has_clocks = (times[times != NO_TIME] & 1).any()
            self.is_typed = not (self.type.kind == "timestamptz" and has_clocks)
        elif self.type.kind in CLOCKS:
            unfit = Cells.of(text, self.name, self.notation).clocks().bad
        else:
            unfit = Cells.of(text, self.name, self.notation).truths()[2]
        self.is_typed &= unfit is None or not unfit.any()

    def values(self, text: Text, zone: str) -> pa.Array:
        values = typed_array(Cells.of(text, self.name, self.notation), self.type, zone)
        is_zoned = self.type.kind == "timestamptz"
        return values.view(pa.timestamp(values.type.unit, zone)) if is_zoned else values
