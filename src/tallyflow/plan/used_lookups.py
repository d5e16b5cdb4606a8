"""Tells whether a scan may use a lookup, so that editing one reruns no job that has no use for it."""

from collections.abc import Collection
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.lookup import Lookup

HEAD_BYTES = 1 << 17


def may_offer(lookup: Lookup, names: Collection[str], root: Path) -> bool:
    """Tell whether one of the normalized names stands in the table's head. Planning loads no reader."""
    if lookup.columns:
        return any(normalize_name(name) in names for name in lookup.columns)
    wanted = set(names) - set(map(normalize_name, lookup.on.values()))
    try:
        with (root / lookup.file).open(encoding=lookup.encoding) as file:
            head = normalize_name(file.read(HEAD_BYTES)).replace('"', "")
    except (OSError, ValueError, LookupError):  # it may be compressed
        return True
    return any(name.replace('"', "") in head for name in wanted)
