"""Tells which of a dataset's kept files belong to it now. It changes nothing."""

import os
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import Exclusions, relative
from tallyflow.sources.input_file import InputFile, fingerprint
from tallyflow.sources.path_columns import partition_of
from tallyflow.sources.walk import leads_to
from tallyflow.store.history_index import HISTORY, KEPT, HistoryIndex, KeptFile, load_index
from tallyflow.wording import setting


def today() -> date:
    return datetime.now(UTC).date()


class HistoryFolder:
    """Holds the index of one dataset's history, as it was when this object was made."""

    def __init__(self, name: str, dataset: Dataset, root: Path) -> None:
        self.name, self.dataset, self.root = name, dataset, root
        self.shown = f"{HISTORY}/{name}"
        self.path = root / self.shown
        self._patterns = [(root / relative(pattern, root)).parts for pattern in dataset.files]
        try:
            self.index = load_index(self.path, self.shown) or HistoryIndex(dataset.may_grow)
        except TallyError as error:
            raise TallyError(f"{name}: {error}") from None
        self._require_own()

    def _require_own(self) -> None:
        files = self.index.files
        if files and not any(map(self.is_named, files)):
            raise TallyError(
                f"{self.name}: {self.shown} has the history of other files, such as "
                f"{files[-1].path}. If they have only moved, add their earlier pattern to files. "
                "Or else rename the dataset."
            )
        if files and self.index.is_live != self.dataset.may_grow:
            kind = "growing logs" if self.index.is_live else "files that do not grow"
            raise TallyError(
                f"{self.name}: {self.shown} has a history of {kind}. Rename the dataset."
            )

    def is_named(self, kept: KeptFile) -> bool:
        """Tell whether the dataset's `files` match the path at which a kept file was last seen."""
        return any(leads_to(pattern, (self.root / kept.path).parts) for pattern in self._patterns)

    @property
    def todays_check(self) -> str:
        return f"{today()} {self.dataset.keep}"

    @property
    def is_due(self) -> bool:
        """Tell whether the expiry dates must be set anew, even if no input has changed."""
        return self.index.checked != self.todays_check

    def with_kept(self, on_disk: list[InputFile], is_excluded: Exclusions) -> list[InputFile]:
        """Return the files on disk, and the kept files that the index alone shows to be gone."""
        ids = {file.id for file in on_disk}
        sizes = {file.inode: file.size for file in on_disk if file.can_grow and self.index.is_live}
        gone = [
            kept
            for kept in self.index.files
            if kept.file_id not in ids and sizes.get(kept.inode, -1) < kept.length
        ]
        return [*on_disk, *self.as_inputs(gone, on_disk, is_excluded)]

    def as_inputs(
        self, gone: list[KeptFile], on_disk: list[InputFile], is_excluded: Exclusions
    ) -> Iterator[InputFile]:
        """Yield an input for each kept file in `gone` that still belongs to the dataset."""
        paths = set() if self.index.is_live else {file.path for file in on_disk}
        for kept in gone:
            stored, shown = f"{self.shown}/{kept.name}", self._shown_path(kept)
            if kept.is_superseded or kept.path in paths or not self.is_named(kept):
                continue
            if is_excluded(shown, kept.path) or is_excluded(shown, stored):
                continue
            if not self.holds(kept):
                raise TallyError(
                    f"{self.name}: {stored}, the copy of {kept.path}, is missing or cut short. "
                    f"Restore it, or give it up with {setting('exclude', [stored])}."
                )
            file = fingerprint(f"{stored} {shown}", os.stat(self.root / stored), self.dataset.ctime)
            yield file._replace(path=shown, id=KEPT + file.id, kept=stored)

    def holds(self, kept: KeptFile) -> bool:
        path = self.path / kept.name
        return path.is_file() and path.stat().st_size >= kept.size

    def _shown_path(self, kept: KeptFile) -> str:
        """Return the path under which a kept file is shown: usually that of its original.

        A rotated log's path soon names another file, so a log is shown under `history/`. Its old
        path is appended only if that gives columns.
        """
        if not self.index.is_live:
            return kept.path
        if partition_of(kept.path, self.dataset.from_path):
            return f"{self.shown}/{kept.name.partition('-')[0]}/{kept.path.lstrip('/')}"
        return f"{self.shown}/{kept.name}"
