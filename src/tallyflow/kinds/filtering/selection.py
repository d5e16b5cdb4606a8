"""The rows of one block that a job still wants, as text, numbers or times."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import shorten
from tallyflow.formats import times
from tallyflow.formats.blocks import Offsets, Rejections, shown
from tallyflow.formats.numbers import NumberReader, Numbers
from tallyflow.formats.parser import Batch, Parser
from tallyflow.kinds.filtering.derive import Derived

BLANKS = " \t\u00a0\u2007\u2009\u202f\u3000"


class Columns(NamedTuple):
    """How a job's columns come from a file's."""

    dataset: Dataset
    derived: dict[str, Derived]
    trimmed: bool


class Selection:
    """Columns are built when first asked for, and shrink together as rows are dropped.

    `numbers` and `times` drop the rows that they reject, so a caller asks for those first.
    """

    def __init__(
        self, columns: Columns, parser: Parser, batch: Batch, readers: dict[str, NumberReader]
    ) -> None:
        self.columns, self.parser, self.batch, self.readers = columns, parser, batch, readers
        self.rejections = Rejections()
        self.unkeyed = 0
        self.index: Offsets | None = None
        self.built: dict[tuple[str, str], pl.Series] = {}

    def __len__(self) -> int:
        return len(self.batch.starts if self.index is None else self.index)

    def keep(self, mask: pl.Series) -> None:
        if not mask.all():
            kept = np.flatnonzero(mask.to_numpy())
            self.index = kept if self.index is None else self.index[kept]
            self.built = {key: values.filter(mask) for key, values in self.built.items()}

    def examples(self) -> list[str]:
        first = range(min(3, len(self))) if self.index is None else self.index[:3]
        batch = self.batch
        return [shown(batch.block.data[batch.starts[n] : batch.ends[n]]) for n in first]

    def text(self, name: str) -> pl.Series:
        if fold(name) not in self.columns.derived:
            return self.source(name)
        return self._derived(name).cast(pl.String).fill_null("")

    def source(self, name: str) -> pl.Series:
        """A column as the file has it."""

        def build() -> pl.Series:
            values = self.batch.column(fold(name))
            values = values if self.index is None else values.gather(self.index)
            return self._trimmed(values)

        return self._cached("source", name, build)

    def numbers(self, name: str) -> Numbers:
        if ("number", fold(name)) not in self.built:
            values, places, bad = self._number_reader(name).read(self.text(name))
            self.built["number", fold(name)], self.built["places", fold(name)] = values, places
            self._reject(bad, name, "is not a number")
        return Numbers(self.built["number", fold(name)], self.built["places", fold(name)])

    def times(self, name: str = "time") -> pl.Series:
        dataset = self.columns.dataset
        if fold(name) == "time" and dataset.traits.hourly:
            return times.from_seconds(self.source(name))
        if dataset.time and fold(name) == "time":
            name = dataset.time.column
        if ("time", fold(name)) not in self.built:
            own = dataset.time and fold(dataset.time.column) == fold(name)
            pattern = dataset.time.format if dataset.time and own else None
            self.built["time", fold(name)], bad = times.read_times(name, self.text(name), pattern)
            problem = (
                f"does not fit {pattern}" if pattern else "is not an ISO date (see time.format)"
            )
            self._reject(bad, name, problem)
        return self.built["time", fold(name)]

    def _cached(self, form: str, name: str, build: Callable[[], pl.Series]) -> pl.Series:
        if (form, fold(name)) not in self.built:
            self.built[form, fold(name)] = build()
        return self.built[form, fold(name)]

    def _trimmed(self, values: pl.Series) -> pl.Series:
        if not self.columns.trimmed or values.dtype != pl.String:
            return values
        # Both are slow, and a look at the block's bytes mostly shows that they would change nothing.
        block = self.batch.block
        escapes = self.columns.dataset.traits.hourly and b"%" in block.data  # titles are decoded
        values = values.str.strip_chars(BLANKS) if escapes or block.may_need_trimming else values
        return values.str.normalize("NFC") if escapes or block.may_need_composing else values

    def _derived(self, name: str) -> pl.Series:
        derived = self.columns.derived[fold(name)]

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
        dataset = self.columns.dataset
        if fold(name) in self.columns.derived and self._derived(name).dtype != pl.String:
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
        starts, first = np.unique(self.batch.starts[rows], return_index=True)
        self.rejections.add(
            self.batch.block,
            starts,
            self.batch.ends[rows[first]],
            lambda n: f"{name} {shorten(values[int(first[n])], 40)!r} {problem}",
        )
        self.keep(~bad)
