"""Gathers what the report shows of one job."""

import base64
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from tallyflow.config.jobs.base import EMPTY_TABLE, Job
from tallyflow.outputs import warnings
from tallyflow.outputs.report_quotes import without_input
from tallyflow.outputs.report_tables import Preview, has_long_fractions, preview, rounded
from tallyflow.store.results import BREAKDOWN, ResultFolder
from tallyflow.wording import counted

HEAD_ROWS = 25
MOST_ROWS = 500  # of a table that is meant to be read whole
LINKED_FILES = 20
CHANGES = ("new", "grown", "renamed", "changed", "gone")


class Section:
    """Gathers one job's part of the page.

    A stale result may be another config's, so its section says only that it is stale.
    """

    def __init__(self, result: ResultFolder, job: Job, summary: dict[str, Any]) -> None:
        self.result, self.job, self.summary = result, job, summary
        self.name = result.path.name
        self.title = job.title or self.name
        self.is_stale: bool = summary["stale"]
        self.check: dict[str, Any] = {} if self.is_stale else summary.get("check", {})
        self.has_failed = self.check.get("passed") is False

    def urgency(self) -> tuple[bool, ...]:
        """Return the section's sort key: wrong figures, broken rules, other problems, and diffs."""
        is_of_rules = "violations" in self.summary
        return (
            not self.has_failed,
            not self.problems,
            is_of_rules and self.has_failed,
            "diff" not in self.summary,
        )

    # What the verdict rests on.

    @cached_property
    def problems(self) -> list[str]:
        problems = warnings.problems(self.summary)
        if self.is_stale:
            return problems[:1]
        if not self.check and (self.job.expected() is not None or self.job.checks_itself()):
            problems.insert(0, "Not checked: the run did not get through its check.")
        return problems

    @cached_property
    def own_warnings(self) -> list[str]:
        return [] if self.is_stale else self._withheld(warnings.own_warnings(self.summary))

    @cached_property
    def warnings(self) -> list[str]:
        return [] if self.is_stale else self._withheld(warnings.warnings(self.summary))

    def _withheld(self, texts: list[str]) -> list[str]:
        # These are part of a profile, whose result is the cells themselves.
        doubts = self.summary.get("doubts", []) if self.job.report else []
        return [text if text in doubts else without_input(text) for text in texts]

    @property
    def is_shown(self) -> bool:
        return bool(self.job.report or self.check or self.problems or self.own_warnings)

    @property
    def excluded(self) -> dict[str, dict[str, Any]]:
        return {} if self.is_stale else self.summary.get("excluded", {})

    # Its files.

    @property
    def changes(self) -> str:
        """Return what has become of the files since the result before; nothing for a first one."""
        files = self.summary["files"]
        counts = {change: files[change] for change in CHANGES if files.get(change)}
        if counts == {"new": files["total"]}:
            return ""
        return ", ".join(f"{count:,} {change}" for change, count in counts.items())

    @property
    def damaged(self) -> list[str]:
        faults = self.summary["damaged"].items()
        return [f"{path}: {without_input(fault)}" for path, fault in faults]

    @property
    def listings(self) -> dict[str, list[str]]:
        """Return, by their headings, the lists that a warning may abridge."""
        summary, hours = self.summary, self.summary.get("hours", {})
        copies = summary.get("skipped_duplicates", {}).items()
        partly = summary.get("coverage", {}).get("partly_covered", [])
        listings = {
            "Spans with no file": _with_lengths(hours.get("missing", [])),
            "Spans with two or more files": _with_lengths(hours.get("doubled", [])),
            "Partly covered time buckets": [
                f"{bucket['bucket']}: {warnings.covered_part(bucket)}" for bucket in partly
            ],
            "Duplicate files, counted once": [f"{copy} (in {kept})" for copy, kept in copies],
            "Files whose last line waits": summary.get("waiting", []),
        }
        return {heading: lines for heading, lines in listings.items() if len(lines) > 1}

    @property
    def result_files(self) -> list[str]:
        names = self.result.made_files()
        return [name for name in names if (self.result.path / name).exists()][:LINKED_FILES]

    @property
    def settings(self) -> str:
        return json.dumps(self.summary["settings"], indent=2, ensure_ascii=False)

    # Its tables.

    @cached_property
    def findings(self) -> list[str]:
        """Return the check's first findings, but for those that its comparisons show."""
        first: list[str] = self.check.get("first", [])
        if self.comparisons or self._lists_unexpected_rows:
            return [text for text in first if text.startswith("manifest: ")]
        return first

    @property
    def _lists_unexpected_rows(self) -> bool:
        """Tell whether the table should be empty and is not, so that its rows are the finding."""
        return self.has_failed and self.job.expected() == EMPTY_TABLE

    @property
    def changed_rows(self) -> str:
        return warnings.changed_rows(self.summary["diff"]) if "diff" in self.summary else ""

    @cached_property
    def changed_sums(self) -> Preview | None:
        is_shown = "diff" in self.summary and self.job.report
        sums = preview(self.result.path / "sums.csv", MOST_ROWS) if is_shown else None
        return sums if sums and sums.rows else None

    @cached_property
    def comparisons(self) -> Preview | None:
        if not self.check or "violations" in self.summary or self._lists_unexpected_rows:
            return None
        passing = ("ok", warnings.NOT_CHECKED)
        path = self.result.path / "check.csv"
        return self._of_a_check(preview(path, HEAD_ROWS, lambda row: row[-1] not in passing))

    @cached_property
    def breakdown(self) -> Preview | None:
        has_one = "breakdown_rows" in self.check
        return preview(self.result.path / BREAKDOWN, HEAD_ROWS) if has_one else None

    @cached_property
    def table(self) -> Preview | None:
        path, summary = self.result.path / "table.csv", self.summary
        if "violations" in summary:
            return self._of_a_check(preview(path, MOST_ROWS, lambda row: row[-1] != "0"))
        if self._lists_unexpected_rows and (rows := preview(path, HEAD_ROWS)):
            return rows._replace(failing=len(rows.rows))
        if not self.job.report:
            return None
        top = summary["settings"]["job"].get("top") or 0
        most = MOST_ROWS if "distributions" in summary else max(HEAD_ROWS, min(top, MOST_ROWS))
        table = preview(path, most)
        if table and has_long_fractions(table):
            return rounded(table, self._measured_columns(table))
        return table

    def _of_a_check(self, table: Preview | None) -> Preview | None:
        if table and not self.job.report:
            table = table.failing_only()
        return table if table and table.rows else None

    def _measured_columns(self, table: Preview) -> list[int]:
        """Return the positions of the columns of numbers. A key or a code is never rounded."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        if "distributions" in self.summary:
            return [n for n, name in enumerate(table.header) if name == "mean"]
        try:
            schema = pq.read_schema(self.result.path / "table.parquet")
        except (OSError, pa.ArrowException):
            return []
        keys = self.job.key_columns()
        return [
            position
            for position, field in enumerate(schema)
            if (pa.types.is_floating(field.type) or pa.types.is_decimal(field.type))
            and field.name not in keys
        ]

    @cached_property
    def rejects(self) -> Preview | None:
        """Return the first rejects' places and reasons. Their text can hold what no job reads."""
        table = preview(self.result.path / "rejects.csv", HEAD_ROWS)
        if not table or not table.rows:
            return None
        rows = [[file, line, without_input(reason)] for file, line, reason, _ in table.rows]
        return Preview(["file", "line", "reason"], rows)

    @cached_property
    def plot(self) -> str:
        return base64.b64encode(_start_of(self.result.path / "plot.png")).decode()

    @cached_property
    def output(self) -> str:
        lines = _start_of(self.result.path / "out" / "0", 4000).split(b"\n")
        return b"\n".join(lines[:HEAD_ROWS]).decode(errors="backslashreplace")


def _start_of(path: Path, size: int = -1) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _with_lengths(hours: list[str]) -> list[str]:
    spans = warnings.hour_spans(hours).items()
    return [f"{span} ({counted(length, 'hour')})" for span, length in spans]
