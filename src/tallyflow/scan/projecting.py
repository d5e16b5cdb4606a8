"""Runs a Project: stores some columns of a file's rows, in order."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.kernels.text import null_mask
from tallyflow.plan.nodes import LINE, KeyedRows, Project
from tallyflow.plan.scan import Scan
from tallyflow.scan.block_sql import column_array, table_of
from tallyflow.scan.columns import Ref
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.parts import PartWriter
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.scan.stored_cells import cell_arrays, stored_column_type
from tallyflow.scan.top_rows import top_rows
from tallyflow.store.partials import Partial
from tallyflow.values.typed_arrays import fixed_array


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, Project)
    return RowCollector(scan, root, partial(Projector, scan.output, scan.zone))


class Projector(Aggregator):
    """Stores one file's columns. Its facts have the file's spelling of the listed and the named columns."""

    def __init__(self, output: Project, zone: str, destination: Destination) -> None:
        self.output, self.zone, self.writer = output, zone, PartWriter(destination)

    def start(self, file: FileColumns, added: list[str]) -> None:
        self.file, self.added = file, {normalize_name(name): name for name in added}
        every = [*file.header.computed, *file.header.columns, *added]
        by_key = {normalize_name(name): name for name in every if self.output.takes_all}
        self.listed = list(by_key.values())
        names = [*self.listed, *self.output.named]
        self.refs = {Project.stored_name(name): self._ref(name) for name in names}

    def _ref(self, name: str) -> Ref:
        columns = self.file.columns
        is_computed = normalize_name(name) in self.file.header.computed
        if self.output.as_written and self.output.takes_all and not is_computed:
            return columns.ref_of_own(name)
        return columns.ref(name)

    def resume(self, earlier: Partial) -> None:
        self.writer.resume(earlier)

    def add(self, turn: int, rows: Selection) -> None:
        if not self.output.as_written:
            rows.prepare(self.refs.values())
        for name in self.output.key:
            self._reject_empty_cells(rows, name)
        if isinstance(self.output, KeyedRows) and rows.rejected_lines:
            rejected = fixed_array(pa.int64(), np.concatenate(rows.rejected_lines))
            self.writer.add(table_of({LINE: rejected}, len(rejected)), 1, turn)
        arrays: dict[str, pa.Array] = {}
        if self.output.is_placed and len(rows):
            arrays[LINE] = fixed_array(pa.int64(), rows.lines())
        top = self.output.top
        chosen = top_rows(rows, top, self.zone, not turn) if top and len(rows) else None
        for name, ref in self.refs.items() if len(rows) else ():
            if self.output.as_written:
                arrays |= self._as_written(rows, ref, name)
            else:
                arrays |= cell_arrays(rows, ref, name, self.zone, chosen)
        self.writer.add(table_of(arrays, len(rows)), turn=turn)

    def _reject_empty_cells(self, rows: Selection, name: str) -> None:
        if not len(rows):
            return
        ref = self.refs[Project.stored_name(name)]
        if (column_type := stored_column_type(rows, ref)).is_text:
            is_empty = ~rows.text(ref).filled()
        else:
            is_empty = null_mask(column_array(rows, ref, "value", column_type, self.zone))
        if is_empty.any():
            rows.reject(is_empty, name, rows.text(ref), "is no value, and a key needs one")

    def _as_written(self, rows: Selection, ref: Ref, name: str) -> dict[str, pa.Array]:
        if ref.name in self.file.header.computed:
            return {name: fixed_array(pa.timestamp("us", "UTC"), rows.times(ref) >> 1)}
        return {name: rows.written(ref).to_arrow()}

    def finish(self, partial: Partial) -> None:
        self.writer.finish(partial)
        spelling = self.file.offered | self.added
        named = [spelling.get(normalize_name(name), name) for name in self.output.named]
        partial.states.facts |= {"listed": self.listed, "named": named}
