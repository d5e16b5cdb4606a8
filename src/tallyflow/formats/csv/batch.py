"""Sorts the records of one block of a CSV file into rows, rejects and skipped lines."""

from dataclasses import replace

import numpy as np

from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import NotableRecord, RowNumbers, TextBatch, shown
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.classifier import Evidence, RowVerdict, ordinary_columns
from tallyflow.formats.csv.labels import label_table
from tallyflow.formats.csv.layout import Layout, is_only_a_remark
from tallyflow.formats.csv.second_table import may_open_a_table
from tallyflow.formats.csv.suspects import SECOND_TABLE, suspect_table, words
from tallyflow.formats.parser import require_text
from tallyflow.kernels import codes
from tallyflow.kernels.codes import (
    BLANK,
    COMMENT,
    STRAY,
    SUSPECT,
    WRONG_WIDTH,
    Bytes,
    Offsets,
    Words,
)
from tallyflow.kernels.text import Text
from tallyflow.store.partials import LISTED_SKIPS

REFUSED = 32  # a further state of a record: it was suspect, and is rejected
MOST_TABLE_BREAKS = 50  # a block with more blank lines has them between its rows


class CsvBatch(TextBatch):
    """Holds the rows of one block of a CSV file, and finds those that may be totals or headers."""

    def __init__(self, block: Block, layout: Layout, positions: dict[str, int]) -> None:
        super().__init__(block, records := block.split(layout.dialect))
        self.layout, self.positions = layout, positions
        self._found_totals: tuple[Offsets, Words] | None = None
        self._repeated_headers: list[int] = []
        if records.content_flags & (codes.NOT_UTF8 | codes.LOW_BYTES):
            require_text(block.content(), block.first_line)
        if records.split_flags & codes.INNER_LINES:
            self._refuse_swallowed_rows()
        self.data_records = self.kept  # the records that are rows or rejects
        suspects = suspect_table(layout.repeats, layout.dialect)
        self.states = records.states(1 if layout.ragged else layout.width, layout.width, suspects)
        if self.states is None and not layout.ragged:
            self.records = replace(records, even_width=layout.width)
        self._skip_lone_remarks()
        first_is_row = len(records) and (self.states is None or not self.states[0])
        if block.after_blank and first_is_row and self._is_second_header(records.cells(0)):
            raise self._error(0, SECOND_TABLE)
        if self.states is not None:
            self._sort_out(self.states)
        for surplus in range(len(layout.names), layout.width):
            if (filled := self.cells(surplus).filled()).any():
                reason = f"a value after the last of {len(layout.names)} columns"
                self.reject(self.kept[filled], lambda _, reason=reason: reason)  # type: ignore[misc]
                self.kept = self.kept[~filled]

    def column(self, name: str, rows: RowNumbers) -> Text:
        return self.records.column(self.records_of(rows), self.positions[name])

    def cells(self, position: int) -> Text:
        """Return the cells of all rows in the column at `position`."""
        return self.records.column(self.kept, position)

    def first_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._notable(self.data_records[:count], counted)

    def last_records(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._notable(self.data_records[-count:], counted)

    def breaks(self, counted: RowNumbers) -> list[NotableRecord]:
        if not self.layout.refuses_totals or self.layout.width < 2:
            return []
        records = self.data_records[: int(self.block.after_blank)]
        if self.states is not None:
            is_break = np.zeros(len(self.states), bool)
            is_break[0] = self.block.after_blank
            is_break[1:] = self.states[:-1] == BLANK
            is_break[[record - 1 for record in self._repeated_headers if record]] = True
            records = self.data_records[is_break[self.data_records]][:MOST_TABLE_BREAKS]
        notable = self._notable(records, counted) if len(records) else []
        return [record for record in notable if may_open_a_table(record.cells)]

    def records_from(self, line: int, count: int) -> list[NotableRecord]:
        """Return the first records from a line on that are rows, rejects or the header again."""
        if not count or line >= self.block.first_line + self.block.lines:
            return []
        records = np.union1d(self.data_records, np.array(self._repeated_headers, np.uint32))
        return self._notable(records[self.lines_of(records) >= line][:count], None)

    def block_before(self, record: int) -> Block:
        """Return the batch's block, cut off before `record`."""
        kept = self.records.head(record)
        return replace(self.block, size=kept.size, records=kept)

    def rows_from(self, line: int) -> int:
        """Return how many rows and rejects there are from a line on."""
        return int(np.count_nonzero(self.lines_of(self.data_records) >= line))

    def suspect_count(self) -> int:
        return len(self._possible_totals()[0])

    def suspects(self, count: int, counted: RowNumbers) -> list[NotableRecord]:
        return self._notable(self._possible_totals()[0][:count], counted)

    def sure_totals(self, counted: RowNumbers) -> list[NotableRecord]:
        records, patterns = self._possible_totals()
        verdicts = self.layout.is_total_by_pattern
        if all(verdicts.get(pattern) is False for pattern in set(patterns.tolist())):
            return []
        wanted = _among(np.searchsorted(self.kept, records).astype(np.uint32), counted)
        forms, firsts = np.unique(patterns[wanted], return_index=True)
        totals = []
        for pattern, first in zip(forms.tolist(), firsts, strict=True):
            (record,) = self._notable(records[wanted][first : first + 1], counted)
            verdict = Evidence(record.cells, self.layout.columns).as_total(at_edge=False)
            verdicts[pattern] = verdict is RowVerdict.TOTAL
            if verdicts[pattern]:
                totals.append(record)
        return totals

    def totals_by_form(self, most: int) -> list[list[NotableRecord]] | None:
        if not CsvBatch.sure_totals(self, None):
            return []
        records, patterns = self._possible_totals()
        verdicts = self.layout.is_total_by_pattern
        forms = [records[patterns == form] for form in np.unique(patterns) if verdicts[int(form)]]
        return None if sum(map(len, forms)) > most else [self._notable(f, None) for f in forms]

    def _possible_totals(self) -> tuple[Offsets, Words]:
        # Before Python 3.12, a cached_property would let only one thread search at a time.
        self._found_totals = self._found_totals or self._find_possible_totals()
        return self._found_totals

    def _find_possible_totals(self) -> tuple[Offsets, Words]:
        if not self.layout.refuses_totals:
            return self.kept[:0], np.empty(0, np.uint64)
        records, patterns = self.records.possible_totals(self.layout.label_search, label_table())
        if len(self.kept) == len(self.records):
            return records, patterns
        are_rows = _among(records, self.kept)
        return records[are_rows], patterns[are_rows]

    def _notable(self, records: Offsets, counted: RowNumbers) -> list[NotableRecord]:
        cells = list(map(self.layout.filled_up, self.records.rows(records)))
        for stray in _where(self.states[records] == STRAY) if self.states is not None else ():
            cells[stray] = []
        is_counted = _among(records, self.kept)
        if counted is not None:
            is_counted &= _among(np.searchsorted(self.kept, records).astype(np.uint32), counted)
        lines, texts = self.lines_of(records).tolist(), self.as_written.texts(records)
        return list(map(NotableRecord, lines, texts, cells, is_counted.tolist()))

    def _skip_lone_remarks(self) -> None:
        """Mark as skipped the rows that hold nothing but a remark beside the table."""
        margins = self.layout.margins
        if not margins:
            return
        lone = np.logical_or.reduce([self.cells(position).filled() for position in margins])
        first_named = next(n for n in range(self.layout.width) if n not in margins)
        records = _where(lone if self.states is None else lone & (self.states == 0))
        for record in records[~self.records.column(records, first_named).filled()].tolist():
            if is_only_a_remark(self.records.cells(record), margins):
                if self.states is None:
                    self.states = np.zeros(len(self.records), np.uint8)
                self.states[record] = COMMENT

    def _sort_out(self, states: Bytes) -> None:
        """Sort the records of a block in which some are not plainly rows."""
        reasons = {}
        for record in _where(states >= SUSPECT).tolist():
            cells = self.records.cells(record)
            verdict = self.layout.repeats.record(cells)
            if verdict.action == "error":
                raise self._error(record, verdict.reason)
            if verdict.action == "row" and self.layout.repeats.opens_as_header(cells):
                after_blank = states[record - 1] == BLANK if record else self.block.after_blank
                if after_blank or self._is_second_header(cells):
                    raise self._error(record, SECOND_TABLE)
            if verdict.action == "skip" and words(cells) == self.layout.repeats.header:
                self._repeated_headers.append(record)
            outcomes = {"row": states[record] - SUSPECT, "skip": COMMENT, "reject": REFUSED}
            states[record], reasons[record] = outcomes[verdict.action], verdict.reason
        self._refuse_stacked_tables(states)
        skipped = _where(states == COMMENT)
        self.skipped = [
            shown(self.as_written.text(comment)) for comment in skipped[:LISTED_SKIPS].tolist()
        ]
        self.skipped_count = len(skipped)
        self.has_open_quote = bool((states == STRAY).any())
        rejected = (states == STRAY) | (states >= WRONG_WIDTH)
        self.kept, self.data_records = _where(states == 0), _where((states == 0) | rejected)
        self.read, self.empty = len(self.data_records), int(np.count_nonzero(states == BLANK))
        self.reject(
            _where(rejected),
            lambda record: reasons.get(record) or self._reason(record, states[record]),
        )

    def _is_second_header(self, cells: list[str]) -> bool:
        if len(cells) != self.layout.width or len(cells) < 2 or not all(map(str.strip, cells)):
            return False
        if Evidence(cells, self.layout.columns).fits:
            return False
        others = [row for row in self.layout.sample if row != cells]
        if len(others) + 1 < len(self.layout.sample):
            return False  # a row that comes again is data
        row = Evidence(cells, ordinary_columns(others, self.layout.width, self.layout.names))
        return row.is_second_header() and not row.labels

    def _refuse_stacked_tables(self, states: Bytes) -> None:
        """Refuse a row after a blank line in which no typed column fits."""
        breaks = _where((states[1:] == 0) & (states[:-1] == BLANK)) + 1
        for record in breaks.tolist() if len(breaks) <= MOST_TABLE_BREAKS else ():
            if self._is_second_header(self.records.cells(record)):
                raise self._error(record, SECOND_TABLE)

    def _reason(self, record: int, state: int) -> str:
        """Return why a record is rejected, with the setting that would read it."""
        dialect, text, width = self.layout.dialect, self.records.text(record), self.layout.width
        fields = self.records.width(record)
        problem = "a stray quote" if state == STRAY else f"{fields} fields, expected {width}"
        if text.startswith((b"#", b"//")) and not dialect.comment:
            cure = f"set `comment: '{'#' if text.startswith(b'#') else '//'}'` if it is a comment"
        elif not dialect.escape and any(
            b"\\" + mark in text for mark in (dialect.separator, dialect.quote or b'"')
        ):
            cure = "set `escape: '\\'` if a backslash escapes the next character"
        elif state == STRAY and dialect.separator + b" " + dialect.quote in text:
            cure = f"set `separator: '{dialect.separator.decode()} '` if a space follows each one"
        elif state == STRAY:
            cure = "set `quote: null` if quotes are plain text here"
        elif fields < width:
            cure = "set `ragged: true` if its last cells are empty"
        else:
            return problem
        return f"{problem} ({cure})"

    def _refuse_swallowed_rows(self) -> None:
        dialect, gaps = self.layout.dialect, self.layout.width - 1
        if not gaps:
            return
        whole = self.records.whole(slice(None))
        separators = whole.count(dialect.separator[-1]) // dialect.separator.count(
            dialect.separator[-1]
        )
        for record in _where((separators > gaps) & (separators % gaps == 0)).tolist():
            text = self.records.text(record).decode()
            marks = dialect.separator.decode(), dialect.quote.decode() or '"'
            if (verdict := self.layout.repeats.quoted_lines(text, *marks)).action == "error":
                raise self._error(record, verdict.reason)

    def _error(self, record: int, reason: str) -> TallyError:
        (line,) = self.lines_of(np.array([record], np.uint32))
        return TallyError(
            f"{self.layout.place(line)} ({shorten(shown(self.as_written.text(record)), 60)!r}) {reason}"
        )


def _where(mask: codes.Mask) -> Offsets:
    return np.flatnonzero(mask).astype(np.uint32)


def _among(numbers: Offsets, ascending: RowNumbers) -> codes.Mask:
    """Tell for each number whether `ascending` has it. None stands for all."""
    if ascending is None or not len(ascending):
        return np.full(len(numbers), ascending is None)
    is_among: codes.Mask = (
        ascending.take(np.searchsorted(ascending, numbers), mode="clip") == numbers
    )
    return is_among
