"""A tally's entries, which the scan writes and the merge reads."""

from itertools import count

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.tally import Tally
from tallyflow.kernels.codes import GREATEST, INTEGER_BYTES, LEAST, Offsets
from tallyflow.kernels.text import Text
from tallyflow.shuffle.entries import bucket_by_hash


class Layout:
    """A key is the time, the `by` columns and, with `distinct` or `quantiles`, a tag and a value.

    The values are the count of rows, then each numeric column's words, as in `kernels.codes`. An
    entry with a tag counts the rows with one value of that tag's column, and has no numbers.
    """

    def __init__(self, job: Tally) -> None:
        self.timed = bool(job.every)
        self.key_columns = self.timed + len(job.by)
        tags = (b"%04d" % number for number in count())
        self.distinct_tags = dict(zip(job.distinct, tags, strict=False))
        self.quantile_tags = dict(zip(job.quantiles, tags, strict=False))
        self.tagged = bool(job.distinct or job.quantiles)
        self.all_key_columns = self.key_columns + 2 * self.tagged
        self.numeric = list(
            {normalize_name(column): column for _, column in job.measures()}.values()
        )
        self.summed = {normalize_name(column) for column in (*job.sum, *job.mean)}
        self.extremes = {normalize_name(column) for column in (*job.min, *job.max, *job.quantiles)}
        self.starts: dict[str, int] = {}  # where each numeric column's words begin
        self.width = 1
        for column in map(normalize_name, self.numeric):
            self.starts[column] = self.width
            self.width += GREATEST + 2 if column in self.extremes else LEAST

    def route(self, keys: Text) -> Offsets:
        """The buckets leave out the time, so that each holds all times of its keys."""
        return bucket_by_hash(self.without_time(keys))

    def without_time(self, keys: Text) -> Text:
        if not self.timed:
            return keys
        return Text(keys.data, np.minimum(keys.starts + INTEGER_BYTES, keys.ends), keys.ends)
