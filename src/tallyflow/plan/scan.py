"""Defines a scan: all that decides what is stored for one file of a dataset, and nothing else."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.where import Condition
from tallyflow.plan.versions import scanning_code
from tallyflow.store.files import digest


@dataclass(frozen=True)
class Output(ABC):
    """Describes what a scan stores of the rows that pass its filter. Each job kind has a subclass."""

    module: ClassVar[str]
    """The module whose `collector(scan, root)` makes it."""
    is_repeatable: ClassVar[bool] = True
    """Whether any part of a file can be read alone, and gives the same each time."""
    restores_places: ClassVar[bool] = False
    """Whether its Finish gives a derived number its places, so that a block may have fewer."""
    is_read_by_finish: ClassVar[bool] = False
    """Whether its parts go to DuckDB, and are checked on the way."""
    accounts_for_rows: ClassVar[bool] = True
    """Whether its matches are the job's. If not, it only serves the job's other scans."""
    takes_listed_lines: ClassVar[bool] = False
    """Whether it takes only the lines that `Scan.line_sets` lists, where others leave those out."""
    awaits_a_job: ClassVar[bool] = False
    """Whether those lines come from another job, so that only its own job's merge can settle its types."""

    def columns(self) -> list[str]:
        """Return the columns that the output names."""
        return []

    def typed_columns(self) -> list[str]:
        """Return the columns whose types the output needs, or hands on with their text."""
        return []

    def number_columns(self) -> list[str]:
        """Return the columns that are read as numbers, whatever their types are."""
        return []

    def reads_time(self) -> bool:
        """Tell whether `time` is read as a time, and not as it is written."""
        return False

    def computes(self) -> bool:
        """Tell whether DuckDB works the output out, from the guessed types of the columns."""
        return False

    def tolerated_columns(self) -> list[str]:
        """Return the columns that are read if a file has them, and may be absent."""
        return []

    def takes_all_columns(self) -> bool:
        return False

    def types_all_columns(self) -> bool:
        return False

    def keeps_rows(self) -> bool:
        """Tell whether each row is stored, so that a sample tells the size for the whole input."""
        return False

    def stays_small(self) -> bool:
        """Tell whether the size of a partial is bounded, however many rows its file has."""
        return False

    @abstractmethod
    def describe(self) -> str:
        """Return what is stored, in a few words."""


class Predicate(NamedTuple):
    """Holds a plain condition on one column, which the prefilter and the kernels can run."""

    column: str
    condition: Condition


@dataclass(frozen=True)
class Filter:
    """Holds the conditions of one `where`, all of which a row must meet."""

    predicates: tuple[Predicate, ...] = ()
    expressions: tuple[str, ...] = ()  # the rest, as SQL

    def __bool__(self) -> bool:
        return bool(self.predicates or self.expressions)

    def dumped(self) -> object:
        """Return the conditions as plain data, for the scan's key."""
        return [
            (name, condition.model_dump()) for name, condition in self.predicates
        ], self.expressions


@dataclass(frozen=True)
class Scan:
    """Holds all that decides what is stored for one file of a dataset.

    A collector is given this alone, so no setting can change a partial without changing its key.
    Jobs with equal scans share their partials.
    """

    dataset: str
    reading: Dataset  # with only the settings, lookups and derived columns that the scan needs
    output: Output
    dataset_filter: Filter = Filter()
    job_filter: Filter = Filter()
    zone: str = "UTC"  # of the job, if its times are compared or computed with
    guesses_types: bool = False  # what is stored may depend on a column's type
    keeps_empty_text: bool = False  # an empty string of JSON or Parquet is not NULL, as to a query
    named_columns: frozenset[str] = frozenset()  # normalised; a file's path may give some
    checksum: str | None = None  # the manifest's algorithms, which change no partial
    files: dict[str, str] = field(default_factory=dict)  # the digests of the files that it names
    environment: str = ""  # the digest of the variables and system programs that it names
    # The record that lists some lines of each file. They change a partial's name, and not the key.
    line_sets: str = ""

    @cached_property
    def key(self) -> str:
        # Two datasets may share a file, and yet give its columns different types.
        owner = self.dataset if self.guesses_types else ""
        filters = self.dataset_filter.dumped(), self.job_filter.dumped(), self.zone
        output = type(self.output).__name__, asdict(self.output)
        named = self.files, self.environment
        code = scanning_code(self.reading.traits, self.output.module, type(self.output).__module__)
        reading = self.reading.model_dump(
            exclude={"growing"}
        )  # it decides only what the content is
        return digest(owner, reading, filters, output, named, self.keeps_empty_text, code)

    @property
    def predicates(self) -> tuple[Predicate, ...]:
        return self.dataset_filter.predicates + self.job_filter.predicates


def columns_read_as_times(scan: Scan) -> list[str]:
    """Return the columns that `time`, a bound or `types` reads as times, without giving their pattern."""
    time = scan.reading.time
    names = [name for name, condition in scan.predicates if condition.bounded_by_time]
    names = [name for name in names if normalize_name(name) != "time" or not scan.reading.has_time]
    names += (name for name, kind in scan.reading.types.items() if kind in ("date", "timestamp"))
    return [*names, "time"] if time and not time.format else names
