"""Scans a file for a validation: judges each cell, and stores each key with its line."""

import json
import threading
from collections import Counter, defaultdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.table_schema import read_schema
from tallyflow.errors import shorten
from tallyflow.jobs.validate import Violations
from tallyflow.jobs.validate.notation import standard_spelling
from tallyflow.jobs.validate.rules import LISTED, FieldRules, Rule, Rules
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.keys import join_key
from tallyflow.kernels.text import Text
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import Partial
from tallyflow.values.amounts import without_format_signs
from tallyflow.values.schema_types.base import Values

SHOWN_VALUE = 200


class Findings(NamedTuple):
    """Holds what a validation's partial stores inline. Each list has an item for each rule."""

    counts: list[int]
    listed: list[list[tuple[int, str, str]]]  # line, column, value; line 0 is the whole file
    # How many of the partial's parts, in their order, hold the rule's keys or the cells that break it.
    parts: list[int]

    @classmethod
    def of(cls, partial: Partial) -> "Findings":
        return cls(*json.loads(partial.states.inline))


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, Violations)
    rules = Rules(read_schema(json.loads(scan.output.schema), root), scan.output.reads_as_dataset)
    return RowCollector(scan, root, partial(Validator, rules, scan.reading))


class Validator(Aggregator):
    """Checks one file's columns and cells against the rules, and stores its keys."""

    def __init__(self, rules: Rules, dataset: Dataset, destination: Destination) -> None:
        store, draft_name = destination.store, destination.partial.name
        self.rules, self.dataset, self.lock = rules, dataset, threading.Lock()
        self.writers = {rule.number: EntryWriter(store, draft_name) for rule in rules.all}
        self.counts = Counter[int]()
        self.listed = defaultdict[int, list[tuple[int, str, str]]](list)

    def start(self, file: FileColumns, added: list[str]) -> None:
        own = list(file.header.columns)
        self.present = {*map(normalize_name, [*own, *added]), *file.constants}
        if file.header.rows_name_columns:  # a key that no line has is a null in each
            self.present |= self.rules.fields.keys()
        # There, a null and an empty text look the same.
        self.has_nulls = file.header.rows_name_columns or self.dataset.traits.binary
        listed = self.listed[self.rules.layout.number] = self._layout_faults(own, file)
        self.counts[self.rules.layout.number] = len(listed)

    def resume(self, earlier: Partial) -> None:
        parts = iter(earlier.states.parts)
        for number, (count, listed, part_count) in enumerate(
            zip(*Findings.of(earlier), strict=True)
        ):
            self.counts[number] = count
            self.listed[number] = [(line, column, value) for line, column, value in listed]
            if part_count:
                self.writers[number].resume(list(islice(parts, part_count)))

    def _layout_faults(self, own: list[str], file: FileColumns) -> list[tuple[int, str, str]]:
        fields, match = self.rules.fields, self.rules.schema.fields_match
        may_lack = match in ("superset", "partial") and bool(self.present & fields.keys())
        faults = [
            (0, field.name, "the file lacks this column")
            for key, field in fields.items()
            if key not in self.present
            and (
                field.required
                or not (may_lack or key in map(normalize_name, self.dataset.optional))
            )
        ]
        if match not in ("subset", "partial"):
            faults += [
                (0, n, "the schema lacks this column")
                for n in own
                if normalize_name(n) not in fields
            ]
        order = [key for key in map(normalize_name, own) if key in fields]
        unordered = match == "exact" and order != [key for key in fields if key in order]
        if unordered and not file.header.rows_name_columns:
            faults.append((0, "", "its columns are in another order"))
        return faults

    def add(self, turn: int, rows: Selection) -> None:
        fields = {key: field for key, field in self.rules.fields.items() if key in self.present}
        read = {field: self._checked(field, rows) for field in fields.values()}
        for rule in self.rules.keys:
            if all(field in read for field in rule.fields):  # a key with a null is no key
                whole = np.logical_and.reduce([read[field].valid for field in rule.fields])
                keys = join_key([read[field].keys() for field in rule.fields], len(rows))
                entries = Entries(keys, rows.batch.lines(rows.rows())[:, None])
                self.writers[rule.number].add(entries if whole.all() else entries.take(whole))

    def _checked(self, field: FieldRules, rows: Selection) -> Values:
        """Check a field's cells, and return its values. A missing value is marked as not valid."""
        ref = rows.columns.ref_of_own(field.name)
        cells = without_format_signs(rows.written(ref))
        read = standard_spelling(field, rows.cells(ref)) if field.is_respelt else cells
        missing = ~read.filled() & (field.empty_is_missing or self.has_nulls)
        if field.marks.count:
            missing |= field.marks.contains(cells)
        values = field.type.read(read)
        self._note(field.of_type, ~(values.valid | missing), cells, rows)
        values.valid = values.valid & ~missing
        if field.required:
            self._note(field.required, missing, cells, rows)
        for rule, holds in field.tests:
            self._note(rule, values.valid & ~holds(values), cells, rows)
        return values

    def _note(self, rule: Rule, broken: Mask, cells: Text, rows: Selection) -> None:
        if not len(broken_rows := np.flatnonzero(broken)):
            return
        all_lines = rows.lines()[broken_rows]
        self.writers[rule.number].add(
            Entries(cells[broken_rows].left(SHOWN_VALUE), all_lines[:, None])
        )
        lines = all_lines[:LISTED].tolist()
        with self.lock:
            self.counts[rule.number] += len(broken_rows)
            listed = self.listed[rule.number]
            if len(listed) < LISTED or lines[0] < listed[-1][0]:
                values = (
                    shorten(cells.shown(row), SHOWN_VALUE) for row in broken_rows[:LISTED].tolist()
                )
                listed += [(n, rule.column, value) for n, value in zip(lines, values, strict=True)]
                listed[:] = sorted(listed)[:LISTED]

    def finish(self, partial: Partial) -> None:
        numbers, parts = range(len(self.rules.all)), Counter[int]()
        for number, writer in self.writers.items():
            parts[number] = len(writer.flush())
            partial.states.parts += writer.parts
        columns = (self.counts, self.listed, parts)
        partial.states.inline = json.dumps(
            [[by_rule[number] for number in numbers] for by_rule in columns]
        )
