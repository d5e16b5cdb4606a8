"""results/report.html: one self-contained page over every job in results/."""

import base64
import csv
import json
import os
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from tallyflow import __version__, state
from tallyflow.errors import shorten
from tallyflow.messages import printable
from tallyflow.results import attention, folder

HEAD_ROWS = 12
TEMPLATE = Path(__file__).with_name("report.html.j2")


def reported_jobs() -> list[str]:
    names = sorted(os.listdir(state.RESULTS)) if state.RESULTS.is_dir() else []
    return [name for name in names if folder.read_summary(name)]


def write_report(failures: list[str]) -> None:
    jobs = sorted(map(_describe, reported_jobs()), key=lambda job: not job["problems"])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "" if value is None else f"{value:,}"
    page = environment.from_string(TEMPLATE.read_text()).render(
        jobs=jobs,
        failures=failures,
        version=__version__,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    state.write_whole(state.REPORT, printable(page))


def _describe(name: str) -> dict[str, Any]:
    summary, results = folder.read_summary(name), state.RESULTS / name
    plot, output = results / "plot.png", results / "out" / "0"
    first_lines = ""
    if output.is_file():
        with output.open("rb") as file:
            first_lines = b"\n".join(file.read(4000).split(b"\n")[:HEAD_ROWS]).decode(
                errors="backslashreplace"
            )
    return {
        "name": name,
        "summary": summary,
        "problems": attention.problems(summary),
        "warnings": attention.warnings(summary),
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
