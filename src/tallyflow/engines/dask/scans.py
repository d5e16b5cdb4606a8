"""Schedules the scans of many files on Dask."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from tallyflow.scan.file_scan import FileScan
from tallyflow.system import machine

SHARED_FROM = 4 << 20  # a smaller file is not worth a second thread
THREADS_PER_INFLATER = 4
MOST_TASKS = 600
TINY = 32 << 10  # all such files are one task, since threads would only vie for Python's lock


def run_scans(scans: list[FileScan], cores: int, done: Callable[[], None] = lambda: None) -> None:
    """Run `scans` on exactly `cores` threads. Dask's threaded scheduler opens no port."""
    machine.stay_interruptible()
    total = sum(scan.file.size for scan in scans)

    def finish(scan: FileScan, *_: None) -> None:
        scan.finish()
        done()

    def scan_in_turn(*bundle: FileScan) -> None:
        for scan in bundle:
            scan.work()
            finish(scan)

    graph: dict[Any, Any] = {}
    # Dask takes independent tasks in the order of their keys: the largest files go first.
    for rank, bundle in enumerate(_bundles(scans, total)):
        scan = bundle[-1]
        threads = scan.source.threads = _threads_for(scan, total, cores)
        if threads == 1 or scan.prefiltered or len(bundle) > 1:
            graph[f"scan-{rank:09}"] = (partial(scan_in_turn, *bundle),)
        else:
            lanes = [f"work-{rank:09}-{lane}" for lane in range(threads)]
            graph |= dict.fromkeys(lanes, (scan.work,))
            graph[f"scan-{rank:09}"] = (partial(finish, scan), *lanes)
    with ThreadPoolExecutor(cores) as pool:
        try:
            if len(graph) == 1:  # not worth loading Dask
                scan_in_turn(*bundle)
            else:
                import dask.threaded

                dask.threaded.get(
                    graph, [key for key in graph if key.startswith("scan")], pool=pool
                )
        except BaseException:  # such as Ctrl-C, which only this thread sees
            for scan in scans:
                scan.abort()
            raise
        finally:
            pool.shutdown()
            scans[0].options.streams.close()


def _bundles(scans: list[FileScan], total: int) -> Iterator[list[FileScan]]:
    """Group the scans into tasks. Small files share one, since each task has a cost in Dask."""
    by_stream = defaultdict[str | None, list[FileScan]](list)
    for scan in sorted(scans, key=lambda scan: scan.file.offset):
        by_stream[scan.file.stream].append(scan)
    bundle, size = list[FileScan](), 0
    for scan in sorted(by_stream.pop(None, ()), key=lambda scan: scan.file.size):
        if bundle and scan.file.size >= TINY and size >= total / MOST_TASKS:
            yield bundle
            bundle, size = [], 0
        bundle.append(scan)
        size += scan.file.size
    yield from filter(None, [bundle, *by_stream.values()])  # a tar is inflated once, in its order


def _threads_for(scan: FileScan, total: int, cores: int) -> int:
    """Return a file's threads: more than one only if it would otherwise leave cores idle."""
    if scan.file.size < SHARED_FROM:
        return 1
    inflated_alone = scan.file.member or scan.file.compression not in (None, "bz2")
    most = min(cores, THREADS_PER_INFLATER) if inflated_alone else cores
    return min(most, max(1, round(cores * scan.file.size / total)))
