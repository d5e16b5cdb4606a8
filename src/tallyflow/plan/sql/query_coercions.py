"""Coerces the operands of a whole query, which runs after rows can be rejected."""

from dataclasses import replace
from functools import reduce

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.coercions import COMPARED_PLACES, Coercions
from tallyflow.plan.sql.database import quoted_text
from tallyflow.plan.sql.flows import Change, ColumnSource
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.operands import Operand, compose, compose_once, constant
from tallyflow.plan.sql.sql_types import SqlType, wide_decimal
from tallyflow.plan.sql.text_readers import COUNT_EMPTIED, READ, READ_OR_FAIL
from tallyflow.values.cells import Notation
from tallyflow.values.types import ColumnType

Origins = frozenset[ColumnSource]


class QueryCoercions(Coercions):
    """Reads text as values in the Finish, where a cell that does not fit stops the query."""

    def __init__(self, zone: str, counter: str) -> None:
        """Under the name `counter`, try_cast counts the cells that it empties."""
        super().__init__(Notation(), zone)
        self.counter = counter
        self.text_joins: set[tuple[Origins, Origins]] = set()
        self.united_as_text: set[ColumnSource] = set()  # with a column that is offered as text

    def read(self, text: Operand, target: SqlType, most_places: int | None = None) -> Operand:
        if any(guard.node == tree.build("false") for guard in text.guards):  # it is within TRY
            return self._spelt(READ, text, target, most_places).cast(target)
        return replace(
            self._spelt(READ_OR_FAIL, text, target, most_places).cast(target), may_fail=True
        )

    def try_read(self, text: Operand, target: SqlType) -> Operand:
        return self.try_cast(self._spelt(READ, text, target, None), target)

    def try_cast(self, operand: Operand, target: SqlType) -> Operand:
        result = f"try_cast(x as {target.name})"
        names = (self.counter, operand.label or "a value")
        counter, label = (constant(tree.text(name)) for name in names)
        note = f"{COUNT_EMPTIED}(counter, label, x is not null and {result} is null)"
        template = f"case when {note} then null else {result} end"
        return compose_once(template, x=operand, counter=counter, label=label)

    def note_text_join(self, text: Operand, value: Operand) -> None:
        self.text_joins.add((text.flow.origins, value.flow.origins))

    def needs_check_by_row(self, text: Operand, number: Operand) -> bool:
        """Tell whether a comparison of text with numbers must be checked for near misses row by row.

        Two plain columns need no such check, since the Finish looks through their cells beforehand.
        """
        if not (text.is_text and number.type.is_number):
            return False
        if any(origin.type().declared for origin in text.flow.origins):
            return not number.flow.is_column
        return not (
            number.flow.is_column and text.flow.origins and text.flow.change < Change.EDITED
        )

    def number_in(self, text: Operand) -> Operand:
        """Return the number that some text is, or NULL."""
        target = wide_decimal(COMPARED_PLACES)
        return compose(f"try_cast(x as {target.name})", x=self._spelt(READ, text, target, None))

    def unless_near_miss(self, text: Operand, as_written: Operand, as_number: Operand) -> Operand:
        """Return the test `as_written`, made to stop the query where only `as_number` holds."""
        if any(origin.type().declared for origin in text.flow.origins):
            return as_written
        lead = quoted_text(f"{text.label or 'a value'} '")
        problem = quoted_text(
            "' matches as a number, but not as it is written. Cast both sides to numbers, or to text."
        )
        template = f"case when a then true when b then error({lead} || x || {problem}) else a end"
        return compose(template, a=as_written, b=as_number, x=text)

    def restored(self, text: Operand) -> Operand:
        """Return the values of a typed column that its table offers as text."""
        origins = text.flow.origins
        column_type = reduce(ColumnType.join, (origin.type() for origin in origins))
        target = SqlType(column_type.sql)
        if target.is_text or len({origin.notation for origin in origins}) > 1:
            return text
        if column_type.is_nested:
            value = compose(read_json_sql("x", column_type), x=text)
        elif column_type.kind == "boolean" or (column_type.kind == "float" and column_type.plain):
            value = compose(f"try_cast(x as {target.name})", x=text)  # which reads inf too
        else:
            value = self._spelt(READ, text, target, None).cast(target)
        return replace(text, node=value.node, typing=target, written=text.node)

    def _spelt(
        self, reader: str, text: Operand, target: SqlType, most_places: int | None
    ) -> Operand:
        return compose(f"{reader}(x, y)", x=text, y=self.reading(text, target, most_places))
