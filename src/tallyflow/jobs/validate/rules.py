"""Turns a schema into a numbered list of rules that are ready to run."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.config.table_schema import TEMPORAL, SchemaField, TableSchema
from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values.schema_types import type_of
from tallyflow.values.schema_types.base import Comparison, Values
from tallyflow.values.schema_types.texts import whole_matches

LISTED = 1000  # violations of each rule
RESPELT_TYPES = ("integer", "number", "date", "datetime")  # under `notation: dataset`
COMPARISONS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}

ValueTest = Callable[[Values], Mask]  # where a constraint holds


@dataclass(frozen=True)
class Rule:
    """Describes one rule of a schema, under its number in the list of all rules."""

    number: int
    column: str
    name: str  # as in the standard
    stated: str  # the type, bound, pattern or resource that a message names


@dataclass(frozen=True)
class KeyRule(Rule):
    """Describes a unique, primary or foreign key, which is checked over all the files."""

    fields: list["FieldRules"]
    foreign: int | None = None  # its place among the foreign keys


AddRule = Callable[[str, str, str], Rule]


class FieldRules:
    """Holds one field's type, its marks of a missing value, and a test for each of its constraints."""

    def __init__(
        self, field: SchemaField, schema: TableSchema, add: AddRule, reads_as_dataset: bool
    ) -> None:
        self.name, self.stated_type = field.name, type_of(field)
        self.is_respelt = reads_as_dataset and field.type in RESPELT_TYPES
        self.type = self.stated_type
        if self.is_respelt:
            standard = {"format": "default", "decimal_char": ".", "group_char": ""}
            self.type = type_of(field.model_copy(update=standard))
        marks = schema.missing_values if field.missing_values is None else field.missing_values
        self.empty_is_missing = "" in marks
        self.marks = Groups.of(Text.of(filter(None, marks)))
        self.of_type = add(field.name, "type", _type_in_words(self.type.field))
        required = field.constraints.required or normalize_name(field.name) in map(
            normalize_name, schema.primary_key
        )
        self.required = add(field.name, "required", "") if required else None
        stated = field.constraints.stated()
        stated |= {} if field.categories is None else {"categories": field.categories}
        self.tests = [
            (add(field.name, name, str(stated[name])), test) for name, test in self._tests(stated)
        ]

    def _tests(self, stated: dict[str, Any]) -> Iterator[tuple[str, ValueTest]]:
        for name, given in stated.items():
            if name in COMPARISONS:
                yield name, partial(_compared, COMPARISONS[name], self._stated(name, [given]))
            elif name in ("enum", "categories"):
                yield name, partial(_among, Groups.of(self._stated(name, given).keys()))
            elif name == "minLength":
                yield name, partial(_at_least, given)
            elif name == "maxLength":
                yield name, partial(_at_most, given)
            elif name == "pattern":
                from tallyflow.values.regexes import require_valid

                require_valid(given, f"schema: the pattern of {self.name} cannot be checked")
                yield name, partial(_matches, given)

    def _stated(self, rule: str, texts: list[str]) -> Values:
        values = self.type.read_stated(texts)
        if not values.valid.all() and self.type.field.type in TEMPORAL:
            values = self.stated_type.read_stated(texts)
        if not values.valid.all():
            wrong, kind = texts[int(values.valid.argmin())], self.type.field.type
            raise TallyError(f"schema: {wrong!r}, in the {rule} of {self.name}, is no {kind}.")
        return values


class Rules:
    """Holds all rules of a schema: that of the layout, those of each field, and the keys."""

    def __init__(self, schema: TableSchema, reads_as_dataset: bool = False) -> None:
        self.schema, self.all, self.keys = schema, list[Rule](), list[KeyRule]()
        self.layout = self._add("", "fieldsMatch", "")
        self.fields: dict[str, FieldRules] = {}
        for field in schema.fields:
            self.fields[normalize_name(field.name)] = FieldRules(
                field, schema, self._add, reads_as_dataset
            )
            if field.constraints.unique:
                self._add_key([field.name], "unique")
        if schema.primary_key:
            self._add_key(schema.primary_key, "primaryKey")
        for names in schema.unique_keys:
            self._add_key(names, "uniqueKeys")
        for place, key in enumerate(schema.foreign_keys):
            self._add_key(
                key.fields, "foreignKeys", place, key.reference.resource or "this dataset"
            )

    def _add(self, column: str, name: str, stated: str) -> Rule:
        self.all.append(Rule(len(self.all), column, name, stated))
        return self.all[-1]

    def _add_key(
        self, names: list[str], name: str, foreign: int | None = None, resource: str = ""
    ) -> None:
        fields = [self.fields[normalize_name(column)] for column in names]
        self.keys.append(KeyRule(len(self.all), ", ".join(names), name, resource, fields, foreign))
        self.all.append(self.keys[-1])


def _type_in_words(field: SchemaField) -> str:
    return field.type if field.format == "default" else f"{field.type} ({field.format})"


def _compared(comparison: Comparison, bound: Values, values: Values) -> Mask:
    return values.compared(comparison, bound)


def _among(allowed: Groups, values: Values) -> Mask:
    return allowed.contains(values.keys())


def _at_most(characters: int, values: Values) -> Mask:
    fits: Mask = values.keys().left(characters).ends == values.keys().ends
    return fits


def _at_least(characters: int, values: Values) -> Mask:
    return ~_at_most(characters - 1, values) if characters else values.valid


def _matches(pattern: str, values: Values) -> Mask:
    return whole_matches(values.keys(), pattern)
