"""Keeps up to date the records of the lines that scans leave out."""

from functools import partial
from typing import Any

from tallyflow.errors import SpoiltCacheError, TallyError
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Resources
from tallyflow.plan.keys import repeats_record
from tallyflow.plan.nodes import KeyedRows
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record
from tallyflow.system import machine, scratch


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
