"""Downloads what a dataset's `fetch` stands for and its folder lacks."""

from functools import partial

from tallyflow.errors import TallyError
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.stages.run import Run
from tallyflow.store.lock import holding


def must_ask_server(run: Run, name: str) -> bool:
    """Return whether the dataset has files that are missing or may have changed."""
    dataset = run.config.dataset(name)
    return bool(dataset.fetch and Mirror(dataset, run.root).due())


def fetch(run: Run, name: str) -> None:
    """Bring the dataset's download folder up to date. A failure marks its jobs as stale."""
    if not must_ask_server(run, name):
        return

    from tallyflow.sources.fetch.download import Download

    dataset = run.config.dataset(name)
    folder = Mirror(dataset, run.root).folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with holding(folder / ".tallyflow-claims"):  # several projects may share the downloads
            if (mirror := Mirror(dataset, run.root)).due():
                download = Download(
                    dataset, mirror, lambda text: run.console.say(f"{name}: {text}")
                )
                download.run(partial(ProgressNotes, run.workspace, name, verb="fetch"))
    except (TallyError, OSError) as error:
        for job in run.jobs_on(name):
            run.mark_stale(job)
        raise (TallyError(f"{name}: {error}") if isinstance(error, TallyError) else error) from None
