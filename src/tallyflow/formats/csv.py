"""CSV as people save it. Every row is checked: its quoting, its width and its encoding."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError, shorten
from tallyflow.formats.blocks import Block, Cut, Head, Mask, Rejections, shown
from tallyflow.formats.csv_footer import TAIL_ROWS
from tallyflow.formats.csv_layout import Layout, find_layout
from tallyflow.formats.csv_suspects import NUL_BLOCK, RULE_MARKS, Verdict
from tallyflow.formats.csv_tail import Tail
from tallyflow.formats.fields import Fields, is_utf8, spans_as_text
from tallyflow.formats.parser import Batch, Needs, Parser
from tallyflow.sources.source import wrong_encoding
from tallyflow.store.partials import LISTED_REJECTS, Reject


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CsvParser":
    layout = find_layout(dataset, head, needs.columns)
    top = head.data[: layout.offset]
    _require_text(Block(top, cr_ends_lines=True))
    folded = Counter(map(fold, layout.names))
    for name in layout.names if needs.all_columns else needs.columns:
        if folded[fold(name)] > 1:
            raise TallyError(
                f"has two columns named {name!r}. Name them with columns and skip_rows."
            )
    return CsvParser(
        layout.names,
        layout.offset,
        len(top.splitlines()) + 1,
        tuple(shown(line) for line in layout.above.splitlines()),
        commas_may_be_decimal=layout.dialect.separator == b";",
        layout=layout,
    )


def _require_text(block: Block) -> None:
    if b"\0" in block.data and (nuls := NUL_BLOCK.search(block.data)):
        (line,) = block.lines_at(np.array([nuls.start()]))
        raise DamagedError(
            f"line {line:,} holds NUL bytes in place of text, as a crash or a broken copy leaves "
            "them, so rows may be lost. Fetch the file again."
        )
    if not is_utf8(block.data):
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            (line,) = block.lines_at(np.array([error.start]))
            detail = f"byte {block.data[error.start]:#x} on line {line:,}"
            raise wrong_encoding("utf-8", detail) from None


@dataclass(frozen=True, kw_only=True)
class CsvParser(Parser):
    layout: Layout

    def cut(self) -> Cut:
        return self.layout.dialect.cut

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> Tail:
        return Tail(self, skip, reread)

    def parse(self, block: Block) -> Batch:
        width, rejections = self.layout.width, _stray_quotes(block)
        rows, empty = self._records(block)
        verdicts = self._verdicts(rows)
        skipped = []
        for start, (end, verdict) in verdicts.items():
            text = shown(block.data[start:end])
            if verdict.action == "skip":
                skipped.append(text)
            elif verdict.action == "error":
                (line,) = block.lines_at(np.array([start]))
                raise TallyError(f"line {line:,} ({shorten(text, 60)!r}) {verdict.reason}")
        if skipped:
            skips = [start for start, (_, verdict) in verdicts.items() if verdict.action == "skip"]
            rows = rows.only(~np.isin(rows.starts, skips))
        read, last_records = len(rows) + len(block.strays), _last_records(rows, TAIL_ROWS)

        def without(bad: Mask, reason: str) -> Fields:
            counts = rows.field_counts()[bad]
            starts, ends = rows.starts[bad], rows.ends[bad]
            rejections.add(block, starts, ends, lambda n: reason.format(counts[n]))
            return rows.only(~bad)

        for reason in {each.reason for _, each in verdicts.values() if each.action == "reject"}:
            starts = [start for start, (_, each) in verdicts.items() if each.reason == reason]
            rows = without(np.isin(rows.starts, starts), reason)
        if not rows.width:
            rows = without(rows.field_counts() != width, f"{{}} fields, expected {width}")
        for surplus in range(len(self.columns), width):
            filled = (self._cells(rows, surplus) != "").to_numpy()
            rows = without(filled, f"a value after the last of {len(self.columns)} columns")

        def column(name: str) -> pl.Series:
            cells = self._cells(rows, self._positions[name])
            return (
                cells.str.strip_prefix(" ")
                if self.layout.spaced and self._positions[name]
                else cells
            )

        return Batch(
            block, column, rows.starts, rows.ends, read, empty, rejections, skipped, last_records
        )

    def last_records(self, block: Block, count: int) -> list[tuple[int, bytes]]:
        """The offsets and texts of the last rows and rejects."""
        return _last_records(self._rows(block), count)

    def column_at(self, block: Block, position: int) -> pl.Series:
        rows = self._rows(block)
        return self._cells(rows.only(rows.field_counts() == self.layout.width), position)

    def _rows(self, block: Block) -> Fields:
        rows = self._records(block)[0]
        skips = [at for at, (_, each) in self._verdicts(rows).items() if each.action == "skip"]
        return rows.only(~np.isin(rows.starts, skips))

    def _records(self, block: Block) -> tuple[Fields, int]:
        """The records that are not blank, and the number of the others."""
        _require_text(block)
        every = Fields.split(block, self.layout.dialect.separator, self.layout.width)
        rows = self._without_blanks(every)
        return rows, len(every) - len(rows)

    def _verdicts(self, rows: Fields) -> dict[int, tuple[int, Verdict]]:
        """The end of each suspect record, and the verdict on it, by its start."""
        dialect, judge, data = self.layout.dialect, self.layout.judge, rows.block.data
        found = {}
        for start, end in self._like_headers_or_rules(rows):
            found[start] = end, judge.record(dialect.cells(data[start:end]))
        for start, end in self._like_several_rows(rows):
            text = data[start:end].decode()
            verdict = judge.quoted_lines(text, dialect.separator.decode(), dialect.quote.decode())
            if verdict.action != "row":
                found[start] = end, verdict
        return found

    def _like_headers_or_rules(self, rows: Fields) -> list[tuple[int, int]]:
        dialect, array = self.layout.dialect, rows.block.array
        starts = rows.starts
        if dialect.quote and rows.block.delimiters is not None:
            starts = starts + (array.take(starts) == ord(dialect.quote))
        pairs = array.take(starts).astype(np.uint16) << 8 | array.take(starts + 1, mode="clip")
        suspect = self._telltale_pairs.take(pairs)
        if not suspect.any():
            return []
        rows, padding = rows.only(suspect), " \t" + dialect.quote.decode()

        def telltale(rows: Fields, field: int) -> Mask:
            cells = rows.text(field).str.strip_chars(padding).str.to_lowercase()
            return cells.is_in(self._telltales).to_numpy()

        marks = RULE_MARKS + padding + dialect.separator.decode()
        suspect = (rows.records().str.strip_chars_start(marks) == "").to_numpy(writable=True)
        named = np.array(telltale(rows, 0))
        if (wide := named & (rows.field_counts() > 1)).any():
            named[wide] = telltale(rows.only(wide), 1) | telltale(rows.only(wide), -1)
        return _spans(rows.only(suspect | named))

    def _like_several_rows(self, rows: Fields) -> list[tuple[int, int]]:
        block, gaps = rows.block, self.layout.width - 1
        if block.delimiters is None or not gaps or block.lines <= len(rows) or not len(rows):
            return []
        records, separator = rows.records(), self.layout.dialect.separator.decode()
        count = records.str.count_matches(separator, literal=True)
        suspect = (count > gaps) & (count % gaps == 0) & records.str.contains("[\r\n]")
        return _spans(rows.only(suspect.to_numpy()))

    @cached_property
    def _telltales(self) -> list[str]:
        """With the names as written, since Polars lowers where `fold` folds."""
        written = (name.strip().lower() for name in self.columns)
        return [*self.layout.judge.telltales, *written, ""]

    @cached_property
    def _telltale_pairs(self) -> Mask:
        """Which two bytes a suspect record can start with."""
        dialect, table = self.layout.dialect, np.zeros((256, 256), np.bool_)
        marks = list(RULE_MARKS.encode() + dialect.separator + dialect.quote)
        table[np.ix_(list(RULE_MARKS.encode()), marks)] = table[ord(" ")] = True
        if "" in self.layout.judge.telltales:
            table[list(dialect.separator + dialect.quote)] = True
        for start in {name[:2] for name in self._telltales if name}:
            for spelling in (start, start.upper(), start.title()):
                table[tuple(spelling.encode()[:2])] = True
        return table.ravel()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {fold(name): position for position, name in enumerate(self.columns)}

    def _cells(self, rows: Fields, position: int) -> pl.Series:
        if rows.block.delimiters is None:
            return rows.text(position)
        quote = self.layout.dialect.quote.decode()
        starts, ends = rows.span(position)
        quoted = rows.block.array.take(starts) == ord(quote)
        cells = spans_as_text(rows.block.data, starts + quoted, ends - quoted)
        if quoted.any() and cells.str.contains(quote, literal=True).any():
            return cells.str.replace_all(quote * 2, quote, literal=True)
        return cells

    def _without_blanks(self, rows: Fields) -> Fields:
        """`rows` without those of empty cells only."""
        dialect = self.layout.dialect
        first = rows.block.array.take(rows.starts)
        suspect = (first <= ord(" ")) | (first == ord(dialect.separator))
        if rows.block.delimiters is not None:
            second = rows.block.array.take(rows.starts + 1, mode="clip")
            suspect |= (first == ord(dialect.quote)) & (second == first)
        if suspect.any():
            s, q = (
                f"\\x{each[0]:02x}" if each else "" for each in (dialect.separator, dialect.quote)
            )
            cell = f"(?:[ \\t]*|{q}{q})"
            blank = rows.only(suspect).records().str.contains(f"^{cell}(?:{s}{cell})*$")
            suspect[suspect] = blank.to_numpy()
            rows = rows.only(~suspect)
        return rows


def _spans(rows: Fields) -> list[tuple[int, int]]:
    return list(zip(rows.starts.tolist(), rows.ends.tolist(), strict=True))


def _last_records(rows: Fields, count: int) -> list[tuple[int, bytes]]:
    spans = zip(rows.starts[-count:].tolist(), rows.ends[-count:].tolist(), strict=True)
    records = [(start, rows.block.data[start:end]) for start, end in spans]
    return sorted(records + rows.block.strays[-count:])[-count:]


def _stray_quotes(block: Block) -> Rejections:
    first = block.strays[:LISTED_REJECTS]
    lines = block.lines_at(np.array([start for start, _ in first])) if first else []
    reason = "a stray quote (set `quote: null` if quotes are plain text here)"
    listed = [
        Reject(line, reason, shown(text)) for line, (_, text) in zip(lines, first, strict=True)
    ]
    return Rejections(len(block.strays), listed)
