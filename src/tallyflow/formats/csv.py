"""CSV as people save it. Every row is checked: its quoting, its width and its encoding."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import LastRecord, Rows, TextBatch, shown
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.csv_layout import Layout, find_layout
from tallyflow.formats.csv_suspects import telltale_table
from tallyflow.formats.csv_tail import Tail
from tallyflow.formats.parser import Head, Needs, Parser, require_text
from tallyflow.kernels import codes
from tallyflow.kernels.codes import BLANK, COMMENT, STRAY, SUSPECT, WRONG_WIDTH, Bytes, Offsets
from tallyflow.kernels.text import Text
from tallyflow.store.partials import LISTED_SKIPS

REFUSED = 32  # a further state of a record: its judge has rejected it


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CsvParser":
    layout = find_layout(dataset, head, needs.columns)
    top = head.data[: layout.offset]
    require_text(top, 1)
    parser = CsvParser(
        dataset.renamed(layout.names),
        Cutter(layout.dialect),
        layout.offset,
        len(top.splitlines()) + 1,
        skipped=tuple(shown(line) for line in layout.above.splitlines()),
        commas_may_be_decimal=layout.dialect.separator == b";",
        layout=layout,
    )
    aliased = len(set(parser.columns)) < len(set(layout.names))
    parser.refuse_twins(
        needs, "Mend aliases." if aliased else "Name them with columns and skip_rows."
    )
    return parser


@dataclass(frozen=True, kw_only=True)
class CsvParser(Parser):
    layout: Layout

    def parse(self, block: Block) -> "CsvBatch":
        return CsvBatch(block, self.layout, self.positions)

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> Tail:
        return Tail(self.layout, self.parse, skip, reread)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {fold(name): position for position, name in enumerate(self.columns)}


class CsvBatch(TextBatch):
    def __init__(self, block: Block, layout: Layout, positions: dict[str, int]) -> None:
        assert block.records is not None
        super().__init__(block, block.records)
        self.layout, self.positions, records = layout, positions, block.records
        if records.holds & (codes.NOT_UTF8 | codes.LOW_BYTES):
            require_text(block.content(), block.first_line)
        if records.met & codes.INNER_LINES:
            self._refuse_swallowed_rows()
        self.meant = self.kept  # the records that are meant as rows, rejects included
        telltales = telltale_table(layout.judge, layout.dialect)
        self.states = records.states(1 if layout.ragged else layout.width, layout.width, telltales)
        if self.states is not None:
            self._sort_out(self.states)
        for surplus in range(len(layout.names), layout.width):
            if (filled := self.cells(surplus).filled()).any():
                reason = f"a value after the last of {len(layout.names)} columns"
                self.reject(self.kept[filled], lambda _, reason=reason: reason)  # type: ignore[misc]
                self.kept = self.kept[~filled]

    def column(self, name: str, rows: Rows) -> Text:
        return self.records.column(self.records_of(rows), self.positions[name])

    def cells(self, position: int) -> Text:
        return self.records.column(self.kept, position)

    def last_records(self, count: int) -> list[LastRecord]:
        last, records = self.meant[-count:], self.records
        tail = self.kept[-count:].tolist()
        row_of = {record: row for row, record in enumerate(tail, len(self.kept) - len(tail))}
        cells = list(map(self.layout.filled_up, records.rows(last)))
        for stray in _where(self.states[last] == STRAY) if self.states is not None else ():
            cells[stray] = []
        rows = map(row_of.get, last.tolist())
        return list(map(LastRecord, self.lines_of(last).tolist(), records.texts(last), cells, rows))

    def _sort_out(self, states: Bytes) -> None:
        """The slower branch, for a block with records that are not plainly rows."""
        reasons = {}
        for record in _where(states >= SUSPECT).tolist():
            verdict = self.layout.judge.record(self.records.cells(record))
            if verdict.action == "error":
                raise self._error(record, verdict.reason)
            outcomes = {"row": states[record] - SUSPECT, "skip": COMMENT, "reject": REFUSED}
            states[record], reasons[record] = outcomes[verdict.action], verdict.reason
        skipped = _where(states == COMMENT)
        self.skipped = [shown(self.records.text(each)) for each in skipped[:LISTED_SKIPS].tolist()]
        self.skipped_count = len(skipped)
        rejected = (states == STRAY) | (states >= WRONG_WIDTH)
        self.kept, self.meant = _where(states == 0), _where((states == 0) | rejected)
        self.read, self.empty = len(self.meant), int(np.count_nonzero(states == BLANK))
        self.reject(
            _where(rejected),
            lambda record: reasons.get(record) or self._reason(record, states[record]),
        )

    def _reason(self, record: int, state: int) -> str:
        """With the setting that would read the record, where one would."""
        dialect, text, width = self.layout.dialect, self.records.text(record), self.layout.width
        fields = len(self.records.fields(record))
        problem = "a stray quote" if state == STRAY else f"{fields} fields, expected {width}"
        if text.startswith((b"#", b"//")) and not dialect.comment:
            cure = f"set `comment: '{'#' if text.startswith(b'#') else '//'}'` if it is a comment"
        elif not dialect.escape and any(
            b"\\" + each in text for each in (dialect.separator, dialect.quote or b'"')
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
            if (verdict := self.layout.judge.quoted_lines(text, *marks)).action == "error":
                raise self._error(record, verdict.reason)

    def _error(self, record: int, reason: str) -> TallyError:
        (line,) = self.lines_of(np.array([record], np.uint32))
        return TallyError(
            f"line {line:,} ({shorten(shown(self.records.text(record)), 60)!r}) {reason}"
        )


def _where(mask: codes.Mask) -> Offsets:
    return np.flatnonzero(mask).astype(np.uint32)
