"""Implements `tallyflow count`."""

import sys
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow.cli.command import one_line_command
from tallyflow.cli.dataset_options import WHERE_HELP, where_setting
from tallyflow.cli.options import DatasetSettings, RunOptions, TableOptions, Timezone, given
from tallyflow.cli.pipes import STANDARD_INPUT
from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError


def count(
    files: Annotated[
        list[str] | None,
        Argument(help="Files, folders, quoted globs or pipes. Default: -, standard input."),
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Key column; repeatable, or a,b.")
    ] = None,
    summed: Annotated[
        list[str] | None, Option("--sum", metavar="COLUMN", help="Column to add up; repeatable.")
    ] = None,
    least: Annotated[
        list[str] | None,
        Option("--min", metavar="COLUMN", help="Its least number or earliest time; repeatable."),
    ] = None,
    greatest: Annotated[
        list[str] | None,
        Option("--max", metavar="COLUMN", help="Its greatest number or latest time; repeatable."),
    ] = None,
    mean: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Column to average; repeatable.")
    ] = None,
    distinct: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Count its different values; repeatable.")
    ] = None,
    quantiles: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=50,95", help="Percentiles of a column; repeatable."),
    ] = None,
    top: Annotated[
        int | None, Option(min=1, help="Keep this many keys, with the largest first sum or count.")
    ] = None,
    where: Annotated[list[str] | None, Option(metavar="TEST", help=WHERE_HELP)] = None,
    every: Annotated[
        str | None,
        Option(help="By --time: minute, hour, day, week, month, year, hour_of_day or weekday."),
    ] = None,
    timezone: Timezone = None,
    *,
    table: TableOptions,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Count rows by key, and print the table: as CSV when piped.

    A column given by number, from 1, means that the files have no header.
    """
    if not files and (not sys.stdin or sys.stdin.isatty()):
        raise typer.BadParameter("give files, or pipe the rows in.")
    conditions = where_setting(where or [])

    from tallyflow.stages import sniff
    from tallyflow.stages.guessed_records import Question

    with one_line_command(running, table) as command:
        dataset = {"files": command.spooled(files or [STANDARD_INPUT]), **reading}
        lists = given(by=by, sum=summed, min=least, max=greatest, mean=mean, distinct=distinct)
        lists = column_lists(lists, dataset)
        job = command.job_settings(
            kind="tally",
            **lists,
            quantiles=percentiles(quantiles or []),
            top=top,
            where=conditions,
            every=every,
            timezone=timezone,
        )
        name = command.name_job("count", job, reading)
        time = reading.get("time", [])
        named = [
            *(column for columns in lists.values() for column in columns),
            *(conditions if isinstance(conditions, dict) else ()),
            *job.get("quantiles", ()),
            *filter(None, [time["column"] if isinstance(time, dict) else time]),
        ]
        if any(map(str.isdecimal, named)) and not reading.keys() & {"columns", "layout"}:
            dataset["columns"] = sniff.Sample(dataset).numbered_columns()
        else:
            question = Question.of_columns(named)
            dataset |= sniff.format_setting(dataset, question=question, tell=command.note)
        command.save(dataset, job)
        with command.exclusive():
            result = command.run(name, dataset, job | {"plot": False})
            command.print_summary(result)
            command.write_output(result)
        command.print_table(result)


def column_lists(options: dict[str, list[str]], dataset: dict[str, Any]) -> dict[str, list[str]]:
    """Split each `a,b` into its columns, unless the files have a column of that very name."""
    has_commas = any("," in text for texts in options.values() for text in texts)
    in_head = _names_in_head(dataset) if has_commas else set()

    def split(text: str) -> list[str]:
        if "," not in text or normalize_name(text) in in_head:
            return [text]
        return [name.strip() for name in text.split(",")]

    return {key: [name for text in texts for name in split(text)] for key, texts in options.items()}


def _names_in_head(dataset: dict[str, Any]) -> set[str]:
    """Return the first file's columns, normalized. The run will name any fault."""
    from tallyflow.stages.sniff import first_columns

    with suppress(TallyError):
        return set(map(normalize_name, first_columns(dataset)))
    return set()


def percentiles(texts: list[str]) -> dict[str, list[str]]:
    """Parse the `--quantiles` options into a job's `quantiles`."""
    wanted: dict[str, list[str]] = {}
    for text in texts:
        column, _, numbers = text.rpartition("=")
        if not column:
            raise TallyError(f"--quantiles {text!r}: write COLUMN=50,95.")
        wanted.setdefault(column.strip(), []).extend(map(str.strip, numbers.split(",")))
    return wanted
