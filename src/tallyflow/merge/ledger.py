"""A job's partials for exactly its current input files, and the verdict on their faults."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob, ScanJob
from tallyflow.errors import SET_ENCODING, SpoiltCacheError, shorten
from tallyflow.formats.csv.outline import disagreements
from tallyflow.formats.malformed import describe_malformed, is_damaged_log
from tallyflow.formats.wikipedia.monthly import finer_than_days
from tallyflow.formats.wikipedia.stamps import is_month
from tallyflow.sources.input_file import InputFile
from tallyflow.store.partials import Partial, PartialStore, Reject
from tallyflow.wording import counted, listed

SHOWN_REJECTS = 5
SHOWN_FILES = 10
HELD_BYTES = 1000  # of each partial; more are loaded again when they are needed


class Ledger:
    """Holds each partial's counts. Its rejects and rows stay on disk, so memory stays flat."""

    def __init__(
        self, name: str, job: ScanJob, dataset: Dataset, files: list[InputFile], store: PartialStore
    ) -> None:
        self.name, self.job, self.dataset, self.store = name, job, dataset, store
        self.entries: list[tuple[InputFile, Partial]] = []
        self._abridged: set[str] = set()
        for file in files:
            partial = self._load(file)
            if len(partial.rejects) > 1 or len(partial.inline) > HELD_BYTES:
                partial.rejects, partial.inline = partial.rejects[:1], ""
                self._abridged.add(file.id)
            self.entries.append((file, partial))
        self.good = [partial for _, partial in self.entries if not partial.fault]
        self.lasting = all(partial.lasting for _, partial in self.entries)

    def _load(self, file: InputFile) -> Partial:
        if not (partial := self.store.load(file.id)):
            raise _spoilt(file)
        if is_damaged_log(partial, self.dataset):
            fault = describe_malformed(partial, self.dataset)
            return Partial(file.id, fault=fault, damaged=True, checksum=partial.checksum)
        return partial

    def _whole(self) -> Iterator[tuple[InputFile, Partial]]:
        for file, partial in self.entries:
            yield file, self._load(file) if file.id in self._abridged else partial

    def require_sound_parts(self) -> None:
        if spoilt := [file for file, each in self.entries if not self.store.parts_hold(each)]:
            self.store.drop_all({file.id for file in spoilt})
            raise _spoilt(spoilt[0])

    def partials(self) -> Iterator[Partial]:
        """The good ones with their inline rows, in input order."""
        return (partial for _, partial in self._whole() if not partial.fault)

    def rejects(self) -> Iterator[tuple[str, Reject]]:
        for file, partial in self.entries:
            whole = self._load(file) if partial.rejected > 1 else partial
            yield from ((file.path, reject) for reject in whole.rejects)

    def has_too_many_rejects(self) -> bool:
        return bool(self._broken_reject_rule())

    def _broken_reject_rule(self) -> str:
        """Return in words the rule that the rejects break, or nothing."""
        dataset = self.dataset
        parsed = sum(partial.parsed for partial in self.good)
        rejected = sum(partial.rejected for partial in self.good)
        if rejected > dataset.allowed_rejects(parsed):
            if dataset.reject_limit is not None:
                return f"max_rejects is {dataset.reject_limit:,}"
            return f"the default allows ten, or 1% of the {counted(parsed, 'parsed line')}"
        if dataset.traits.rejects_by_file and dataset.max_rejects is None:
            for file, partial in self.entries:
                if partial.rejected > dataset.allowed_rejects(partial.parsed):
                    return (
                        f"{file.path} has {partial.rejected:,} rejects in {partial.parsed:,} "
                        "lines, where the default allows ten, or 1% of each file"
                    )
        return "every line is a reject" if self._has_only_rejects() else ""

    def _has_only_rejects(self) -> bool:
        filled = [partial for partial in self.good if partial.read]
        return bool(filled) and all(p.rejected >= p.read and not p.matched for p in filled)

    def faults(self) -> list[str]:
        """Every fault that the settings do not allow. Too many rejects come last."""
        lines = [
            *self._faulty_files(),
            *self._encoding_scope(),
            *self._unlike_files(),
            *self._unknown_columns(),
            *self._two_currencies(),
            *islice(self._coarse_times(), 1),
        ]
        return lines + (self._too_many_rejects() if self.has_too_many_rejects() else [])

    def _faulty_files(self) -> Iterator[str]:
        skip = self.dataset.on_damaged == "skip"
        fatal = [(f, p) for f, p in self.entries if p.fault and not (skip and p.damaged)]
        # Damage is named by dataset, so that jobs which share it report it in the same words, once.
        yield from each_fault_once(
            [(self.job.dataset if p.damaged else self.name, f.path, p.fault) for f, p in fatal]
        )
        if any(partial.damaged for _, partial in fatal):
            yield "To leave damaged files out, set the dataset's on_damaged: skip."

    def _unlike_files(self) -> Iterator[str]:
        outlines = [(file.path, partial.outline) for file, partial in self.entries]
        found = islice(disagreements(self.dataset, outlines), SHOWN_FILES)
        return (f"{self.name}: {message}" for message in found)

    def _encoding_scope(self) -> Iterator[str]:
        """Say that `encoding` is no cure for some files alone."""
        wrong = [file.path for file, each in self.entries if SET_ENCODING in each.fault]
        if wrong and self.good and self.dataset.on_damaged != "skip":
            yield (
                f"{self.job.dataset}: only {counted(len(wrong), 'file')} of {len(self.entries):,} "
                f"need{'s' * (len(wrong) == 1)} another encoding: {listed(wrong)}. The setting "
                "applies to all files of a dataset, and would garble any accents in the others. "
                "Convert these, or give them a dataset of their own."
            )

    def absent_columns(self) -> Counter[str]:
        """For each column that the job names, how many files with rows lack it."""
        return Counter(name for each in self.good if each.read for name in each.absent)

    def _unknown_columns(self) -> Iterator[str]:
        filled = [partial for partial in self.good if partial.read]
        for name, files in self.absent_columns().items():
            if files == len(filled):
                hints = (partial.absent[name] for partial in filled)
                hint = max(hints, key=lambda each: each.startswith("Did you"))
                yield f"{self.name}: no file has a column {name!r}. {hint}"

    def _two_currencies(self) -> Iterator[str]:
        examples: dict[str, dict[str, str]] = {}
        for file, partial in self.entries:
            for column, signs in partial.currencies.items():
                for sign, cell in signs.items():
                    examples.setdefault(column, {}).setdefault(sign, f"{cell!r} in {file.path}")
        for column, signs in examples.items():
            if len(signs) > 1:
                yield (
                    f"{self.name}: column {column} holds two currencies, as "
                    f"{' and '.join(sorted(signs.values())[:2])}. Derive the sign and the bare "
                    "amount as two columns, and group by the sign."
                )

    def _coarse_times(self) -> Iterator[str]:
        if not isinstance(self.job, RowJob) or not self.dataset.traits.hours_in_file:
            return
        for file, partial in self.entries:
            if partial.hours and is_month(*partial.hours):
                for cause in finer_than_days(self.job, self.dataset, *partial.hours):
                    yield (
                        f"{self.name}: {file.path} is a monthly file, which counts by UTC "
                        f"day, but {cause}, or read the daily files."
                    )

    def _too_many_rejects(self) -> list[str]:
        firsts = [(file.path, p.rejects[0]) for file, p in self.entries if p.rejects]
        shown = sorted({*firsts[:SHOWN_REJECTS], *islice(self.rejects(), SHOWN_REJECTS)})
        rule, cure = self._broken_reject_rule(), "Mend the files or the settings"
        if not self._has_only_rejects():
            cure += "; max_rejects would leave these rows out"
        rejected = counted(sum(partial.rejected for partial in self.good), "reject")
        return [
            *(f"{self.name}: {describe_reject(path, reject)}" for path, reject in shown),
            f"{self.name}: {rejected} in {counted(len(firsts), 'file')}, and {rule}. {cure}.",
        ]


def each_fault_once(faults: list[tuple[str, str, str]]) -> Iterator[str]:
    """Takes (job or dataset, path, fault). A fault that many files share is one line."""
    alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for owner, path, fault in faults:
        gist = re.sub(r"\d[\d,]*|(?<!column )'.*?'", "", fault)
        alike.setdefault((owner, gist), []).append((path, fault))
    for (owner, _), found in alike.items():
        many = len(found) > SHOWN_FILES // 2
        yield from (f"{owner}: {path}: {fault}" for path, fault in found[: 1 if many else None])
        if many:
            others = [path for path, _ in found[1:]]
            yield f"{owner}: the same in {len(others):,} more files: {listed(others, 3)}."


def describe_reject(path: str, reject: Reject) -> str:
    return f"{path}, line {reject.line:,}: {reject.reason}: {shorten(reject.text)!r}"


def _spoilt(file: InputFile) -> SpoiltCacheError:
    return SpoiltCacheError(
        f"what was stored for {file.path} is missing or spoilt. Run again to read it anew."
    )
