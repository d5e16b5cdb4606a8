"""Tells from a cached block's least and greatest values that none of its rows can pass a `where`.

A block is passed over only if one of the same shape has been filtered already. That one has given
the columns' types, and has shown that the conditions do nothing to such rows but drop them.
"""

import re
from collections.abc import Hashable

from tallyflow.formats.batch import Batch, ColumnBounds
from tallyflow.plan.sql.ranges import Limit
from tallyflow.scan.columns import Ref
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.query import Stage
from tallyflow.scan.selection import Selection

SPANS_OF_KIND = {
    "integer": ("integers",),
    **dict.fromkeys(("number", "float"), ("integers", "numbers")),
    **dict.fromkeys(("date", "timestamp"), ("times",)),
}
MAY_BE_A_VALUE = re.compile(r"\W?\d")


class BlockSkipper:
    """Judges one file's blocks for the first `where` of one scan."""

    def __init__(self, stage: Stage, file: FileColumns, read_as_times: list[Ref]) -> None:
        self.stage, self.file = stage, file
        self.inputs = {ref for condition in stage.conditions for ref in condition.inputs}
        refs = sorted({*self.inputs, *stage.typed, *read_as_times})
        self.refs = [ref for ref in refs if ref.name not in file.constants]
        marks = file.columns.dataset.missing
        self.is_of_use = bool(self.inputs) and not (
            any(ref.is_added or ref.name in file.header.computed for ref in refs)
            or any(ref.name in file.constants for ref in self.inputs)
            or any(map(MAY_BE_A_VALUE.match, marks))
        )
        self.limits: dict[Hashable, list[Limit]] = {}  # by the shape of the blocks

    def rules_out(self, batch: Batch) -> bool:
        """Tell whether the block's bounds show that none of its rows can pass."""
        limits = self.limits.get(self._shape(batch), ()) if self.limits else ()
        return any(_excludes(limit, self._span(batch, limit.column)) for limit in limits)

    def learn(self, rows: Selection) -> None:
        """Take note of a block to which the conditions have just been applied."""
        batch = rows.batch
        if not (self.is_of_use and batch.has_spans) or (shape := self._shape(batch)) in self.limits:
            return
        of_conditions = [condition.limits_on(rows) for condition in self.stage.conditions]
        limits = [limit for own in of_conditions for limit in own or ()]
        is_harmless = (
            None not in of_conditions
            and all(self._is_plain(batch, ref) for ref in self.refs)
            and all(_is_of_kind(limit, self._span(batch, limit.column)) for limit in limits)
        )
        self.limits[shape] = limits if is_harmless else []

    def _span(self, batch: Batch, column: str | Ref) -> ColumnBounds | None:
        ref = column if isinstance(column, Ref) else self.file.columns.ref(column)
        return batch.span(self.file.locate(ref.name))

    def _shape(self, batch: Batch) -> Hashable:
        return tuple((span := self._span(batch, ref)) and span[:2] for ref in self.refs)

    def _is_plain(self, batch: Batch, ref: Ref) -> bool:
        """Tell whether blocks of this shape can neither change the column's type, nor have rejects in it."""
        file, span = self.file, self._span(batch, ref)
        kind = "timestamp" if ref.is_time else file.columns.declared_kind(ref)
        if span and span.kind != "strings":
            is_read_as_iso = file.notation(ref).patterns[:1] in ((), ("iso",))
            return is_read_as_iso and (
                kind in (None, "text") or span.kind in SPANS_OF_KIND.get(kind or "", ())
            )
        if kind not in (None, "text") or (ref in self.inputs and file.columns.missing):
            return False
        so_far = file.types.so_far(ref.key + self.stage.name)
        is_text = so_far.kind == "text" and bool(span or not file.header.rows_name_columns)
        return is_text or ref not in self.stage.typed


def _is_of_kind(limit: Limit, span: ColumnBounds | None) -> bool:
    return bool(span and span.kind in (("times",) if limit.is_date else ("integers", "numbers")))


def _excludes(limit: Limit, span: ColumnBounds | None) -> bool:
    assert span
    nearest = span.greatest if limit.is_lower else span.least
    if nearest == limit.value:
        return limit.is_strict
    return (nearest < limit.value) == limit.is_lower
