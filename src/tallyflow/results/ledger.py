"""A job's partials for exactly its current input files, and the verdict on their faults."""

from tallyflow import state
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.wikipedia_stamps import is_month
from tallyflow.inputs import InputFile
from tallyflow.kinds.base import RowJob
from tallyflow.messages import counted, say
from tallyflow.partials import Partial, Reject
from tallyflow.results.monthly import finer_than_days
from tallyflow.steps.step import Step

SHOWN_REJECTS = 5


class Ledger:
    def __init__(self, step: Step, read_parts: bool) -> None:
        """Load the partials. One that is missing or spoilt is made again here."""
        self.step, self.job = step, step.plan.jobs[step.name]
        assert self.job.dataset
        self.dataset, store, run_id = self.job.dataset, self.job.store, step.plan.run_id
        files = step.plan.files(self.dataset)
        partials = {}
        for file in files:
            partial = store.load(file.id, run_id)
            if partial and (not read_parts or store.parts_hold(partial)):
                partials[file.id] = partial
        if lost := [file for file in files if file.id not in partials]:
            from tallyflow.steps.scan import scan_files

            say(f"{self.job.name}: reading {counted(len(lost), 'file')} again for spoilt partials.")
            for file in lost:
                store.drop(file.id)
            scan_files(step, self.dataset, [(file, [self.job.name]) for file in lost])
            for file in lost:
                partial = store.load(file.id, run_id)
                assert partial
                partials[file.id] = partial
        self.entries: list[tuple[InputFile, Partial]] = [(f, partials[f.id]) for f in files]
        self.good = [partial for _, partial in self.entries if not partial.fault]

    def part_paths(self) -> list[str]:
        return [f"{self.job.store.folder}/{part.name}" for each in self.good for part in each.parts]

    def rejects(self) -> list[tuple[str, Reject]]:
        return [(file.path, reject) for file, partial in self.entries for reject in partial.rejects]

    def judge(self) -> None:
        """Raise one error that names every fault which the settings do not allow."""
        faults = [(file, partial) for file, partial in self.entries if partial.fault]
        rejected = sum(partial.rejected for partial in self.good)
        self._require_like_endings()
        self._require_fine_enough_times()
        if not faults and not rejected:
            return
        dataset = self.step.plan.config.dataset(self.dataset)
        skip = dataset.on_damaged == "skip"
        fatal = [(file, partial) for file, partial in faults if not (skip and partial.damaged)]
        # Damage is named by dataset, so that jobs which share it report it in the same words, once.
        lines = [
            f"{self.dataset if partial.damaged else self.job.name}: {file.path}: {partial.fault}"
            for file, partial in fatal
        ]
        if any(partial.damaged for _, partial in fatal):
            lines.append("To leave damaged files out, set the dataset's on_damaged: skip.")
        parsed = sum(partial.parsed for partial in self.good)
        if rejected > (limit := dataset.allowed_rejects(parsed)):
            rule = f"max_rejects is {limit:,}"
            if dataset.reject_limit is None:
                rule = f"the default allows ten, or 1% of the {counted(parsed, 'parsed line')}"
            lines += self._too_many_rejects(rejected, rule)
        if lines:
            raise TallyError("\n".join(lines))

    def _require_like_endings(self) -> None:
        """`skip_footer` must not take data from the files that have no footer."""
        endings = {partial.footer: file.path for file, partial in reversed(self.entries)}
        if True in endings and False in endings:
            raise TallyError(
                f"{self.job.name}: {endings[True]} ends in a footer, but {endings[False]} in an "
                "ordinary row, which skip_footer would drop. Put them in two datasets, or mend one."
            )

    def _require_fine_enough_times(self) -> None:
        config = self.step.plan.config
        job, dataset = config.job(self.job.name), config.dataset(self.dataset)
        if not isinstance(job, RowJob) or not dataset.traits.hours_in_file:
            return
        for file, partial in self.entries:
            if partial.hours and is_month(*partial.hours):
                for cause in finer_than_days(job, dataset, *partial.hours):
                    raise TallyError(
                        f"{self.job.name}: {file.path} is a monthly file, which counts by UTC "
                        f"day, but {cause}, or read the daily files."
                    )

    def _too_many_rejects(self, rejected: int, rule: str) -> list[str]:
        from tallyflow.results.tables import write_rejects

        rejects, listing = self.rejects(), state.LOGS / self.job.name / "rejects.csv"
        write_rejects(listing, rejects)
        firsts = [(file.path, p.rejects[0]) for file, p in self.entries if p.rejects]
        shown = sorted({*firsts, *rejects[:SHOWN_REJECTS]})
        return [
            *(f"{self.job.name}: {describe_reject(path, reject)}" for path, reject in shown),
            f"{self.job.name}: {counted(rejected, 'reject')}, and {rule}. "
            f"Fix the files, or set max_rejects. They are listed in {listing}.",
        ]


def describe_reject(path: str, reject: Reject) -> str:
    return f"{path}, line {reject.line:,}: {reject.reason}: {shorten(reject.text)!r}"
