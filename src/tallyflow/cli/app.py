"""Defines the `tallyflow` command, and its subcommands that work on a config."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow import __version__
from tallyflow.about import WORKFLOW
from tallyflow.cli.collisions import collisions
from tallyflow.cli.count import count
from tallyflow.cli.diff import diff
from tallyflow.cli.faults import faults_as_messages
from tallyflow.cli.init import initialise
from tallyflow.cli.mapreduce import mapreduce
from tallyflow.cli.options import DatasetSettings, Verbose, with_groups_spelt_out
from tallyflow.cli.profile import profile
from tallyflow.cli.sql import sql
from tallyflow.cli.validate import validate_files
from tallyflow.config.load import read_config, validate
from tallyflow.console import Console
from tallyflow.stages.run import Run
from tallyflow.store.results import MARKER
from tallyflow.store.workspace import Workspace

HELP_OPTIONS = ["-h", "--help"]
PASS_THROUGH = {"ignore_unknown_options": True}
DEFAULT_CONFIG = Path("config.yaml")
TARGETS = ("all", "trial", "clean", "purge")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tallyflow {__version__}")
        raise typer.Exit


def _start(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python could neither open nor print other names, here or in the steps that it starts.
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def run(
    arguments: Annotated[list[str] | None, Argument(metavar="[CONFIG] [SNAKEMAKE FLAGS]")] = None,
    verbose: Verbose = False,
) -> None:
    """Run a config.

    The default is ./config.yaml, and the demo where there is none. Other arguments go to
    Snakemake: --cores 4, --profile slurm, -n, -F, or one of the targets trial, clean and purge.
    """
    from tallyflow.cli.launch import launch, option_value

    flags, config = list(arguments or ()), None
    for n, flag in enumerate(flags):
        is_target = flag in TARGETS or flag.startswith("results/")
        named = flag.endswith((".yaml", ".yml")) and not flag.startswith("-")
        if flag.startswith("--configfile"):
            break
        if named or (n == 0 and not flag.startswith("-") and not is_target):
            config = Path(flags.pop(n))
            break
    if not config and not option_value(flags, "--configfile", "--configfiles"):
        default = Path(option_value(flags, "--directory", "-d") or ".") / DEFAULT_CONFIG
        if default.exists():
            config = default
        elif not option_value(flags, "--config", "-C"):
            Console(sys.stderr).show(
                "There is no config.yaml here, so this is the demo. `tallyflow init` writes one."
            )
    with faults_as_messages():
        raise typer.Exit(launch(config, flags, verbose))


def init(
    arguments: Annotated[list[str] | None, Argument(metavar="[DIR] [--from FILES...]")] = None,
    *,
    reading: DatasetSettings,
) -> None:
    """Write a commented config.yaml and a SLURM profile. Nothing is overwritten.

    With --from, the config is fitted to those files, with a dataset for each table in a folder.
    """
    words = [
        part
        for word in arguments or ()
        for part in (word.split("=", 1) if word.startswith("--from=") else [word])
    ]
    at = words.index("--from") if "--from" in words else len(words)
    folders, files = words[:at], words[at + 1 :]
    if (
        len(folders) > 1
        or any(name.startswith("-") for name in folders)
        or (at < len(words) and not files)
    ):
        raise typer.BadParameter("give at most one folder, then --from and its files.")
    if reading and not files:
        raise typer.BadParameter("the options for reading need --from and its files.")
    with faults_as_messages():
        initialise(Path(*folders), files, reading)


def status(
    config: Annotated[Path | None, Argument(help="Default: ./config.yaml, or the demo.")] = None,
) -> None:
    """Say what is stale and why, and what a run would read."""
    from tallyflow.stages.status import status

    with faults_as_messages():
        print("\n".join(status(_run_of(config))))


def explain(
    config: Annotated[Path | None, Argument(help="Default: ./config.yaml, or the demo.")] = None,
) -> None:
    """Show each job's types, scans and last query, and what a run would read."""
    from tallyflow.stages.explain import explain

    with faults_as_messages():
        console = Console(sys.stdout)
        for line in explain(_run_of(config)):
            console.show(line)


def cache(
    clear: Annotated[bool, Option("--clear", help="Drop it all. Inputs and results stay.")] = False,
) -> None:
    """Say what .tallyflow/ holds for which inputs."""
    from tallyflow.stages import holdings
    from tallyflow.stages.exclusive import exclusive

    workspace, console = Workspace(Path.cwd()), Console(sys.stdout)
    with faults_as_messages():
        if clear and workspace.state.is_dir():
            with exclusive(workspace, Console(sys.stderr)):
                console.show(holdings.clear(workspace))
        else:
            for line in holdings.holdings(workspace):
                console.show(line)


def _run_of(config: Path | None) -> Run:
    if not config:
        demo = not DEFAULT_CONFIG.exists() and Path("demo_data", MARKER).exists()
        config = WORKFLOW / "config" / "config.yaml" if demo else DEFAULT_CONFIG
    return Run(Path.cwd(), validate(read_config(config), [config]), [str(config)])


COMMANDS: dict[str, Callable[..., None]] = {
    "sql": sql,
    "count": count,
    "profile": profile,
    "validate": validate_files,
    "diff": diff,
    "collisions": collisions,
    "mapreduce": mapreduce,
    "init": init,
    "run": run,
    "status": status,
    "explain": explain,
    "cache": cache,
}


def app_for(arguments: list[str]) -> typer.Typer:
    """Return the app, with only the subcommand that the arguments name, since each has many options."""
    app = typer.Typer(
        help="Exact, incremental counts over many large, messy, compressed files.",
        epilog="Exit status: 0 all finished and every check held, 1 a fault, 2 wrong usage, 130 stopped.",
        callback=_start,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": HELP_OPTIONS},
    )
    named = [name for name in arguments[:1] if name in COMMANDS]
    with_help = bool(named) and not set(arguments).isdisjoint(HELP_OPTIONS)
    for name in named or COMMANDS:
        settings = PASS_THROUGH if name in ("init", "run") else None
        app.command(name, context_settings=settings)(
            with_groups_spelt_out(COMMANDS[name], with_help)
        )
    return app
