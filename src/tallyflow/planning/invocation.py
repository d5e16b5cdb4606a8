"""How Snakemake was called. All that we assume about its internals is here."""

import inspect
import threading
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tallyflow import WORKFLOW
from tallyflow.config.load import overlay, read_config

# Options with which Snakemake looks at the workflow and runs no job.
LOOKING = (
    "dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "report", "archive",
    "list_changes", "list_untracked", "list_conda_envs", "delete_all_output", "delete_temp_output",
    "containerize", "generate_unit_tests", "export_cwl",
)  # fmt: skip
# Options with which it does not even need the inputs.
IDLE = (
    "lint",
    "list_rules",
    "list_target_rules",
    "unlock",
    "cleanup_metadata",
    "print_compilation",
)


@dataclass(frozen=True)
class Invocation:
    targets: frozenset[str]
    idle: bool
    looking: bool
    dry: bool
    forced: bool
    forced_scan: bool
    on_cluster: bool
    imported: bool

    @classmethod
    def of(cls, workflow: Any) -> "Invocation":
        given = vars(_arguments())
        reruns = given.get("forcerun") or ()
        return cls(
            targets=frozenset(given.get("targets") or ()),
            idle=any(given.get(option) for option in IDLE),
            looking=any(given.get(option) for option in LOOKING),
            dry=bool(workflow.output_settings.dryrun or given.get("touch")),
            forced=bool(given.get("force") or given.get("forceall") or reruns),
            forced_scan=bool(given.get("forceall") or {"scan", "stage"} & set(reruns)),
            on_cluster=workflow.resource_settings.nodes is not None
            and given.get("executor") not in (None, "local", "dryrun", "touch"),
            imported=not workflow.modifier.is_main_snakefile(),
        )


def _arguments() -> Namespace:
    """The parsed command line. Snakemake shows a Snakefile neither its targets nor its executor."""
    frame = inspect.currentframe()
    while frame:
        arguments = frame.f_locals.get("args") if frame.f_code.co_name == "args_to_api" else None
        if isinstance(arguments, Namespace):
            return arguments
        frame = frame.f_back
    return Namespace()


def config_sources(workflow: Any) -> list[str]:
    """The user's config files; the demo's only where no config is given at all."""
    files = [str(path) for path in workflow.config_settings.configfiles]
    own = files or {"datasets", "jobs"} <= set(workflow.config_settings.config)
    return files if own else [str(WORKFLOW / "config" / "config.yaml")]


def given_settings(workflow: Any) -> dict[str, Any]:
    """The config read again as text, since Snakemake's loader turns `no` into false."""
    return overlay(read_config(*config_sources(workflow)), workflow.config_settings.config)


def limit_cores(workflow: Any, cores: int) -> None:
    workflow.global_resources["_cores"] = cores


def drop_unused_tmp(workflow: Any) -> None:
    """Snakemake makes a folder in /tmp that a shared file system leaves empty, and a kill leaks."""
    with suppress(OSError):
        workflow.snakemake_tmp_dir.rmdir()


def cancel_timers() -> None:
    """The scheduler leaves a timer behind for each job, and Python would wait a second for it."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


def user_slurm_extra(workflow: Any) -> str:
    """The profile's own `slurm_extra`, which a rule's would replace."""
    defaults = workflow.resource_settings.default_resources
    if not defaults or "slurm_extra" not in defaults:
        return ""
    job = {"input": [], "attempt": 1, "threads": 1, "rulename": "", "async_run": workflow.async_run}
    return str(defaults["slurm_extra"].evaluate(None, **job).value)
