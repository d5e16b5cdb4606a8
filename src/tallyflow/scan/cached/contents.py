"""Defines the record of a file's cached columns: all that parsing would tell a scan, but the cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.formats.parser import Needs, Parser

LINE, LINE_TEXT = "line", "line_text"  # a part's fields for the rows' numbers, and for odd rows


class NotCachedError(Exception):
    """The cached columns cannot serve a scan, so the file must be parsed."""

    def __init__(self, lacking: str = "", would_recur: bool = False) -> None:
        """Take the column that is `lacking`. If the error `would_recur`, caching the file anew is no use."""
        self.lacking, self.would_recur = lacking, would_recur


class CachedColumn(NamedTuple):
    """Describes one column of one block."""

    fields: list[str]  # the endings of those that hold it; see `encoding`
    mark: str = ""  # the decimal mark, if it is stored as numbers
    outline: list[Any] | None = None  # of those numbers
    span: list[str] | None = None  # see `Batch.span`


@dataclass
class StoredBlock:
    """Describes one block, whose rows are a row group of a part."""

    first_line: int
    rows: int
    counts: dict[str, Any]  # the attributes of its batch, such as `read`
    rejected: int
    suspects: int
    names: list[str]  # see `Batch.names`
    totals: list[Any]  # the records of each form
    first_row_line: int = 0  # if its rows are consecutive lines
    has_line_texts: bool = False
    part: int = 0
    group: int = 0
    columns: dict[str, CachedColumn] | None = None  # None if it has no rows
    checksums: dict[str, int] | None = None  # by field


@dataclass
class StoredFile:
    """Describes a file's cached columns, as the facts of a partial.

    That partial's first part is the file's head, and its other parts are Parquet.
    """

    layout: str  # see `layout_of`
    head: list[Any]  # the fields of its `Head`, but for the data
    beside_the_head: list[Any]
    ids: dict[str, str]  # of the columns, by the names that a batch knows them by
    refused: list[str]  # the columns that gave an error, which only a scan can word
    left_out: list[str]  # the normalized names of all its columns that are not stored
    blocks: list[StoredBlock]
    footers: list[int]  # the checksum of each part's metadata
    notable: list[Any]
    dropped: list[Any]  # by skip_footer
    end: list[Any] | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"blocks": list(map(vars, self.blocks))}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "StoredFile":
        file = cls(**stored)
        file.blocks = [StoredBlock(**block) for block in stored["blocks"]]
        return file


def layout_of(parser: Parser) -> str:
    """Return how the parser cuts the file and where it starts, since a job can choose the header row."""
    return repr((parser.cutter, parser.offset, parser.first_line))


def needed_columns(dataset: Dataset, parser: Parser, needs: Needs) -> list[str]:
    """Return the columns that a scan will ask the file's batches for."""
    listed = (*parser.computed, *parser.columns)
    offered = set(map(normalize_name, (*listed, *parser.unlisted)))
    named = (*needs.columns, *needs.optional, *(listed if needs.all_columns else ()))
    if parser.rows_name_columns:  # later rows may name any but those that the path gives
        offered.update(map(normalize_name, (*needs.columns, *dataset.optional)))
    return [parser.locate(name) for name in named if normalize_name(name) in offered]
