"""The subset test: the real code on the heads of a few files, and a forecast from it."""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tallyflow import state
from tallyflow.cluster.java import require_spark
from tallyflow.errors import TallyError, shorten
from tallyflow.inputs import InputFile
from tallyflow.kinds.collisions import Collisions
from tallyflow.kinds.mapreduce import MapReduce
from tallyflow.messages import counted, duration, say, size
from tallyflow.partials import Partial, PartialStore
from tallyflow.planning import sizing
from tallyflow.reading.collector import stored_rows
from tallyflow.reading.engine import run_scans, target_for
from tallyflow.reading.file_scan import FileScan, Options, Target
from tallyflow.results.ledger import describe_reject
from tallyflow.steps.meter import own_peak_mb
from tallyflow.steps.step import Step

SAMPLE_FILES = 3
SAMPLE_BYTES = 2 << 20
SERIAL_CHUNK = 700_000  # unlike the parallel one, so that the two passes cut different blocks
PARALLEL_CHUNK = 1 << 20


def trial(step: Step) -> None:
    _try_datasets(step, [name for name in step.plan.trials if not step.plan.is_chained(name)])


def trial_chained(step: Step) -> None:
    _try_datasets(step, [step.name])


def _try_datasets(step: Step, datasets: list[str]) -> None:
    faults = []
    for dataset in datasets:
        for job in step.plan.trials[dataset]:
            folder = tempfile.mkdtemp(prefix="trial-", dir=step.plan.folder)
            try:
                Trial(step, job, Path(step.plan.folder, Path(folder).name)).run()
            except TallyError as error:
                named = str(error).startswith((f"{job}:", f"{dataset}:"))
                faults.append(str(error) if named else f"{job}: {error}")
            finally:
                shutil.rmtree(folder)
    if faults:
        raise TallyError("\n".join(dict.fromkeys(faults)))


class Trial:
    def __init__(self, step: Step, name: str, folder: Path) -> None:
        self.step, self.name, self.folder = step, name, folder
        self.job = step.plan.config.scan_job(name)
        self.dataset = step.plan.config.dataset(self.job.dataset)
        self.files = step.plan.files(self.job.dataset)
        last = len(self.files) - 1
        picks = {n * last // (SAMPLE_FILES - 1) for n in range(SAMPLE_FILES)}
        self.sample = [self.files[n] for n in sorted(picks)]
        self.target = target_for(step.plan.config, name, PartialStore(folder / "parallel"))
        self.options = Options(self.dataset, sample_size=SAMPLE_BYTES, chunk_size=PARALLEL_CHUNK)

    def run(self) -> None:
        if (
            isinstance(self.job, Collisions)
            and self.job.engine == "spark"
            and not self.step.plan.on_cluster
        ):
            require_spark()
        serial = replace(self.target, store=PartialStore(self.folder / "serial"))
        maps = isinstance(self.job, MapReduce)
        if maps:
            self.sample = self.sample[:1]  # a command need not give the same lines twice
        else:
            plain = replace(self.options, chunk_size=SERIAL_CHUNK, shortcut=False)
            ((_, alone),), _ = self._scan(self.sample[:1], serial, plain, 1)
        started, threads = time.monotonic(), min(self.step.threads, len(self.sample))
        results, bytes_read = self._scan(self.sample, self.target, self.options, threads)
        if maps and results[0][1].fault and bytes_read < self.sample[0].size:
            # A command that needs a whole document may fail on its head alone.
            whole = replace(self.options, sample_size=None)
            results, bytes_read = self._scan(self.sample, self.target, whole, 1)
        seconds = (time.monotonic() - started) * threads
        good = [partial for _, partial in results if not partial.fault]
        self._stop_if_hopeless(results)
        if not maps and not alone.fault and not results[0][1].fault:
            self._require_agreement(serial, alone, results[0][1])
        if good:
            self._show(good)
            self._forecast(good, seconds, max(bytes_read, 1))

    def _scan(
        self, files: list[InputFile], target: Target, options: Options, threads: int
    ) -> tuple[list[tuple[InputFile, Partial]], float]:
        scans = [FileScan(file, file.path, [target], options) for file in files]
        run_scans(scans, threads)
        results = [(file, partial) for file in files if (partial := target.store.load(file.id))]
        sources = [scan.source for scan in scans]
        used = (
            s.stored_bytes * (SAMPLE_BYTES / s.inflated_bytes if s.cut_short else 1)
            for s in sources
        )
        return results, sum(used)

    def _stop_if_hopeless(self, results: list[tuple[InputFile, Partial]]) -> None:
        """Stop where the settings fail on every file. The scan names the faults of single files."""
        problems = []
        for file, partial in results:
            limit = self.dataset.reject_limit
            misfit = partial.misfit and self.dataset.on_damaged != "skip"
            if misfit or (partial.fault and not partial.damaged):
                problems.append(f"{self.name}: {file.path}: {partial.fault}")
            elif limit is not None and partial.rejected > max(limit, 10, partial.read / 2):
                problems.append(
                    f"{self.name}: {describe_reject(file.path, partial.rejects[0])}. Most rows of the "
                    "sample are rejects: check the dataset's settings, or set max_rejects."
                )
        if len(problems) == len(results):
            if (others := len(self.files) - len(results)) > 0:
                problems.append(
                    f"{self.name}: the trial stopped the run before the other {counted(others, 'file')}."
                )
            raise TallyError("\n".join(problems))

    def _require_agreement(self, serial: Target, alone: Partial, together: Partial) -> None:
        one, other = stored_rows(serial.store, alone), stored_rows(self.target.store, together)
        same = alone.matched == together.matched and len(one) == len(other)
        if same and len(one):
            one.columns = other.columns = [str(n) for n in range(one.width)]
            same = one.sort(one.columns).equals(other.sort(other.columns))
        if not same:
            raise TallyError(
                f"the serial and the parallel reading of {self.sample[0].path} disagree. "
                "Check that each derive gives one fixed value for a row."
            )

    def _show(self, good: list[Partial]) -> None:
        read, matched = (
            sum(getattr(each, count) for each in good) for count in ("read", "matched")
        )
        lead = f"{self.name}: trial on {counted(read, 'line')} of {counted(len(good), 'file')}"
        if isinstance(self.job, MapReduce):
            from tallyflow.kinds.mapreduce.reducer import reduce_sample

            rows = stored_rows(self.target.store, good[0])
            examples = reduce_sample(self.job, rows, self.folder / "0")
            say(f"{lead}: map wrote {counted(matched, 'line')}, and reduce began with:")
        else:
            examples = [line for each in good for line in each.examples][:3]
            warning = "Warning: none matched. Check `where`, unless matches are rare."
            say(f"{lead}: {matched:,} matched, such as:" if matched else f"{lead}. {warning}")
        for line in examples:
            say(f"    {shorten(line, 100)}", logged=False)  # the input may be private

    def _forecast(self, good: list[Partial], seconds: float, bytes_read: float) -> None:
        plan, wanted = self.step.plan, self.step.plan.jobs[self.name]
        forecast = {
            "seconds_per_byte": seconds / bytes_read,
            "partial_bytes_per_byte": sum(p.size for each in good for p in each.parts) / bytes_read,
            "rows_per_byte": sum(each.matched for each in good) / bytes_read,
            "peak_mb": own_peak_mb(),
        }
        state.write_json(state.forecast_path(self.name), {"trial": wanted.trial, **forecast})
        shards = [plan.shards[name] for name in plan.shards_of(self.name)]
        unread = wanted.unread_bytes
        staged = max(
            (min(s.bytes, plan.config.scratch.budget_mb * 10**6) for s in shards if s.staged),
            default=0,
        )
        memory = sizing.scan_memory_mb(
            [forecast], max(file.size for file in self.files), plan.threads
        )
        say(
            f"{self.name}: forecast for {counted(wanted.unread_files, 'unread file')} ({size(unread)}): about "
            f"{duration(unread * forecast['seconds_per_byte'] / plan.threads)} on {counted(plan.threads, 'core')}, "
            f"{memory:,.0f} MB of memory, {size(staged) if staged else 'no'} scratch"
            + (
                f", {size(kept)} of partials."
                if (kept := unread * forecast["partial_bytes_per_byte"])
                else "."
            )
        )
