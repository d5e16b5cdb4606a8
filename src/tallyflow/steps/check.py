"""Checks a result against its control totals and manifest; `verdict` then fails the run."""

from tallyflow import state
from tallyflow.errors import TallyError
from tallyflow.messages import counted, say
from tallyflow.results import folder
from tallyflow.steps.step import Step

SHOWN_DIFFERENCES = 20


def check(step: Step) -> None:
    from tallyflow.results.check import CHECK_COLUMNS, compare
    from tallyflow.results.tables import write_listing

    wanted, job = step.plan.jobs[step.name], step.plan.config.scan_job(step.name)
    summary, keys = folder.read_summary(step.name), job.key_columns()
    summary.pop("check", None)
    folder.write_summary(step.name, summary)  # so that no earlier pass outlives an error below
    rows = []
    if job.expected() is not None:
        rows = compare(job, step.plan.config.dataset(job.dataset), wanted.folder / "table.parquet")
    differences = []
    for *key, column, expected, found, difference, verdict in rows:
        if verdict != "ok":
            place = ", ".join(f"{name} {cell!r}" for name, cell in zip(keys, key, strict=True))
            differences.append(
                f"{place or 'total'}: {column} expected {expected or 'none'}, found {found or 'none'} "
                f"({verdict}, difference {difference})"
            )
    for verdict in ("missing", "extra", "altered"):
        for name in summary.get("manifest", {}).get(verdict, ()):
            differences.append(f"manifest: {name} is {verdict}")
    titles = [f"key_{key}" if key in CHECK_COLUMNS else key for key in keys]
    write_listing(wanted.folder / "check.csv", [*titles, *CHECK_COLUMNS], rows)
    outcome = {"passed": not differences, "compared": len(rows), "differences": len(differences)}
    folder.write_summary(
        step.name, summary | {"check": outcome | {"first": differences[:SHOWN_DIFFERENCES]}}
    )
    if not differences:
        state.write_json(state.stamp_path(step.name, "check"), wanted.digests["check"])
    say(f"{step.name}: the check {'failed' if differences else 'passed'}.")


def verdict(step: Step) -> None:
    lines = []
    for name, job in step.plan.jobs.items():
        outcome = folder.read_summary(name).get("check")
        if outcome and not outcome["passed"]:
            count = counted(outcome["differences"], "difference")
            lines.append(
                f"{name}: {count} from what was expected; see {job.folder}/check.csv and files.csv."
            )
            lines += [f"  {line}" for line in outcome["first"]]
    if lines:
        raise TallyError("\n".join(lines))
