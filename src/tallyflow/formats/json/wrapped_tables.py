"""Finds the table that a lone JSON object wraps: an array of objects, or similar objects by key."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from tallyflow.formats.json.records import EACH_MEMBER
from tallyflow.formats.parser import Head
from tallyflow.wording import setting

TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*")(\s*:)?|[][{}]')
STARTS_WITH_AN_OBJECT = re.compile(rb"\s*\{")
BY_COLUMNS = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{\s*"[0-9]+"\s*:')
FEWEST_NAMED_ROWS = 3  # two may be a record's own, such as home and away


@dataclass
class OpenObject:
    """Holds what has been seen of an object whose end is still to come."""

    start: int
    keys: list[bytes] = field(default_factory=list)
    objects: int = 0  # its members that are objects
    alike: int = 0  # those of them that have most keys in common with the first
    first_keys: set[bytes] = field(default_factory=set)

    def note_object(self, keys: set[bytes]) -> None:
        self.first_keys = self.first_keys or keys
        self.objects += 1
        self.alike += bool(keys) and 2 * len(keys & self.first_keys) >= len(keys | self.first_keys)

    def is_table(self, is_outermost: bool, is_cut: bool) -> bool:
        if self.alike < 2 or 2 * self.alike <= self.objects:
            return False
        has_many = self.objects >= FEWEST_NAMED_ROWS or is_outermost
        has_only_objects = self.objects + is_cut >= len(self.keys)
        return has_only_objects and (has_many or all(re.search(rb"\d", key) for key in self.keys))


def likely_records(head: Head) -> str:
    """Return the `records` path of a table that takes up most of a lone object, or else an empty string."""
    data = head.data
    if not STARTS_WITH_AN_OBJECT.match(data):
        return ""
    opened, sizes = list[OpenObject](), {"": len(data) // 2}
    array_start, array_depth = 0, 0

    def note_table(size: int, *last_step: str) -> None:
        with suppress(ValueError, IndexError):  # the scan names what is not JSON
            sizes[".".join([*(json.loads(outer.keys[-1]) for outer in opened), *last_step])] = size

    def close_array(end: int) -> None:
        if STARTS_WITH_AN_OBJECT.match(data, array_start + 1):
            note_table(end - array_start)

    def close_object(end: int, is_cut: bool = False) -> None:
        closed = opened.pop()
        if closed.is_table(not opened, is_cut):
            note_table(end - closed.start, EACH_MEMBER)
        if opened:
            opened[-1].note_object(set(closed.keys))

    for token in TOKEN.finditer(data):
        if array_depth or token[0] == b"[":
            array_start = array_start if array_depth else token.start()
            array_depth += (token[0] == b"[") - (token[0] == b"]")
            if not array_depth:
                close_array(token.end())
        elif token[2]:
            opened[-1].keys.append(token[1])
        elif token[0] == b"{":
            opened.append(OpenObject(token.start()))
        elif token[0] == b"}":
            close_object(token.end())
            if not opened:
                return "" if data[token.end() :].strip() else max(sizes, key=sizes.__getitem__)
    if array_depth:
        close_array(len(data))
    while opened:
        close_object(len(data), is_cut=True)
    return max(sizes, key=sizes.__getitem__)


def is_by_columns(head: Head, records: str) -> bool:
    """Tell whether the object's members may be a table's columns, each with numbered cells."""
    return records == EACH_MEMBER and bool(BY_COLUMNS.match(head.data))


def why_undecided(head: Head, records: str) -> str:
    """Return the refusal of an object that may be one row, or hold its rows at `records`."""
    held = "objects of one kind" if records.endswith(EACH_MEMBER) else "an array of objects"
    refusal = (
        f"is one object that wraps {held}. If those are its rows, set the dataset's "
        f"{setting('records', records)}; if it is one row, set {setting('records', '.')}."
    )
    if is_by_columns(head, records):
        refusal += ' If they are its columns, as pandas writes them, save it with orient="records".'
    return refusal
