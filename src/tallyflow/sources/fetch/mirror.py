"""A download folder, and its records of what was asked for and of which files are tallyflow's."""

import os
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import exclusions, relative
from tallyflow.sources.fetch.journal import Journal
from tallyflow.sources.fetch.wishes import Wish, key_of, path_of, wishes_of

RECENT = 7 * 86_400  # seconds after its time is over, in which a file may still appear


class NotFetchedError(TallyError):
    """The dataset's files cannot be listed before its `fetch` has run."""


class Mirror:
    def __init__(self, dataset: Dataset, root: Path) -> None:
        self.shown = relative(dataset.files[0], root)
        self.folder, self.wishes = root / self.shown, wishes_of(dataset)
        self.excluded = exclusions(dataset, root)
        # By a wish's key: its files' names, and when it was last asked for.
        self.answers = Journal(self.folder / ".tallyflow-listings")
        self.absences = Journal(self.folder / ".tallyflow-gaps")

    def is_wanted(self, name: str) -> bool:
        return not self.excluded(os.path.normpath(f"{self.shown}/{name}"))

    def answer(self, wish: Wish) -> tuple[list[str], float] | None:
        key = key_of(wish.url)
        answer: tuple[list[str], float] | None = self.answers.get(key) or self.absences.get(key)
        return answer

    def note(self, wish: Wish, names: list[str], asked: float) -> None:
        asked = min(asked, wish.ends + RECENT) if wish.ends else 0
        self.answers.set(key_of(wish.url), [names, asked] if names else None)
        self.absences.set(key_of(wish.url), None if names else [[], asked])

    def due(self) -> list[Wish]:
        """Those for which the server must be asked."""
        return [wish for wish in self.wishes if self._lacks(wish) or self._may_grow(wish)]

    def names(self, dataset: str) -> list[str]:
        """The files that the dataset's `fetch` stands for, whatever else the folder holds."""
        if lacking := next(filter(self._lacks, self.wishes), None):
            raise NotFetchedError(f"{dataset}: {path_of(lacking.url)} is yet to be fetched.")
        answers = filter(None, map(self.answer, self.wishes))
        return sorted({name for names, _ in answers for name in names if self.is_wanted(name)})

    def gaps(self) -> list[str]:
        absent = (wish for wish in self.wishes if self.absences.get(key_of(wish.url)))
        return [wish.own_part(wish.url) for wish in absent]

    def _lacks(self, wish: Wish) -> bool:
        answer = self.answer(wish)
        wanted = filter(self.is_wanted, answer[0] if answer else ())
        return not answer or not all(os.path.exists(self.folder / name) for name in wanted)

    def _may_grow(self, wish: Wish) -> bool:
        names, asked = self.answer(wish) or ([], 0)
        recent = asked < (wish.ends or 0) + RECENT
        return wish.may_change or (recent and (wish.is_pattern or not names))
