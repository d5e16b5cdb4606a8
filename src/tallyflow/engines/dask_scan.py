"""Schedules the scans of many files on Dask."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from tallyflow.engines import machine
from tallyflow.kinds.file_scan import FileScan

SHARED_FROM = 4 << 20  # a smaller file is not worth a second thread
THREADS_PER_INFLATER = 4


def run_scans(scans: list[FileScan], cores: int, done: Callable[[], None] = lambda: None) -> None:
    """Run `scans` on exactly `cores` threads. Dask's threaded scheduler opens no port."""
    machine.stay_interruptible()
    total = sum(scan.file.size for scan in scans)

    def finish(scan: FileScan, *_: None) -> None:
        scan.finish()
        done()

    def whole(scan: FileScan) -> None:
        scan.work()
        finish(scan)

    graph: dict[Any, Any] = {}
    # Dask takes independent tasks in the order of their keys: the largest files go first.
    for rank, scan in enumerate(sorted(scans, key=lambda scan: scan.file.size)):
        threads = _threads_for(scan, total, cores)
        scan.source.threads = threads
        if threads == 1 or scan.sieved:
            graph[f"scan-{rank:09}"] = (partial(whole, scan),)
        else:
            lanes = [f"work-{rank:09}-{lane}" for lane in range(threads)]
            graph |= dict.fromkeys(lanes, (scan.work,))
            graph[f"scan-{rank:09}"] = (partial(finish, scan), *lanes)
    with ThreadPoolExecutor(cores) as pool:
        try:
            if len(graph) == 1:  # not worth loading Dask
                for scan in scans:
                    whole(scan)
            else:
                import dask.threaded

                dask.threaded.get(
                    graph, [key for key in graph if key.startswith("scan")], pool=pool
                )
        except BaseException:  # such as Ctrl-C, which only this thread sees
            for scan in scans:
                scan.abort()
            raise


def _threads_for(scan: FileScan, total: int, cores: int) -> int:
    """More than one only for a file that would otherwise leave cores idle."""
    if scan.file.size < SHARED_FROM:
        return 1
    most = min(cores, THREADS_PER_INFLATER) if scan.file.compression not in (None, "bz2") else cores
    return min(most, math.ceil(2 * cores * scan.file.size / total))
