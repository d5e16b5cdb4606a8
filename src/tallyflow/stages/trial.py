"""The subset test: the real code on the heads of a few files, and a forecast from it."""

import tempfile
import time
from pathlib import Path

from tallyflow.engines.spark.java import require_spark
from tallyflow.errors import TallyError, addressed, shorten
from tallyflow.jobs import scan_kind_of
from tallyflow.merge.ledger import describe_reject
from tallyflow.plan.spec import Spec
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.watch import Watch
from tallyflow.stages import sizing
from tallyflow.stages.inventory import Plan, current_specs, is_staged
from tallyflow.stages.run import Run
from tallyflow.store.files import write_json
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.system.meter import own_peak_mb
from tallyflow.wording import counted, duration, size

SAMPLE_FILES = 3
SAMPLE_BYTES = 2 << 20
WORTH_A_FORECAST = 30  # seconds
EASY_REACH = 50 << 20
CHUNK = 1 << 19
OTHER_CHUNK = 700_000  # so that a second reading cuts other blocks

Results = list[tuple[InputFile, Partial]]


def trial(run: Run, plan: Plan, again: bool = False, asked: bool = False) -> dict[str, str]:
    """Try each job whose settings are new. Gives the fault of each that fails.

    Unless it was `asked` for, it speaks only before a long scan.
    """
    faults = dict(plan.faults)
    specs = current_specs(run, plan)
    untried = [job for job in specs if not sizing.forecast_path(run, specs[job].key).exists()]
    run.workspace.live.mkdir(exist_ok=True)  # the next run clears it, however this one ends
    for job in specs if again or asked or plan.rescan else untried:
        run.load_kernels()
        with tempfile.TemporaryDirectory(prefix="trial-", dir=run.workspace.live) as folder:
            try:
                Trial(run, plan, job, specs[job], Path(folder)).perform(asked)
            except TallyError as error:
                faults[job] = addressed(error, job, run.config.names())
    for job in faults:
        run.mark_stale(job)
    return faults


def _content(partial: Partial) -> object:
    """Where a sample fills several parts, the size of its blocks decides what each holds."""
    checksums = [part.checksum for part in partial.parts]
    return partial.matched, partial.inline, checksums if len(checksums) < 2 else None


def _spread(files: list[InputFile]) -> list[InputFile]:
    """The first, a middle one and the last. Of a compressed tar only the front is in easy reach."""
    starts = {file.stream: file.offset for file in sorted(files, key=lambda file: -file.offset)}
    near = [f for f in files if not f.stream or f.offset - starts[f.stream] < EASY_REACH]
    picks = {n * (len(near) - 1) // (SAMPLE_FILES - 1) for n in range(SAMPLE_FILES)}
    return [near[n] for n in sorted(picks)]


class Trial:
    def __init__(self, run: Run, plan: Plan, name: str, spec: Spec, folder: Path) -> None:
        self.run, self.plan, self.name, self.spec = run, plan, name, spec
        self.kind = scan_kind_of(run.config.scan_job(name))
        self.collector = scan_kind_of(spec.job).collector(spec, run.root)
        self.store, self.other_store = (PartialStore(folder / each) for each in ("first", "second"))
        self.last_scan_seconds = 0.0
        self.sample = _spread(plan.files)[: None if self.kind.repeatable else 1]

    def perform(self, asked: bool) -> None:
        if self.kind.requires_spark() and not self.run.on_cluster:
            require_spark()
        first, repeatable = self.sample[:1], self.kind.repeatable
        if repeatable:
            ((_, alone),), _ = self._scan(
                first, self.other_store, chunk=OTHER_CHUNK, shortcut=False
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
            expected, words = self._forecast(good, seconds, max(bytes_read, 1))
            if asked or expected > WORTH_A_FORECAST:
                self._show(good)
                self.run.console.say(words)

    def _scan(
        self,
        files: list[InputFile],
        store: PartialStore,
        most: int | None = SAMPLE_BYTES,
        chunk: int = CHUNK,
        shortcut: bool = True,
    ) -> tuple[Results, float]:
        from tallyflow.engines.dask.scans import run_scans
        from tallyflow.scan.file_scan import FileScan, ScanOptions, Target

        target = Target(self.collector, store, Watch(self.spec.files, self.run.root))
        options = ScanOptions(self.run.root, sample_size=most, chunk_size=chunk, shortcut=shortcut)
        scans = [FileScan(file, [target], options) for file in files]
        started = time.monotonic()
        for scan in scans:
            run_scans([scan], 1)
        self.last_scan_seconds = time.monotonic() - started
        results = [(file, partial) for file in files if (partial := store.load(file.id))]
        used = (
            each.stored_bytes * (SAMPLE_BYTES / each.inflated_bytes if each.cut_short else 1)
            for each in (scan.source for scan in scans)
        )
        return results, sum(used)

    def _stop_if_hopeless(self, results: Results) -> None:
        """Stop where the settings fail on every file. The scan names the faults of single files."""
        dataset, faults = self.run.config.dataset(self.plan.dataset), []
        for file, partial in results:
            limit = dataset.reject_limit
            wrong_setting = partial.wrong_setting and dataset.on_damaged != "skip"
            if wrong_setting or (partial.fault and not partial.damaged):
                faults.append(f"{file.path}: {partial.fault}")
            elif limit is not None and partial.rejected > max(limit, 10, partial.read / 2):
                faults.append(
                    f"{describe_reject(file.path, partial.rejects[0])}. Most rows of the sample "
                    "are rejects: check the dataset's settings, or set max_rejects."
                )
        if len(faults) == len(results):
            lines = [f"{self.name}: {fault}" for fault in faults]
            if (others := len(self.plan.files) - len(results)) > 0:
                stopped = f"The trial stopped the job before the other {counted(others, 'file')}."
                lines = [
                    lines[0],
                    f"{self.name}: all {len(results)} files that were tried fail. {stopped}",
                ]
            raise TallyError("\n".join(lines))

    def _require_agreement(self, alone: Partial, again: Partial) -> None:
        if _content(alone) != _content(again):
            raise TallyError(
                f"two readings of {self.sample[0].path} disagree. "
                "Check that each derive gives one fixed value for a row."
            )

    def _show(self, good: list[Partial]) -> None:
        outcome, examples = self.kind.preview(good, self.store, self.run.root)
        lines = counted(sum(each.read for each in good), "line")
        self.run.console.say(
            f"{self.name}: trial on {lines} of {counted(len(good), 'file')}. {outcome}"
        )
        for line in examples:
            self.run.console.show(f"    {shorten(line, 100)}")  # the input may be private

    def _forecast(
        self, good: list[Partial], seconds: float, bytes_read: float
    ) -> tuple[float, str]:
        """Stores it. Gives the seconds that the scan should take, and the forecast in words."""
        run, plan = self.run, self.plan
        forecast = {
            "seconds_per_byte": seconds / bytes_read,
            "partial_bytes_per_byte": sum(p.size for each in good for p in each.parts) / bytes_read,
            "rows_per_byte": sum(each.matched for each in good) / bytes_read,
            "peak_mb": own_peak_mb(),
        }
        write_json(sizing.forecast_path(run, self.spec.key), forecast)
        sizes = [plan.files[number].size for number in plan.unread[self.name]]
        unread, budget = sum(sizes), run.config.scratch.budget_mb * 10**6
        staged = min(unread / len(plan.shards), budget) * is_staged(run, plan.dataset)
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
