"""Defines the groups of options that the commands share, and hands them to Typer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow.cli.dataset_options import dataset_options, dataset_settings

TABLE_ENDINGS = (".csv", ".parquet", ".xlsx")

FileArguments = Annotated[
    list[str], Argument(help="Files, folders or quoted globs; compressed or not.")
]
Verbose = Annotated[bool, Option("--verbose", help="Show Snakemake's own output.")]
Timezone = Annotated[str | None, Option(metavar="ZONE", help="Default: UTC.")]
Verbatim = Annotated[
    bool,
    Option("--verbatim", help="For a loader: put no apostrophe before CSV cells such as =1+1."),
]
# A parameter of this type gets a dataset's settings, from an option for each key.
DatasetSettings = Annotated[dict[str, Any], "an option for each key"]


@dataclass(frozen=True)
class RunOptions:
    """Holds the options that say how a one-line command runs."""

    save: Annotated[Path | None, Option(metavar="FILE", help="Also write the job as a config.")] = (
        None
    )
    cores: Annotated[
        int | None, Option(min=1, help="Cores to use. Default: all that are granted.")
    ] = None
    profile: Annotated[str | None, Option(help="A Snakemake profile, such as slurm.")] = None
    verbose: Verbose = False


@dataclass(frozen=True)
class TableOptions:
    """Holds the options that say where and how a command's table is written."""

    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv, .parquet or .xlsx file."),
    ] = None
    verbatim: Verbatim = False

    def __post_init__(self) -> None:
        if self.output and self.output.suffix.lower() not in TABLE_ENDINGS:
            raise typer.BadParameter("give --output a name that ends in .csv, .parquet or .xlsx.")


def given(**settings: Any) -> dict[str, Any]:
    """Return the settings that have a value."""
    return {key: value for key, value in settings.items() if value}


def with_groups_spelt_out(command: Callable[..., None], with_help: bool) -> Callable[..., None]:
    """Return the command with a parameter for each option of its groups.

    A dataset's key gets no option if the command has a parameter of that name.
    """
    own = inspect.signature(command).parameters
    parameters = [spelt for p in own.values() for spelt in _spelt_out(p, set(own), with_help)]

    @wraps(command)
    def gathering(**values: Any) -> None:
        arguments = {name: values.pop(name) for name in own if name in values}
        for name, parameter in own.items():
            if (group := parameter.annotation) == DatasetSettings:
                arguments[name] = dataset_settings(values)
            elif name not in arguments:
                arguments[name] = group(**{part.name: values[part.name] for part in fields(group)})
        command(**arguments)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def _spelt_out(
    parameter: inspect.Parameter, taken: set[str], with_help: bool
) -> list[inspect.Parameter]:
    if parameter.annotation == DatasetSettings:
        options = (option for option in dataset_options().values() if option.parameter not in taken)
        return [
            parameter.replace(
                name=option.parameter, annotation=option.annotation(with_help), default=None
            )
            for option in options
        ]
    if is_dataclass(parameter.annotation):
        return [
            parameter.replace(name=part.name, annotation=part.type, default=part.default)
            for part in fields(parameter.annotation)
        ]
    return [parameter]
