"""The few records of a file that are judged one by one: its first, its last, and possible totals or titles."""

from dataclasses import dataclass, field
from typing import Any

from tallyflow.formats.batch import Batch, NotableRecord, Rows

LAST_ROWS = 30
LISTED_SUSPECTS = 20
MOST_PATTERNS = 200


@dataclass
class NotableRows:
    """Gathers them for one job, which decides whether each is counted. Blocks come in any order."""

    first: NotableRecord | None = None
    suspects: list[NotableRecord] = field(default_factory=list)  # the file's first few
    suspect_count: int = 0
    totals: list[NotableRecord] = field(default_factory=list)  # some of the counted, sure ones
    breaks: list[NotableRecord] = field(default_factory=list)  # where another table may start
    _earlier_last: list[NotableRecord] = field(default_factory=list)  # before the file grew
    _last_batches: list[tuple[int, Batch, Rows]] = field(default_factory=list)
    _first_turn: int = 0
    _last_suspect_turn: int = 0

    def add(self, turn: int, batch: Batch, counted: Rows) -> None:
        """Take in a block, of which the job has `counted` some rows."""
        if not batch.read:
            return
        if not self._earlier_last and (not self._last_batches or turn < self._first_turn):
            self._first_turn = turn
            self.first = next(iter(batch.first_records(1, counted)), None)
        self.breaks = _earliest(self.breaks + batch.breaks(counted), LISTED_SUSPECTS)
        if count := batch.suspect_count():
            self.suspect_count += count
            if len(self.suspects) < LISTED_SUSPECTS or turn < self._last_suspect_turn:
                self._last_suspect_turn = max(self._last_suspect_turn, turn)
                more = batch.suspects(LISTED_SUSPECTS, counted)
                self.suspects = _earliest(self.suspects + more, LISTED_SUSPECTS)
        if totals := batch.sure_totals(counted):
            self.totals = _earliest(self.totals + totals, MOST_PATTERNS)
        last = sorted([*self._last_batches, (turn, batch, counted)], key=lambda each: each[0])
        while sum(later.read for _, later, _ in last[1:]) >= LAST_ROWS:
            del last[0]
        self._last_batches = last

    def last(self) -> list[NotableRecord]:
        batches = self._last_batches
        found = [each for _, batch, rows in batches for each in batch.last_records(LAST_ROWS, rows)]
        return (self._earlier_last + found)[-LAST_ROWS:]

    def to_json(self) -> list[Any]:
        first = [self.first] if self.first else []
        lists = first, self.suspects, self.totals, self.breaks, self.last()
        spelt = [[(line, text.hex(), *rest) for line, text, *rest in found] for found in lists]
        return [self.suspect_count, *spelt]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "NotableRows":
        count, *spelt = stored
        first, suspects, totals, breaks, last = (
            [NotableRecord(line, bytes.fromhex(text), *rest) for line, text, *rest in found]
            for found in spelt
        )
        return cls(next(iter(first), None), suspects, count, totals, breaks, last)


def _earliest(records: list[NotableRecord], count: int) -> list[NotableRecord]:
    return sorted(records, key=lambda record: record.line)[:count]
