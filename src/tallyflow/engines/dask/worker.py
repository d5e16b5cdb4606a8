"""Runs a scan's task on a Dask worker, which sees the inputs and nothing else of the run."""

import pickle
import shutil
import tempfile
import threading
import weakref
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PosixPath
from typing import Any

from distributed import get_worker

from tallyflow.engines.dask.graph import Bundle, ScanContext, scan_bundle
from tallyflow.engines.dask.order import Order
from tallyflow.errors import faults_explained
from tallyflow.jobs import collector_of
from tallyflow.kernels.compiled import loops
from tallyflow.scan.file_scan import ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.sink import Collector
from tallyflow.store.files import digest, write_whole

SENT_AT_ONCE = 16 << 20  # bytes of parts that travel with a task's result


@dataclass
class TaskResult:
    """Holds the files that a task has scanned, and the parts that fit in its answer.

    The other parts lie in `folder` on the worker, for as long as the worker has the task.
    """

    worker: str
    folder: Path
    files: list[ScannedFile] = field(default_factory=list)
    parts: dict[tuple[str, str], bytes] = field(default_factory=dict)  # by scan and name

    def __sizeof__(self) -> int:
        return sum(map(len, self.parts.values()))


class NamedFiles(PosixPath):
    """Stands for the run's folder, and leads each path that a scan names to its copy."""

    def __truediv__(self, name: Any) -> Path:  # type: ignore[override]
        return Path(self, digest(str(name)), Path(name).name)


_prepared: dict[str, tuple[Order, dict[str, Collector]]] = {}  # of the last graph, by its name
_preparing = threading.Lock()


def run_task(name: str, pickled_order: bytes, pickled_bundle: bytes) -> TaskResult:
    """Scan a bundle's files, and return their partials."""
    worker, bundle = get_worker(), pickle.loads(pickled_bundle)
    task = worker.state.tasks[worker.get_current_task()]
    assert isinstance(bundle, Bundle)
    with faults_explained(f"Give the Dask worker {worker.name} more."):
        order, collectors = _prepare(name, pickled_order, Path(worker.local_directory))
        folder = tempfile.mkdtemp(prefix="tallyflow-", dir=worker.local_directory)
        # The parts go with the task's state, not with its result, which Dask drops to spill it.
        remove_parts = weakref.finalize(task, shutil.rmtree, folder, ignore_errors=True)
        task = weakref.proxy(task)  # the site below is a cycle, and would keep it alive
        delivery = TaskResult(worker.address, Path(folder))
        targets = order.targets(collectors, {key: delivery.folder / key for key in collectors})

        def stop_if_cancelled(_: int) -> None:
            if task.state == "cancelled":  # Dask cannot interrupt a thread
                site.stop()

        options = ScanOptions(
            order.root, stop_if_cancelled, catalogue=order.catalogue, has_the_cache=False
        )
        site = ScanContext(targets, options, delivery.files.append)
        try:
            with closing(options.streams):
                scan_bundle(site, bundle)
        except BaseException:
            remove_parts()
            raise
        _pack(delivery)
    return delivery


def _prepare(name: str, pickled: bytes, scratch: Path) -> tuple[Order, dict[str, Collector]]:
    with _preparing:
        if name not in _prepared:
            loops.load(scratch / "kernels")
            order = pickle.loads(pickled)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                copies = NamedFiles(folder)
                for path, content in order.named_files.items():
                    write_whole(copies / path, content)
                collectors = {key: collector_of(scan, copies) for key, scan in order.scans.items()}
            _prepared.clear()
            _prepared[name] = order, collectors
        return _prepared[name]


def _pack(delivery: TaskResult) -> None:
    room = SENT_AT_ONCE
    for key, part in (keyed_part for scanned in delivery.files for keyed_part in scanned.parts()):
        if part.size <= room:
            room -= part.size
            delivery.parts[key, part.name] = (delivery.folder / key / part.name).read_bytes()


def forget(name: str) -> None:
    """Free a finished graph's lookup tables."""
    with _preparing:
        _prepared.pop(name, None)
