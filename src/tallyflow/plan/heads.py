"""Describes what the first rows of a dataset tell the planner: the names of its columns."""

from typing import NamedTuple, Protocol


class DatasetHead(NamedTuple):
    """Lists a dataset's columns as its first file spells them."""

    columns: list[str]  # as `*` gives them
    unlisted: list[str]  # further ones that can be named, such as `file`
    is_open: bool  # any later row may bring another column
    ambiguous: dict[str, str]  # why a query may not use a name, by its normalized form


class DatasetHeads(Protocol):
    """Gives the head of a dataset by its name, from its first file or from all its files."""

    def __call__(self, dataset: str, of_all_files: bool = False) -> DatasetHead: ...
