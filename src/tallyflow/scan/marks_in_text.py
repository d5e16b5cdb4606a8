"""Finds a mark such as NA in a column of text, where the file's numbers have it for no value."""

from tallyflow.config.base import normalize_name
from tallyflow.formats.batch import Batch
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.scan.columns import Ref
from tallyflow.scan.file_columns import FileColumns
from tallyflow.store.partials import ColumnNotes
from tallyflow.values.no_value import MARKS
from tallyflow.values.types import ColumnType

LONGEST_CELL = 8  # bytes of a mark, with some spaces around it


def may_be_text(column_type: ColumnType) -> bool:
    return column_type.kind in ("text", "marks", "empty")


class MarksInText:
    """Searches the columns that a scan reads, but only once a mark has shown up among numbers."""

    def __init__(self, file: FileColumns, takes_all_columns: bool) -> None:
        self.file, self.names = file, dict(file.spelling)
        if takes_all_columns:
            self.names |= {normalize_name(name): name for name in file.header.columns}
        self.among_numbers = file.header.missing_marks() - set(file.columns.dataset.missing)
        self.in_text: dict[str, str] = {}  # by column
        self._examined: set[str] = set()  # the columns of numbers whose marks are known

    def resume(self, notes: ColumnNotes) -> None:
        self.among_numbers |= set(notes.marks_among_numbers)
        self.in_text = dict(notes.marks_in_text)

    def write_into(self, notes: ColumnNotes) -> None:
        notes.marks_among_numbers, notes.marks_in_text = sorted(self.among_numbers), self.in_text

    def add(self, batch: Batch) -> None:
        """Take in a block whose numbers have been read."""
        for (ref, purpose), reader in list(self.file.readers.items()):
            if reader.missing and ref.name not in self._examined and self._is_number(ref, purpose):
                marks = self._marks_in(batch, ref.name) - set(self.file.columns.dataset.missing)
                self.among_numbers |= marks
                self._examined.update([ref.name] if marks else [])
        for key, name in self.names.items() if self.among_numbers else ():
            is_open = name not in self.in_text and self._may_be_undeclared_text(key)
            if is_open and (marks := self._marks_in(batch, key) & self.among_numbers):
                self.in_text[name] = min(marks)

    def _is_number(self, ref: Ref, purpose: str) -> bool:
        """Tell whether a column is read as numbers, and was not merely tried as such."""
        is_typed = not may_be_text(self.file.types.so_far(ref.key))
        return not ref.is_added and (purpose != "typing" or is_typed)

    def _may_be_undeclared_text(self, key: str) -> bool:
        is_declared = self.file.columns.declared_kind(Ref(key))
        is_read_as_value = any(
            ref.name == key and purpose != "typing" for ref, purpose in list(self.file.readers)
        )
        return not (is_declared or is_read_as_value) and may_be_text(self.file.types.so_far(key))

    def _marks_in(self, batch: Batch, key: str) -> set[str]:
        if key in self.file.constants or key in map(normalize_name, self.file.header.computed):
            return set()
        cells = batch.column(self.file.locate(key), None)
        short = cells[cells.lengths() <= LONGEST_CELL].trimmed()
        marks = short[Groups.of(Text.of(MARKS)).contains(short)]
        return set(Groups.of(marks).keys().to_strings())
