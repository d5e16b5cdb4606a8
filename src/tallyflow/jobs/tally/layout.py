"""A tally's entries, which the scan writes and the merge reads."""

import numpy as np

from tallyflow.jobs.tally import Groups, Keyed
from tallyflow.jobs.tally.extremes import TimeRange
from tallyflow.jobs.tally.measures import Count, Measure, Min, Sum
from tallyflow.kernels.codes import INTEGER_BYTES, Offsets
from tallyflow.kernels.text import Text
from tallyflow.shuffle.entries import bucket_by_hash


class Layout:
    """A key is the time, the `by` columns and, in a scan of values, the value.

    Its row of words has the state of each measure in turn, and first that of the count.
    """

    def __init__(self, output: Keyed) -> None:
        self.timed = output.timed
        self.key_columns = len(output.keys()) + (not isinstance(output, Groups))
        self.measures: list[Measure] = [Count()]
        if isinstance(output, Groups):
            self.measures += [*map(Sum, output.totals), *map(Min, output.ranged())]
            self.measures += map(TimeRange, output.ordered)
        self.starts: dict[str, int] = {}  # where the words of each state begin
        self.width = 0
        for measure in self.measures:
            self.starts[measure.state] = self.width
            self.width += measure.width

    def route(self, keys: Text) -> Offsets:
        """Return each key's bucket. It leaves out the time, so that a bucket holds all times of its keys."""
        return bucket_by_hash(self.without_time(keys))

    def without_time(self, keys: Text) -> Text:
        if not self.timed:
            return keys
        return Text(keys.data, np.minimum(keys.starts + INTEGER_BYTES, keys.ends), keys.ends)
