"""results/<job>/: whether it is ours, and how its files arrive, go stale and leave."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow import state
from tallyflow.errors import TallyError
from tallyflow.planning.plan import JobPlan

TABLE_FILES = ["table.parquet", "table.csv", "rejects.csv", "files.csv", "summary.json"]
PLOT_FILES = ["plot.png", "plot.svg"]
CHECK_FILES = ["check.csv"]
REPORT_MARK = '<meta name="generator" content="tallyflow">'


def is_ours(job: str) -> bool:
    return (state.RESULTS / job / state.MARKER).is_file()


def require_ours(job: str) -> None:
    folder = state.RESULTS / job
    if os.path.lexists(folder) and not is_ours(job) and (not folder.is_dir() or os.listdir(folder)):
        raise TallyError(
            f"{folder} exists, and tallyflow did not make it. Move it, or rename the job {job}."
        )


def report_is_ours() -> bool:
    if not state.REPORT.exists():
        return True
    with state.REPORT.open(errors="replace") as page:
        return REPORT_MARK in page.read(1000)


def require_our_report() -> None:
    if not report_is_ours():
        raise TallyError(f"{state.REPORT} exists, and tallyflow did not make it. Move it.")


def made_files(job: str) -> list[str]:
    """The marker lists what tallyflow has put, or is about to put, in the folder."""
    path = state.RESULTS / job / state.MARKER
    names = path.read_text().split() if path.is_file() else []
    return [name for name in names if re.fullmatch(r"[a-z]+\.[a-z]+|out/\d+", name)]


def claim(job: str, names: list[str]) -> None:
    known = made_files(job)
    folder = state.RESULTS / job
    for name in set(names) - set(known):
        if is_ours(job) and os.path.lexists(folder / name):
            raise TallyError(f"{folder / name} exists, and tallyflow did not make it. Move it.")
    _list(job, [*known, *names])


def _list(job: str, names: list[str]) -> None:
    state.write_whole(state.RESULTS / job / state.MARKER, "\n".join(sorted(set(names))) + "\n")


def wanted_files(job: JobPlan) -> list[str]:
    return (
        job.results + PLOT_FILES * ("plot" in job.digests) + CHECK_FILES * ("check" in job.digests)
    )


def keep_only(job: str, names: list[str]) -> None:
    """Delete our files other than `names`. Whatever else is in the folder stays."""
    folder, known = state.RESULTS / job, made_files(job)
    if surplus := set(known) - set(names):
        for name in surplus:
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / "out").rmdir()
        _list(job, [name for name in known if name not in surplus])


def read_summary(job: str) -> dict[str, Any]:
    summary = state.read_json(state.RESULTS / job / "summary.json") if is_ours(job) else None
    return summary if isinstance(summary, dict) else {}


def write_summary(job: str, summary: dict[str, Any]) -> None:
    state.write_json(state.RESULTS / job / "summary.json", summary, indent=2)


def mark_stale(job: str) -> bool:
    if summary := read_summary(job):
        write_summary(job, summary | {"stale": True})
    return bool(summary)


def retire(job: JobPlan) -> None:
    """Before any work, note what is out of date. That then holds however the run ends."""
    for product in job.pending:
        state.stamp_path(job.name, product).unlink(missing_ok=True)
    if "table" in job.pending:
        mark_stale(job.name)
    elif (summary := read_summary(job.name)) and job.digests:
        keep_only(job.name, wanted_files(job))
        if "check" not in job.digests and summary.pop("check", None):
            write_summary(job.name, summary)
    if job.pending and is_ours(job.name):
        claim(job.name, wanted_files(job))
        for name in wanted_files(job):
            backdate(job.folder / name)


def backdate(path: Path) -> None:
    """Snakemake would take an output that is newer than the plan for current."""
    with suppress(FileNotFoundError):
        if path.stat().st_mtime > time.time() - 1:
            os.utime(path, (time.time() - 2,) * 2)


def purge(job: str) -> bool:
    if not is_ours(job):
        return False
    keep_only(job, [])
    if os.listdir(state.RESULTS / job) == [state.MARKER]:
        (state.RESULTS / job / state.MARKER).unlink()
        (state.RESULTS / job).rmdir()
    return True
