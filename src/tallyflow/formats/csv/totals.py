"""Refuses a file in which a job would count a total, a note, a title or a second header as a row."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import NotableRecord, shown
from tallyflow.formats.csv import arithmetic
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.cells import is_value
from tallyflow.formats.csv.classifier import Evidence, RowVerdict, ordinary_columns
from tallyflow.formats.csv.columns import SampleColumn, columns_of
from tallyflow.formats.csv.layout import Layout
from tallyflow.formats.csv.outline import IF_IT_IS_DATA, second_header_message
from tallyflow.formats.csv.second_table import is_title, openings
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.wording import setting

LISTED_LABELS = 8


class FileJudge:
    """Judges the notable rows of one file, as one job has seen them."""

    def __init__(
        self,
        layout: Layout,
        dataset: Dataset,
        notable: NotableRows,
        dropped: list[NotableRecord],
        rows: int,
        reread: Callable[[], Iterable[CsvBatch]],
    ) -> None:
        """Take the file's rows. `dropped` has those that skip_footer left out; `rows` counts the rest."""
        self.layout, self.dataset, self.notable, self.reread = layout, dataset, notable, reread
        self.dropped, self.tail = dropped, notable.last() + dropped
        self.rows = rows + len(dropped)

    def refuse_what_is_no_row(self) -> None:
        """Raise an error if the job has counted a total, a footer, a title or a second header."""
        self._refuse_second_table()
        footer_start, totals = self._footer_start, self._totals_in_the_body()
        footer = self.tail[footer_start:]
        if totals:
            raise self._totals_error(totals, [record for record in footer if record.counted])
        self._refuse_second_header()
        self._refuse_subheader()
        if any(record.counted for record in footer):
            raise TallyError(
                f"{self.layout.place(footer[0].line)} looks like a total or a footer, not a row: {_text(footer[0])}. "
                f"Leave it out with the dataset's `skip_footer: {len(footer)}`, or {IF_IT_IS_DATA}."
            )

    def dropped_a_footer(self) -> bool | None:
        """Tell whether skip_footer left out a footer or a row of data; None if it may be either."""
        start = len(self.tail) - len(self.dropped)
        if not (row := self._last_row(start)) or self._footer_start <= start or row.misfits:
            return True
        if row.gaps or row.labels or not row.columns[0].cells:
            return None
        return False

    # The end of the file.

    def _last_row(self, index: int) -> Evidence | None:
        """Return a row of the tail, held against the rows above it; None for a reject."""
        cells, layout = self.tail[index].cells, self.layout
        if len(cells) != layout.width:
            return None
        above = self.rows - len(self.tail) + index
        return Evidence(cells, layout.columns if above >= len(layout.sample) else self._head(above))

    def _head(self, rows: int) -> list[SampleColumn]:
        return ordinary_columns(self.layout.sample[:rows], self.layout.width, self.layout.names)

    @cached_property
    def _ending(self) -> dict[int, Evidence]:
        """Return the last rows, by their place in the tail, back to the first ordinary row."""
        is_short = self.rows <= len(self.layout.sample)
        ending = {}
        for index in reversed(range(len(self.tail))):
            if not (row := self._last_row(index)):
                continue
            ending[index] = row
            # The rows above a short file's last may be its footer too.
            usual = self._head(self.rows // 2) if is_short and not all(row.cells) else None
            gaps = Evidence(row.cells, usual).gaps if usual else row.gaps
            if not (gaps or row.labels or row.misfits or row.is_note()):
                return ending
        if self.rows > len(self.tail):  # so many odd rows are the usual ones here
            return {index: row for index, row in ending.items() if row.labels}
        return ending

    @cached_property
    def _footer_start(self) -> int:
        """Return the place in the tail at which the footer starts; the tail's length if there is none."""
        for index, row in sorted(self._ending.items()):
            is_total = row.as_total(at_edge=True) is RowVerdict.TOTAL
            if is_total or row.is_note() or self._is_a_sum(index, row):
                return index
        return len(self.tail)

    def _is_a_sum(self, index: int, row: Evidence) -> bool:
        """Tell whether a last row is the sum of others. Without any other sign, the match must be beyond chance."""
        if not row.figures:
            return False
        least_digits = 1
        if not row.labels:
            if not arithmetic.may_be_the_sum(row, self.dataset.decimal_mark) or row.is_anchored():
                return False
            if not (row.gaps or row.misfits):
                least_digits = 2 if row.witnesses == [0] else 4
        line = self.tail[index].line
        cuts = {line, *(record.line for record in self.tail[index:])}
        cuts |= {record.line for record, _ in self._suspects}
        cuts |= {record.line for record in self.tail if self._suspect(record)}
        return self._digits({line: row}, cuts, math.inf)[line] >= least_digits

    def _digits(self, rows: dict[int, Evidence], cuts: set[int], last: float) -> dict[int, int]:
        mark = self.dataset.decimal_mark
        return arithmetic.digits_that_add_up(rows, sorted(cuts), self.reread, mark, last)

    # The rest of the file.

    def _suspect(self, record: NotableRecord) -> Evidence | None:
        if len(record.cells) != self.layout.width:
            return None
        row = Evidence(record.cells, self.layout.columns)
        return None if row.as_total(at_edge=False) is RowVerdict.ROW else row

    @cached_property
    def _suspects(self) -> list[tuple[NotableRecord, Evidence]]:
        first = [self.notable.first] if self.notable.first else []
        records = {record.line: record for record in [*first, *self.notable.suspects]}
        return [(record, row) for record in records.values() if (row := self._suspect(record))]

    def _totals_in_the_body(self) -> list[NotableRecord]:
        """Return the counted totals above the footer."""
        footer = self.tail[self._footer_start :]
        end = footer[0].line if footer else math.inf
        totals = {record.line: record for record in self.notable.totals}
        suspects = [(record, row) for record, row in self._suspects if record.line < end]
        for record, row in suspects:
            on_top = self.notable.first and record.line == self.notable.first.line
            if row.as_total(at_edge=bool(on_top)) is RowVerdict.TOTAL or self._is_like_the_footer(
                row
            ):
                totals[record.line] = record
        for labelled in (True, False):
            group = {
                e.line: r
                for e, r in suspects
                if bool(r.labels) == labelled and r.may_be_a_subtotal()
            }
            doubtful = [
                record for record, _ in suspects if record.line in group.keys() - totals.keys()
            ]
            if any(record.counted for record in doubtful):
                are_remarks = all(row.is_remark(n) for row in group.values() for n in row.labels)
                least_digits = 3 if not labelled else 4 if are_remarks else 2
                adding_up = self._lines_that_add_up(group, least_digits)
                totals |= {record.line: record for record in doubtful if record.line in adding_up}
        return [totals[line] for line in sorted(totals) if line < end and totals[line].counted]

    def _is_like_the_footer(self, row: Evidence) -> bool:
        """Tell whether the footer starts with a subtotal of this row's form, as "Total south"."""
        last = self._ending.get(self._footer_start)
        if not last or last.gaps != row.gaps or len(last.witnesses) != len(row.witnesses):
            return False

        def form(row: Evidence) -> list[tuple[int, str, bool, bool]]:
            return [
                (n, label.word, label.leads, bool(label.rest)) for n, label in row.labels.items()
            ]

        return form(row) == form(last) and bool(row.labels or row.gaps)

    def _lines_that_add_up(self, group: dict[int, Evidence], least_digits: int) -> set[int]:
        """Return the lines of the `group` that are sums, if most are. Among many, a few would be by chance."""
        cuts = {record.line for record, _ in self._suspects}
        cuts |= {record.line for record in self.tail[self._footer_start :]}
        listed_all = self.notable.suspect_count <= len(self.notable.suspects)
        digits = self._digits(group, cuts, math.inf if listed_all else max(group))
        lines = {line for line, count in digits.items() if count}
        beyond_chance = 2 * len(lines) >= len(group) and sum(digits.values()) >= least_digits
        return lines if beyond_chance else set()

    def _refuse_second_header(self) -> None:
        first, layout = self.notable.first, self.layout
        if not first or not first.counted or len(first.cells) != layout.width:
            return
        rows = 0
        for cells in layout.sample[: self.rows - len(self.tail) + self._footer_start]:
            if len(cells) != layout.width or Evidence(cells, layout.columns).fits:
                break
            below = ordinary_columns(layout.sample[rows + 1 :], layout.width, layout.names)
            if not Evidence(cells, below).is_second_header():
                break
            rows += 1
        below = ordinary_columns(layout.sample[rows:], layout.width, layout.names) if rows else []
        if any(column.has_few_words for column in below):
            refusal = second_header_message(self.dataset, first.line, _text(first), rows)
            raise TallyError(f"{layout.place(first.line)} {refusal}")

    def _refuse_subheader(self) -> None:
        first, layout = self.notable.first, self.layout
        if not first or not first.counted or len(first.cells) != layout.width:
            return
        if all(first.cells) and any(map(is_value, first.cells)):
            return  # which spares most files a second look at their columns
        below = ordinary_columns(layout.sample[1:], layout.width, layout.names)
        if Evidence(first.cells, below).is_subheader():
            sign = "it has headings in place of answers"
            refusal = second_header_message(self.dataset, first.line, _text(first), 1, sign)
            raise TallyError(f"{layout.place(first.line)} {refusal}")

    def _refuse_second_table(self) -> None:
        if not (counted := {record.line: record.counted for record in self.notable.breaks}):
            return
        titles = []
        for opening in openings(self.layout, sorted(counted), self.reread()):
            first = [*opening.titles, opening.header][0]
            if not opening.repeats_the_header:
                rows = sum(batch.rows_from(first.line) for batch in self.reread())
                raise TallyError(
                    f"{self.layout.place(first.line)} starts a second table, with the header "
                    f"{_text(opening.header)}. Keep the tables in files or sheets of their own, or leave "
                    f"it out with the dataset's `skip_footer: {rows}`, or {IF_IT_IS_DATA}."
                )
            titles += opening.titles if counted[first.line] else []
        if titles := [title for title in titles if len(title.cells) == self.layout.width]:
            raise self._titles_error(titles)

    def _titles_error(self, titles: list[NotableRecord]) -> TallyError:
        """Return the refusal of titles. Its condition leaves out any row with the same gap."""
        named = titles[0].cells[: len(self.layout.names)]
        gaps = (n for n, cell in enumerate(named) if not cell.strip())
        rows = [cells for cells in self.layout.sample if not is_title(cells)]
        columns = columns_of(rows, self.layout.width, self.layout.names)
        name = columns[max(gaps, key=lambda n: columns[n].is_always_filled)].name
        condition = {name: {"not": ""}}
        return TallyError(
            f"{self.layout.place(titles[0].line)} looks like a title over a repeated header, not a row: "
            f"{_text(titles[0])}. Leave out the rows without {name!r} "
            f"with the job's {setting('where', condition)}, or {IF_IT_IS_DATA}."
        )

    def _totals_error(self, totals: list[NotableRecord], footer: list[NotableRecord]) -> TallyError:
        first, layout = totals[0], self.layout
        rows = [
            Evidence(record.cells, self.layout.columns)
            for record in totals + footer
            if len(record.cells) == self.layout.width
        ]
        listed_all = self.notable.suspect_count <= len(self.notable.suspects)
        condition = _condition_against(rows, listed_all)
        return TallyError(
            f"{layout.place(first.line)} looks like a total, not a row: {_text(first)}. Leave such rows out "
            f"with the job's {setting('where', condition)}, or {IF_IT_IS_DATA}."
        )


def _condition_against(rows: list[Evidence], are_all: bool) -> dict[str, object]:
    """Return a `where` that leaves out these rows and, unless they `are_all`, any like them."""
    cells: dict[str, set[str]] = {}
    words: dict[str, set[str]] = {}
    for row in rows:
        n = next(iter(row.labels or row.gaps or row.filled))
        name = row.columns[n].name
        cells.setdefault(name, set()).add(row.written[n])
        if label := row.labels.get(n):
            word, rest = re.escape(label.word), r"\b.*" if label.rest else ""
            form = f"{word}{rest}" if label.leads else f".*{word}"
            words.setdefault(name, set()).add(rf"\W*{form}\W*")
        else:
            words.setdefault(name, set()).add(re.escape(row.cells[n]))
    if are_all and all(len(labels) <= LISTED_LABELS for labels in cells.values()):
        return {name: {"not": sorted(labels)} for name, labels in cells.items()}
    return {
        name: {"not": {"regex": f"(?i)^({'|'.join(sorted(forms))})$"}}
        for name, forms in words.items()
    }


def _text(record: NotableRecord) -> str:
    return repr(shorten(shown(record.text)))
