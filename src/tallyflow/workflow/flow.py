"""Presents the config to the rules: what each rule waits for, and what it asks for."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tallyflow.config.load import validate
from tallyflow.console import Console
from tallyflow.errors import TallyError, faults_explained
from tallyflow.sources.listing import would_match
from tallyflow.stages import report
from tallyflow.stages.inventory import is_small_and_alone
from tallyflow.stages.run import Run
from tallyflow.stages.steps import STEPS
from tallyflow.store.records import read_record
from tallyflow.system import machine
from tallyflow.workflow import actions, runner
from tallyflow.workflow.hooks import Hooks
from tallyflow.workflow.invocation import Invocation
from tallyflow.workflow.markers import Markers
from tallyflow.workflow.requests import Requests
from tallyflow.workflow.runner import Action, RunContext
from tallyflow.workflow.site import ClusterSite
from tallyflow.workflow.slurm_watch import SlurmWatch
from tallyflow.workflow.wants import ask_for_all

Paths = list[str]
# What the main process tells the Snakemakes that it starts, which cannot find it out.
OWNER, ON_CLUSTER = "TALLYFLOW_OWNER", "TALLYFLOW_ON_CLUSTER"
THREADS_PER_PROCESS = 8  # beyond this, Python's global lock starts to hold threads up


class Workflow:
    """Reads the config, and gives the rules their inputs, wildcards, resources and actions."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.call = call = Invocation(workflow)
        try:
            with faults_explained():
                self.setting, self.run, self.site = self._read(config)
                self.order = self.run.upstream
                self.markers, inventories = Markers(self.run, call.imported), {}
                if call.in_main_process:
                    report.require_free_report(self.run)
                    inventories = ask_for_all(self.run, self.markers, machine.cores(call.cores))
        except TallyError as error:
            runner.explained(Console(runner.terminal()), [str(error)])
            sys.exit(1)
        watch = SlurmWatch(self.run, self.markers, call.imported)
        if call.in_main_process and call.on_cluster:
            watch.attach()
        self.hooks = Hooks(self.run, self.setting, call, watch)
        self.threads = self.run.threads
        self.needed_later = self._libraries() if call.in_main_process else []
        self.requests = Requests(self.run, call, self.markers, inventories, self.site)
        self.results, self.logs = self.run.config.results, self.run.config.logs
        self.of_config, self.of_dataset = self.markers.of_config, self.markers.of_dataset
        self.of_job = self.markers.of_job

    def _read(self, config: Mapping[str, Any]) -> tuple[RunContext, Run, ClusterSite]:
        call = self.call
        if call.in_main_process:
            os.environ[OWNER] = str(os.getpid())
            os.environ[ON_CLUSTER] = "1" if call.on_cluster else ""
        on_cluster = call.on_cluster or bool(os.environ.get(ON_CLUSTER))
        # A cluster job keeps to the config as its run began, however the file is edited since.
        inherited = not (call.in_main_process or call.imported) and read_record(runner.SETTING_FILE)
        if inherited:
            setting = RunContext(**inherited)
        else:
            settings, sources = call.settings(config)
            owner = int(os.environ.get(OWNER, 0))
            setting = RunContext(settings, sources, on_cluster, call.imported, owner)
        valid = validate(setting.settings, setting.sources)
        cores = machine.cores(call.cores)
        threads = cores // -(-cores // THREADS_PER_PROCESS)
        run, site = Run(Path.cwd(), valid, setting.sources, threads=threads), ClusterSite()
        if setting.on_cluster:
            site, cluster = ClusterSite.of(run, call), valid.cluster
            run.threads = min(cluster.cores_per_job, cluster.max_cores, site.limits.cores)
            run.on_cluster = True
        return setting, run, site

    def _libraries(self) -> list[str]:
        """Return what the later light steps will import, to be loaded while a heavy step runs."""
        drawn = any(self._has("plot", job) for job in self.order)
        plotting = ["tallyflow.outputs.plots.figure"] if drawn else []
        return ["tallyflow.outputs.tables", *plotting]

    def _has(self, step: str, name: str = "") -> bool:
        """Tell whether the run, or its dataset or job `name`, has this step."""
        return bool(STEPS[step].applies(self.run, name))

    # How a rule does its work.

    def run_in_process(self, work: Action, *rule: Any) -> None:
        """Run a light step in Snakemake's own process."""
        runner.run_here(
            work, self.setting, self.run.config, runner.rule_context(work.__name__, *rule)
        )

    def scan(self, *rule: Any) -> None:
        """Scan a shard in a process of its own, unless starting that would take longer than the scan."""
        dataset = rule[0].dataset
        plan = None if self.setting.on_cluster else self.markers.plan(dataset)
        runs_commands = any(job.kind == "mapreduce" for job in self.run.config.jobs.values())
        if plan and not runs_commands and is_small_and_alone(plan):
            self.run_in_process(actions.scan, *rule)
        else:
            self.script("scan", *rule)

    def script(self, name: str, *rule: Any) -> None:
        """Run scripts/<name>.py in a process of its own."""
        later, self.needed_later = self.needed_later, []
        runner.run_script(self.setting, runner.rule_context(name, *rule), later)

    # What the wildcards match.

    def datasets(self) -> str:
        return _one_of(self.run.scanned_datasets())

    def jobs(self) -> str:
        return _one_of(self.order)

    def jobs_with(self, step: str) -> str:
        return _one_of(job for job in self.order if self._has(step, job))

    def extra_results(self) -> str:
        return _one_of({file for job in self.order for file in self.run.kind(job).extra_results()})

    # What each rule waits for.

    def awaited(self, wildcards: Any) -> Paths:
        """Return the files that must be made before a dataset can be listed."""
        name, config = wildcards.dataset, self.run.config
        if name not in config.datasets:
            return [self.of_job("published.json", name)]
        datasets = [config.datasets[other] for other in self.run.planned_with(name)]
        ours, root = (f"{self.results}/", f"{self.markers.top}/"), self.run.root
        hosts = (path for path in self.call.paths_made_by_host() if not path.startswith(ours))
        from_host = [
            path for path in hosts if any(would_match(dataset, root, path) for dataset in datasets)
        ]
        after = (path for dataset in datasets for path in dataset.after)
        demo = [self.of_config("demo_data.json")] if self._has("demo_data") else []
        return sorted({*after, *from_host, *demo})

    def downloads(self, wildcards: Any) -> Paths:
        names = self.run.planned_with(wildcards.dataset)
        return [self.of_dataset("fetch.json", name) for name in names if self._has("fetch", name)]

    def copies(self, wildcards: Any) -> Paths:
        if not self._has("stage", wildcards.dataset):
            return []
        return [self.of_dataset(f"stage.{wildcards.shard}.json", wildcards.dataset)]

    def for_verify(self, wildcards: Any) -> dict[str, Paths]:
        job = wildcards.job
        scans = [
            self.of_dataset(f"scan.{shard}.json", dataset)
            for dataset in self.run.datasets_of(job)
            for shard in range(self.markers.wanted_plan(dataset).read()["shards"])
        ]
        return {
            "wanted": [str(self.markers.wanted("table", job).path)],
            "scans": scans,
            "tables": [self.of_job("published.json", other) for other in self.order[job]],
            "checks": [
                f"{self.results}/{other}/check.csv" for other in self.run.required_checks(job)
            ],
        }

    def for_aggregate(self, wildcards: Any) -> dict[str, Paths]:
        rule = self.requests.merge_rule(wildcards.job)
        if rule == "aggregate":
            return self.for_verify(wildcards)
        return {"merged": [self.of_job(f"{rule}.json", wildcards.job)]}

    def control(self, wildcards: Any) -> Paths:
        control = self.run.config.control_of(wildcards.job)
        return [self.of_job("published.json", control)] if control else []

    def for_verdict(self, wildcards: Any) -> Paths:
        checks = [f"{self.results}/{wildcards.job}/check.csv"]
        upstream = [self.of_job("verdict.json", other) for other in self.order[wildcards.job]]
        return checks + upstream if self._has("check", wildcards.job) else upstream

    def of_listed_datasets(self, marker: str) -> Paths:
        return [self.of_dataset(marker, name) for name in self.run.listed_datasets()]

    def for_report(self, _: Any) -> Paths:
        config, paths = self.run.config, [self.of_config("report.wanted")]
        for name in config.jobs:
            paths.append(self.of_job("published.json", name))
            if self._has("plot", name):
                paths.append(f"{self.results}/{name}/plot.png")
            if self._has("check", name):
                paths.append(f"{self.results}/{name}/check.csv")
        return paths

    def tables(self) -> Paths:
        return [f"{self.results}/{job}/table.csv" for job in self.order]

    def verdicts(self) -> Paths:
        return [self.of_job("verdict.json", job) for job in self.order]


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(set(names)))) or "(?!)"
