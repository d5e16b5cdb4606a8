"""Defines the conditions of `where`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
    model_validator,
)

from tallyflow.config.base import Model, Texts, mistake
from tallyflow.config.moments import is_moment

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?"
TRUTHS = ("true", "false")  # which a column of booleans may write in any letter case


def is_number(text: str) -> bool:
    """Tell whether a value in a config or a query is a number. A code such as 01234 is none."""
    return bool(re.fullmatch(NUMBER, text)) and not re.match(r"[+-]?0[0-9]", text)


def _spelt_out(given: Any) -> Any:
    return given if isinstance(given, dict) else {"equals": given}


class Condition(Model):
    """Operators on one column; all must hold. A bare value or list stands for `equals`."""

    equals: Texts | None = None
    """The value, or a list of which any one matches."""
    contains: Texts | None = None
    """Literal text anywhere in the value, or a list of which any one matches."""
    starts_with: Texts | None = None
    """Literal text at the start of the value, or a list of which any one matches."""
    regex: str | None = None
    """A regular expression (Rust syntax), found anywhere in the value unless anchored."""
    in_file: str | None = None
    """A UTF-8 file with one wanted value on each line."""
    negated: "ShortCondition | None" = Field(None, alias="not")
    """A value, list or condition that must not hold."""
    min: str | None = Field(None, coerce_numbers_to_str=True)
    """The least number, date or time, inclusive."""
    max: str | None = Field(None, coerce_numbers_to_str=True)
    """The greatest number, date or time, inclusive; a date includes its whole day."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if all(value is None for value in vars(self).values()):
            raise mistake("give a value, a list or an operator such as contains.")
        for key, bound in (("min", self.min), ("max", self.max)):
            if bound is not None and not (re.fullmatch(NUMBER, bound) or is_moment(bound)):
                raise mistake(f"{bound!r} is neither a number (12.5) nor a date (2024-03-31).", key)
        if self.min and self.max and is_moment(self.min) != is_moment(self.max):
            raise mistake("min and max must both be numbers, or both be dates.")
        return self

    def nested(self) -> Iterator["Condition"]:
        yield self
        if self.negated:
            yield from self.negated.nested()

    @property
    def bounded(self) -> bool:
        return any(inner.min or inner.max for inner in self.nested())

    @property
    def bounded_by_time(self) -> bool:
        return any(is_moment(inner.min or inner.max or "") for inner in self.nested())


ShortCondition = Annotated[
    Condition, BeforeValidator(_spelt_out, json_schema_input_type=str | list[str] | Condition)
]


def _checked_where(given: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Let SQL pass, so that a mistake in a mapping is reported once, and at its own place."""
    if isinstance(given, str) and given.strip():
        return given
    if not isinstance(given, dict):
        raise mistake("give an SQL condition, or a mapping of column to condition.")
    return check(given)


Where = dict[str, Condition] | str
if TYPE_CHECKING:
    ShortWhere = Where
else:
    ShortWhere = Annotated[
        dict[str, ShortCondition],
        WrapValidator(_checked_where, json_schema_input_type=dict[str, ShortCondition] | str),
        WrapSerializer(lambda given, dump: given if isinstance(given, str) else dump(given)),
    ]


def conditions_of(where: Where) -> dict[str, Condition]:
    """Return the conditions of a mapping; none for SQL, which the plan takes apart."""
    return {} if isinstance(where, str) else where


def list_files(where: Where) -> list[str]:
    """Return the files of wanted values that it names."""
    tops = conditions_of(where).values()
    return [inner.in_file for top in tops for inner in top.nested() if inner.in_file]
