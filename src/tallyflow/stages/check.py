"""Checks a result against its control totals and manifest, and fails the run if they differ."""

from typing import TYPE_CHECKING

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import EMPTY_TABLE
from tallyflow.config.jobs.rows import ControlRows
from tallyflow.errors import TallyError
from tallyflow.jobs.rows import CELLS
from tallyflow.outputs.warnings import failed_check, findings
from tallyflow.stages import digests
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.results import BREAKDOWN, CHECK_FILES
from tallyflow.wording import counted

if TYPE_CHECKING:  # it loads the numeric libraries
    from tallyflow.outputs.expected import ControlTable


def check_digest(run: Run, name: str) -> str:
    control = run.config.control_of(name)
    of_control = run.result(control).summary() if control else {}
    runs = run.result(name).summary().get("run"), of_control.get("run"), of_control.get("stale")
    return digest(runs, digests.check_settings(run, name))


def check_is_current(run: Run, name: str) -> bool:
    result = run.result(name)
    is_written = "check" in result.summary() and (result.path / CHECK_FILES[0]).exists()
    return is_written and result.stamp("check") == check_digest(run, name)


def check(run: Run, name: str) -> None:
    """Write check.csv, and the outcome into the summary. A difference is no error here."""
    from tallyflow.outputs.check import write_check
    from tallyflow.stages.breakdown import write_breakdown

    result, job = run.result(name), run.config.jobs[name]
    summary = result.summary()
    summary.pop("check", None)
    result.write_summary(summary)  # so that no earlier pass outlives an error below
    wanted = check_digest(run, name)
    run.load_kernels()
    result.claim(CHECK_FILES)
    dataset = next(map(run.config.dataset, run.datasets_of(name)), Dataset(files=[]))
    (result.path / BREAKDOWN).unlink(missing_ok=True)
    control = _control(run, name)
    outcome, differing = write_check(
        job, dataset, summary, result.path, control, run.root, run.console
    )
    if differing and (rows := write_breakdown(run, name, differing)):
        outcome["breakdown_rows"] = rows
    result.write_summary(summary | {"check": outcome})
    result.set_stamp("check", wanted)
    run.console.say(f"{name}: the check {'passed' if outcome['passed'] else 'failed'}.")


def _control(run: Run, name: str) -> "ControlTable | None":
    """Return the table that the job's `expect` names, if it names no file."""
    from tallyflow.outputs.expected import ControlTable

    if not (control := run.config.control_of(name)):
        return None
    result, shown = run.result(control), str(run.config.jobs[name].expected())
    if result.summary().get("stale", True) or not result.summary()["complete"]:
        raise TallyError(f"expect: {shown} has no whole and current table.")
    written = result.path / CELLS if CELLS in run.table_files(control) else None
    of_path = job.select if isinstance(job := run.config.jobs[control], ControlRows) else []
    return ControlTable(shown, result.path / "table.parquet", written, of_path)


def require_checks(run: Run, name: str) -> None:
    """Raise unless every check holds that the job requires."""
    for other in run.required_checks(name):
        is_checked = check_is_current(run, other)
        if not (is_checked and run.result(other).summary()["check"]["passed"]):
            outcome = "failed" if is_checked else "did not finish"
            raise TallyError(f"{name}: nothing was written, since the check of {other} {outcome}.")


def verdict(run: Run, name: str) -> None:
    """Raise if the job's check has failed, with its first findings."""
    result = run.result(name)
    summary = result.summary()
    if not run.is_checked(name) or summary.get("check", {}).get("passed", True):
        return
    by_file = BREAKDOWN if "breakdown_rows" in summary["check"] else "files.csv"
    lead = (
        f"{findings(summary)} from what was expected; see {result.shown}/check.csv and {by_file}."
    )
    if summary.get("violations", {}).get("count") and "allowed_violations" not in summary["check"]:
        lead = f"{findings(summary)}; see {result.shown}/violations.csv."
    elif run.config.jobs[name].expected() == EMPTY_TABLE and summary["table_rows"]:
        rows = counted(summary["table_rows"], "row")
        lead = f"{rows}, where none was expected; see {result.shown}/table.csv."
    raise TallyError(failed_check(name, summary, lead))
