"""The configs that the one-line commands write for themselves."""

from itertools import count
from pathlib import Path
from typing import Any

import yaml

from tallyflow.config.load import validate
from tallyflow.store.files import (
    digest,
    write_whole,
)

HEADING = (
    "# Written by `tallyflow {command}`. Edit it at will, then: tallyflow run {name}\n"
    "# Once edited it is never overwritten. Checksum: {checksum}\n"
)


def as_yaml(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )


def job_name(command: str, *identity: object) -> str:
    """The same for the same question, whatever the files, so that a repeat reads only new ones."""
    return f"{command}_{digest(*identity)[:8]}"


def write_config(
    job: str, dataset: dict[str, Any], settings: dict[str, Any], folder: Path = Path()
) -> Path:
    config = {"datasets": {"input": dataset}, "jobs": {job: {**settings, "dataset": "input"}}}
    validate(config, ["options"])
    command, _, question = job.partition("_")
    for number in count(1):
        path = folder / f"tallyflow-{command}-{question}{f'-{number}' * (number > 1)}.yaml"
        if not path.exists() or _is_unedited(command, path):
            break
    write_whole(path, _text(command, path, as_yaml(config)))
    return path


def _text(command: str, path: Path, body: str) -> str:
    return HEADING.format(command=command, name=path.name, checksum=digest(body)) + body


def _is_unedited(command: str, path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    return text == _text(command, path, text.split("\n", 2)[-1])
