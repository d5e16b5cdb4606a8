"""Checks a query's split on a sample: what its scans take over must give what the plain form gives."""

import math
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from tallyflow.errors import TallyError
from tallyflow.jobs.sql import SqlKind
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.nodes import Aggregate
from tallyflow.plan.passes import optimized
from tallyflow.plan.query_plan import QueryPlan, Read
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tree import Node
from tallyflow.stages.inventory import list_files
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.stages.trial import sample_ledger

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE_BYTES = 1 << 18  # of each file
ROUNDING = 1e-6  # far more than the order of adding DOUBLEs changes


def split_difference(run: Run, job: str, offered: JobPlan) -> str:
    """Return how the split form's answer differs from the plain form's, or nothing."""
    kind = run.kind(job)
    assert isinstance(kind, SqlKind)
    for dataset, part in _split_parts(kind.plain_plan(job, run.config, run.head)):
        # A part may not stand alone, or stop at a cell that a scan would reject.
        with suppress(TallyError), TemporaryDirectory(dir=run.workspace.job_state(job)) as folder:
            plan = kind.with_query(tree.query_sql(part)).plain_plan(job, run.config, run.head)
            if difference := _difference(run, job, plan, dataset, Path(folder)):
                return f"its split form gives {difference} on a sample of {dataset}"
    return ""


def _split_parts(plain: QueryPlan) -> Iterator[tuple[str, Node]]:
    """Yield each grouping SELECT, or a count under each moved condition, as a query of its own."""
    selects: dict[str, Node] = {}
    plain.with_selects(lambda read, select: (read, selects.setdefault(read.table, select)))
    for read in optimized(plain).reads:
        if isinstance(read.output, Aggregate):
            distinct = tree.modifier(selects[read.table], "DISTINCT")
            kept = [distinct] if distinct and not distinct["distinct_on_targets"] else []
            part: Node = selects[read.table] | {
                "cte_map": {"map": []},
                "modifiers": kept,
                "qualify": None,
            }
        elif read.condition:
            part = tree.select([tree.build("count(*)")], "from t") | {
                "where_clause": read.condition
            }
        else:
            continue
        nodes = list(tree.all_nodes(part))
        is_steady = not any(map(functions.changes_between_runs, nodes))
        if is_steady and not any(node.get("class") in ("SUBQUERY", "WINDOW") for node in nodes):
            yield read.dataset, _on_dataset(part, read)


def _on_dataset(select: Node, read: Read) -> Node:
    return select | {"from_table": select["from_table"] | tree.table_named(read.dataset)}


def _difference(run: Run, job: str, plan: QueryPlan, dataset: str, folder: Path) -> str:
    import pyarrow as pa

    from tallyflow.finish.database import faults_explained, reading_database
    from tallyflow.finish.query import QueryFinish

    kind, files = run.kind(job), list_files(run, dataset, inflates=True)
    assert isinstance(kind, SqlKind)
    run.load_kernels()
    zone, guess, answers = kind.zone(job, run.config), None, []
    (split_scan,) = kind.scans(job, optimized(plan), run.config, run.root).values()
    files = unpruned(run, split_scan, files)
    with faults_explained(), reading_database({"threads": 1}, [], [str(folder)], zone) as database:
        for name, form in (("plain", optimized(plan, is_plain=True)), ("split", optimized(plan))):
            ((table, scan),) = kind.scans(job, form, run.config, run.root).items()
            ledger = sample_ledger(run, job, scan, files, folder / name, SAMPLE_BYTES, guess)
            if not ledger.good or any(
                p.fault or p.counts.rejected > p.counts.malformed for _, p in ledger.entries
            ):
                return ""
            guess, finish = (
                ledger.types,
                QueryFinish(database, form, {table: ledger}, run.root, folder, zone),
            )
            try:
                with faults_explained():
                    answers.append(pa.Table.from_batches(list(finish.batches())))
            except TallyError:
                return "an error" if answers else ""
    return difference_between(*answers)


def difference_between(plain: "pa.Table", split: "pa.Table") -> str:
    """Return the first way in which two tables differ by more than the rounding of DOUBLEs."""
    if plain.equals(split):
        return ""
    if plain.shape != split.shape:
        return f"{len(split):,} rows for {len(plain):,}"
    for name, *columns in zip(plain.column_names, plain.columns, split.columns, strict=True):
        is_float = any(str(column.type) in ("float", "double") for column in columns)
        # Rounding may reorder the rows, so each column is put in an order of its own.
        wanted, given = (
            sorted(map(_comparable, column.cast("string").to_pylist())) for column in columns
        )
        for one, other in zip(wanted, given, strict=True):
            is_close = is_float and math.isclose(
                one[0], other[0], rel_tol=ROUNDING, abs_tol=ROUNDING
            )
            if one != other and not (is_close and one[1] == other[1]):
                return f"other values in {name}"
    return ""


def _comparable(cell: str | None) -> tuple[Decimal, str]:
    """Return a cell's sort key: its number, since the places may differ, or else its text."""
    with suppress(ArithmeticError):
        if cell and (number := Decimal(cell)).is_finite():
            return number, ""
    return Decimal(0), repr(cell)
