"""A job's settings, compiled once for all the files that it reads."""

import re
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob
from tallyflow.errors import TallyError
from tallyflow.formats.parser import Needs
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.scan.conditions import Filter
from tallyflow.scan.lookup import LookedUp, LookupTable
from tallyflow.scan.selection import Columns, DerivedColumn, Selection

LEFT = re.compile(
    r"\s*left\(\s*(?!(?:null|true|false|time)\b)([a-z_]\w*)\s*,\s*(\d{1,6})\s*\)\s*", re.I | re.A
)


class Prefix:
    """`left(column, n)`, which needs no copy of the text."""

    is_text = True

    def __init__(self, column: str, is_derived: bool, length: int) -> None:
        self.column, self.length, self.inputs = column, length, {column: is_derived}

    def text(self, rows: Selection) -> Text:
        whole = rows.text(self.column) if self.inputs[self.column] else rows.source(self.column)
        return whole.left(self.length)


def _added_columns(job: RowJob, dataset: Dataset, root: Path) -> dict[str, DerivedColumn]:
    """Those of the lookups, then the derived ones; by their folded names."""
    expressions, derived = job.derives(dataset), dict[str, DerivedColumn]()
    for lookup in dataset.lookup:
        taken = {*derived, *map(normalize_name, expressions)}
        table = LookupTable(lookup, root, taken, dataset.traits.hourly)
        for name in table.columns:
            if normalize_name(name) in taken:
                raise TallyError(
                    f"lookup {lookup.file}: derive or another lookup has a column {name!r} too. Rename one."
                )
            derived[normalize_name(name)] = LookedUp(table, name)
    for name, sql in expressions.items():
        left = LEFT.fullmatch(sql)
        if left and (
            normalize_name(left[1]) not in derived or derived[normalize_name(left[1])].is_text
        ):
            derived[normalize_name(name)] = Prefix(
                left[1], normalize_name(left[1]) in derived, int(left[2])
            )
        else:
            from tallyflow.scan.derive import Derived

            derived[normalize_name(name)] = Derived(name, sql, dict(derived), dataset.traits.hourly)
    needs = {
        key: [normalize_name(n) for n, added in each.inputs.items() if added]
        for key, each in derived.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise TallyError(f"a lookup's key is derived from its own {error.args[1][0]!r}.") from None
    return derived


class Query:
    def __init__(self, job: RowJob, dataset: Dataset, root: Path) -> None:
        self.job, self.dataset = job, dataset
        self.derived = _added_columns(job, dataset, root)
        missing = Groups.of(Text.of(dataset.missing)) if dataset.missing else None
        self.columns = Columns(dataset, self.derived, job.trims_values, missing)
        titles = dataset.traits.hourly and "title" not in self.derived
        self.filters = [
            Filter(
                name,
                condition,
                root,
                job.timezone,
                titles and normalize_name(name) == "title",
                job.trims_values,
            )
            for name, condition in job.where.items()
        ]
        searched = dataset.traits.searched_column
        # The searched column goes first, so that later filters see the same rows with or
        # without the shortcut.
        self.filters.sort(
            key=lambda each: (normalize_name(each.column) != searched, each.condition.bounded)
        )
        self.literals: tuple[bytes, ...] = ()
        if job.takes_shortcut(dataset) and searched not in self.derived and not job.trims_values:
            searches = [each for each in self.filters if normalize_name(each.column) == searched]
            self.literals = searches[0].literals() if searches else ()
        self.source_columns = self._source_columns()
        looked_up = [each.name for each in self.derived.values() if isinstance(each, LookedUp)]
        self.added_columns = [*looked_up, *job.derives(dataset)]

    def needs(self, path: str, of_path: Collection[str]) -> Needs:
        spared = {*of_path, *map(normalize_name, self.dataset.optional)}
        return Needs(
            path,
            tuple(name for name in self.source_columns if normalize_name(name) not in spared),
            self.job.uses_time(self.dataset),
            self.job.takes_all_columns(),
            tuple(name for name in self.source_columns if normalize_name(name) in spared),
        )

    def _source_columns(self) -> tuple[str, ...]:
        """The columns that are not derived."""
        dataset = self.dataset
        names = [
            n
            for n in self.job.named_columns()
            if not (dataset.has_time and normalize_name(n) == "time")
        ]
        if dataset.time and self.job.uses_time(dataset):
            names.append(dataset.time.column)
        names = [name for name in names if normalize_name(name) not in self.derived]
        for each in self.derived.values():
            names += [name for name, is_derived in each.inputs.items() if not is_derived]
        return tuple({normalize_name(name): name for name in names}.values())
