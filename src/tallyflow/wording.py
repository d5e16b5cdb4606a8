"""Spells counts, sizes, settings and users' text for messages."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import count

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
BARE_IN_YAML = re.compile(r"\w+(?:[ -]\w+)*")


def printable(text: str) -> str:
    """Return `text` with the undecodable bytes of a file name spelt as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """Return `wanted`, with a number after it if it is taken in any letter case."""
    lowered = set(map(str.lower, taken))
    names = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name.lower() not in lowered)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.{0 if unit == 'B' else 1}f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def listed(items: list[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def setting(key: str, value: object) -> str:
    """Return a setting as a message offers it: `key: value` in YAML, between backticks.

    The command and `tallyflow.sql` find it by that form, and respell it; see `config.cures`.
    """
    return f"`{key}: {yaml_line(value)}`"


def yaml_line(value: object) -> str:
    """Return text, a number, a list or a mapping as YAML on one line, without a backtick."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{yaml_line(k)}: {yaml_line(v)}' for k, v in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(yaml_line, value))}]"
    if isinstance(value, str) and BARE_IN_YAML.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False).replace("`", "\\u0060")
