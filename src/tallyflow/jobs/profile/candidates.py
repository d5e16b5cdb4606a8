"""Lists the types that a column may have. Each is read as `validate` reads it, so a draft fits its data."""

from collections.abc import Iterator
from typing import Any

from tallyflow.config.dataset import Dataset
from tallyflow.config.table_schema import SchemaField
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values.no_value import MARKS
from tallyflow.values.schema_types import type_of

# Each is a decimal mark and a mark that groups thousands.
NOTATIONS = [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", " "), (".", "'")]
DAYS = [m.join(p) for m in "/.-" for p in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
DAYS += ["%Y/%m/%d", "%d-%b-%Y", "%d %b %Y"]


class Candidates:
    """Holds the types to try on each column, and the marks such as NA that mean no value."""

    def __init__(self, dataset: Dataset) -> None:
        """List the types to try. The first that fits is preferred."""
        fields = (
            SchemaField.model_validate({"name": "", **descriptor})
            for descriptor in _descriptors(dataset)
        )
        self.types = list(map(type_of, fields))
        self.marks = Groups.of(Text.of(MARKS))

    def fitting(self, cell: str) -> list[int]:
        """Return the indexes of the types whose outline the cell has."""
        return [number for number, kind in enumerate(self.types) if kind.may_read(cell)]


def _descriptors(dataset: Dataset) -> Iterator[dict[str, Any]]:
    yield {"type": "integer"}
    for point, group in NOTATIONS:
        if dataset.decimal_mark in (None, point):
            yield {"type": "number", "decimalChar": point, "groupChar": group}
    for yes, no in (("true", "false"), ("yes", "no")):
        true, false = ([word, word.title(), word.upper()] for word in (yes, no))
        yield {"type": "boolean", "trueValues": true, "falseValues": false}
    yield from ({"type": kind} for kind in ("date", "datetime", "time"))
    yield {"type": "time", "format": "%H:%M"}
    yield from ({"type": "date", "format": day} for day in DAYS)
    clocks = [f"{day} {clock}" for day in DAYS for clock in ("%H:%M", "%H:%M:%S")]
    for pattern in ("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", *clocks, "%d/%b/%Y:%H:%M:%S %z"):
        yield {"type": "datetime", "format": pattern}
