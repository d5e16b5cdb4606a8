"""Makes an option of each key of a dataset, and turns options into settings and back."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_origin

import typer
import yaml

from tallyflow.config.base import Model
from tallyflow.config.dataset import Dataset, with_implied_format
from tallyflow.config.text_yaml import TextLoader
from tallyflow.config.time_column import TimeColumn
from tallyflow.wording import yaml_line

Settings = dict[str, Any]
# How an option's text becomes a value: `texts` and `columns` are lists, and only the second is split at commas.
OptionShape = Literal["flag", "text", "texts", "columns", "pairs", "nested", "where"]

SHAPES: dict[str, OptionShape] = {  # of the keys whose type does not tell
    **dict.fromkeys(("columns", "optional", "key", "order_by"), "columns"),
    **dict.fromkeys(("fetch", "lookup"), "nested"),
    "layout": "pairs",
    "time.format": "texts",
    "where": "where",
}
METAVARS = {"columns": "A,B", "pairs": "NAME=VALUE", "nested": "YAML", "where": "TEST"}
OPERATORS = {"=": "equals", "!=": "not", "~": "contains", ">=": "min", "<=": "max"}
WHERE_HELP = (
    "COLUMN=VALUE, or with !=, ~ (contains), >= or <=; repeatable. Or SQL in parentheses, "
    "or the YAML of a config."
)
OF_A_JOB: dict[str, OptionShape] = {
    "timezone": "text",
    "verbatim": "flag",
}  # further keys that a message may offer


class DatasetOption(NamedTuple):
    """Describes the option of one key."""

    key: str  # with a dot, for one below `time`
    shape: OptionShape
    model: type[Model] = Dataset

    @property
    def parameter(self) -> str:
        return self.key.replace(".", "_")

    @property
    def flag(self) -> str:
        return "--" + self.parameter.replace("_", "-")

    def annotation(self, with_help: bool) -> Any:
        """Return the annotation from which Typer makes the option."""
        flags = f"{self.flag}/--no-{self.flag[2:]}" if self.shape == "flag" else self.flag
        metavar = None if self.shape == "flag" else METAVARS.get(self.shape, "TEXT")
        option = typer.Option(flags, metavar=metavar, help=self._help() if with_help else "")
        kinds = {"flag": bool, "text": str}
        return Annotated[kinds.get(self.shape, list[str]) | None, option]

    def _help(self) -> str:
        from tallyflow.config.reference import meaning_of

        if self.shape == "where":
            return WHERE_HELP
        meaning = meaning_of(self.model, self.key.rpartition(".")[2]).replace("`", "")
        return meaning if self.shape in ("flag", "text") else f"{meaning} Repeatable."


@cache
def dataset_options() -> dict[str, DatasetOption]:
    """Return the options by their keys. `files` has none, since it is a command's argument."""
    options = []
    for key, field in Dataset.model_fields.items():
        by_type: dict[Any, OptionShape] = {list: "texts", dict: "pairs"}
        is_flag = field.annotation in (bool, bool | None)
        shape = SHAPES.get(key) or by_type.get(get_origin(field.annotation), "text")
        options.append(DatasetOption(key, "flag" if is_flag else shape))
        if key == "time":
            inner = (f"time.{name}" for name in TimeColumn.model_fields if name != "column")
            options += (DatasetOption(own, SHAPES.get(own, "text"), TimeColumn) for own in inner)
    return {option.key: option for option in options if option.key != "files"}


def dataset_settings(given: Mapping[str, Any]) -> Settings:
    """Return the settings for the options' values, which are given by their parameters' names."""
    settings: Settings = {}
    for key, option in dataset_options().items():
        if (value := given.get(option.parameter)) is not None and value != []:
            settings[key] = _value(option, value)
    if settings.get("log_format") == "":  # an unset shell variable must not mean the default
        raise typer.BadParameter(
            "--log-format is empty. In a shell, put the format in single quotes."
        )
    if of_time := {key[5:]: settings.pop(key) for key in list(settings) if key.startswith("time.")}:
        if "time" not in settings:
            raise typer.BadParameter("--time-format and --time-repeated-hour need --time COLUMN.")
        settings["time"] = {"column": settings["time"], **of_time}
    return with_implied_format(settings)


def _value(option: DatasetOption, given: Any) -> Any:
    match option.shape:
        case "columns":
            return column_names(option.flag, given)
        case "pairs" if option.key == "layout" and not re.search("[={]", given[-1]):
            return given[-1]  # a file
        case "pairs":
            return {name: value for text in given for name, value in _pairs(option, text).items()}
        case "nested":
            values = [_loaded(option.flag, t) if t.startswith(("{", "[")) else t for t in given]
            return values[0] if len(values) == 1 else values
        case "where":
            return where_setting(given)
    return given


def column_names(flag: str, texts: list[str]) -> list[str]:
    """Return the names in texts such as `a,b`. One in brackets is YAML, for a name with a comma."""
    lists = (
        _loaded(flag, t) if t.startswith('["') else map(str.strip, t.split(",")) for t in texts
    )
    return [name for names in lists for name in names]


def _pairs(option: DatasetOption, text: str) -> Settings:
    if text.startswith("{"):
        return dict(_loaded(option.flag, text))
    name, equals, value = text.partition("=")
    if not equals:
        raise typer.BadParameter(f"{option.flag} {text!r}: write NAME=VALUE.")
    is_yaml = option.key != "derive" and value.startswith(("{", "["))
    return {name.strip(): _loaded(option.flag, value) if is_yaml else value}


def where_setting(texts: list[str]) -> Settings | str:
    """Parse the `--where` options into a `where`."""
    as_sql = [text for text in texts if text.startswith("(") and text.endswith(")")]
    if as_sql and len(as_sql) < len(texts):
        raise typer.BadParameter("write either every --where as SQL in parentheses, or none.")
    where: Settings = {}
    for text in () if as_sql else texts:
        for column, condition in _conditions(text):
            own = where.setdefault(column, {})
            for operator, value in condition.items():
                both_lists = isinstance(value, list) and isinstance(own.get(operator), list)
                if operator in own and not both_lists and operator not in ("min", "max"):
                    raise typer.BadParameter(f"--where {text!r}: {column} has such a test already.")
                own[operator] = own[operator] + value if both_lists else value
    return " and ".join(as_sql) or where


def _conditions(text: str) -> list[tuple[str, Settings]]:
    if text.startswith("{") and text.endswith("}"):
        given = _loaded("--where", text).items()
        return [(name, own if isinstance(own, dict) else {"equals": own}) for name, own in given]
    if not (parts := re.fullmatch(r"(.+?)(!=|>=|<=|=|~)(.*)", text, re.DOTALL)):
        raise typer.BadParameter(
            f"--where {text!r}: write COLUMN=VALUE, use !=, ~, >= or <=, or put SQL in parentheses."
        )
    operator = OPERATORS[parts[2]]
    value = parts[3].strip() if operator in ("min", "max") else [parts[3]]
    return [(parts[1].strip(), {operator: value})]


def _loaded(flag: str, text: str) -> Any:
    try:
        value = yaml.load(text, TextLoader)
    except yaml.YAMLError as error:
        problem = getattr(error, "problem", error)
        raise typer.BadParameter(f"{flag} {text!r} is not valid YAML: {problem}.") from None
    if text.startswith("{") and not isinstance(value, dict):
        raise typer.BadParameter(f"{flag} {text!r}: write {{NAME: VALUE}}.")
    return value


def as_options(key: str, value: Any) -> str | None:
    """Spell a setting for a shell: `skip_rows: 2` becomes `--skip-rows 2`. None if it has no option."""
    option = DatasetOption(key, OF_A_JOB[key]) if key in OF_A_JOB else dataset_options().get(key)
    if not option or value is None:
        return option.flag if option else None
    if option.shape == "flag":
        return option.flag if value == "true" else f"--no-{option.flag[2:]}"
    return " ".join(f"{option.flag} {shlex.quote(text)}" for text in _texts(option, value))


def as_job_options(key: str, value: Any) -> str | None:
    """Spell a setting for a shell if it is a job's, and not a dataset's."""
    return as_options(key, value) if key in OF_A_JOB else None


def _texts(option: DatasetOption, value: Any) -> list[str]:
    """Return the option's texts that give this value."""
    if option.shape == "where" and isinstance(value, str):
        return [f"({value})"]
    if isinstance(value, list) and option.shape == "columns":
        names = list(map(str, value))
        if all(re.fullmatch(r"\w+", name) for name in names):
            return [",".join(names)]
        return [f"[{yaml_line(name)}]" if re.search(r'^\["|,', name) else name for name in names]
    if isinstance(value, list) and option.shape == "texts":
        return list(map(str, value))
    if (
        isinstance(value, dict)
        and option.shape == "pairs"
        and not re.search("[={]", "".join(value))
    ):
        return [
            f"{n}={own if isinstance(own, str) else yaml_line(own)}" for n, own in value.items()
        ]
    return [value if isinstance(value, str) else yaml_line(value)]
