"""Settles a dataset's types, and tells which partials were made with a wrong guess at them."""

from collections.abc import Iterable
from typing import Any, Literal

from tallyflow.store.partials import ColumnNotes
from tallyflow.values.types import ColumnType

# What a scan may need to know of a type. More decimal places change only the answer to `sql`.
TypeQuestion = Literal["family", "sql"]
Types = dict[str, ColumnType]


def answer(column_type: ColumnType, question: TypeQuestion) -> str:
    """Return a type's family or its SQL name, whichever a scan has asked for."""
    return column_type.family if question == "family" else column_type.sql


def settled_types(notes: Iterable[ColumnNotes]) -> Types:
    """Return the type of each column over all the files."""
    types: Types = {}
    last: dict[str, Any] = {}
    for file_notes in notes:
        for key, stored in file_notes.types.items():
            if stored != last.get(key):  # most files repeat the one before
                own, last[key] = ColumnType.from_json(stored).of_a_whole_file(), stored
                types[key] = types[key].join(own) if key in types else own
    return types


def joined_types(one: Types, other: Types) -> Types:
    """Return for each column the type that fits its values in both `one` and `other`."""
    return one | {key: one[key].join(new) if key in one else new for key, new in other.items()}


def still_holds(notes: ColumnNotes, types: Types) -> bool:
    """Tell whether a partial would be the same if it were made with these types."""
    return not notes.abandoned and all(
        answer(types.get(key, ColumnType()), question) == given
        for key, question, given in notes.assumed
    )
