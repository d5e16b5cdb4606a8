"""Implements `tallyflow init`, which writes a config and a SLURM profile to edit."""

import os
import sys
from pathlib import Path
from typing import Any

from tallyflow.about import WORKFLOW
from tallyflow.cli.saved import as_yaml
from tallyflow.console import Console
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.wording import CONTROL, listed, printable

BLANK = """\
# Point `files` at your data, name your columns, then: tallyflow run
datasets:
  data:
    files: data/*.csv*              # a glob, a folder, a file or a list; compressed or not
    # format: csv                   # or excel, fixed, json, jsonl, parquet, access_log, lines, ...
    # columns: [id, region, amount] # only for files without a header

jobs:
  totals:
    kind: tally                     # or rows, profile, validate, collisions, mapreduce, sql
    dataset: data
    # by: [region]                  # one row for each value
    # sum: [amount]
"""
BY_TIME = "    # every: day                    # or hour, month, weekday, ...\n"
IDEAS = """\
    # where: {COLUMN: VALUE}        # or {contains: TEXT}, {min: 1, max: 9}, a list of values
    # expect: control.csv           # fail unless the table matches these totals
"""


def initialise(folder: Path, files: list[str], reading: dict[str, Any] | None = None) -> None:
    config = (_fitted_config(folder, files, reading or {}) if files else BLANK) + IDEAS
    config += f"\n# Every key is explained in {WORKFLOW / 'config' / 'README.md'}\n"
    profile = (WORKFLOW / "profiles" / "slurm" / "config.yaml").read_text()
    for path, content in (
        (folder / "config.yaml", config),
        (folder / "slurm/config.yaml", profile),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            Console(sys.stderr).show(f"Kept {path}, which exists already.")
        else:
            path.write_text(content, "utf-8")
            Console(sys.stderr).show(f"Wrote {path}.")
    change_folder = f"cd {folder}, " if folder != Path() else ""
    Console(sys.stderr).show(f"Next: {change_folder}edit config.yaml, then `tallyflow run`.")


def _fitted_config(folder: Path, files: list[str], reading: dict[str, Any]) -> str:
    """Return a config with a dataset and a first job for each table among the files."""
    from tallyflow.cli.fitting import fitted
    from tallyflow.stages.folder_tables import as_patterns, tables_in

    tables = tables_in(files, reading, [])
    for line in tables.described() if tables else ():
        Console(sys.stderr).show(line)
    by_name = tables.datasets if tables else {"data": {"files": files, **reading}}
    datasets, jobs = "", ""
    for name, settings in by_name.items():
        fit = fitted(settings["files"], {k: v for k, v in settings.items() if k != "files"})
        patterns = [
            path if os.path.isabs(path) or is_s3_url(path) else os.path.relpath(path, folder)
            for path in as_patterns(settings["files"])
        ]
        dataset = {"files": patterns[0] if len(patterns) == 1 else patterns, **fit.dataset}
        datasets += (
            f"  # Columns: {', '.join(map(_one_line, fit.columns))}\n{_block(name, dataset)}"
        )
        datasets += "".join(f"    # {_one_line(line)}\n" for line in fit.advice)
        job = {"kind": "tally", "dataset": name, **fit.job}
        jobs += _block("totals" if len(by_name) == 1 else f"{name}_totals", job)
        jobs += BY_TIME if "time" in dataset else ""
    heading = "# Fitted to the heads of the files. Check it, then: tallyflow run\n"
    if tables and tables.not_data:
        heading += f"# Not data, and left out: {_one_line(listed(tables.not_data, 20))}\n"
    return f"{heading}datasets:\n{datasets}\njobs:\n{jobs}"


def _block(name: str, settings: dict[str, object]) -> str:
    # Dumped beside a nested list, which keeps the mapping itself from being set on one line.
    text = as_yaml({**settings, "_": [0]}).removesuffix("_: [0]\n")
    return f"  {name}:\n" + "".join(f"    {line}\n" for line in text.splitlines())


def _one_line(text: str) -> str:
    """Return `text` on one line, so that it cannot end the comment that it is put in."""
    return " ".join(CONTROL.sub(" ", printable(text)).split())
