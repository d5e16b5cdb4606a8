"""Implements `tallyflow sql`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow.cli.options import DatasetSettings, RunOptions, TableOptions, Timezone
from tallyflow.cli.query import QueryOptions, answer


def sql(
    query: Annotated[
        str | None,
        Argument(help="One SELECT. Default: a prompt, or the query on standard input."),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Its datasets and jobs are tables too.")
    ] = None,
    timezone: Timezone = None,
    *,
    table: TableOptions,
    running: RunOptions,
    reading: DatasetSettings,
) -> None:
    """Answer a query on files, and print the table: as CSV when piped.

    A quoted file, folder or glob is a table, and '-' is standard input. The options for reading
    apply to all of them. For one table alone, write read('q.xlsx', sheet='Budget').
    """
    options = QueryOptions(config, timezone, table, running, reading)
    if query is not None:
        answer(query, options, keeps_answer=True)
    elif sys.stdin and not sys.stdin.isatty():
        answer(sys.stdin.read(), options)
    elif table.output or running.save:
        raise typer.BadParameter("--output and --save need a query.")
    else:
        from tallyflow.cli.prompt import converse

        converse(options)
