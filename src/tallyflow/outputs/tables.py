"""Writes tables: typed in Parquet, and in CSV that a spreadsheet will not run."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta, timezone
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Self

import polars as pl
import pyarrow.parquet as pq

from tallyflow.errors import TallyError
from tallyflow.store.partials import Reject
from tallyflow.values.description import Description
from tallyflow.values.zones import offsets_at
from tallyflow.wording import printable

FURTHEST_DAY = 90_000_000  # from 1970; Polars can write none much further
LISTED_AT_ONCE = 20_000
DICTIONARY_BYTES = 1 << 16  # soon given up on, for a column whose values all differ
FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
NUMBER = r"^ *[+-]?[0-9.,]*[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)? *$"


def guarded(text: pl.Series) -> pl.Series:
    """Return `text` with an apostrophe before whatever a spreadsheet would take for a formula."""
    risky = text.str.contains(FORMULA).fill_null(False)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(NUMBER), text).alias(text.name)


def iso_times(times: pl.Series) -> pl.Series:
    """Return the times as ISO 8601 text, with the offset that the tzdata package gives if there is a zone."""
    pattern, zone = "%Y-%m-%dT%H:%M:%S%.f", getattr(times.dtype, "time_zone", None)
    times = _finite(times)
    if not zone:
        return times.dt.to_string(pattern)
    offsets = pl.Series(offsets_at(times.dt.epoch("us").fill_null(0).to_numpy(), zone))
    utc = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    spelt = {
        each: str(timezone(timedelta(microseconds=each))).removeprefix("UTC") or "+00:00"
        for each in offsets.unique()
    }
    clocks = (utc + offsets.cast(pl.Duration("us"))).dt.to_string(pattern)
    return clocks + offsets.replace_strict(spelt, return_dtype=pl.String) if spelt else clocks


def _unnamed(column: pl.Series) -> pl.Series:
    """Drop the column's name, since Polars takes one such as `^a$` for a pattern."""
    return column.alias("")


def _finite(column: pl.Series) -> pl.Series:
    times = _unnamed(column)
    days = times.to_physical() if times.dtype == pl.Date else times.dt.epoch("d")
    if (days.cast(pl.Int64).abs() > FURTHEST_DAY).any():
        raise TallyError(f"column {column.name} holds an infinite time. Filter it with isfinite().")
    return times


def as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        column = iso_times(column)
    return _unnamed(column).cast(pl.String).fill_null("")


def write_csv(frame: pl.DataFrame, file: IO[bytes], header: bool) -> None:
    def as_shown(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.Datetime):
            return iso_times(column)
        if column.dtype == pl.Date:
            return _finite(column)
        column = _unnamed(column)
        if column.dtype != pl.String:
            return column
        # An empty cell is written bare, unless the row would then be an empty line.
        column = column.fill_null("") if frame.width == 1 else column.replace("", None)
        return guarded(column)

    if header:
        names = pl.Series(frame.columns, dtype=pl.String)
        titles = pl.DataFrame([list(guarded(names))], orient="row")
        file.write(titles.write_csv(include_header=False).encode())
    shown = pl.DataFrame({str(n): as_shown(column) for n, column in enumerate(frame)})
    file.write(shown.write_csv(include_header=False, float_scientific=False).encode())


def write_listing(path: Path, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file from Python values."""
    cells = ([None if v is None else printable(str(v)) for v in row] for row in rows)
    with path.open("wb") as file:
        header = True
        while (batch := list(islice(cells, LISTED_AT_ONCE))) or header:
            frame = pl.DataFrame(batch, dict.fromkeys(names, pl.String), orient="row")
            write_csv(frame, file, header)
            header = False


def write_rejects(path: Path, rejects: Iterable[tuple[str, Reject]]) -> None:
    write_listing(path, ["file", "line", "reason", "text"], ((f, *each) for f, each in rejects))


class TableWriter:
    """Writes table.csv and table.parquet, a batch at a time. The first batch, even if empty, sets the types."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.csv = (folder / "table.csv").open("wb")
        self.rows, self.metadata = 0, dict[bytes, bytes]()
        self.parquet: pq.ParquetWriter | None = None

    def describe(self, description: Description) -> None:
        """Say what the columns of text mean, before the first batch."""
        self.metadata = description.metadata()

    def write(self, frame: pl.DataFrame, csv_text: Mapping[str, pl.Series] | None = None) -> None:
        """Write a batch. `csv_text` holds the CSV text of columns for which the usual text will not do."""
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        shown = pl.DataFrame({column.name: column for column in frame} | dict(csv_text or {}))
        write_csv(shown, self.csv, header=self.parquet is None)
        self.parquet = self.parquet or pq.ParquetWriter(
            self.folder / "table.parquet",
            table.schema.with_metadata(self.metadata),
            dictionary_pagesize_limit=DICTIONARY_BYTES,
        )
        self.parquet.write_table(table)
        self.rows += len(frame)

    def write_bare(self, name: str, frame: pl.DataFrame) -> None:
        """Write a further CSV file, without a header."""
        with (self.folder / name).open("wb") as file:
            write_csv(frame, file, header=False)

    def write_listing(self, name: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        write_listing(self.folder / name, names, rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with self.csv:
            if self.parquet:
                self.parquet.close()
