"""Runs one step for a rule: records what it used, and delivers its messages and faults."""

import json
import os
import secrets
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from tallyflow.about import WORKFLOW
from tallyflow.config.load import validate
from tallyflow.config.root import Config
from tallyflow.console import Console, escaped
from tallyflow.errors import MachineError, TallyError, addressed, faults_explained
from tallyflow.stages.column_cache import despite_cached_columns
from tallyflow.stages.run import Run
from tallyflow.store.files import digest, make_private, write_whole
from tallyflow.store.lock import holding
from tallyflow.store.records import write_record
from tallyflow.system import machine
from tallyflow.system.garbage import seldom_collected
from tallyflow.system.meter import Meter
from tallyflow.wording import printable
from tallyflow.workflow.rule_task import RuleContext, RuleTask

# Set by `tallyflow run`, which sends Snakemake's standard error to a log and shows its output.
UNDER_CLI = "TALLYFLOW_CLI"
STARTED, EXPLAINED = "started", "explained"
SETTING_FILE = Path(".tallyflow/run/setting.json")
LIGHT_MB = 1000
DELETING_RULES = ("cleanup", "clean", "purge")  # these take the cache's lock alone

Action = Callable[[RuleTask], None]


@dataclass
class RunContext:
    """Holds the settings that all steps of a run share."""

    settings: dict[str, Any]
    sources: list[str]
    on_cluster: bool
    imported: bool
    owner: int


def terminal() -> TextIO:
    return sys.stdout if UNDER_CLI in os.environ else sys.stderr


def explained(console: Console, failures: list[str]) -> None:
    """Print the failures, and note for `tallyflow run` that they have been explained."""
    for failure in failures:
        console.complain(failure)
    if failures and UNDER_CLI in os.environ:
        os.environ[UNDER_CLI] = EXPLAINED


def rule_context(
    rule: str, wildcards: Any, inputs: Any, outputs: Any, log: Any, threads: int, resources: Any
) -> RuleContext:
    def number(name: str) -> int | None:
        return value if isinstance(value := resources.get(name), int) else None

    named = {
        name: [str(paths)] if isinstance(paths, str) else list(map(str, paths))
        for name, paths in inputs.items()
    }
    output_paths = list(map(str, outputs))
    return RuleContext(
        rule,
        dict(wildcards),
        named,
        output_paths,
        str(log[0]),
        threads,
        number("mem_mb"),
        number("runtime"),
    )


def run_here(work: Action, setting: RunContext, config: Config, order: RuleContext) -> None:
    succeeded = _execute(work, setting, config, order, own_process=False)
    machine.stay_interruptible()  # whichever step was the first to load Polars
    _require(succeeded, order)


def run_script(setting: RunContext, order: RuleContext, meanwhile: Iterable[str] = ()) -> None:
    """Run a step's script. `meanwhile` names modules to import while it runs."""
    with subprocess.Popen(
        [sys.executable, "-P", WORKFLOW / "scripts" / f"{order.rule}.py"],
        stdin=subprocess.PIPE,
        env=machine.environment_for(order.threads),
    ) as script:
        assert script.stdin
        with suppress(BrokenPipeError), script.stdin:
            script.stdin.write(json.dumps([asdict(setting), asdict(order)], default=str).encode())
        for module in meanwhile:
            import_module(module)
            machine.stay_interruptible()
    _require(script.returncode == 0, order)


def _require(succeeded: bool, order: RuleContext) -> None:
    from snakemake.exceptions import WorkflowError

    if not succeeded:  # the fault itself may show private rows, and others can read Snakemake's log
        raise WorkflowError(f"{order.rule} failed; see {order.log}.")


def main(work: Action, local: bool = False) -> None:
    """Run a script's step, whose order comes on stdin. A `local` step is no cluster job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    machine.end_with_parent()
    given, ordered = json.load(sys.stdin)
    setting = RunContext(**given)
    config = validate(setting.settings)
    succeeded = _execute(work, setting, config, RuleContext(**ordered), own_process=not local)
    os._exit(not succeeded)  # all is written, and unloading the libraries takes a while


@seldom_collected()
def _execute(
    work: Action,
    setting: RunContext,
    config: Config,
    order: RuleContext,
    own_process: bool,
) -> bool:
    remote = setting.on_cluster and own_process
    console = Console(None if remote else terminal())
    run = Run(Path.cwd(), config, setting.sources, console, order.threads, order.mem_mb or LIGHT_MB)
    run.on_cluster, run.owner, run.log = (
        setting.on_cluster,
        setting.owner,
        Path(order.log).resolve(),
    )
    task = RuleTask(run, order, setting.imported, remote)
    meter, fault, cacheable = Meter(with_children=own_process), "", True
    try:
        with faults_explained(_memory_cure(task)), ExitStack() as stack:
            make_private(run.workspace.logs)
            if setting.imported and not remote:
                # A module has no process that could hold the lock throughout.
                run.workspace.prepare()
                stack.enter_context(holding(run.workspace.lock, wait=False, shared=True))
            if setting.imported and order.rule not in DELETING_RULES:
                stack.enter_context(holding(run.workspace.cache_lock, shared=True))
            despite_cached_columns(run, lambda: work(task))
    except TallyError as error:
        fault, cacheable = (
            addressed(error, task.name, config.names()),
            not isinstance(error, MachineError),
        )
    except Exception as error:
        with suppress(OSError), run.log.open("a") as log:
            traceback.print_exception(error, file=log)
        fault = f"unexpected {type(error).__name__}: {error}. This is a bug; see {order.log}."
        cacheable = False
    asked = (order.mem_mb, order.minutes) if own_process else ()
    task.facts["usage"] = meter.usage(order.rule, task.name or "all", order.threads, *asked)
    try:
        with faults_explained():
            return _record(task, printable(fault), cacheable)
    except TallyError as error:
        console.complain(fault or str(error))
        return False


def _memory_cure(task: RuleTask) -> str:
    if task.remote:
        return f"Ask for more, with --set-resources {task.order.rule}:mem_mb=N."
    if "dataset" in task.order.wildcards:  # reading has no budget, and takes memory for each thread
        return "Run with fewer --cores."
    return f"It had {task.run.mem_mb:,} MB: set memory_mb to more."


def failure_path(run: Run, rule: str, wildcards: dict[str, str]) -> Path:
    return run.workspace.live / "failures" / digest(rule, wildcards)


def _record(task: RuleTask, fault: str, cacheable: bool) -> bool:
    order, run = task.order, task.run
    # SLURM retries a job that fails, so a fault that a retry cannot mend travels in the marker.
    failed = bool(fault) and not (task.remote and cacheable)
    failure = failure_path(run, order.rule, order.wildcards)
    if fault and "job" in order.wildcards:
        product = {"plot": "plot", "check": "check", "verdict": "check"}.get(order.rule, "table")
        task.markers.wanted(product, task.name).ask_again_next_time()
    if failed and task.imported:
        run.console.complain(fault)
    elif failed:
        write_whole(failure, fault)  # the run ends with these, below Snakemake's own words
    else:
        failure.unlink(missing_ok=True)  # a retry withdraws its step's fault
        marker = task.facts | {"nonce": secrets.token_hex(4)}
        marker |= {"messages": run.console.transcript, "fault": fault} if task.remote else {}
        for path in (Path(output) for output in order.outputs if output.endswith(".json")):
            if not path.exists():
                write_record(path, marker)
        if task.receipt and not fault:
            write_record(task.receipt_path, task.receipt)
    with run.log.open("a", encoding="utf-8") as log:
        log.writelines(f"{escaped(line)}\n" for line in [*run.console.transcript, fault] if line)
    return not failed
