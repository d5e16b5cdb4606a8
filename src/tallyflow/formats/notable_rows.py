"""Gathers the few records of a file that are judged one by one: its first, its last, and possible totals or titles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from tallyflow.formats.batch import Batch, NotableRecord, RowNumbers

LAST_ROWS = 30
LISTED_SUSPECTS = 20
MOST_PATTERNS = 200
JUDGED_LENGTH = 2000  # of a cell or a line; no label or figure is as long


class BlockEnd(NamedTuple):
    """Gives the last records of a block, which may prove to be among the file's last."""

    turn: int
    rows: int
    records: Callable[[], list[NotableRecord]]

    @classmethod
    def of(cls, turn: int, batch: Batch, counted: RowNumbers) -> "BlockEnd":
        def records() -> list[NotableRecord]:
            return _abridged(batch.last_records(LAST_ROWS, counted))

        # Many blocks of few rows are held at once, so those are let go of.
        return cls(turn, batch.read, records().copy if batch.read < LAST_ROWS else cache(records))


@dataclass
class NotableRows:
    """Gathers a file's notable records, and whether one job has counted each. Blocks come in any order."""

    first: NotableRecord | None = None
    suspects: list[NotableRecord] = field(default_factory=list)  # the file's first few
    suspect_count: int = 0
    totals: list[NotableRecord] = field(default_factory=list)  # some of the counted, sure ones
    breaks: list[NotableRecord] = field(default_factory=list)  # where another table may start
    _earlier_last: list[NotableRecord] = field(default_factory=list)  # before the file grew
    _block_ends: list[BlockEnd] = field(default_factory=list)
    _first_turn: int = 0
    _last_suspect_turn: int = 0

    def add(self, turn: int, batch: Batch, counted: RowNumbers) -> None:
        """Take in a block, of which the job has `counted` some rows."""
        if not batch.read:
            return
        if not self._earlier_last and (not self._block_ends or turn < self._first_turn):
            self._first_turn = turn
            self.first = next(iter(_abridged(batch.first_records(1, counted))), None)
        self.breaks = _earliest(self.breaks + _abridged(batch.breaks(counted)), LISTED_SUSPECTS)
        if count := batch.suspect_count():
            self.suspect_count += count
            if len(self.suspects) < LISTED_SUSPECTS or turn < self._last_suspect_turn:
                self._last_suspect_turn = max(self._last_suspect_turn, turn)
                more = _abridged(batch.suspects(LISTED_SUSPECTS, counted))
                self.suspects = _earliest(self.suspects + more, LISTED_SUSPECTS)
        if totals := _abridged(batch.sure_totals(counted)):
            self.totals = _earliest(self.totals + totals, MOST_PATTERNS)
        last = sorted([*self._block_ends, BlockEnd.of(turn, batch, counted)], key=lambda e: e.turn)
        while sum(later.rows for later in last[1:]) >= LAST_ROWS:
            del last[0]
        self._block_ends = last

    def last(self) -> list[NotableRecord]:
        """Return the file's last records, of the blocks seen so far."""
        records = [record for end in self._block_ends for record in end.records()]
        return (self._earlier_last + records)[-LAST_ROWS:]

    def to_json(self) -> list[Any]:
        first = [self.first] if self.first else []
        lists = first, self.suspects, self.totals, self.breaks, self.last()
        return [self.suspect_count, *map(records_to_json, lists)]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "NotableRows":
        count, *spelt = stored
        first, suspects, totals, breaks, last = map(records_from_json, spelt)
        return cls(next(iter(first), None), suspects, count, totals, breaks, last)


def records_to_json(records: list[NotableRecord]) -> list[Any]:
    return [(line, text.hex(), *rest) for line, text, *rest in records]


def records_from_json(stored: list[Any]) -> list[NotableRecord]:
    return [NotableRecord(line, bytes.fromhex(text), *rest) for line, text, *rest in stored]


def _abridged(records: list[NotableRecord]) -> list[NotableRecord]:
    """Cut long lines and cells short, since the records are held for long, and stored."""
    return [
        record._replace(
            text=record.text[:JUDGED_LENGTH], cells=[cell[:JUDGED_LENGTH] for cell in record.cells]
        )
        if len(record.text) > JUDGED_LENGTH
        else record
        for record in records
    ]


def _earliest(records: list[NotableRecord], count: int) -> list[NotableRecord]:
    return sorted(records, key=lambda record: record.line)[:count]
