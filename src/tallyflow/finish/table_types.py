"""The settled types of the columns that a job's table takes from its dataset."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.column_types import name_and_patterns
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.sources.workbooks import is_workbook
from tallyflow.values.cells import Notation
from tallyflow.values.description import Description
from tallyflow.values.times import with_iso
from tallyflow.values.types import ColumnType


class TableTypes:
    def __init__(self, ledger: Ledger, root: Path) -> None:
        self.ledger, self.scan = ledger, ledger.scan
        self.keys = next((each.columns.type_keys for each in ledger.good), {})
        self.computed: dict[str, ColumnType] = {}  # by normalized name
        expressions = map(row_expression, self.scan.reading.derive.values())
        if any(not (each.prefix or each.renamed) for each in expressions):
            self._work_out_computed_types(root)

    def _work_out_computed_types(self, root: Path) -> None:
        from tallyflow.scan.columns import TypeSource
        from tallyflow.scan.query import columns_of_scan

        columns = columns_of_scan(self.scan, root)
        settled = TypeSource(columns, self.ledger.types)
        for name in [*self.scan.reading.derive, "time"]:
            ref = columns.ref(name)
            if ref.is_added and columns.added[ref.name].is_computed:
                self.computed[normalize_name(name)] = settled.type(ref, whole=True)

    def of(self, column: str) -> ColumnType:
        name = normalize_name(column)
        return self.computed.get(name) or self.ledger.types.get(
            self.keys.get(name, name), ColumnType()
        )

    def computed_places(self, column: str) -> int:
        """Return the decimal places of a derived number, which its partials may have fewer of."""
        found = self.computed.get(normalize_name(column))
        return found.places if found and found.plain and found.is_exact_number else 0

    def description(self, columns: Iterable[str]) -> Description:
        """Return what the table is to say of its columns of text."""
        types: dict[str, ColumnType | None] = {
            name: replace(self.of(name), cast="", items=None, members=None) for name in columns
        }
        patterns = {name: found for name in types if (found := self._patterns(name))}
        commas_likely = any(each.columns.commas_likely for each in self.ledger.good)
        holds_json = any(each.columns.holds_json for each in self.ledger.good)
        if any(is_workbook(file, self.ledger.dataset) for file, _ in self.ledger.entries):
            patterns = {name: with_iso(each) for name, each in patterns.items()}
        comma = self.ledger.decimal_comma()[1]
        return Description(types, patterns, comma, commas_likely, holds_json)

    def notation(self, column: str) -> Notation:
        """Return how the cells of a column are written."""
        description, dataset = self.description([column]), self.ledger.dataset
        patterns = description.patterns.get(column, ())
        if self.of(column).plain:
            return Notation(".", patterns=patterns)
        return Notation(
            dataset.decimal_mark, dataset.thousands, description.commas_likely, patterns
        )

    def _patterns(self, column: str) -> tuple[str, ...]:
        reading, name = self.scan.reading, normalize_name(column)
        source = self.keys.get(name, name).partition(" (")[0]  # of a column that was renamed
        if (time := reading.time) and time.format and normalize_name(time.column) in (name, source):
            return tuple(time.format)
        declared = {
            normalize_name(key): name_and_patterns(each)[1] for key, each in reading.types.items()
        }
        handed = (
            next((each.format_facts for each in self.ledger.good if reading.traits.binary), None)
            or {}
        )
        return declared.get(name) or declared.get(source) or tuple(handed.get(source, ()))
