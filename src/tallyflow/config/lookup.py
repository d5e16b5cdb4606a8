"""A small table whose columns join a dataset's rows."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tallyflow.config.base import Model, as_list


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
    separator: str | None = None
    """Default: found."""
    encoding: str = "utf-8"
    """As for a dataset."""


Lookups = Annotated[
    list[Lookup], BeforeValidator(as_list, json_schema_input_type=Lookup | list[Lookup])
]
