"""Chooses the form that each use of a dataset takes: aggregate, values or extract."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.root import Config
from tallyflow.jobs.sql.outputs import Aggregates, Extract
from tallyflow.plan.heads import Heads
from tallyflow.plan.row_scans import plan_rows
from tallyflow.plan.scan import Filter, Output, Scan
from tallyflow.plan.split.grouping import Grouping, NotGroupedError, split_grouping
from tallyflow.plan.split.row_parts import RowParts
from tallyflow.plan.split.states import Laid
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
        output = Aggregates(grouping.keys, grouping.states, values, ordered)
        reason = "it is grouped, with a distinct or a quantile" if values else "it is grouped"
        return Form(use, scan_of(output), reason, grouping.laid)


def _columns_used(query: Node, use: Use) -> Iterator[str]:
    yield from use.joined_on
    yield from (node["_name"] for node in tree.all_nodes(query) if use in node.get("_uses", ()))
