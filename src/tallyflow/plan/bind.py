"""Types a query over typed tables: DuckDB binds it, and each operand is then read as its use calls for.

An operand's type may hang on how another is read. So the query is bound and rewritten in turns, from
its tables outwards, until no answer changes.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tallyflow.errors import TallyError
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.bound_plan import BindError, BoundPlan, Sighting, stand_in, stand_in_table
from tallyflow.plan.sql.coercions import TextOrder
from tallyflow.plan.sql.flows import ColumnSource, require_no_hidden_numbers
from tallyflow.plan.sql.query_coercions import Origins, QueryCoercions
from tallyflow.plan.sql.query_rewriter import Marked, QueryRewriter, Sightings
from tallyflow.plan.sql.sql_types import VARCHAR, SqlType, lossless_type
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import DIGITS, TEMPORAL

MOST_TURNS = 1000


class TableColumn(ColumnSource):
    """Stands for a column that its table can offer either typed or as the text of its cells."""

    sql_type: SqlType

    @abstractmethod
    def is_spelt_by_its_values(self) -> bool:
        """Tell whether a cast to text gives every cell as it is written."""


@dataclass(frozen=True)
class BoundQuery:
    """Holds a rewritten query, the forms that its columns need, and the uses of text to be checked."""

    query: Node
    as_text: frozenset[ColumnSource]  # the typed columns that their tables must offer as text
    widened: Mapping[ColumnSource, SqlType]  # those that they must offer with more places
    text_joins: set[tuple[Origins, Origins]]  # text, and the typed columns that it is compared with
    text_orders: set[TextOrder]


@dataclass
class Binder:
    """Binds and rewrites a query over typed tables, and chooses the form of each column."""

    tables: Mapping[str, Collection[TableColumn]]  # by their names in lower case
    zone: str
    composes_accents: bool
    counter: str = ""
    as_text: set[ColumnSource] = field(default_factory=set)
    widened: dict[ColumnSource, SqlType] = field(default_factory=dict)
    widened_items: dict[tuple[str, SqlType], SqlType] = field(default_factory=dict)  # by name

    def __post_init__(self) -> None:
        self.columns = [column for columns in self.tables.values() for column in columns]

    def note_text_use(self, origins: Collection[ColumnSource]) -> None:
        """Offer columns that flow together as text, unless one cast gives all their cells as written."""
        typed = [c for c in self.columns if c in origins and not c.sql_type.is_text]
        is_one_type = len({column.sql_type for column in typed}) == 1
        if not (is_one_type and all(column.is_spelt_by_its_values() for column in typed)):
            self.as_text.update(typed)

    def bind(self, query: Node) -> BoundQuery:
        """Return the query typed and exact. It is bound and rewritten until nothing changes."""
        sightings: dict[int, Sightings] = {}
        for _ in range(MOST_TURNS):
            forms = self._forms(), len(self.widened_items)
            try:
                rewriter, plan = self._probe(query, sightings, disarms=False)
            except BindError:  # an operand of unknown type may be one that must be coerced
                rewriter, plan = self._probe(query, sightings, disarms=True)
            self._choose_forms(rewriter.coercions, plan)
            settled = _settled(rewriter.marked, plan, sightings)
            if (self._forms(), len(self.widened_items)) != forms:
                sightings = {}
            elif settled != sightings:
                sightings = settled
            else:
                return self._bound(query, sightings, plan)
        raise TallyError("the types of its columns did not settle.")

    def _probe(
        self, query: Node, sightings: dict[int, Sightings], disarms: bool
    ) -> tuple[QueryRewriter, BoundPlan[ColumnSource]]:
        rewriter = self._rewriter(sightings)
        rewriter.leaves_marks, rewriter.disarms = True, disarms
        probe = tree.with_tables(rewriter.query(query), self._stand_in)
        return rewriter, BoundPlan[ColumnSource](probe, self.columns)

    def _rewriter(self, sightings: dict[int, Sightings]) -> QueryRewriter:
        coercions = QueryCoercions(self.zone, self.counter)
        forms = self.as_text, self.widened_items
        return QueryRewriter(coercions, self.composes_accents, sightings, *forms)

    def _forms(self) -> dict[ColumnSource, SqlType]:
        """Return the type in which each column is offered."""
        own: dict[ColumnSource, SqlType] = {column: column.sql_type for column in self.columns}
        return own | self.widened | dict.fromkeys(self.as_text, VARCHAR)

    def _stand_in(self, table: Node) -> Node:
        numbers = {column: number for number, column in enumerate(self.columns)}
        forms = self._forms()
        own = self.tables[table["table_name"].lower()]
        return stand_in_table(table, {c.name: stand_in(numbers[c], forms[c]) for c in own})

    def _choose_forms(self, coercions: QueryCoercions, plan: BoundPlan[ColumnSource]) -> None:
        for origins in coercions.text_uses:
            self.note_text_use(origins)
        self.as_text |= coercions.united_as_text
        for sides in plan.bare_joins:
            _require_no_cast_of_text(*sides)
        for sides in plan.full_joins:
            self._widen(*sides)
        for text, other in self._bare_text_joins(plan):
            is_time = any(origin.type().kind in TEMPORAL for origin in other)
            if not is_time or not text.isdisjoint(self.as_text):
                self.as_text.update(c for c in self.columns if c in other and c.sql_type.is_scalar)

    def _widen(self, *sides: Sighting[ColumnSource]) -> None:
        """Keep the one column of a full join from rounding the values of a side."""
        if any(side.flow.is_pending for side in sides):
            return
        common = lossless_type([side.type for side in sides])
        for side in sides:
            if common and side.type.width - side.type.places + common.places > DIGITS:
                if side.flow.is_column:
                    self.widened |= dict.fromkeys(side.flow.origins, common)
                elif (item := (side.name.lower(), side.type)) not in self.widened_items:
                    self.widened_items[item] = common
                else:
                    raise TallyError(
                        f"USING would round a value. Cast both sides to {common.name}."
                    )

    def _bare_text_joins(self, plan: BoundPlan[ColumnSource]) -> set[tuple[Origins, Origins]]:
        """Return the origins of both sides of each USING that compares text with typed columns."""
        sides = (pair for one, other in plan.bare_joins for pair in ((one, other), (other, one)))
        return {
            (text.flow.origins, other.flow.origins)
            for text, other in sides
            if text.type.is_text and other.flow.is_column and text.flow != other.flow
            if not (text.flow.is_pending or any(o.type().is_text for o in other.flow.origins))
        }

    def _bound(
        self, query: Node, sightings: dict[int, Sightings], plan: BoundPlan[ColumnSource]
    ) -> BoundQuery:
        rewriter = self._rewriter(sightings)
        rewritten = rewriter.query(query)
        joins = rewriter.coercions.text_joins | self._bare_text_joins(plan)
        for key, _ in plan.orders:
            require_no_hidden_numbers(key.flow)
        orders = {
            TextOrder(frozenset(columns), (), side)
            for key, side in plan.orders
            if key.type.is_text
            for columns in (key.flow.origins, *([origin] for origin in key.flow.origins))
        }
        orders |= rewriter.coercions.orders
        return BoundQuery(rewritten, frozenset(self.as_text), self.widened, joins, orders)


def _require_no_cast_of_text(*sides: Sighting[ColumnSource]) -> None:
    """Refuse USING between text and computed numbers, for which DuckDB would round the text."""
    for text, number in (sides, sides[::-1]):
        is_known = not (text.flow.is_pending or number.flow.is_pending)
        if is_known and text.type.is_text and number.type.is_number and not number.flow.is_column:
            raise TallyError(
                f"USING compares the text of {text.name} with numbers. Write ON instead."
            )


def _settled(
    marked: dict[int, Marked], plan: BoundPlan[ColumnSource], before: dict[int, Sightings]
) -> dict[int, Sightings]:
    """Return the sightings that hang on no operand of unknown type."""
    seen = {
        number: plan.marks.get(number) or _of_twin(mark, marked, plan)
        for number, mark in marked.items()
    }
    settled = before | {
        number: sightings
        for number, sightings in seen.items()
        if sightings and not any(sighting.flow.is_pending for sighting in sightings)
    }
    if settled != before:
        return settled
    # What the binder leaves out even now, such as an unused WITH clause, needs no type.
    return {number: sightings for number, sightings in seen.items() if not sightings} | settled


def _of_twin(mark: Marked, marked: dict[int, Marked], plan: BoundPlan[ColumnSource]) -> Sightings:
    """Return the sightings of an equal operand, for a mark that DuckDB merged with a key and dropped."""
    seen = [
        (n, twin.node) for n, twin in marked.items() if twin.query is mark.query and n in plan.marks
    ]
    name = mark.node.get("column_names", [""])[-1].lower()
    equal = [n for n, node in seen if node | {"alias": ""} == mark.node | {"alias": ""}]
    alike = [n for n, node in seen if name and node.get("column_names", [""])[-1].lower() == name]
    return next((plan.marks[number] for number in equal + alike), [])
