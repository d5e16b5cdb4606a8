"""Counts the files that are new, grown, renamed, changed and gone since a job's last result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tallyflow.sources.hashing import OF_NOTHING
from tallyflow.sources.input_file import InputFile
from tallyflow.stages.run import Run
from tallyflow.store.contents import Content
from tallyflow.store.records import read_record

CHANGES = ("new", "grown", "renamed", "changed", "gone")
INPUTS = "inputs.json"  # for each dataset, the identity of each file in the job's result


class Input(NamedTuple):
    """Identifies a file by its path, its content and the earlier contents that it starts with."""

    path: str
    identity: str
    begins: Sequence[str] = ()

    @classmethod
    def of(cls, file: InputFile, content: Content | None, is_binary: bool) -> "Input":
        if not content:
            return cls(file.path, file.id)
        identity = content.mark if is_binary else content.hash
        return cls(file.path, identity or file.id, content.begins)


def last_inputs(run: Run, job: str) -> dict[str, dict[str, str]]:
    return read_record(run.workspace.job_state(job) / INPUTS) or {}


def count_changes(before: dict[str, str], now: list[Input]) -> Counter[str]:
    """Match each earlier file, given by path and identity, with at most one present file."""
    counts, unmatched = Counter[str](), dict(before)
    moved = []
    for file in now:
        own = unmatched.get(file.path)
        if own == file.identity:
            del unmatched[file.path]
        elif own in file.begins:
            del unmatched[file.path]
            counts["grown"] += 1
        else:
            moved.append(file)
    paths = defaultdict[str, list[str]](list)
    for path, identity in unmatched.items():
        paths[identity].append(path)
    unknown = []
    for file in moved:
        known = next((one for one in (file.identity, *file.begins[::-1]) if paths[one]), None)
        if known:
            del unmatched[paths[known].pop()]
            counts["renamed" if known == file.identity else "grown"] += 1
        else:
            unknown.append(file)
    for file in unknown:
        own = unmatched.pop(file.path, None)
        counts["new" if own is None else "grown" if own == OF_NOTHING else "changed"] += 1
    counts["gone"] = len(unmatched)
    return counts


def describe_changes(counts: Counter[str]) -> str:
    """Return words such as `2 new, 1 grown`."""
    return ", ".join(f"{counts[name]:,} {name}" for name in CHANGES if counts[name])
