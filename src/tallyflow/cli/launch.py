"""Starts Snakemake on the workflow, and keeps its chatter in a log."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tallyflow import SNAKEFILE, WORKFLOW, state
from tallyflow.config.load import read_config, validate
from tallyflow.errors import TallyError
from tallyflow.messages import UNDER_CLI, say

INTERRUPTED = 130
SIZING = r"--cores|--jobs|--profile|--executor|-[a-z]*[cj]"
# With these, what Snakemake prints is the answer.
ASKING = (
    r"-[a-zA-Z]*n[a-zA-Z]*$|-[lSD]$|--dry-?run|--list|--lint|--(rule|file)graph|--(d3)?dag"
    r"|--(detailed-)?summary|--printshellcmds|-p$"
)
ROUTINE = r"Select jobs|Execute \d|Finished |\d+ of \d+ steps|Complete log|Elapsed"


def option_value(flags: list[str], *names: str) -> str | None:
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        name, equals, value = flag.partition("=")
        if name in names:
            return value if equals else following
    return None


def launch(config: Path | None, flags: list[str], verbose: bool = False) -> int:
    """Run the workflow on `config`, or on the demo. Messages go to standard error."""
    if config and not option_value(flags, "--config", "-C"):
        validate(read_config(config), [config])  # two seconds sooner than Snakemake would
    command = [sys.executable, "-m", "snakemake", *_with_profile(flags)]
    command += ["--snakefile", str(SNAKEFILE)]
    if not any(re.match(SIZING, flag) for flag in flags):
        command += ["--cores", "all"]
    if not option_value(flags, "--workflow-profile"):
        command += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    if config:
        command += ["--configfile", str(config)]
    log = Path(option_value(flags, "--directory", "-d") or ".") / state.LOGS / "snakemake.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    if verbose or any(re.match(ASKING, flag) for flag in flags):
        return _wait(subprocess.Popen(command, stdout=sys.stderr if verbose else None))
    with tempfile.TemporaryDirectory(prefix="tallyflow-cli-") as folder, log.open("ab") as chatter:
        explained, start = Path(folder, "explained"), chatter.tell()
        environment = os.environ | {UNDER_CLI: str(explained)}
        status = _wait(
            subprocess.Popen(command, stdout=sys.stderr, stderr=chatter, env=environment)
        )
        if status and status != INTERRUPTED and not explained.exists():
            with log.open(errors="replace") as said:
                said.seek(start)
                lines = [x.rstrip() for x in said if x.strip() and not re.match(ROUTINE, x)]
            tail = lines[-1:] if any(x.startswith("usage:") for x in lines) else lines[-12:]
            raise TallyError(
                "\n".join(["Snakemake stopped:", *tail, f"Its whole output is in {log}."])
            )
    return status


def _with_profile(flags: list[str]) -> list[str]:
    """`--profile slurm` means ./slurm, as `tallyflow init` writes it, or else the one shipped."""
    if Path("slurm/config.yaml").exists():
        return flags
    shipped = f"--profile={WORKFLOW / 'profiles' / 'slurm'}"
    joined = re.sub(r"(?<![^\0])--profile[=\0]slurm(?![^\0])", lambda _: shipped, "\0".join(flags))
    return joined.split("\0") if flags else []


def _wait(snakemake: subprocess.Popen[bytes]) -> int:
    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        # A terminal sends Ctrl-C to Snakemake as well. A second one would cut its clean-up short.
        if number != signal.SIGINT or not _in_foreground():
            snakemake.send_signal(signal.SIGINT)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    status = snakemake.wait()
    if stops:
        say("Stopped. Finished files are kept: run the same command to go on.")
    return INTERRUPTED if stops else status


def _in_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
