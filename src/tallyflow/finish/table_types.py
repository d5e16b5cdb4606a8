"""Gives the settled types of the columns that a job's table takes from its dataset."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.column_types import name_and_patterns
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.scan.columns import AS_DATES, TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.sources.workbooks import is_workbook
from tallyflow.values.cells import Notation
from tallyflow.values.date_patterns import patterns_of
from tallyflow.values.description import Description
from tallyflow.values.times import with_iso
from tallyflow.values.types import ColumnType


class TableTypes:
    """Gives each column's type and notation, by the name that the job has for it."""

    def __init__(self, ledger: Ledger, root: Path) -> None:
        self.ledger, self.scan = ledger, ledger.scan
        self.keys = next((partial.columns.type_keys for partial in ledger.good), {})
        self.commas_likely = any(partial.columns.commas_likely for partial in ledger.good)
        self.computed: dict[str, ColumnType] = {}  # by normalized name
        expressions = map(row_expression, self.scan.reading.derive.values())
        if any(not (formula.prefix or formula.renamed) for formula in expressions):
            self._work_out_computed_types(root)

    def _work_out_computed_types(self, root: Path) -> None:
        columns = columns_of_scan(self.scan, root)
        settled = TypeSource(columns, self.ledger.types)
        for name in [*self.scan.reading.derive, "time"]:
            ref = columns.ref(name)
            if ref.is_added and columns.added[ref.name].is_computed:
                self.computed[normalize_name(name)] = settled.type(ref, whole=True)

    def of(self, column: str) -> ColumnType:
        name = normalize_name(column)
        observed = self.ledger.types.get(self.keys.get(name, name), ColumnType())
        return self.computed.get(name, observed)

    def computed_places(self, column: str) -> int:
        """Return the decimal places of a derived number, which its partials may have fewer of."""
        computed = self.computed.get(normalize_name(column))
        return computed.places if computed and computed.plain and computed.is_exact_number else 0

    def description(self, columns: Iterable[str]) -> Description:
        """Return what the table is to say of its columns of text."""
        types: dict[str, ColumnType | None] = {
            name: replace(
                self.of(name), cast="", date_patterns=(), items=None, keys=None, members=None
            )
            for name in columns
        }
        patterns = {name: own for name in types if (own := self._patterns(name))}
        holds_json = any(partial.columns.holds_json for partial in self.ledger.good)
        comma = self.ledger.decimal_comma()[1]
        return Description(types, patterns, comma, self.commas_likely, holds_json)

    def notation(self, column: str) -> Notation:
        """Return how the cells of a column are written."""
        dataset, patterns = self.ledger.dataset, self._patterns(column)
        if self.of(column).plain:
            return Notation(".", patterns=patterns)
        return Notation(dataset.decimal_mark, dataset.thousands, self.commas_likely, patterns)

    def _patterns(self, column: str) -> tuple[str, ...]:
        """Return the patterns of a column's times. A workbook's true dates are in ISO 8601."""
        patterns = self._stated_patterns(column) or self._inferred_patterns(column)
        return with_iso(patterns) if patterns and self._has_workbooks else patterns

    @cached_property
    def _has_workbooks(self) -> bool:
        return any(is_workbook(file, self.ledger.dataset) for file, _ in self.ledger.entries)

    def _source_of(self, name: str) -> str:
        """Return the name that a column has in the files, if the job has renamed it."""
        return self.keys.get(name, name).partition(" (")[0]

    def _inferred_patterns(self, column: str) -> tuple[str, ...]:
        key = self._source_of(normalize_name(column)) + AS_DATES
        among_others = patterns_of(self.ledger.types.get(key, ColumnType()))
        return (*among_others, "iso") if among_others else patterns_of(self.of(column))

    def _stated_patterns(self, column: str) -> tuple[str, ...]:
        reading, name = self.scan.reading, normalize_name(column)
        source = self._source_of(name)
        if (time := reading.time) and time.format and normalize_name(time.column) in (name, source):
            return tuple(time.format)
        declared = {normalize_name(key): stated for key, stated in reading.types.items()}
        for key in filter(declared.__contains__, (name, source)):
            if patterns := name_and_patterns(declared[key])[1]:
                return patterns
        first = self.ledger.good[:1] if reading.traits.binary else []  # a job's table hands them on
        return tuple(p for partial in first for p in (partial.format_facts or {}).get(source, ()))
