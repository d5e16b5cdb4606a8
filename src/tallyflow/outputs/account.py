"""Accounts for every file and line of a job: the summary, files.csv and rejects.csv."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.formats.rules import rules_of
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.rejects import DatasetRejects, rejects_by_dataset
from tallyflow.outputs.tables import write_listing, write_rejects
from tallyflow.scan.block_types import BEFORE_WHERE
from tallyflow.scan.columns import AS_DATES
from tallyflow.scan.marks_in_text import may_be_text
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.manifest import read_manifest
from tallyflow.store.partials import Partial
from tallyflow.values.types import TEXT
from tallyflow.wording import printable

ROW_COUNTS = ("read", "matched", "rejected", "empty", "unkeyed", "skipped")
LISTED_NOTES = 100
FILE_COLUMNS = ["file", "bytes", "rows", "matched", "rejects", "skipped", "state", "detail"]


def account_for(ledgers: list[Ledger], root: Path, folder: Path, read: int) -> dict[str, Any]:
    """Write the two listings, and return the summary's counts, over all the job's datasets."""
    datasets = rejects_by_dataset(ledgers)
    summary = _counts(list(datasets.values()))
    total = summary["files"]["total"]
    summary["files"] |= {"read": min(read, total), "reused": total - min(read, total)}
    file_rows = []
    for rejects in datasets.values():
        ledger = _accounting_ledger(rejects)
        own = _of_the_dataset(ledger, root)
        file_rows += _file_rows(rejects, own)
        summary = _joined(summary, own)
    summary["complete"] &= not summary.get("manifest", {}).get("missing")
    if len(datasets) > 1:
        counts = {name: _counts([rejects]) for name, rejects in datasets.items()}
        summary["datasets"] = {
            name: {key: own[key] for key in ("files", "rows")} for name, own in counts.items()
        }
    listed = chain.from_iterable(rejects.listed() for rejects in datasets.values())
    write_rejects(folder / "rejects.csv", listed)
    write_listing(folder / "files.csv", FILE_COLUMNS, file_rows)
    return summary


def _accounting_ledger(rejects: DatasetRejects) -> Ledger:
    """Return the scan with the most matches, which accounts for all of its dataset but the rejects."""
    return max(
        _matching(rejects), key=lambda ledger: sum(own.counts.matched for own in ledger.good)
    )


def _matching(rejects: DatasetRejects) -> list[Ledger]:
    return [ledger for ledger in rejects.ledgers if ledger.scan.output.accounts_for_rows]


def _entries(rejects: DatasetRejects) -> list[tuple[InputFile, Partial]]:
    """Return the accounting ledger's entries, and another ledger's for the files it has pruned."""
    first = _accounting_ledger(rejects)
    entries, met = list(first.entries), {file.id for file in first.files}
    for ledger in rejects.ledgers if len(met) < len(rejects.opened) else ():
        for file, partial in ledger.entries:
            if file.id not in met:
                matched = partial.counts.matched if ledger.scan.output.accounts_for_rows else 0
                entries.append(
                    (file, replace(partial, counts=replace(partial.counts, matched=matched)))
                )
        met.update(file.id for file in ledger.files)
    return entries


def _joined(one: Any, other: Any) -> Any:
    """Join what two datasets add to the summary."""
    if isinstance(one, dict):
        return one | {
            key: _joined(one[key], new) if key in one else new for key, new in other.items()
        }
    return one + other if isinstance(one, list | int) else other


def _counts(datasets: list[DatasetRejects]) -> dict[str, Any]:
    entries = [entry for rejects in datasets for entry in _entries(rejects)]
    good = [partial for _, partial in entries if not partial.fault]
    damaged = {
        printable(file.path): partial.fault.message for file, partial in entries if partial.fault
    }
    notes = (
        f"{file.path}: {note}" for file, partial in entries for note in partial.states.warnings
    )
    undercounts = (
        f"{path}: the query's uses of it have too many rejects to compare, so there may be more "
        f"than the {rejects.counts[path]:,} that are counted."
        for rejects in datasets
        for path in rejects.undercounted
    )
    scans = (ledger for rejects in datasets for ledger in rejects.ledgers)
    summary: dict[str, Any] = {
        "complete": not damaged,
        "files": {
            "total": sum(len(rejects.opened) for rejects in datasets),
            "damaged": len(damaged),
        },
        "rows": {
            name: sum(getattr(partial.counts, name) for partial in good) for name in ROW_COUNTS
        },
        "shortcut": any(own.counts.prefiltered for ledger in scans for own in ledger.good),
        "damaged": damaged,
        "duplicates": {},
        "missing_values": _added_up(partial.columns.missing for partial in good),
        "unmatched": _added_up(partial.columns.unmatched for partial in good),
        "emptied": _added_up(partial.columns.emptied for partial in good),
        "equal_numbers": {
            n: pair
            for partial in reversed(good)
            for n, pair in partial.columns.equal_numbers.items()
        },
        "notes": list(islice(chain(undercounts, notes), LISTED_NOTES)),
    }
    summary["rows"]["rejected"] = sum(rejects.counts.total() for rejects in datasets)
    if unopened := sum(len(own.ledgers[0].listed) - len(own.opened) for own in datasets):
        summary["files"]["unread" if datasets[0].ledgers[0].is_peek else "pruned"] = unopened
    if kept := sum(bool(file.kept) for own in datasets for file in own.opened):
        summary["files"]["kept"] = kept
    if marks := _marks_in_text([ledger for rejects in datasets for ledger in _matching(rejects)]):
        summary["marks_in_text"] = marks
    if patterns := _date_patterns([ledger for rejects in datasets for ledger in rejects.ledgers]):
        summary["date_patterns"] = patterns
    if summary["shortcut"]:
        summary["note"] = (
            "Only each file's head and the lines that hold the text in `where` were parsed; "
            "rejects are counted among those."
        )
    return summary


def _marks_in_text(ledgers: list[Ledger]) -> dict[str, str]:
    """Return a mark such as NA for each column in which it is a value, given all the files' types."""
    return {
        column: mark
        for ledger in ledgers
        for partial in ledger.good
        for column, mark in partial.columns.marks_in_text.items()
        if may_be_text(ledger.types.get(normalize_name(column), TEXT))
    }


def _date_patterns(ledgers: list[Ledger]) -> dict[str, str]:
    """Return the date pattern of each column whose dates fit only one pattern."""
    return {
        key.removesuffix(BEFORE_WHERE).removesuffix(AS_DATES): column_type.date_patterns[0]
        for ledger in ledgers
        for key, column_type in ledger.types.items()
        if column_type.date_patterns
    }


def _added_up(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for by_name in filter(None, counts):
        total.update(by_name)
    return dict(total)


def _of_the_dataset(ledger: Ledger, root: Path) -> dict[str, Any]:
    dataset, optional = ledger.dataset, set(map(normalize_name, ledger.dataset.optional))
    absent = {c: n for c, n in ledger.absent_columns().items() if normalize_name(c) not in optional}
    summary: dict[str, Any] = {"absent_columns": absent}
    listed = "duplicates" if dataset.duplicate_rule == "count" else "skipped_duplicates"
    summary[listed] = {
        path: duplicate.original for path, duplicate in sorted(ledger.duplicates.items())
    }
    contents = (ledger.stored.content(file) for file in ledger.files if dataset.may_grow)
    summary["waiting"] = [
        printable(content.path) for content in contents if content and content.waiting
    ]
    if dataset.fetch:
        summary["not_on_server"] = Mirror(dataset, root).gaps()
    summary |= rules_of(dataset).summary(dataset, ledger.format_facts())
    if dataset.manifest:
        checksums = dict.fromkeys((file.stored for file in ledger.files), "")
        known = ((file.stored, ledger.stored.checksum(file)) for file in ledger.files)
        checksums |= {path: checksum for path, checksum in known if checksum}
        summary["manifest"] = read_manifest(dataset.manifest, root).compare(checksums)
    return summary


def _file_rows(rejects: DatasetRejects, summary: dict[str, Any]) -> list[list[Any]]:
    manifest = {state: set(paths) for state, paths in summary.get("manifest", {}).items()}
    rows: list[list[Any]] = []
    ledger, opened = _accounting_ledger(rejects), {file.id for file in rejects.opened}
    counted, rejected = {file.path: partial for file, partial in _entries(rejects)}, rejects.counts
    for file in ledger.listed:
        if file.id not in opened:
            rows.append(
                [file.path, file.length, *[None] * 4, "unread" if ledger.is_peek else "pruned", ""]
            )
            continue
        partial, duplicate = counted.get(file.path) or Partial(""), ledger.duplicates.get(file.path)
        signs = {"damaged": partial.fault, "duplicate": duplicate, "kept": file.kept}
        states = [state for state, sign in signs.items() if sign]
        states += [
            state for state in ("altered", "extra") if file.stored in manifest.get(state, ())
        ]
        detail = partial.fault.message if partial.fault else str(duplicate or "")
        if partial.lines.skipped and not detail:
            detail = "skipped: " + " | ".join(partial.lines.skipped)
        counts = (
            partial.counts.read,
            partial.counts.matched,
            rejected[file.path],
            partial.counts.skipped,
        )
        rows.append([file.path, file.length, *counts, " ".join(states) or "ok", detail])
    for state in ("missing", "unread"):
        rows += [
            [name, *[None] * 5, state, "in the manifest"]
            for name in sorted(manifest.get(state, ()))
        ]
    return rows
