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
        datasets = run.datasets_of(name)
        try:
            inventories = list(map(surveyed, datasets))
        except NotFetchedError as error:
            pending.add(name)
            lines.append(f"{name}: stale, since {str(error).partition(': ')[2]}")
            continue
        wanted = digests.table_digest(run, name, [each.listing for each in inventories])
        reason = digests.why_pending(run, name, wanted)
        if not reason and pending.intersection(upstream):
            reason = "a job that it reads must run"
        unread = [
            each.files[number] for each in inventories for number in each.unread[name] if reason
        ]
        if reason:
            pending.add(name)
        if unread and "input" in reason:
            reason += f" ({counted(len(unread), 'new or changed file')})"
        reads = f"{counted(len(unread), 'file')} ({size(sum(file.size for file in unread))})"
        if reason := reason or _after_the_table(run, name):
            reads = reads if unread else "no input"
            lines.append(f"{name}: stale, since {reason}. A run would read {reads}.")
        else:
            asks = any(must_ask_server(run, each) for each in datasets)
            lines.append(f"{name}: current{', unless the server has news' if asks else ''}")
    return lines


def _after_the_table(run: Run, name: str) -> str:
    if run.is_checked(name):
        if not check_is_current(run, name):
            return "its check changed"
        if not run.result(name).summary()["check"]["passed"]:
            return "its check failed"
    drawn = run.config.jobs[name].drawn()
    return "its plot changed" if drawn and not plot_is_current(run, name) else ""
