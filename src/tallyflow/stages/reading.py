"""Has files read for the scans that lack them: on a Dask cluster if there is one, else on threads."""

from collections.abc import Callable
from contextlib import nullcontext
from importlib.util import find_spec

from tallyflow.engines.dask.graph import FileOrder
from tallyflow.engines.dask.threads import scan_on_threads
from tallyflow.errors import StoreError, TallyError, UnavailableError
from tallyflow.jobs import collector_of
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_scan import ScanOptions
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.recognition import Catalogue
from tallyflow.scan.reuse import Target, catalogue_for, longest_beginning
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.locations import read_range
from tallyflow.sources.watch import Watch
from tallyflow.stages import guesses
from tallyflow.stages.run import Run


class Reading:
    """Keeps each file's partials as soon as they are made."""

    def __init__(self, run: Run, scans: list[Scan], progress: ProgressNotes, reuses: bool) -> None:
        """Prepare the scans, which are of one dataset. Unless it `reuses`, known content is parsed too."""
        self.run, self.dataset, self.progress = run, scans[0].dataset, progress
        run.load_kernels()
        self.stores = {each.key: run.partials(each) for each in scans}
        self.targets = {
            each.key: Target(
                collector_of(each, run.root),
                self.stores[each.key],
                Watch(each.files, run.root),
                guesses.load(run, each),
            )
            for each in scans
        }
        self.catalogue = catalogue_for(list(self.stores.values())) if reuses else Catalogue()
        self.parsed: dict[str, list[str]] = {key: [] for key in self.stores}  # the files' paths
        self.killed: list[str] = []

    def read(self, orders: list[FileOrder]) -> None:
        if self.run.reads_on_dask(self.dataset):
            # A worker only hashes content that is known, so a file may have to go back to one.
            orders = self._read_on_the_cluster(self._read_on_the_cluster(orders))
        options = ScanOptions(self.run.root, self.progress.advance, catalogue=self.catalogue)
        scan_on_threads(orders, self.targets, options, self.run.threads, self._keep)

    def _keep(self, scanned: ScannedFile) -> None:
        scanned.keep(self.stores)
        for key in scanned.parsed:
            self.parsed[key].append(scanned.file.path)
        self.killed += filter(None, [scanned.killed])
        if not scanned.is_left_for_the_cache:
            self.progress.advance(0, 1)

    def _read_on_the_cluster(self, orders: list[FileOrder]) -> list[FileOrder]:
        """Send those that need nothing of this folder, and return those that are left."""
        left, sent = list[FileOrder](), dict[str, FileOrder]()
        for order in orders:
            if self._needs_this_folder(order):
                left.append(order)
            else:
                is_indexed = bool(self.stores[order.keys[0]].content(order.file))
                sent[order.file.id] = order._replace(may_be_known=not is_indexed)

        def keep(scanned: ScannedFile) -> None:
            for target in self.targets.values():
                target.watch.require_unchanged()
            for partial in scanned.partials.values():
                if partial.fault and not partial.fault.cacheable:
                    self._require_unreadable_here_too(scanned.file, partial.fault.message)
            if scanned.is_left_for_the_cache:
                left.append(sent[scanned.file.id])
            else:
                self.progress.advance(scanned.file.size)
            self._keep(scanned)

        if sent:
            self._send(list(sent.values()), keep)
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
        """Tell whether a command must run for the file, or stored partials can serve it."""
        targets = [self.targets[key] for key in order.keys]
        if not all(each.collector.scan.output.is_repeatable for each in targets):
            return True
        content = targets[0].partials.content(order.file)
        if not (content and content.hash and self.catalogue.sizes):
            return False
        is_stored = all(each.stored(content.hash, order.file.path) for each in targets)
        return is_stored or bool(longest_beginning(content, targets, self.catalogue))

    def _send(self, orders: list[FileOrder], keep: Callable[[ScannedFile], None]) -> None:
        if not find_spec("distributed"):
            raise TallyError('dask.scheduler needs the extra dask: pip install ".[dask]".')

        from tallyflow.engines.dask.cluster import ClusterScan, connected
        from tallyflow.engines.dask.worker import Order

        run, keys = self.run, {key for each in orders for key in each.keys}
        scans = {key: self.stores[key].scan for key in keys}
        named = {path for each in scans.values() for path in each.files}
        order = Order(
            run.root,
            scans,
            {key: self.targets[key].guess for key in keys},
            {path: (run.root / path).read_bytes() for path in named},
            self.catalogue if any(each.may_be_known for each in orders) else Catalogue(),
        )
        stores, address = {key: self.stores[key].store for key in keys}, run.config.dask.scheduler
        with nullcontext(run.client) if run.client else connected(address or "") as client:
            ClusterScan(client, order, stores, keep, run.console).run(orders)
