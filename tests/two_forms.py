"""Stands in for the check of a query's split, which no real query fails.

Each check is logged in checks.txt, and fails while there is a file named differs.
"""

from tallyflow.stages import split_check


def install(set_attribute=setattr):
    def check(run, job, plan):
        with (run.root / "checks.txt").open("a") as log:
            log.write(f"{job}\n")
        return "the sums differ" if (run.root / "differs").exists() else ""

    set_attribute(split_check, "split_difference", check)
