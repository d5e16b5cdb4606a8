"""The rule `aggregate_large`."""

from tallyflow.workflow import actions, runner

if __name__ == "__main__":
    runner.main(actions.merge_heavy)
