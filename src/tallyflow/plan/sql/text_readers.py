"""Gives DuckDB functions by which a query reads text as the reader reads cells."""

from __future__ import annotations

import json
import threading
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NamedTuple

from tallyflow.errors import TallyError, shorten

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

    from tallyflow.kernels.codes import Mask
    from tallyflow.kernels.text import Text
    from tallyflow.values.cells import Cells, Notation

# Each takes text and a `TextCoercion` as JSON, and gives SQL's spelling of the value, or NULL for a mark
# such as NA. For any other text the first gives UNFIT, and the second stops the query.
READ, READ_OR_FAIL = "tallyflow_read", "tallyflow_read_or_fail"
UNFIT = "?"
# This takes the name of a counter, a label and a condition. It counts the rows of which that holds.
COUNT_EMPTIED = "tallyflow_emptied"
counters = defaultdict[str, Counter[str]](Counter)
_lock = threading.Lock()


class TextCoercion(NamedTuple):
    """Says how some text is to be read."""

    label: str
    notation: Notation
    wanted: str  # number, clock, instant or duration
    zone: str
    most_places: int | None  # that the type holds to which the number is then cast
    in_nanos: bool = False

    @property
    def problem(self) -> str:
        return "is not a number" if self.wanted == "number" else "is not a date or a time"


def register_text_readers(database: DuckDBPyConnection) -> None:
    texts = ["VARCHAR", "VARCHAR"]
    # With side effects, DuckDB keeps a function behind the conditions that stand before it.
    for name, function, parameters, result, has_effects in (
        (READ, _read, texts, "VARCHAR", False),
        (READ_OR_FAIL, _read_or_fail, texts, "VARCHAR", True),
        (COUNT_EMPTIED, _count_emptied, [*texts, "BOOLEAN"], "BOOLEAN", False),
    ):
        settings = {"type": "arrow", "null_handling": "special", "side_effects": has_effects}
        database.create_function(name, function, parameters, result, **settings)  # type: ignore[call-overload]


def _count_emptied(counter, label, emptied):  # type: ignore[no-untyped-def]
    if count := sum(chunk.true_count for chunk in emptied.chunks):
        with _lock:
            counters[counter[0].as_py()][label[0].as_py()] += count
    return emptied


def _read(text, about):  # type: ignore[no-untyped-def]  # DuckDB would evaluate annotations
    _, spelt, unfit = _spelt(text, about)
    if unfit is not None:
        rows = unfit.nonzero()[0]
        spelt = spelt.replaced(rows, spelt.repeated(UNFIT, len(rows)))
    return spelt.to_arrow(empty_as_null=True)


def _read_or_fail(text, about):  # type: ignore[no-untyped-def]
    reading, spelt, unfit = _spelt(text, about)
    if unfit is not None and unfit.any():
        cell = shorten(text[int(unfit.argmax())].as_py(), 40)
        cure = "List it in the dataset's `missing`"
        if reading.wanted != "number":
            cure = "Give its pattern in the dataset's `types`"
        raise TallyError(f"{reading.label} {cell!r} {reading.problem}. {cure}, or use try_cast.")
    return spelt.to_arrow(empty_as_null=True)


def _spelt(text: pa.ChunkedArray, about: pa.ChunkedArray) -> tuple[TextCoercion, Text, Mask | None]:
    """Return the reading, the values as SQL spells them, and which cells do not fit."""
    from tallyflow.kernels.text import Text
    from tallyflow.values.arrow_columns import as_text
    from tallyflow.values.cells import Cells, Notation
    from tallyflow.values.typed_arrays import typed_array
    from tallyflow.values.types import ColumnType, Kind

    label, (*marks, patterns), *rest = json.loads(about[0].as_py())
    reading = TextCoercion(label, Notation(*marks)._replace(patterns=tuple(patterns)), *rest)
    cells = Cells.of(Text.from_arrow(text.combine_chunks()), label, reading.notation)
    if reading.wanted == "number":
        return reading, _spelt_numbers(cells, reading), cells.numbers()[1]
    if reading.wanted == "duration":
        durations = typed_array(cells, ColumnType("duration"), reading.zone)
        return reading, as_text(durations), cells.clocks().bad
    kind: Kind = "timestamp" if reading.wanted == "clock" else "timestamptz"
    times = typed_array(cells, ColumnType(kind, has_nanos=reading.in_nanos), reading.zone)
    return reading, Text.from_arrow(times.cast("string")), cells.times().bad


def _spelt_numbers(cells: Cells, reading: TextCoercion) -> Text:
    from tallyflow.kernels.codes import TOO_LONG
    from tallyflow.kernels.text import Text

    column, unfit = cells.numbers()
    if cells.reader.doubt:
        raise TallyError(cells.reader.doubt)
    numbers = column.numbers
    if reading.most_places is not None and numbers.places.max(initial=0) > reading.most_places:
        raise TallyError(
            f"a value has more decimal places than {reading.label}. "
            "Cast the text, as in cast(x as decimal(18, 6))."
        )
    if unfit is None and cells.reader.mark == ".":
        return cells.text()
    spelt = ["" if number is None else f"{number:f}" for number in numbers.decimals()]
    for row in (numbers.places == TOO_LONG).nonzero()[0].tolist():
        spelt[row] = column.too_long[numbers.lows[row]]
    return Text.of(spelt)
