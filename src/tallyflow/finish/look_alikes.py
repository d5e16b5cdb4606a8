"""Finds the keys of a table that differ only in letter case, in width or in a last full stop."""

import unicodedata
from collections import defaultdict

import pyarrow as pa

from tallyflow.errors import shorten

MOST_KEYS = 100_000
MOST_BYTES = 32 << 20
LISTED = 3


class LookAlikes:
    """Gathers a table's keys of text, and finds those that look alike."""

    def __init__(self, columns: list[str]) -> None:
        self.keys = {name: list[pa.Array]() for name in columns}
        self.rows = self.size = 0

    def add(self, table: pa.Table | pa.RecordBatch) -> None:
        """Take in a batch of the table. A table with very many or very long keys is not examined."""
        self.rows += len(table)
        self.size += sum(table[name].nbytes for name in self.keys)
        is_small = self.rows <= MOST_KEYS and self.size <= MOST_BYTES
        for name, held in self.keys.items():
            held[:] = [*held, table[name]] if is_small else []

    def by_column(self) -> dict[str, dict[str, object]]:
        """Return, for each column with look-alike keys, the count of their sets and the first few."""
        by_column: dict[str, dict[str, object]] = {}
        for name, held in self.keys.items():
            spellings = defaultdict[str, list[str]](list)
            for key in {key for keys in held for key in keys.to_pylist()} - {None}:
                spellings[unicodedata.normalize("NFKC", key).lower().removesuffix(".")].append(key)
            if sets := sorted(sorted(keys) for keys in spellings.values() if len(keys) > 1):
                first = [[shorten(key, 40) for key in keys[:LISTED]] for keys in sets[:LISTED]]
                by_column[name] = {"count": len(sets), "first": first}
        return by_column
