"""Writes results/report.html."""

from tallyflow import state
from tallyflow.results.report import write_report
from tallyflow.steps.step import Step


def report(step: Step) -> None:
    write_report([])
    state.write_json(state.REPORT_STAMP, step.plan.report_digest)
