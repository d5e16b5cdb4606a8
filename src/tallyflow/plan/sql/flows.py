"""Says which tables' columns a value comes from, and how much it has changed on the way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tallyflow.errors import TallyError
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


# These give a part of a list, a struct or a map.
PICKING = ("struct_extract", "array_extract", "list_extract", "map_extract_value", "unnest")


class Change(IntEnum):
    """Says how far a value differs from the cells of its origins, from least to most."""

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
    """Return the flow of a value that may come from any of `flows`."""
    flows = list(flows)
    return Flow(
        frozenset(origin for flow in flows for origin in flow.origins),
        max((flow.change for flow in flows), default=Change.NO_VALUE),
        any(flow.is_pending for flow in flows),
    )


def computed(flows: Iterable[Flow[Origin]]) -> Flow[Origin]:
    """Return the flow of a new value that is worked out from `flows`."""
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


@dataclass(frozen=True)
class NestedPart(ColumnSource):
    """Stands for the items or a field of a nested column, as far as their type tells of them."""

    name: str
    notation: "Notation"
    part_type: ColumnType

    def type(self) -> ColumnType:
        return self.part_type

    def number_type(self) -> ColumnType:
        return ColumnType("float")

    def has_offsets(self) -> bool:
        return False


def picked(flow: Flow[Origin], key: str) -> Flow[Any]:
    """Return the flow of a part of a nested value. `key` names it, if the value is a struct."""
    parts = set[NestedPart]()
    for origin in flow.origins:
        if not isinstance(origin, ColumnSource):
            continue
        whole = origin.type()
        if whole.items:
            parts.add(NestedPart(origin.name, origin.notation, whole.items))
        for member in whole.members or ():
            if member.name.lower() == key.lower():
                parts.add(NestedPart(f"{origin.name}.{member.name}", origin.notation, member.type))
    # Other parts need no check, and are taken as computed values are.
    checked = (p for p in parts if p.type().is_nested or p.type().is_mixed or p.type().is_numeral)
    return Flow(frozenset(checked), Change.EDITED, flow.is_pending)


def require_no_hidden_numbers(flow: Flow[ColumnSource]) -> None:
    """Refuse to order strings of a nested column that are numbers, though no type spells them all."""
    for origin in flow.origins:
        if isinstance(origin, NestedPart) and origin.type().is_numeral:
            raise TallyError(
                f"{origin.name} looks like numbers, but is text in its file, and text has another "
                "order. To order by value, write cast(x as double); as text, cast(x as varchar)."
            )
