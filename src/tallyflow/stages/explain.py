"""Says how each job will be done: its types, scans and Finish, and what a run would read."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyflow.errors import TallyError
from tallyflow.finish.table_types import TableTypes
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.explain import describe_scan
from tallyflow.plan.scan import Scan
from tallyflow.stages.column_cache import cached_files
from tallyflow.stages.inventory import Inventory, survey
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.stages.trial import sample_ledger
from tallyflow.values.types import ColumnType
from tallyflow.wording import counted, size

INDENT = "  "


def explain(run: Run) -> list[str]:
    """Return the lines. No result and no partial changes; at most the heads of a few files are read."""
    surveyed, lines = cache(partial(survey, run, careful=True)), []
    for name in run.upstream:
        lines.append(f"{name} ({run.config.jobs[name].kind})")
        plan = run.plan(name)
        for scan in plan.scans:
            first, *details = describe_scan(scan)
            try:
                details += _types_and_reads(run, name, scan, surveyed(scan.dataset))
            except TallyError as error:
                details.append(
                    f"reads: not known yet ({str(error).removeprefix(f'{scan.dataset}: ')})"
                )
            lines += [INDENT + first, *(2 * INDENT + detail for detail in details)]
        volatile = ", on every run" if plan.finish.is_volatile else ""
        lines += [
            f"{INDENT}Finish{volatile}",
            *(2 * INDENT + step for step in plan.finish.steps),
            "",
        ]
    return lines[:-1]


def _types_and_reads(run: Run, job: str, scan: Scan, inventory: Inventory) -> Iterator[str]:
    if scan.dataset not in run.config.datasets and not run.result(scan.dataset).summary():
        yield f"reads: the table of {scan.dataset}, once that has run"
        return
    partials, dataset = run.partials(scan), run.config.dataset(scan.dataset)
    files = unpruned(run, scan, inventory.files)
    unread = [file for file in files if not partials.has(file, careful=True)]
    if scan.output.is_repeatable and files:
        with TemporaryDirectory() as folder:
            run.load_kernels()
            ledger = (
                sample_ledger(run, job, scan, files, Path(folder))
                if unread
                else Ledger(job, dataset, files, partials)
            )
            if types := ", ".join(_types(ledger, run.root)):
                yield f"types{', guessed from a sample' if unread else ''}: {types}"
    cached, total = cached_files(run, [scan], unread), counted(len(inventory.files), "file")
    sizes = [file.size for file in unread if file.id not in cached]
    reads = [f"reads: {len(sizes):,} of {total} ({size(sum(sizes))})"]
    if cached:
        reads.append(f"the cached columns of {len(cached):,}")
    if pruned := len(inventory.files) - len(files):
        reads.append(f"{pruned:,} pruned by path")
    yield "; ".join(reads)


def _types(ledger: Ledger, root: Path) -> Iterator[str]:
    types = {
        key.replace(" (added)", ""): column_type
        for key, column_type in ledger.types.items()
        if " (its " not in key
    }
    with suppress(TallyError):  # the run will say what is wrong with an expression
        types |= TableTypes(ledger, root).computed
    for name in ledger.scan.output.number_columns():
        types.setdefault(name.lower(), ColumnType("number", cast="exact numbers"))
    for name, column_type in types.items():
        kind = (
            "text"
            if column_type.is_text
            else "timestamp"
            if column_type.kind == "timestamptz"
            else column_type.kind
        )
        yield f"{name} {kind} ({column_type.cast or column_type.sql})"
