"""Defines the types that a config can declare for a column."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from tallyflow.config.base import Texts, mistake
from tallyflow.errors import nearest

TypeName = Literal[
    "integer", "number", "float", "date", "timestamp", "time", "duration", "boolean", "text"
]
TYPE_NAMES: tuple[TypeName, ...] = get_args(TypeName)
Patterned = dict[Literal["date", "timestamp"], Texts]


def _known_type(given: Any) -> Any:
    if isinstance(given, str) and given not in TYPE_NAMES:
        raise mistake(f"unknown type {given!r}. {nearest(given, TYPE_NAMES)}")
    is_patterned = isinstance(given, dict) and list(given) in (["date"], ["timestamp"])
    if not (isinstance(given, str) or (is_patterned and all(given.values()))):
        raise mistake('give a type such as number, or a pattern as in {date: "%d/%m/%Y"}.')
    return given


DeclaredType = Annotated[TypeName | Patterned, BeforeValidator(_known_type)]


def name_and_patterns(declared: TypeName | Patterned) -> tuple[TypeName, tuple[str, ...]]:
    if isinstance(declared, str):
        return declared, ()
    ((name, patterns),) = declared.items()
    return name, tuple(patterns)
