"""A collision job's side of the scan: each row's compared values, as a key in the keyed store."""

from tallyflow.config.jobs.collisions import Collisions
from tallyflow.kernels.keys import join_key
from tallyflow.kernels.text import Text
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.shuffle.entries import Entries, bucket_by_hash
from tallyflow.shuffle.writer import PartWriter
from tallyflow.store.partials import Partial, PartialStore


class CollisionsAggregator(Aggregator):
    """With ignore_case, the values as they were written follow the folded ones in the key."""

    def __init__(self, job: Collisions, store: PartialStore, file_id: str, sampled: bool) -> None:
        self.job, self.writer = job, PartWriter(store, file_id)

    def add(self, turn: int, rows: Selection) -> None:
        names, matched = self.job.compared(), len(rows)
        for name in names:
            rows.keep(rows.text(name).filled())
        rows.unkeyed = matched - len(rows)
        written = [rows.text(name) for name in names]
        compared = list(map(_folded, written)) if self.job.ignore_case else written
        keys = join_key(compared, len(rows))
        stored = join_key(compared + written, len(rows)) if self.job.ignore_case else keys
        self.writer.add(Entries.of_keys(stored), bucket_by_hash(keys))

    def finish(self, partial: Partial) -> None:
        self.writer.finish(partial)


def _folded(values: Text) -> Text:
    """Down, up and down again, so that a sharp s meets SS and both sigmas meet."""
    return Text.from_polars(
        values.to_polars().str.to_lowercase().str.to_uppercase().str.to_lowercase()
    )
