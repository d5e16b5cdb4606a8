"""Answers a lone query with a plain `limit` from the heads of its first files, and stores nothing."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tallyflow.merge.ledger import Ledger
from tallyflow.plan.peek import rows_to_peek_at
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.workbooks import is_workbook
from tallyflow.stages import merge
from tallyflow.stages.inventory import survey
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.stages.trial import Trial

FIRST_BYTES, GROWTH = 1 << 20, 8
MOST_BYTES = 300 << 20  # past these, a whole run's threads are quicker, and it keeps what it reads
MOST_FILES = 64


def peek(run: Run, job: str) -> bool:
    """Merge the job's result from a first part of its input, and tell whether that was enough for it."""
    is_lone = run.workspace.is_private and len(run.config.jobs) == 1
    if not is_lone or run.config.jobs[job].kind != "sql" or run.is_checked(job) or run.client:
        return False
    if any(
        own.fetch or own.key or own.keep for own in map(run.config.dataset, run.datasets_of(job))
    ):
        return False
    plan = run.plan(job)
    if not (wanted := plan.finish.query and rows_to_peek_at(plan.finish.query)):
        return False
    (scan,), inventory = plan.scans, survey(run, plan.scans[0].dataset, inflates=True, warns=False)
    if job in inventory.faults or not inventory.unread[job]:
        return False
    run.load_kernels()
    run.workspace.live.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="peek-", dir=run.workspace.live) as folder:
        files = unpruned(run, scan, inventory.files)
        if not (ledger := _first_rows(run, job, scan, files, wanted, Path(folder))):
            return False
        ledger.listed, ledger.is_peek = inventory.files, True
        digest = merge.wanted_digest(run, job, [inventory])
        merge.judge(run, job, [ledger])
        facts = merge.merge(run, job, [ledger], run.merged(job)) | {"peek": True}
        merge.summarise(run, job, [inventory], [ledger], digest, facts)
    return True


def _first_rows(
    run: Run, job: str, scan: Scan, files: list[InputFile], wanted: int, folder: Path
) -> Ledger | None:
    """Return a ledger with at least `wanted` rows; None if they are not near, or take all the input."""
    count, most, spent = 1, FIRST_BYTES, 0
    sampler = Trial(run, files, job, scan, folder)
    while count <= min(len(files), MOST_FILES) and spent < MOST_BYTES:
        sampler.sample = files[:count]
        # A sample of a workbook does not look for formulas without a value.
        is_whole = any(is_workbook(file, scan.reading) for file in sampler.sample)
        ledger = sampler.guess_types(None if is_whole else most)
        spent += sampler.last_scan_bytes
        cut_at = min(sampler.cut_short, default=count)
        marks = [tuple(partial.opening[:2]) for partial in ledger.good if partial.opening[1:]]
        if len(set(marks)) < len(marks) or ledger.wrongly_guessed():
            return None  # only a whole run can tell duplicates
        first = [file.id for file in files[: cut_at + 1]]
        matched = sum(own.counts.matched for file, own in ledger.entries if file.id in first)
        if matched >= wanted:
            return ledger if sampler.cut_short or count < len(files) else None
        if sampler.cut_short:
            most *= GROWTH
        elif count < len(files):
            count = min(2 * count, len(files))
        else:
            return None
        if most > MOST_BYTES:
            return None
    return None
