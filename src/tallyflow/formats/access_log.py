"""A web server's log, in the Common or the Combined Log Format.

    client ident user [time] "method path?query protocol" status bytes "referer" "agent"

Whatever follows the agent, as in nginx's usual setting, is ignored.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import Rows, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.escapes import BACKSLASH, ESCAPE, QUOTE, without_escapes
from tallyflow.formats.parser import LINES, Head, Needs, Parser, line_cutter, split_lines
from tallyflow.kernels.codes import SPACE, Mask
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text, padded

DASH, QUESTION_MARK, CLOSING_BRACKET = b"-?]"
PROTOCOL_LENGTHS = (len("HTTP/1.1"), len("HTTP/2"))


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "AccessLogParser":
    return AccessLogParser(dataset.traits.columns, line_cutter(head))


@dataclass(frozen=True)
class AccessLogParser(Parser):
    def parse(self, block: Block) -> "AccessLogBatch":
        return AccessLogBatch(block)


class Cursor:
    """Goes through all lines at once, and notes which of them hold what is expected."""

    def __init__(self, lines: Text) -> None:
        self.rest, self.fits = lines, np.ones(len(lines), np.bool_)

    def up_to(self, byte: int) -> Text:
        """Takes `byte` too, which must come."""
        taken, self.rest = self.rest.partition(byte)
        self.fits &= taken.ends < self.rest.ends
        return taken

    def skip(self, text: bytes) -> None:
        self.fits &= _starts_with(self.rest, text)
        data, starts, ends = self.rest.spans
        self.rest = Text(data, np.minimum(starts + len(text), ends), ends)


class AccessLogBatch(TextBatch):
    def __init__(self, block: Block) -> None:
        super().__init__(block, split_lines(block, LINES))
        lines = self.records.column(self.kept, 0).trimmed()
        if lines.find(BACKSLASH)[1]:  # an escaped quote must end no field
            lines.data = padded(ESCAPE.sub(b"..", self.records.content()))
        self.fields, fits = _split(lines)
        if not fits.all():
            self.drop_blank(~lines.filled())
            self.drop(~fits[self.kept], "not in the Common or Combined Log Format (see pattern)")

    def column(self, name: str, rows: Rows) -> Text:
        cells = (self.fields if name in self.fields else self._request)[name][self.records_of(rows)]
        cells = Text(self.records.data, cells.starts, cells.ends, self.records.holds)
        return without_escapes(cells.emptied(_is_dash(cells)))

    @cached_property
    def _request(self) -> dict[str, Text]:
        """All empty for what is no request, such as TLS spoken to a plain port."""
        method, rest = self.fields["request"].partition(SPACE)
        data, starts, ends = rest.spans
        cuts, protocols = ends, ends
        for length in PROTOCOL_LENGTHS:
            last = np.maximum(ends, starts + length + 1) - length - 1
            found = _starts_with(Text(data, last, ends), b" HTTP/")
            cuts, protocols = np.where(found, last, cuts), np.where(found, last + 1, protocols)
        path, query = Text(data, starts, cuts).partition(QUESTION_MARK)
        protocol, first = Text(data, protocols, ends), data[method.starts]
        odd = ~rest.filled() | (first < ord("A")) | (first > ord("Z"))
        parts = {"method": method, "path": path, "query": query, "protocol": protocol}
        return {name: cells.emptied(odd) for name, cells in parts.items()}


def _split(lines: Text) -> tuple[dict[str, Text], Mask]:
    line, fields = Cursor(lines), {}
    for name in ("client", "ident", "user"):
        fields[name] = line.up_to(SPACE)
    line.skip(b"[")
    fields["time"] = line.up_to(CLOSING_BRACKET)
    line.skip(b' "')
    fields["request"] = line.up_to(QUOTE)
    line.skip(b" ")
    fields["status"] = line.up_to(SPACE)
    fields["bytes"], rest = line.rest.partition(SPACE)
    for name in ("status", "bytes"):
        line.fits &= (Numbers.parse(fields[name], None)[0].places == 0) | _is_dash(fields[name])
    combined = Cursor(rest)
    for name, before in (("referer", b'"'), ("agent", b' "')):
        combined.skip(before)
        fields[name] = combined.up_to(QUOTE)
    return fields, line.fits & (combined.fits | ~rest.filled())


def _starts_with(cells: Text, text: bytes) -> Mask:
    fits: Mask = cells.lengths() >= len(text)
    for place, byte in enumerate(text):
        fits &= cells.data[cells.starts + place] == byte
    return fits


def _is_dash(cells: Text) -> Mask:
    dashes: Mask = (cells.lengths() == 1) & (cells.data[cells.starts] == DASH)
    return dashes
