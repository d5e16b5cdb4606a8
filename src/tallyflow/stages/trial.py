"""Runs the subset test: the real scan on the heads of a few files, and a forecast from it."""

import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tallyflow.engines.spark.java import require_spark
from tallyflow.errors import TallyError, addressed, shorten
from tallyflow.jobs import collector_of
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.ledger_faults import describe_reject
from tallyflow.plan.scan import Scan
from tallyflow.plan.scan_partials import ScanPartials
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.watch import Watch
from tallyflow.stages import guesses, sizing
from tallyflow.stages.inventory import Inventory, current_scans, is_staged
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.stages.scan import MOST_READS
from tallyflow.store.partials import ColumnNotes, Partial, PartialStore
from tallyflow.store.records import read_record, write_record
from tallyflow.system import machine
from tallyflow.system.meter import own_peak_mb
from tallyflow.values.assumptions import Types
from tallyflow.values.types import ColumnType
from tallyflow.wording import counted, duration, size

SAMPLE_FILES = 3
SAMPLE_BYTES = 2 << 20
WORTH_A_FORECAST = 30  # seconds
EASY_REACH = 50 << 20
CHUNK = 1 << 19
OTHER_CHUNK = 700_000  # so that a second reading cuts other blocks

SampledFiles = list[tuple[InputFile, Partial]]


def trial(
    run: Run, inventory: Inventory, again: bool = False, asked: bool = False
) -> dict[str, str]:
    """Try each scan whose settings are new, and return the fault of each job that fails.

    Unless it was `asked` for, it speaks only before a long scan.
    """
    faults = dict(inventory.faults)
    run.workspace.live.mkdir(exist_ok=True)  # the next run clears it, however this one ends
    for job, scans in current_scans(run, inventory).items():
        for scan in scans:
            if job in faults or not (again or asked or inventory.rescan or _is_untried(run, scan)):
                continue
            run.load_kernels()
            with tempfile.TemporaryDirectory(prefix="trial-", dir=run.workspace.live) as folder:
                try:
                    sampler = Trial(
                        run, unpruned(run, scan, inventory.files), job, scan, Path(folder)
                    )
                    sampler.perform(inventory, asked, scan is scans[0])
                except TallyError as error:
                    faults[job] = addressed(error, job, run.config.names())
        if job not in faults and (lack := _lack_of_disk(run, inventory, job)):
            faults[job] = lack
    for job in faults:
        run.mark_stale(job)
    return faults


def _lack_of_disk(run: Run, inventory: Inventory, job: str) -> str:
    """Return a fault if the job's partials will not fit beside the results, by the forecast."""
    unread = sum(inventory.files[number].size for number in inventory.unread[job])
    forecasts = (read_record(sizing.forecast_path(run, key)) for key in inventory.scans[job])
    needed = unread * sum(forecast["partial_bytes_per_byte"] for forecast in forecasts if forecast)
    keeps_rows = any(scan.output.keeps_rows() for scan in run.plan(job).scans)
    if not keeps_rows or needed <= (free := shutil.disk_usage(run.workspace.state).free):
        return ""
    return (
        f"{job}: what it keeps of {inventory.dataset} needs about {size(needed)} in "
        f"{run.workspace.shown(run.workspace.state)}, where {size(free)} are free. Name fewer "
        "columns, filter or group the rows, or work in a folder on a larger disk."
    )


def _is_untried(run: Run, scan: Scan) -> bool:
    return guesses.is_lacking(run, scan) or not read_record(sizing.forecast_path(run, scan.key))


def sample_ledger(
    run: Run,
    job: str,
    scan: Scan,
    files: list[InputFile],
    folder: Path,
    most: int = SAMPLE_BYTES,
    guess: Types | None = None,
) -> Ledger:
    """Return the ledger of the `most` first bytes of a few files, whose partials go to `folder`."""
    sampler = Trial(run, files, job, scan, folder)
    sampler.guess = guess or sampler.guess
    return sampler.guess_types(most)


def _content(partial: Partial, scan: Scan) -> object:
    """Return what must not depend on the size of a sample's blocks."""
    checksums = [part.checksum for part in partial.states.parts]
    if scan.guesses_types or len(checksums) > 1:  # a derived number has the places of its block
        return partial.counts.matched
    return partial.counts.matched, partial.states.inline, checksums


def _may_mend_itself(notes: ColumnNotes, guess: Types) -> bool:
    """Tell whether a fault may be due to a type that only the sample has."""
    types = map(ColumnType.from_json, notes.types.values())
    has_doubtful_dates = any(own != own.of_a_whole_file() for own in types)
    return (
        notes.abandoned
        or has_doubtful_dates
        or any(
            given == "doubtful" or guess.get(key, ColumnType()).kind in ("empty", "marks")
            for key, _, given in notes.assumed
        )
    )


def _spread(files: list[InputFile]) -> list[InputFile]:
    """Return the first, a middle one and the last. Of a compressed tar only the front is in easy reach."""
    starts = {file.stream: file.offset for file in sorted(files, key=lambda file: -file.offset)}
    near = [f for f in files if not f.stream or f.offset - starts[f.stream] < EASY_REACH]
    picks = {n * (len(near) - 1) // (SAMPLE_FILES - 1) for n in range(SAMPLE_FILES)}
    return [near[n] for n in sorted(picks)]


class Trial:
    """Runs one scan on a sample of files, to guess types, find faults early and forecast costs."""

    def __init__(
        self, run: Run, files: list[InputFile], name: str, scan: Scan, folder: Path
    ) -> None:
        self.run, self.name, self.scan = run, name, scan
        self.kind, self.collector = run.kind(name), collector_of(scan, run.root)
        self.store, self.other_store = (
            PartialStore(folder / reading) for reading in ("first", "second")
        )
        self.guess = guesses.load(run, scan)
        self.last_scan_seconds, self.last_scan_bytes = 0.0, 0
        self.cut_short: list[int] = []  # the files of the last scan that go on, by their places
        self.files = files
        self.sample = _spread(files)[: None if scan.output.is_repeatable else 1]

    def guess_types(self, most: int | None = SAMPLE_BYTES) -> Ledger:
        """Read the sample until its partials agree with its types, which are then the guess."""
        dataset = self.run.config.dataset(self.scan.dataset)
        # Without any guess, the first reading is only for the types, which one file shows well enough.
        first = [self.sample[:1]] if self.scan.guesses_types and not self.guess else []
        for files in [*first, *[self.sample] * MOST_READS]:
            self._scan(files, self.store, most)
            ledger = Ledger(self.name, dataset, files, ScanPartials(self.scan, self.store))
            self.guess = ledger.types
            if files == self.sample and not ledger.wrongly_guessed():
                break
        return ledger

    def perform(self, inventory: Inventory, asked: bool, speaks: bool) -> None:
        """Run the trial, and store the guess and the forecast. Raise if the scan cannot succeed."""
        if self.kind.requires_spark() and not self.run.on_cluster:
            require_spark()
        if guesses.is_lacking(self.run, self.scan):
            self.guess_types()
            guesses.save(self.run, self.scan, self.guess)
        first, repeatable = self.sample[:1], self.scan.output.is_repeatable
        if repeatable:
            ((_, alone),), _ = self._scan(
                first, self.other_store, chunk=OTHER_CHUNK, prefilter=False
            )
        results, bytes_read = self._scan(self.sample, self.store)
        if not repeatable and results[0][1].fault and bytes_read < first[0].size:
            # A command that needs a whole document may fail on its head alone.
            results, bytes_read = self._scan(first, self.store, most=None)
        seconds = self.last_scan_seconds
        self._stop_if_hopeless(results)
        if repeatable and not alone.fault and not results[0][1].fault:
            self._require_agreement(alone, results[0][1])
        if good := [partial for _, partial in results if not partial.fault]:
            expected, words = self._forecast(inventory, good, seconds, max(bytes_read, 1))
            if speaks and (asked or expected > WORTH_A_FORECAST):
                self._show(good)
                self.run.console.say(words)

    def _scan(
        self,
        files: list[InputFile],
        store: PartialStore,
        most: int | None = SAMPLE_BYTES,
        chunk: int = CHUNK,
        prefilter: bool = True,
    ) -> tuple[SampledFiles, float]:
        from tallyflow.scan.file_scan import FileScan, ScanOptions
        from tallyflow.scan.reuse import Target

        partials = ScanPartials(self.scan, store)
        target = Target(self.collector, partials, Watch(self.scan.files, self.run.root), self.guess)
        options = ScanOptions(
            self.run.root, sample_size=most, chunk_size=chunk, prefilter=prefilter
        )
        scans = [FileScan(file, [target], options) for file in files]
        started = time.monotonic()
        machine.stay_interruptible()
        with closing(options.streams):
            for scan in scans:
                scan.run().keep({self.scan.key: partials})
        self.last_scan_seconds = time.monotonic() - started
        self.last_scan_bytes = sum(scan.source.inflated_bytes for scan in scans)
        self.cut_short = [place for place, scan in enumerate(scans) if scan.source.cut_short]
        partials = ScanPartials(self.scan, store)
        results = [(file, partial) for file in files if (partial := partials.load(file))]
        used = (
            source.stored_bytes * (SAMPLE_BYTES / source.inflated_bytes if source.cut_short else 1)
            for source in (scan.source for scan in scans)
        )
        return results, sum(used)

    def _stop_if_hopeless(self, results: SampledFiles) -> None:
        """Stop where the settings fail on every file. The scan names the faults of single files."""
        dataset, faults = self.run.config.dataset(self.scan.dataset), []
        for file, partial in results:
            limit = dataset.reject_limit
            if fault := partial.fault:
                wrong_setting = fault.wrong_setting and dataset.on_damaged != "skip"
                if (wrong_setting and fault.cacheable) or not (
                    fault.damaged or _may_mend_itself(partial.columns, self.guess)
                ):
                    faults.append(f"{file.path}: {fault.message}")
            elif limit is not None and partial.counts.rejected > max(
                limit, 10, partial.counts.read / 2
            ):
                faults.append(
                    f"{describe_reject(file.path, partial.lines, partial.lines.rejects[0])}. Most rows of the sample "
                    "are rejects: check the dataset's settings, or set `max_rejects`."
                )
        if len(faults) == len(results):
            lines = [f"{self.name}: {fault}" for fault in faults]
            if (others := len(self.files) - len(results)) > 0:
                stopped = f"The trial stopped the job before the other {counted(others, 'file')}."
                lines = [
                    lines[0],
                    f"{self.name}: all {len(results)} files that were tried fail. {stopped}",
                ]
            raise TallyError("\n".join(lines))

    def _require_agreement(self, alone: Partial, again: Partial) -> None:
        is_at_rest = self.sample[0].unchanged(self.run.root) or not self.scan.reading.may_grow
        if is_at_rest and _content(alone, self.scan) != _content(again, self.scan):
            raise TallyError(
                f"two readings of {self.sample[0].path} disagree. Check that the file is not being written."
            )

    def _show(self, good: list[Partial]) -> None:
        outcome, examples = self.kind.preview(good, self.store, self.run.root)
        lines = counted(sum(partial.counts.read for partial in good), "line")
        self.run.console.say(
            f"{self.name}: trial on {lines} of {counted(len(good), 'file')}. {outcome}"
        )
        for line in examples:
            self.run.console.show(f"    {shorten(line, 100)}")  # the input may be private

    def _forecast(
        self, inventory: Inventory, good: list[Partial], seconds: float, bytes_read: float
    ) -> tuple[float, str]:
        """Store the forecast. Return the seconds that the scan should take, and the forecast in words."""
        run = self.run
        stored = sum(part.size for partial in good for part in partial.states.parts)
        stored += sum(
            len(partial.states.inline) for partial in good if self.scan.output.keeps_rows()
        )
        forecast = {
            "seconds_per_byte": seconds / bytes_read,
            "partial_bytes_per_byte": stored / bytes_read,
            "rows_per_byte": sum(partial.counts.matched for partial in good) / bytes_read,
            "peak_mb": own_peak_mb(),
        }
        write_record(sizing.forecast_path(run, self.scan.key), forecast)
        sizes = [inventory.files[number].size for number in inventory.unread[self.name]]
        unread, budget = sum(sizes), run.config.scratch.budget_mb * 10**6
        of_a_shard = unread / len(inventory.shards)
        staged = min(of_a_shard, budget) if is_staged(run, inventory.dataset) else 0
        memory = sizing.scan_memory_mb([forecast], max(sizes, default=0), run.threads)
        kept = unread * forecast["partial_bytes_per_byte"]
        expected = unread * forecast["seconds_per_byte"] / run.threads
        return expected, (
            f"{self.name}: forecast for {counted(len(sizes), 'unread file')} ({size(unread)}): "
            f"about {duration(expected)} on "
            f"{counted(run.threads, 'core')}, {memory:,.0f} MB of memory, "
            f"{size(staged) if staged else 'no'} scratch"
            + (f", {size(kept)} of partials." if kept else ".")
        )
