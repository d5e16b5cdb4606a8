"""The rows of one block that a job still wants, as text, numbers or times."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import shorten
from tallyflow.formats.batch import Batch, Rejections, Rows
from tallyflow.kernels.codes import COMBINING, Integers, Mask, Offsets
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Coded, Text
from tallyflow.scan.file_columns import FileColumns
from tallyflow.store.partials import LISTED_REJECTS
from tallyflow.values import times
from tallyflow.values.numbers import NumberColumn, NumberReader

T = TypeVar("T")


class DerivedColumn(Protocol):
    inputs: dict[str, bool]  # each column that it names, and whether that is derived as well
    is_text: bool

    def text(self, rows: "Selection") -> Text: ...


@dataclass(frozen=True)
class Columns:
    """How a job's columns come from a file's."""

    dataset: Dataset
    derived: dict[str, DerivedColumn]
    trimmed: bool
    missing: Groups | None  # the dataset's own marks for an empty cell


class Selection:
    """Columns are built when first asked for, and shrink together as rows are dropped.

    `numbers` and `times` drop the rows that they reject, so a caller asks for those first.
    """

    def __init__(self, columns: Columns, file: FileColumns, batch: Batch) -> None:
        self.columns, self.file, self.batch = columns, file, batch
        self.rejections = Rejections()
        self.missing = Counter[str]()  # cells whose text stands for no value
        self.unmatched = Counter[str]()  # rows, by the lookup that lacks their key
        self.unkeyed = 0
        self.index: Rows = None
        self.built: dict[tuple[str, str], Any] = {}

    def __len__(self) -> int:
        return len(self.batch if self.index is None else self.index)

    def rows(self) -> Offsets:
        """Their numbers in the batch."""
        return np.arange(len(self.batch), dtype=np.uint32) if self.index is None else self.index

    def keep(self, mask: Mask) -> None:
        if not mask.all():
            kept = np.flatnonzero(mask)
            self.index = self.rows()[kept]
            self.built = {key: values[kept] for key, values in self.built.items()}

    def text(self, name: str) -> Text:
        derived = self.columns.derived.get(normalize_name(name))
        if not derived:
            return self.source(name)
        if (key := ("derived", normalize_name(name))) not in self.built:
            self.built[key] = derived.text(self)
        text: Text = self.built[key]
        return text

    def source(self, name: str) -> Text:
        """A column as the file has it."""
        if (key := ("source", normalize_name(name))) not in self.built:
            if (constant := self.file.constants.get(normalize_name(name))) is not None:
                cells = Text.repeated(constant, len(self))
            else:
                cells = self.batch.column(self.file.locate(name), self.index)
            self.built[key] = self._cleaned(name, cells)
        text: Text = self.built[key]
        return text

    def coded(self, name: str) -> Coded | None:
        """Where that is quicker than `text`."""
        return self._typed(self.batch.coded, name)

    def hours(self) -> Integers:
        return self.batch.hours(self.index)

    def numbers(self, name: str) -> NumberColumn:
        if (key := ("number", normalize_name(name))) not in self.built:
            if (typed := self._typed(self.batch.numbers, name)) is not None:
                self.built[key] = NumberColumn(typed, {})
            else:
                self.built[key], bad = self._number_reader(name).read(self.text(name))
                self._reject(bad, name, "is not a number")
        numbers: NumberColumn = self.built[key]
        return numbers

    def times(self, name: str = "time") -> Integers:
        dataset = self.columns.dataset
        if normalize_name(name) == "time" and dataset.traits.hourly:
            return times.from_seconds(self.hours())
        if dataset.time and normalize_name(name) == "time":
            name = dataset.time.column
        key = "time", normalize_name(name)
        if key not in self.built and (typed := self._typed(self.batch.times, name)) is not None:
            self.built[key] = typed
        if key not in self.built:
            own = dataset.time and normalize_name(dataset.time.column) == normalize_name(name)
            patterns = dataset.time.format if dataset.time and own else None
            self.built[key], bad, missing = times.read_times(name, self.text(name), patterns)
            self.missing[name] += missing
            self._reject(bad, name, times.why_unread(patterns))
        values: Integers = self.built[key]
        return values

    def _typed(self, read: Callable[[str, Rows], T | None], name: str) -> T | None:
        """A column of the file in its own type, unless something is to be done to its text."""
        columns, key = self.columns, normalize_name(name)
        changed = columns.trimmed or columns.missing or key in columns.derived
        return (
            None
            if changed or key in self.file.constants
            else read(self.file.locate(name), self.index)
        )

    def _cleaned(self, name: str, text: Text) -> Text:
        if self.columns.trimmed:
            text = text.trimmed()
            if text.holds & COMBINING:
                text = Text.from_polars(text.to_polars().str.normalize("NFC"))
        if self.columns.missing and (marked := self.columns.missing.holds(text.trimmed())).any():
            self.missing[name] += int(marked.sum())
            return text.emptied(marked)
        return text

    def _number_reader(self, name: str) -> NumberReader:
        dataset, derived = self.columns.dataset, self.columns.derived.get(normalize_name(name))
        if normalize_name(name) not in self.file.readers:
            commas = self.file.header.commas_may_be_decimal
            # A number that was computed, or stored as one, is not in the file's notation.
            computed = (
                not derived.is_text if derived else normalize_name(name) in self.file.header.numeric
            )
            notation = (".", None) if computed else (dataset.decimal_mark, dataset.thousands)
            self.file.readers.setdefault(
                normalize_name(name), NumberReader(name, *notation, commas)
            )
        return self.file.readers[normalize_name(name)]

    def _reject(self, bad: Mask | None, name: str, problem: str) -> None:
        if bad is None or not bad.any():
            return
        rows, values = self.rows()[bad], self.text(name)[bad]
        # A line that gives several rows is one reject.
        lines, first = np.unique(self.batch.lines(rows), return_index=True)
        texts = self.batch.texts(rows[first[:LISTED_REJECTS]])
        self.rejections.add(
            len(lines),
            list(zip(lines[:LISTED_REJECTS].tolist(), texts, strict=True)),
            lambda n: f"{name} {shorten(values.shown(int(first[n])), 40)!r} {problem}",
        )
        self.keep(~bad)
