"""Tracks the column types that one scan has seen in one file, and those that it has assumed."""

import threading
from dataclasses import astuple

from tallyflow.store.partials import ColumnNotes
from tallyflow.values.assumptions import TypeQuestion, answer
from tallyflow.values.resemblance import Resemblance
from tallyflow.values.types import BLANK, ColumnType, Side


class WrongGuessError(Exception):
    """A column's values do not fit the type that was guessed, so the file must be read again."""


class FileTypes:
    """Holds one file's observed and assumed types, by each column's `Ref.key`."""

    def __init__(self, guess: dict[str, ColumnType]) -> None:
        self.guess, self.lock = dict(guess), threading.Lock()  # later files may get a better one
        self.observed: dict[str, ColumnType] = {}
        self.assumed: dict[tuple[str, TypeQuestion], object] = {}
        self.ordered: dict[tuple[str, Side], Resemblance] = {}
        self.strays: dict[str, str] = {}
        self.abandoned = False

    def so_far(self, key: str) -> ColumnType:
        return self.observed.get(key, BLANK)

    def observe(self, key: str, column_type: ColumnType) -> None:
        with self.lock:
            self.observed[key] = (
                self.observed[key].join(column_type) if key in self.observed else column_type
            )

    def observe_order(self, column: str, side: Side, more: Resemblance) -> None:
        with self.lock:
            self.ordered[column, side] = self.ordered.get((column, side), Resemblance()).join(more)

    def assume(
        self, key: str, question: TypeQuestion, in_hand: ColumnType, default: ColumnType = BLANK
    ) -> ColumnType:
        """Return the guessed type, and note that the partial relies on its answer to `question`.

        Raise WrongGuessError if the type `in_hand` would change that answer.
        """
        guessed = self.guess.get(key, default)
        self.assumed[key, question] = answer(guessed, question)
        if answer(guessed.join(in_hand), question) != self.assumed[key, question]:
            self.abandoned = True
            raise WrongGuessError
        return guessed

    def resume(self, notes: ColumnNotes) -> None:
        """Take over the notes on the file's earlier rows, which hold under the present guess."""
        self.observed = {key: ColumnType.from_json(stored) for key, stored in notes.types.items()}
        self.assumed = {(key, question): given for key, question, given in notes.assumed}
        self.strays = dict(notes.strays)
        for column, sides in notes.ordered.items():
            self.ordered |= {(column, side): Resemblance.from_json(sides[side]) for side in sides}  # type: ignore[misc]

    def write_into(self, notes: ColumnNotes) -> None:
        notes.types = {key: seen.to_json() for key, seen in sorted(self.observed.items())}
        notes.assumed = [[*asked, given] for asked, given in sorted(self.assumed.items())]
        for (column, side), resemblance in sorted(self.ordered.items()):
            notes.ordered.setdefault(column, {})[side] = astuple(resemblance)
        notes.strays = {key: cell for key, cell in self.strays.items() if cell}
        notes.abandoned = self.abandoned
