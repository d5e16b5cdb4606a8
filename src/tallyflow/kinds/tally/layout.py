"""A tally's entries, which the scan writes and the merge reads."""

from tallyflow.config.base import fold
from tallyflow.config.jobs.tally import Tally
from tallyflow.kernels.codes import GREATEST, LEAST


class Layout:
    """A key is the time, the `by` columns and, where the job has `distinct`, a tag and a value.

    The values are the count of rows, then each numeric column's words, as in `kernels.codes`. An
    entry with a tag stands for one different value of that `distinct` column, and has no numbers.
    """

    def __init__(self, job: Tally) -> None:
        self.timed = bool(job.every)
        self.key_columns = self.timed + len(job.by)
        self.all_key_columns = self.key_columns + 2 * bool(job.distinct)
        self.numeric = list({fold(column): column for _, column in job.measures()}.values())
        self.summed = {fold(column) for column in (*job.sum, *job.mean)}
        self.extremes = {fold(column) for column in (*job.min, *job.max)}
        self.starts: dict[str, int] = {}  # where each numeric column's words begin
        self.width = 1
        for column in map(fold, self.numeric):
            self.starts[column] = self.width
            self.width += GREATEST + 2 if column in self.extremes else LEAST

    @staticmethod
    def tag(number: int) -> bytes:
        return b"%04d" % number
