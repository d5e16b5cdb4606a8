"""Writes the report of `tallyflow profile` and `tallyflow validate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tallyflow.cli.command import Command
from tallyflow.config.load import overlay, validate
from tallyflow.store.files import write_whole
from tallyflow.store.workspace import Workspace

ReportFile = Annotated[Path | None, Option(metavar="FILE", help="Also write the report, as HTML.")]


def deliver_report(
    command: Command, title: str, headings: dict[str, str], target: Path | None
) -> None:
    """Write the last run's report, without links, since the files beside it are not kept.

    `headings` has that of each job.
    """
    if not target:
        return

    from tallyflow.outputs.report import report_page

    workspace = Workspace(Path.cwd(), str(command.folder.results))
    titles = {"title": title, "jobs": {job: {"title": text} for job, text in headings.items()}}
    config = validate(overlay(command.last_config, titles)).with_implied_jobs(workspace.root)
    write_whole(workspace.report, report_page(workspace, config, [], links=False))
    command.deliver(workspace.report, target)
