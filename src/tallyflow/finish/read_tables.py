"""Gives a query what the scan of one of its reads has stored, as a table."""

from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.finish.stored_parts import StoredCells, projected_names, stored_rows
from tallyflow.finish.tables import StoredRows, Table, ViewColumn
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.aggregates import MEAN
from tallyflow.plan.nodes import Aggregate, Project
from tallyflow.plan.query_plan import Read, stored_column
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.sql_types import DATE, INTERVAL, ZONED, SqlType
from tallyflow.plan.sql.tree import Node, build
from tallyflow.scan.columns import TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.scan.sql_groups import SqlGroups
from tallyflow.scan.stored_cells import has_own_text
from tallyflow.values.cells import Notation
from tallyflow.values.times import with_iso
from tallyflow.values.types import TEXT

FROM_EPOCH = {
    "DATE": "make_timestamp_ns(n)",
    "INTERVAL": "make_timestamp(n) - make_timestamp(0)",
    "TIME": "make_timestamp(n)::time",
    **dict.fromkeys(ZONED, "make_timestamptz(n)"),
}
# The mean of `b` times that add up to `a` microseconds, rounded as DuckDB rounds it.
MEAN_TIME = "sum(a) // sum(b) + (sum(a) % sum(b) > sum(b) // 2)::integer"
MEAN_DATE = MEAN_TIME.replace("sum(a)", "(sum(a) * 1000)")  # in nanoseconds


class ReadTable:
    def __init__(
        self, database: DuckDBPyConnection, read: Read, ledger: Ledger, root: Path, spare: Path
    ) -> None:
        self.database, self.read, self.ledger, self.spare = database, read, ledger, spare
        self.columns = columns_of_scan(ledger.scan, root)
        self.types = TypeSource(self.columns, ledger.types)
        self.summed_times: dict[str, SqlType] = {}  # by the names of the states
        output = read.output
        self.table = (
            self._projected(output) if isinstance(output, Project) else self._grouped(output)
        )

    def _projected(self, output: Project) -> Table:
        listed, named = (projected_names(self.ledger, which) for which in ("listed", "named"))
        known = self.read.listed if output.takes_all and not self.ledger.good else ()
        names = {normalize_name(name): name for name in (*known, *output.named)}
        names = listed | {
            key: named.get(key, name) for key, name in names.items() if key not in listed
        }
        self._require_in_every_file(listed)
        cells = {
            self.read.spelling(n.strip()): self._cells(n, Project.stored_name(n))
            for n in names.values()
        }
        types = {
            name: sql_type for stored in cells.values() for name, sql_type in stored.types.items()
        }
        rows = StoredRows(self.database, stored_rows(self.database, self.ledger, types, self.spare))
        unlisted = [
            name
            for name in self.read.unlisted
            if name in cells and normalize_name(name) not in listed
        ]
        return Table(
            self.read.table, rows, [self._column(*named, rows) for named in cells.items()], unlisted
        )

    def _require_in_every_file(self, listed: dict[str, str]) -> None:
        """Refuse a column that the query names behind a star, and that a file lacks."""
        optional = set(map(normalize_name, self.ledger.dataset.optional))
        required = set(map(normalize_name, self.read.required)).intersection(listed) - optional
        for file, partial in self.ledger.entries if required else ():
            if partial.counts.read and not (partial.fault or self.read.is_open):
                for key in sorted(
                    required - set(map(normalize_name, partial.states.facts["listed"]))
                ):
                    raise TallyError(
                        f"{file.path}: has no column {listed[key]!r}. Give its other name in the "
                        "dataset's aliases, or list it in optional."
                    )

    def _grouped(self, output: Aggregate) -> Table:
        """Return one table with rows of states and rows of values. Each aggregate skips the others' NULLs."""
        names = output.key_columns()
        keys = {
            self.read.spelling(name): self._cells(name, f"k{n}") for n, name in enumerate(names)
        }
        key_types = {
            name: sql_type for cells in keys.values() for name, sql_type in cells.types.items()
        }
        groups = SqlGroups(output, self.columns, self.ledger.scan.zone)
        queries = groups.compiled(self.types, whole=True).queries
        self.summed_times = {
            stored_column(name): of for name, of in queries[0].summed_times.items()
        }
        types, branches = dict[str, SqlType](), list[str]()
        for number, query in enumerate(queries):
            own = key_types | {name: sql_type.name for name, sql_type in query.types.items()}
            stored = stored_rows(self.database, self.ledger, own, self.spare, number)
            types |= query.types
            if not number:
                branches.append(stored)
                continue
            value, count, repeated = (f"{kind}{number - 1}" for kind in "vnr")
            counted = f"select * exclude ({count}), sum({count})::bigint as {count} from ({stored})"
            counted += f" where {value} is not null group by all"
            is_ranked = output.values[number - 1].is_ordered
            branches.append(counted if is_ranked else stored)
            if number - 1 in self.read.repeated:
                types[repeated] = types[value]
                items = ", ".join([*key_types, f"{value} as {repeated}"])
                branches.append(
                    f"select {items} from (select *, unnest(range({count})) from ({counted}))"
                )
        rows = StoredRows(
            self.database, " union all by name ".join(f"({b})" for b in branches), "s0"
        )
        every_row, dataset = replace(rows, count_sql="1"), self.ledger.dataset
        notation = Notation(dataset.decimal_mark, dataset.thousands)
        # The scan has judged the order of their text.
        measures = [
            ViewColumn(
                stored_column(name),
                of,
                replace(of.column_type(), declared=True),
                notation,
                every_row,
                name,
            )
            for name, of in types.items()
        ]
        return Table(
            self.read.table, rows, [*(self._column(*key, rows) for key in keys.items()), *measures]
        )

    def _cells(self, name: str, stored_name: str) -> StoredCells:
        ref = self.columns.ref(name)
        return StoredCells(
            stored_name, self.types.type(ref, whole=True), has_own_text(self.columns, ref)
        )

    def _column(self, name: str, cells: StoredCells, rows: StoredRows) -> ViewColumn:
        column_type, dataset = cells.column_type, self.ledger.dataset
        if column_type.family == "doubtful":
            column_type = replace(TEXT, doubt=column_type.doubt)
        commas_likely = any(partial.columns.commas_likely for partial in self.ledger.good)
        patterns = self.columns.patterns(self.columns.ref(name))
        patterns = with_iso(patterns) if dataset.traits.binary else patterns
        notation = Notation(dataset.decimal_mark, dataset.thousands, commas_likely, patterns)
        written = None if column_type.sql == "VARCHAR" else cells.text_sql
        return ViewColumn(
            name,
            SqlType(column_type.sql),
            column_type,
            notation,
            rows,
            cells.value_sql,
            written,
            self.ledger.stray(self.columns.ref(name).key),
        )

    def with_means(self, select: Node) -> Node:
        """Return the read's SELECT with each mean spelt out. One of times is worked out in microseconds."""

        def spelt(node: Node) -> Node:
            name = tree.function_name(node)
            if name not in (MEAN, "sum") or not tree.is_column(total := tree.arguments(node)[0]):
                return tree.with_children(node, spelt)
            times, result = self.summed_times.get(tree.column_name(total)), node
            if name == MEAN:
                mean = "sum(a) / sum(b)" if not times else MEAN_DATE if times == DATE else MEAN_TIME
                result = build(mean, a=total, b=tree.arguments(node)[1])
            elif times and times != INTERVAL:
                raise TallyError(f"query: times cannot be added up, and sum is given {times.name}.")
            if times:
                template = FROM_EPOCH.get(times.name, "make_timestamp(n)")
                result = build(template, n=tree.cast(result, "bigint"))
            return result | {"alias": node["alias"]}

        clauses = {key: select[key] for key in ("select_list", "having", "qualify", "modifiers")}
        return select | tree.with_children(clauses, spelt)
