"""Implements `tallyflow diff`."""

from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow.cli.command import one_line_command, say
from tallyflow.cli.dataset_options import column_names
from tallyflow.cli.options import DatasetSettings, RunOptions, TableOptions, Timezone
from tallyflow.outputs import warnings
from tallyflow.store.files import read_json
from tallyflow.store.results import SUMMARY


def diff(
    old: Annotated[str, Argument(help="A file, a folder or a quoted glob.")],
    new: Annotated[str, Argument(help="The same, for the later rows.")],
    key: Annotated[list[str], Option(metavar="A,B", help="What identifies a row; repeatable.")],
    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns not to compare; repeatable.")
    ] = None,
    timezone: Timezone = None,
    *,
    table: TableOptions,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Print the keys that were added or removed and the cells that changed: as CSV when piped."""
    if old == new:
        raise typer.BadParameter("OLD and NEW are the same.")
    key, ignore = column_names("--key", key), column_names("--ignore", ignore or [])
    if "on_repeat" in reading:
        reading = reading | {"key": key}
    with one_line_command(running, table) as command:
        job = command.job_settings(
            kind="diff", old="old", new="new", key=key, ignore=ignore, timezone=timezone
        )
        for side, files in zip(("old", "new"), command.spooled([old, new]), strict=True):
            command.datasets[side] = command.dataset([files], reading)
        name = command.name_job("diff", job, reading)
        command.save_config(lambda saved: {"datasets": command.datasets, "jobs": {saved: job}})
        with command.exclusive():
            result = command.run_config(name, {"datasets": command.datasets, "jobs": {name: job}})
            command.print_summary(result)
            facts = read_json(result / SUMMARY)["diff"]
            for line in (warnings.changed_rows(facts), *warnings.changed_sums(facts)):
                say(line)
            command.write_output(result)
        command.print_table(result)
