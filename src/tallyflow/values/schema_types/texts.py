"""Reads the schema types string, any and boolean."""

from dataclasses import dataclass

import numpy as np

from tallyflow.config.table_schema import SchemaField
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values.schema_types.base import FieldType, Values

WORD = r"[\w!#$%&'*+/=?^`{|}~-]+"
LABEL = r"[^\W_](?:[\w-]*[^\W_])?"
FORMATS = {
    "email": rf"{WORD}(?:\.{WORD})*@{LABEL}(?:\.{LABEL})+",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S*",
    "uuid": r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}",
    "binary": r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
}


@dataclass
class TextValues(Values):
    """Holds the cells of a string or boolean field, whose text is also their key."""

    valid: Mask
    cells: Text

    def keys(self) -> Text:
        return self.cells


def whole_matches(cells: Text, pattern: str) -> Mask:
    """Tell which cells match the pattern from their start to their end."""
    from tallyflow.values.regexes import has_match

    return has_match(cells, f"^(?:{pattern})$")


class TextType(FieldType):
    """Reads strings, and checks a format such as `email` or `uuid` if the field has one."""

    def read(self, cells: Text) -> TextValues:
        pattern = FORMATS.get(self.field.format)
        return TextValues(
            whole_matches(cells, pattern) if pattern else np.ones(len(cells), np.bool_), cells
        )


class BooleanType(FieldType):
    """Reads truth values by the field's words for true and false."""

    def __init__(self, field: SchemaField) -> None:
        super().__init__(field)
        self.true, self.false = (
            Groups.of(Text.of(v)) for v in (field.true_values, field.false_values)
        )
        self.words = Text.of(["false", "true"])

    def read(self, cells: Text) -> TextValues:
        true = self.true.contains(cells)
        return TextValues(true | self.false.contains(cells), self.words[true.astype(np.intp)])

    def may_read(self, cell: str) -> bool:
        return cell in self.field.true_values or cell in self.field.false_values

    def read_stated(self, texts: list[str]) -> Values:
        own = {"true": self.field.true_values, "false": self.field.false_values}
        return self.read(Text.of(next(iter(own.get(text, ())), text) for text in texts))
