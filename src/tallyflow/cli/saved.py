"""Writes the configs that the one-line commands save."""

import os
import re
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from tallyflow.errors import TallyError
from tallyflow.store.files import digest, write_whole

JOB_CONFIGS = "tallyflow-mapreduce-*.yaml"
HEADING = (
    "# Written by `tallyflow mapreduce`. Edit it at will, then: tallyflow run {name}\n"
    "# Once edited it is never overwritten. Checksum: {checksum}\n"
)


def as_yaml(settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )


def one_job(name: str, dataset: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """Return a config with one job, which reads one dataset called `input`."""
    return {"datasets": {"input": dataset}, "jobs": {name: job | {"dataset": "input"}}}


def save_config(path: Path, config_of: Callable[[str], dict[str, Any]]) -> None:
    """Write the config for `--save`. Its job is named after the file, so no two share a result."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", path.stem)[:100]
    text = as_yaml(config_of(name))
    if not os.path.lexists(path):
        write_whole(path, text)
    elif not path.is_file() or path.read_bytes() != text.encode():
        raise TallyError(f"{path} exists. Move it, or give --save another name.")


def save_job_config(folder: Path, earlier: Path | None, name: str, config: dict[str, Any]) -> Path:
    """Write a map/reduce folder's config in place of the earlier one, unless that was edited."""
    stem = "-".join(earlier.stem.split("-")[:3]) if earlier else f"tallyflow-{name}"
    for number in count(1):
        suffix = f"-{number}" if number > 1 else ""
        path = folder / f"{stem.replace('_', '-')}{suffix}.yaml"
        if not os.path.lexists(path) or _is_unedited(path):
            break
    write_whole(path, _with_heading(path, as_yaml(config)))
    return path


def _with_heading(path: Path, body: str) -> str:
    return HEADING.format(name=path.name, checksum=digest(body)) + body


def _is_unedited(path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    return text == _with_heading(path, text.split("\n", 2)[-1])
