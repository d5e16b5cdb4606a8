"""The rule `fetch`."""

from tallyflow.stages import steps
from tallyflow.workflow import runner

if __name__ == "__main__":
    runner.main(steps.fetch, local=True)
