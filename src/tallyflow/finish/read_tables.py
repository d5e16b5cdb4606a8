"""Gives a query what the scan of one of its reads has stored, as a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.finish.stored_parts import StoredCells, projected_names, stored_rows
from tallyflow.finish.table_types import TableTypes
from tallyflow.finish.tables import StoredRows, Table, ViewColumn
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.nodes import Aggregate, Project
from tallyflow.plan.query_plan import Read, stored_column
from tallyflow.plan.sql.sql_types import BOOLEAN, SqlType
from tallyflow.scan.columns import TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.scan.sql_groups import SqlGroups
from tallyflow.scan.stored_cells import has_own_text
from tallyflow.values.cells import Notation
from tallyflow.values.types import TEXT
from tallyflow.wording import setting

StoredColumns = Mapping[str, StoredCells]  # by their names in the query


class ReadTable:
    """Makes the `table` of a read."""

    def __init__(
        self, database: DuckDBPyConnection, read: Read, ledger: Ledger, root: Path, spare: Path
    ) -> None:
        self.database, self.read, self.ledger, self.spare = database, read, ledger, spare
        self.columns, self.table_types = (
            columns_of_scan(ledger.scan, root),
            TableTypes(ledger, root),
        )
        self.types = TypeSource(self.columns, ledger.types)
        self.summed_times: dict[str, SqlType] = {}  # by the names of the states
        if isinstance(read.output, Project):
            self.table = self._projected(read.output)
        else:
            self.table = self._grouped(read.output)

    def _projected(self, output: Project) -> Table:
        listed = projected_names(self.ledger, "listed")
        if output.takes_all and not listed:  # no file has given any
            listed = {normalize_name(name): name for name in self.read.listed}
        self._require_in_every_file(listed)
        further = [name for name in output.named if normalize_name(name) not in listed]
        names = [*listed.values(), *further]
        cells = self._cells({name: Project.stored_name(name) for name in names})
        rows = StoredRows(self.database, self._stored(cells, {}))
        unlisted = map(self.read.spelling, further)
        starless = [name for name in unlisted if output.takes_all or name in self.read.unlisted]
        return Table(self.read.table, rows, list(self._view_columns(cells, rows)), starless)

    def _require_in_every_file(self, listed: dict[str, str]) -> None:
        """Refuse a column that the query names behind a star, and that a file lacks."""
        optional = set(map(normalize_name, self.ledger.dataset.optional))
        required = set(map(normalize_name, self.read.required)).intersection(listed) - optional
        for file, partial in self.ledger.entries if required else ():
            if partial.fault or not partial.counts.read:
                continue
            if lacking := required - set(map(normalize_name, partial.states.facts["listed"])):
                raise TallyError(
                    f"{file.path}: has no column {listed[min(lacking)]!r}. Give its other name in "
                    f"the dataset's `aliases`, or set {setting('optional', [listed[min(lacking)]])}."
                )

    def _grouped(self, output: Aggregate) -> Table:
        """Return one table with rows of states and rows of values. Each aggregate skips the others' NULLs."""
        cells = self._cells({name: f"k{n}" for n, name in enumerate(output.cell_columns())})
        keys = dict(islice(cells.items(), len(output.key_columns())))
        groups = SqlGroups(output, self.columns, self.ledger.scan.zone)
        of_states, *of_values = groups.compiled(self.types, whole=True).queries
        for state, times in of_states.summed_times.items():
            self.summed_times[stored_column(state)] = times
        types, branches = dict(of_states.types), [self._stored(keys, of_states.types)]
        for number, query in enumerate(of_values[: len(output.values)]):
            value, count, repeated = (f"{kind}{number}" for kind in "vnr")
            stored = self._stored(keys, query.types, number + 1)
            counted = (
                f"select * exclude ({count}), sum({count})::bigint as {count} from ({stored}) "
                f"where {value} is not null group by all"
            )
            types |= query.types
            branches.append(counted if output.values[number].is_ordered else stored)
            if number in self.read.repeated:
                types[repeated] = types[value]
                branches.append(
                    f"select * exclude ({value}, {count}, copy), {value} as {repeated} "
                    f"from (select *, unnest(range({count})) as copy from ({counted}))"
                )
        for number in range(len(output.picks)):
            types |= (mark := {f"p{number}": BOOLEAN})
            branches.append(self._stored(cells, mark, len(output.values) + number + 1))
        union = " union all by name ".join(f"({branch})" for branch in branches)
        rows, every_row = StoredRows(self.database, union, "s0"), StoredRows(self.database, union)
        measures = (self._measure(name, sql_type, every_row) for name, sql_type in types.items())
        picked = {name: column for name, column in cells.items() if name not in keys}
        columns = [
            *self._view_columns(keys, rows),
            *self._view_columns(picked, every_row),
            *measures,
        ]
        return Table(self.read.table, rows, columns)

    def _cells(self, stored_names: dict[str, str]) -> StoredColumns:
        cells = {}
        for name, stored_name in stored_names.items():
            ref = self.columns.ref(name)
            column_type, is_written = self.types.type(ref, True), has_own_text(self.columns, ref)
            cells[self.read.spelling(name.strip())] = StoredCells(
                stored_name, column_type, is_written
            )
        return cells

    def _stored(self, cells: StoredColumns, measures: dict[str, SqlType], number: int = 0) -> str:
        """Return the query of a stored table with those cells and those states or values."""
        types = {
            name: sql_type for column in cells.values() for name, sql_type in column.types.items()
        }
        types |= {name: sql_type.name for name, sql_type in measures.items()}
        return stored_rows(self.database, self.ledger, types, self.spare, number)

    def _view_columns(self, cells: StoredColumns, rows: StoredRows) -> Iterator[ViewColumn]:
        for name, column in cells.items():
            column_type = column.column_type
            if column_type.family == "doubtful":
                column_type = replace(TEXT, doubt=column_type.doubt)
            yield ViewColumn(
                name,
                SqlType(column_type.sql),
                column_type,
                self.table_types.notation(name),
                rows,
                column.value_sql,
                None if column_type.sql == "VARCHAR" else column.text_sql,
                self.ledger.strays.get(self.columns.ref(name).key, ""),
            )

    def _measure(self, name: str, sql_type: SqlType, rows: StoredRows) -> ViewColumn:
        """Return a state or a value. It counts as declared, since the scan has judged its order."""
        column_type, dataset = replace(sql_type.column_type(), declared=True), self.ledger.dataset
        notation = Notation(dataset.decimal_mark, dataset.thousands)
        return ViewColumn(stored_column(name), sql_type, column_type, notation, rows, name)
