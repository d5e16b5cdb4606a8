"""Implements `tallyflow profile`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tallyflow.cli.command import Command, one_line_command, say
from tallyflow.cli.options import DatasetSettings, FileArguments, RunOptions, TableOptions
from tallyflow.cli.report_file import ReportFile, deliver_report
from tallyflow.store.files import write_json
from tallyflow.store.results import SUMMARY
from tallyflow.wording import listed


def profile(
    files: FileArguments,
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a draft Table Schema, for validate.")
    ] = None,
    report: ReportFile = None,
    *,
    table: TableOptions,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Describe every column: its type, range, distinct values and commonest ones.

    A folder's files are grouped into tables by their headers, and what is not data is listed.
    """
    from tallyflow.stages.folder_tables import tables_in

    with one_line_command(running, table) as command:
        command.never_data += filter(None, [schema, report])
        job, title = command.job_settings(kind="profile"), f"Profile of {listed(files, 2)}"
        tables = tables_in(files, reading, [*command.never_data, *filter(None, [running.save])])
        for line in tables.described() if tables else ():
            say(line)
        if tables and len(tables.datasets) > 1:
            _profile_each(command, tables.datasets, job, schema, report, title)
            return
        name = command.name_job("profile", reading)
        dataset = (
            next(iter(tables.datasets.values())) if tables else command.dataset(files, reading)
        )
        command.save(dataset, job)
        with command.exclusive():
            result = command.run(name, dataset, job)
            command.print_summary(result)
            command.print_table(result)
            command.deliver(result / "schema.json", schema)
            deliver_report(command, title, {name: "Profile"}, report)
            command.write_output(result)


def _profile_each(
    command: Command,
    datasets: dict[str, Any],
    job: dict[str, Any],
    schema: Path | None,
    report: Path | None,
    title: str,
) -> None:
    """Profile several tables. Each one's schema gets its name, as in schema.orders.json."""
    jobs = {name: job | {"dataset": name} for name in datasets}
    command.keep_states_apart("profile", datasets)
    command.save_config(lambda _: {"datasets": datasets, "jobs": jobs})
    with command.exclusive():
        results = command.run_config("", {"datasets": datasets, "jobs": jobs})
        for name in jobs:
            command.print_summary(results / name, lead=f"{name}: ")
            command.deliver(
                results / name / "schema.json",
                schema and schema.with_stem(f"{schema.stem}.{name}"),
            )
        deliver_report(command, title, {name: name for name in jobs}, report)
        stacked = _stacked(results, list(jobs), command.table.verbatim)
        command.write_output(stacked)
    command.print_table(stacked)


def _stacked(results: Path, names: list[str], verbatim: bool) -> Path:
    """Write the profiles as one table, whose first column names each row's table, and return its folder."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tallyflow.outputs.tables import TableWriter

    folder = results / "all tables"
    folder.mkdir()
    with TableWriter(folder, verbatim) as writer:
        for name in names:
            columns = pq.read_table(results / name / "table.parquet")
            writer.write(columns.add_column(0, "table", pa.repeat(name, len(columns))))
    write_json(folder / SUMMARY, {"guarded_cells": writer.csv.guarded_cells})
    return folder
