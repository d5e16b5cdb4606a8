"""Writes breakdown.csv: what each file has given to the figures that a tally's check finds wrong."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tallyflow.config.jobs.tally import Tally
from tallyflow.errors import SpoiltCacheError
from tallyflow.merge.ledger import Ledger
from tallyflow.outputs.check import CHECK_COLUMNS
from tallyflow.outputs.comparison import key_text
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.outputs.tables import write_listing
from tallyflow.stages.inventory import list_files
from tallyflow.stages.ledgers import open_ledger
from tallyflow.stages.merge import merge
from tallyflow.stages.run import Run
from tallyflow.store.results import BREAKDOWN
from tallyflow.values.spelling import labels

MOST_FILES = 2000  # each is finished alone
OWN_COLUMNS = ["column", "file", "found"]

Figures = dict[tuple[str, ...], list[str]]  # the columns that are wrong, by key


def write_breakdown(run: Run, name: str, wrong: list[list[Any]]) -> int:
    """Write the file for these rows of check.csv, and return how many rows it has."""
    job = run.config.jobs[name]
    if not isinstance(job, Tally) or job.top or job.dataset not in run.config.datasets:
        return 0
    keys, figures = job.key_columns(), defaultdict[tuple[str, ...], list[str]](list)
    for row in wrong:
        figures[tuple(row[: len(keys)])].append(row[-len(CHECK_COLUMNS)])
    rows: list[list[str]] = []
    with suppress(SpoiltCacheError):  # a file has changed since the table was made
        ledger = open_ledger(run, name, run.plan(name).scans[0], list_files(run, job.dataset))
        if len(ledger.entries) <= MOST_FILES:
            rows = list(_shares(run, name, ledger, keys, dict(figures)))
    if rows:
        order = {key: number for number, key in enumerate(figures)}
        rows.sort(key=lambda row: (order[tuple(row[: len(keys)])], row[len(keys)]))
        titles = [f"key_{key}" if key in OWN_COLUMNS else key for key in keys]
        write_listing(run.result(name).path / BREAKDOWN, [*titles, *OWN_COLUMNS], rows)
    return len(rows)


def _shares(
    run: Run, name: str, ledger: Ledger, keys: list[str], figures: Figures
) -> Iterator[list[str]]:
    """Yield each file's part of each of the figures."""
    columns = list(dict.fromkeys(column for own in figures.values() for column in own))
    with TemporaryDirectory(dir=run.workspace.job_state(name)) as folder:
        for file, partial in ledger.entries:
            if partial.fault or not partial.counts.matched:
                continue
            merge(run, name, [ledger.of_one_file(file, partial)], Path(folder))
            table = StoredTable(Path(folder, "table.parquet")).read([*keys, *columns])
            spelt_keys = [list(key_text(key, table[key])) for key in keys]
            values = {column: labels(column, table[column]) for column in columns}
            for row in range(len(table)):
                key = tuple(cells[row] for cells in spelt_keys)
                for column in figures.get(key, ()):
                    yield [*key, column, file.path, values[column][row]]
