"""Defines the interface of a schema's types, and of the values that they read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tallyflow.config.table_schema import SchemaField
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text

T = TypeVar("T")
Comparison = Callable[[Any, Any], Any]  # such as operator.ge


class Values(ABC):
    """Holds the cells of one field as values. What it says of a cell that is not `valid` means nothing."""

    valid: Mask

    @abstractmethod
    def keys(self) -> Text:
        """Return a key for each cell, such that equal values have equal keys."""

    def compared(self, comparison: Comparison, bound: "Values") -> Mask:
        """Compare each value with the one value of `bound`."""
        raise NotImplementedError


class FieldType(ABC):
    """Reads cells as the type of one field of a schema."""

    def __init__(self, field: SchemaField) -> None:
        self.field = field

    @abstractmethod
    def read(self, cells: Text) -> Values: ...

    def may_read(self, cell: str) -> bool:
        """Tell cheaply whether the cell has this type's outline. Only a no is certain."""
        return True

    def read_stated(self, texts: list[str]) -> Values:
        """Read values that the schema itself gives, in the standard's spelling or the field's."""
        return self.read(Text.of(texts))

    def shown(self, key: Text) -> list[str]:
        """Return the keys that `Values.keys` made, as a message shows them."""
        return [cell.decode() for cell in key.to_list()]


def each_once(cells: Text, read: Callable[[str], T]) -> tuple[list[T], np.ndarray]:
    """Return the result of `read` for each different cell, and each cell's index among those results."""
    different = Groups()
    indexes = different.number(cells)
    return [read(cell.decode()) for cell in different.keys().to_list()], indexes
