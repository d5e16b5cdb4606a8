"""A look at the first of some files, to fit a config to them."""

import os
import re
from pathlib import Path
from typing import Any

from tallyflow.config.load import validate
from tallyflow.config.where import NUMBER
from tallyflow.errors import TallyError
from tallyflow.formats.csv_layout import first_rows
from tallyflow.formats.parser import Head
from tallyflow.formats.text_file import head_of
from tallyflow.sources.listing import OwnFiles, find_files
from tallyflow.sources.source import Source
from tallyflow.store.workspace import Workspace

TRAFFIC_LINES = {
    "wikistats": r"\d{8} \d{6} \S+ \S+ \d+ \d+",
    "pageview_complete": r"\S+ \S+ (\S+ )?(desktop|mobile-\w+) \d+ ([A-X]\d+)+",
    "pageviews": r"\S+ \S+ \d+ 0",
    "pagecounts": r"\S+ \S+ \d+ \d+",
}
MOSTLY_DIGITS = r"[\d\s.,:/+-]*\d[\d\s.,:/+-]*"


class Sample:
    def __init__(self, settings: dict[str, Any]) -> None:
        config = {
            "datasets": {"input": settings},
            "jobs": {"j": {"kind": "rows", "dataset": "input"}},
        }
        self.dataset = validate(config, ["options"]).datasets["input"]
        self.head, faults = Head(b"", True), []
        for file in find_files(
            "input", self.dataset, Path.cwd(), OwnFiles(Workspace(Path.cwd()).owns, [])
        )[:20]:
            try:
                with Source(file, Path(file.path), self.dataset.encoding) as source:
                    self.head = head_of(source)
            except TallyError as error:
                faults.append(f"{file.path}: {error}")
            if self.head.data.strip():
                self.path = file.path
                return
        raise TallyError("\n".join(faults) or "the files are empty.")

    def rows(self) -> list[list[str]]:
        try:
            return first_rows(self.dataset, self.head)
        except TallyError as error:
            raise TallyError(f"{self.path}: {error}") from None

    def numbered_columns(self) -> list[str]:
        return [str(n + 1) for n in range(max(map(len, self.rows()), default=1))]

    def traffic_format(self) -> str | None:
        lines = self.head.data.decode(errors="replace").splitlines()[:200]
        for name, pattern in TRAFFIC_LINES.items():
            if sum(bool(re.fullmatch(pattern, line)) for line in lines) > 0.8 * len(lines):
                return name
        return None


def fitted(files: list[str]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """A dataset (without its files), a first job, and the columns that were seen."""
    sample = Sample({"files": files})
    if name := sample.traffic_format():
        timed = name == "wikistats" or re.search(r"\d{8}", os.path.basename(sample.path))
        job: dict[str, Any] = {"every": "hour"} if timed else {"by": ["language"]}
        return {"format": name}, job | {"sum": ["hits"]}, ["time", "language", "title", "hits"]
    rows = sample.rows()
    tabular = re.search(r"\.[ct]sv(\.\w+)?$", sample.path.lower())
    lines = sum(bool(line.strip()) for line in sample.head.data.splitlines()[:130])
    if not tabular and (len(rows) < 0.7 * lines or len(rows[0]) == 1):
        return {"format": "lines"}, {}, ["line"]
    at = next((n for n, row in enumerate(rows) if all(map(str.strip, row[:-1] or row))), 0)
    names, body = [name.strip() for name in rows[at]], rows[at + 1 :]
    dataset: dict[str, Any] = {}
    repeats_a_value = any(name and name in (row[n] for row in body) for n, name in enumerate(names))
    if repeats_a_value or any(re.fullmatch(MOSTLY_DIGITS, name) for name in names):
        names, body = [f"column_{n + 1}" for n in range(len(names))], rows
        dataset["columns"] = names
    return dataset, _first_question(names, body), [name for name in names if name]


def _first_question(names: list[str], body: list[list[str]]) -> dict[str, Any]:
    """Count by the column with the fewest values, and sum one that holds amounts."""
    values = {name: {row[n].strip() for row in body} - {""} for n, name in enumerate(names) if name}
    texts = [
        n for n, seen in values.items() if any(not re.fullmatch(MOSTLY_DIGITS, v) for v in seen)
    ]
    keys = sorted(texts, key=lambda name: (len(values[name]) < 2, len(values[name])))
    amounts = [
        name
        for name, seen in values.items()
        if all(re.fullmatch(NUMBER, v) for v in seen)
        and any(re.search(r"\.\d\d?$", v) for v in seen)
    ]
    return {key: found[:1] for key, found in (("by", keys), ("sum", amounts)) if found}
