"""What all types give."""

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
    """What it says of a cell that is not `valid` means nothing."""

    valid: Mask

    @abstractmethod
    def keys(self) -> Text:
        """Equal where the values are."""

    def compared(self, comparison: Comparison, bound: "Values") -> Mask:
        """Compare each value with the one value of `bound`."""
        raise NotImplementedError


class FieldType(ABC):
    def __init__(self, field: SchemaField) -> None:
        self.field = field

    @abstractmethod
    def read(self, cells: Text) -> Values: ...

    def may_read(self, cell: str) -> bool:
        """Tell cheaply whether the cell has this type's outline. Only a no is certain."""
        return True

    def read_stated(self, texts: list[str]) -> Values:
        """Values that the schema itself gives, in the standard's spelling or the field's."""
        return self.read(Text.of(texts))

    def shown(self, key: Text) -> list[str]:
        return [each.decode() for each in key.to_list()]


def each_once(cells: Text, read: Callable[[str], T]) -> tuple[list[T], np.ndarray]:
    """Return what `read` makes of each different cell, and each cell's index in that."""
    different = Groups()
    indexes = different.number(cells)
    return [read(cell.decode()) for cell in different.keys().to_list()], indexes
