"""Which lookups a job may use, so that editing one reruns no job that has no use for it."""

import re
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob
from tallyflow.config.lookup import Lookup

HEAD_BYTES = 1 << 17


def used_lookups(job: RowJob, dataset: Dataset, root: Path) -> list[Lookup]:
    """Planning loads no reader, so a lookup counts as used if a name stands anywhere in its head."""
    if job.takes_all_columns():
        return dataset.lookup
    names = [*job.named_columns(), *([dataset.time.column] if dataset.time else [])]
    used: list[Lookup] = []
    for lookup in reversed(dataset.lookup):
        words = (w for sql in dataset.derives_for(names).values() for w in re.findall(r"\w+", sql))
        wanted = set(map(normalize_name, [*names, *words])) - set(
            map(normalize_name, lookup.on.values())
        )
        head = _head(root / lookup.file, lookup.encoding)
        if head is None or any(name.replace('"', "") in head for name in wanted):
            used.insert(0, lookup)
            names += lookup.on
    return used


def _head(path: Path, encoding: str) -> str | None:
    """None where it cannot be told, as in a compressed file."""
    try:
        with path.open(encoding=encoding) as file:
            return normalize_name(file.read(HEAD_BYTES)).replace('"', "")
    except (OSError, ValueError, LookupError):
        return None
