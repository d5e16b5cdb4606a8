"""Shows a long run's progress in a Jupyter cell, as one output that is updated in place."""

import html
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module

from tallyflow.outputs.progress import NOTE_EVERY, QUIET_START, VERBS, describe, read_progress
from tallyflow.store.workspace import Workspace
from tallyflow.wording import duration


def in_notebook() -> bool:
    """Tell whether this process is a Jupyter kernel, without importing IPython."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookProgress(threading.Thread):
    """Shows the run's present `step`, with the figures of a fetch or a scan. It is blank afterwards."""

    def __init__(self, workspace: Workspace, step: Callable[[], str]) -> None:
        super().__init__(daemon=True)
        self.folder, self.step = workspace.live / "progress", step
        self.output = import_module("IPython.display").DisplayHandle()
        self.stopped = threading.Event()

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self.join()

    def run(self) -> None:
        started = time.monotonic()
        if self.stopped.wait(QUIET_START):
            return
        self.output.display(self._bundle(time.monotonic() - started), raw=True)
        while not self.stopped.wait(NOTE_EVERY):
            self.output.update(self._bundle(time.monotonic() - started), raw=True)
        self.output.update({"text/plain": "", "text/html": ""}, raw=True)

    def _bundle(self, elapsed: float) -> dict[str, str]:
        line, amount = f"{self.step()} ({duration(elapsed)} so far)", ""
        for verb in VERBS:
            progress = read_progress(self.folder / verb)
            if progress and not progress.is_finished:
                line += f": {describe(verb, progress, progress.longest, bar=False)}"
                amount = f' value="{progress.done}" max="{progress.total}"'
        # Without an amount, the bar only shows that work goes on.
        bar = f"<progress{amount}></progress>"
        return {"text/plain": line, "text/html": f"{bar} {html.escape(line)}"}
