"""The rows of one block that a job still wants, as text, numbers or times."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tallyflow.config.base import fold
from tallyflow.errors import shorten
from tallyflow.reading import times
from tallyflow.reading.blocks import Offsets, Rejections, shown
from tallyflow.reading.numbers import NumberReader, Numbers
from tallyflow.reading.parser import Parsed, Parser
from tallyflow.reading.query import Query

BLANKS = " \t\u00a0\u2007\u2009\u202f\u3000"


class Selection:
    """Columns are built when first asked for, and shrink together as rows are dropped.

    `numbers` and `times` drop the rows that they reject, so a caller asks for those first.
    """

    def __init__(
        self, query: Query, parser: Parser, parsed: Parsed, readers: dict[str, NumberReader]
    ) -> None:
        self.query, self.parser, self.parsed, self.readers = query, parser, parsed, readers
        self.rejections = Rejections()
        self.unkeyed = 0
        self.index: Offsets | None = None
        self.columns: dict[tuple[str, str], pl.Series] = {}

    def __len__(self) -> int:
        return len(self.parsed.starts if self.index is None else self.index)

    def keep(self, mask: pl.Series) -> None:
        if not mask.all():
            kept = np.flatnonzero(mask.to_numpy())
            self.index = kept if self.index is None else self.index[kept]
            self.columns = {key: values.filter(mask) for key, values in self.columns.items()}

    def examples(self) -> list[str]:
        first = range(min(3, len(self))) if self.index is None else self.index[:3]
        parsed = self.parsed
        return [shown(parsed.block.data[parsed.starts[n] : parsed.ends[n]]) for n in first]

    def text(self, name: str) -> pl.Series:
        if fold(name) not in self.query.derived:
            return self.source(name)
        return self._derived(name).cast(pl.String).fill_null("")

    def source(self, name: str) -> pl.Series:
        """A column as the file has it."""

        def build() -> pl.Series:
            values = self.parsed.column(fold(name))
            values = values if self.index is None else values.gather(self.index)
            return self._tidied(values)

        return self._cached("source", name, build)

    def numbers(self, name: str) -> Numbers:
        if ("number", fold(name)) not in self.columns:
            values, places, bad = self._number_reader(name).read(self.text(name))
            self.columns["number", fold(name)], self.columns["places", fold(name)] = values, places
            self._reject(bad, name, "is not a number")
        return Numbers(self.columns["number", fold(name)], self.columns["places", fold(name)])

    def times(self, name: str = "time") -> pl.Series:
        dataset = self.query.dataset
        if fold(name) == "time" and dataset.traits.hourly:
            return times.from_seconds(self.source(name))
        if dataset.time and fold(name) == "time":
            name = dataset.time.column
        if ("time", fold(name)) not in self.columns:
            own = dataset.time and fold(dataset.time.column) == fold(name)
            pattern = dataset.time.format if dataset.time and own else None
            self.columns["time", fold(name)], bad = times.read_times(name, self.text(name), pattern)
            problem = (
                f"does not fit {pattern}" if pattern else "is not an ISO date (see time.format)"
            )
            self._reject(bad, name, problem)
        return self.columns["time", fold(name)]

    def _cached(self, form: str, name: str, build: Callable[[], pl.Series]) -> pl.Series:
        if (form, fold(name)) not in self.columns:
            self.columns[form, fold(name)] = build()
        return self.columns[form, fold(name)]

    def _tidied(self, values: pl.Series) -> pl.Series:
        if not self.query.job.tidies or values.dtype != pl.String:
            return values
        # Both are slow, and a look at the block's bytes mostly shows that they would change nothing.
        block = self.parsed.block
        escapes = self.query.dataset.traits.hourly and b"%" in block.data  # titles are decoded
        values = values.str.strip_chars(BLANKS) if escapes or block.may_need_trimming else values
        return values.str.normalize("NFC") if escapes or block.may_need_composing else values

    def _derived(self, name: str) -> pl.Series:
        derived = self.query.derived[fold(name)]

        def build() -> pl.Series:
            inputs = {root: self._input(root, own) for root, own in derived.inputs.items()}
            return derived.compute(pl.DataFrame(inputs or {"": pl.zeros(len(self), eager=True)}))

        return self._cached("derived", name, build)

    def _input(self, name: str, is_derived: bool) -> pl.Series:
        values = self._derived(name) if is_derived else self.source(name)
        if values.dtype == pl.String:
            return values.replace("", None) if (values == "").any() else values
        return values if is_derived else pl.from_epoch(values, "s")  # an hourly format's time

    def _number_reader(self, name: str) -> NumberReader:
        dataset = self.query.dataset
        if fold(name) in self.query.derived and self._derived(name).dtype != pl.String:
            return NumberReader(name, ".", None, False)  # computed, so not in the file's notation
        commas = self.parser.commas_may_be_decimal
        reader = NumberReader(name, dataset.decimal_mark, dataset.thousands, commas)
        return self.readers.setdefault(fold(name), reader)

    def _reject(self, bad: pl.Series | None, name: str, problem: str) -> None:
        if bad is None or not bad.any():
            return
        positions = np.flatnonzero(bad.to_numpy())
        rows = positions if self.index is None else self.index[positions]
        values = self.text(name).gather(positions)
        # A line that gives several rows is one reject.
        starts, first = np.unique(self.parsed.starts[rows], return_index=True)
        self.rejections.add(
            self.parsed.block,
            starts,
            self.parsed.ends[rows[first]],
            lambda n: f"{name} {shorten(values[int(first[n])], 40)!r} {problem}",
        )
        self.keep(~bad)
