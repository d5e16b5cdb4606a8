"""Runs Snakemake on the workflow, in this process, and keeps its chatter in a log."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tallyflow.about import SNAKEFILE, WORKFLOW
from tallyflow.config.load import read_config, validate
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.stages.report import closing_lines
from tallyflow.stages.run import Run
from tallyflow.store.workspace import Workspace
from tallyflow.system.stopping import INTERRUPTED
from tallyflow.workflow.runner import EXPLAINED, STARTED, UNDER_CLI

SIZING_FLAGS = r"--cores|--jobs|--profile|--executor|-[a-z]*[cj]"
# With these, what Snakemake prints is the answer.
QUERY_FLAGS = (
    r"-[a-zA-Z]*n[a-zA-Z]*$|-[lSD]$|--dry-?run|--list|--lint|--(rule|file)graph|--(d3)?dag"
    r"|--(detailed-)?summary|--printshellcmds|-p$"
)
ROUTINE_LINES = r"Select jobs|Execute \d|Finished |\d+ of \d+ steps|Complete log|Elapsed"


def option_value(flags: list[str], *names: str) -> str | None:
    """Return the value of the first flag that has one of `names`, or None."""
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        name, equals, value = flag.partition("=")
        if name in names:
            return value if equals else following
    return None


def launch(config: Path | None, flags: list[str], verbose: bool = False) -> int:
    """Run the workflow on `config`, or on the demo. Messages go to standard error."""
    root, run = Path(option_value(flags, "--directory", "-d") or ".").resolve(), None
    if config and not option_value(flags, "--config", "-C"):
        run = Run(root, validate(read_config(config), [config]))  # sooner than Snakemake would
    _relocate_caches(Workspace(root))
    arguments = _with_profile(flags)
    arguments += ["--snakefile", str(SNAKEFILE)]
    if not any(re.match(SIZING_FLAGS, flag) for flag in flags):
        arguments += ["--cores", "all"]
    if not option_value(flags, "--workflow-profile"):
        arguments += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    if config:
        arguments += ["--configfile", str(config)]
    if any(re.match(QUERY_FLAGS, flag) for flag in flags):
        return _snakemake(arguments)
    log = (run.workspace if run else Workspace(root)).log("snakemake.log")
    os.environ[UNDER_CLI] = ""
    with (
        log.open("ab") as log_file,
        _redirected(1, 2),
        _redirected(2, 2 if verbose else log_file.fileno()),
    ):
        start, status = log_file.tell(), _snakemake(arguments)
    reached = os.environ.pop(UNDER_CLI)
    if not status and run and reached != STARTED:  # nothing was to be done
        for line in closing_lines(run, time.time()):
            Console(sys.stderr).show(line)
    if status not in (0, INTERRUPTED) and reached != EXPLAINED and not verbose:
        with log.open(errors="replace") as output:
            output.seek(start)
            lines = [x.rstrip() for x in output if x.strip() and not re.match(ROUTINE_LINES, x)]
        tail = lines[-1:] if any(x.startswith("usage:") for x in lines) else lines[-12:]
        raise TallyError("\n".join(["Snakemake stopped:", *tail, f"Its whole output is in {log}."]))
    return status


def _relocate_caches(workspace: Workspace) -> None:
    """Move Snakemake's and Matplotlib's caches to the workspace if HOME is not writable."""
    for variable, default in (("XDG_CACHE_HOME", "~/.cache"), ("XDG_CONFIG_HOME", "~/.config")):
        folder = Path(os.environ.get(variable) or os.path.expanduser(default))
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            workspace.prepare()
            # Snakemake finds its profiles by XDG_CONFIG_HOME, so that one stays.
            name = variable if default == "~/.cache" else "MPLCONFIGDIR"
            os.environ[name] = str(workspace.state / "home")


def _snakemake(arguments: list[str]) -> int:
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(WORKFLOW / "scripts" / "bin")])
    from snakemake.cli import main

    try:
        main(arguments)
    except SystemExit as end:
        return int(end.code or 0)
    return 0


@contextmanager
def _redirected(stream: int, target: int) -> Iterator[None]:
    """Redirect a file descriptor, which also applies to the processes that Snakemake starts."""
    original = os.dup(stream)
    os.dup2(target, stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(original, stream)
        os.close(original)


def _with_profile(flags: list[str]) -> list[str]:
    """Point `--profile slurm` at the shipped profile, unless `tallyflow init` wrote ./slurm."""
    if Path("slurm/config.yaml").exists():
        return flags
    shipped = f"--profile={WORKFLOW / 'profiles' / 'slurm'}"
    joined = re.sub(r"(?<![^\0])--profile[=\0]slurm(?![^\0])", lambda _: shipped, "\0".join(flags))
    return joined.split("\0") if flags else []
