"""Where each column that a job names comes from, in one file."""

from collections.abc import Iterable

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.batch import Batch
from tallyflow.formats.parser import Header
from tallyflow.values.numbers import NumberReader

NAMES_FOR_A_HINT = 500


class FileColumns:
    """The file's own column comes first, then one from its path, and last an empty one."""

    def __init__(
        self, header: Header, names: Iterable[str], dataset: Dataset, of_path: dict[str, str | None]
    ) -> None:
        self.header, self.spelling = header, {normalize_name(name): name for name in names}
        self.readers: dict[str, NumberReader] = {}
        self.constants: dict[str, str] = {}
        self.offered = {normalize_name(name): name for name in header.columns}
        self.unseen = self.spelling.keys() - self.offered.keys()
        for key in sorted(self.unseen):
            if (value := of_path.get(key)) is not None:
                self.constants[key] = value
                self.unseen.remove(key)
            elif key in of_path and key not in map(normalize_name, dataset.optional):
                raise TallyError(
                    f"its path does not match from_path, which gives {self.spelling[key]!r}. "
                    "Mend from_path, or leave the file out with exclude."
                )
            elif not header.rows_name_columns:
                if key not in map(normalize_name, dataset.optional):
                    raise TallyError(f"has no column {self.spelling[key]!r}. {self._hint(key)}")
                self.constants[key] = ""

    def tolerate(self, names: Iterable[str], of_path: dict[str, str | None]) -> None:
        """Columns that are read only if the file or its path has them."""
        for key in map(normalize_name, names):
            if key not in self.offered and (value := of_path.get(key)) is not None:
                self.constants[key] = value

    def locate(self, name: str) -> str:
        return self.header.locate(self.spelling.get(normalize_name(name), name))

    def note(self, batch: Batch) -> None:
        """Learn of the columns that only later rows name."""
        if not (self.header.rows_name_columns and (self.unseen or self.constants)):
            return
        for name in batch.names():
            if normalize_name(name) in self.constants:
                raise TallyError(
                    f"{name!r} is taken from its path, but later lines have a key of that name. "
                    "Give the path's part another name with from_path."
                )
            self.unseen.discard(normalize_name(name))
            if len(self.offered) < NAMES_FOR_A_HINT:
                self.offered.setdefault(normalize_name(name), name)

    def absent(self) -> dict[str, str]:
        """The named columns that it lacks, each with a hint at the one that may be meant."""
        return {self.spelling[key]: self._hint(key) for key in sorted(self.unseen)}

    def _hint(self, key: str) -> str:
        return nearest(self.spelling[key], self.offered.values())
