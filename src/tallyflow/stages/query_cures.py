"""Respells the settings that a message offers, for the table of a lone query that it speaks of."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tallyflow.config.cures import Speller, respelled
from tallyflow.config.dataset import Dataset
from tallyflow.config.load import overlay
from tallyflow.plan.sql.database import quoted_text

Settings = dict[str, Any]
RESERVED_IN_SQL = ("where", "fetch")


class TableSpeller(NamedTuple):
    """Says how a setting is written for the table that has these files."""

    files: list[str]
    spell: Speller

    def evidence_in(self, text: str) -> int:
        """Return the length of the longest start of one of its paths that the text has; 0 for none."""
        starts = (re.split(r"[*?[]", path.removeprefix("./"))[0].rstrip("/") for path in self.files)
        named = (s for s in starts if re.search(rf"(?<![\w./-]){re.escape(s)}", text))
        return max(map(len, named), default=0)


def respelled_for(tables: list[TableSpeller], otherwise: Speller, message: str) -> str:
    """Respell each line for the table that it names, or else that the lines before it name."""
    lines, spell = [], tables[0].spell if len(tables) == 1 else otherwise
    for line in message.split("\n"):
        evidence = [table.evidence_in(line) for table in tables]
        if max(evidence, default=0):
            is_clear = evidence.count(max(evidence)) == 1
            spell = tables[evidence.index(max(evidence))].spell if is_clear else otherwise
        lines.append(respelled(line, spell))
    return "\n".join(lines)


def as_yaml(key: str, value: Any) -> None:
    """Leave a setting as it is, for a dataset of a config."""


def as_keyword(key: str, value: Any) -> str | None:
    """Spell a setting as an argument of `read`: `skip_rows: 2` becomes `skip_rows=2`."""
    if key not in Dataset.model_fields:
        return None
    return f"read(..., {_keyword(key)}={'...' if value is None else _in_sql(value)})"


def as_call(settings: Settings) -> Speller:
    """Return a speller of the whole `read(...)` for a table that has these settings so far."""

    def spell(key: str, value: Any) -> str | None:
        if key not in Dataset.model_fields or value is None:
            return as_keyword(key, value)
        if isinstance(value, list) and isinstance(earlier := settings.get(key), list | str):
            value = [*([earlier] if isinstance(earlier, str) else earlier), *value]
        options = overlay(settings, {key: value})
        files = options.pop("files")
        keywords = (f"{_keyword(name)}={_in_sql(own)}" for name, own in options.items())
        paths = _in_sql(files) if len(files) > 1 else quoted_text(files[0])
        return f"read({', '.join([paths, *keywords])})"

    return spell


def as_dict_item(key: str, value: Any) -> str | None:
    """Spell a setting for a dataset's dict in Python: `skip_rows: 2` becomes `'skip_rows': 2`."""
    if key not in Dataset.model_fields:
        return None
    return repr(key) if value is None else f"{key!r}: {_in_python(value)}"


def _keyword(key: str) -> str:
    return f'"{key}"' if key in RESERVED_IN_SQL else key


def _spelt(value: Any, quote: Callable[[str], str], truth: Callable[[str], str]) -> str:
    if isinstance(value, Mapping):
        members = (f"{quote(key)}: {_spelt(own, quote, truth)}" for key, own in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):  # whose items must have one type in SQL
        items = (quote(own) if isinstance(own, str) else _spelt(own, quote, truth) for own in value)
        return f"[{', '.join(items)}]"
    if (text := "null" if value is None else str(value)) in ("true", "false", "True", "False"):
        return truth(text)
    return text if re.fullmatch("0|[1-9][0-9]{0,8}", text) else quote(text)


_in_sql = partial(_spelt, quote=quoted_text, truth=str.lower)
_in_python = partial(_spelt, quote=repr, truth=str.capitalize)
