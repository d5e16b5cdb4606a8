"""Writes results/report.html, and says at the end of a run what it made."""

import re
from itertools import islice

from tallyflow.errors import TallyError
from tallyflow.outputs import warnings
from tallyflow.stages.excluded import outdated_summaries
from tallyflow.stages.run import Run
from tallyflow.wording import counted

HEAD_LINES = 10


def require_free_report(run: Run) -> None:
    if not run.workspace.report_is_ours():
        shown = run.workspace.shown(run.workspace.report)
        raise TallyError(f"{shown} exists, and tallyflow did not make it. Move it.")


def reported_jobs(run: Run) -> list[str] | None:
    """Return the names of the jobs that the present page is about, if it says."""
    try:
        with run.workspace.report.open(encoding="utf-8", errors="replace") as page:
            head = "".join(islice(page, HEAD_LINES))
    except OSError:
        return None
    named = re.search(r'<meta name="jobs" content="(.*?)">', head)
    return named[1].split() if named else None


def report(run: Run, failures: list[str]) -> None:
    from tallyflow.outputs.report import write_report

    require_free_report(run)
    for name in run.config.jobs:
        _drop_unwanted(run, name)
    for name, summary in outdated_summaries(run).items():
        run.result(name).write_summary(summary)
    write_report(run.workspace, run.config, failures)


def _drop_unwanted(run: Run, name: str) -> None:
    """Remove a plot or a check that the config no longer asks for."""
    result = run.result(name)
    if (summary := result.summary()) and not summary["stale"]:
        result.keep_only(run.result_files(name))
        if not run.is_checked(name) and summary.pop("check", None):
            result.write_summary(summary)


def closing_lines(run: Run, since: float) -> list[str]:
    """Return a line for each result and its warnings. `since` is when the run began."""
    if run.workspace.is_private:
        return []
    lines = []
    for name in run.config.jobs:
        result, kind = run.result(name), run.kind(name)
        if summary := result.summary():
            files = summary["files"]
            read = files["read"] if result.published_at() >= since else 0
            work = f"; read {read:,} of {counted(files['total'], 'file')}" if files["total"] else ""
            count = counted(summary["table_rows"], kind.row_noun)
            work = "" if summary["stale"] else work
            lines.append(f"{name}: {result.shown}/{kind.main_result} ({count}{work})")
            if (export := summary.get("export")) and not summary["stale"]:
                lines.append(f"  {counted(export['rows'], 'row')} in {export['to']}")
            if (diff := summary.get("diff")) and not summary["stale"]:
                lines += [
                    f"  {line}"
                    for line in (warnings.changed_rows(diff), *warnings.changed_sums(diff))
                ]
            lines += [f"  ! {note}" for note in warnings.problems(summary)]
            lines += [f"  ! {note}" for note in warnings.warnings(summary)]
            if guarded := warnings.guarded_cells(summary):
                lines.append(f"  {guarded}")
    if lines and run.workspace.report.exists():
        lines.append(f"Report: {run.workspace.shown(run.workspace.report)}")
    if run.config.demo:
        lines.append(
            "The demo's data is synthetic: it was generated here, and measures nothing real."
        )
    return lines
