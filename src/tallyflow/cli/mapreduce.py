"""Implements `tallyflow mapreduce`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow.cli.command import one_line_command, say
from tallyflow.cli.job_folder import JobFolder
from tallyflow.cli.options import DatasetSettings, RunOptions, TableOptions, given


def mapreduce(
    jobdir: Annotated[Path, Argument(help="Gets the config and out/.")],
    files: Annotated[
        list[str] | None, Argument(help="The inputs; with --update, further ones.")
    ] = None,
    mapper: Annotated[
        str | None, Option("--map", metavar="CMD", help="Gets a file on standard input.")
    ] = None,
    reducer: Annotated[
        str | None,
        Option(
            "--reduce",
            metavar="CMD",
            help="Gets sorted lines; writes to standard output or out/%(RID).",
        ),
    ] = None,
    partitions: Annotated[
        int | None, Option(min=1, help="The number of reducers. Default: 1.")
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Add files to the job in JOBDIR, and map only those.")
    ] = False,
    *,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Map and reduce with shell pipelines, into JOBDIR/out/."""
    if not update and not (mapper and reducer and files):
        raise typer.BadParameter("give --map, --reduce and files, or --update.")
    with one_line_command(running, TableOptions()) as command, command.exclusive():
        folder = JobFolder(jobdir, command)
        settings = given(map=mapper, reduce=reducer, partitions=partitions)
        (folder.update if update else folder.start)(files or [], reading, settings)
        say(f"Wrote {folder.out}/.")
