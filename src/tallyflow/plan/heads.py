"""What the first rows of a dataset tell the planner, for a query whose text alone leaves a doubt."""

from typing import NamedTuple, Protocol


class Head(NamedTuple):
    """Names are normalized."""

    columns: list[str]  # as `*` gives them
    unlisted: list[str]  # further ones that can be named, such as `file`
    numbers: list[str]  # those that hold short exact numbers
    is_open: bool  # any later row may bring another column


class Heads(Protocol):
    def __call__(self, dataset: str, of_all_files: bool = False) -> Head: ...
