"""Judges a file in which the rows of others were found, such as all.log beside its parts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tallyflow.merge.ledger import Duplicate, Relation
from tallyflow.wording import listed

if TYPE_CHECKING:  # it loads the numeric libraries
    from tallyflow.scan.line_runs import LineRun

TELLING_LINES = 5  # fewer may recur by chance, unless they follow another part


def duplicates_by_runs(
    whole: str, rows: Mapping[str, int], parts: Mapping[str, "LineRun"]
) -> dict[str, Duplicate]:
    """Return the whole as a duplicate if the parts have all its rows, and otherwise the parts.

    All are named by their paths. A part that is there only in part has grown since.
    """
    complete = [path for path, run in parts.items() if run.is_whole_part]
    grown = {path: run.end - run.start for path, run in parts.items() if not run.is_whole_part}
    if not complete:
        return {}
    if len(parts) > 1 and sum(rows[path] for path in complete) + sum(grown.values()) >= rows[whole]:
        return {whole: Duplicate(listed(list(parts)), Relation.JOINED)}
    if overlapping := [path for path, lines in grown.items() if lines >= TELLING_LINES]:
        return {whole: Duplicate(listed(overlapping), Relation.OVERLAP)}
    return {
        path: Duplicate(whole, Relation.PART if parts[path].start else Relation.BEGINNING)
        for path in complete
    }


def parts_within_parts(
    runs: Mapping[str, "LineRun"], parts: Mapping[str, "LineRun"]
) -> dict[str, Duplicate]:
    """Return the files that lie within one of the parts, as a day does within its week."""
    return {
        path: Duplicate(outer, Relation.PART)
        for path, run in runs.items()
        if path not in parts and run.is_whole_part and run.end - run.start >= TELLING_LINES
        for outer, around in parts.items()
        if around.start <= run.start and run.end <= around.end
    }


def telling_runs(runs: Mapping[str, "LineRun"], may_grow: bool) -> dict[str, "LineRun"]:
    """Return, in their order, the runs that do not overlap and are no coincidence.

    With `may_grow`, a run may be only the beginning of its file.
    """
    telling, end = dict[str, "LineRun"](), 0
    for path, run in sorted(runs.items(), key=lambda item: (item[1].start, -item[1].end)):
        adjoins = run.start <= end + bool(telling)  # a repeated header may stand between
        is_telling = adjoins or run.end - run.start >= TELLING_LINES
        if is_telling and run.start >= end and (run.is_whole_part or may_grow):
            telling[path], end = run, run.end
    return telling
