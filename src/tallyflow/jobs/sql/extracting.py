"""Stores the columns that a query uses, typed, with the text of those that are written otherwise."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.jobs.sql.outputs import Extract
from tallyflow.jobs.sql.parts import load_table, save_table
from tallyflow.jobs.sql.spelling import is_spelt_as
from tallyflow.plan.sql.tables import written_name
from tallyflow.scan.block_sql import BlockTypeSource, column_array
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.store.partials import SMALL_PART, Part, Partial
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import TEXT

NO_COLUMN = "(row)"  # Parquet needs one to count the rows


def places_name(name: str) -> str:
    """Return the name of the column that has a part's own decimal places."""
    return f"{name} (places)"


def is_worked_out(columns: Columns, ref: Ref) -> bool:
    """Tell whether a column has no text but that of its values."""
    if ref.is_added:
        is_reread = ref.is_time or columns.declared_kind(ref)
        return columns.added[ref.name].is_computed and not is_reread
    return ref.is_time and columns.dataset.traits.has_own_time


class ExtractAggregator(Aggregator):
    """Each block becomes a part. The partial's facts are the columns that `*` gives."""

    def __init__(self, output: Extract, zone: str, destination: Destination) -> None:
        self.output, self.zone, self.destination = output, zone, destination
        self.parts: dict[int, Part] = {}

    def start(self, file: FileColumns, added: list[str]) -> None:
        every = [*file.header.computed, *file.header.columns, *added] * self.output.takes_all
        self.listed = list({normalize_name(name): name for name in every}.values())
        names = [*self.listed, *self.output.named]
        self.refs = {normalize_name(name): file.columns.ref(name) for name in names}

    def resume(self, earlier: Partial) -> None:
        self.parts = dict(enumerate(earlier.states.parts, -len(earlier.states.parts)))

    def add(self, turn: int, rows: Selection) -> None:
        rows.prepare(self.refs.values())
        if not len(rows):
            return
        arrays = {NO_COLUMN: pa.nulls(len(rows), pa.int8())}
        for name, ref in self.refs.items():
            arrays |= self._arrays(rows, name, ref)
        table = pa.Table.from_arrays(list(arrays.values()), list(arrays))
        self.parts[turn] = save_table(table, self.destination)

    def _arrays(self, rows: Selection, name: str, ref: Ref) -> dict[str, pa.Array]:
        has_own_text = not is_worked_out(rows.columns, ref)
        stays_text = has_own_text and rows.types.is_in_doubt(ref)
        found = TEXT if stays_text else BlockTypeSource(rows).type(ref, whole=False)
        if found.is_text or (ref.is_added and not has_own_text and not found.is_exact_number):
            return {name: column_array(rows, ref, "text", found, self.zone)}
        values = column_array(rows, ref, "value", found, self.zone)
        if not has_own_text:
            return {name: values}
        text = column_array(rows, ref, "text", found, self.zone)
        if is_spelt_as(values, found, text):
            text = pa.nulls(len(text), text.type)
        places = _constant(found.places, len(rows))
        return {name: values, written_name(name): text, places_name(name): places}

    def finish(self, partial: Partial) -> None:
        new_turns = [turn for turn in self.parts if turn >= 0]
        if new_turns and -1 in self.parts and self.parts[-1].size < SMALL_PART:
            self._join_with_the_earlier(min(new_turns))
        partial.states.facts = self.listed
        partial.states.parts = [self.parts[turn] for turn in sorted(self.parts)]

    def _join_with_the_earlier(self, turn: int) -> None:
        """Make one part of the last from before the file grew and that of `turn`, if their types allow."""
        tables = [load_table(self.parts[each], self.destination) for each in (-1, turn)]
        with suppress(pa.ArrowException):
            if tables[0].column_names == tables[1].column_names:
                joined = pa.concat_tables(tables, promote_options="permissive")
                self.parts[turn] = save_table(joined, self.destination)
                del self.parts[-1]


def _constant(value: int, rows: int) -> pa.Array:
    return fixed_array(pa.int8(), np.full(rows, min(value, 127), np.int8))
