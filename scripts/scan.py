"""The rule `scan`."""

from tallyflow.workflow import actions, runner

if __name__ == "__main__":
    runner.main(actions.scan)
