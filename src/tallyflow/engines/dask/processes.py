"""Runs the graph in this process and in helpers beside it, which do not wait for its Python lock.

Dask's threads each take a lane for a task. A helper's lane is offered once it has started, so no
task waits for that, and whatever a helper fails at is done here.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import SimpleQueue

from tallyflow.engines.dask.graph import (
    Bundle,
    FileOrder,
    ScanContext,
    bundles_of,
    graph_of,
    scan_bundle,
)
from tallyflow.engines.dask.order import Order
from tallyflow.jobs import collector_of
from tallyflow.kernels.compiled import loops
from tallyflow.scan.file_scan import ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.system import machine
from tallyflow.system.garbage import seldom_collected

GONE = (EOFError, OSError, ValueError, pickle.UnpicklingError)  # what a helper's end looks like


class Helper:
    """Holds a process that scans the bundles that it is sent."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=machine.environment_for(threads=1),
        )

    def ask(self, question: object) -> list[ScannedFile] | None:
        """Send the helper a question, and return its answer; None if the helper has ended."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(question, self.process.stdin)
            self.process.stdin.flush()
            answer: list[ScannedFile] = pickle.load(self.process.stdout)
        except GONE:
            return None
        return answer

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


def scan_on_processes(
    orders: list[FileOrder],
    site: ScanContext,
    order: Order,
    folders: Mapping[str, Path],
    kernel_folder: Path,
    cores: int,
    deliver: Callable[[ScannedFile], None],
) -> None:
    """Scan the files at `site` and in further processes, whose outcomes go to `deliver`."""
    lanes = SimpleQueue[Helper | None]()  # None is this process
    lanes.put(None)

    def offer(helper: Helper) -> None:
        if helper.ask((order, folders, kernel_folder)) is not None:
            lanes.put(helper)

    def scan(_: object, bundle: Bundle) -> None:
        while helper := lanes.get():
            if (outcomes := helper.ask(bundle)) is not None:
                lanes.put(helper)
                for outcome in outcomes:
                    deliver(outcome)
                return
        try:
            scan_bundle(site, bundle)
        finally:
            lanes.put(None)

    machine.stay_interruptible()
    with closing(site.options.streams), ThreadPoolExecutor(cores) as pool, ExitStack() as helpers:
        for _ in range(cores - 1):
            helper = helpers.enter_context(closing(Helper()))
            threading.Thread(target=offer, args=(helper,), daemon=True).start()
        import dask.threaded

        try:
            dask.threaded.get(*graph_of("here", scan, None, bundles_of(orders, 1, 0)), pool=pool)
        except BaseException:  # such as Ctrl-C, which only this thread sees
            site.stop()
            raise


@seldom_collected()
def _serve() -> None:
    """Run a helper: answer the `Order` with an empty list, and each bundle with its outcomes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    machine.end_with_parent()
    answers, outcomes = os.fdopen(os.dup(sys.stdout.fileno()), "wb"), list[ScannedFile]()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that no library prints among them
    order, folders, kernel_folder = pickle.load(sys.stdin.buffer)
    loops.load(kernel_folder)
    collectors = {key: collector_of(scan, order.root) for key, scan in order.scans.items()}
    options = ScanOptions(order.root, catalogue=order.catalogue, has_the_cache=False)
    site = ScanContext(order.targets(collectors, folders), options, outcomes.append)
    while True:
        pickle.dump(outcomes, answers)
        answers.flush()
        outcomes.clear()
        scan_bundle(site, pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    _serve()
