"""Opens a scan's ledger for the files of a run, without their duplicates."""

from tallyflow.merge.ledger import Ledger
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.stages.duplicates import find_duplicates
from tallyflow.stages.run import Run


def open_ledger(run: Run, name: str, scan: Scan, files: list[InputFile]) -> Ledger:
    """Return the ledger, whose messages are led by `name`."""
    ledger = Ledger(name, run.config.dataset(scan.dataset), files, run.partials(scan))
    ledger.note_duplicates(find_duplicates(run, ledger))
    return ledger
