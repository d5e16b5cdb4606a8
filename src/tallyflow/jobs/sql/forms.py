"""Chooses the form that each use of a dataset takes: aggregate, values or extract."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.root import Config
from tallyflow.jobs.sql.outputs import Aggregates, Extract
from tallyflow.jobs.tally import Groups
from tallyflow.plan.heads import Heads
from tallyflow.plan.row_scans import plan_rows
from tallyflow.plan.scan import Filter, Output, Scan
from tallyflow.plan.split.grouping import Grouping, NotGroupedError, split_grouping
from tallyflow.plan.split.row_parts import RowParts
from tallyflow.plan.split.states import ROWS, Laid
from tallyflow.plan.split.uses import UnknownColumnError, Use, UseFinder
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.predicates import split_condition
from tallyflow.plan.sql.tree import Node


@dataclass
class Form:
    """One use of a dataset, and the scan that serves it."""

    use: Use
    scan: Scan
    reason: str
    laid: tuple[Laid, ...] = ()

    def describe(self) -> str:
        is_extract = isinstance(self.scan.output, Extract)
        form = "an extract" if is_extract else "values" if self.laid else "an aggregate"
        return f"{self.use.alias} is read as {form} ({self.scan.key[:8]}), since {self.reason}"


@dataclass
class SplitQuery:
    """What is left of a query once the scans have their share, and the form of each use in it."""

    sql: str  # the whole query
    rest: Node
    forms: list[Form]


@dataclass
class FormChooser:
    config: Config
    root: Path
    heads: Heads
    datasets: list[str]  # those that the query names
    zone: str

    def split(self, sql: str) -> SplitQuery:
        if not self.datasets:
            return SplitQuery(sql, tree.parse_query(sql), [])
        try:
            query, uses = self._with_uses(sql, of_all_files=False)
        except UnknownColumnError:  # only some files may have it
            query, uses = self._with_uses(sql, of_all_files=True)
        parts = [RowParts(use, self._dataset(use).traits.is_case_sensitive) for use in uses]
        conditions = [each.take_conditions() for each in parts]
        groupings = list(map(self._grouping, parts))
        forms = map(partial(self._form, query), parts, conditions, groupings)
        return SplitQuery(sql, query, list(forms))

    def _dataset(self, use: Use) -> Dataset:
        return self.config.datasets[use.dataset]

    def _with_uses(self, sql: str, of_all_files: bool) -> tuple[Node, list[Use]]:
        columns = {
            name.lower(): list(map(normalize_name, [*job.key_columns(), *job.value_columns()]))
            or None
            for name, job in self.config.jobs.items()
        }
        datasets = {name.lower(): name for name in self.datasets}
        query, head_of = tree.parse_query(sql), partial(self.heads, of_all_files=of_all_files)
        return query, UseFinder(datasets, columns, head_of).uses_in(query)

    def _grouping(self, parts: RowParts) -> Grouping | str:
        """Return what the use's SELECT needs of each file, or why it needs the rows."""
        try:
            return split_grouping(parts, self._dataset(parts.use).traits.has_own_time)
        except NotGroupedError as error:
            return str(error)

    def _form(
        self, query: Node, parts: RowParts, condition: Node | None, grouping: Grouping | str
    ) -> Form:
        use, dataset = parts.use, self._dataset(parts.use)
        where = split_condition(condition, dataset) if condition else Filter()

        def scan_of(output: Output) -> Scan:
            return plan_rows(use.dataset, dataset, output, where, self.zone, self.root)

        if isinstance(grouping, str):
            named = sorted(map(parts.spelling, set(_columns_used(query, use))))
            if use.takes_all:  # so that naming a column of its own changes nothing
                listed = self.heads(use.dataset).columns
                named = [name for name in named if normalize_name(name) not in listed]
            return Form(use, scan_of(Extract(tuple(named), use.takes_all)), grouping)
        values = tuple(dict.fromkeys(each.value for each in grouping.laid))
        ordered = tuple(dict.fromkeys(e.value for e in grouping.laid if e.layout != "distinct"))
        output = self._in_the_kernels(use, grouping, where) or Aggregates(
            grouping.keys, grouping.states, values, ordered
        )
        reason = "it is grouped, with a distinct or a quantile" if values else "it is grouped"
        return Form(use, scan_of(output), reason, grouping.laid)

    def _in_the_kernels(self, use: Use, grouping: Grouping, where: Filter) -> Groups | None:
        """Return a tally's output, if the keys are columns and the states are a count and plain sums."""
        dataset = self._dataset(use)
        keys, states = (list(map(tree.parse_expression, each)) for each in grouping[:2])
        sums = [each for each in states if tree.function_name(each) == "sum" and not each["filter"]]
        totals = [tree.arguments(each)[0] for each in sums]
        if grouping.laid or len(states) != len([ROWS]) + 2 * len(sums):  # each sum has its count
            return None
        if not all(map(tree.is_column, [*keys, *totals])):
            return None
        by, summed = (list(map(tree.column_name, each)) for each in (keys, totals))
        timed = dataset.has_time and "time" in map(normalize_name, by)
        derived = set(map(normalize_name, dataset.derive))
        if derived.intersection(map(normalize_name, by + summed)):
            return None
        if timed and not dataset.traits.has_own_time:
            return None
        if not all(self._holds_plain_numbers(use, name, where) for name in summed):
            return None
        return Groups(
            tuple(name for name in by if not (timed and name == "time")), timed, tuple(summed)
        )

    def _holds_plain_numbers(self, use: Use, column: str, where: Filter) -> bool:
        dataset = self._dataset(use)
        if column in dataset.traits.counts or dataset.declared_type(column) == "integer":
            return True
        # A sum has the places of the whole column, and the kernels see only the rows that pass.
        if where or dataset.declared_type(column) not in (None, "number"):
            return False
        return normalize_name(column) in self.heads(use.dataset).numbers


def _columns_used(query: Node, use: Use) -> Iterator[str]:
    yield from use.joined_on
    yield from (node["_name"] for node in tree.all_nodes(query) if use in node.get("_uses", ()))
