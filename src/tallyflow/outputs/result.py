"""Gives a job's result to Python code and notebooks."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallyflow.config.root import Config
from tallyflow.errors import faults_explained
from tallyflow.outputs import warnings
from tallyflow.store.results import ResultFolder

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

MAPPED_FROM = 1 << 20  # bytes; a process has only so many maps, and a loop may keep many results


class Result:
    """Holds one job's result. It stays as this run left it, whatever later runs write."""

    def __init__(self, name: str, config: Config, stored: ResultFolder, has_plot: bool) -> None:
        self.name = name
        self.folder: Path | None = stored.path  # None for `tallyflow.sql`, which leaves no files
        self.summary: dict[str, Any] = stored.summary()
        self.warnings: list[str] = warnings.problems(self.summary) + warnings.warnings(self.summary)
        self._job, self._as_dataset = config.jobs[name], config.table_of(name)
        self._parquet = _held(stored.path / "table.parquet")
        self._png = (stored.path / "plot.png").read_bytes() if has_plot else b""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Return the table with the types that DuckDB's `.df()` gives."""
        from tallyflow.outputs.frames import data_frame

        with faults_explained("Narrow the table with an sql job."):
            return data_frame(self.name, self._buffer(), self._job, self._as_dataset)

    @cached_property
    def arrow(self) -> "pa.Table":
        """Return the table with every number exact, and with keys and cells as they were written."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.read_table(pa.BufferReader(self._buffer()))

    def _buffer(self) -> "pa.Buffer":
        """Return table.parquet in memory that Arrow owns.

        Its threads may release it while Python exits, and to release Python's then aborts the process.
        """
        import pyarrow as pa

        if not isinstance(self._parquet, bytes):
            return self._parquet
        copy = pa.BufferOutputStream()
        copy.write(self._parquet)
        return copy.getvalue()

    def __repr__(self) -> str:
        from tallyflow.outputs.result_text import result_text

        return result_text(self.name, self._buffer(), self.warnings)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Offer the table to any library that reads Arrow's streams, with each column in its type."""
        from tallyflow.outputs.frames import typed_table

        with faults_explained("Narrow the table with an sql job."):
            table = typed_table(self.name, self._buffer(), self._job, self._as_dataset)
        return table.__arrow_c_stream__(requested_schema)

    def _repr_html_(self) -> str:
        from tallyflow.outputs.result_html import result_html

        title = self._job.title or self.name
        return result_html(title, self._buffer(), self.warnings, self._png)

    def __getstate__(self) -> dict[str, Any]:
        """Return what a pickle needs: the table's bytes in place of their map, and nothing made from them."""
        state = {key: value for key, value in vars(self).items() if key not in ("table", "arrow")}
        return state | {"_parquet": bytes(self._parquet)}


class Results(dict[str, Result]):
    """Maps job names to the results of a run. A notebook shows all of them."""

    def _repr_html_(self) -> str | None:
        return "\n".join(result._repr_html_() for result in self.values()) or None


def _held(path: Path) -> "bytes | pa.Buffer":
    """Return the file's present content. A later run replaces the file, and never writes into it."""
    if path.stat().st_size < MAPPED_FROM:
        return path.read_bytes()

    import pyarrow as pa

    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()
