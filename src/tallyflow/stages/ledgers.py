"""Opens a scan's ledger for the files of a run, without the pruned ones and the duplicates."""

from tallyflow.merge.ledger import Ledger
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.stages.duplicates import find_duplicates
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run


def open_ledger(run: Run, name: str, scan: Scan, files: list[InputFile]) -> Ledger:
    """Return the ledger of a dataset's files, whose messages are led by `name`."""
    dataset = run.config.dataset(scan.dataset)
    ledger = Ledger(name, dataset, unpruned(run, scan, files), run.partials(scan))
    ledger.listed = files
    ledger.note_duplicates(find_duplicates(run, ledger))
    return ledger
