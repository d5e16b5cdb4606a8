"""Stores what a job's table knows of its columns of text, so that they mean the same to the next job."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tallyflow.values.types import ColumnType

if TYPE_CHECKING:
    import pyarrow as pa

KEY = b"tallyflow"  # in the metadata of table.parquet


@dataclass(frozen=True)
class Description:
    """Holds the types, time patterns and decimal marks of a table's columns of text.

    A table keeps each key and cell as it was written, so these go into its Parquet metadata.
    """

    types: dict[str, ColumnType | None] = field(
        default_factory=dict
    )  # None where its values must tell
    patterns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of times
    decimal_comma: str = ""  # a value of the dataset that has one
    commas_likely: bool = False
    holds_json: bool = False  # its text may be lists or objects, whose types the values must tell

    def metadata(self) -> dict[bytes, bytes]:
        types = {
            name: column_type and column_type.to_json() for name, column_type in self.types.items()
        }
        return {KEY: json.dumps(vars(self) | {"types": types}).encode()}

    @classmethod
    def of(cls, schema: pa.Schema) -> Description:
        """Return the description in a table's schema; an empty one for a Parquet file that no job has written."""
        if not (text := (schema.metadata or {}).get(KEY)):
            return cls()
        stored = json.loads(text)
        types = {
            name: None if stated is None else ColumnType.from_json(stated)
            for name, stated in stored["types"].items()
        }
        patterns = {name: tuple(formats) for name, formats in stored["patterns"].items()}
        return cls(**stored | {"types": types, "patterns": patterns})
