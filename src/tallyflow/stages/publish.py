"""Puts a merged result into results/<job>/."""

import shutil
from collections import Counter
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.stages.inventory import list_files
from tallyflow.stages.run import Run
from tallyflow.store.files import read_json


def publish(run: Run, name: str, usages: list[dict[str, Any]]) -> bool:
    """Whether there was a merged result. `usages` tell what each of its steps used."""
    merged, result = run.merged(name), run.result(name)
    if not (ready := read_json(merged / "ready.json")):
        return False
    summary, seconds = ready["summary"], Counter[str]()
    for usage in usages:
        seconds[usage["rule"]] += usage["used"]["seconds"]
    summary["resources"] = usages
    summary["timings"] = {rule: round(total, 2) for rule, total in seconds.items()}
    summary["stale"] = _listing_changed(run, name, ready["files"]) or any(
        run.result(each).summary()["stale"] for each in run.upstream[name]
    )
    result.replace(merged, run.table_files(name), summary)
    if ready["lasting"]:
        result.set_stamp("table", summary["digest"])
    shutil.rmtree(merged)
    return True


def _listing_changed(run: Run, name: str, file_ids: list[str] | None) -> bool:
    """Files may have come or gone since the plan, as when another rule makes one."""
    if not (dataset := run.config.dataset_of(name)):
        return False
    try:
        return [file.id for file in list_files(run, dataset)] != file_ids
    except TallyError:
        return True
