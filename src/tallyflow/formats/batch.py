"""Defines the batch, in which every format gives the rows of one block."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tallyflow.errors import shorten
from tallyflow.formats.blocks import Block
from tallyflow.kernels.codes import Integers, Mask, Offsets
from tallyflow.kernels.records import Records
from tallyflow.kernels.text import Text
from tallyflow.store.partials import LISTED_REJECTS, Reject
from tallyflow.values.times import Times

if TYPE_CHECKING:
    import pyarrow as pa

SHOWN_TEXT = 500

RowNumbers = Offsets | None  # the ascending numbers of some of a batch's rows; None for all


def shown(text: bytes) -> str:
    """Return the start of a line as a message shows it, with invalid bytes escaped."""
    return shorten(text[: 4 * SHOWN_TEXT].decode(errors="backslashreplace"), SHOWN_TEXT)


@dataclass
class Rejections:
    """Holds an exact count of the rejects, and lists the first few."""

    count: int = 0
    listed: list[Reject] = field(default_factory=list)

    def add(self, count: int, places: list[tuple[int, str]], why: Callable[[int], str]) -> None:
        """Count rejects. `places` has the line and text of the first; `why` gives the n-th's reason."""
        self.count += count
        self.listed += [Reject(line, why(n), text) for n, (line, text) in enumerate(places)]


class NotableRecord(NamedTuple):
    """Holds a record that is judged by itself, since it may be a total, a note or a second header."""

    line: int
    text: bytes
    cells: list[str]  # none for a line with a stray quote
    counted: bool  # by the job in hand


class ColumnBounds(NamedTuple):
    """Describes a block's column whose cells are all of one plain kind, or empty."""

    kind: Literal["integers", "numbers", "times", "strings"]  # strings, in a format with types
    shape: str = ""  # columns that have the same get the same type
    least: Fraction = Fraction()  # of times, in days since 1970, in any zone
    greatest: Fraction = Fraction()


class Batch(ABC):
    """Holds the parsed rows of one block, and counts the records that are no rows."""

    has_spans = False

    def __init__(self) -> None:
        self.read = 0  # records that are rows or rejects
        self.empty = self.unparsed = 0
        self.rejections = Rejections()
        self.skipped: list[str] = []  # the first of the records that are no rows, such as a rule
        self.skipped_count = 0
        self.has_open_quote = False  # which a later line of the file might yet close
        # Of all rows, by column and patterns. They are slow to read, so the scans share them.
        self.patterned_times: dict[tuple[str, tuple[str, ...]], Times] = {}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def column(self, name: str, rows: RowNumbers) -> Text:
        """Return a column's cells, by the name that `Header.locate` gives. A missing value is empty."""

    @abstractmethod
    def lines(self, rows: Offsets) -> Integers:
        """Return the line on which each row starts. One line may give several rows."""

    @abstractmethod
    def texts(self, rows: Offsets) -> list[str]:
        """Return the rows as a message shows them."""

    def array(self, name: str, rows: RowNumbers) -> pa.Array | None:
        """Return the column in the type that its file stores it in; None if that is only text."""
        return None

    def times(self, name: str, rows: RowNumbers) -> Integers | None:
        """Return times that the format works out, in the form of `values.times`."""
        return None

    def names(self) -> list[str]:
        """Return the columns that these rows name, in a format such as JSON."""
        return []

    def span(self, name: str) -> ColumnBounds | None:
        """Return a column's bounds if they are known without reading it, or else None."""
        return None

    # Formats without totals and footers return no records. A job has `counted` some of the rows.

    def first_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return []

    def last_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return []

    def breaks(self, counted: RowNumbers) -> list[NotableRecord]:
        """Return the first records with which another table may start."""
        return []

    def suspect_count(self) -> int:
        """Return how many rows may be totals."""
        return 0

    def suspects(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        """Return the first rows that may be totals."""
        return []

    def sure_totals(self, counted: RowNumbers) -> list[NotableRecord]:
        """Return the counted rows that are totals by their label, one for each pattern of cells."""
        return []

    def totals_by_form(self, most: int) -> list[list[NotableRecord]] | None:
        """Return the rows that are totals by their label, by pattern; None if there are more than `most`."""
        return []


class TextBatch(Batch):
    """Holds rows that are records of a block of text."""

    def __init__(self, block: Block, records: Records) -> None:
        super().__init__()
        self.block, self.records, self.unparsed = block, records, block.unparsed
        self.kept = np.arange(len(records), dtype=np.uint32)  # the record of each row
        self.read = len(records)

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def as_written(self) -> Records:
        """Return the records as a message shows them."""
        return self.records

    def records_of(self, rows: RowNumbers) -> Offsets:
        """Return the number of the record that each row comes from."""
        if rows is None:
            return self.kept
        return rows if len(self.kept) == len(self.records) else self.kept.take(rows)

    def lines(self, rows: Offsets) -> Integers:
        return self.lines_of(self.kept[rows])

    def texts(self, rows: Offsets) -> list[str]:
        return list(map(shown, self.as_written.texts(self.kept[rows])))

    def lines_of(self, records: Offsets) -> Integers:
        """Return the line of the file on which each record starts."""
        before, numbers = self.records.lines_before(records), self.block.line_numbers
        return (
            before.astype(np.int64) + self.block.first_line if numbers is None else numbers[before]
        )

    def drop_blank(self, blank: Mask) -> None:
        """Drop the rows that are `blank`, and count them as empty."""
        self.kept = self.kept[~blank]
        self.empty = int(blank.sum())
        self.read -= self.empty

    def drop(self, bad: Mask, reason: str) -> None:
        """Reject the `bad` rows, and take them out of the batch."""
        self.reject(self.kept[bad], lambda _: reason)
        self.kept = self.kept[~bad]

    def reject(self, records: Offsets, why: Callable[[int], str]) -> None:
        """Reject the records. `why` gives the reason for a record's number."""
        first = records[:LISTED_REJECTS]
        texts = map(shown, self.as_written.texts(first))
        places = list(zip(self.lines_of(first).tolist(), texts, strict=True))
        self.rejections.add(len(records), places, lambda n: why(int(first[n])))
