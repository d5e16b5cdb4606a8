"""Settles whether a job runs in its split form or its plain one, before any inventory names its scans.

The choice is stored, and `Run.plan` follows it. So every later step, process and run sees one plan,
also where the job reads several datasets that are planned at the same time.
"""

from collections.abc import Callable
from contextlib import suppress

from tallyflow.errors import TallyError
from tallyflow.plan.job_plan import JobPlan
from tallyflow.stages.run import Run
from tallyflow.store.lock import holding

# Given a job and its split plan, it says why that differs from `plan.plain`, or returns "".
SplitCheck = Callable[[Run, str, JobPlan], str]


def choose_forms(run: Run, dataset: str, check: SplitCheck) -> None:
    """Check each job on the dataset whose form is open, and take the plain form where they differ."""
    for job in run.jobs_on(dataset):
        if is_form_open(run, job):
            folder = run.workspace.job_state(job)
            folder.mkdir(parents=True, exist_ok=True)
            # The job's own steps will name such a fault, and the other jobs go on.
            with holding(folder / "claims"), suppress(TallyError, OSError):
                if is_form_open(run, job):  # the plan of another dataset may have come first
                    _choose(run, job, check)


def is_form_open(run: Run, job: str) -> bool:
    """Tell whether the job has two forms, and its present plan is yet to be checked."""
    try:
        plan = run.offered_plan(job)
    except (TallyError, OSError):
        return False
    return plan.plain is not None and run.takes_plain_form(job, plan) is None


def _choose(run: Run, job: str, check: SplitCheck) -> None:
    plan = run.offered_plan(job)
    difference = check(run, job, plan)
    run.note_form(job, plan, is_plain=bool(difference))
    if difference:
        run.console.say(f"{job}: running the query in its plain form, since {difference}.")
