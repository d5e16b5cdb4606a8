"""Turns `read('a.csv', skip_rows=2)`, and DuckDB's `read_csv` and its kin, into a dataset's settings."""

import re
from pathlib import Path
from typing import Any

from tallyflow.config.base import as_list
from tallyflow.config.dataset import Dataset
from tallyflow.config.python_values import as_written
from tallyflow.errors import TallyError, nearest
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import session
from tallyflow.plan.sql.faults import explained
from tallyflow.stages.sniff import Sample, first_columns

Settings = dict[str, Any]

FORMAT_OF_CALL = {
    "read": None,
    "read_csv": "csv",
    "read_json": None,  # a document or lines, as the file shows
    "read_ndjson": "jsonl",
    "read_parquet": "parquet",
    "parquet_scan": "parquet",
    "read_xlsx": "excel",
}
# DuckDB's options that are one of our keys under another name.
RENAMED = {
    **dict.fromkeys(("delim", "sep", "delimiter"), "separator"),
    **dict.fromkeys(("names", "column_names"), "columns"),
    **dict.fromkeys(("dtypes", "column_types"), "types"),
    "nullstr": "missing",
    "skip": "skip_rows",
    "decimal_separator": "decimal",
    "null_padding": "ragged",
}
# These ask for what is always done, or tune a guess that is here checked against every row.
ALWAYS_TRUE = ("auto_detect", "union_by_name", "hive_partitioning", "strict_mode")
WITHOUT_EFFECT = ("compression", "sample_size", "parallel")
FROM_THE_HEAD = ("header", "all_varchar", "dateformat", "timestampformat")
JSON_FORMATS = {
    "array": "json",
    "unstructured": "json",
    "newline_delimited": "jsonl",
    "nd": "jsonl",
}
TYPES = {
    r"varchar.*|string|char.*": "text",
    r"u?(tiny|small|big|huge)int|u?int(eger|\d*)": "integer",
    r"(decimal|numeric).*": "number",
    r"double|real|float\d": "float",
    r"timestamp.+|datetime": "timestamp",
    "interval": "duration",
    "bool": "boolean",
}


def is_table_call(table: tree.Node) -> bool:
    """Tell whether an item of a FROM clause is a call that reads files."""
    return table.get("type") == "TABLE_FUNCTION" and _name(table) in FORMAT_OF_CALL


def _name(table: tree.Node) -> str:
    return tree.function_name(table["function"]).removesuffix("_auto")


class TableCall:
    """Holds the settings that one call gives. Those that depend on the files' heads come later."""

    def __init__(self, table: tree.Node) -> None:
        self.name = _name(table)
        self.settings: Settings = {}
        self._later: Settings = {}
        files, options = self._arguments(table["function"])
        for option, value in options.items():
            self._require_shape(option, value)
        if self.name == "read_json" and "format" in options:
            options["format"] = JSON_FORMATS.get(options["format"], options["format"])
        for option, value in options.items():
            self._take(option, value)
        own_format = {"format": FORMAT_OF_CALL[self.name]} if FORMAT_OF_CALL[self.name] else {}
        self.settings = {"files": files} | own_format | self.settings

    def _arguments(self, call: tree.Node) -> tuple[list[str], Settings]:
        """Return the paths, and the other arguments by name, with their values as text."""
        values: Settings = {}
        for argument in call["arguments"]:
            name, node = argument["name"], argument["expression"]
            if node["type"] == "COMPARE_EQUAL" and tree.is_column(node["left"]):
                name, node = tree.column_name(node["left"]), node["right"]
            if (name := name.lower() or "files") in values:
                raise self._mistake("give one path or a list of them, and each option once")
            values[name] = self._constant(name, node)
        values = as_written(values)
        if not (files := values.pop("files", None)) or isinstance(files, dict):
            raise self._mistake("give a path in single quotes, or a list of them")
        return files if isinstance(files, list) else [files], values

    def _constant(self, name: str, node: tree.Node) -> Any:
        import duckdb

        if (text := tree.string_of(node)) is not None:
            return text
        if tree.is_column(node):  # DuckDB takes a bare word for text
            return tree.column_name(node)
        if tree.function_name(node) == "struct_pack":  # whose members may be such words
            return {a["name"]: self._constant(name, a["expression"]) for a in node["arguments"]}
        try:
            return session().execute(f"select {tree.expression_sql(node)}").fetchall()[0][0]
        except duckdb.Error as error:
            raise self._mistake(f"{name} must be a constant: {explained(error)}") from None

    def _require_shape(self, option: str, value: Any) -> None:
        """Check the options that are used here. The config's own check names any other mistake."""
        key = RENAMED.get(option, option)
        if key in ("types", "derive") and not isinstance(value, dict):
            raise self._mistake(f"give {option} by column, as in {{'zip': ...}}")
        if key in (*FROM_THE_HEAD, "filename", "format") and not isinstance(value, str):
            raise self._mistake(f"{option} takes one value")

    def _take(self, option: str, value: Any) -> None:
        key, is_true = RENAMED.get(option, option), value in ("true", "1")
        if key == "columns" and isinstance(value, dict):
            if self.name in ("read_json", "read_ndjson"):
                raise self._mistake(
                    "columns is not taken. Select the columns, and give their types in types"
                )
            self.settings |= {"columns": list(value), "types": _our_types(value)}
        elif key == "types":
            self.settings["types"] = self.settings.get("types", {}) | _our_types(value)
        elif key == "ignore_errors":
            self.settings |= {"max_rejects": "unlimited"} if is_true else {}
        elif key == "filename":
            if value not in ("false", "0"):
                derived = {"filename" if is_true else value: "file"}
                self.settings["derive"] = self.settings.get("derive", {}) | derived
        elif key in FROM_THE_HEAD:
            self._later[key] = value
        elif (
            (key in ALWAYS_TRUE and is_true)
            or key in WITHOUT_EFFECT
            or (key, value) in (("format", "auto"), ("records", "true"), ("records", "auto"))
            or (key == "escape" and value == '"')
        ):
            pass
        elif key in Dataset.model_fields:
            self.settings[key] = value
        elif key in ALWAYS_TRUE:
            raise self._mistake(
                f'{option}=false is not taken; see "Coming from DuckDB" in the manual'
            )
        else:
            known = [*Dataset.model_fields, *RENAMED, *FROM_THE_HEAD, "ignore_errors", "filename"]
            raise self._mistake(f"the option {option} is not taken. {nearest(option, known)}")

    def completed(self, settings: Settings, root: Path) -> Settings:
        """Return the dataset's settings with those that the head of its first file must tell."""
        header = self._later.get("header")
        if header in ("false", "0") and "columns" not in settings:
            count = len(Sample(settings, root).numbered_columns())
            names = [f"column{number:0{len(str(count - 1))}}" for number in range(count)]
            settings = settings | {"columns": names}
        elif header in ("true", "1") and "columns" in settings:  # which replace the header's names
            skipped = str(settings.get("skip_rows") or 0)
            settings = settings | {
                "skip_rows": int(skipped) + 1 if skipped.isdecimal() else skipped
            }
        types = dict(settings.get("types", {}))
        if self._later.get("all_varchar") in ("true", "1"):
            types = dict.fromkeys(first_columns(settings, root), "text") | types
        for kind in ("date", "timestamp"):
            if pattern := self._later.get(f"{kind}format"):
                fitting = _columns_that_fit(pattern, settings, root)
                named = [name for name, declared in types.items() if declared == kind]
                types |= {
                    name: {kind: pattern}
                    for name in (*named, *fitting)
                    if types.get(name, kind) == kind
                }
        return settings | {"types": types} if types else settings

    def _mistake(self, problem: str) -> TallyError:
        return TallyError(f"{self.name}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")


def _our_types(types: Settings) -> Settings:
    def ours(declared: Any) -> Any:
        if not isinstance(declared, str):
            return declared
        names = (name for form, name in TYPES.items() if re.fullmatch(form, declared.lower()))
        return next(names, declared.lower())

    return {column: ours(declared) for column, declared in types.items()}


def _columns_that_fit(pattern: str, settings: Settings, root: Path) -> list[str]:
    """Return the columns whose first cells are all dates of this pattern, or missing."""
    from tallyflow.kernels.codes import NO_TIME
    from tallyflow.kernels.keys import Groups
    from tallyflow.kernels.text import Text
    from tallyflow.values.times import read_times

    def fits(times: Any) -> bool:
        return (times.bad is None or not times.bad.any()) and (times.values != NO_TIME).any()

    columns = first_columns(settings, root)  # which also checks the settings
    marks = Groups.of(Text.of(as_list(settings.get("missing", ""))))
    return [
        name
        for name, cells in columns.items()
        if fits(read_times(name, cells.emptied(marks.contains(cells)), [pattern]))
    ]
