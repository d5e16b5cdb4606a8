"""Chooses, by the columns that a question names, between a JSON object and the table in it."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.formats.json.records import EACH_MEMBER, KEY_COLUMN
from tallyflow.wording import setting

ONE_ROW = "."
# An object that has its table under such a key is a server's reply, and no row.
KEYS_OF_REPLIES = re.compile(r"(?i)data|docs|entries|features|hits|records|results?|rows|values?")
IDENTIFIER = re.compile(
    r"(?i:(?!request|trace|query|correlation))(.*_)?((?i:id|uuid)|.*[a-z]I[dD])"
)
MOST_NAMED_MEMBERS = 20  # more are no record's own fields
SAMPLED_RECORDS = 1000


class Question(NamedTuple):
    """Holds what a command asks of its files."""

    names: frozenset[str] = frozenset()  # normalized, and up to their first dot
    shows_columns: bool = True  # so that its answer shows what was taken for a row
    has_other_tables: bool = False  # whose columns some names may be

    @classmethod
    def of_columns(cls, columns: Iterable[str]) -> "Question":
        return cls(frozenset(normalize_name(name).partition(".")[0] for name in columns), False)


def chosen_records(path: str, text: bytes, records: str, question: Question) -> str:
    """Return `records`, or "." if only the object as one row answers the question.

    Raise if both readings do. `text` is the file at `path`, as far as one row can reach.
    """
    try:
        around, rows = _keys_and_rows(json.loads(text), records.split("."))
    except (ValueError, LookupError, RecursionError):  # too large for one row, or damaged
        return records
    outer = set(map(normalize_name, around))
    inner = {normalize_name(key) for row in rows if isinstance(row, dict) for key in row}
    if is_keyed := records.endswith(EACH_MEMBER):
        inner.add(KEY_COLUMN)
    if question.names & (inner - outer):
        return records
    if question.names & (outer - inner) and not question.has_other_tables:
        return ONE_ROW
    has_id = not is_keyed and any(map(IDENTIFIER.fullmatch, around))
    if KEYS_OF_REPLIES.fullmatch(records.rpartition(".")[2]) and not has_id:
        return records
    if contested := sorted(question.names & outer):
        raise _undecided(path, records, f"has {contested[0]!r} itself, and wraps further objects")
    has_named_members = records == EACH_MEMBER and len(around) <= MOST_NAMED_MEMBERS
    has_named_members &= not all(re.search(r"\d", key) for key in around)
    if not question.shows_columns and (has_id or outer & inner or has_named_members):
        raise _undecided(path, records, "may be a row, and wraps further objects")
    return records


def _keys_and_rows(value: Any, steps: list[str]) -> tuple[list[str], list[Any]]:
    """Return the keys of the objects on the way to a table, and its first rows."""
    keys = list[str]()
    for step in steps:
        keys += value
        value = list(value.values()) if step == EACH_MEMBER else value[step]
    return keys, value[:SAMPLED_RECORDS]


def _undecided(path: str, records: str, doubt: str) -> TallyError:
    return TallyError(
        f"{path} is one object that {doubt}. If those are its rows, give {setting('records', records)}; "
        f"if it is one row, give {setting('records', ONE_ROW)}."
    )


def describe_choice(path: str, records: str) -> str:
    if records == ONE_ROW:
        return (
            f"{path}: the whole object is read as one row, as with {setting('records', records)}."
        )
    return f"{path}: the rows are the objects inside it, as with {setting('records', records)}."
