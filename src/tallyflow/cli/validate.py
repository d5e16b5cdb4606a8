"""Implements `tallyflow validate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tallyflow.cli.command import one_line_command
from tallyflow.cli.options import DatasetSettings, FileArguments, RunOptions, TableOptions
from tallyflow.cli.report_file import ReportFile, deliver_report
from tallyflow.errors import TallyError
from tallyflow.outputs.warnings import failed_check, findings
from tallyflow.store.files import read_json
from tallyflow.store.results import SUMMARY
from tallyflow.wording import listed


def validate_files(
    files: FileArguments,
    schema: Annotated[Path, Option(metavar="FILE", help="A Frictionless Table Schema.")],
    resource: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILES", help="The files to which a foreign key refers; repeatable."),
    ] = None,
    violations: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the first 1,000 of each rule; as .parquet, all."),
    ] = None,
    notation: Annotated[
        str | None, Option(help="Whose spelling of numbers and dates holds: schema or dataset.")
    ] = None,
    max_violations: Annotated[
        str | None, Option(help="What still passes: a count, or a share of rows such as 0.1%.")
    ] = None,
    report: ReportFile = None,
    *,
    table: TableOptions,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Check every row against a schema, and print each rule's violations. Any gives status 1."""
    from tallyflow.stages.sniff import format_setting

    with one_line_command(running, table) as command:
        job = command.job_settings(
            kind="validate", schema=str(schema), notation=notation, max_violations=max_violations
        )
        for text in resource or ():
            key, _, pattern = text.partition("=")
            if not pattern:
                raise TallyError(f"--resource {text!r}: write NAME=FILES.")
            command.datasets[key] = {"files": pattern} | format_setting({"files": pattern})
        command.never_data += filter(None, [schema, violations, report])
        name = command.name_job("validate", job, reading)
        dataset = command.dataset(files, reading)
        command.save(dataset, job)
        with command.exclusive():
            result, failure = command.folder.results / name, None
            try:
                command.run(name, dataset, job)
            except (TallyError, typer.Exit) as error:
                if "check" not in (read_json(result / SUMMARY) or {}):
                    raise
                failure = error
            command.print_summary(result)
            command.write_output(result)
            command.print_table(result)
            summary = read_json(result / SUMMARY)
            if failure and summary["violations"]["count"]:
                kept = violations or command.keep_copy(result / "violations.csv")
                lead = f"{findings(summary)}; see {kept}."
                if isinstance(failure, TallyError):  # the workflow has shown its own message
                    failure = TallyError(failed_check(name, summary, lead))
            wants_all = violations and violations.suffix.lower() == ".parquet"
            command.deliver(result / f"violations.{'parquet' if wants_all else 'csv'}", violations)
            deliver_report(
                command, f"Validation of {listed(files, 2)}", {name: "Validation"}, report
            )
            if failure:
                raise failure
