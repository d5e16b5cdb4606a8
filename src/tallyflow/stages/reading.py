"""Has files read for the scans that lack them: on a Dask cluster if there is one, else on this machine."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec

from tallyflow.engines.dask.graph import FileOrder, ScanContext
from tallyflow.engines.dask.order import Order
from tallyflow.engines.dask.threads import scan_on_threads
from tallyflow.errors import StoreError, TallyError, UnavailableError
from tallyflow.jobs import collector_of
from tallyflow.kernels.recycling import release_spares
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_scan import ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.recognition import Catalogue
from tallyflow.scan.reuse import Target, catalogue_for, longest_beginning
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.locations import read_range
from tallyflow.sources.watch import Watch
from tallyflow.sources.workbooks import is_workbook
from tallyflow.stages import guesses
from tallyflow.stages.column_cache import column_store, make_room
from tallyflow.stages.inventory import suits_a_process_a_core
from tallyflow.stages.run import Run
from tallyflow.values.assumptions import joined_types, settled_types

# Rough costs, in seconds: Python's for a file and for a workbook, and the kernels'.
SECONDS_A_FILE, SECONDS_A_WORKBOOK_BYTE, SECONDS_A_BYTE = 2e-3, 2e-7, 2e-9
SECONDS_A_HELPER = 1  # of Python's work, which is twice a helper's start
MOST_THREADS = 8  # that keep busy under one Python lock

Send = Callable[[list[FileOrder], Callable[[ScannedFile], None]], None]


class FileReader:
    """Reads files for one dataset's scans, and stores each file's partials as they are made."""

    def __init__(
        self, run: Run, scans: list[Scan], progress: ProgressNotes, reuses: bool, is_settled: bool
    ) -> None:
        """Prepare the scans, which are of one dataset. Unless it `reuses`, known content is parsed too.

        Unless the guess `is_settled`, a file that proves it wrong corrects it for those that follow.
        """
        self.run, self.dataset, self.progress = run, scans[0].dataset, progress
        self.scans, self.is_settled = scans, is_settled
        run.load_kernels()
        self.stores = {scan.key: run.partials(scan) for scan in scans}
        self.targets = {
            scan.key: Target(
                collector_of(scan, run.root),
                self.stores[scan.key],
                Watch(scan.files, run.root),
                guesses.load(run, scan) if is_settled else guesses.corrected(run, scan),
            )
            for scan in scans
        }
        columns = column_store(run, scans)
        self.cached = columns.store.names() if columns else set()
        stores = list(self.stores.values())
        self.catalogue = catalogue_for(stores, self.cached) if reuses else Catalogue()
        self.parsed: dict[str, list[str]] = {key: [] for key in self.stores}  # the files' paths
        self.killed: list[str] = []

    def read(self, orders: list[FileOrder]) -> None:
        if self.run.reads_on_dask(self.dataset):
            # A worker only hashes content that is known, so a file may have to go back to one.
            orders = self._read_elsewhere(self._read_elsewhere(orders, self._send), self._send)
        elif helpers := self._helper_count([order.file for order in orders]):
            orders = self._read_elsewhere(orders, partial(self._share_with_helpers, helpers))
        scan_on_threads(orders, self.targets, self._options(), self.run.threads, self._keep)
        release_spares()

    def _options(self) -> ScanOptions:
        return ScanOptions(self.run.root, self.progress.advance, catalogue=self.catalogue)

    def _keep(self, scanned: ScannedFile) -> None:
        scanned.keep(self.stores)
        for key, stored in scanned.partials.items():
            if stored.columns.abandoned and not self.is_settled:
                guess = self.targets[key].guess
                guess.update(joined_types(dict(guess), settled_types([stored.columns])))
                guesses.share_correction(self.run, self.stores[key].scan, dict(guess))
        for key in scanned.parsed:
            self.parsed[key].append(scanned.file.path)
        if scanned.is_disk_full:
            make_room(self.run)
        self.killed += filter(None, [scanned.killed])
        if not scanned.is_left_for_the_cache:
            self.progress.advance(0, 1)

    def _read_elsewhere(self, orders: list[FileOrder], send: Send) -> list[FileOrder]:
        """Send the orders that need nothing of the workspace, and return the orders that remain."""
        left, sent = list[FileOrder](), dict[str, FileOrder]()
        by_id = {order.file.id: order for order in orders}
        for order in orders:
            if self._needs_this_folder(order):
                left.append(order)
            else:
                is_indexed = bool(self.stores[order.keys[0]].content(order.file))
                use = None if self.run.reads_on_dask(self.dataset) else order.column_use
                sent[order.file.id] = order._replace(may_be_known=not is_indexed, column_use=use)

        def keep(scanned: ScannedFile) -> None:
            for target in self.targets.values():
                target.watch.require_unchanged()
            for fault in (stored.fault for stored in scanned.partials.values()):
                if fault and not fault.cacheable and self.run.reads_on_dask(self.dataset):
                    self._require_unreadable_here_too(scanned.file, fault.message)
            if scanned.is_left_for_the_cache:
                left.append(by_id[scanned.file.id])
            else:
                self.progress.advance(scanned.file.size)
            self._keep(scanned)

        if sent:
            send(list(sent.values()), keep)
        return left

    def _require_unreadable_here_too(self, file: InputFile, workers_fault: str) -> None:
        """Refuse to take a worker's missing mount or settings for damage, which might be skipped."""
        location = file.location(self.run.root / file.stored)
        try:
            read_range(location, 0, 1)
        except StoreError as error:
            raise TallyError(f"{self.dataset}: {file.stored}: {error}") from None
        except (OSError, UnavailableError):
            return
        if file.is_object:
            raise TallyError(
                f"{self.dataset}: a Dask worker cannot read {file.stored}, though this machine "
                f"can. Every worker needs AWS settings of its own. On the worker: {workers_fault}"
            )
        if file.unchanged(self.run.root):
            raise TallyError(
                f"{self.dataset}: a Dask worker does not see {location} as this machine does. "
                "Every worker must be able to read the inputs, at the same paths."
            )

    def _needs_this_folder(self, order: FileOrder) -> bool:
        """Tell whether a command must run for the file, or what is stored here can serve it."""
        targets = [self.targets[key] for key in order.keys]
        if not all(target.collector.scan.output.is_repeatable for target in targets):
            return True
        content = targets[0].partials.content(order.file)
        if not (content and content.hash and self.catalogue.sizes):
            return False
        use = order.column_use if self.run.reads_on_dask(self.dataset) else None
        if use and use.columns.name(content.hash, order.file.path) in self.cached:
            return True
        is_stored = all(target.stored(content.hash, order.file.path) for target in targets)
        return is_stored or bool(longest_beginning(content, targets, self.catalogue))

    def _send(self, orders: list[FileOrder], keep: Callable[[ScannedFile], None]) -> None:
        if not find_spec("distributed"):
            raise TallyError('dask.scheduler needs the extra dask: pip install ".[dask]".')

        from tallyflow.engines.dask.cluster import ClusterScan, connected

        run, order = self.run, self._order(orders)
        keys = order.scans
        stores, address = {key: self.stores[key].store for key in keys}, run.config.dask.scheduler
        with nullcontext(run.client) if run.client else connected(address or "") as client:
            ClusterScan(client, order, stores, keep, run.console).run(orders)

    def _share_with_helpers(
        self, helpers: int, orders: list[FileOrder], keep: Callable[[ScannedFile], None]
    ) -> None:
        from tallyflow.engines.dask.processes import scan_on_processes

        run, site = self.run, ScanContext(self.targets, self._options(), self._keep)
        folders = {key: partials.store.folder for key, partials in self.stores.items()}
        kernels = run.workspace.state / "kernels"
        scan_on_processes(orders, site, self._order(orders), folders, kernels, helpers + 1, keep)

    def _order(self, orders: list[FileOrder]) -> Order:
        keys = {key for order in orders for key in order.keys}
        scans, root = {key: self.stores[key].scan for key in keys}, self.run.root
        named = {path for scan in scans.values() for path in scan.files}
        return Order(
            root,
            scans,
            {key: self.targets[key].guess for key in keys},
            {path: (root / path).read_bytes() for path in named},
            self.catalogue if any(order.may_be_known for order in orders) else Catalogue(),
            {key: self.stores[key].line_sets for key in keys},
        )

    def _helper_count(self, files: list[InputFile]) -> int:
        """Return how many further processes pay, since threads would wait for Python's lock."""
        run, is_repeatable = self.run, all(scan.output.is_repeatable for scan in self.scans)
        if run.on_cluster or not is_repeatable or any(file.is_object for file in files):
            return 0  # a cluster job has asked for the memory of one process
        if run.threads > MOST_THREADS and suits_a_process_a_core(files, run.threads):
            return run.threads - 1
        workbooks = (file.size for file in files if is_workbook(file, self.scans[0].reading))
        in_python = len(files) * SECONDS_A_FILE + sum(workbooks) * SECONDS_A_WORKBOOK_BYTE
        in_kernels = sum(file.size for file in files) * SECONDS_A_BYTE
        if in_python < in_kernels / 4:
            return 0
        return min(run.threads - 1, len(files) - 1, int(in_python / SECONDS_A_HELPER))
