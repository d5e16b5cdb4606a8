"""Checks a result against its control totals and manifest, and fails the run if they differ."""

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import EMPTY_TABLE
from tallyflow.errors import TallyError
from tallyflow.outputs.warnings import failed_check, findings
from tallyflow.stages import digests
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.results import CHECK_FILES
from tallyflow.wording import counted


def check_digest(run: Run, name: str) -> str:
    return digest(run.result(name).summary().get("run"), digests.check_settings(run, name))


def check_is_current(run: Run, name: str) -> bool:
    result = run.result(name)
    made = "check" in result.summary() and (result.path / CHECK_FILES[0]).exists()
    return made and result.stamp("check") == check_digest(run, name)


def check(run: Run, name: str) -> None:
    """Write check.csv, and the outcome into the summary. A difference is no error here."""
    from tallyflow.outputs.check import write_check

    result, job = run.result(name), run.config.jobs[name]
    summary = result.summary()
    summary.pop("check", None)
    result.write_summary(summary)  # so that no earlier pass outlives an error below
    wanted = check_digest(run, name)
    run.load_kernels()
    result.claim(CHECK_FILES)
    dataset = next(map(run.config.dataset, run.datasets_of(name)), Dataset(files=[]))
    outcome = write_check(job, dataset, summary, result.path, run.root, run.console)
    result.write_summary(summary | {"check": outcome})
    result.set_stamp("check", wanted)
    run.console.say(f"{name}: the check {'passed' if outcome['passed'] else 'failed'}.")


def verdict(run: Run, name: str) -> None:
    result = run.result(name)
    summary = result.summary()
    if not run.is_checked(name) or summary.get("check", {}).get("passed", True):
        return
    lead = (
        f"{findings(summary)} from what was expected; see {result.shown}/check.csv and files.csv."
    )
    if summary.get("violations", {}).get("count"):
        lead = f"{findings(summary)}; see {result.shown}/violations.csv."
    elif run.config.jobs[name].expected() == EMPTY_TABLE and summary["table_rows"]:
        rows = counted(summary["table_rows"], "row")
        lead = f"{rows}, where none was expected; see {result.shown}/table.csv."
    raise TallyError(failed_check(name, summary, lead))
