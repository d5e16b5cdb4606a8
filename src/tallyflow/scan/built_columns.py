"""Holds what has been built of a block's columns, for the rows that are still wanted."""

from typing import Any

from tallyflow.kernels.codes import Integers

Key = tuple[str, Any]  # what it is, and of which column


class BuiltColumns:
    """A column loses the dropped rows only when it is next asked for, which many never are."""

    def __init__(self) -> None:
        self._columns: dict[
            Key, tuple[Any, int]
        ] = {}  # each with the count of choices that it has seen
        self._choices: list[Integers] = []

    def keep(self, rows: Integers) -> None:
        self._choices.append(rows)

    def __contains__(self, key: Key) -> bool:
        return key in self._columns

    def __setitem__(self, key: Key, column: Any) -> None:
        self._columns[key] = column, len(self._choices)

    def __getitem__(self, key: Key) -> Any:
        column, seen = self._columns[key]
        if seen < len(self._choices):
            rows = self._choices[-1]
            for earlier in reversed(self._choices[seen:-1]):
                rows = earlier.take(rows)
            self[key] = column = column[rows]
        return column
