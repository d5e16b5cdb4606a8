"""Implements `tallyflow diff`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow.cli.command import one_line_command, say
from tallyflow.cli.count import print_table
from tallyflow.cli.deliver import deliver_file
from tallyflow.cli.one_line import (
    Cores,
    Decimal,
    Duplicates,
    Encoding,
    Exclude,
    FileFormat,
    MaxRejects,
    Missing,
    Profile,
    Records,
    Save,
    Separator,
    Sheet,
    Timezone,
    Verbose,
    format_options,
    given,
)
from tallyflow.cli.query import WRITTEN_AS
from tallyflow.outputs import warnings
from tallyflow.store.files import read_json
from tallyflow.store.results import SUMMARY


def diff(
    old: Annotated[str, Argument(help="A file, a folder or a quoted glob.")],
    new: Annotated[str, Argument(help="The same, for the later rows.")],
    key: Annotated[
        list[str], Option(metavar="COLUMN", help="What identifies a row; repeatable, or a,b.")
    ],
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column not to compare; repeatable.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file.")
    ] = None,
    file_format: FileFormat = None,
    sheet: Sheet = None,
    records: Records = None,
    timezone: Timezone = None,
    separator: Separator = None,
    decimal: Decimal = None,
    missing: Missing = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    exclude: Exclude = None,
    duplicates: Duplicates = None,
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Print the keys that were added or removed and the cells that changed: as CSV when piped."""
    if output and output.suffix.lower() not in WRITTEN_AS:
        raise typer.BadParameter("give --output a name that ends in .csv or .parquet.")
    if old == new:
        raise typer.BadParameter("OLD and NEW are the same.")

    from tallyflow.stages.sniff import format_setting

    reading = format_options(file_format, None, sheet, records)
    reading |= given(separator=separator, decimal=decimal, missing=missing, encoding=encoding)
    reading |= given(max_rejects=max_rejects, exclude=exclude, duplicates=duplicates)
    job: dict[str, Any] = {"kind": "diff", "old": "old", "new": "new"}
    job |= given(key=_names(key), ignore=_names(ignore or []), timezone=timezone)
    with one_line_command(cores, profile, verbose, save) as command:
        for side, files in zip(("old", "new"), command.spooled([old, new]), strict=True):
            dataset = {"files": [files], **reading}
            command.datasets[side] = dataset | format_setting(dataset, tell=command.note)
        name = command.name_job("diff", job, reading)
        command.never_data += filter(None, [output])
        command.save_config(lambda saved: {"datasets": command.datasets, "jobs": {saved: job}})
        with command.exclusive():
            result = command.run_config(name, {"datasets": command.datasets, "jobs": {name: job}})
            command.print_summary(result)
            facts = read_json(result / SUMMARY)["diff"]
            for line in (warnings.changed_rows(facts), *warnings.changed_sums(facts)):
                say(line)
            if output:
                deliver_file(result / WRITTEN_AS[output.suffix.lower()], output)
                say(f"Wrote {output}.")
        if not output:
            print_table(result)


def _names(texts: list[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",")]
