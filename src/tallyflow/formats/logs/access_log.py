"""Reads a web server's log in the Common or the Combined Log Format.

    client ident user [time] "method path?query protocol" status bytes "referer" "agent"

Further fields after the size or the agent are ignored. `access_log_clients` reads the start.
"""

import re
from dataclasses import dataclass

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.escapes import BACKSLASH, ESCAPE, QUOTE
from tallyflow.formats.logs.access_log_clients import split_clients
from tallyflow.formats.logs.cells import split_request, unescaped, with_zero_for_dash
from tallyflow.formats.logs.cursor import Cursor, holds, is_count, is_dash
from tallyflow.formats.logs.cutter import log_cutter
from tallyflow.formats.parser import LINES, Head, Needs, Parser, split_lines
from tallyflow.kernels.codes import LOG_FIELDS, SPACE, Mask, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Records
from tallyflow.kernels.text import Text, offsets
from tallyflow.sources.path_columns import path_columns

OPENING_BRACKET, CLOSING_BRACKET = b"[]"
ANOTHER_REQUEST = re.compile(rb' \[[^][]+\] "[^"]*" (?:[0-9]+|-) ')


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "AccessLogParser":
    columns = dataset.traits.columns
    # Few logs have a virtual host, so it is there on request, unless the path gives one.
    asked_for = "vhost" in map(normalize_name, (*needs.columns, *needs.optional))
    if asked_for and "vhost" not in path_columns(needs.path, dataset.from_path):
        columns = (*columns, "vhost")
    return AccessLogParser(columns, log_cutter(head))


@dataclass(frozen=True)
class AccessLogParser(Parser):
    """Reads the blocks of a log in the Common or the Combined Log Format."""

    def parse(self, block: Block) -> "AccessLogBatch":
        return AccessLogBatch(block)


class AccessLogBatch(TextBatch):
    """Holds the requests in one block of an access log, split into their fields."""

    def __init__(self, block: Block) -> None:
        super().__init__(block, split_lines(block, LINES))
        self.fields, others = split_plain_lines(self.records)
        if len(others):
            self._split_others(others)

    def _split_others(self, records: Offsets) -> None:
        """Split the lines that the kernel has left, and drop those that are no requests."""
        lines = self.records.column(records, 0).trimmed()
        if len(
            escaped := np.flatnonzero(holds(lines, BACKSLASH))
        ):  # an escaped quote must end no field
            lines.data = lines.data.copy()
            for start, line in zip(
                lines.starts[escaped].tolist(), lines[escaped].to_list(), strict=True
            ):
                lines.data.data[start : start + len(line)] = ESCAPE.sub(b"..", line)
        fields, fits = split_any_lines(lines)
        for name, cells in fields.items():
            self.fields[name].starts[records], self.fields[name].ends[records] = (
                cells.starts,
                cells.ends,
            )
        if not fits.all():
            is_blank, is_unfit = np.zeros((2, len(self)), np.bool_)
            is_blank[records], is_unfit[records] = ~lines.filled(), ~fits
            self.drop_blank(is_blank)
            self.drop(
                is_unfit[self.kept], "not in the Common or Combined Log Format (see log_format)"
            )

    def column(self, name: str, rows: RowNumbers) -> Text:
        is_all = rows is None and len(self) == len(self.records)
        cells = self.fields.get(name, self.fields["request"])
        cells = cells if is_all else cells[self.records_of(rows)]
        cells = cells if name in self.fields else split_request(cells)[name]
        cells = Text(self.records.data, cells.starts, cells.ends, self.records.content_flags)
        if name == "bytes":
            return with_zero_for_dash(cells)
        return unescaped(cells.emptied(is_dash(cells)))


def split_plain_lines(records: Records) -> tuple[dict[str, Text], Offsets]:
    """Return the fields of the lines in the plainest form, and the numbers of all other lines."""
    count = len(records)
    spans, others = np.empty((2, len(LOG_FIELDS), count), np.uint32), offsets(count)
    unusual = loops.split_log_lines(
        records.data, records.bounds[: count + 1], spans.ravel(), others
    )
    fields = {name: Text(records.data, *spans[:, n]) for n, name in enumerate(LOG_FIELDS)}
    fields["vhost"] = Text(records.data, *np.zeros((2, count), np.uint32))
    return fields, others[:unusual]


def split_any_lines(lines: Text) -> tuple[dict[str, Text], Mask]:
    """Return the fields of the lines, and which of them have a known form."""
    bracket = _time_bracket(lines)
    before_time = Text(lines.data, lines.starts, np.maximum(bracket, lines.starts + 1) - 1)
    before_time = before_time.emptied(bracket == lines.ends)
    fields, has_client = split_clients(before_time)
    line = Cursor(Text(lines.data, bracket, lines.ends))
    line.skip(b"[")
    fields["time"] = line.up_to(CLOSING_BRACKET)
    line.fits &= has_client & ~holds(fields["time"], OPENING_BRACKET)
    line.skip(b' "')
    fields["request"] = line.up_to(QUOTE)
    line.skip(b" ")
    fields["status"] = line.up_to(SPACE)
    fields["bytes"], rest = line.rest.partition(SPACE)
    for name in ("status", "bytes"):
        line.fits &= is_count(fields[name])
    fields["referer"], fields["agent"], is_whole = _split_rest(rest)
    return fields, line.fits & is_whole


def _time_bracket(lines: Text) -> Offsets:
    """Return the offset of each line's first bracket after a space, or else of the line's end."""
    data, starts, ends = lines.spans
    places, _ = lines.find(OPENING_BRACKET)
    rows = np.flatnonzero(
        (places < ends) & ((places == starts) | (data[places - (places > 0)] != SPACE))
    )
    for row in rows.tolist():  # an IPv6 host, or a user name with a bracket
        space = lines.cell(row).find(b" [")
        places[row] = starts[row] + space + 1 if space >= 0 else ends[row]
    return places


def _split_rest(rest: Text) -> tuple[Text, Text, Mask]:
    """Return the referer and agent in what follows the size, and whether the line is whole."""
    data, starts, ends = rest.spans
    first_quote, _ = rest.find(QUOTE)
    quoted = Cursor(Text(data, first_quote, ends))
    quoted.skip(b'"')
    referer = quoted.up_to(QUOTE)
    # A lone quoted field is what remains of a line that was cut after its referer.
    is_cut = (first_quote == starts) & rest.filled() & ~quoted.rest.filled()
    quoted.skip(b' "')
    agent = quoted.up_to(QUOTE)
    is_combined = quoted.fits & (data[first_quote - (first_quote > 0)] == SPACE)
    is_whole: Mask = is_combined.copy()
    if not is_combined.all():
        is_whole |= (rest.count(QUOTE) % 2 == 0) & ~is_cut
    # A line that lost its end runs into the next one.
    has_more_quotes = ~is_combined | holds(quoted.rest, QUOTE)
    rows = np.flatnonzero(has_more_quotes & rest.filled())
    rows = rows[holds(rest[rows], CLOSING_BRACKET)]
    with_space = Text(data, starts[rows] - 1, ends[rows]).to_list()
    is_whole[rows] &= np.array([not ANOTHER_REQUEST.search(tail) for tail in with_space], np.bool_)
    return referer.emptied(~is_combined), agent.emptied(~is_combined), is_whole
