"""Writes config/schema.json and config/README.md from the models: `make reference`."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from tallyflow.about import WORKFLOW
from tallyflow.config.base import Model
from tallyflow.config.root import Config

SECTIONS = {
    "Config": "Top level",
    "Dataset": "`datasets.<name>`",
    "TimeColumn": "`datasets.<name>.time`",
    "FixedColumn": "`datasets.<name>.layout.<column>`",
    "Fetch": "`datasets.<name>.fetch`",
    "Lookup": "`datasets.<name>.lookup`",
    "Tally": "`kind: tally`",
    "Rows": "`kind: rows`",
    "Profile": "`kind: profile`",
    "Validate": "`kind: validate`",
    "Collisions": "`kind: collisions`",
    "MapReduce": "`kind: mapreduce`",
    "Sql": "`kind: sql`",
    "Diff": "`kind: diff`",
    "Export": "`kind: export`",
    "Condition": "`where.<column>`",
    "Plot": "`plot`",
    "Scratch": "`scratch`",
    "Cluster": "`cluster`",
    "Dask": "`dask`",
    "Spark": "`spark`",
}
INTRODUCTION = """# Config reference

<!-- Generated from the pydantic models by `make reference`. -->

Every value is read as text, so `no`, `01234` and `23:00` need no quotes. A key that takes a list
also takes a single value. Paths are relative to the working directory. `--config` overrides the
file: `--config 'jobs={obama: {every: day}}'`. [schema.json](../config/schema.json) serves editors, and
[examples/](../config/examples) holds whole configs. On the command line, each key of a
dataset is an option, such as `--skip-rows 2`. [Reading files](../docs/reading.md) and
[results](../docs/results.md) give the rules behind these keys.
"""


def schema() -> dict[str, Any]:
    whole = Config.model_json_schema()
    for model in _models(Model):
        described = whole if model is Config else whole["$defs"].get(model.__name__)
        for name, meaning in _meanings(model).items() if described else ():
            field = described["properties"][model.model_fields[name].alias or name]
            fields = field | {"description": meaning}
            field.clear()
            field.update(sorted(fields.items()))
    return whole


def _models(base: type[Model]) -> Iterator[type[Model]]:
    for model in base.__subclasses__():
        yield model
        yield from _models(model)


@cache
def _meanings(model: type[Model]) -> dict[str, str]:
    """Return the docstring below each field. Pydantic would parse the source at every start."""
    meanings = {}
    for base in (base for base in reversed(model.__mro__) if issubclass(base, Model)):
        definition = ast.parse(inspect.getsource(base)).body[0]
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    meanings[name] = inspect.cleandoc(text)
    return meanings


def meaning_of(model: type[Model], key: str) -> str:
    """Return a key's choices, if it has any, and what it means."""
    field = _properties(model)[key]
    return _meaning(field | {"description": _meanings(model)[key]})


@cache
def _properties(model: type[Model]) -> dict[str, Any]:
    return dict(model.model_json_schema()["properties"])


def reference() -> str:
    whole = schema()
    models = {"Config": whole, **whole["$defs"]}
    lines = [INTRODUCTION]
    for model, heading in SECTIONS.items():
        lines += [f"## {heading}\n", models[model]["description"] + "\n"]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        required = models[model].get("required", ())
        for key, field in models[model]["properties"].items():
            if key != "kind":
                default = "required" if key in required else _default(field.get("default"))
                lines.append(f"| `{key}` | {default} | {_meaning(field)} |")
        lines.append("")
    return "\n".join(lines)


def _default(value: Any) -> str:
    if value is None or value in ([], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _meaning(field: dict[str, Any]) -> str:
    choices = [c for option in field.get("anyOf", [field]) for c in option.get("enum", ())]
    listed = ", ".join(f"`{choice}`" for choice in choices if isinstance(choice, str))
    text = " ".join(field["description"].split())
    return f"{listed}. {text}" if listed else text


def generated_files() -> dict[str, str]:
    return {"schema.json": json.dumps(schema(), indent=2) + "\n", "README.md": reference()}


if __name__ == "__main__":
    for name, content in generated_files().items():
        (WORKFLOW / "config" / name).write_text(content)
