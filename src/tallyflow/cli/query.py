"""Answers one query of `tallyflow sql`, from its command line or its prompt."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallyflow.cli.answers import MOST_BYTES, Stamps, are_settled, keep_answer, stamps_of
from tallyflow.cli.command import files_read, one_line_command
from tallyflow.cli.dataset_options import as_job_options
from tallyflow.cli.options import RunOptions, TableOptions
from tallyflow.cli.pipes import is_pipe
from tallyflow.cli.printing import printed_table
from tallyflow.config.cures import respelled
from tallyflow.config.load import overlay, read_config
from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import Exclusions, relative
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.sources.walk import Walk
from tallyflow.store.files import read_json
from tallyflow.store.results import SUMMARY
from tallyflow.store.workspace import Workspace

# With these, an answer may depend on more than the files of the query's tables.
REACHING_FURTHER = {"fetch", "layout", "lookup", "where", "keep", "manifest"}


@dataclass(frozen=True)
class QueryOptions:
    """Holds all that `tallyflow sql` is given beside its query."""

    config: Path | None
    timezone: str | None
    table: TableOptions
    running: RunOptions
    reading: dict[str, Any]
    at_a_prompt: bool = False  # where no option can be added


def answer(query: str, options: QueryOptions, keeps_answer: bool = False) -> None:
    """Answer a query. If it `keeps_answer`, the same command line may later print that at once."""
    from tallyflow.stages.lone_query import LoneQuery

    config, table, running = options.config, options.table, options.running
    with one_line_command(running, table) as command:
        lone = LoneQuery(query, read_config(config) if config else {}, Path.cwd())
        if options.at_a_prompt:
            command.respell = lone.respelled
        elif config or lone.has_calls or len(lone.tables) > 1:  # an option would reach them all
            command.respell = lambda text: respelled(lone.respelled(text), as_job_options)
        tables = {name: overlay(options.reading, own) for name, own in lone.tables.items()}
        is_plain = not (
            config or table.output or running.save or running.profile or running.verbose
        )
        stamps = _stamps(tables.values()) if keeps_answer and is_plain else None
        datasets = {
            name: lone.dataset(name, own | {"files": command.spooled(own["files"])}, command.note)
            for name, own in tables.items()
        }
        name, job = lone.job_name, command.job_settings(timezone=options.timezone)
        command.folder.keep_states_as({name: lone.state_name()})
        command.never_data += filter(None, [config])
        command.save_config(lambda saved: lone.as_config(saved, datasets, job))
        with command.exclusive():
            result = command.run_config(name, lone.as_config(name, datasets, job))
            command.print_summary(result)
            command.write_output(result)
        command.print_table(result)
        if stamps and command.is_plainly_answered(name):
            _keep(result, stamps)


def _stamps(datasets: Collection[dict[str, Any]]) -> Stamps | None:
    """Return the stamps of all that listing the datasets looks at; None if those cannot vouch for the answer."""
    root, patterns = Path.cwd(), [pattern for dataset in datasets for pattern in dataset["files"]]
    walk = Walk(root, Exclusions({}), lambda folder: Workspace(root).owns(root / folder))
    if any(is_s3_url(pattern) or is_pipe(pattern) for pattern in patterns):
        return None
    if any(dataset.keys() & REACHING_FURTHER for dataset in datasets):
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
