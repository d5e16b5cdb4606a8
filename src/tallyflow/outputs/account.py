"""Accounts for every file and line of a job: the summary, files.csv and rejects.csv."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.formats.rules import rules_of
from tallyflow.merge.ledger import Ledger
from tallyflow.outputs.tables import write_listing, write_rejects
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.manifest import read_manifest
from tallyflow.wording import printable

ROW_COUNTS = ("read", "matched", "rejected", "empty", "unkeyed", "skipped")
FILE_COLUMNS = ["file", "bytes", "rows", "matched", "rejects", "skipped", "state", "detail"]


def account_for(ledger: Ledger | None, root: Path, folder: Path, read: int) -> dict[str, Any]:
    """Write the two listings, and return the summary's counts. An sql job has no ledger."""
    entries = ledger.entries if ledger else []
    good = ledger.good if ledger else []
    read = min(read, len(entries))
    damaged = {printable(file.path): each.fault.message for file, each in entries if each.fault}
    summary: dict[str, Any] = {
        "complete": not damaged,
        "files": {
            "total": len(entries),
            "read": read,
            "reused": len(entries) - read,
            "damaged": len(damaged),
        },
        "rows": {name: sum(getattr(each.counts, name) for each in good) for name in ROW_COUNTS},
        "shortcut": any(each.counts.prefiltered for each in good),
        "damaged": damaged,
        "duplicates": _duplicates(ledger) if ledger else {},
        "missing_values": _added_up(each.columns.missing for each in good),
        "unmatched": _added_up(each.columns.unmatched for each in good),
        "emptied": _added_up(each.columns.emptied for each in good),
        "equal_numbers": {
            n: pair for each in reversed(good) for n, pair in each.columns.equal_numbers.items()
        },
        "notes": [f"{file.path}: {note}" for file, p in entries for note in p.states.warnings][
            :100
        ],
    }
    if summary["shortcut"]:
        summary["note"] = (
            "Only each file's head and the lines that hold the text in `where` were parsed; "
            "rejects are counted among those."
        )
    if ledger:
        summary |= _of_the_dataset(ledger, root)
        summary["complete"] &= not summary.get("manifest", {}).get("missing")
    write_rejects(folder / "rejects.csv", ledger.rejects() if ledger else [])
    write_listing(folder / "files.csv", FILE_COLUMNS, _file_rows(ledger, summary) if ledger else [])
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
    if dataset.fetch:
        found["not_on_server"] = Mirror(dataset, root).gaps()
    found |= rules_of(dataset).summary(dataset, ledger.format_facts())
    if dataset.manifest:
        checksums = dict.fromkeys((file.stored for file, _ in ledger.entries), "")
        checksums |= {file.stored: each.checksum for file, each in ledger.entries if each.checksum}
        found["manifest"] = read_manifest(dataset.manifest, root).compare(checksums)
    return found


def _duplicates(ledger: Ledger) -> dict[str, str]:
    """Return each file that repeats the content of an earlier one, with that one."""
    first: dict[str, str] = {}
    pairs = (
        (file.path, first.setdefault(partial.content, file.path))
        for file, partial in ledger.entries
        if partial.content and partial.counts.read
    )
    return {path: original for path, original in pairs if path != original}


def _file_rows(ledger: Ledger, summary: dict[str, Any]) -> list[list[Any]]:
    manifest = {state: set(paths) for state, paths in summary.get("manifest", {}).items()}
    rows: list[list[Any]] = []
    for file, partial in ledger.entries:
        original = summary["duplicates"].get(file.path)
        states = ["damaged"] * bool(partial.fault) + ["duplicate"] * bool(original)
        states += [
            state for state in ("altered", "extra") if file.stored in manifest.get(state, ())
        ]
        detail = (
            partial.fault.message if partial.fault else f"same as {original}" if original else ""
        )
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
