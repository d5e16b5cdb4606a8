"""Puts into words what a plan will do, and what in a result needs attention."""

from typing import Any

from tallyflow import state
from tallyflow.messages import counted, listed, size
from tallyflow.planning.plan import Plan
from tallyflow.results import folder


def problems(summary: dict[str, Any]) -> list[str]:
    """Why a result cannot be signed off as it stands."""
    found = []
    if summary["stale"]:
        found.append("Stale: the last run did not finish, so this is an earlier result.")
    if summary.get("check", {}).get("passed") is False:
        found.append(f"Check failed: {counted(summary['check']['differences'], 'difference')}.")
    if damaged := list(summary["damaged"]):
        found.append(
            f"Incomplete: {counted(len(damaged), 'damaged file')} left out: {listed(damaged)}."
        )
    elif not summary["complete"]:
        found.append("Incomplete: some of its input is missing.")
    return found


def warnings(summary: dict[str, Any]) -> list[str]:
    """A job's own, and those of every job that its table is made from."""
    upstream = summary.get("upstream_warnings", {})
    inherited = [f"From {name}: {text}" for name, texts in upstream.items() for text in texts]
    return own_warnings(summary) + inherited


def own_warnings(summary: dict[str, Any]) -> list[str]:
    rows, hours, found = summary["rows"], summary.get("hours", {}), []
    if summary["files"]["total"] and not rows["matched"]:
        found.append("No row matched, so the table is a header alone.")
    if rows["rejected"]:
        among = " among the parsed lines" if summary["shortcut"] else ""
        found.append(f"{counted(rows['rejected'], 'reject')}{among}; see rejects.csv.")
    if rows["skipped"]:
        found.append(f"Skipped {counted(rows['skipped'], 'line')} that hold no row; see files.csv.")
    if rows["unkeyed"]:
        found.append(
            f"{counted(rows['unkeyed'], 'row')} with an empty value collided with nothing."
        )
    if missing := hours.get("missing"):
        found.append(f"No file for {counted(len(missing), 'hour')}: {listed(missing, 3)}.")
    if doubled := hours.get("doubled"):
        found.append(
            f"Two or more files, summed, for {counted(len(doubled), 'hour')}: {listed(doubled, 3)}."
        )
    if partly := summary.get("coverage", {}).get("partly_covered"):
        buckets = [
            f"{_bucket(each['bucket'])} ({each['hours']} of {each['of']} hours)" for each in partly
        ]
        found.append(
            f"Input for only part of {counted(len(partly), 'time bucket')}: {listed(buckets, 3)}."
        )
    if twins := [f"{copy} = {original}" for copy, original in summary["duplicates"].items()]:
        found.append(f"Duplicate files, each counted: {listed(twins)}.")
    if unread := summary.get("manifest", {}).get("unread"):
        found.append(f"In the manifest and on disk, but not in the dataset: {listed(unread)}.")
    return [*found, *summary.get("notes", []), *summary.get("command_notes", [])]


def _bucket(start: str | int) -> str:
    return f"{start:02}:00" if isinstance(start, int) else start.partition("T")[0]


def closing_lines(plan: Plan) -> list[str]:
    lines = []
    for name, job in plan.jobs.items():
        if summary := folder.read_summary(name):
            files = summary["files"]
            read = files["read"] if summary["run"] == plan.run_id else 0
            work = f"; read {read:,} of {counted(files['total'], 'file')}" if files["total"] else ""
            main = "out/" if job.wide_rule == "reduce" else "table.csv"
            count = counted(
                summary["table_rows"], "partition" if job.wide_rule == "reduce" else "row"
            )
            lines.append(f"{name}: {job.folder}/{main} ({count}{'' if summary['stale'] else work})")
            lines += [f"  ! {note}" for note in problems(summary) + warnings(summary)]
    if lines and state.REPORT.exists():
        lines.append(f"Report: {state.REPORT}")
    if plan.config.demo:
        lines.append(
            "The demo's data is synthetic: it was generated here, and measures nothing real."
        )
    return lines


def status_lines(plan: Plan) -> list[str]:
    lines = []
    for name, job in plan.jobs.items():
        if not job.pending:
            lines.append(f"{name}: current")
            continue
        reads = f"{counted(job.unread_files, 'file')} ({size(job.unread_bytes)})"
        lines.append(
            f"{name}: stale, since {job.reason}. A run would read {reads if job.unread_files else 'no input'}."
        )
    return lines
