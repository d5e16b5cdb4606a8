"""Judges a ledger: names every fault of its files that the settings do not allow."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.base import Job
from tallyflow.errors import SET_ENCODING, shorten
from tallyflow.formats.rules import TimeNeeds, rules_of
from tallyflow.merge.ledger import Ledger, Relation
from tallyflow.merge.rejects import DatasetRejects
from tallyflow.plan.row_scans import users_of_the_hour
from tallyflow.sources.lookalike_names import describe_two_forms, in_two_forms
from tallyflow.store.partials import NotedLines, Reject
from tallyflow.values.resemblance import Resemblance
from tallyflow.wording import counted, listed, setting

SHOWN_REJECTS = 5
SHOWN_FILES = 10


def faults_of(ledger: Ledger, job: Job, hour_users: list[str]) -> list[str]:
    """Return a message for each fault of the ledger. Rejects are left to `too_many_rejects`."""
    of_the_job = [
        *islice(_faults_of_the_format(ledger, job, hour_users), SHOWN_FILES),
        *_unknown_columns(ledger),
    ]
    if ledger.scan.output.accounts_for_rows:
        of_the_job += _two_currencies(ledger)
        of_the_job += _two_decimal_marks(ledger)
        of_the_job += _misleading_orders(ledger)
    return [
        *_faulty_files(ledger),
        *_encoding_scope(ledger),
        *(f"{ledger.scan.dataset}: {warning}" for warning in _duplicates(ledger)),
        *(f"{ledger.name}: {warning}" for warning in of_the_job),
    ]


def _faulty_files(ledger: Ledger) -> Iterator[str]:
    skip = ledger.dataset.on_damaged == "skip"
    fatal = [
        (f.path, p.fault) for f, p in ledger.entries if p.fault and not (skip and p.fault.damaged)
    ]
    # Damage is named by dataset, so that jobs which share it report it in the same words, once.
    yield from _each_fault_once(
        [
            (ledger.scan.dataset if fault.damaged else ledger.name, path, fault.message)
            for path, fault in fatal
        ]
    )
    if any(fault.damaged for _, fault in fatal):
        yield "To leave damaged files out, set the dataset's `on_damaged: skip`."


def _duplicates(ledger: Ledger) -> Iterator[str]:
    dataset, duplicates = ledger.dataset, sorted(ledger.duplicates.items())
    overlaps = [(path, twin) for path, twin in duplicates if twin.relation is Relation.OVERLAP]
    if overlaps:
        yield from (
            f"{path} has {duplicate}, and each has rows that the other lacks. Leave one out with "
            "`exclude`, or set the dataset's `duplicates: count` if they are to be added."
            for path, duplicate in overlaps[:SHOWN_FILES]
        )
    elif duplicates and dataset.duplicate_rule == "fail":
        yield from (f"{path} has {duplicate}." for path, duplicate in duplicates[:SHOWN_FILES])
        yield (
            f"the rows of {counted(len(duplicates), 'file')} would count twice. Leave duplicates out with "
            "`exclude`, or set the dataset's `duplicates: skip` to count their rows once, or "
            "`duplicates: count` if they are to be added."
        )
    # Two forms of one file that differ are two versions of it, unless it is a rotated log.
    has_rows = ledger.scan.output.is_repeatable
    if dataset.duplicate_rule == "skip" and not (dataset.may_grow and has_rows):
        pairs = in_two_forms([file for file, _ in ledger.entries])
        yield from (describe_two_forms(*pair) for pair in islice(pairs, 1))


def _encoding_scope(ledger: Ledger) -> Iterator[str]:
    """Say that `encoding` is no cure for some files alone."""
    wrong = [
        file.path
        for file, partial in ledger.entries
        if partial.fault and SET_ENCODING in partial.fault.message
    ]
    if wrong and ledger.good and ledger.dataset.on_damaged != "skip":
        needs = "needs" if len(wrong) == 1 else "need"
        yield (
            f"{ledger.scan.dataset}: only {counted(len(wrong), 'file')} of {len(ledger.entries):,} "
            f"{needs} another encoding: {listed(wrong)}. The setting applies to all files of a "
            "dataset, and would garble any accents in the others. Convert these, or give them a "
            "dataset of their own."
        )


def _faults_of_the_format(ledger: Ledger, job: Job, hour_users: list[str]) -> Iterator[str]:
    scan = ledger.scan
    on_time = (top for name, top in scan.predicates if normalize_name(name) == "time")
    conditions = [condition for top in on_time for condition in top.nested()]
    needs = TimeNeeds(
        job.period(), job.zone(), conditions, chain(users_of_the_hour(scan), hour_users)
    )
    return rules_of(ledger.dataset).faults(ledger.dataset, ledger.format_facts(), needs)


def _unknown_columns(ledger: Ledger) -> Iterator[str]:
    filled = [partial for partial in ledger.good if partial.counts.read]
    for name, files in ledger.absent_columns().items():
        if files == len(filled):
            hints = (partial.columns.absent[name] for partial in filled)
            hint = max(hints, key=lambda hint: hint.startswith("Did you"))
            yield f"no file has a column {name!r}. {hint}"


def _two_currencies(ledger: Ledger) -> Iterator[str]:
    examples: dict[str, dict[str, str]] = {}
    for file, partial in ledger.entries:
        for column, signs in partial.columns.currencies.items():
            for sign, cell in signs.items():
                examples.setdefault(column, {}).setdefault(sign, f"{cell!r} in {file.path}")
    for column, signs in examples.items():
        if len(signs) > 1:
            yield (
                f"column {column} holds two currencies, as {' and '.join(sorted(signs.values())[:2])}. "
                "Derive the sign and the bare amount as two columns, and group by the sign."
            )


def _two_decimal_marks(ledger: Ledger) -> Iterator[str]:
    """Name a value such as 1.199, which a decimal comma anywhere in the dataset makes ambiguous."""
    from tallyflow.values.numbers import doubt_beside_a_comma

    path, comma = ledger.decimal_comma()
    doubts = (
        f"{file.path}: {doubt_beside_a_comma(column, value, comma, path)}"
        for file, partial in (ledger.entries if comma else ())
        for column, value in partial.columns.maybe_thousands.items()
    )
    return islice(doubts, 1)


def _misleading_orders(ledger: Ledger) -> Iterator[str]:
    """Name each column that the scan has ordered as text, though it resembles values in another order."""
    ordered = defaultdict[tuple[str, Any], Resemblance](Resemblance)
    for partial in ledger.good:
        for column, sides in partial.columns.ordered.items():
            for side, stored in sides.items():
                ordered[column, side] = ordered[column, side].join(Resemblance.from_json(stored))
    faults = (
        resemblance.why_misleading(column, side, ledger.strays.get(normalize_name(column), ""))
        for (column, side), resemblance in ordered.items()
    )
    yield from filter(None, dict.fromkeys(faults))


def too_many_rejects(rejects: DatasetRejects) -> list[str]:
    """Return the first rejects and the rule that they break; nothing if they are allowed."""
    if not (rule := _broken_reject_rule(rejects)):
        return []
    by_file = groupby(rejects.listed(), key=lambda listed: listed[0])
    firsts = islice((next(of_file) for _, of_file in by_file), SHOWN_REJECTS)
    shown = sorted({*firsts, *islice(rejects.listed(), SHOWN_REJECTS)})
    name, lines = rejects.ledgers[0].name, dict[str, NotedLines]()
    for ledger in rejects.ledgers:
        lines |= {file.path: own.lines for file, own in ledger.entries if own.lines.rejects}
    cure = "Mend the files or the settings"
    if not any(map(_has_only_rejects, rejects.ledgers)):
        allowed = "unlimited" if rejects.undercounted else rejects.counts.total()
        cure += f"; {setting('max_rejects', allowed)} would leave these rows out"
    rejected = counted(rejects.counts.total(), "reject")
    if rejects.undercounted:
        rejected = f"at least {rejected}"
    return [
        *(f"{name}: {describe_reject(path, lines[path], reject)}" for path, reject in shown),
        f"{name}: {rejected} in {counted(len(rejects.counts), 'file')}, and {rule}. {cure}.",
    ]


def _broken_reject_rule(rejects: DatasetRejects) -> str:
    dataset, rejected = rejects.ledgers[0].dataset, rejects.counts.total()
    if rejected > dataset.allowed_rejects(parsed := rejects.parsed.total()):
        if dataset.reject_limit is not None:
            return f"max_rejects is {dataset.reject_limit:,}"
        return f"the default allows ten, or 1% of the {counted(parsed, 'parsed line')}"
    if dataset.traits.rejects_by_file and dataset.max_rejects is None:
        for path, count in rejects.counts.items():
            if count > dataset.allowed_rejects(rejects.parsed[path]):
                return (
                    f"{path} has {count:,} rejects in {rejects.parsed[path]:,} "
                    "lines, where the default allows ten, or 1% of each file"
                )
    has_only_rejects = rejected and any(map(_has_only_rejects, rejects.ledgers))
    return "every line is a reject" if has_only_rejects else ""


def _has_only_rejects(ledger: Ledger) -> bool:
    filled = [partial.counts for partial in ledger.good if partial.counts.read]
    return bool(filled) and all(
        counts.rejected >= counts.read and not counts.matched for counts in filled
    )


def _each_fault_once(faults: list[tuple[str, str, str]]) -> Iterator[str]:
    """Yield each (job or dataset, path, fault) as a line, but one line for a fault that many files share."""
    alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for owner, path, fault in faults:
        gist = re.sub(r"\d[\d,]*|(?<!column )'.*?'", "", fault)
        alike.setdefault((owner, gist), []).append((path, fault))
    for (owner, _), occurrences in alike.items():
        many = len(occurrences) > SHOWN_FILES // 2
        yield from (
            f"{owner}: {path}: {fault}" for path, fault in occurrences[: 1 if many else None]
        )
        if many:
            others = [path for path, _ in occurrences[1:]]
            yield f"{owner}: the same in {len(others):,} more files: {listed(others, 3)}."


def describe_reject(path: str, lines: NotedLines, reject: Reject) -> str:
    return f"{path}, {lines.place(reject.line)}: {reject.reason}: {shorten(reject.text)!r}"
