"""Turns JSON documents into lines of one record each, in bounded memory."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.errors import DamagedError, TallyError, nearest
from tallyflow.formats.blocks import LONGEST_LINE
from tallyflow.kernels.codes import (
    DEPTH,
    ENDS,
    IN_AN_ARRAY,
    IN_STRING,
    LF,
    ONE_VALUE,
    SEQUENCE,
    SPLIT_WORDS,
    Bytes,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import buffer, offsets
from tallyflow.wording import setting

READ_SIZE = 1 << 20
LONGEST_KEY = 1 << 16
LISTED_KEYS = 100
NO_SPACE = re.compile(rb"[^ \t\r\n]")
KEY = re.compile(rb'("(?:[^"\\]|\\.)*")\s*:')
START_OF_KEY = re.compile(rb'"(?:[^"\\]|\\.)*(?:\\|"\s*)?')
EACH_MEMBER = "*"  # as the last step of a path
KEY_COLUMN = "record_key"
MEMBER = re.compile(rb'(?m)^[ \t]*("(?:[^"\\\n]|\\.)*")[ \t]*:[ \t]*\{[ \t]*(\}?)')
LINE_END = np.array([LF], np.uint8)


class Documents:
    """Reads JSON documents from a stream, and raises `EOFError` if the last is cut short."""

    def __init__(self, read_into: Callable[[memoryview], int], read_size: int = READ_SIZE) -> None:
        self.read_into, self.read_size = read_into, read_size
        self.data, self.at, self.size, self.ended = buffer(0), 0, 0, False

    def record_lines(self, path: list[str]) -> Iterator[Bytes]:
        """Yield the text of the records at `path` in each document, in pieces."""
        while first := self._peek():
            if first == b"[" and path:  # of pages
                for _ in self._items(b"]"):
                    yield from self._records_at(path, path)
            elif first == b"[" or path:
                yield from self._records_at(path, path)
            elif first == b"{":
                yield from self._sequence()
            else:
                raise self._unexpected("an array or an object")

    def _records_at(self, rest: list[str], path: list[str]) -> Iterator[Bytes]:
        first = self._peek()
        if not rest and first == b"[":
            yield from self._values(b"]")
        elif rest == [EACH_MEMBER] and first == b"{":
            yield from _with_keys_inside(self._values(b"}"))
        elif rest and first == b"{":
            yield from self._records_among_members(rest, path)
        elif first == b"n":  # null, as some servers send for an empty page
            self._skip_value()
        elif not first:
            raise EOFError
        else:
            wanted = "object" if rest == [EACH_MEMBER] else "array"
            cure = "Mend the dataset's `records`."
            if first == b"{":
                members = setting("records", ".".join([*path, EACH_MEMBER]))
                cure = f"If each member of that object is a row, set {members}."
            raise TallyError(f"has no {wanted} at {'.'.join(path)!r}. {cure}")

    def _records_among_members(self, rest: list[str], path: list[str]) -> Iterator[Bytes]:
        keys, has_key = list[str](), False
        for _ in self._items(b"}"):
            key = self._key()
            parts = normalize_name(key).split(".")
            if parts != list(map(normalize_name, rest[: len(parts)])):
                if len(keys) < LISTED_KEYS:
                    keys.append(key)
                self._skip_value()
            elif has_key:
                raise TallyError(f"has the key {key!r} twice in one object. Mend the file.")
            else:
                has_key = True
                yield from self._records_at(rest[len(parts) :], path)
        if not has_key:
            raise TallyError(
                f"has no key {rest[0]!r}, which the dataset's `records` names. {nearest(rest[0], keys)}"
            )

    def _items(self, closing: bytes) -> Iterator[None]:
        """Step into an array or an object, and yield at the start of each of its items."""
        self.at += 1
        while self._peek() != closing:
            yield
            if self._peek() == b",":
                self.at += 1
            elif self._peek() != closing:
                raise self._unexpected(f"a comma or {closing.decode()}")
        self.at += 1

    def _key(self) -> str:
        self._peek()
        while self.size - self.at < LONGEST_KEY and self._read_more():
            pass
        if match := KEY.match(self.data.data, self.at, self.size):
            with suppress(ValueError):
                key, self.at = str(json.loads(match[1])), match.end()
                return key
        if self.ended and START_OF_KEY.fullmatch(self.data.data, self.at, self.size):
            raise EOFError
        raise self._unexpected("a quoted key with its colon")

    def _values(self, closing: bytes) -> Iterator[Bytes]:
        """Yield the items of an array or the members of an object, each as a line."""
        self.at += 1
        if self._peek() != closing:
            yield from self._pieces(IN_AN_ARRAY)
            yield LINE_END
        if self._peek() != closing:
            raise self._unexpected(closing.decode())
        self.at += 1

    def _skip_value(self) -> None:
        for _ in self._pieces(ONE_VALUE):
            pass

    def _pieces(self, goal: int) -> Iterator[Bytes]:
        state = np.zeros(SPLIT_WORDS, np.int64)
        while True:
            start = self.at
            self.at = loops.split_json_values(self.data, start, self.size, goal, state, offsets(0))
            yield self.data[start : self.at]
            if self.at < self.size:
                return
            if not self._read_more():
                raise EOFError

    def _sequence(self) -> Iterator[Bytes]:
        """Yield all that is left, with a line end after each object."""
        state, rest = np.zeros(SPLIT_WORDS, np.int64), buffer(0)[:0]
        while self.at < self.size or self._read_more():
            start, ends = self.at, offsets(self.size - self.at)
            self.at = loops.split_json_values(self.data, start, self.size, SEQUENCE, state, ends)
            if self.at < self.size:
                raise self._unexpected("an object")
            places = ends[: state[ENDS]].astype(np.int64) - start
            lines = np.insert(self.data[start : self.size], places, LF)
            # Spaces after the last object would make an empty line.
            whole = int(places[-1]) + len(places) if len(places) else 0
            yield from (rest, lines[:whole]) if whole else ()
            rest = lines[whole:] if whole else np.concatenate([rest, lines])
            if len(rest) > self.read_size:
                yield rest
                rest = rest[:0]
        if state[DEPTH] or state[IN_STRING]:
            raise EOFError
        if NO_SPACE.search(rest.data):
            yield rest

    def _peek(self) -> bytes:
        """Step over spaces, and return the next byte; nothing at the end."""
        while not (match := NO_SPACE.search(self.data.data, self.at, self.size)):
            self.at = self.size
            if not self._read_more():
                return b""
        self.at = match.start()
        return bytes(match[0])

    def _read_more(self) -> bool:
        if self.ended:
            return False
        kept = self.size - self.at
        data = buffer(kept + self.read_size)
        data[:kept] = self.data[self.at : self.size]
        more = self.read_into(data.data[kept : kept + self.read_size])
        self.data, self.at, self.size, self.ended = data, 0, kept + more, more < self.read_size
        return more > 0

    def _unexpected(self, wanted: str) -> Exception:
        if not self._peek():
            return EOFError()
        excerpt = (
            self.data[self.at : min(self.size, self.at + 30)].tobytes().decode(errors="replace")
        )
        return DamagedError(f"not JSON: {excerpt!r} stands in place of {wanted}. Check its format.")


def _with_keys_inside(members: Iterator[Bytes]) -> Iterator[Bytes]:
    """Turn each line `"k": {"n": 1}` into `{"record_key": "k", "n": 1}`."""

    def with_key(member: re.Match[bytes]) -> bytes:
        return b'{"%s":%s%s' % (KEY_COLUMN.encode(), member[1], member[2] or b",")

    unfinished = b""
    for piece in members:
        text = unfinished + piece.tobytes()
        # A line that is too long is handed on, to be refused.
        end = len(text) if len(unfinished) > LONGEST_LINE else text.rfind(b"\n") + 1
        unfinished = text[end:]
        yield np.frombuffer(MEMBER.sub(with_key, text[:end]), np.uint8)
