"""Splits lines into the fields of a `log_format`.

Nearly all fields end at the first character of the fixed text after them. A line for which that
fails, such as one with a space in its user's name, gets a second try by a regular expression.
Where dashes part the fields, all lines take that way, since a dash may also be a value or in one.
"""

import numpy as np

from tallyflow.config.log_layout import LogField, LogLayout
from tallyflow.formats.escapes import BACKSLASH, ESCAPE, QUOTE
from tallyflow.formats.logs.cursor import Cursor, holds, is_count, starts_with
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text, padded

COMMA, OPENING_BRACKET = b",["
LIST = r"(?:[^ ]*[^ ,](?:(?:, | : )[^ ]*[^ ,])*)?"
TEXT_CHARACTER = r'(?:[^"\\\t]|\\.)'
# Within one field, these show that a line has lost its end and runs into the next.
ANOTHER_LINE = r"(?:^| )- -(?: |$)|\[[0-9]{2}/[A-Z][a-z]{2}/[0-9]{4}:[0-9]{2}"


class LogFields:
    """Holds the fields of some lines, still escaped. They mean nothing for a line that does not fit."""

    def __init__(self, lines: Text, layout: LogLayout) -> None:
        self.lines, self.layout = lines, layout
        self.ambiguous: Mask = np.zeros(len(lines), np.bool_)  # they fit in two ways
        if layout.is_parted_by_dashes:
            self._usual, self.fits = [lines] * len(layout.fields), np.zeros(len(lines), np.bool_)
        else:
            self._usual, self.fits = _split_at_stops(_with_escapes_hidden(lines, layout), layout)
        self._unusual_rows = np.flatnonzero(~self.fits & lines.filled())
        self._unusual: list[Text] = []
        if len(self._unusual_rows):
            self._unusual, fits = _split_by_regex(lines[self._unusual_rows], layout)
            self.fits[self._unusual_rows] = fits
            if any(field.shape == "dashed" for field in layout.fields):
                self._note_other_splits()

    def _note_other_splits(self) -> None:
        """Mark as ambiguous the lines whose values before a dash can be cut in more than one way."""
        longest, _ = _split_by_regex(self.lines[self._unusual_rows], self.layout, is_greedy=True)
        for field, short, long in zip(self.layout.fields, self._unusual, longest, strict=True):
            if field.stop == "-":
                self.ambiguous[self._unusual_rows] |= short.lengths() != long.lengths()

    def __getitem__(self, number: int) -> Text:
        usual = self._usual[number]
        cells = Text(self.lines.data, usual.starts, usual.ends, self.lines.content_flags)
        return cells.replaced(self._unusual_rows, self._unusual[number]) if self._unusual else cells


def is_whole_line(line: bytes, layout: LogLayout) -> bool:
    """Tell whether a line has all its fields, so that at most the last of them is unfinished."""
    fields = LogFields(Text.of([line.decode("utf-8-sig", "backslashreplace")]), layout)
    has_last_field = layout.fields[-1].after or fields[-1].filled()[0]
    return bool(fields.fits[0] and has_last_field)


def _with_escapes_hidden(lines: Text, layout: LogLayout) -> Text:
    """Return the lines with dots for their escaped quotes, which must end no field."""
    if layout.escape == "none" or not lines.find(BACKSLASH)[1]:
        return lines
    content = lines.data[: int(lines.ends.max())].tobytes()
    return Text(padded(ESCAPE.sub(b"..", content)), lines.starts, lines.ends)


def _split_at_stops(lines: Text, layout: LogLayout) -> tuple[list[Text], Mask]:
    line, fields = Cursor(lines), []
    line.skip(layout.start.encode())
    for field in layout.fields:
        cells = _next_field(line, field) if field.after else _last_field(line, field)
        if field.shape == "count":
            line.fits &= is_count(cells)
        elif field.shape == "time":
            line.fits &= ~holds(cells, OPENING_BRACKET)
        elif field.shape == "list":
            ends_in_comma = cells.filled() & (cells.data[np.maximum(cells.ends, 1) - 1] == COMMA)
            line.fits &= ~(ends_in_comma | starts_with(line.rest, b": "))
        fields.append(cells)
    return fields, line.fits & ~line.rest.trimmed().filled()


def _next_field(line: Cursor, field: LogField) -> Text:
    starts, after = line.rest.starts, field.after.encode()
    for _ in range(field.inner_stops):
        part = line.up_to(after[0])
        line.fits &= part.filled()  # or a space pads a number, as in "Mar  1"
    last_part = line.up_to(after[0])
    line.skip(after[1:])
    return Text(last_part.data, starts, last_part.ends)


def _last_field(line: Cursor, field: LogField) -> Text:
    cells = line.rest
    if field.shape == "text":
        line.fits &= ~(holds(cells, QUOTE) | holds(cells, OPENING_BRACKET))
        line.fits &= field.stop == " " or ~holds(cells, ord(field.stop))
    else:
        line.fits &= cells.count(ord(field.stop)) == field.inner_stops
    line.rest = Text(cells.data, cells.ends, cells.ends)
    return cells


def _split_by_regex(
    lines: Text, layout: LogLayout, is_greedy: bool = False
) -> tuple[list[Text], Mask]:
    """Split by one regular expression, whose time is linear in a line's length whatever the format is."""
    from tallyflow.values.regexes import Captures, has_match

    parts = (
        f"({_regex(field, layout.escape, is_greedy)}){_literal(field.after)}"
        for field in layout.fields
    )
    regex = rf"^{_literal(layout.start)}{''.join(parts)}\s*$"
    captures = Captures(lines, regex)
    fields, fits = list(map(captures.text, captures.names)), ~captures.nothing_captured()
    for field, cells in zip(layout.fields, fields, strict=True):
        if field.shape in ("text", "dashed"):
            fits &= ~has_match(cells, ANOTHER_LINE)
    return fields, fits


def _regex(field: LogField, escape: str, is_greedy: bool) -> str:
    stop = _literal(field.stop)
    if field.shape == "count":
        return "[0-9]+|-"
    if field.shape == "list":
        return LIST
    if field.shape == "time":
        return _time_regex(field)
    if field.shape == "dashless":
        return "-|" + ('[^-"]*' if field.stop == "-" else rf"(?:, |[^-{stop}])*")
    if field.shape == "dashed":
        character = "." if escape == "none" else TEXT_CHARACTER
        value = rf'-|(?:[^-"\\]|\\.){character}*' + ("" if is_greedy else "?")
        return value + '|""' if escape == "default" else value + "|"  # others leave no dash
    if escape == "none":
        return ".*?" if field.shape == "text" or field.stop == '"' else f"[^{stop}]*"
    if field.shape == "text":  # Apache writes an empty user name as ""
        return f"{TEXT_CHARACTER}*?" + ('|""' if field.variable == "remote_user" else "")
    return r'(?:[^"\\]|\\.)*' if field.stop == '"' else f"[^{stop}]*"


def _time_regex(field: LogField) -> str:
    if field.stop == " ":  # a space may also pad a number
        return rf" ?[^ \[]+(?: +[^ \[]+){{{field.inner_stops}}}"
    stops = _literal("+-" if field.stop == "-" else field.stop)
    return rf"[^{stops}\[]*(?:[{stops}][^{stops}\[]*){{{field.inner_stops}}}"


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
