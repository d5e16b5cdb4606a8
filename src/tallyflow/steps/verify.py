"""Names every fault that the scans found in a job's files, on the user's own terminal."""

from tallyflow.results.ledger import Ledger
from tallyflow.steps.step import Step


def verify(step: Step) -> None:
    Ledger(step, read_parts=False).judge()
