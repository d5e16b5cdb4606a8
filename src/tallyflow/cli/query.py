"""Defines `tallyflow sql`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow.cli.answers import MOST_BYTES, Stamps, are_settled, keep_answer, stamps_of
from tallyflow.cli.command import files_read, one_line_command, say
from tallyflow.cli.count import print_table, printed_table
from tallyflow.cli.deliver import deliver_file
from tallyflow.cli.one_line import (
    Cores,
    Decimal,
    Duplicates,
    Encoding,
    Exclude,
    FileFormat,
    FromPath,
    LogFormat,
    MaxRejects,
    Missing,
    Pattern,
    Profile,
    Records,
    Save,
    Separator,
    Sheet,
    TimeFormat,
    Timezone,
    Verbose,
    added_columns,
    format_options,
    given,
)
from tallyflow.cli.pipes import is_pipe
from tallyflow.config.load import read_config
from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import Exclusions, relative
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.sources.walk import Walk
from tallyflow.store.files import read_json
from tallyflow.store.results import SUMMARY
from tallyflow.store.workspace import Workspace

WRITTEN_AS = {".csv": "table.csv", ".parquet": "table.parquet"}


def sql(
    query: Annotated[str, Argument(help="One SELECT. A quoted file, folder or glob is a table.")],
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Its datasets and jobs are tables too.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file.")
    ] = None,
    file_format: FileFormat = None,
    log_format: LogFormat = None,
    sheet: Sheet = None,
    records: Records = None,
    pattern: Pattern = None,
    from_path: FromPath = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that `time` stands for.")
    ] = None,
    time_format: TimeFormat = None,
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
    """Answer a query on files, and print the table: as CSV when piped.

    The options for reading apply to each quoted path. '-' is standard input.
    """
    if output and output.suffix.lower() not in WRITTEN_AS:
        raise typer.BadParameter("give --output a name that ends in .csv or .parquet.")

    from tallyflow.stages.lone_query import LoneQuery

    with one_line_command(cores, profile, verbose, save) as command:
        lone = LoneQuery(query, read_config(config) if config else {}, Path.cwd())
        stamps = (
            None if config or output or save or profile or verbose else _stamps(lone.paths.values())
        )
        reading = format_options(file_format, log_format, sheet, records, pattern)
        reading |= added_columns(from_path, time, time_format)
        reading |= given(
            separator=separator, decimal=decimal, encoding=encoding, max_rejects=max_rejects
        )
        reading |= given(missing=missing, exclude=exclude, duplicates=duplicates)
        datasets = {
            name: lone.dataset({"files": command.spooled([path]), **reading}, command.note)
            for name, path in lone.paths.items()
        }
        name, job = lone.job_name, given(timezone=timezone)
        command.folder.keep_state_as(name, lone.state_name())
        command.never_data += filter(None, [config, output])
        command.save_config(lambda saved: lone.as_config(saved, datasets, job))
        with command.exclusive():
            result = command.run_config(name, lone.as_config(name, datasets, job))
            command.print_summary(result)
            if output:
                deliver_file(result / WRITTEN_AS[output.suffix.lower()], output)
                say(f"Wrote {output}.")
        if not output:
            print_table(result)
        if stamps and command.is_plainly_answered(name):
            _keep(result, stamps)


def _stamps(patterns: Collection[str]) -> Stamps | None:
    """Return the stamps of all that listing these paths looks at; None if those cannot vouch for the answer."""
    root = Path.cwd()
    walk = Walk(root, Exclusions({}), lambda folder: Workspace(root).owns(root / folder))
    if any(is_s3_url(pattern) or is_pipe(pattern) for pattern in patterns):
        return None
    try:
        for pattern in patterns:
            list(walk.files(relative(pattern, root)))
    except TallyError:  # the run will name it
        return None
    stamps = stamps_of(walk.visited)
    return stamps if are_settled(stamps) else None


def _keep(result: Path, stamps: Stamps) -> None:
    if (result / "table.csv").stat().st_size <= MOST_BYTES:
        files = read_json(result / SUMMARY)["files"]
        keep_answer(sys.argv[1:], stamps, files_read(0, files), printed_table(result))
