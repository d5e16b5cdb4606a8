"""Applies conditions to the columns of some paths, as a scan would to a file with a row for each."""

from pathlib import Path

import numpy as np

from tallyflow.formats.batch import Batch, RowNumbers
from tallyflow.formats.parser import Header
from tallyflow.kernels.codes import Integers, Offsets
from tallyflow.kernels.text import Text
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.file_types import FileTypes, WrongGuessError
from tallyflow.scan.query import Query
from tallyflow.scan.selection import Selection
from tallyflow.values.assumptions import Types, joined_types
from tallyflow.values.types import TEXT

MOST_GUESSES = 5


class PathBatch(Batch):
    """Gives the columns of some paths as a batch, with a row for each path."""

    def __init__(self, columns: dict[str, list[str]]) -> None:
        super().__init__()
        self.columns = {name: Text.of(cells) for name, cells in columns.items()}

    def __len__(self) -> int:
        return len(self.columns["file"])

    def column(self, name: str, rows: RowNumbers) -> Text:
        return self.columns[name] if rows is None else self.columns[name][rows]

    def lines(self, rows: Offsets) -> Integers:
        return rows.astype(np.int64)

    def texts(self, rows: Offsets) -> list[str]:
        return self.column("file", rows).to_strings()


def passing_rows(scan: Scan, columns: dict[str, list[str]], root: Path) -> list[int] | None:
    """Return the rows that pass the scan's conditions; None if any is a reject or the outcome is in doubt."""
    query, batch, guess = Query(scan, root), PathBatch(columns), Types()
    header, (stage,) = Header(tuple(columns), types={"file": TEXT}), query.stages
    for _ in range(MOST_GUESSES):
        types = FileTypes(guess)
        file = FileColumns(header, query.source_columns, query.columns, {}, types)
        rows = Selection(query.columns, file, batch)
        try:
            rows.types.observe(stage.typed, stage.name)
            for condition in stage.conditions:
                condition.apply(rows)
            rows.prepare(ref for condition in stage.conditions for ref in condition.inputs)
        except WrongGuessError:
            guess = joined_types(guess, types.observed)
            continue
        misleads = any(own.why_misleading(*key, "") for key, own in types.ordered.items())
        passing: list[int] = rows.rows().tolist()
        return None if rows.rejections.count or misleads else passing
    return None
