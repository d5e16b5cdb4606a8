"""Indexes a block of JSON lines, so that any key can be read as a column."""

import json
from functools import lru_cache

import numpy as np

from tallyflow.kernels.codes import KEY_LENGTH, PATH_WORDS, Bytes, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Records
from tallyflow.kernels.text import Text, buffer, offsets

MAX_JSON_DEPTH = 200
SLOTS = 1 << 14
SMALLEST_MEMBER = 3  # bytes: {} and a line end
BACKSLASH = ord("\\")
ESCAPES = np.zeros(256, np.uint8)  # what each byte stands for after a backslash
ESCAPES[list(b'"\\/bfnrtu')] = list(b'"\\/\b\f\n\r\tu')


class Members:
    """Holds the path and span of every value in a block. `loops.json_lines` has the layout."""

    def __init__(self, lines: Records) -> None:
        self.data, self.content_flags, most = (
            lines.data,
            lines.content_flags,
            lines.size // SMALLEST_MEMBER + 2,
        )
        self.firsts, self.states = offsets(len(lines) + 1), np.empty(len(lines), np.uint8)
        self.paths_of, self.starts, self.ends = np.empty((3, most), np.uint32)
        slots = np.zeros(SLOTS, np.uint32)
        paths, stack = np.empty((most, PATH_WORDS), np.int64), np.empty(MAX_JSON_DEPTH, np.int64)
        work = ESCAPES, slots, paths.ravel(), stack
        starts = lines.bounds[: len(lines)]
        count = loops.index_json(self.data, starts, *work, *self._members, self.states)
        self.has_escapes = bool(
            Text(self.data, starts[:1], lines.bounds[len(lines) :][:1]).find(BACKSLASH)[1]
        )
        self.parents, self.names = [0], [""]  # of each path, with dots between its keys
        for parent, start, length in paths[1:count, : KEY_LENGTH + 1].tolist():
            key = _unquoted(self.data[start : start + length].tobytes())
            self.names.append(f"{self.names[parent]}.{key}" if parent else key)
            self.parents.append(parent)

    @property
    def _members(self) -> tuple[Offsets, Offsets, Offsets, Offsets]:
        return self.firsts, self.paths_of, self.starts, self.ends

    def used_paths(self, but_for: bytes = b"") -> list[int]:
        """Return the paths that have a value in a valid line.

        Values that start with one of the bytes `but_for` do not count.
        """
        count = self.firsts[-1]
        chosen = ~np.isin(self.data[self.starts[:count]], list(but_for)) if but_for else slice(None)
        return [path for path in np.unique(self.paths_of[:count][chosen]).tolist() if path]

    def column(self, lines: Offsets, ranks: Bytes) -> tuple[Text, int | None]:
        """Return each line's value whose path ranks highest, and the first row with a tie, if any."""
        cells = Text(self.data, offsets(len(lines)), offsets(len(lines)), self.content_flags)
        tie = loops.pick_members(self.data, *self._members, lines, ranks, cells.starts, cells.ends)
        if tie >= 0:
            return cells, tie
        if not self.has_escapes:
            return cells, None
        data = buffer(int(cells.lengths().sum()))
        size = loops.unescape_json(*cells.spans, ESCAPES, data)
        return Text(data, cells.starts, cells.ends, loops.inspect_text(data, size)), None


@lru_cache(maxsize=1 << 12)
def _unquoted(key: bytes) -> str:
    text: str = json.loads(key)
    return text.encode(errors="backslashreplace").decode()
