"""results/report.html: one self-contained page, for someone who was not there."""

import base64
import csv
import json
import os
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
from tallyflow.store.files import write_whole
from tallyflow.store.results import ResultFolder
from tallyflow.store.workspace import Workspace
from tallyflow.wording import counted, listed, printable

HEAD_ROWS = 25
MOST_ROWS = 500  # of a table that is meant to be read whole
TEMPLATE = Path(__file__).with_name("report.html.j2")

Row = list[str]


class Verdict(NamedTuple):
    tone: str  # a class of the page's style
    headline: str
    detail: str


def reported_jobs(workspace: Workspace) -> list[ResultFolder]:
    names = sorted(os.listdir(workspace.results)) if workspace.results.is_dir() else []
    return [result for result in map(workspace.result, names) if result.summary()]


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "" if value is None else f"{value:,}"
    return environment.from_string(TEMPLATE.read_text("utf-8"))


def write_report(workspace: Workspace, config: Config | None, failures: list[str]) -> None:
    write_whole(workspace.report, report_page(workspace, config, failures))


def report_page(
    workspace: Workspace, config: Config | None, failures: list[str], links: bool = True
) -> str:
    own = config.jobs if config else {}
    found = {result.path.name: result for result in reported_jobs(workspace)}
    jobs = [_describe(found[name], job) for name, job in own.items() if name in found]
    unmade = [job.title or name for name, job in own.items() if name not in found]
    page = _template().render(
        title=(config and config.title) or "tallyflow report",
        verdict=_verdict(jobs, unmade, failures) if config else None,
        jobs=jobs,
        others=[_describe(result, None) for name, result in found.items() if name not in own],
        failures=failures,
        links=links,
        version=__version__,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    return printable(page)


def _verdict(jobs: list[dict[str, Any]], unmade: list[str], failures: list[str]) -> Verdict:
    checks = [job for job in jobs if job["summary"].get("check")]
    if failed := [job["title"] for job in checks if not job["summary"]["check"]["passed"]]:
        return Verdict(
            "bad",
            "Failed",
            f"{len(failed)} of {counted(len(checks), 'check')} failed: {listed(failed)}.",
        )
    if doubtful := [*unmade, *(job["title"] for job in jobs if job["problems"])]:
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
    headline = ("Passed" if checks else "Complete") + ", with notes" * bool(notes)
    return Verdict("warn" if notes else "good", headline, detail)


def _describe(result: ResultFolder, job: Job | None) -> dict[str, Any]:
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
    return {
        "name": results.name,
        "title": (job and job.title) or results.name,
        "description": job and job.description,
        "summary": summary,
        "problems": warnings.problems(summary),
        "warnings": warnings.warnings(summary),
        "plot": base64.b64encode(plot.read_bytes()).decode() if plot.is_file() else None,
        "table": _grid(
            results / "table.csv", shown, (lambda row: row[-1] != "0") if has_rules else None
        ),
        "check": _grid(results / "check.csv", HEAD_ROWS, lambda row: row[-1] != "ok"),
        "rejects": _grid(results / "rejects.csv", HEAD_ROWS),
        "output": first_lines,
        "files": [name for name in result.made_files() if (results / name).exists()][:20],
        "settings": json.dumps(summary["settings"], indent=2, ensure_ascii=False),
    }


def _grid(
    path: Path, most: int, fails: Callable[[Row], bool] | None = None
) -> dict[str, Any] | None:
    """A file's header and first rows, with those that fail before all others."""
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
