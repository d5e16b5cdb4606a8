"""Runs the prompt of `tallyflow sql`.

Each query runs in a process of its own. So Ctrl-C can end it wherever it is, and neither its
memory nor the folder's lock is held between queries.
"""

import multiprocessing
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from multiprocessing import forkserver
from pathlib import Path

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory
from prompt_toolkit.lexers import PygmentsLexer
from pygments.lexers.sql import PostgresLexer

from tallyflow.about import __version__
from tallyflow.cli.command import say
from tallyflow.cli.completion import QueryCompleter, without_quoted
from tallyflow.cli.faults import faults_as_messages
from tallyflow.cli.query import QueryOptions, answer
from tallyflow.config.load import read_config
from tallyflow.store.workspace import Workspace
from tallyflow.system.machine import end_with_parent

HELP = """\
End a query with ; as in: from 'data/*.csv' limit 5;
Tab completes paths and columns. Ctrl-C stops a query, and Ctrl-D leaves."""
LEAVING, ASKING = (".quit", ".exit", "quit", "exit", "\\q"), (".help", "help", "?")
PRELOADED = [__name__, "tallyflow.stages.lone_query", "tallyflow.stages.reading", "pyarrow.parquet"]


def converse(options: QueryOptions) -> None:
    """Answer queries until the user leaves."""
    workspace = Workspace(Path.cwd())
    with faults_as_messages():
        config = read_config(options.config) if options.config else {}
        workspace.prepare()  # which makes the history private too
    forkserver.set_forkserver_preload(PRELOADED)
    forkserver.ensure_running()
    completer = QueryCompleter(config, options.reading)
    session = PromptSession[str](
        "tallyflow> ",
        prompt_continuation="        .. ",
        multiline=Condition(lambda: not _is_complete(get_app().current_buffer.text)),
        history=FileHistory(workspace.state / "sql_history"),
        completer=ThreadedCompleter(completer),
        complete_while_typing=False,
        lexer=PygmentsLexer(PostgresLexer),
    )
    say(f"tallyflow {__version__}. {HELP}")
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):  # which only drops what was typed
                if (word := _as_word(text := session.prompt())) in LEAVING:
                    return
                if word in ASKING or word.startswith("."):
                    say(HELP)
                elif word:
                    completer.note_tables(text)
                    _answer_apart(text, replace(options, at_a_prompt=True))


def _as_word(text: str) -> str:
    return text.strip().rstrip(";").strip().lower()


def _is_complete(text: str) -> bool:
    """Tell whether Enter sends the text, or else starts another line."""
    word = _as_word(text)
    is_a_command = not word or word in (*LEAVING, *ASKING) or word.startswith(".")
    return is_a_command or without_quoted(text).rstrip().endswith(";")


def _answer_apart(query: str, options: QueryOptions) -> None:
    process = multiprocessing.get_context("forkserver").Process(
        target=_answer, args=(query, options)
    )
    earlier = signal.signal(
        signal.SIGINT, lambda *_: None
    )  # the terminal sends it to the query too
    try:
        process.start()
        process.join()
    finally:
        signal.signal(signal.SIGINT, earlier)
    if process.exitcode == -signal.SIGKILL:
        say("Error: the query was killed, perhaps for lack of memory. Finished files are kept.")


def _answer(query: str, options: QueryOptions) -> None:
    end_with_parent()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with suppress(typer.Exit, KeyboardInterrupt):  # it has said why
        answer(query, options)
