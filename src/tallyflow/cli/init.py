"""Implements `tallyflow init`, which writes a config and a SLURM profile to edit."""

import glob
import os
import sys
from pathlib import Path
from typing import Any

from tallyflow.about import WORKFLOW
from tallyflow.cli.saved import as_yaml
from tallyflow.console import Console
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.wording import CONTROL, printable

BLANK = """\
# Point `files` at your data, name your columns, then: tallyflow run
datasets:
  data:
    files: data/*.csv*              # a glob, a folder, a file or a list; compressed or not
    # format: csv                   # or excel, json, jsonl, parquet, access_log, lines, ...
    # columns: [id, region, amount] # only for files without a header

jobs:
  totals:
    kind: tally                     # or rows, profile, validate, collisions, mapreduce, sql
    dataset: data
    # by: [region]                  # one row for each value
    # sum: [amount]
"""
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
    from tallyflow.cli.fitting import fitted

    fit = fitted(files, reading)
    patterns = [
        p if os.path.isabs(p) or is_s3_url(p) else os.path.relpath(p, folder)
        for p in _as_patterns(files)
    ]
    dataset = {"files": patterns[0] if len(patterns) == 1 else patterns, **fit.dataset}
    job = {"kind": "tally", "dataset": "data", **fit.job}
    advice = "".join(f"    # {_one_line(line)}\n" for line in fit.advice)
    by_time = (
        "    # every: day                    # or hour, month, weekday, ...\n"
        if "time" in dataset
        else ""
    )

    def block(name: str, settings: dict[str, object]) -> str:
        # Dumped beside a nested list, which keeps the mapping itself from being set on one line.
        text = as_yaml({**settings, "_": [0]}).removesuffix("_: [0]\n")
        return f"  {name}:\n" + "".join(f"    {line}\n" for line in text.splitlines())

    return (
        "# Fitted to the heads of the files. Check it, then: tallyflow run\n"
        f"# Columns: {', '.join(map(_one_line, fit.columns))}\n"
        f"datasets:\n{block('data', dataset)}{advice}\njobs:\n{block('totals', job)}{by_time}"
    )


def _one_line(text: str) -> str:
    """Return `text` on one line, so that it cannot end the comment that it is put in."""
    return " ".join(CONTROL.sub(" ", printable(text)).split())


def _as_patterns(files: list[str]) -> list[str]:
    """Return a plain glob that matches exactly `files`, so that new files join, or else `files`."""
    names = [os.path.basename(file) for file in files]
    ending = os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    ending = ending[ending.index(".") :] if "." in ending else ""
    pattern = os.path.join(glob.escape(os.path.dirname(files[0])), f"*{glob.escape(ending)}")
    fits = len(files) > 1 and sorted(glob.glob(pattern)) == sorted(files)
    return [pattern] if fits else files
