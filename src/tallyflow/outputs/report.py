"""results/report.html: one self-contained page over every job in results/."""

import base64
import csv
import json
import os
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from tallyflow.about import __version__
from tallyflow.errors import shorten
from tallyflow.outputs import warnings
from tallyflow.store.files import write_whole
from tallyflow.store.results import ResultFolder
from tallyflow.store.workspace import Workspace
from tallyflow.wording import printable

HEAD_ROWS = 12
TEMPLATE = Path(__file__).with_name("report.html.j2")


def reported_jobs(workspace: Workspace) -> list[ResultFolder]:
    names = sorted(os.listdir(workspace.results)) if workspace.results.is_dir() else []
    return [result for result in map(workspace.result, names) if result.summary()]


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "" if value is None else f"{value:,}"
    return environment.from_string(TEMPLATE.read_text("utf-8"))


def write_report(workspace: Workspace, failures: list[str]) -> None:
    jobs = sorted(map(_describe, reported_jobs(workspace)), key=lambda job: not job["problems"])
    page = _template().render(
        jobs=jobs,
        failures=failures,
        version=__version__,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    write_whole(workspace.report, printable(page))


def _describe(result: ResultFolder) -> dict[str, Any]:
    summary, results = result.summary(), result.path
    plot, output = results / "plot.png", results / "out" / "0"
    first_lines = ""
    if output.is_file():
        with output.open("rb") as file:
            first_lines = b"\n".join(file.read(4000).split(b"\n")[:HEAD_ROWS]).decode(
                errors="backslashreplace"
            )
    return {
        "name": results.name,
        "summary": summary,
        "problems": warnings.problems(summary),
        "warnings": warnings.warnings(summary),
        "plot": base64.b64encode(plot.read_bytes()).decode() if plot.is_file() else None,
        "table": _head(results / "table.csv"),
        "check": _head(results / "check.csv"),
        "rejects": _head(results / "rejects.csv"),
        "output": first_lines,
        "settings": json.dumps(summary["settings"], indent=2, ensure_ascii=False),
    }


def _head(path: Path) -> list[list[str]]:
    if not path.is_file():
        return []
    csv.field_size_limit(1 << 30)
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return [
            [shorten(cell, 200) for cell in row] for row in islice(csv.reader(file), HEAD_ROWS + 1)
        ]
