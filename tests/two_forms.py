"""Gives the query of job `j` a plain form with another answer, so that a table shows which one ran.

Each check is logged in checks.txt, and fails while there is a file named differs.
"""

from dataclasses import replace

from tallyflow.jobs.sql import SqlKind
from tallyflow.stages import steps
from tallyflow.stages.forms import choose_forms

PLAIN_QUERY = "select (select sum(v) from d) + (select sum(w) from e) as total"


def install(set_attribute=setattr):
    plan, merge, take_inventory = SqlKind.plan, SqlKind.merge, steps.take_inventory

    def plain_kind(kind):
        return SqlKind(kind.job.model_copy(update={"query": PLAIN_QUERY}))

    def plan_both(kind, *arguments):
        return replace(plan(kind, *arguments), plain=plan(plain_kind(kind), *arguments))

    def merge_the_chosen(kind, merging):
        is_plain = merging.plan.finish.settings[0]["query"] == PLAIN_QUERY
        merge(plain_kind(kind) if is_plain else kind, merging)

    def check(run, job, plan):
        with (run.root / "checks.txt").open("a") as log:
            log.write(f"{job}\n")
        return "the sums differ" if (run.root / "differs").exists() else ""

    def choose_first(run, dataset, *arguments):
        choose_forms(run, dataset, check)
        return take_inventory(run, dataset, *arguments)

    set_attribute(SqlKind, "plan", plan_both)
    set_attribute(SqlKind, "merge", merge_the_chosen)
    set_attribute(steps, "take_inventory", choose_first)
