"""Moves a merged result into results/<job>/."""

import shutil

from tallyflow import state
from tallyflow.results import folder
from tallyflow.steps.step import Step


def publish(step: Step) -> None:
    plan, job = step.plan, step.plan.jobs[step.name]
    merged = plan.merged(job.name)
    summary = state.read_json(merged / "summary.json")
    steps: list[tuple[str | None, str | None]] = (
        [("trial", "all"), ("trial_chained", job.dataset)]
        if job.name in plan.trials.get(job.dataset or "", ())
        else []
    )
    steps += [(rule, shard) for shard in plan.shards_of(job.name) for rule in ("stage", "scan")]
    steps += [(rule, job.name) for rule in ("verify", job.wide_rule, "aggregate")]
    markers = [state.read_json(plan.marker(rule, name)) for rule, name in steps if rule and name]
    summary["resources"] = [marker["usage"] for marker in markers if marker]
    summary["timings"] = {}
    for usage in summary["resources"]:
        so_far = summary["timings"].get(usage["rule"], 0)
        summary["timings"][usage["rule"]] = round(so_far + usage["used"]["seconds"], 2)
    folder.keep_only(job.name, job.results)  # an earlier plot or check is not of this table
    folder.claim(job.name, folder.wanted_files(job))
    for name in job.results:
        if name != "summary.json":
            (job.folder / name).parent.mkdir(exist_ok=True)
            shutil.move(merged / name, job.folder / name)
    folder.write_summary(job.name, summary)
    kept = [name for name in job.results if name != "summary.json"]
    contents = {name: state.content_digest(job.folder / name) for name in kept}
    state.write_json(state.stamp_path(job.name, "contents"), contents)
    if markers[-1]["lasting"]:
        state.write_json(state.stamp_path(job.name, "table"), job.digests["table"])
