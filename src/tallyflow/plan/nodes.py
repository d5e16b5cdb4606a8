"""Defines the nodes that say what a scan stores of its rows, for queries and YAML jobs alike."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from tallyflow.config.base import normalize_name
from tallyflow.plan.scan import Output
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.store.files import digest

# How a column's cells are taken: in the column's type, as they are written, or as exact numbers.
# An `ordered` column gives exact numbers unless it holds times. Those with an offset are then its
# `instants`, and the others its `clocks`, which meet a zone only in the Finish.
ColumnForm = Literal["typed", "written", "number", "ordered", "instants", "clocks"]
LINE = "line"  # the stored name of a row's line


@dataclass(frozen=True)
class ColumnRef:
    """Names a column of the dataset, and the form in which it is read."""

    name: str
    form: ColumnForm = "typed"

    def columns(self) -> list[str]:
        return [self.name]

    def __str__(self) -> str:
        return self.name if self.form == "typed" else f"{self.name} as {self.form}"


@dataclass(frozen=True)
class Expression:
    """Holds SQL that gives one value for each row."""

    sql: str

    def columns(self) -> list[str]:
        return row_expression(self.sql).columns

    def __str__(self) -> str:
        return self.sql


RowValue = ColumnRef | Expression


def tree_of(value: RowValue) -> tree.Node:
    """Return the value as an expression of DuckDB's."""
    return (
        tree.column(value.name) if isinstance(value, ColumnRef) else row_expression(value.sql).tree
    )


@dataclass(frozen=True)
class State:
    """Describes a running total that each file keeps for each key. `aggregates.STATES` has the functions."""

    function: str
    operand: RowValue | None = None
    condition: Expression | None = None  # that a row must meet to count

    def values(self) -> list[RowValue]:
        return [value for value in (self.operand, self.condition) if value]

    def __str__(self) -> str:
        only = f" filter ({self.condition})" if self.condition else ""
        return f"{self.function}({self.operand or '*'}){only}"


ROW_COUNT = State("count")


@dataclass(frozen=True)
class CountedValue:
    """Describes an operand whose different values each file counts, for each key."""

    operand: RowValue
    is_ordered: bool = False  # a quantile puts the values in order


@dataclass(frozen=True)
class Pick:
    """Describes an aggregate that takes its value from one row. Each file keeps that row for each key."""

    function: str  # of `aggregates.PICKS`
    operands: tuple[RowValue, ...]
    condition: Expression | None = None

    def values(self) -> list[RowValue]:
        return [*self.operands, *filter(None, [self.condition])]

    def __str__(self) -> str:
        only = f" filter ({self.condition})" if self.condition else ""
        return f"{self.function}({', '.join(map(str, self.operands))}){only}"


@dataclass(frozen=True)
class Top:
    """Says that only the first `count` rows in the order of a column are wanted, and those that tie."""

    column: str
    count: int
    is_descending: bool
    has_nulls_first: bool

    def __str__(self) -> str:
        return (
            f"the {self.count} {'largest' if self.is_descending else 'smallest'} by {self.column}"
        )


@dataclass(frozen=True)
class Project(Output):
    """Stores some columns of the rows, in input order."""

    module: ClassVar[str] = "tallyflow.scan.projecting"
    restores_places: ClassVar[bool] = True
    is_read_by_finish: ClassVar[bool] = True

    named: tuple[str, ...]
    takes_all: bool = False
    as_written: bool = False  # the cells stay text, untrimmed, so that no type is guessed
    top: Top | None = None  # other rows may then be left out
    is_placed: bool = False  # each row's line is stored too, as LINE
    key: tuple[str, ...] = ()  # of the named columns, those in which an empty cell is a reject

    @staticmethod
    def stored_name(column: str) -> str:
        """Return a column's id, which is the same in every file."""
        return "c" + digest(normalize_name(column))[:12]

    def columns(self) -> list[str]:
        return list(self.named)

    def typed_columns(self) -> list[str]:
        return list(self.named)

    def reads_time(self) -> bool:
        return not self.as_written

    def computes(self) -> bool:
        return not self.as_written

    def takes_all_columns(self) -> bool:
        return self.takes_all

    def types_all_columns(self) -> bool:
        return self.takes_all

    def keeps_rows(self) -> bool:
        return not self.top

    def describe(self) -> str:
        names = ", ".join(["*", *self.named] if self.takes_all else self.named)
        how = f", of {self.top}" if self.top else ", as written" if self.as_written else ""
        return f"project: {names or 'no column'}{how}"


@dataclass(frozen=True)
class KeyedRows(Project):
    """Stores the columns by which repeats of a dataset's key are found. Table 1 has the rejected lines."""

    accounts_for_rows: ClassVar[bool] = False

    def describe(self) -> str:
        return f"{super().describe()}, to find the rows that repeat {', '.join(self.key)}"


@dataclass(frozen=True)
class PassingRows(Project):
    """Stores the rows in which a validate job has found no violation. Only these rows give the types."""

    awaits_a_job: ClassVar[bool] = True

    rules: str = ""  # that job's name


@dataclass(frozen=True)
class FailingRows(PassingRows):
    """Stores the rows in which a validate job has found a violation."""

    accounts_for_rows: ClassVar[bool] = False
    takes_listed_lines: ClassVar[bool] = True

    def describe(self) -> str:
        return f"{super().describe()}, of the rows that fail {self.rules}"


@dataclass(frozen=True)
class Aggregate(Output):
    """Stores each file's groups. A group may have several rows, which the Finish combines.

    Table 0 has a group's cells of the `key_columns` as k0, k1 and so on, and its states as s0, s1.
    Table n + 1 has those cells, one of the `values` as vn, and the count of its rows as nn.
    Then comes a table for each of the `picks`: the `cell_columns` of its rows, in input order, marked by pn.
    With a `time_step`, all have the time as a further key t, in the form of `values.times`.
    """

    module: ClassVar[str] = "tallyflow.scan.aggregating"
    restores_places: ClassVar[bool] = True
    is_read_by_finish: ClassVar[bool] = True

    keys: tuple[RowValue, ...]
    states: tuple[State, ...] = (ROW_COUNT,)  # which is always the first
    values: tuple[CountedValue, ...] = ()
    time_step: Literal["minute", "quarter hour"] | None = None  # fine enough for any zone
    picks: tuple[Pick, ...] = ()

    def key_columns(self) -> list[str]:
        """Return the columns that the keys are made of. Any row of a group stands for all of them."""
        return list(dict.fromkeys(name for key in self.keys for name in key.columns()))

    def cell_columns(self) -> list[str]:
        """Return the columns whose cells are stored, as k0, k1 and so on: the keys', and then the picks'."""
        picked = (
            name for pick in self.picks for value in pick.values() for name in value.columns()
        )
        return list(dict.fromkeys([*self.key_columns(), *picked]))

    def measured(self) -> list[RowValue]:
        """Return all that the states, the picks and the values are made of."""
        measures: list[State | Pick] = [*self.states, *self.picks]
        of_states = [value for measure in measures for value in measure.values()]
        return [*of_states, *(value.operand for value in self.values)]

    def columns(self) -> list[str]:
        measured = (name for value in self.measured() for name in value.columns())
        timed = ["time"] if self.time_step else []
        return list(dict.fromkeys([*timed, *self.key_columns(), *measured]))

    def number_columns(self) -> list[str]:
        refs = (value for value in self.measured() if isinstance(value, ColumnRef))
        return list(dict.fromkeys(ref.name for ref in refs if ref.form == "number"))

    def typed_columns(self) -> list[str]:
        names = self.cell_columns()
        for value in self.measured():
            if isinstance(value, Expression):
                names += row_expression(value.sql).typed_columns
            elif value.form in ("typed", "ordered"):
                names.append(value.name)
        return names

    def reads_time(self) -> bool:
        return True

    def computes(self) -> bool:
        values = [*self.keys, *self.measured()]
        return any(isinstance(value, Expression) or value.form == "typed" for value in values)

    def stays_small(self) -> bool:
        return not (self.keys or self.values or self.time_step == "minute")

    def describe(self) -> str:
        stored = [f"s{number} = {state}" for number, state in enumerate(self.states)]
        stored += (f"v{number} = each {value.operand}" for number, value in enumerate(self.values))
        stored += (f"p{number} = the row of {pick}" for number, pick in enumerate(self.picks))
        timed = [f"the {self.time_step} of time"] if self.time_step else []
        keys = ", ".join([*timed, *map(str, self.keys)])
        return f"aggregate{keys and f' by {keys}'}: {', '.join(stored)}"
