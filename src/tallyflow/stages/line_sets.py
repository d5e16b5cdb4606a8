"""Keeps up to date the records of the lines that scans leave out."""

from functools import partial
from typing import Any

from tallyflow.errors import SpoiltCacheError, TallyError
from tallyflow.jobs.validate import ALL_VIOLATIONS
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Resources
from tallyflow.plan.keys import repeats_record
from tallyflow.plan.nodes import KeyedRows, PassingRows
from tallyflow.plan.scan import Scan
from tallyflow.stages.inventory import list_files
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record
from tallyflow.system import machine, scratch
from tallyflow.wording import printable


def repeats_of(run: Run, ledger: Ledger) -> dict[str, Any]:
    """Return the record of a key scan's repeats, after making it anew if the scan has other files."""
    dataset, name = ledger.dataset, ledger.scan.dataset
    path = run.workspace.line_sets(repeats_record(ledger.scan, dataset))
    question = digest([(file.path, own.name, own.fault) for file, own in ledger.entries])
    record: dict[str, Any] = read_record(path) or {}
    if record.get("question") == question:
        return record

    from tallyflow.finish.repeats import find_repeats

    machine.stay_interruptible()
    run.load_kernels()
    spill = partial(scratch.private_folder, run.config.scratch.dir, run.root)
    try:
        repeats = find_repeats(Resources([ledger], run.threads, run.mem_mb, spill), run.root)
    except SpoiltCacheError:
        raise
    except TallyError as error:
        raise TallyError(f"{name}: {error}") from None
    record = {"question": question, **repeats._asdict()}
    write_record(path, record)
    return record


def replaced_rows(run: Run, ledgers: list[Ledger]) -> dict[str, int]:
    """Return what a summary says of the repeats in a job's datasets; nothing if none has a key."""
    records = [repeats_of(run, own) for own in ledgers if isinstance(own.scan.output, KeyedRows)]
    if not records:
        return {}
    return {
        "replaced": sum(record["replaced"] for record in records),
        "replaced_and_differed": sum(record["differed"] for record in records),
    }


def list_failing_rows(run: Run, name: str, scans: list[Scan]) -> None:
    """Record, for the scans of an export, the lines in which its validate job has found a violation."""
    from tallyflow.jobs.validate.all_violations import failing_lines
    from tallyflow.scan.line_sets import line_set, united

    passing, failing, *key_scans = scans
    assert isinstance(passing.output, PassingRows)
    rules = run.result(passing.output.rules)
    if rules.summary()["violations"]["of_whole_files"]:
        raise TallyError(
            f"{name}: nothing was written, since the columns of a whole file break "
            f"{passing.output.rules}; see {rules.shown}/violations.csv."
        )
    paths = {printable(file.path): file.path for file in list_files(run, passing.dataset)}
    by_file = failing_lines(rules.path / ALL_VIOLATIONS)
    broken = {paths.get(shown, shown): line_set(lines) for shown, lines in by_file}
    left_out = dict(broken)
    for scan in key_scans:
        repeats = run.line_sets(repeats_record(scan, run.config.dataset(scan.dataset)))
        left_out |= {path: united(lines, broken.get(path)) for path, lines in repeats.items()}
    for scan, lines in ((passing, left_out), (failing, broken)):
        write_record(run.workspace.line_sets(scan.line_sets), {"lines": lines})
