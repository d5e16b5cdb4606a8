"""Defines a Frictionless Table Schema, version 1 or 2, as far as `validate` checks it. The rest is refused."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from tallyflow.config.base import Model, as_list, mistake, normalize_name
from tallyflow.config.mistakes import described
from tallyflow.config.text_yaml import TextLoader
from tallyflow.errors import TallyError, nearest

# These ask for nothing. So does a custom key, such as x-owner or dc:creator.
DESCRIPTIVE = frozenset(
    """$schema name title description example examples rdfType categoriesOrdered homepage version
    created lastModified keywords licenses contributors sources""".split()
)
SchemaTypeName = Literal[
    "string", "integer", "number", "boolean", "date", "datetime", "time", "year", "any"
]
TEMPORAL = ("date", "datetime", "time")
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
TYPES_OF_KEY = {
    **dict.fromkeys(BOUNDS, ("integer", "number", "year", *TEMPORAL)),
    **dict.fromkeys(("minLength", "maxLength", "pattern"), ("string",)),
    **dict.fromkeys(("groupChar", "bareNumber"), ("integer", "number")),
    **dict.fromkeys(("trueValues", "falseValues"), ("boolean",)),
    "decimalChar": ("number",),
    "categories": ("string", "integer"),
}
STRING_FORMATS = ("default", "email", "uri", "binary", "uuid")


def _as_text(given: Any) -> Any:
    """Return a value that may also be written as {value: ..., label: ...}."""
    given = given["value"] if isinstance(given, dict) and "value" in given else given
    return json.dumps(given) if isinstance(given, bool | int | float) else given


Value = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]


class Descriptor(Model):
    """Is the base of the parts of a schema."""

    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in map(str, given):
            if key not in (*valid, *DESCRIPTIVE) and ":" not in key and not key.startswith("x-"):
                raise mistake(f"tallyflow cannot check this. {nearest(key, valid)}", key)
        return {key: value for key, value in given.items() if key in valid}

    def stated(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Constraints(Descriptor):
    """Holds the constraints on one field's values."""

    required: bool = False
    unique: bool = False
    min_length: NonNegativeInt | None = None
    max_length: NonNegativeInt | None = None
    minimum: Value | None = None
    maximum: Value | None = None
    exclusive_minimum: Value | None = None
    exclusive_maximum: Value | None = None
    pattern: str | None = None
    enum: list[Value] | None = None


class SchemaField(Descriptor):
    """Describes one column."""

    name: str
    type: SchemaTypeName = "string"  # as in version 1; the `any` of version 2 takes the same cells
    format: str = "default"
    constraints: Constraints = Field(default=Constraints())
    missing_values: list[Value] | None = None
    categories: list[Value] | None = None
    true_values: list[Value] = ["true", "True", "TRUE", "1"]
    false_values: list[Value] = ["false", "False", "FALSE", "0"]
    bare_number: bool = True
    decimal_char: str = Field(default=".", min_length=1)
    group_char: str = ""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for key in [*self.stated(), *self.constraints.stated()]:
            if self.type not in TYPES_OF_KEY.get(key, (self.type,)):
                raise mistake(f"{key} does not apply to {self.name}, whose type is {self.type}.")
        formats = {"string": STRING_FORMATS, **dict.fromkeys(TEMPORAL, ("default", "any"))}
        known = formats.get(self.type, ("default",))
        if self.format not in known and not (self.type in TEMPORAL and "%" in self.format):
            hint = ", ".join(known) + ", or a pattern such as %d/%m/%Y" * (self.type in TEMPORAL)
            raise mistake(f"tallyflow cannot check {self.format!r}. It knows: {hint}.", "format")
        if self.type == "number" and self.group_char == self.decimal_char:
            raise mistake("must differ from decimalChar.", "groupChar")
        return self


class Reference(Descriptor):
    """Names the table and the fields to which a foreign key refers."""

    resource: str = ""
    fields: Names


class ForeignKey(Descriptor):
    """Requires the values of some fields to be in another table."""

    fields: Names
    reference: Reference


class TableSchema(Descriptor):
    """Describes a table's columns and keys."""

    fields: list[SchemaField] = Field(min_length=1)
    fields_match: Literal["exact", "equal", "subset", "superset", "partial"] = "equal"
    missing_values: list[Value] = [""]
    primary_key: Annotated[list[str], BeforeValidator(as_list)] = []
    unique_keys: list[Names] = []
    foreign_keys: list[ForeignKey] = []

    @model_validator(mode="after")
    def _keys_are_fields(self) -> Self:
        names = [field.name for field in self.fields]
        if len(known := set(map(normalize_name, names))) < len(names):
            raise mistake("two fields have one name, but for letter case.", "fields")
        keyed = {
            "primaryKey": self.primary_key,
            "uniqueKeys": [name for key in self.unique_keys for name in key],
            "foreignKeys": [name for key in self.foreign_keys for name in key.fields],
        }
        for place, used in keyed.items():
            for name in (name for name in used if normalize_name(name) not in known):
                raise mistake(f"unknown field {name!r}. {nearest(name, names)}", place)
        if any(len(key.fields) != len(key.reference.fields) for key in self.foreign_keys):
            raise mistake("a key and its reference must have as many fields.", "foreignKeys")
        return self


def read_schema(given: str | dict[str, Any], root: Path) -> TableSchema:
    """Read a Table Schema from a JSON or YAML file, or from its content."""
    place, content = "schema", given
    try:
        if isinstance(given, str):
            place, text = given, (root / given).read_bytes()
            is_yaml = given.lower().endswith((".yaml", ".yml"))
            content = yaml.load(text, TextLoader) if is_yaml else json.loads(text, parse_float=str)
        return TableSchema.model_validate(content)
    except ValidationError as error:
        raise TallyError(described(error, place)) from None
    except OSError as error:
        raise TallyError(f"schema {place}: {error.strerror}. Paths start at {root}.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise TallyError(f"schema {place} is not valid: {error}") from None
