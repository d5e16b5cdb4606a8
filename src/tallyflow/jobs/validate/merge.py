"""Adds up a validation's findings, and checks its keys over all the files."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from tallyflow.config.jobs.validate import Validate, keys_job
from tallyflow.config.table_schema import read_schema
from tallyflow.errors import shorten
from tallyflow.jobs.validate import ALL_VIOLATIONS
from tallyflow.jobs.validate.all_violations import AllViolations
from tallyflow.jobs.validate.complaints import complaint
from tallyflow.jobs.validate.keys import LINES, KeyFindings, Note, StoredKeys
from tallyflow.jobs.validate.partial import SHOWN_VALUE, Findings
from tallyflow.jobs.validate.rules import LISTED, KeyRule, Rule, Rules
from tallyflow.kernels.codes import Integers
from tallyflow.kernels.keys import join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.ordering import prefetch_map
from tallyflow.shuffle.reader import EntryParts
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import PartialStore
from tallyflow.values.arrow_columns import as_text
from tallyflow.values.row_tables import table_of_rows

IN_THE_SUMMARY = 20


class Violation(NamedTuple):
    """Holds one listed violation: its place, its rule and its value."""

    file: int  # its index
    line: int
    rule: int
    column: str
    value: str
    earlier: str = ""  # where a repeated key first stands, as words to follow the value


def merge(job: Validate, merging: Merging) -> None:
    with TemporaryDirectory(dir=merging.folder) as spare:
        _merge(job, merging, AllViolations(Path(spare)))


def _merge(job: Validate, merging: Merging, everything: AllViolations) -> None:
    schema, ledger = read_schema(job.table_schema, merging.root), merging.ledger
    rules = Rules(schema, reads_as_dataset=job.notation == "dataset")
    paths = [file.path for file, file_partial in ledger.entries if not file_partial.fault]
    counts, listed = [0] * len(rules.all), [list[Violation]() for _ in rules.all]
    stored = [list[tuple[str, int]]() for _ in rules.all]  # each part's path, and its file
    for file, file_partial in enumerate(ledger.partials()):
        parts = iter(file_partial.states.parts)
        for number, (count, cells_listed, part_count) in enumerate(
            zip(*Findings.of(file_partial), strict=True)
        ):
            counts[number] += count
            room = LISTED - len(listed[number])
            listed[number] += [
                Violation(file, line, number, *cell) for line, *cell in cells_listed[:room]
            ]
            stored[number] += [
                (str(ledger.store.folder / p.name), file) for p in islice(parts, part_count)
            ]
            if number == rules.layout.number:
                places = np.full(len(cells_listed), file * LINES)
                everything.add(
                    rules.layout, Text.of(_about_a_column(*c[1:]) for c in cells_listed), places
                )
    for rule, own in zip(rules.all, stored, strict=True):
        entries = StoredKeys(
            EntryParts([path for path, _ in own], 1), np.array([n for _, n in own])
        )
        if isinstance(rule, KeyRule):
            outcome = _check(rule, entries, partial(_note_keys, everything, rule), merging)
            counts[rule.number] = outcome.violations
            listed[rule.number] = list(_placed(rule, outcome, paths))
        else:
            for cells, places in entries.placed():
                everything.add(rule, cells, places)
    _write(rules.all, counts, listed, paths, merging)
    merging.facts["violations"] |= {
        "rows": everything.write(merging.folder / ALL_VIOLATIONS, rules.all, paths, merging),
        "of_whole_files": counts[rules.layout.number],
    }


def _about_a_column(column: str, complaint: str) -> str:
    return f"{column}: {complaint}" if column else complaint


def _note_keys(everything: AllViolations, rule: KeyRule, keys: Text, places: Integers) -> None:
    if len(places):
        everything.add(rule, Text.of(_shown_keys(rule, keys)), places)


def _shown_keys(rule: KeyRule, keys: Text) -> Iterator[str]:
    columns = split_key(keys, len(rule.fields))
    shown = (field.type.shown(cells) for field, cells in zip(rule.fields, columns, strict=True))
    return (shorten(", ".join(cells), SHOWN_VALUE) for cells in zip(*shown, strict=True))


def _check(rule: KeyRule, keys: StoredKeys, note: Note, merging: Merging) -> KeyFindings:
    with TemporaryDirectory(dir=merging.folder) as folder:
        if rule.foreign is None:
            findings = prefetch_map(partial(keys.repeated, note), keys.ranges(), merging.threads)
        else:
            table = merging.upstream[keys_job(merging.name, rule.foreign)] / "table.parquet"
            reference = _referred_keys(rule, table, Path(folder))
            ranges = keys.ranges(reference.size())
            findings = prefetch_map(partial(keys.unknown, reference, note), ranges, merging.threads)
        return reduce(KeyFindings.plus, findings, KeyFindings())


def _referred_keys(rule: KeyRule, table: Path, folder: Path) -> EntryParts:
    """Return the table's keys, read as the types of the fields that refer to them."""
    writer = EntryWriter(PartialStore(folder), "reference")
    for batch in pq.ParquetFile(table).iter_batches():
        columns = map(as_text, batch.columns)
        read = [field.type.read(cells) for field, cells in zip(rule.fields, columns, strict=False)]
        whole = np.logical_and.reduce([values.valid for values in read])
        writer.add(Entries.of_keys(join_key([values.keys() for values in read], len(batch))[whole]))
    return EntryParts(writer.flush(), 0)


def _placed(rule: KeyRule, outcome: KeyFindings, paths: list[str]) -> Iterator[Violation]:
    values = _shown_keys(rule, Text.of(broken.key for broken in outcome.listed))
    for broken, value in zip(outcome.listed, values, strict=True):
        earlier = ""
        if broken.first_place is not None:
            file, line = divmod(broken.first_place, LINES)
            earlier = f" (first in {paths[file]}, line {line})"
        file, line = divmod(broken.place, LINES)
        yield Violation(file, line, rule.number, rule.column, value, earlier)


def _write(
    rules: list[Rule],
    counts: list[int],
    listed: list[list[Violation]],
    paths: list[str],
    merging: Merging,
) -> None:
    def as_row(violation: Violation) -> list[object]:
        rule, value = rules[violation.rule].name, violation.value + violation.earlier
        return [paths[violation.file], violation.line or None, violation.column, rule, value]

    def described(violation: Violation) -> str:
        place = paths[violation.file]
        if violation.line:
            place += f", {merging.ledger.good[violation.file].lines.place(violation.line)}"
        words = complaint(rules[violation.rule], violation.value) + violation.earlier
        return ": ".join(filter(None, [place, violation.column, words]))

    rows = [(rule.column or None, rule.name, counts[rule.number]) for rule in rules]
    merging.table.write(table_of_rows({"column": str, "rule": str, "violations": int}, rows))
    in_order = sorted(violation for of_rule in listed for violation in of_rule)
    names = ["file", "line", "column", "rule", "value"]
    merging.table.write_listing("violations.csv", names, map(as_row, in_order))
    # The first of every rule come before the second of any.
    by_turn = sorted(
        (n, violation) for of_rule in listed for n, violation in enumerate(of_rule[:IN_THE_SUMMARY])
    )
    first = sorted(violation for _, violation in by_turn[:IN_THE_SUMMARY])
    merging.facts["violations"] = {"count": sum(counts), "first": list(map(described, first))}
