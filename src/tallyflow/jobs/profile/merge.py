"""Joins the files' profiles, and writes the table, the layouts and the draft of a schema."""

import json
from collections import defaultdict
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.jobs.profile.candidates import Candidates
from tallyflow.jobs.profile.column import TABLE, ColumnProfile
from tallyflow.jobs.profile.partial import stored_columns
from tallyflow.merge.merging import Merging
from tallyflow.values.row_tables import table_of_rows
from tallyflow.wording import printable

STANDARD = "https://datapackage.org/profiles/2.0/tableschema.json"
IN_THE_SUMMARY = 20  # layouts
DRAWN_COLUMNS = 500

HeaderNames = tuple[str, ...]


def merge(merging: Merging) -> None:
    ledger, columns = merging.ledger, dict[str, ColumnProfile]()
    paths = [file.path for file, partial in ledger.entries if not partial.fault]
    files_of = defaultdict[HeaderNames, list[str]](list)
    for path, partial in zip(paths, ledger.partials(), strict=True):
        layout = []
        for stored, values in stored_columns(partial, ledger.store):
            if (key := normalize_name(stored.name)) not in columns:
                columns[key] = ColumnProfile(stored)
            columns[key].add(stored, partial.counts.matched, values)
            if stored.is_own:
                layout.append(key)
        files_of[tuple(layout)].append(path)
    candidates, time = Candidates(ledger.dataset), ledger.dataset.time
    doubts = [
        column.settle(candidates, (time and time.format) or []) for column in columns.values()
    ]
    merging.facts["doubts"] = list(filter(None, doubts))
    merging.table.write(table_of_rows(TABLE, [column.row() for column in columns.values()]))
    drawn = list(columns.values())[:DRAWN_COLUMNS]
    merging.facts["distributions"] = {column.name: column.distribution() for column in drawn}
    _write_layouts(files_of, columns, merging)
    _write_schema(list(columns.values()), len(paths), merging)


def _write_layouts(
    files_of: dict[HeaderNames, list[str]], columns: dict[str, ColumnProfile], merging: Merging
) -> None:
    """Write each layout, and how it differs from the commonest."""
    layouts = sorted(files_of, key=lambda layout: -len(files_of[layout]))
    described: list[dict[str, Any]] = []
    for layout in layouts:
        usual, own = set(layouts[0]), set(layout)
        reordered = [key for key in layout if key in usual] != [
            key for key in layouts[0] if key in own
        ]
        described.append(
            {
                "files": len(files_of[layout]),
                "first": printable(files_of[layout][0]),
                "lacks": [columns[key].name for key in layouts[0] if key not in own],
                "adds": [columns[key].name for key in layout if key not in usual],
                "reordered": reordered,
            }
        )
    rows = sorted(
        [
            path,
            number,
            "; ".join(description["lacks"]),
            "; ".join(description["adds"]),
            str(description["reordered"]).lower(),
        ]
        for number, (layout, description) in enumerate(zip(layouts, described, strict=True), 1)
        for path in files_of[layout]
    )
    merging.table.write_listing(
        "layouts.csv", ["file", "layout", "lacks", "adds", "reordered"], rows
    )
    merging.facts |= {"layout_count": len(layouts), "layouts": described[:IN_THE_SUMMARY]}


def _write_schema(columns: list[ColumnProfile], files: int, merging: Merging) -> None:
    schema: dict[str, Any] = {
        "$schema": STANDARD,
        "fields": [column.field(files) for column in columns],
    }
    if any(column.files < files for column in columns):
        schema["fieldsMatch"] = "superset"
    text = json.dumps(schema, indent=2, ensure_ascii=False)
    (merging.folder / "schema.json").write_text(text + "\n", "utf-8")
