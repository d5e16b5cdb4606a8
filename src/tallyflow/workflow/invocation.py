"""Tells how Snakemake was started. All that is read from its `workflow` object is read here."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.config.load import overlay, read_config

CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")
SBATCH_OPTIONS = {
    "slurm_account": "account",
    "slurm_partition": "partition",
    "qos": "qos",
    "constraint": "constraint",
} | dict.fromkeys(CLUSTER_RESOURCES, "clusters")


class Invocation:
    """Wraps Snakemake's `workflow` object, and gives the options and the config of this call."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        # Snakemake calls the hooks, which hold the lock, by the same test: never for a `module`.
        self.imported: bool = not workflow.modifier.is_main_snakefile()
        # The Snakefile's own folder, which for a clone is not the installed package's.
        self._folder = Path(str(workflow.current_basedir))
        # A cluster job parses the Snakefile again, as does a `run` rule without threads.
        self.in_main_process: bool = workflow.is_main_process
        self.on_cluster: bool = workflow.remote_exec or (
            self.in_main_process and workflow.resource_settings.nodes is not None
        )
        self.cores: int = workflow.resource_settings.cores or 1
        # A shared file system leaves this folder empty, and `kill -9` would leave it in /tmp.
        with suppress(OSError):
            workflow.snakemake_tmp_dir.rmdir()

    def settings(self, config: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Return the config and its files, read again as text: Snakemake's loader turns `no` into false."""
        if self.imported:
            return dict(config), []
        overrides = self._workflow.config_settings.config
        files = [str(path) for path in self._workflow.configfiles]
        if not files and not {"datasets", "jobs"} <= set(overrides):
            files = [str(self._folder / "config" / "config.yaml")]
        return overlay(read_config(*files), overrides), files

    def limit(self, resource: str, amount: int) -> None:
        self._workflow.register_resource(resource, amount)

    def default_resource(self, name: str) -> str:
        """Return the profile's own value of a resource, which a rule's would replace."""
        defaults = self._workflow.resource_settings.default_resources
        if not defaults or name not in defaults:
            return ""
        job = {"input": [], "attempt": 1, "threads": 1, "rulename": ""}
        return str(defaults[name].evaluate(None, async_run=self._workflow.async_run, **job).value)

    def sbatch_options(self) -> list[str] | None:
        """Return what the profile adds to each job, once jobs start; None for another executor."""
        if self._workflow.executor_plugin.name != "slurm":
            return None
        settings = self._workflow.executor_settings
        given = [(option, self.default_resource(name)) for name, option in SBATCH_OPTIONS.items()]
        given += [("qos", settings.qos), ("reservation", settings.reservation)]
        options = [f"--{option}={value}" for option, value in given if value]
        return options + shlex.split(self.default_resource("slurm_extra"))

    def paths_made_by_host(self) -> Iterator[str]:
        """Yield the paths that an importing workflow names in full, and has a rule for."""
        rules = list(self._workflow.rules) if self.imported else []
        named = {
            path for rule in rules for path in (*rule.input, *rule.output) if not callable(path)
        }
        for path in named:
            if "{" not in path and any(rule.is_producer(path) for rule in rules):
                yield str(path)
