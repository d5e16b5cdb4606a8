"""Accounts for every file and line of a job: the summary, files.csv and rejects.csv."""

from collections import Counter
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.stamps import HOUR, hours_in_name
from tallyflow.merge.ledger import Ledger
from tallyflow.outputs.tables import write_listing, write_rejects
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.manifest import read_manifest
from tallyflow.wording import printable

FILE_COLUMNS = ["file", "bytes", "rows", "matched", "rejects", "skipped", "state", "detail"]


def account_for(ledger: Ledger | None, root: Path, folder: Path, read: int) -> dict[str, Any]:
    """Write the two listings, and give the summary's counts. An sql job has no ledger."""
    entries = ledger.entries if ledger else []
    good = [partial for _, partial in entries if not partial.fault]
    read = min(read, len(entries))
    damaged = {printable(file.path): partial.fault for file, partial in entries if partial.fault}
    summary: dict[str, Any] = {
        "complete": not damaged,
        "files": {
            "total": len(entries),
            "read": read,
            "reused": len(entries) - read,
            "damaged": len(damaged),
        },
        "rows": {
            count: sum(getattr(partial, count) for partial in good)
            for count in ("read", "matched", "rejected", "empty", "unkeyed")
        },
        "shortcut": any(partial.shortcut for partial in good),
        "damaged": damaged,
        "duplicates": _duplicates(ledger) if ledger else {},
    }
    summary["rows"]["skipped"] = sum(partial.skipped_lines for partial in good)
    summary["missing_values"] = dict(
        sum((Counter(each.missing) for each in good if each.missing), Counter[str]())
    )
    summary["unmatched"] = dict(
        sum((Counter(each.unmatched) for each in good if each.unmatched), Counter[str]())
    )
    summary["notes"] = [f"{file.path}: {note}" for file, p in entries for note in p.notes][:100]
    if summary["shortcut"]:
        summary["note"] = (
            "Only each file's head and the lines that hold the text in `where` were parsed; "
            "rejects are counted among those."
        )
    if ledger:
        dataset = ledger.dataset
        optional, absent = set(map(normalize_name, dataset.optional)), ledger.absent_columns()
        summary["absent_columns"] = {
            c: n for c, n in absent.items() if normalize_name(c) not in optional
        }
        if dataset.fetch:
            summary["not_on_server"] = Mirror(dataset, root).gaps()
        if dataset.traits.hourly:
            summary["hours"] = _hours(ledger, dataset)
        if dataset.manifest:
            found = dict.fromkeys((file.stored for file, _ in entries), "")
            found |= {file.stored: each.checksum for file, each in entries if each.checksum}
            summary["manifest"] = read_manifest(dataset.manifest, root).compare(found)
            summary["complete"] &= not summary["manifest"]["missing"]
    write_rejects(folder / "rejects.csv", ledger.rejects() if ledger else [])
    write_listing(folder / "files.csv", FILE_COLUMNS, _file_rows(ledger, summary) if ledger else [])
    return summary


def _duplicates(ledger: Ledger) -> dict[str, str]:
    """Each file that repeats the content of an earlier one, with that one."""
    first: dict[str, str] = {}
    pairs = (
        (file.path, first.setdefault(partial.content, file.path))
        for file, partial in ledger.entries
        if partial.content and partial.read
    )
    return {path: original for path, original in pairs if path != original}


def _hours(ledger: Ledger, dataset: Dataset) -> dict[str, Any]:
    traits = dataset.traits
    # A map command parses no row, so only the names tell its hours.
    known = (
        partial.hours or hours_in_name(file.path, traits.hours_in_file, traits.shift(dataset.stamp))
        for file, partial in ledger.entries
        if not partial.fault
    )
    spans = [(hours[0], hours[1] + HOUR) for hours in known if hours]
    covered = coverage.joined(spans)
    edges = []
    if (fetch := dataset.fetch) and fetch.start and traits.hours_in_file:
        first, beyond = int(fetch.first_hour.timestamp()), int(fetch.last_hour.timestamp()) + HOUR
        edges = [(first, first), (beyond, beyond)]
    missing = (hour for gap in coverage.gaps(sorted(covered + edges)) for hour in range(*gap, HOUR))
    hours = {"covered": coverage.written(covered), "missing": list(map(coverage.iso, missing))}
    if traits.hours_in_file:
        files = Counter(hour for span in spans for hour in range(*span, HOUR))
        hours["doubled"] = [coverage.iso(hour) for hour in sorted(files) if files[hour] > 1]
    return hours


def _file_rows(ledger: Ledger, summary: dict[str, Any]) -> list[list[Any]]:
    manifest = {state: set(paths) for state, paths in summary.get("manifest", {}).items()}
    rows: list[list[Any]] = []
    for file, partial in ledger.entries:
        original = summary["duplicates"].get(file.path)
        states = ["damaged"] * bool(partial.fault) + ["duplicate"] * bool(original)
        states += [
            state for state in ("altered", "extra") if file.stored in manifest.get(state, ())
        ]
        detail = partial.fault or (f"same as {original}" if original else "")
        if partial.skipped and not detail:
            detail = "skipped: " + " | ".join(partial.skipped)
        counts = [partial.read, partial.matched, partial.rejected, partial.skipped_lines]
        rows.append([file.path, file.length, *counts, " ".join(states) or "ok", detail])
    for state in ("missing", "unread"):
        rows += [
            [name, *[None] * 5, state, "in the manifest"]
            for name in sorted(manifest.get(state, ()))
        ]
    return rows
