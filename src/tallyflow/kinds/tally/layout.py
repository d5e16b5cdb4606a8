"""The columns of a tally's partial, which the scan writes and the merge reads."""

from tallyflow.config.base import fold
from tallyflow.config.jobs.tally import Tally

STORED_FOR = {"sum": ("sum",), "min": ("min",), "max": ("max",), "mean": ("sum", "count")}
# How two rows with the same key combine.
COMBINED_BY = {"sum": "sum", "count": "sum", "min": "min", "max": "max", "places": "max"}


class Layout:
    """`t` is the time, `k<n>` a key, and `d<n>` a value whose distinct occurrences are counted.

    Rows for distinct values hold no measures. Exact numbers are stored as text, since their
    scale differs from file to file.
    """

    def __init__(self, job: Tally) -> None:
        self.time = ["t"] if job.every else []
        self.by = [f"k{n}" for n in range(len(job.by))]
        self.keys = [*self.time, *self.by]
        self.distinct = [f"d{n}" for n in range(len(job.distinct))]
        self.numeric = list({fold(column): column for _, column in job.measures()}.values())
        self.measures: dict[str, tuple[str, int]] = {}  # name: what it holds, of which column
        for measure, column in job.measures():
            n = self.number_of(column)
            for held in (*STORED_FOR[measure], "places"):
                self.measures[f"{held}{n}"] = held, n
        self.exact = [
            name for name, (held, _) in self.measures.items() if held not in ("count", "places")
        ]
        self.combined_by = {"rows": "sum"} | {
            name: COMBINED_BY[held] for name, (held, _) in self.measures.items()
        }
        self.columns = [*self.keys, *self.distinct, *self.combined_by]

    def number_of(self, column: str) -> int:
        return list(map(fold, self.numeric)).index(fold(column))
