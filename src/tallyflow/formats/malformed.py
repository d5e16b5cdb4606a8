"""Tells when so many lines of a log or a Wikipedia dump do not fit that the file is damaged."""

from tallyflow.config.dataset import Dataset
from tallyflow.store.partials import Partial

FEW_LINES = 100


def is_other_format(partial: Partial, dataset: Dataset) -> bool:
    """Tell whether the file is damaged whatever `max_rejects` says. The scan asks this."""
    if dataset.traits.hourly:
        return _is_mostly_malformed(partial)
    return bool(dataset.traits.columns) and 0 < partial.malformed == partial.parsed


def is_damaged_log(partial: Partial, dataset: Dataset) -> bool:
    """Tell whether the file is damaged for want of `max_rejects`.

    The merge asks this, so that setting the key reads nothing again.
    """
    by_default = dataset.max_rejects is None and bool(dataset.traits.columns)
    return by_default and _is_mostly_malformed(partial)


def describe_malformed(partial: Partial, dataset: Dataset) -> str:
    first = partial.rejects[0]
    cure = f"Check the dataset's {'pattern' if dataset.pattern else 'format'}"
    if not is_other_format(partial, dataset):
        cure += ", or set max_rejects to leave these lines out"
    return (
        f"{partial.malformed:,} of {partial.parsed:,} lines are not format {dataset.format} "
        f"(line {first.line:,}: {first.reason}: {first.text[:80]!r}). {cure}."
    )


def _is_mostly_malformed(partial: Partial) -> bool:
    return partial.parsed > FEW_LINES and 2 * partial.malformed > partial.parsed
