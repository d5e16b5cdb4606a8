"""Writes a diff's table. Only the rows whose hashes the other side lacks are joined."""

from decimal import Decimal, localcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.diff import Diff
from tallyflow.errors import TallyError, nearest
from tallyflow.finish.database import batches_of, faults_explained, finishing_database
from tallyflow.finish.placed_rows import LINE_OF_PLACE, PlacedRows, hashable
from tallyflow.finish.repeats import describe_key
from tallyflow.finish.stored_parts import as_table
from tallyflow.finish.table_types import TableTypes
from tallyflow.jobs.diff import SUMS
from tallyflow.jobs.diff.columns import SharedColumn, shared_column
from tallyflow.jobs.diff.hashes import hashes_not_occurring
from tallyflow.merge.merging import Merging
from tallyflow.plan.sql.database import quoted_name, quoted_text
from tallyflow.scan.block_sql import table_of
from tallyflow.values.typed_arrays import fixed_array

SIDES = ("old", "new")
OWN_COLUMNS = ("change", "column", "old", "new", "old_file", "old_line", "new_file", "new_line")
PARTS_OF_A_SUM = ("old", "added", "removed", "changed", "new")
BATCH_ROWS = 20_000


def merge(job: Diff, key: tuple[str, ...], merging: Merging) -> None:
    ledgers = {
        own.scan.dataset: own for own in merging.ledgers if own.scan.output.accounts_for_rows
    }
    with (
        TemporaryDirectory(dir=merging.folder) as spare,
        faults_explained(),
        finishing_database(merging, [], Path(spare), job.timezone) as database,
    ):
        old, new = (PlacedRows(ledgers[n], merging.root, Path(spare)) for n in (job.old, job.new))
        comparison = RowDiff(database, (old, new), key, job.ignore, merging)
        comparison.pair_the_suspects()
        for batch in batches_of(database, comparison.changes_sql(), BATCH_ROWS):
            merging.table.write(batch)
        facts = merging.facts["diff"] = comparison.facts()
    rows = ([name, *parts.values()] for name, parts in facts["sums"].items())
    merging.table.write_listing(SUMS, ["column", *PARTS_OF_A_SUM], rows)


class RowDiff:
    """Compares the rows of two sides. Column n has its value as vn, its text as tn and its number as nn."""

    def __init__(
        self,
        database: DuckDBPyConnection,
        sides: tuple[PlacedRows, PlacedRows],
        key: tuple[str, ...],
        ignored: list[str],
        merging: Merging,
    ) -> None:
        self.database, self.sides, self.key, (old, new) = database, sides, key, sides
        self.memory_mb, root = max(1, merging.mem_mb // 4), merging.root  # beside DuckDB's
        for name in ignored:
            if normalize_name(name) not in (known := old.listed | new.listed):
                raise TallyError(f"ignore: no column {name!r}. {nearest(name, known.values())}")
        self.others = set(map(normalize_name, [*key, *ignored]))
        compared = [n for n in new.listed if n in old.listed and n not in self.others]
        types = TableTypes(old.ledger, root), TableTypes(new.ledger, root)
        self.columns = list[SharedColumn]()
        for number, name in enumerate([*key, *compared]):
            pair = old.column(name), new.column(name)
            for column in pair:
                column.require_no_doubt()
            notations = types[0].notation(name), types[1].notation(name)
            self.columns.append(shared_column(pair, notations, is_key=number < len(key)))
        self.keys = ", ".join(f"v{number}" for number in range(len(key)))
        self.compared = list(enumerate(self.columns))[len(key) :]
        self.summed = [(n, column) for n, column in self.compared if column.forms[0].number]

    def _rows_sql(self, side: int, where: str = "true") -> str:
        items = ["place"]
        for number, column in enumerate(self.columns):
            form = column.forms[side]
            items += [f"{form.value} as v{number}", f"{form.text} as t{number}"]
            if form.number:
                items.append(f"{form.number} as n{number}")
        return f"(select {', '.join(items)} from ({self.sides[side].sql}) where {where})"

    def _hash_sql(self, side: int, columns: list[SharedColumn]) -> str:
        return (
            f"hash({', '.join(hashable(own.forms[side].value, own.sql_type) for own in columns)})"
        )

    def _odd_hashes(self, times: int, sides: list[int], columns: list[SharedColumn]) -> str:
        """Return a query of the hashes of `columns` that do not occur exactly `times` times in `sides`."""
        query = " union all ".join(
            f"select {self._hash_sql(side, columns)} from ({self.sides[side].sql})"
            for side in sides
        )
        rows = sum(self.sides[side].count for side in sides)
        hashes = hashes_not_occurring(times, self.database, query, rows, self.memory_mb)
        table = table_of({"hash": fixed_array(pa.uint64(), hashes)}, len(hashes))
        return f"from {as_table(self.database, table, self.sides[0].spare)}"

    def pair_the_suspects(self) -> None:
        """Make the view `pairs`, with both sides' rows of each key that may have changed."""
        database = self.database
        database.execute("set preserve_insertion_order = false")
        unmatched = self._odd_hashes(2, [0, 1], self.columns)
        for side, name in enumerate(SIDES):
            suspects = self._rows_sql(
                side, f"{self._hash_sql(side, self.columns)} in ({unmatched})"
            )
            database.execute(f"create temp table {name}_rows as from {suspects}")
            self._require_unique_keys(side)
        database.execute(
            f"create temp view pairs as select {self.keys}, {self._pair_items()} "
            f"from old_rows o full join new_rows n using ({self.keys})"
        )

    def _pair_items(self) -> str:
        cells = (
            f"if(o.v{n} is distinct from n.v{n}, "
            f"{{number: {n}, name: {quoted_text(column.name)}, old: o.t{n}, new: n.t{n}}}, null)"
            for n, column in self.compared
        )
        no_cell = "{number: 0, name: null::varchar, old: null::varchar, new: null::varchar}"
        items = [
            "o.place as old_place, n.place as new_place",
            "case when o.place is null then 'added' when n.place is null then 'removed' "
            "else 'changed' end as change",
            f"if(o.place is null or n.place is null, [{no_cell}], "
            f"list_filter([{', '.join([*cells, 'null'])}], lambda cell: cell is not null)) as cells",
            *(f"o.n{n} as old{n}, n.n{n} as new{n}" for n, _ in self.summed),
        ]
        return ", ".join(items)

    def _require_unique_keys(self, side: int) -> None:
        keys = self.columns[: len(self.key)]
        repeated = f"{self._hash_sql(side, keys)} in ({self._odd_hashes(1, [side], keys)})"
        repeats = self.database.sql(
            f"select min(place, 2) from {self._rows_sql(side, repeated)} group by {self.keys} "
            "having count(*) > 1 order by 1 limit 1"
        )
        for ((first, second),) in repeats.fetchall():
            rows = self.sides[side]
            key = describe_key(self.database, rows, list(self.key), second)
            raise TallyError(
                f"{rows.describe(second)}: {key} is also in {rows.describe(first)}. Add a column to "
                f"the key, or give {rows.ledger.scan.dataset} a `key` with `on_repeat: last`."
            )

    def changes_sql(self) -> str:
        """Return the query of the table."""
        items = []
        for number, column in enumerate(self.columns[: len(self.key)]):
            name = self.key[number]
            name = f"key_{name}" if name.lower() in OWN_COLUMNS else name
            cast = "::varchar" if column.sql_type in ("TIME", "INTERVAL") else ""
            items.append(f"pair.v{number}{cast} as {quoted_name(name)}")
        items += ["change", 'cell.name as "column"', "cell.old as old", "cell.new as new"]
        for name, rows in zip(SIDES, self.sides, strict=True):
            items.append(f"{rows.path_sql(f'{name}_place')} as {name}_file")
            items.append(f"{name}_place & {LINE_OF_PLACE} as {name}_line")
        order = ", ".join(f"pair.v{number}" for number in range(len(self.key)))
        return (
            f"select {', '.join(items)} from (select *, unnest(cells) as cell from pairs) pair "
            f"order by {order}, cell.number"
        )

    def facts(self) -> dict[str, Any]:
        """Return what the summary says: the counts of rows, the columns of one side only, and the sums."""
        old, new = self.sides
        sums = (f"sum(new{n}), sum(old{n})" for n, _ in self.summed)
        by_change = self.database.sql(
            f"select {', '.join(['change', 'count(*)', *sums])} from pairs "
            "where len(cells) > 0 group by 1"
        )
        totals = {change: own for change, *own in by_change.fetchall()}
        counts = {c: totals[c][0] if c in totals else 0 for c in ("added", "removed", "changed")}
        return counts | {
            "unchanged": new.count - counts["added"] - counts["changed"],
            "columns_added": self._only_in(new, old),
            "columns_removed": self._only_in(old, new),
            "sums": self._sums(totals),
        }

    def _only_in(self, one: PlacedRows, other: PlacedRows) -> list[str]:
        known = other.listed.keys() | self.others
        return [name for key, name in one.listed.items() if key not in known]

    def _sums(self, totals: dict[str, list[Any]]) -> dict[str, dict[str, str]]:
        """Return, for each column of numbers, how its old sum becomes its new one."""
        if not self.summed:
            return {}
        items = ", ".join(f"sum(n{number})" for number, _ in self.summed)
        old, new = (
            self.database.sql(f"select {items} from {self._rows_sql(side)}").fetchall()[0]
            for side in (0, 1)
        )
        sums = {}
        with localcontext(prec=100) as context:
            context.clear_traps()  # infinities of both signs add up to no number
            for place, (_, column) in enumerate(self.summed):
                parts = dict.fromkeys(PARTS_OF_A_SUM, Decimal(0))
                parts |= {"old": _exact(old[place]), "new": _exact(new[place])}
                for change, own in totals.items():
                    parts[change] = _exact(own[2 * place + 1]) - _exact(own[2 * place + 2])
                sums[column.name] = {n: _spelt(part, column.places) for n, part in parts.items()}
        return sums


def _exact(total: Decimal | float | None) -> Decimal:
    return Decimal(str(total or 0))


def _spelt(number: Decimal, places: int) -> str:
    """Return the number with those places, or with more if it needs them."""
    if number.is_finite() and places < 20 and round(number, places) == number:
        return f"{round(number, places) + 0:f}"
    return f"{number.normalize():f}"
