"""Finds the keys of a table that differ only in letter case, in width or in a last full stop."""

import polars as pl

from tallyflow.errors import shorten

MOST_KEYS = 100_000
LISTED = 3


class LookAlikes:
    def __init__(self, columns: list[str]) -> None:
        self.keys = {name: list[pl.Series]() for name in columns}
        self.rows = 0

    def add(self, table: pl.DataFrame) -> None:
        """Take in a batch of the table. One of more than MOST_KEYS rows is not looked into."""
        self.rows += len(table)
        for name, held in self.keys.items():
            held[:] = [*held, table[name].alias("")] if self.rows <= MOST_KEYS else []

    def found(self) -> dict[str, dict[str, object]]:
        """Return, for each column that has such keys, how many sets of them, and the first few."""
        found: dict[str, dict[str, object]] = {}
        for name, held in self.keys.items():
            if not held:
                continue
            keys = pl.concat(held).drop_nulls().unique().sort()
            plain = keys.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
            if (is_alike := plain.is_duplicated()).any():
                pairs = pl.DataFrame({"key": keys, "plain": plain}).filter(is_alike)
                sets = pairs.group_by("plain", maintain_order=True).agg("key")["key"]
                first = [
                    [shorten(key, 40) for key in each[:LISTED]]
                    for each in sets.head(LISTED).to_list()
                ]
                found[name] = {"count": len(sets), "first": first}
        return found
