"""The rule `fetch`."""

from tallyflow.workflow import runner, steps

if __name__ == "__main__":
    runner.main(steps.fetch, local=True)
