"""What a query stores for each file of a dataset."""

from dataclasses import dataclass
from typing import ClassVar

from tallyflow.plan.scan import Output
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.row_expression import ordered_columns_in, typed_columns_in
from tallyflow.plan.sql.tree import Node


@dataclass(frozen=True)
class Computed(Output):
    """An output of typed columns, stored as Parquet."""

    module: ClassVar[str] = "tallyflow.jobs.sql.partial"
    restores_places: ClassVar[bool] = True

    def reads_time(self) -> bool:
        return True

    def computes(self) -> bool:
        return True


@dataclass(frozen=True)
class Extract(Computed):
    """Some columns of the rows, in input order."""

    named: tuple[str, ...]
    takes_all: bool

    def columns(self) -> list[str]:
        return list(self.named)

    def typed_columns(self) -> list[str]:
        return list(self.named)

    def takes_all_columns(self) -> bool:
        return self.takes_all

    def keeps_rows(self) -> bool:
        return True

    def types_all_columns(self) -> bool:
        return self.takes_all

    def describe(self) -> str:
        names = ["*"] * self.takes_all + list(self.named)
        return f"extract: {', '.join(names) or 'the rows, with no column'}"


@dataclass(frozen=True)
class Aggregates(Computed):
    """For each key, its states; and for each key and each of some values, the count of its rows."""

    keys: tuple[str, ...]
    states: tuple[str, ...]
    values: tuple[str, ...]
    ordered_values: tuple[str, ...]

    def trees(self) -> list[Node]:
        ordering = (f"max({each})" for each in self.ordered_values)
        return list(map(tree.parse_expression, (*self.keys, *self.states, *self.values, *ordering)))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.trees() for name in tree.columns_in(each)))

    def typed_columns(self) -> list[str]:
        return [name for each in self.trees() for name in typed_columns_in(each)]

    def ordered_columns(self) -> list[str]:
        return [name for each in self.trees() for name in ordered_columns_in(each)]

    def stays_small(self) -> bool:
        return not (self.keys or self.values)

    def describe(self) -> str:
        keys = f" by {', '.join(self.keys)}" if self.keys else ""
        values = f"; values: {', '.join(self.values)}" if self.values else ""
        return f"aggregate, in DuckDB: {', '.join(self.states)}{keys}{values}"
