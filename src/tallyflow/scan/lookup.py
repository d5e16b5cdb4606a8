"""The columns that a lookup table adds to each row."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.lookup import Lookup
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.small_table import read_small_table
from tallyflow.formats.wikipedia.titles import decoded
from tallyflow.kernels.codes import ABSENT, Offsets
from tallyflow.kernels.keys import Groups, join_key
from tallyflow.kernels.text import Text
from tallyflow.scan.selection import Selection


class LookupTable:
    def __init__(self, lookup: Lookup, root: Path, derived: Collection[str], hourly: bool) -> None:
        """`derived` has the folded names that are not the files' own."""
        self.file, self.inputs = (
            lookup.file,
            {name: normalize_name(name) in derived for name in lookup.on},
        )
        try:
            reading = Dataset(
                files=[lookup.file], separator=lookup.separator, encoding=lookup.encoding
            )
            table = read_small_table(reading, root, list(lookup.on.values()))
        except (TallyError, ValueError) as error:
            problem = str(error).replace("the dataset's", "the lookup's")
            raise TallyError(f"lookup {lookup.file}: {problem}") from None
        written = [table[name] for name in lookup.on.values()]
        titles = [
            hourly and normalize_name(name) == "title" and "title" not in derived
            for name in lookup.on
        ]
        self.keys = Groups()
        self._enter(written, titles)
        key_names = set(map(normalize_name, lookup.on.values()))
        self.columns = {
            name: Text.joined([cells, Text.of([""])])  # the last is for a row without a match
            for name, cells in table.columns.items()
            if normalize_name(name) not in key_names
        }

    def _enter(self, written: list[Text], titles: list[bool]) -> None:
        """A % in a title may start an escape, or be its own, so both spellings are entered."""
        count = len(written[0])
        plain = [
            Text.of(cell.replace(b" ", b"_") for cell in cells.to_list()) if is_title else cells
            for cells, is_title in zip(written, titles, strict=True)
        ]
        others = [decoded(c) if is_title else c for c, is_title in zip(plain, titles, strict=True)]
        keys = Text.joined([join_key(others, count), join_key(plain, count)])
        groups, rows = self.keys.number(keys), np.tile(np.arange(count, dtype=np.uint32), 2)
        self.row_of = np.full(self.keys.count + 1, count, np.uint32)
        np.minimum.at(self.row_of, groups, rows)
        if len(twice := rows[self.row_of[groups] != rows]):
            key = ", ".join(cells.shown(int(twice[0])) for cells in written)
            raise TallyError(f"lookup {self.file} lists the key {shorten(key)!r} twice. Keep one.")

    def matches(self, rows: Selection) -> Offsets:
        """For each row, the table's row."""
        if (key := ("lookup", f"{self.file} {list(self.inputs)}")) not in rows.built:
            columns = [
                rows.text(n) if derived else rows.source(n) for n, derived in self.inputs.items()
            ]
            groups = self.keys.find(join_key(columns, len(rows)))
            rows.unmatched[self.file] += int(np.count_nonzero(groups == ABSENT))
            rows.built[key] = self.row_of[np.minimum(groups, self.keys.count)]
        found: Offsets = rows.built[key]
        return found


class LookedUp:
    is_text = True

    def __init__(self, table: LookupTable, name: str) -> None:
        self.table, self.name, self.inputs = table, name, table.inputs

    def text(self, rows: Selection) -> Text:
        if normalize_name(self.name) in rows.file.offered:
            raise TallyError(
                f"has a column {self.name!r}, and so has the lookup {self.table.file}. "
                "Rename the lookup's."
            )
        return self.table.columns[self.name][self.table.matches(rows)]
