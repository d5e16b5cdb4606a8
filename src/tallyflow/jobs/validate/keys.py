"""Checks a schema's keys over all the files, a range of buckets at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallyflow.finish.placed_rows import LINE_BITS
from tallyflow.jobs.validate.rules import LISTED
from tallyflow.kernels.codes import Integers
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.shuffle.reader import BucketRange, EntryChunk, EntryParts

CHECKED_AT_ONCE = 1 << 20  # bytes of entries, whose table then fits the processor's cache
LINES = 1 << LINE_BITS  # a place is its file's index times this, plus its line

Note = Callable[[Text, Integers], None]  # is given every broken key, with its place


class Broken(NamedTuple):
    """Holds a key that breaks a rule, and its place."""

    place: int
    key: bytes
    first_place: int | None = None  # of a key that is repeated


class KeyFindings(NamedTuple):
    """Holds the count of a key rule's violations, and the first of them."""

    violations: int = 0
    listed: tuple[Broken, ...] = ()  # the first

    def plus(self, other: "KeyFindings") -> "KeyFindings":
        listed = sorted(self.listed + other.listed)[:LISTED]
        return KeyFindings(self.violations + other.violations, tuple(listed))


@dataclass(frozen=True)
class StoredKeys:
    """Reads the entries that the files have stored for one rule, and finds repeated or unknown keys."""

    parts: EntryParts
    files: Integers  # the index of each part's file

    def ranges(self, more_bytes: int = 0) -> list[BucketRange]:
        return self.parts.ranges((self.parts.size() + more_bytes) // CHECKED_AT_ONCE)

    def repeated(self, note: Note, buckets: BucketRange) -> KeyFindings:
        """Find each row that repeats an earlier row's key. Places are read only if some key repeats."""
        known = Groups()
        rows = sum(len(known.number(entries.keys)) for entries in self.parts.pieces(buckets))
        outcome, firsts = KeyFindings(), np.full(known.count, np.iinfo(np.int64).max)
        if rows == known.count:
            return outcome
        for keys, places in self.placed(buckets):
            np.minimum.at(firsts, known.find(keys), places)
        for keys, places in self.placed(buckets):
            earliest = firsts[known.find(keys)]
            is_later = places != earliest
            note(keys[is_later], places[is_later])
            later = _first_rows(places, is_later)
            broken = map(
                Broken, places[later].tolist(), keys[later].to_list(), earliest[later].tolist()
            )
            outcome = outcome.plus(KeyFindings(0, tuple(broken)))
        return outcome._replace(violations=rows - known.count)

    def unknown(self, reference: EntryParts, note: Note, buckets: BucketRange) -> KeyFindings:
        """Find each row whose key `reference` lacks."""
        known, outcome = Groups(), KeyFindings()
        for entries in reference.pieces(buckets):
            known.number(entries.keys)
        for piece in self.parts.traced_pieces(buckets):
            if (lacking := ~known.contains(keys := piece.entries.keys)).any():
                places = self._places(piece)
                note(keys[lacking], places[lacking])
                rows = _first_rows(places, lacking)
                broken = map(Broken, places[rows].tolist(), keys[rows].to_list())
                outcome = outcome.plus(KeyFindings(int(lacking.sum()), tuple(broken)))
        return outcome

    def placed(self, buckets: BucketRange | None = None) -> Iterator[tuple[Text, Integers]]:
        """Yield the keys of those buckets, or of all, with their places."""
        return (
            (piece.entries.keys, self._places(piece)) for piece in self.parts.traced_pieces(buckets)
        )

    def _places(self, piece: EntryChunk) -> Integers:
        return self.files[piece.parts()] * LINES + piece.entries.values[:, 0]


def _first_rows(places: Integers, among: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(among)
    return rows[np.argpartition(places[rows], LISTED)[:LISTED]] if len(rows) > LISTED else rows
