"""Writes results/report.html, one self-contained page for a reader who did not see the run."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from tallyflow.about import __version__
from tallyflow.config.root import Config
from tallyflow.outputs.report_quotes import without_input
from tallyflow.outputs.report_sections import Section
from tallyflow.outputs.report_verdict import verdict_of
from tallyflow.store.files import write_whole
from tallyflow.store.workspace import Workspace
from tallyflow.wording import counted, printable

TEMPLATE = Path(__file__).with_name("report.html.j2")


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "" if value is None else f"{value:,}"
    environment.filters["counted"] = counted
    return environment.from_string(TEMPLATE.read_text("utf-8"))


def write_report(workspace: Workspace, config: Config, failures: list[str]) -> None:
    write_whole(workspace.report, report_page(workspace, config, failures))


def report_page(
    workspace: Workspace, config: Config, failures: list[str], links: bool = True
) -> str:
    """Return the page of this config's jobs, whatever else is in the results folder."""
    sections, without_result = [], []
    for name, job in config.jobs.items():
        result = workspace.result(name)
        if summary := result.summary():
            sections.append(Section(result, job, summary))
        else:
            without_result.append(job.title or name)
    sections.sort(key=Section.urgency)
    errors = [
        without_input(failure) for failure in failures if not _is_a_failed_check(failure, sections)
    ]
    page = _template().render(
        title=config.title or "tallyflow report",
        names=list(config.jobs),
        verdict=verdict_of(sections, without_result, errors),
        jobs=[section for section in sections if section.is_shown],
        left_out=[section.title for section in sections if not section.is_shown],
        excluded={name: files for section in sections for name, files in section.excluded.items()},
        failures=errors,
        links=links,
        version=__version__,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    return printable(page)


def _is_a_failed_check(failure: str, sections: list[Section]) -> bool:
    """Tell whether a failure of the run only repeats what a job's check has found."""
    return any(
        failure.startswith(f"{section.name}: ") and finding in failure
        for section in sections
        for finding in section.check.get("first", [])[:1]
    )
