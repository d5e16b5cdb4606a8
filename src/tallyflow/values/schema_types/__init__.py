"""Reads cells by the types of a Table Schema. These are strict: a schema says how its values are spelt."""

from tallyflow.config.table_schema import TEMPORAL, SchemaField
from tallyflow.values.schema_types.base import FieldType
from tallyflow.values.schema_types.numbers import NumberType
from tallyflow.values.schema_types.texts import BooleanType, TextType
from tallyflow.values.schema_types.times import TimeType


def type_of(field: SchemaField) -> FieldType:
    """Return the reader for a schema's field."""
    if field.type in ("integer", "number", "year"):
        return NumberType(field)
    if field.type in TEMPORAL:
        return TimeType(field)
    return BooleanType(field) if field.type == "boolean" else TextType(field)
