"""Writes results/report.html, one self-contained page for a reader who did not see the run."""

import base64
import csv
import json
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from tallyflow.about import __version__
from tallyflow.config.jobs.base import Job
from tallyflow.config.root import Config
from tallyflow.errors import shorten
from tallyflow.outputs import warnings
from tallyflow.outputs.report_quotes import without_input
from tallyflow.store.files import write_whole
from tallyflow.store.results import ResultFolder
from tallyflow.store.workspace import Workspace
from tallyflow.wording import counted, listed, printable

HEAD_ROWS = 25
MOST_ROWS = 500  # of a table that is meant to be read whole
TEMPLATE = Path(__file__).with_name("report.html.j2")

Row = list[str]


class Verdict(NamedTuple):
    """Holds the overall outcome that the page opens with."""

    tone: str  # a class of the page's style
    headline: str
    detail: str


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "" if value is None else f"{value:,}"
    return environment.from_string(TEMPLATE.read_text("utf-8"))


def write_report(workspace: Workspace, config: Config, failures: list[str]) -> None:
    write_whole(workspace.report, report_page(workspace, config, failures))


def report_page(
    workspace: Workspace, config: Config, failures: list[str], links: bool = True
) -> str:
    """Return the page of this config's jobs, whatever else is in the results folder."""
    jobs, without_result = [], []
    for name, job in config.jobs.items():
        result = workspace.result(name)
        if result.summary():
            jobs.append(_describe(result, job))
        else:
            without_result.append(job.title or name)
    page = _template().render(
        title=config.title or "tallyflow report",
        names=list(config.jobs),
        verdict=_verdict(jobs, without_result, failures),
        jobs=jobs,
        failures=[without_input(failure) for failure in failures],
        links=links,
        version=__version__,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    return printable(page)


def _verdict(jobs: list[dict[str, Any]], without_result: list[str], failures: list[str]) -> Verdict:
    checks = [job for job in jobs if job["summary"].get("check")]
    if failed := [job["title"] for job in checks if not job["summary"]["check"]["passed"]]:
        return Verdict(
            "bad",
            "Failed",
            f"{len(failed)} of {counted(len(checks), 'check')} failed: {listed(failed)}.",
        )
    if doubtful := [*without_result, *(job["title"] for job in jobs if job["problems"])]:
        return Verdict(
            "bad", "Not finished", f"There is no whole and current result for: {listed(doubtful)}."
        )
    if failures:
        return Verdict("bad", "Not finished", "The last run failed, for the reasons below.")
    notes = len({text for job in jobs for text in warnings.own_warnings(job["summary"])})
    passed = {1: "The check", 2: "Both checks"}.get(len(checks), f"All {len(checks)} checks")
    detail = f"{passed} passed." if checks else "Every file was read. No check was asked for."
    if notes:
        detail += " Read the note below." if notes == 1 else f" Read the {notes:,} notes below."
    headline = "Passed" if checks else "Complete"
    if notes:
        headline += ", with notes"
    return Verdict("warn" if notes else "good", headline, detail)


def _describe(result: ResultFolder, job: Job) -> dict[str, Any]:
    summary, results = result.summary(), result.path
    plot, output = results / "plot.png", results / "out" / "0"
    first_lines = ""
    if output.is_file():
        with output.open("rb") as file:
            first_lines = b"\n".join(file.read(4000).split(b"\n")[:HEAD_ROWS]).decode(
                errors="backslashreplace"
            )
    top, has_rules = summary["settings"]["job"].get("top") or 0, "violations" in summary
    shown = (
        MOST_ROWS
        if has_rules or "distributions" in summary
        else max(HEAD_ROWS, min(top, MOST_ROWS))
    )
    doubts = summary.get("doubts", [])  # part of a profile, whose result is the cells themselves
    return {
        "name": results.name,
        "title": job.title or results.name,
        "description": job.description,
        "summary": summary,
        "problems": warnings.problems(summary),
        "warnings": [
            text if text in doubts else without_input(text) for text in warnings.warnings(summary)
        ],
        "damaged": {path: without_input(fault) for path, fault in summary["damaged"].items()},
        "plot": base64.b64encode(plot.read_bytes()).decode() if plot.is_file() else None,
        "table": _csv_preview(
            results / "table.csv", shown, (lambda row: row[-1] != "0") if has_rules else None
        ),
        "check": _csv_preview(results / "check.csv", HEAD_ROWS, lambda row: row[-1] != "ok"),
        "rejects": _rejects(results / "rejects.csv"),
        "output": first_lines,
        "files": [name for name in result.made_files() if (results / name).exists()][:20],
        "settings": json.dumps(summary["settings"], indent=2, ensure_ascii=False),
    }


def _rejects(path: Path) -> dict[str, Any] | None:
    """Return the first rejects' places and reasons. Their text can hold what no job reads."""
    if not (grid := _csv_preview(path, HEAD_ROWS)):
        return None
    rows = [[file, line, without_input(reason)] for file, line, reason, _ in grid["rows"]]
    return grid | {"header": ["file", "line", "reason"], "rows": rows}


def _csv_preview(
    path: Path, most: int, fails: Callable[[Row], bool] | None = None
) -> dict[str, Any] | None:
    """Return a CSV file's header and first rows, with the failing rows before all others."""
    if not path.is_file():
        return None
    csv.field_size_limit(1 << 30)
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        reader = filter(None, csv.reader(file))
        header = next(reader, [])
        rows = (
            nsmallest(most, reader, lambda row: not fails(row))
            if fails
            else list(islice(reader, most))
        )
    return {
        "header": header,
        "rows": [[shorten(cell, 200) for cell in row] for row in rows],
        "failing": sum(map(fails, rows)) if fails else 0,
    }
