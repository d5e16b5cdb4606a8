"""The type of a column: what all of its values fit. Types of parts join into that of the whole."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

DIGITS = 38
NARROW_DIGITS = 18  # what one machine word holds

# A column is `empty` before it has a cell, and `marks` while it has only such as NA.
Kind = Literal[
    "empty", "marks", "integer", "number", "float", "date", "timestamp", "timestamptz", "boolean", "text"
]  # fmt: skip
NUMERIC: tuple[Kind, ...] = ("integer", "number", "float")
TEMPORAL: tuple[Kind, ...] = ("date", "timestamp", "timestamptz")
Side = Literal["below", "above"]  # which end of an order a query asks for


@dataclass(frozen=True)
class TextOrder:
    """Whether a column's order as text is also the order of the numbers or dates in it."""

    cells: int = 0
    numbers: int = 0  # codes such as 01234 too
    dates: int = 0  # ambiguous ones too
    shape: str = ""  # that all those share, if it makes them sort as text; "mixed" if none does
    stray: str = ""  # a cell that keeps the column from being of numbers or dates
    has_words: bool = False  # some cells are neither, and sort after all that are

    def join(self, other: "TextOrder") -> "TextOrder":
        shapes = {self.shape, other.shape} - {""}
        return TextOrder(
            self.cells + other.cells,
            self.numbers + other.numbers,
            self.dates + other.dates,
            "mixed" if len(shapes) > 1 else next(iter(shapes), ""),
            max(self.stray, other.stray),
            self.has_words or other.has_words,
        )

    @property
    def resembles(self) -> str:
        """Return `numbers` or `dates` if most cells are such, and otherwise nothing."""
        if 2 * self.numbers > self.cells:
            return "numbers"
        return "dates" if 2 * self.dates > self.cells else ""

    def misleads(self, side: Side) -> bool:
        """Tell whether the order as text differs, at that end, from the order of its values."""
        return bool(self.resembles) and (
            self.shape == "mixed" or (self.has_words and side == "above")
        )


@dataclass(frozen=True)
class ColumnType:
    """The narrowest type that some values fit."""

    kind: Kind = "empty"
    places: int = 0  # the most after the decimal mark
    digits: int = 0  # and before it
    doubt: str = ""  # why its numbers can be read in two ways
    plain: bool = False  # its text was written by a program, and not in the dataset's notation
    declared: bool = False  # text that is meant to be ordered as text
    order: TextOrder = TextOrder()
    cast: str = ""  # of a derived column, an SQL type that no kind stands for, such as TIME

    def join(self, other: "ColumnType") -> "ColumnType":
        places, digits = max(self.places, other.places), max(self.digits, other.digits)
        kind = _joined_kind(self.kind, other.kind)
        if kind in NUMERIC and places + digits > DIGITS:
            kind = "float"
        return ColumnType(
            kind,
            places,
            digits,
            self.doubt or other.doubt,
            self.plain or other.plain,
            self.declared or other.declared,
            self.order.join(other.order),
            self.cast or other.cast,
        )

    def as_kind(self, kind: Kind) -> "ColumnType":
        return replace(self, kind=kind)

    @property
    def is_exact_number(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def is_text(self) -> bool:
        return self.kind in ("empty", "marks", "text")

    @property
    def family(self) -> str:
        """Return the kind, without the distinctions that change no value."""
        if self.is_text:
            return "text"
        if self.doubt and self.kind in NUMERIC:
            return "doubtful"
        return "number" if self.is_exact_number else self.kind

    @property
    def sql(self) -> str:
        """Return the type as DuckDB names it."""
        is_narrow = self.digits + self.places <= NARROW_DIGITS
        if self.kind == "integer":
            return "BIGINT" if is_narrow else "HUGEINT"
        if self.kind == "number":
            return f"DECIMAL({NARROW_DIGITS if is_narrow else DIGITS},{self.places})"
        if self.is_text:
            return self.cast or "VARCHAR"
        return "DOUBLE" if self.kind == "float" else self.kind.upper()

    def to_json(self) -> dict[str, Any]:
        stated = {key: value for key, value in vars(self).items() if value and key != "order"}
        return stated | ({"order": asdict(self.order)} if self.order.cells else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ColumnType":
        fields: dict[str, Any] = stored | {"order": TextOrder(**stored.get("order", {}))}
        return cls(**fields)


TEXT = ColumnType("text")
DECLARED_TEXT = ColumnType("text", declared=True)


def _joined_kind(one: Kind, other: Kind) -> Kind:
    for blank in ("empty", "marks"):
        if blank in (one, other):
            return other if one == blank else one
    for ladder in (NUMERIC, TEMPORAL):
        if one in ladder and other in ladder:
            return max(one, other, key=ladder.index)
    return one if one == other else "text"
