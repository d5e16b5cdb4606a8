"""The `tallyflow` command."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tallyflow import __version__
from tallyflow.about import WORKFLOW
from tallyflow.cli.diff import diff
from tallyflow.cli.faults import faults_as_messages
from tallyflow.cli.init import initialise
from tallyflow.cli.one_line import (
    FileFormat,
    LogFormat,
    Records,
    Sheet,
    Verbose,
    collisions,
    count,
    format_options,
    mapreduce,
)
from tallyflow.cli.query import sql
from tallyflow.cli.sign_off import profile, validate_files
from tallyflow.config.load import read_config, validate
from tallyflow.console import Console
from tallyflow.stages.run import Run
from tallyflow.store.results import MARKER
from tallyflow.store.workspace import Workspace

app = typer.Typer(
    help="Exact, incremental counts over many large, messy, compressed files.",
    epilog="Exit status: 0 all finished and every check held, 1 a fault, 2 wrong usage, 130 stopped.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PASS_THROUGH = {"ignore_unknown_options": True}
DEFAULT_CONFIG = Path("config.yaml")
TARGETS = ("all", "trial", "clean", "purge")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tallyflow {__version__}")
        raise typer.Exit


@app.callback()
def main(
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


@app.command(context_settings=PASS_THROUGH)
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


@app.command(context_settings=PASS_THROUGH)
def init(
    arguments: Annotated[list[str] | None, Argument(metavar="[DIR] [--from FILES...]")] = None,
    file_format: FileFormat = None,
    log_format: LogFormat = None,
    sheet: Sheet = None,
    records: Records = None,
) -> None:
    """Write a commented config.yaml and a SLURM profile. Nothing is overwritten.

    With --from, the config is fitted to those files.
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
    reading = format_options(file_format, log_format, sheet, records)
    if reading and not files:
        raise typer.BadParameter("the options for reading need --from and its files.")
    with faults_as_messages():
        initialise(Path(*folders), files, reading)


@app.command()
def status(
    config: Annotated[Path | None, Argument(help="Default: ./config.yaml, or the demo.")] = None,
) -> None:
    """Say what is stale and why, and what a run would read."""
    from tallyflow.stages.status import status

    with faults_as_messages():
        print("\n".join(status(_run_of(config))))


@app.command()
def explain(
    config: Annotated[Path | None, Argument(help="Default: ./config.yaml, or the demo.")] = None,
) -> None:
    """Show each job's types, scans and Finish, and what a run would read."""
    from tallyflow.stages.explain import explain

    with faults_as_messages():
        console = Console(sys.stdout)
        for line in explain(_run_of(config)):
            console.show(line)


@app.command()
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


for one_line_form in (sql, count, profile, validate_files, diff, collisions, mapreduce):
    app.command(one_line_form.__name__.removesuffix("_files"))(one_line_form)
