"""Indexes a block of JSON lines, so that any key can be read as a column."""

import json
from functools import cached_property, lru_cache

import numpy as np

from tallyflow.kernels.codes import (
    KEY_LENGTH,
    KEY_START,
    PARENT,
    PATH_WORDS,
    Bytes,
    Integers,
    Offsets,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.recycling import recycled
from tallyflow.kernels.text import Text, buffer, offsets

MAX_JSON_DEPTH = 200
SLOTS = 1 << 14
SMALLEST_MEMBER, SMALLEST_ITEM = 3, 2  # bytes: {} and a line end; a digit and a comma
BACKSLASH, BRACKET = b"\\["
ESCAPES = np.zeros(256, np.uint8)  # what each byte stands for after a backslash
ESCAPES[list(b'"\\/bfnrtu')] = list(b'"\\/\b\f\n\r\tu')


class Members:
    """Holds the path and span of every value in a block. `loops.json_lines` has the layout."""

    def __init__(self, lines: Text, with_items: bool = False) -> None:
        """Index lines that lie end to end, each with its LF. `with_items` also indexes the items of arrays."""
        whole = Text(lines.data, lines.starts[:1], lines.ends[-1:])
        self.data, self.content_flags, self.whole = lines.data, lines.content_flags, whole
        most = int(whole.lengths().sum()) // (SMALLEST_ITEM if with_items else SMALLEST_MEMBER) + 2
        self.firsts, self.states = offsets(len(lines) + 1), np.empty(len(lines), np.uint8)
        self.paths_of, self.starts, self.ends = recycled(12 * most).view(np.uint32).reshape(3, most)
        # Types must not depend on where a block ends, so their table of paths is never full.
        slots = np.zeros(2 << most.bit_length() if with_items else SLOTS, np.uint32)
        paths = recycled(8 * PATH_WORDS * most).view(np.int64).reshape(most, PATH_WORDS)
        stack = np.empty(MAX_JSON_DEPTH, np.int64)
        work = ESCAPES, slots, paths.ravel(), stack
        count = loops.index_json(
            self.data, lines.starts, with_items, *work, *self._members, self.states
        )
        self._paths = paths[:count]
        self._paths[0] = 0

    @cached_property
    def has_escapes(self) -> bool:
        return bool(self.whole.find(BACKSLASH)[1])

    @cached_property
    def may_have_arrays(self) -> bool:
        return bool(self.whole.find(BRACKET)[1])

    @property
    def parents(self) -> Integers:
        """Return the path of the object or array in which each path lies."""
        return self._paths[:, PARENT]

    def key(self, path: int) -> str:
        """Return the last key of a path that is no array's item."""
        start, length = self._paths[path, KEY_START : KEY_LENGTH + 1].tolist()
        return _unquoted(self.data[start : start + length].tobytes())

    @cached_property
    def names(self) -> list[str]:
        """Return the name of each path, with dots between its keys."""
        names = [""]
        for parent, start, length in self._paths[1:, : KEY_LENGTH + 1].tolist():
            key = _unquoted(self.data[start : start + length].tobytes())
            names.append(f"{names[parent]}.{key}" if parent else key)
        return names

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
        strings = np.zeros(len(lines), np.bool_)
        spans = offsets(len(lines)), offsets(len(lines))
        marks = strings.view(np.uint8)
        tie = loops.pick_members(self.data, *self._members, lines, ranks, *spans, marks)
        cells = Text(self.data, *spans, self.content_flags, strings)
        if tie >= 0:
            return cells, tie
        if not self.has_escapes:
            return cells, None
        data = buffer(int(cells.lengths().sum()))
        size = loops.unescape_json(*cells.spans, ESCAPES, data)
        return Text(data, *spans, loops.inspect_text(data, size), strings), None


@lru_cache(maxsize=1 << 12)
def _unquoted(key: bytes) -> str:
    text: str = json.loads(key)
    return text.encode(errors="backslashreplace").decode()
