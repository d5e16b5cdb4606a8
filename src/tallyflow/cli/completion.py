"""Completes paths, tables, columns and keywords at the prompt."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from tallyflow.cli.pipes import is_pipe
from tallyflow.config.base import as_list
from tallyflow.config.load import overlay
from tallyflow.console import escaped
from tallyflow.errors import TallyError
from tallyflow.plan.sql.database import quoted_name, session
from tallyflow.stages.lone_query import LoneQuery
from tallyflow.stages.sniff import first_columns
from tallyflow.store.files import digest

STRING = r"'(?:[^']|'')*'"
QUOTED = re.compile(rf"""{STRING}|"[^"]*"|--[^\n]*|/\*.*?\*/|(['"].*)""", re.DOTALL)
# A query that is being typed does not parse, but its tables do.
TABLE = re.compile(rf"(?i)\b(?:from|join)\s+({STRING}|read\w*\((?:{STRING}|[^'()])*\)|\w+\b(?!\())")
KEYWORDS = """select from where group order by all having limit join using distinct union qualify
    count sum avg min max median read""".split()


def without_quoted(text: str) -> str:
    """Return SQL without its strings, quoted names and comments. An open quote leaves its mark."""
    return QUOTED.sub(lambda quoted: "'" if quoted[1] else " ", text)


class QueryCompleter(Completer):
    """Offers paths within single quotes, and elsewhere the columns of the tables that are named."""

    def __init__(self, config: dict[str, Any], reading: dict[str, Any]) -> None:
        self.config, self.reading = config, reading
        self._earlier_tables: list[str] = []  # for a query whose FROM is yet to come
        self._columns: dict[str, list[str]] = {}  # by the digest of a dataset's settings

    def note_tables(self, query: str) -> None:
        """Remember the tables of a query that was sent. Their files may change before the next."""
        self._earlier_tables, self._columns = TABLE.findall(query) or self._earlier_tables, {}

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        unclosed = next((quoted[1] for quoted in QUOTED.finditer(before) if quoted[1]), "")
        if unclosed.startswith("'"):
            yield from _paths(unclosed[1:], event)
            return
        typed = unclosed or re.split(r"\W", before)[-1]
        tables = TABLE.findall(document.text) or self._earlier_tables
        names = [name for table in tables for name in self._columns_of(table)]
        names += [*self.config.get("datasets", ()), *self.config.get("jobs", ())]
        start = typed.removeprefix('"').casefold()
        for name in dict.fromkeys(names):
            if name.casefold().startswith(start) and escaped(name) == name:
                yield Completion(quoted_name(name) if unclosed else _as_sql(name), -len(typed))
        if typed and not unclosed:
            yield from (
                Completion(word, -len(typed)) for word in KEYWORDS if word.startswith(start)
            )

    def _columns_of(self, table: str) -> list[str]:
        with suppress(TallyError, OSError):  # the query will name the fault
            lone = LoneQuery(f"from {table}", self.config, Path.cwd())
            datasets = {name: overlay(self.reading, own) for name, own in lone.tables.items()}
            for name, settings in (datasets or self.config.get("datasets", {})).items():
                if (datasets or name.lower() == table.lower()) and not any(
                    map(is_pipe, as_list(settings.get("files", [])))
                ):
                    if (key := digest(settings)) not in self._columns:
                        dataset = lone.dataset(name, settings, lambda _: None)
                        self._columns[key] = [*first_columns(dataset), *dataset.get("derive", ())]
                    return self._columns[key]
        return []


def _paths(typed: str, event: CompleteEvent) -> Iterator[Completion]:
    """Yield the ends of the paths that start so: a folder's with its slash, a file's with its quote."""
    for path in PathCompleter(expanduser=True).get_completions(Document(typed), event):
        name = path.display_text
        if escaped(name) == name and (not name.startswith(".") or Path(typed).name.startswith(".")):
            ending = "/" if name.endswith("/") else "'"
            yield Completion(path.text.replace("'", "''") + ending, display=name)


def _as_sql(name: str) -> str:
    """Return a name in quotes if SQL needs them."""
    question = "from duckdb_keywords() where keyword_name = ? and keyword_category <> 'unreserved'"
    is_bare = (
        re.fullmatch(r"[^\W\d]\w*", name)
        and not session().execute(question, [name.lower()]).fetchall()
    )
    return name if is_bare else quoted_name(name)
