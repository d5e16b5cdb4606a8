"""Defines a column's type, which all its values fit. The types of parts join into that of the whole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

DIGITS = 38
NARROW_DIGITS = 18  # what one machine word holds
MOST_MEMBERS = 1000

# A column is `empty` before it has a cell, and `marks` while it has only such as NA.
Kind = Literal[
    "empty", "marks", "integer", "number", "float", "date", "timestamp", "timestamptz",
    "time", "duration", "boolean", "text",
]  # fmt: skip
NUMERIC: tuple[Kind, ...] = ("integer", "number", "float")
TEMPORAL: tuple[Kind, ...] = ("date", "timestamp", "timestamptz")
CLOCKS: tuple[Kind, ...] = ("time", "duration")
SQL_NAMES = {"float": "DOUBLE", "duration": "INTERVAL"}  # where they are not the kind's
Side = Literal["below", "above"]  # which end of an order a query asks for


class StructField(NamedTuple):
    """Describes a field of a struct. Fields are ordered by the earliest place that each has in any object."""

    place: int
    name: str
    type: "ColumnType"


@dataclass(frozen=True)
class ColumnType:
    """Describes the narrowest type that some values fit."""

    kind: Kind = "empty"
    places: int = 0  # the most after the decimal mark
    digits: int = 0  # and before it
    doubt: str = ""  # why its numbers can be read in two ways
    plain: bool = False  # its text was written by a program, and not in the dataset's notation
    declared: bool = False  # text that is meant to be ordered as text
    cast: str = ""  # of a derived column, an SQL type that no kind stands for, such as UUID
    string_places: int | None = None  # those of all the numbers that a typed file stores as text
    is_numeral: bool = False  # it is text only since no one type spells all its numbers again
    # Times with nanoseconds reach only from 1677 to 2262. Beside others they are text, or rounded.
    has_nanos: bool = False
    is_far: bool = False
    may_round: bool = False  # since a setting says that it holds times
    # Of dates such as 30.05.2024: the patterns that read them all. A whole file must leave just one.
    date_patterns: tuple[str, ...] = ()
    # Text that is JSON, and that SQL sees as a list, a map or a struct:
    items: "ColumnType | None" = None
    keys: "ColumnType | None" = None
    members: tuple[StructField, ...] | None = None
    is_mixed: bool = False  # it has lists or objects, but no one type holds all its values

    @property
    def is_nested(self) -> bool:
        return self.items is not None or self.members is not None

    @property
    def in_nanos(self) -> bool:
        """Tell whether SQL sees the column as timestamps of nanoseconds."""
        return self.has_nanos and not self.is_far and self.kind in ("timestamp", "timestamptz")

    def _joined_nested(self, other: "ColumnType") -> "ColumnType":
        if "empty" in (self.kind, other.kind):
            return other if self.kind == "empty" else self
        if self.items and other.items and bool(self.keys) == bool(other.keys):
            keys = self.keys and other.keys and self.keys.join(other.keys)
            return ColumnType("text", items=self.items.join(other.items), keys=keys)
        if self.members is not None and other.members is not None:
            return struct_of([*self.members, *other.members])
        return MIXED

    def join(self, other: "ColumnType") -> "ColumnType":
        """Return the narrowest type that the values of both types fit."""
        if self.is_nested or other.is_nested:
            return self._joined_nested(other)
        places, digits = max(self.places, other.places), max(self.digits, other.digits)
        kind = _joined_kind(self.kind, other.kind)
        if kind in NUMERIC and places + digits > DIGITS:
            kind = "float"
        string_places = {self.string_places, other.string_places} - {None}
        has_nanos, is_far = self.has_nanos or other.has_nanos, self.is_far or other.is_far
        may_round = self.may_round or other.may_round
        if len(string_places) > 1 or (has_nanos and is_far and not may_round):
            kind, string_places = "text", set()
        filled = [set(t.date_patterns) for t in (self, other) if t.kind not in ("empty", "marks")]
        date_patterns = tuple(sorted(set.intersection(*filled))) if any(filled) else ()
        if any(filled) and not date_patterns:
            kind = "text"
        are_numerals = (
            t.is_numeral or t.kind in (*NUMERIC, "empty", "marks") for t in (self, other)
        )
        return ColumnType(
            kind,
            places,
            digits,
            self.doubt or other.doubt,
            self.plain or other.plain,
            self.declared or other.declared,
            self.cast or other.cast,
            next(iter(string_places), None),
            kind == "text" and all(are_numerals),
            has_nanos,
            is_far,
            may_round,
            date_patterns if kind in TEMPORAL else (),
            is_mixed=self.is_mixed or other.is_mixed,
        )

    def of_a_whole_file(self) -> "ColumnType":
        """Return the type, or text for dates whose day and month may still be swapped."""
        return TEXT if len(self.date_patterns) > 1 else self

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
            return "nested" if self.is_nested else "mixed" if self.is_mixed else "text"
        if self.doubt and self.kind in NUMERIC:
            return "doubtful"
        kind = "number" if self.is_exact_number else self.kind + ("_ns" if self.in_nanos else "")
        return " ".join([kind, *self.date_patterns])

    @property
    def sql(self) -> str:
        """Return the type as DuckDB names it."""
        is_narrow = self.digits + self.places <= NARROW_DIGITS
        if self.kind == "integer":
            return "BIGINT" if is_narrow else "HUGEINT"
        if self.kind == "number":
            return f"DECIMAL({NARROW_DIGITS if is_narrow else DIGITS},{self.places})"
        if self.items:
            return f"MAP({self.keys.sql}, {self.items.sql})" if self.keys else f"{self.items.sql}[]"
        if self.members:
            names = (member.name.replace('"', '""') for member in self.members)
            fields = (f'"{n}" {m.type.sql}' for n, m in zip(names, self.members, strict=True))
            return f"STRUCT({', '.join(fields)})"
        if self.is_text:
            return self.cast or "VARCHAR"
        return SQL_NAMES.get(self.kind) or self.kind.upper() + ("_NS" if self.in_nanos else "")

    def to_json(self) -> dict[str, Any]:
        stated = {key: value for key, value in vars(self).items() if value != getattr(BLANK, key)}
        stated |= {key: stated[key].to_json() for key in ("items", "keys") if key in stated}
        if self.members is not None:
            stated["members"] = [[*member[:2], member.type.to_json()] for member in self.members]
        return stated

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ColumnType":
        fields: dict[str, Any] = dict(stored)
        fields |= {key: cls.from_json(stored[key]) for key in ("items", "keys") if key in stored}
        fields["date_patterns"] = tuple(stored.get("date_patterns", ()))
        if "members" in stored:
            members = (
                StructField(n, name, cls.from_json(own)) for n, name, own in stored["members"]
            )
            fields["members"] = tuple(members)
        return cls(**fields)


BLANK = ColumnType()
TEXT = ColumnType("text")
DECLARED_TEXT = ColumnType("text", declared=True)
MIXED = ColumnType("text", is_mixed=True)


def struct_of(members: Iterable[StructField]) -> ColumnType:
    """Return the struct with each name once; text where SQL could not tell its fields apart, or hold them."""
    by_name: dict[str, StructField] = {}
    for member in members:
        if known := by_name.get(member.name):
            member = StructField(
                min(known.place, member.place), member.name, known.type.join(member.type)
            )
        by_name[member.name] = member
    folded = set(map(str.lower, by_name)) - {""}
    if len(folded) < len(by_name) or len(folded) > MOST_MEMBERS:
        return MIXED
    return ColumnType(
        "text", members=tuple(sorted(by_name.values(), key=lambda member: member[:2]))
    )


def _joined_kind(one: Kind, other: Kind) -> Kind:
    for blank in ("empty", "marks"):
        if blank in (one, other):
            return other if one == blank else one
    for ladder in (NUMERIC, TEMPORAL, CLOCKS):
        if one in ladder and other in ladder:
            return max(one, other, key=ladder.index)
    return one if one == other else "text"
