"""Says which tables' columns a value comes from, and how much it has changed on the way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Generic, TypeVar

from tallyflow.values.types import ColumnType

if TYPE_CHECKING:  # planning loads no kernels
    from tallyflow.values.cells import Notation

Origin = TypeVar("Origin")

# The functions whose result is one of these arguments, and those that edit the text of their first.
KEEPING = {
    **dict.fromkeys(("coalesce", "ifnull", "least", "greatest"), slice(None)),
    **dict.fromkeys(
        """nullif min max first last any_value arbitrary mode median quantile quantile_disc arg_max
        argmax max_by arg_min argmin min_by arg_max_null arg_min_null lag lead first_value last_value
        nth_value""".split(),
        slice(1),
    ),
}
EDITING = (
    "trim",
    "ltrim",
    "rtrim",
    "upper",
    "lower",
    "ucase",
    "lcase",
    "replace",
    "regexp_replace",
)


class Change(IntEnum):
    NO_VALUE = 0  # it is always NULL
    SAME = 1  # it is its origins' column, handed on
    KEPT = 2  # each value is one of their cells, or a literal
    EDITED = 3


@dataclass(frozen=True)
class Flow(Generic[Origin]):
    """Holds the origins of a value. Only text keeps them through a function."""

    origins: frozenset[Origin] = frozenset()
    change: Change = Change.EDITED
    is_pending: bool = False  # it comes from an operand whose type is not known yet

    @classmethod
    def of(cls, origin: Origin) -> "Flow[Origin]":
        return cls(frozenset([origin]), Change.SAME)

    @property
    def is_column(self) -> bool:
        return self.change == Change.SAME

    def changed(self, change: Change) -> "Flow[Origin]":
        return Flow(self.origins, max(self.change, change), self.is_pending)


def joined(flows: Iterable[Flow[Origin]]) -> Flow[Origin]:
    """Return the flow of a value that may be any of these."""
    flows = list(flows)
    return Flow(
        frozenset(origin for flow in flows for origin in flow.origins),
        max((flow.change for flow in flows), default=Change.NO_VALUE),
        any(flow.is_pending for flow in flows),
    )


def computed(flows: Iterable[Flow[Origin]]) -> Flow[Origin]:
    """Return the flow of a new value that is worked out from these."""
    return Flow(is_pending=any(flow.is_pending for flow in flows))


def carried(function: str, arguments: Sequence[Flow[Origin]]) -> Flow[Origin]:
    """Return the flow of the text that a function gives."""
    if function in KEEPING:
        return joined(arguments[KEEPING[function]]).changed(Change.KEPT)
    return joined(arguments[:1]).changed(Change.EDITED) if function in EDITING else Flow()


class ColumnSource(ABC):
    """Answers questions about the cells of a table's column."""

    name: str
    notation: "Notation"

    @abstractmethod
    def type(self) -> ColumnType: ...

    @abstractmethod
    def number_type(self) -> ColumnType:
        """Return the type of the numbers among its cells."""

    @abstractmethod
    def has_offsets(self) -> bool:
        """Tell whether any time among its cells has an offset."""
