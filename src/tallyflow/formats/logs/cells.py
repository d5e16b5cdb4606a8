"""Splits the requests in a web server's log, and undoes the escapes in its fields."""

import json
import re

import numpy as np

from tallyflow.formats.escapes import BACKSLASH
from tallyflow.formats.logs.cursor import holds, is_dash, starts_with
from tallyflow.kernels.codes import SPACE
from tallyflow.kernels.text import Text

QUESTION_MARK = ord("?")
PROTOCOL_LENGTHS = (len("HTTP/1.1"), len("HTTP/2"))
BYTE_ESCAPE = re.compile(rb'\\(?:(["\\])|x([0-9A-Fa-f]{2}))')
JSON_ESCAPES = re.compile(rb'(?:\\u[0-9A-Fa-f]{4}|\\["\\/bfnrt])+')
CONTROLS = {byte: f"\\x{byte:02x}" for byte in (*range(32), 127)}


def split_request(requests: Text) -> dict[str, Text]:
    """Split each request into its method, path, query and protocol.

    All four are empty for what is no request, such as TLS on a plain port.
    """
    method, rest = requests.partition(SPACE)
    data, starts, ends = rest.spans
    cuts, protocols = ends, ends
    for length in PROTOCOL_LENGTHS:
        last = np.maximum(ends, starts + length + 1) - length - 1
        has_protocol = starts_with(Text(data, last, ends), b" HTTP/")
        cuts, protocols = (
            np.where(has_protocol, last, cuts),
            np.where(has_protocol, last + 1, protocols),
        )
    path, query = Text(data, starts, cuts).partition(QUESTION_MARK)
    protocol, first = Text(data, protocols, ends), data[method.starts]
    odd = ~rest.filled() | (first < ord("A")) | (first > ord("Z"))
    parts = {"method": method, "path": path, "query": query, "protocol": protocol}
    return {name: cells.emptied(odd) for name, cells in parts.items()}


def with_zero_for_dash(sizes: Text) -> Text:
    """Return the sizes of replies, with 0 in place of the dash that Apache writes for it."""
    rows = np.flatnonzero(is_dash(sizes))
    # Packed first, since `replaced` copies the whole buffer.
    return Text.joined([sizes]).replaced(rows, Text.of(["0"])) if len(rows) else sizes


def unescaped(cells: Text, escape: str = "default") -> Text:
    """Undo the server's escapes. Control characters, and bytes that are not UTF-8, stay \\xNN."""
    if escape == "none":
        return cells
    pattern, undo = (JSON_ESCAPES, _of_json) if escape == "json" else (BYTE_ESCAPE, _escaped_byte)
    rows = np.flatnonzero(holds(cells, BACKSLASH))
    plain = (pattern.sub(undo, cell) for cell in cells[rows].to_list())
    return cells.replaced(rows, Text.of(cell.decode(errors="backslashreplace") for cell in plain))


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        return escape[1]
    byte = int(escape[2], 16)
    return escape[0].lower() if byte in CONTROLS else bytes([byte])


def _of_json(escapes: re.Match[bytes]) -> bytes:
    text: str = json.loads(b'"%s"' % escapes[0])
    return text.translate(CONTROLS).encode(errors="backslashreplace")
