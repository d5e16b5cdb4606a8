"""Tells when so many lines of a log or a Wikipedia dump do not fit that the file is damaged."""

from tallyflow.config.dataset import Dataset
from tallyflow.formats.rules import rules_of
from tallyflow.store.partials import Counts, Partial

FEW_LINES = 100


def is_damaged_log(counts: Counts, dataset: Dataset) -> bool:
    """Tell whether a log counts as damaged because most lines do not fit and `max_rejects` is unset.

    The merge asks this, so that setting the key reads nothing again.
    """
    by_default = dataset.max_rejects is None and bool(dataset.traits.columns)
    return by_default and is_mostly_malformed(counts)


def describe_malformed(partial: Partial, dataset: Dataset) -> str:
    """Return the message for a file in which too many lines do not fit the format."""
    first, counts = partial.lines.rejects[0], partial.counts
    key = "pattern" if dataset.pattern else "log_format" if dataset.log_format else "format"
    cure = f"Check the dataset's {key}"
    if not rules_of(dataset).is_other_format(counts, dataset):
        cure += ", or set `max_rejects` to leave these lines out"
    return (
        f"{counts.malformed:,} of {counts.parsed:,} lines are not format {dataset.format} "
        f"(line {first.line:,}: {first.reason}: {first.text[:80]!r}). {cure}."
    )


def is_mostly_malformed(counts: Counts) -> bool:
    return counts.parsed > FEW_LINES and 2 * counts.malformed > counts.parsed
