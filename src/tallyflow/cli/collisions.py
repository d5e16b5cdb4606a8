"""Implements `tallyflow collisions`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tallyflow.cli.command import one_line_command
from tallyflow.cli.options import DatasetSettings, FileArguments, RunOptions, TableOptions, Verbatim
from tallyflow.config.load import overlay
from tallyflow.errors import TallyError

COLUMNS = ["first", "last", "phone", "zip"]


def collisions(
    files: FileArguments,
    output: Annotated[Path, Option(help="Where the region,people lines go.")] = Path("output.csv"),
    engine: Annotated[str | None, Option(help="spark, local, or auto (default).")] = None,
    ignore_case: Annotated[
        bool, Option("--ignore-case", help="Compare names in any letter case.")
    ] = False,
    verbatim: Verbatim = False,
    *,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Count the people who share both names within a region.

    The files have no header and four columns: first name, last name, phone, ZIP code. The region
    is the ZIP code's first digit. Files of another format must name first, last and zip.
    """
    columns = {"columns": COLUMNS} if reading.get("format", "csv") in ("csv", "excel") else {}
    dataset = overlay({"files": files, **columns, "derive": {"region": "left(zip, 1)"}}, reading)
    with one_line_command(running, TableOptions(verbatim=verbatim)) as command, command.exclusive():
        if output.exists() and not output.is_file():
            raise TallyError(f"{output} is not a file. Give --output a file's name.")
        job = command.job_settings(
            kind="collisions",
            same=COLUMNS[:2],
            by=["region"],
            engine=engine,
            ignore_case=ignore_case,
        )
        name = command.name_job("collisions", reading, ignore_case)
        command.never_data.append(output)
        command.save(dataset, job)
        result = command.run(name, dataset, job | {"plot": False})
        command.print_summary(result)
        command.note_guarded_cells(result)
        command.deliver(result / "output.csv", output)
