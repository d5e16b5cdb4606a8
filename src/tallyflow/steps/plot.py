"""Draws a job's table."""

from tallyflow import state
from tallyflow.plotting.figure import draw
from tallyflow.results import folder
from tallyflow.steps.step import Step


def plot(step: Step) -> None:
    job = step.plan.jobs[step.name]
    draw(step.name, step.plan.config.job(step.name), folder.read_summary(step.name), job.folder)
    state.write_json(state.stamp_path(step.name, "plot"), job.digests["plot"])
