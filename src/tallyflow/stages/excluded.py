"""Names, in each job's summary, the files that are left out, by `exclude` or as our own outputs.

They are no part of a table's digest, so one that comes or goes merges nothing again.
"""

from heapq import nsmallest
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.stages.run import Run
from tallyflow.wording import printable

NAMED_FILES = 100  # of a dataset


def with_excluded(run: Run, job: str, summary: dict[str, Any]) -> dict[str, Any]:
    """Return the summary with the files that are excluded now."""
    excluded, outputs = {}, set[str]()
    for dataset in run.datasets_of(job):
        try:
            paths = run.excluded_files(dataset)
            outputs |= run.own_outputs(dataset)
        except (TallyError, OSError):  # its next inventory will say why
            return summary
        if paths:
            first = list(map(printable, nsmallest(NAMED_FILES, paths)))
            excluded[dataset] = {"count": len(paths), "first": first}
    left_out = {"excluded": excluded, "own_outputs": sorted(map(printable, outputs))}
    others = {key: value for key, value in summary.items() if key not in left_out}
    return others | {key: files for key, files in left_out.items() if files}


def outdated_summaries(run: Run) -> dict[str, dict[str, Any]]:
    """Return the mended summary of each current result that names other files, by job."""
    mended = {}
    for job in run.config.jobs:
        summary = run.result(job).summary()
        if summary and not summary["stale"]:
            current = with_excluded(run, job, summary)
            if current != summary:
                mended[job] = current
    return mended
