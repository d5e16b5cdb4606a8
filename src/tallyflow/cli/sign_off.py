"""Implements `tallyflow profile` and `tallyflow validate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from tallyflow.cli.command import Command, one_line_command, say
from tallyflow.cli.count import print_table
from tallyflow.cli.deliver import deliver_file
from tallyflow.cli.one_line import (
    Cores,
    Duplicates,
    Encoding,
    Exclude,
    FileFormat,
    Files,
    LogFormat,
    MaxRejects,
    Profile,
    Records,
    Save,
    Separator,
    Sheet,
    Verbose,
    format_options,
    given,
)
from tallyflow.config.load import validate
from tallyflow.errors import TallyError
from tallyflow.outputs.warnings import failed_check, findings
from tallyflow.store.files import read_json, write_whole
from tallyflow.store.results import SUMMARY
from tallyflow.store.workspace import Workspace
from tallyflow.wording import listed

Columns = Annotated[
    str | None, Option(metavar="A,B,C", help="The columns of files without a header.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write the report, as HTML.")]


def profile(
    files: Files,
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a draft Table Schema, for validate.")
    ] = None,
    report: Report = None,
    file_format: FileFormat = None,
    log_format: LogFormat = None,
    sheet: Sheet = None,
    records: Records = None,
    columns: Columns = None,
    separator: Separator = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    exclude: Exclude = None,
    duplicates: Duplicates = None,
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Describe every column: its type, range, distinct values and commonest ones."""
    dataset = format_options(file_format, log_format, sheet, records)
    dataset |= _reader_settings(columns, separator, encoding, max_rejects)
    dataset |= given(exclude=exclude, duplicates=duplicates)
    with one_line_command(cores, profile, verbose, save) as command:
        command.never_data += filter(None, [schema, report])
        name = command.name_job("profile", dataset)
        dataset = _with_files(command, files, dataset)
        command.save(dataset, {"kind": "profile"})
        with command.exclusive():
            result = command.run(name, dataset, {"kind": "profile"})
            command.print_summary(result)
            print_table(result)
            _deliver(result / "schema.json", schema)
            _deliver_report(command, name, {"kind": "profile"}, "Profile", files, report)


def validate_files(
    files: Files,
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
    report: Report = None,
    file_format: FileFormat = None,
    log_format: LogFormat = None,
    sheet: Sheet = None,
    records: Records = None,
    columns: Columns = None,
    separator: Separator = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    exclude: Exclude = None,
    duplicates: Duplicates = None,
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Check every row against a schema, and print each rule's violations. Any gives status 1."""
    from tallyflow.stages.sniff import format_setting

    dataset = format_options(file_format, log_format, sheet, records)
    dataset |= _reader_settings(columns, separator, encoding, max_rejects)
    dataset |= given(exclude=exclude, duplicates=duplicates)
    job = {"kind": "validate", "schema": str(schema)}
    job |= given(notation=notation, max_violations=max_violations)
    with one_line_command(cores, profile, verbose, save) as command:
        for text in resource or ():
            key, _, pattern = text.partition("=")
            if not pattern:
                raise TallyError(f"--resource {text!r}: write NAME=FILES.")
            command.datasets[key] = {"files": pattern} | format_setting({"files": pattern})
        command.never_data += filter(None, [schema, violations, report])
        name = command.name_job("validate", job, dataset)
        dataset = _with_files(command, files, dataset)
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
            print_table(result)
            summary = read_json(result / SUMMARY)
            if failure and summary["violations"]["count"]:
                kept = violations or command.keep_copy(result / "violations.csv")
                lead = f"{findings(summary)}; see {kept}."
                if isinstance(failure, TallyError):  # the workflow has shown its own message
                    failure = TallyError(failed_check(name, summary, lead))
            wants_all = violations and violations.suffix.lower() == ".parquet"
            _deliver(result / f"violations.{'parquet' if wants_all else 'csv'}", violations)
            _deliver_report(command, name, job, "Validation", files, report)
            if failure:
                raise failure


def _reader_settings(
    columns: str | None,
    separator: str | None,
    encoding: str | None,
    rejects: str | None,
) -> dict[str, Any]:
    names = columns and [name.strip() for name in columns.split(",")]
    return given(columns=names, separator=separator, encoding=encoding, max_rejects=rejects)


def _with_files(command: Command, files: list[str], reading: dict[str, Any]) -> dict[str, Any]:
    from tallyflow.stages.sniff import format_setting

    dataset = {"files": command.spooled(files), **reading}
    return dataset | format_setting(dataset, tell=command.note)


def _deliver(source: Path, target: Path | None) -> None:
    if target:
        deliver_file(source, target)
        say(f"Wrote {target}.")


def _deliver_report(
    command: Command,
    name: str,
    job: dict[str, Any],
    what: str,
    files: list[str],
    target: Path | None,
) -> None:
    """Write the report to `target`, without links, since the files beside it are not kept."""
    if not target:
        return

    from tallyflow.outputs.report import report_page

    workspace, title = (
        Workspace(Path.cwd(), str(command.folder.results)),
        f"{what} of {listed(files, 2)}",
    )
    config = validate(
        command.config(name, {"files": files}, job | {"title": what}) | {"title": title}
    )
    page = report_page(workspace, config.with_implied_jobs(workspace.root), [], links=False)
    write_whole(workspace.report, page)
    _deliver(workspace.report, target)
