"""Reads a file that is held whole in memory, such as control totals or a lookup table."""

import os
from dataclasses import dataclass
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest, shorten
from tallyflow.formats.opening import open_file
from tallyflow.formats.parser import Needs
from tallyflow.kernels.text import Text
from tallyflow.sources.input_file import fingerprint
from tallyflow.sources.source import Source

LARGEST = 200_000_000  # bytes of text


@dataclass(frozen=True)
class SmallTable:
    """Holds all cells of a small file, and finds a column by its normalized name."""

    columns: dict[str, Text]  # by the file's own names
    commas_may_be_decimal: bool

    def __getitem__(self, name: str) -> Text:
        return next(
            cells
            for own, cells in self.columns.items()
            if normalize_name(own) == normalize_name(name)
        )


def read_small_table(
    dataset: Dataset, root: Path, needed: list[str], all_columns: bool = True
) -> SmallTable:
    """Read the `needed` columns, which the file must have, and with `all_columns` its others too."""
    (path,) = dataset.files
    with Source(fingerprint(path, os.stat(root / path)), root / path, dataset.encoding) as source:
        file = open_file(source, dataset)
        header = file.header(Needs(path, tuple(needed), all_columns=all_columns))
        offered = {normalize_name(name) for name in header.columns}
        for name in needed:
            if normalize_name(name) not in offered:
                raise TallyError(f"has no column {name!r}. {nearest(name, header.columns)}")
        wanted = offered if all_columns else set(map(normalize_name, needed))
        pieces = {name: list[Text]() for name in header.columns if normalize_name(name) in wanted}
        for _, parse in file.blocks(header, [()]):
            if source.inflated_bytes > LARGEST:
                raise TallyError(
                    f"larger than {LARGEST // 10**6} MB, the limit. Join it in an sql job."
                )
            batch = parse()
            for line, reason, text in sorted(batch.rejections.listed):
                raise TallyError(f"line {line:,}: {reason}: {shorten(text)!r}")
            for name, held in pieces.items():
                held.append(Text.joined([batch.column(header.locate(name), None)]))
    columns = {name: Text.joined(held) for name, held in pieces.items()}
    return SmallTable(columns, header.commas_may_be_decimal)
