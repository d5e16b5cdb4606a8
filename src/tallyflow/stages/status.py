"""Says what is out of date and why, and what a run would read. It changes nothing."""

from functools import cache, partial

from tallyflow.sources.fetch.mirror import NotFetchedError
from tallyflow.stages import digests
from tallyflow.stages.check import check_is_current
from tallyflow.stages.fetch import must_ask_server
from tallyflow.stages.inventory import survey
from tallyflow.stages.plot import plot_is_current
from tallyflow.stages.run import Run
from tallyflow.wording import counted, size


def status(run: Run) -> list[str]:
    surveyed = cache(partial(survey, run, careful=True))
    lines, pending = [], set[str]()
    for name, upstream in run.upstream.items():
        dataset = run.config.dataset_of(name)
        try:
            plan = surveyed(dataset) if dataset else None
        except NotFetchedError as error:
            pending.add(name)
            lines.append(f"{name}: stale, since {str(error).removeprefix(f'{dataset}: ')}")
            continue
        wanted = digests.table_digest(run, name, plan.listing if plan else "")
        reason = digests.why_pending(run, name, wanted)
        if not reason and pending.intersection(upstream):
            reason = "a job that it reads must run"
        unread = [plan.files[number] for number in plan.unread[name]] if plan and reason else []
        if reason:
            pending.add(name)
        if unread and "input" in reason:
            reason += f" ({counted(len(unread), 'new or changed file')})"
        reads = f"{counted(len(unread), 'file')} ({size(sum(file.size for file in unread))})"
        if reason := reason or _after_the_table(run, name):
            reads = reads if unread else "no input"
            lines.append(f"{name}: stale, since {reason}. A run would read {reads}.")
        else:
            asks = dataset and must_ask_server(run, dataset)
            lines.append(f"{name}: current{', unless the server has news' if asks else ''}")
    return lines


def _after_the_table(run: Run, name: str) -> str:
    if run.config.is_checked(name):
        if not check_is_current(run, name):
            return "its check changed"
        if not run.result(name).summary()["check"]["passed"]:
            return "its check failed"
    drawn = run.config.jobs[name].drawn()
    return "its plot changed" if drawn and not plot_is_current(run, name) else ""
