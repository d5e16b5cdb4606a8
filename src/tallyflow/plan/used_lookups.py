"""Tells whether a scan may use a lookup, so that editing one reruns no job that has no use for it."""

from collections.abc import Collection
from io import TextIOWrapper
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.lookup import Lookup
from tallyflow.sources import signatures

HEAD_BYTES = 1 << 17


def may_offer(lookup: Lookup, names: Collection[str], root: Path) -> bool:
    """Tell whether one of the normalized names stands in the table's head. Planning loads no reader."""
    if lookup.columns:
        return any(normalize_name(name) in names for name in lookup.columns)
    wanted = set(names) - set(map(normalize_name, lookup.on.values()))
    try:
        with (root / lookup.file).open("rb") as raw, TextIOWrapper(raw, lookup.encoding) as file:
            start = raw.peek(signatures.HEAD_SIZE)
            if signatures.compression_of(start) or signatures.is_workbook_content(start):
                return True
            head = normalize_name(file.read(HEAD_BYTES)).replace('"', "")
    except (OSError, ValueError, LookupError):  # its reader will name the fault
        return True
    return any(name.replace('"', "") in head for name in wanted)
