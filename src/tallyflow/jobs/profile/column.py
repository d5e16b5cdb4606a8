"""Describes one column over all the files: its row of the table, its field of the schema, and its bars."""

from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from tallyflow.config.table_schema import TEMPORAL
from tallyflow.errors import shorten
from tallyflow.jobs.profile.candidates import Candidates
from tallyflow.jobs.profile.facts import CellFacts
from tallyflow.jobs.profile.partial import StoredProfile
from tallyflow.jobs.profile.spread import Spread
from tallyflow.shuffle.entries import Accumulator, Entries
from tallyflow.values.schema_types.base import FieldType
from tallyflow.values.schema_types.times import TimeType
from tallyflow.values.zones import DAY

TABLE: dict[str, type[str | int]] = {
    name: int if name in ("files", "rows", "empty") else str
    for name in "column type files rows empty distinct min max mean commonest".split()
}
COMMONEST, BARS, MOST_CATEGORIES = 3, 10, 10
MEAN_PLACES = 4  # past those of the values
EXACT = Context(prec=20_000)


class ColumnProfile:
    """Joins the files' profiles of one column, and chooses its type."""

    def __init__(self, first: StoredProfile) -> None:
        self.name, self.limit = first.name, first.limit
        self.files = self.rows = self.empty = 0
        self.facts, self.commas_may_be_decimal = CellFacts(), False
        self.values: Accumulator | None = Accumulator()
        self.kind: FieldType | None = None  # none for text
        self.spread: Spread | None = None

    def add(self, stored: StoredProfile, rows: int, values: Entries | None) -> None:
        self.files += 1
        self.rows += rows
        self.empty += stored.empty
        self.facts.join(CellFacts.from_json(stored.facts))
        self.commas_may_be_decimal |= stored.commas_may_be_decimal
        self.limit = min(self.limit, stored.limit)
        if self.values and values is not None:
            self.values.add(values)
        if values is None or (self.values and self.values.groups.count > self.limit):
            self.values = None

    def settle(self, candidates: Candidates, stated_formats: list[str]) -> str:
        """Choose the column's type. Return a doubt instead, if two types read it in different ways."""
        fitting = [
            (candidates.types[n], spread) for n, spread in (self.facts.spreads or {}).items()
        ]
        fitting = [pair for pair in fitting if pair[0].field.format in stated_formats] or fitting
        if not fitting:
            return ""
        (kind, spread), *others = fitting
        field = kind.field
        is_plain = field.decimal_char == "." and not field.group_char
        if field.type in TEMPORAL and field.format != "default" and others:
            both = f"{field.format} or {others[0][0].field.format}"
            return f"{self.name} may be {both}, so it is typed as string. Set the dataset's `time.format`."
        if (not is_plain or self.commas_may_be_decimal) and any(
            other != spread for _, other in others
        ):
            return f"The decimal mark of {self.name} is in doubt, so it is typed as string. Set the dataset's `decimal`."
        self.kind, self.spread = kind, spread
        return ""

    def row(self) -> list[Any]:
        """Return its cells, in the order of TABLE."""
        spread, missing = self.spread, self.empty + sum(self._marks().values())
        extremes = (
            [self._spelt(spread.least), self._spelt(spread.greatest)]
            if spread
            else self.facts.extremes
        )
        mean = None
        if spread and not isinstance(self.kind, TimeType):
            places = spread.places + MEAN_PLACES
            mean = _decimal(round(spread.total / (self.rows - missing), places), places).normalize(
                EXACT
            )
        commonest = "; ".join(
            f"{shorten(value, 40)} ({n})" for value, n in self._counted(COMMONEST)
        )
        return [
            *(self.name, self._type_name(), self.files, self.rows, missing),
            str(self._distinct()) if self.values else f"more than {self.limit}",
            *(extremes or (None, None)),
            None if mean is None else f"{mean:f}",
            commonest or None,
        ]

    def field(self, files: int) -> dict[str, Any]:
        """Return the column's field of the draft schema, for a dataset of that many `files`."""
        field: dict[str, Any] = {"name": self.name, "type": self._type_name()}
        if self.kind:
            field |= {key: v for key, v in self.kind.field.stated().items() if key != "name"}
        if marks := sorted(self._marks()):
            field["missingValues"] = ["", *marks]
        constraints: dict[str, Any] = {}
        if self.rows and self.files == files and not (self.empty or marks):
            constraints["required"] = True
        values = [value for value, _ in self._counted(MOST_CATEGORIES + 1)]
        few = 0 < len(values) <= min(MOST_CATEGORIES, self.rows // 10)
        if not self.kind and few and max(map(len, values)) <= 40:
            constraints["enum"] = sorted(values)
        return field | ({"constraints": constraints} if constraints else {})

    def distribution(self) -> dict[str, Any]:
        """Return a histogram, or else the commonest values, with each bar as a label and a count."""
        if not (spread := self.spread) or (self.values and self._distinct() <= BARS):
            return {"values": [[shorten(value, 40), n] for value, n in self._counted(BARS)]}
        assert self.kind
        unit = {"integer": 1, "date": 2 * DAY}.get(self.kind.field.type, 0)
        exponent = max(spread.exponent, (unit - 1).bit_length()) if unit else spread.exponent
        bins = spread.widened(exponent)
        starts = {
            n: max(spread.least, n * Fraction(2) ** exponent)
            for n in range(min(bins), max(bins) + 1)
        }
        bars = [[self._spelt(start), bins[n]] for n, start in starts.items()]
        return {"bins": bars, "to": self._spelt(spread.greatest)}

    def _type_name(self) -> str:
        return self.kind.field.type if self.kind else "string" if self.facts.extremes else "any"

    def _marks(self) -> dict[str, int]:
        return self.facts.marks if self.kind else {}

    def _distinct(self) -> int:
        return self.values.groups.count - len(self._marks()) if self.values else 0

    def _counted(self, most: int) -> list[tuple[str, int]]:
        if not self.values:
            return []
        keys, counts = self.values.entries()
        order = keys.order()
        rows = order[np.argsort(-counts[order, 0], kind="stable")][: most + len(self._marks())]
        commonest = [(keys.shown(row), int(counts[row, 0])) for row in rows.tolist()]
        return [(value, count) for value, count in commonest if value not in self._marks()][:most]

    def _spelt(self, value: Fraction) -> str:
        if isinstance(self.kind, TimeType):
            return self.kind.spelt(int(value))
        assert self.spread
        number = _decimal(value, self.spread.places)
        return f"{number if self.spread.places <= 2 else number.normalize(EXACT):f}"


def _decimal(value: Fraction, places: int) -> Decimal:
    return Decimal(round(value * 10**places)).scaleb(-places, EXACT)
