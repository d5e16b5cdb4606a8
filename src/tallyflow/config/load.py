"""From YAML to a valid config, with mistakes reported by place."""

import re
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tallyflow.config.root import Config
from tallyflow.errors import TallyError, nearest

MERGE = "tag:yaml.org,2002:merge"


class TextLoader(yaml.CSafeLoader):
    """Keeps every scalar as text, so that `no`, `01234` and `23:00` stay what they say."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {"<": [(MERGE, re.compile("^<<$"))]}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if key.tag != MERGE and str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_config(*paths: str | Path) -> dict[str, Any]:
    """The settings in YAML files, later ones over earlier, with every value kept as text."""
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
        return {key: _with_text_paths(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_text_paths, value))
    return str(value) if isinstance(value, Path) else value


def validate(settings: Mapping[str, Any], sources: Iterable[str | Path] = ()) -> Config:
    try:
        return Config.model_validate(_with_text_paths(settings))
    except ValidationError as error:
        origin = ", ".join(Path(source).name for source in sources) or "config"
        problems = dict.fromkeys(_describe(each) for each in error.errors())
        raise TallyError("\n".join(f"{origin}: {each}" for each in problems)) from None


def _describe(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    place = [str(step) for step in error["loc"]]
    if place[:1] == ["jobs"]:
        del place[2:3]  # pydantic puts the job's kind here
    place = [step for step in place if "[" not in step] + list(context.get("place", ()))
    given = error["input"]
    match error["type"]:
        case "mistake":
            problem = error["msg"]
        case "missing":
            problem = "this key is required."
        case "union_tag_not_found":
            place.append("kind")
            problem = "this key is required: tally, rows, collisions, mapreduce or sql."
        case "union_tag_invalid":
            place.append("kind")
            kinds = re.findall("'(.+?)'", context["expected_tags"])
            problem = f"unknown kind {context['tag']!r}. {nearest(context['tag'], kinds)}"
        case "literal_error":
            choices = [a or b for a, b in re.findall("'(.+?)'|\"(.+?)\"", context["expected"])]
            problem = f"{given!r} is not allowed. {nearest(str(given), choices)}"
        case "string_type" if not isinstance(given, dict | list):
            problem = f"{given!r} must be text. Put it in quotes."
        case "model_type" | "model_attributes_type" | "dict_type":
            problem = f"expected `key: value` pairs, not {given!r}. Check the indentation."
        case _:
            problem = f"{error['msg']}, not {given!r}."
    return f"{'.'.join(place) or 'top level'}: {problem}"
