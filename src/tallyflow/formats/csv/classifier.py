"""Tells a row of data from a total, a note or a second header, by holding it against other rows.

Each cell is a sign for the row or against it:

- a *witness* is a name, a date or an id in its proper column, which a total would not have;
- a *gap* is an empty cell in a column that the other rows always fill;
- a *misfit* is a word in a column of numbers or dates, or a sentence in a column of names.
"""

import re
from enum import Enum
from functools import cached_property
from itertools import islice

from tallyflow.formats.csv.cells import RowCells, is_value, is_word, kind_of
from tallyflow.formats.csv.columns import SampleColumn, columns_of
from tallyflow.formats.csv.labels import CONNECTIVES, QUALIFIERS, Label, is_placeholder, label_of

MOST_LABEL_WORDS = 3  # beside the total's own, as in "Total for the year"
MOST_FIGURES = 16  # of a row, that are added up
LETTER = re.compile(r"[^\W\d]")
ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)|\d+ (?:rows?|records?) \w+\.?", re.I)
NOTE = re.compile(
    r"(?:sources?|notes?|quelle) ?:|page \d|©|\(c\) |\*+ ?\w|end of (?:file|report|data)"
    r"|(?:report )?(?:created|generated|printed|exported) ",
    re.I,
)
SURVEY_HEADINGS = ("response", "open-ended response")  # as SurveyMonkey writes them


class RowVerdict(Enum):
    """Says whether a row is data, a total, or a total only if its numbers add up."""

    ROW = "a row"
    TOTAL = "a total, whatever its numbers are"
    IF_IT_ADDS_UP = "a total if arithmetic convicts it"


def ordinary_columns(
    sample: list[RowCells], width: int, names: tuple[str, ...]
) -> list[SampleColumn]:
    """Return the columns of a sample, without the rows in it that may be totals."""
    columns = columns_of(sample, width, names)
    if all(column.is_always_filled for column in columns):
        text = next((n for n, column in enumerate(columns) if column.kind == "text"), 0)
        if not any(map(label_of, columns[text].values)):
            return columns
    has_text = any(column.kind == "text" for column in columns)

    def is_ordinary(row: RowCells) -> bool:
        labels = set(filter(label_of, set(filter(LETTER.search, row))))
        pairs = zip(row, columns, strict=False) if labels else ()
        if any(c in labels and kind_of(c) == "text" and column.label_in(c) for c, column in pairs):
            return False
        return not has_text or "text" in map(kind_of, row)

    return columns_of([row for row in sample if is_ordinary(row)], width, names)


class Evidence:
    """Compares one row's cells with the columns of the ordinary rows, and judges the row."""

    def __init__(self, cells: RowCells, columns: list[SampleColumn]) -> None:
        self.written = cells
        self.cells, self.columns = [cell.strip() for cell in cells], columns
        self.filled = [n for n, cell in enumerate(self.cells) if cell]

    # The signs.

    @cached_property
    def labels(self) -> dict[int, Label]:
        """Return the labels such as "Total" that the row has, by position."""
        labels = ((n, self.columns[n].label_in(self.cells[n])) for n in self.filled)
        return {n: label for n, label in labels if label}

    @cached_property
    def gaps(self) -> list[int]:
        """Return the columns that the row leaves empty, though all ordinary rows fill them."""
        empty = (n for n, cell in enumerate(self.cells) if not cell)
        return [n for n in empty if self.columns[n].is_always_filled]

    @cached_property
    def fits(self) -> list[int]:
        """Return the columns of numbers or dates in which the row has a value."""
        return [n for n in self.filled if is_value(self.cells[n]) and self.columns[n].is_typed]

    @cached_property
    def misfits(self) -> list[int]:
        """Return the columns of numbers or dates in which only this row has its word."""
        words = (n for n in self.filled if is_word(self.cells[n]))
        return [n for n in words if self.columns[n].is_typed and not self._recurs(n)]

    @cached_property
    def witnesses(self) -> list[int]:
        """Return the columns in which the row has a name, a date or an id, as no total would."""
        return [n for n in self.filled if n not in self.labels and self._is_witness(n)]

    @cached_property
    def figures(self) -> list[int]:
        """Return the first columns in which the row has a number that could be a sum."""
        numbers = (n for n in self.filled if kind_of(self.cells[n]) == "number")
        return list(islice((n for n in numbers if not self._is_witness(n)), MOST_FIGURES))

    def _recurs(self, n: int) -> bool:
        return self.columns[n].contains(self.cells[n])

    def _is_witness(self, n: int) -> bool:
        cell, column = self.cells[n], self.columns[n]
        if column.is_constant and self._recurs(n):
            return False
        kind = kind_of(cell)
        if column.kind == "number":
            return kind == "number" and column.is_key
        if column.kind == "date":
            return kind == "date"
        if self._recurs(n):
            return True
        counts = re.match(r"[$£€¥]? ?\d", cell) and not any(v[:1].isdigit() for v in column.values)
        return column.kind == "text" and not (
            is_placeholder(cell) or counts or self._is_sentence(n)
        )

    def _is_sentence(self, n: int) -> bool:
        column, words = self.columns[n], len(self.cells[n].split())
        return words > 1 and column.kind == "text" and words > column.most_words() + 1

    # The verdicts.

    def as_total(self, at_edge: bool) -> RowVerdict:
        """Judge by its label whether the row is a total.

        In a file's first or last rows (`at_edge`), a name such as "Total Recall" may count as a
        label too.
        """
        if not self.labels:
            unnamed = any(self.columns[n].kind == "text" for n in self.gaps) and not self.witnesses
            return RowVerdict.IF_IT_ADDS_UP if unnamed and self.figures else RowVerdict.ROW
        if any(self._convicts(position, at_edge) for position in self.labels):
            return RowVerdict.TOTAL
        return RowVerdict.IF_IT_ADDS_UP if self.figures else RowVerdict.ROW

    def _convicts(self, position: int, at_edge: bool) -> bool:
        """Tell whether the label at `position` makes the row a total."""
        label = self.labels[position]
        if label.kind == "statistic" or self.is_remark(position):
            return False
        is_plain = self._is_plain_label(label)
        others = [self.cells[n] for n in self.filled if n not in self.labels]
        if not any(re.search(r"\d", cell) for cell in others):  # as in "Total,," and "Total: 35"
            return is_plain and not others and bool(self.gaps or re.search(r": *\d", label.rest))
        if self.columns[position].is_typed:
            return True
        if is_plain:
            return len(self.witnesses) <= len(self.gaps)
        has_other_rows = bool(self.columns[position].cells)
        return has_other_rows and not self.witnesses and (at_edge or bool(self.gaps))

    def is_remark(self, position: int) -> bool:
        """Tell whether a label is only free text in a full row, such as "Sum of my lucky numbers"."""
        label, column = self.labels[position], self.columns[position]
        if self.gaps:
            return False
        if column.is_unnamed and any(not self.columns[n].is_unnamed for n in range(position)):
            return True  # it stands beside the table
        if label.is_bare or not column.is_free_text:
            return False
        follows_the_figures = not any(map(is_value, self.cells[position + 1 :]))
        return follows_the_figures or len(label.other_words) > MOST_LABEL_WORDS

    def _is_plain_label(self, label: Label) -> bool:
        """Tell "Total", "Total for May" and "north Total" from a name such as "Total Recall"."""
        if label.kind != "total":
            return False
        rest, words = label.rest.strip(" :-()"), label.other_words
        if label.rest.startswith(":") or (label.leads and set(words[:1]) & CONNECTIVES):
            return True
        names = {column.name.casefold() for column in self.columns}
        if all(word in QUALIFIERS or word in names for word in words):
            return True
        in_this_row = rest in map(str.casefold, self.cells)
        return in_this_row or any(column.contains(rest) for column in self.columns)

    def is_note(self) -> bool:
        """Tell whether a last row is a footnote or the like. One odd cell alone is not enough."""
        if len(self.filled) == 1 and not self._recurs(self.filled[0]):
            text = self.cells[self.filled[0]]
            if ROW_COUNT.fullmatch(text) or (self.gaps and NOTE.match(text)):
                return True
        sentences = [n for n in self.filled if self._is_sentence(n)]
        signs = len(self.gaps) + len(self.misfits) + len(sentences)
        known = bool(self.gaps or self.misfits) and len(self.columns[0].cells) > 1
        return bool(self.filled) and known and signs > 1 and not self.witnesses

    def is_second_header(self) -> bool:
        """Tell whether no typed column fits, and no cell is one that the other rows have."""
        if self.fits or not any(len(self.columns[n].cells) > 1 for n in self.misfits):
            return False
        return not self.is_familiar()

    def is_familiar(self) -> bool:
        """Tell whether the row has a word that other rows have in the same column."""
        return any(self.columns[n].kind == "text" and self._recurs(n) for n in self.filled)

    def is_subheader(self) -> bool:
        """Tell whether a first row names the parts or the answers of the questions above it."""
        if any(not self.columns[n].is_unnamed for n in self.fits):
            return False
        new = [n for n in self.filled if not self._recurs(n)]
        headings = sum(self.cells[n].lower() in SURVEY_HEADINGS for n in new)
        if headings > 1:
            return True
        if not any(self.columns[n].is_typed for n in self.gaps):  # such as the respondent's id
            return False
        unnamed = [n for n, column in enumerate(self.columns) if n and column.is_unnamed]
        if headings or (len(unnamed) > 1 and set(unnamed) <= set(self.filled)):
            return True
        return sum(self.columns[n].has_few_choices for n in new) > 1 and not self.is_familiar()

    def is_plainly_data(self) -> bool:
        """Tell whether nothing at all speaks against the row, and something for it."""
        if self.gaps or self.misfits or not self.filled:
            return False
        if self.as_total(at_edge=True) is not RowVerdict.ROW:
            return False
        return bool(self.fits) or any(map(self._recurs, self.filled))

    def may_be_a_subtotal(self) -> bool:
        """Tell whether a row in mid-file is worth adding up for, which takes a second read."""
        has_an_id = any(self.columns[n].kind == "number" for n in self.witnesses)
        is_plain = any(map(self._is_plain_label, self.labels.values()))
        return bool(self.figures) and not has_an_id and (is_plain or not self.witnesses)

    def is_anchored(self) -> bool:
        """Tell whether the row has an id, a date, or a name that other rows have."""
        return any(self.columns[n].is_typed or self._recurs(n) for n in self.witnesses)
