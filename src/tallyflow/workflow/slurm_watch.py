"""Follows the workflow's SLURM jobs in place of the executor plugin.

The plugin waits for ever on a job that is preempted, forgotten or can never start, and drops
sbatch's words. Three methods of Snakemake's executor interface are therefore wrapped. The jobs of
an importing workflow pass through untouched.
"""

import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.console import Console
from tallyflow.engines.slurm import limits as slurm_limits
from tallyflow.engines.slurm.queue import FAILED_STATES, Queue, Status, record_path
from tallyflow.stages.inventory import unfinished_files
from tallyflow.stages.run import Run
from tallyflow.store.files import write_whole
from tallyflow.system.allocation import SlurmError
from tallyflow.wording import counted
from tallyflow.workflow import runner
from tallyflow.workflow.invocation import CLUSTER_RESOURCES
from tallyflow.workflow.markers import Markers

LONGEST_PAUSE = 30  # seconds between two looks at the queue
VANISHED = Status("VANISHED", "")
# Why a job is pending, where waiting cannot help.
HOPELESS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid(Account|QOS)|"
    r"(Account|QOS)NotAllowed|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)|MaxMemPerLimit"
)
ENDINGS = {
    "TIMEOUT": "ran out of time",
    "OUT_OF_MEMORY": "ran out of memory",
    "PREEMPTED": "was preempted",
    "CANCELLED": "was cancelled",
    "NODE_FAIL": "lost its node",
    "VANISHED": "vanished from the queue",
}


class SlurmWatch:
    """Polls the run's SLURM jobs, explains their failures, and resubmits scans that advance."""

    def __init__(self, run: Run, markers: Markers, imported: bool) -> None:
        self.run, self.markers, self.imported = run, markers, imported
        self.console = Console(runner.terminal())
        self.queue: Queue | None = None
        self.cancelled = False
        self.pause = 0.0
        self.reasons: set[str] = set()
        self.files_left: dict[tuple[str, int], int] = {}  # by dataset and shard

    def attach(self) -> None:
        """Wrap the executor plugin's methods, so that this object follows the workflow's jobs."""
        from snakemake_executor_plugin_slurm import Executor

        submit, check = Executor.run_jobs, Executor.check_active_jobs
        report_error = Executor.report_job_error

        def run_jobs(executor: Any, jobs: list[Any]) -> None:
            self._note_queue(executor, list(filter(self._is_ours, jobs)))
            submit(executor, jobs)

        async def check_active_jobs(executor: Any, active: list[Any]) -> AsyncIterator[Any]:
            ours = [sent for sent in active if self._is_ours(sent.job)]
            async for sent in check(executor, [sent for sent in active if sent not in ours]):
                yield sent
            for sent in self._still_active(executor, ours) if ours else ():
                yield sent

        def report_job_error(executor: Any, sent: Any, msg: str | None = None, **more: Any) -> None:
            if self._is_ours(sent.job) and not sent.external_jobid:
                words = (msg or "").partition("sbatch call:")[0]
                self._tell(sent.job, str(slurm_limits.refused(words)))
            report_error(executor, sent, msg, **more)

        Executor.run_jobs, Executor.check_active_jobs = run_jobs, check_active_jobs
        Executor.report_job_error = report_job_error

    @staticmethod
    def require_acceptance(options: list[str]) -> None:
        """Fail unless sbatch accepts the options, and the account is among the user's."""
        from snakemake.exceptions import WorkflowError
        from snakemake.logging import logger
        from snakemake_executor_plugin_slurm.accounts import validate_account

        slurm_limits.require_acceptance(options)
        for name, _, account in (option.partition("=") for option in options):
            try:
                if name == "--account":
                    validate_account(account, logger)
            except (WorkflowError, OSError) as error:
                raise slurm_limits.refused(str(error)) from None

    def cancel_all(self) -> None:
        """Cancel the run's jobs by name, which also reaches those that Snakemake does not know."""
        self.cancelled = True
        if self.queue:
            with suppress(SlurmError):  # the next run tries again
                self.queue.cancel()

    def forget(self) -> None:
        if self.queue:
            record_path(self.run.workspace).unlink(missing_ok=True)

    def _is_ours(self, job: Any) -> bool:
        outputs = (str(path) for step in _steps(job) for path in step.output)
        return any(path.startswith(f"{self.markers.top}/") for path in outputs)

    def _note_queue(self, executor: Any, jobs: list[Any]) -> None:
        if not jobs:
            return
        clusters = {job.resources.get(name) for job in jobs for name in CLUSTER_RESOURCES}
        clusters |= set(self.queue.clusters.split(",")) if self.queue else set()
        self.queue = Queue(executor.run_uuid, ",".join(sorted(filter(None, clusters))))
        self.pause = 0
        if not self.imported:  # there, the host's jobs have the same name
            self.queue.record(self.run.workspace)

    def _still_active(self, executor: Any, active: list[Any]) -> list[Any]:
        assert self.queue
        try:
            statuses = self.queue.statuses()
        except SlurmError as error:
            self._say_once({"silent"}, f"Waiting for SLURM, which says: {error}")
            return active
        if self.cancelled:
            return active
        followed = [(sent, statuses.get(sent.external_jobid, VANISHED)) for sent in active]
        followed = [
            (sent, status) for sent, status in followed if not self._ends(executor, sent, status)
        ]
        pending = Counter(
            s.reason for _, s in followed if s.state == "PENDING" and s.reason != "None"
        )
        why = (f"{counted(count, 'job')} pending ({reason})" for reason, count in pending.items())
        self._say_once(set(pending), f"SLURM: {', '.join(why)}.")
        shortest = executor.workflow.executor_settings.init_seconds_before_status_checks
        self.pause = max(shortest, min(1.2 * self.pause, LONGEST_PAUSE))
        executor.next_seconds_between_status_checks = self.pause
        return [sent for sent, _ in followed]

    def _say_once(self, reasons: set[str], words: str) -> None:
        if reasons - self.reasons:
            self._say(words)
        self.reasons = reasons

    def _say(self, words: str) -> None:
        with suppress(OSError):  # the terminal may be gone
            self.console.show(words)

    def _ends(self, executor: Any, sent: Any, status: Status) -> bool:
        """Tell whether this submission is over. If so, tell Snakemake, or send the job again."""
        assert self.queue
        job, log = sent.job, sent.aux["slurm_logfile"]
        hopeless = status.state == "PENDING" and bool(HOPELESS.match(status.reason))
        outputs_exist = (Path(path).exists() for step in _steps(job) for path in step.output)
        if status.state == "COMPLETED" or (status is VANISHED and all(outputs_exist)):
            if not executor.workflow.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            executor.report_job_success(sent)
            return True
        if not (hopeless or status is VANISHED or status.state in FAILED_STATES):
            return False
        with suppress(SlurmError):  # or SLURM might start it again, beside our retry
            self.queue.cancel(sent.external_jobid)
        ending = ENDINGS.get(status.state, "failed")
        if hopeless:
            ending, job.attempt = f"can never start ({status.reason})", job.restart_times + 1
        words = f"SLURM job {sent.external_jobid} {ending}."
        advanced = self._has_read_more(job) and status.state in ("TIMEOUT", "PREEMPTED")
        if advanced and _is_last_try(job):
            self._say(f"{_subject(job)}: {words} It finished some files, so it goes on.")
            executor.run_job(job)
            return True
        cure = _cure(job, None if hopeless else log) if _is_last_try(job) else ""
        self._tell(job, words + cure)
        executor.report_job_error(sent, msg=words, aux_logs=[str(log)])
        return True

    def _has_read_more(self, job: Any) -> bool:
        """Tell whether the job is a scan that has finished files since it was last submitted."""
        advanced = False
        for step in _steps(job):
            dataset, shard = step.wildcards.get("dataset"), step.wildcards.get("shard")
            if shard and (plan := self.markers.plan(dataset)):
                place = dataset, int(shard)
                before = self.files_left.get(place, len(plan.unread_files(int(shard))))
                self.files_left[place] = len(unfinished_files(self.run, plan, int(shard)))
                advanced |= self.files_left[place] < before
        return advanced

    def _tell(self, job: Any, words: str) -> None:
        words = f"{_subject(job)}: {words}"
        paths = [runner.failure_path(self.run, s.rule.name, dict(s.wildcards)) for s in _steps(job)]
        if not _is_last_try(job):
            self._say(f"{words.splitlines()[0]} Trying again.")
        elif self.imported:
            self._say(f"Error: {words}")
        elif not any(path.exists() for path in paths):  # the step's own words say more
            write_whole(paths[0], words)


def _steps(job: Any) -> list[Any]:
    return list(job.jobs) if job.is_group() else [job]


def _subject(job: Any) -> str:
    wildcards = _steps(job)[0].wildcards
    return str(wildcards.get("job") or wildcards.get("dataset"))


def _is_last_try(job: Any) -> bool:
    return bool(job.attempt > job.restart_times)


def _cure(job: Any, log: Path | None) -> str:
    rule = min(step.rule.name for step in _steps(job))  # of a scan and its stage, the scan
    see_log = f" See {log}." if log else ""
    return (
        f" Choose another partition in the profile, or set what it asks for: --set-resources "
        f"{rule}:runtime=MINUTES {rule}:mem_mb=N.{see_log}"
    )
