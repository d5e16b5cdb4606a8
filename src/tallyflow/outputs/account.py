"""Accounts for every file and line of a job: the summary, files.csv and rejects.csv."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.formats.rules import rules_of
from tallyflow.merge.ledger import Ledger
from tallyflow.outputs.tables import write_listing, write_rejects
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.manifest import read_manifest
from tallyflow.store.partials import Partial
from tallyflow.wording import printable

ROW_COUNTS = ("read", "matched", "rejected", "empty", "unkeyed", "skipped")
LISTED_NOTES = 100
FILE_COLUMNS = ["file", "bytes", "rows", "matched", "rejects", "skipped", "state", "detail"]


def account_for(ledgers: list[Ledger], root: Path, folder: Path, read: int) -> dict[str, Any]:
    """Write the two listings, and return the summary's counts, over all the job's datasets."""
    by_dataset: dict[str, Ledger] = {}
    for ledger in sorted(ledgers, key=_weight, reverse=True):
        by_dataset.setdefault(ledger.scan.dataset, ledger)
    by_dataset = {each.scan.dataset: by_dataset[each.scan.dataset] for each in ledgers}
    summary = _counts(list(by_dataset.values()))
    total = summary["files"]["total"]
    summary["files"] |= {"read": min(read, total), "reused": total - min(read, total)}
    file_rows = []
    for ledger in by_dataset.values():
        own = _of_the_dataset(ledger, root)
        file_rows += _file_rows(ledger, own)
        summary = _joined(summary, own)
    summary["complete"] &= not summary.get("manifest", {}).get("missing")
    if len(by_dataset) > 1:
        counts = {name: _counts([each]) for name, each in by_dataset.items()}
        summary["datasets"] = {
            n: {k: each[k] for k in ("files", "rows")} for n, each in counts.items()
        }
    write_rejects(
        folder / "rejects.csv", (r for each in by_dataset.values() for r in each.rejects())
    )
    write_listing(folder / "files.csv", FILE_COLUMNS, file_rows)
    return summary


def _weight(ledger: Ledger) -> tuple[int, int]:
    """Of a dataset's scans, the one with the most rejects, and then matches, accounts for it."""
    counts = [each.counts for each in ledger.good]
    return sum(each.rejected for each in counts), sum(each.matched for each in counts)


def _joined(one: Any, other: Any) -> Any:
    """Join what two datasets add to the summary."""
    if isinstance(one, dict):
        return one | {
            key: _joined(one[key], new) if key in one else new for key, new in other.items()
        }
    return one + other if isinstance(one, list | int) else other


def _counts(ledgers: list[Ledger]) -> dict[str, Any]:
    entries = [entry for each in ledgers for entry in each.entries]
    good = [partial for each in ledgers for partial in each.good]
    damaged = {printable(file.path): each.fault.message for file, each in entries if each.fault}
    notes = (f"{file.path}: {note}" for file, each in entries for note in each.states.warnings)
    summary: dict[str, Any] = {
        "complete": not damaged,
        "files": {"total": sum(len(each.files) for each in ledgers), "damaged": len(damaged)},
        "rows": {name: sum(getattr(each.counts, name) for each in good) for name in ROW_COUNTS},
        "shortcut": any(each.counts.prefiltered for each in good),
        "damaged": damaged,
        "duplicates": {},
        "missing_values": _added_up(each.columns.missing for each in good),
        "unmatched": _added_up(each.columns.unmatched for each in good),
        "emptied": _added_up(each.columns.emptied for each in good),
        "equal_numbers": {
            n: pair for each in reversed(good) for n, pair in each.columns.equal_numbers.items()
        },
        "notes": list(islice(notes, LISTED_NOTES)),
    }
    if summary["shortcut"]:
        summary["note"] = (
            "Only each file's head and the lines that hold the text in `where` were parsed; "
            "rejects are counted among those."
        )
    return summary


def _added_up(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in filter(None, counts):
        total.update(each)
    return dict(total)


def _of_the_dataset(ledger: Ledger, root: Path) -> dict[str, Any]:
    dataset, optional = ledger.dataset, set(map(normalize_name, ledger.dataset.optional))
    absent = {c: n for c, n in ledger.absent_columns().items() if normalize_name(c) not in optional}
    found: dict[str, Any] = {"absent_columns": absent}
    listed = "duplicates" if dataset.duplicate_rule == "count" else "skipped_duplicates"
    found[listed] = {path: each.original for path, each in sorted(ledger.duplicates.items())}
    contents = (ledger.stored.content(file) for file in ledger.files if dataset.may_grow)
    found["waiting"] = [printable(each.path) for each in contents if each and each.waiting]
    if dataset.fetch:
        found["not_on_server"] = Mirror(dataset, root).gaps()
    found |= rules_of(dataset).summary(dataset, ledger.format_facts())
    if dataset.manifest:
        checksums = dict.fromkeys((file.stored for file in ledger.files), "")
        known = ((file.stored, ledger.stored.checksum(file)) for file in ledger.files)
        checksums |= {path: checksum for path, checksum in known if checksum}
        found["manifest"] = read_manifest(dataset.manifest, root).compare(checksums)
    return found


def _file_rows(ledger: Ledger, summary: dict[str, Any]) -> list[list[Any]]:
    manifest = {state: set(paths) for state, paths in summary.get("manifest", {}).items()}
    rows: list[list[Any]] = []
    counted = {file.path: partial for file, partial in ledger.entries}
    for file in ledger.files:
        partial, duplicate = counted.get(file.path) or Partial(""), ledger.duplicates.get(file.path)
        states = ["damaged"] * bool(partial.fault) + ["duplicate"] * bool(duplicate)
        states += [
            state for state in ("altered", "extra") if file.stored in manifest.get(state, ())
        ]
        detail = partial.fault.message if partial.fault else str(duplicate or "")
        if partial.lines.skipped and not detail:
            detail = "skipped: " + " | ".join(partial.lines.skipped)
        counts = [
            getattr(partial.counts, name) for name in ("read", "matched", "rejected", "skipped")
        ]
        rows.append([file.path, file.length, *counts, " ".join(states) or "ok", detail])
    for state in ("missing", "unread"):
        rows += [
            [name, *[None] * 5, state, "in the manifest"]
            for name in sorted(manifest.get(state, ()))
        ]
    return rows
