"""Runs the graph on this machine's threads. Dask's threaded scheduler opens no port."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tallyflow.engines.dask.graph import FileOrder, ScanContext, bundles_of, graph_of, scan_bundle
from tallyflow.scan.file_scan import ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.reuse import Target
from tallyflow.system import machine

TINY = 32 << 10  # threads would only vie for Python's lock over such files


def scan_on_threads(
    orders: list[FileOrder],
    targets: dict[str, Target],
    options: ScanOptions,
    cores: int,
    deliver: Callable[[ScannedFile], None],
) -> None:
    """Scan the files on exactly `cores` threads, which also call `deliver`."""
    machine.stay_interruptible()
    awaits_a_server = any("://" in order.file.path for order in orders)
    bundles = bundles_of(orders, cores, 0 if awaits_a_server else TINY)
    with closing(options.streams), ThreadPoolExecutor(cores) as pool:
        site = ScanContext(targets, options, deliver, pool)
        try:
            if len(bundles) == 1:  # not worth loading Dask
                scan_bundle(site, *bundles)
            elif bundles:
                import dask.threaded

                dask.threaded.get(*graph_of("here", scan_bundle, site, bundles), pool=pool)
        except BaseException:  # such as Ctrl-C, which only this thread sees
            site.stop()
            raise
