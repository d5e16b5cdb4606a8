"""Builds the graph of a shard's scans, which is the same on threads and on a cluster."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tallyflow.plan.column_store import ColumnUse
from tallyflow.scan.file_scan import FileScan, ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.recognition import Catalogue
from tallyflow.scan.reuse import Target
from tallyflow.sources.input_file import InputFile

MOST_TASKS = 600
SHARED_FROM = 4 << 20  # a smaller file is not worth a second thread
THREADS_PER_INFLATER = 4


class FileOrder(NamedTuple):
    """Holds a file to read, and the keys of the scans that lack it."""

    file: InputFile
    keys: tuple[str, ...]
    copy: Path | None = None  # on this node's disk
    may_be_known: bool = True
    column_use: ColumnUse | None = None


@dataclass(frozen=True)
class Bundle:
    """Holds the files of one task, and how many threads may read each."""

    files: tuple[FileOrder, ...]
    threads: int = 1


@dataclass
class ScanContext:
    """Holds what the tasks of one process share, and scans files for them."""

    targets: dict[str, Target]
    options: ScanOptions
    deliver: Callable[[ScannedFile], None]  # is given each file's outcome at once
    pool: Executor | None = None  # lends further threads to a large file
    _running: set[FileScan] = field(default_factory=set)
    _stopped: threading.Event = field(default_factory=threading.Event)

    def scan(self, order: FileOrder, threads: int) -> ScannedFile | None:
        """Scan one file, and return the outcome; None if the context was stopped."""
        options = replace(self.options, column_use=order.column_use)
        options = options if order.may_be_known else replace(options, catalogue=Catalogue())
        scan = FileScan(order.file, [self.targets[key] for key in order.keys], options, order.copy)
        self._running.add(scan)
        try:
            if self._stopped.is_set():
                return None
            scan.source.threads = threads
            helpers = threads - 1 if self.pool and not scan.prefiltered else 0
            lanes = [self.pool.submit(scan.work) for _ in range(helpers) if self.pool]
            scan.work()
            for lane in lanes:
                if not lane.cancel():
                    lane.result()
            return scan.finish()
        except BaseException:
            scan.abort()
            raise
        finally:
            self._running.discard(scan)

    def stop(self) -> None:
        self._stopped.set()
        for scan in list(self._running):
            scan.abort()


def scan_bundle(site: ScanContext, bundle: Bundle) -> None:
    for order in bundle.files:
        if scanned := site.scan(order, bundle.threads):
            site.deliver(scanned)


def graph_of(
    name: str, task: Callable[..., object], shared: object, arguments: Sequence[object]
) -> tuple[dict[str, Any], list[str]]:
    """Return a graph that calls `task(shared, argument)` for each argument, and those tasks' keys.

    Dask takes independent tasks by their keys, from the last, so the largest files should come last.
    """
    keys = [f"tallyflow-scan-{name}-{rank:09}" for rank in range(len(arguments))]
    common = f"tallyflow-plan-{name}"
    tasks = {key: (task, common, argument) for key, argument in zip(keys, arguments, strict=True)}
    return {common: shared, **tasks}, keys


def bundles_of(orders: list[FileOrder], cores: int, tiny: int) -> list[Bundle]:
    """Group the files into tasks. Small files share tasks, and all under `tiny` bytes share one."""
    total = sum(order.file.size for order in orders)
    return [
        Bundle(tuple(group), _threads_for(group[0].file, total, cores) if len(group) == 1 else 1)
        for group in _groups(orders, total, tiny)
    ]


def _groups(orders: list[FileOrder], total: int, tiny: int) -> Iterator[list[FileOrder]]:
    by_stream = defaultdict[str | None, list[FileOrder]](list)
    for order in sorted(orders, key=lambda order: order.file.offset):
        by_stream[order.file.stream].append(order)
    group, size = list[FileOrder](), 0
    for order in sorted(by_stream.pop(None, ()), key=lambda order: order.file.size):
        if group and order.file.size >= tiny and size >= total / MOST_TASKS:
            yield group
            group, size = [], 0
        group.append(order)
        size += order.file.size
    yield from filter(None, [group, *by_stream.values()])  # a tar is inflated once, in its order


def _threads_for(file: InputFile, total: int, cores: int) -> int:
    """Return a file's threads: more than one only if it would otherwise leave cores idle."""
    if file.size < SHARED_FROM:
        return 1
    inflated_alone = file.member or file.compression not in (None, "bz2")
    most = min(cores, THREADS_PER_INFLATER) if inflated_alone else cores
    return min(most, max(1, round(cores * file.size / total)))
