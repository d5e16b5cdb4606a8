"""What one scan of one file has seen of its columns' types, and what it has taken them to be."""

import threading

from tallyflow.store.partials import ColumnNotes
from tallyflow.values.assumptions import Question, answer
from tallyflow.values.types import ColumnType


class WrongGuessError(Exception):
    """A column's values do not fit the type that was guessed, so the file must be read again."""


class FileTypes:
    """Columns are named by the keys under which their types are stored."""

    def __init__(self, guess: dict[str, ColumnType]) -> None:
        self.guess, self.lock = guess, threading.Lock()
        self.observed: dict[str, ColumnType] = {}
        self.assumed: dict[tuple[str, Question], object] = {}
        self.abandoned = False

    def so_far(self, key: str) -> ColumnType:
        return self.observed.get(key, BLANK)

    def observe(self, key: str, found: ColumnType) -> None:
        with self.lock:
            self.observed[key] = self.observed[key].join(found) if key in self.observed else found

    def assume(self, key: str, question: Question, found: ColumnType) -> ColumnType:
        """Return the guessed type, and note that the partial holds only while `question` has its answer.

        `found` is the type of the cells in hand.
        """
        guessed = self.guess.get(key, BLANK)
        self.assumed[key, question] = answer(guessed, question)
        is_about_values = question in ("family", "sql")
        if is_about_values and answer(guessed.join(found), question) != self.assumed[key, question]:
            self.abandoned = True
            raise WrongGuessError
        return guessed

    def assume_values(self, key: str, found: ColumnType) -> bool:
        """Tell whether the column is guessed to be no text, which the cells in hand bear out.

        If so, the partial holds only while that is true.
        """
        guessed = self.guess.get(key, BLANK)
        if guessed.is_text or guessed.join(found).family != guessed.family:
            return False
        self.assumed[key, "family"] = guessed.family
        return True

    def resume(self, notes: ColumnNotes) -> None:
        """Take over the notes on the file's earlier rows, which hold under the present guess."""
        self.observed = {key: ColumnType.from_json(each) for key, each in notes.types.items()}
        self.assumed = {(key, question): given for key, question, given in notes.assumed}

    def write_into(self, notes: ColumnNotes) -> None:
        notes.types = {key: each.to_json() for key, each in sorted(self.observed.items())}
        notes.assumed = [[*asked, given] for asked, given in sorted(self.assumed.items())]
        notes.abandoned = self.abandoned


BLANK = ColumnType()
