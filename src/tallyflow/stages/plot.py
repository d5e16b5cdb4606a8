"""Draws a job's table."""

from tallyflow.stages import digests
from tallyflow.stages.run import Run
from tallyflow.store.files import digest


def plot_digest(run: Run, name: str) -> str:
    return digest(run.result(name).summary().get("run"), digests.plot_settings(run, name))


def plot_is_current(run: Run, name: str) -> bool:
    result = run.result(name)
    drawn = all((result.path / file).exists() for file in run.plot_files(name))
    return drawn and result.stamp("plot") == plot_digest(run, name)


def plot(run: Run, name: str) -> None:
    from tallyflow.outputs.plots.figure import draw

    result = run.result(name)
    result.claim(run.plot_files(name))
    result.keep_only(run.result_files(name))  # an earlier PDF would show another plot
    result.set_stamp("plot", None)
    run.load_kernels()
    draw(name, run.config.jobs[name], result.summary(), result.path)
    result.set_stamp("plot", plot_digest(run, name))
