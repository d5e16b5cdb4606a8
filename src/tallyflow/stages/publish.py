"""Puts a merged result into results/<job>/."""

import shutil
from collections import Counter
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.stages.changes import INPUTS
from tallyflow.stages.excluded import with_excluded
from tallyflow.stages.inventory import list_files, listing_digest
from tallyflow.stages.run import Run
from tallyflow.store.records import read_record


def publish(run: Run, name: str, usages: list[dict[str, Any]]) -> bool:
    """Publish the merged result, and tell whether there was one. `usages` tell what each of its steps used."""
    merged, result = run.merged(name), run.result(name)
    if not (ready := read_record(merged / "ready.json")):
        return False
    summary, seconds = ready["summary"], Counter[str]()
    for usage in usages:
        seconds[usage["rule"]] += usage["used"]["seconds"]
    summary["resources"] = usages
    summary["timings"] = {rule: round(total, 2) for rule, total in seconds.items()}
    summary["stale"] = _listing_changed(run, ready["listings"]) or any(
        run.result(other).summary()["stale"] for other in run.upstream[name]
    )
    run.kind(name).deliver(run.root, summary)
    result.replace(merged, run.table_files(name), with_excluded(run, name, summary))
    (merged / INPUTS).replace(result.state / INPUTS)
    if ready["cacheable"]:
        result.set_stamp("table", summary["digest"])
    shutil.rmtree(merged)
    return True


def _listing_changed(run: Run, listings: dict[str, str]) -> bool:
    """Tell whether files have come or gone since the inventory, as when another rule makes one."""
    try:
        return any(
            listing_digest(list_files(run, name)) != listing for name, listing in listings.items()
        )
    except TallyError:
        return True
