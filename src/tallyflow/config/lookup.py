"""Defines a lookup: a small table whose columns join a dataset's rows."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tallyflow.config.base import Model, as_list, mistake, normalize_name
from tallyflow.config.column_types import DeclaredType, TypeName, name_and_patterns


def _as_mapping(given: Any) -> Any:
    if isinstance(given, str | list) and all(isinstance(name, str) for name in as_list(given)):
        return {name: name for name in as_list(given)}
    return given


class Lookup(Model):
    """A CSV file whose other columns join each row. They are empty in a row without a match."""

    file: str
    """It is read like any CSV file. A key that it lists twice is an error."""
    on: Annotated[
        dict[str, str],
        Field(min_length=1),
        BeforeValidator(_as_mapping, json_schema_input_type=str | list[str] | dict[str, str]),
    ]
    """The key: a column, a list, or a mapping from the dataset's names to the file's."""
    columns: Annotated[
        dict[str, str],
        BeforeValidator(_as_mapping, json_schema_input_type=str | list[str] | dict[str, str]),
    ] = {}
    """The only columns that join: a mapping from new names to the file's, or a list. Default: all but the key."""
    separator: str | None = None
    """Default: found."""
    encoding: str = "utf-8"
    """As for a dataset."""
    decimal: Literal[".", ","] | None = None
    """The file's decimal mark. Default: the dataset's."""
    types: dict[str, DeclaredType] = {}
    """As for a dataset, by a column's new name or the file's. A value that does not fit is an error."""

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = list(map(normalize_name, self.columns))
        for name in self.columns:
            if not normalize_name(name):
                raise mistake("a column name is empty.", "columns")
            if names.count(normalize_name(name)) > 1:
                raise mistake(f"{name!r} is listed twice.", "columns")
            if normalize_name(name) in map(normalize_name, self.on):
                cure = f"Give it another name, as in {{listed_{name}: {self.columns[name]}}}."
                raise mistake(f"{name!r} is the dataset's key. {cure}", "columns")
        return self

    def declared_type(self, *names: str) -> tuple[TypeName | None, tuple[str, ...]]:
        """Return the type and the time patterns of the first of a column's names that `types` has."""
        types = {normalize_name(name): each for name, each in self.types.items()}
        for name in map(normalize_name, names):
            if name in types:
                return name_and_patterns(types[name])
        return None, ()


Lookups = Annotated[
    list[Lookup], BeforeValidator(as_list, json_schema_input_type=Lookup | list[Lookup])
]
