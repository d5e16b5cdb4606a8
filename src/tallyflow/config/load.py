"""Turns YAML into a valid config, and reports each mistake by its place."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tallyflow.config.mistakes import described
from tallyflow.config.root import Config
from tallyflow.config.text_yaml import TextLoader
from tallyflow.errors import TallyError


def read_config(*paths: str | Path) -> dict[str, Any]:
    """Read YAML files, later ones over earlier, and keep every value as text."""
    settings: dict[str, Any] = {}
    for path in paths:
        try:
            with open(path, "rb") as file:
                content = yaml.load(file, TextLoader)
        except OSError as error:
            raise TallyError(
                f"{path}: {error.strerror}. Check the path, or run `tallyflow init` for a config."
            ) from None
        except yaml.YAMLError as error:
            raise TallyError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(content, dict):
            raise TallyError(f"{path} must hold the keys datasets and jobs.")
        settings = overlay(settings, content)
    return settings


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both else value
    return merged


def _with_text_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_text_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_text_paths, value))
    return str(value) if isinstance(value, Path) else value


def validate(settings: Mapping[str, Any], sources: Iterable[str | Path] = ()) -> Config:
    try:
        return Config.model_validate(_with_text_paths(settings))
    except ValidationError as error:
        origin = ", ".join(Path(source).name for source in sources) or "config"
        raise TallyError(described(error, origin)) from None
