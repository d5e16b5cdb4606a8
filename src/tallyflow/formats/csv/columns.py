"""Describes the columns of a table's ordinary rows, as learnt from a sample."""

import re
from functools import cached_property
from itertools import pairwise

from tallyflow.formats.csv.cells import CellKind, RowCells, kind_of
from tallyflow.formats.csv.labels import Label, label_of

TYPED_ROWS = 20  # enough to tell what a column holds
ODD_CELLS = 3  # that a column of numbers or dates may have among those
KEY_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:id|no|nr|key|code|zip|year|index|rank)\W*$|^#$|[a-z](?-i:Id|ID)$"
)
UNNAMED = re.compile(r"column_\d+")
USUAL = 2 / 3  # the share of rows past which a label is ordinary
PHRASE = re.compile(r"\S+ +\S+ +[a-z]|[a-z]\S* +[a-z]")
YEAR = re.compile(r"(?:19|20)\d\d")


class SampleColumn:
    """Describes one column of the sample. Each fact is worked out only when it is asked for."""

    def __init__(self, name: str, cells: RowCells, is_first: bool) -> None:
        self.name, self.cells, self.is_first = name, cells, is_first

    @cached_property
    def kind(self) -> CellKind:
        """Return the kind of most of the cells; `missing` if there are none to go by."""
        numbers = dates = texts = 0
        if "".join(typed := self.cells[:TYPED_ROWS]).isdecimal():
            return "number"
        for kind in map(kind_of, typed):
            numbers += kind == "number"
            dates += kind == "date"
            texts += kind == "text"
            if texts > ODD_CELLS:
                return "text"
        if numbers + dates > texts:
            return "number" if numbers >= dates else "date"
        return "text" if texts else "missing"

    @property
    def is_typed(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def has_few_words(self) -> bool:
        """Tell whether the column holds numbers or dates, with a word in at most one cell of ten."""
        kinds = list(map(kind_of, self.cells[:TYPED_ROWS]))
        return self.is_typed and 10 * kinds.count("text") <= len(kinds)

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(map(str.casefold, map(str.strip, self.cells)))

    @cached_property
    def is_always_filled(self) -> bool:
        return bool(self.cells) and all(map(str.strip, self.cells))

    @property
    def is_constant(self) -> bool:
        """Tell whether the column holds one value throughout, such as a currency, which totals share."""
        return len(self.cells) > 1 and len(self.values) == 1

    @property
    def has_few_choices(self) -> bool:
        """Tell whether a few words make up most of its cells, as the answers to a closed question do."""
        return self.kind == "text" and 3 * len(self.values) <= len(self.cells)

    @property
    def is_unnamed(self) -> bool:
        return bool(UNNAMED.fullmatch(self.name))

    @cached_property
    def is_serial(self) -> bool:
        """Tell whether this is the first column, and holds whole numbers that only rise."""
        numbers = self._whole_numbers if self.is_first else []
        return len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))

    @cached_property
    def is_key(self) -> bool:
        """Tell whether the column's numbers name a row, as ids, years and phone numbers do."""
        if self.is_serial or KEY_NAME.search(self.name):
            return True
        cells = list(map(str, self._whole_numbers))
        one_width = len(cells) > 5 and len(set(map(len, cells))) == 1 and len(cells[0]) > 4
        return one_width or (len(cells) > 1 and all(map(YEAR.fullmatch, cells)))

    @cached_property
    def _whole_numbers(self) -> list[int]:
        """Return the first cells as integers if all are whole numbers, or else an empty list."""
        cells = [cell.strip() for cell in self.cells[:TYPED_ROWS]]
        are_whole = all(cell.isdecimal() and len(cell) < 20 for cell in cells)
        return list(map(int, cells)) if are_whole else []

    @cached_property
    def is_free_text(self) -> bool:
        """Tell whether this is a column of text that holds phrases or is sometimes empty."""
        has_phrases = any(map(PHRASE.search, self.cells))
        return self.kind == "text" and (has_phrases or not self.is_always_filled)

    def label_in(self, cell: str) -> Label | None:
        """Return the cell's label, unless labels are usual in this column, as "Population, total" may be."""
        label = label_of(cell)
        if not label or not self.is_labelled:
            return label
        is_usual = self._labels.count(label) > max(1, USUAL * len(self.cells))
        return label if label.is_bare and not is_usual else None

    @cached_property
    def is_labelled(self) -> bool:
        """Tell whether most of the column's cells have a total's word."""
        return len(self._labels) > USUAL * len(self.cells)

    @cached_property
    def _labels(self) -> list[Label]:
        return list(filter(None, map(label_of, self.cells)))

    def contains(self, cell: str) -> bool:
        return cell.strip().casefold() in self.values

    def most_words(self) -> int:
        return max((len(cell.split()) for cell in self.cells), default=0)


def is_sparse(cells: RowCells) -> bool:
    """Tell whether at most half of the cells are filled."""
    return 2 * sum(map(bool, map(str.strip, cells))) <= len(cells)


def columns_of(rows: list[RowCells], width: int, names: tuple[str, ...] = ()) -> list[SampleColumn]:
    """Return the columns of those rows that have `width` cells."""
    whole = [row for row in rows if len(row) == width]
    transposed = zip(*whole, strict=True) if whole else [()] * width
    return [
        SampleColumn(names[n] if n < len(names) else "", list(cells), n == 0)
        for n, cells in enumerate(transposed)
    ]
