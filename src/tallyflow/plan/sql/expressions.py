"""Rewrites an expression, from its leaves up, so that each operand is read as its use calls for.

left(zip, 1)   gets zip as it is written, though it is a column of numbers
amount * 2     reads the numbers in amount, though a stray value has made it text
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tallyflow.errors import TallyError
from tallyflow.plan.sql import arithmetic, durations, flows, functions, nanoseconds, tree
from tallyflow.plan.sql.coercions import Coercions, with_all_places
from tallyflow.plan.sql.comparisons import compared, unified
from tallyflow.plan.sql.flows import Change
from tallyflow.plan.sql.operands import (
    Call,
    Operand,
    assembled,
    carrying,
    compose,
    compose_once,
    constant,
    with_operands,
)
from tallyflow.plan.sql.quantiles import INTERPOLATING, exact_list_quantile, exact_quantile
from tallyflow.plan.sql.row_expression import require_known_function
from tallyflow.plan.sql.sql_types import BIGINT, INTERVAL, SqlType, lossless_type, type_of
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import Side

# These give equal values whether a number is an integer or a decimal, with any count of places.
BLIND_TO_PLACES = frozenset(
    """+ - * / % abs sign round floor ceil ceiling trunc power pow ** ^ sqrt cbrt exp ln log log2
    log10 least greatest nullif sum avg mean min max count count_if bool_and bool_or""".split()
)
JOINING_TEXT = ("string_agg", "listagg", "group_concat")
SHORT_DIRECTIVES = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}


class ExpressionRewriter(ABC):
    """Rewrites expressions to be typed and exact. A subclass resolves names, stars and subqueries."""

    def __init__(self, coercions: Coercions, composes_accents: bool) -> None:
        self.coercions, self.composes_accents = coercions, composes_accents
        self.guards: tuple[Operand, ...] = ()  # what must hold for the node in hand to be evaluated
        self.parameters: frozenset[str] = frozenset()  # of the lambdas around it
        self.in_pivot = False

    @abstractmethod
    def leaf(self, node: Node) -> Operand:
        """Return the operand for a name, a star or a subquery."""

    def behind(self, guards: list[Operand], operand: Operand) -> Operand:
        """Return the operand so that it can fail only on rows for which all `guards` hold."""
        return operand

    def rewrite(self, node: Node) -> Operand:
        operand = self._rewritten(node)
        return replace(operand, guards=self.guards) if self.guards else operand

    def _rewritten(self, node: Node) -> Operand:
        rewrite = {
            "CONSTANT": self._constant,
            "FUNCTION": self._function,
            "WINDOW": self._function,
            "CASE": self._case,
            "CONJUNCTION": self._conjunction,
            "LAMBDA": self._lambda,
            "CAST": self._cast,
            "COMPARISON": self._comparison,
            "BETWEEN": self._between,
            "OPERATOR": self._operator,
            "COLLATE": self._collate,
        }
        return rewrite.get(node["class"], self.leaf)(node)

    def _constant(self, node: Node) -> Operand:
        if self.composes_accents and (text := tree.string_of(node)):
            return constant(tree.text(unicodedata.normalize("NFC", text)))
        return constant(node | {"alias": ""})

    def _collate(self, node: Node) -> Operand:
        text = self.coercions.as_text(self.rewrite(node["child"]))
        collated = with_operands(node, {id(node["child"]): text})
        return carrying(collated, text.flow.changed(Change.KEPT))

    # Nodes that evaluate only some of their operands.

    @contextmanager
    def _guarded(self, *guards: Operand) -> Iterator[None]:
        outer, self.guards = self.guards, (*self.guards, *guards)
        yield
        self.guards = outer

    def _case(self, node: Node) -> Operand:
        conditions, results, passed = [], [], list[Operand]()
        for check in node["case_checks"]:
            with self._guarded(*passed):
                conditions.append(condition := self.rewrite(check["when_expr"]))
            with self._guarded(*passed, condition):
                results.append(self.rewrite(check["then_expr"]))
            passed.append(compose("x is distinct from true", x=condition))
        with self._guarded(*passed):
            results = unified(self.coercions, [*results, self.rewrite(node["else_expr"])])

        def make(nodes: list[Node]) -> Node:
            pairs = zip(nodes[: len(conditions)], nodes[len(conditions) :], strict=False)
            checks = [{"when_expr": when, "then_expr": then} for when, then in pairs]
            return node | {"case_checks": checks, "else_expr": nodes[-1]}

        flow = flows.carried("coalesce", [result.flow for result in results])
        return carrying(assembled([*conditions, *results], make), flow)

    def _conjunction(self, node: Node) -> Operand:
        decided = "false" if node["type"] == "CONJUNCTION_AND" else "true"
        operands, undecided = [], list[Operand]()
        for child in node["children"]:
            with self._guarded(*undecided):
                operand = self.rewrite(child)
            # An equality may be what a join hashes, and must stay one.
            is_equality = child["type"] == "COMPARE_EQUAL" and not any(
                side["class"] == "CONSTANT" for side in tree.children(child)
            )
            operands.append(operand if is_equality else self.behind(undecided, operand))
            undecided.append(compose(f"x is distinct from {decided}", x=operand))
        return assembled(operands, lambda nodes: node | {"children": nodes})

    def _lambda(self, node: Node) -> Operand:
        if not (bound := tree.lambda_parameters(node)):  # it is a path into JSON
            text = self.coercions.as_text(self.rewrite(node["lhs"]))
            return with_operands(node, {id(node["lhs"]): text})
        outer, self.parameters = self.parameters, self.parameters | bound
        body, self.parameters = self.rewrite(node["expr"]), outer
        return with_operands(node, {id(node["expr"]): body})

    # Functions.

    def _function(self, node: Node) -> Operand:
        require_known_function(node)
        call = self._call(node)
        name, operands = call.name, call.arguments
        if name == "nullif" and len(operands) == 2:
            return self._nullif(*operands)
        if name in JOINING_TEXT and node["distinct"] and node.get("order_bys", {}).get("orders"):
            # DuckDB wants the order's keys among the arguments, so they become text afterwards.
            separator = operands[1] if operands[1:] else constant(tree.text(","))
            values = call.of(operands[0], name="list")
            return compose("list_aggr(x, 'string_agg', y)", x=values, y=separator)
        if name == "sum" and len(operands) == 1 and operands[0].type.is_clock:
            return durations.total(call)
        operands = self._coerced(call)
        if name in functions.ORDERING:
            places, side = functions.ORDERING[name]
            self.coercions.require_true_order(side, *operands[places])
        if name in functions.ORDERING_ITEMS and operands:
            flows.require_no_hidden_numbers(flows.picked(operands[0].flow, ""))
        self._note_uses_of_places(name, operands)
        call = replace(call, arguments=operands)
        if name in INTERPOLATING and operands:
            result = exact_quantile(call, self.in_pivot or node["class"] == "WINDOW")
        else:
            result = exact_list_quantile(call) or arithmetic.exact(call)
        if name in flows.PICKING and operands:
            return replace(result, flow=flows.picked(operands[0].flow, operands[-1].string or ""))
        return carrying(result, flows.carried(name, [operand.flow for operand in operands]))

    def _call(self, node: Node) -> Call:
        arguments = tree.arguments(node)
        others = tree.children(node | {"arguments": []})
        keys = [id(key) for key in node.get("partitions", ()) if tree.is_column(key)]
        # A bare key of a partition is taken as one of GROUP BY is, and its type does not matter.
        clauses = {
            id(child): Operand(child, BIGINT) if id(child) in keys else self.rewrite(child)
            for child in others
        }
        orders = node.get("order_bys", {}).get("orders", ())
        for order in [*orders, *node.get("orders", ()), *node.get("arg_orders", ())]:
            side: Side = "above" if order["type"] == "DESCENDING" else "below"
            self.coercions.require_true_order(side, clauses[id(order["expression"])])
        condition = node.get("filter") or node.get("filter_expr")
        guards = [clauses[id(condition)]] if condition else []
        with self._guarded(*guards):
            return Call(node, list(map(self.rewrite, arguments)), clauses)

    def _coerced(self, call: Call) -> list[Operand]:
        name, operands = call.name, call.arguments
        if name in arithmetic.OPERATORS:
            return self._for_arithmetic(name, operands)
        operands = [self._for_parameter(call.node, *placed) for placed in enumerate(operands)]
        if name in ("least", "greatest"):
            return unified(self.coercions, operands)
        if name == "list_value":
            return with_all_places(operands)
        if name in ("strptime", "try_strptime", "strftime"):
            return list(map(_with_long_directives, operands))
        if condition := call.node.get("filter") or call.node.get("filter_expr"):
            return [self.behind([call.clauses[id(condition)]], operand) for operand in operands]
        return operands

    def _note_uses_of_places(self, name: str, operands: list[Operand]) -> None:
        adds_days = name in "+-" and any(operand.type.is_time for operand in operands)
        is_blind = name in BLIND_TO_PLACES and not adds_days
        for operand in operands[1:] if name == "round" else () if is_blind else operands:
            self.coercions.note_use_of_places(operand)

    def _for_parameter(self, function: Node, place: int, operand: Operand) -> Operand:
        wanted = functions.wants(function, place)
        if wanted == "text or list":
            return self._as_text_or_list(operand, f"{tree.function_name(function)}()")
        if wanted == "text":
            return self.coercions.as_text(operand)
        if wanted == "time" and tree.function_name(function) not in nanoseconds.TAKING_NANOS:
            return nanoseconds.in_micros(self.coercions.as_time(operand))
        if wanted == "time":
            return self.coercions.as_time(operand)
        if wanted not in ("number", "integer"):
            return operand
        operand = self.coercions.as_number(operand)
        # A column of whole numbers is wider than some functions take.
        is_wider = operand.number is None and operand.type.name in ("BIGINT", "HUGEINT")
        return operand.cast(SqlType("INTEGER")) if wanted == "integer" and is_wider else operand

    def _as_text_or_list(self, operand: Operand, use: str) -> Operand:
        """Return a nested operand as it is, and any other as text. Refuse a column that mixes both."""
        if operand.type.is_nested:
            return operand
        for origin in operand.flow.origins:
            is_as_written = (
                isinstance(origin, flows.NestedPart) or operand.flow.change < Change.EDITED
            )
            if is_as_written and origin.type().is_mixed:
                raise TallyError(
                    f"{origin.name} has lists or objects beside other values, so {use} would work on "
                    f"its JSON text. Use JSON functions on the lists, as in case when {origin.name} "
                    f"like '[%' then json_array_length({origin.name}) end; or to mean the text, "
                    f"write cast({origin.name} as varchar)."
                )
        return self.coercions.as_text(operand)

    def _for_arithmetic(self, name: str, operands: list[Operand]) -> list[Operand]:
        operands = durations.for_arithmetic(name, list(map(nanoseconds.in_micros, operands)))
        types = [operand.type for operand in operands]
        subtracts_a_time = name == "-" and types[0].is_time and operands[-1].is_text
        subtracts_from_a_time = name == "-" and types[-1].is_time
        if subtracts_a_time or subtracts_from_a_time or (name in "+-" and INTERVAL in types):
            return list(map(self.coercions.as_time, operands))
        return list(map(self.coercions.as_number, operands))

    def _nullif(self, value: Operand, other: Operand) -> Operand:
        """Return `nullif`, whose result keeps the value's type, whatever type it is compared in."""
        left, right = compared(self.coercions, value, other, "COMPARE_EQUAL")
        if left is value:
            result = compose_once("case when x = y then null else x end", x=value, y=right)
        else:
            result = compose("case when a = b then null else x end", a=left, b=right, x=value)
        return carrying(result, flows.carried("nullif", [value.flow]))

    # Casts and comparisons.

    def _cast(self, node: Node) -> Operand:
        operand = self.rewrite(node["child"])
        if functions.is_cast_to_text(node):
            # The empty text shows the bound plan that this is meant as text, and ordered as such.
            return compose("x::varchar || ''", x=self.coercions.as_text(operand))
        target = type_of(node | {"child": tree.build("null"), "alias": ""})
        is_counted = node["try_cast"] and not operand.is_constant and bool(target.name)
        if is_counted and target.is_whole and target.width < BIGINT.width:
            target = BIGINT  # or a good number would be lost for being large
        if operand.is_text and (target.is_number or target.is_time):
            read = self.coercions.try_read if node["try_cast"] else self.coercions.read
            return read(operand, target)
        operand = operand if target.in_nanos else nanoseconds.in_micros(operand)
        operand = durations.as_duration(operand) if target == INTERVAL else operand
        operand = arithmetic.before_cast(operand, target)
        if is_counted:
            return self.coercions.try_cast(operand, target)
        return with_operands(node, {id(node["child"]): operand})

    def _comparison(self, node: Node) -> Operand:
        return self.comparison(node, self.rewrite(node["left"]), self.rewrite(node["right"]))

    def comparison(self, node: Node, *sides: Operand) -> Operand:
        return assembled(
            compared(self.coercions, sides[0], sides[1], node["type"]),
            lambda nodes: node | {"left": nodes[0], "right": nodes[1]},
        )

    def _between(self, node: Node) -> Operand:
        value, lower, upper = (self.rewrite(node[key]) for key in ("input", "lower", "upper"))
        low, lower = compared(self.coercions, value, lower, "COMPARE_GREATERTHANOREQUALTO")
        high, upper = compared(self.coercions, value, upper, "COMPARE_LESSTHANOREQUALTO")
        if low is high and not lossless_type([low.type, lower.type, upper.type]):
            return compose("x between a and b", x=low, a=lower, b=upper)
        return compose("a >= b and c <= d", a=low, b=lower, c=high, d=upper)

    def _operator(self, node: Node) -> Operand:
        kind = node["type"]
        if kind in ("GROUPING_FUNCTION", "OPERATOR_UNPACK"):  # which take bare keys and stars
            return self.leaf(node)
        guards = [constant(tree.build("false"))] if kind == "OPERATOR_TRY" else []
        with self._guarded(*guards):
            operands = list(map(self.rewrite, node["children"]))
        if kind in ("COMPARE_IN", "COMPARE_NOT_IN"):
            return self._in(node, *operands)
        if kind == "OPERATOR_COALESCE":
            operands = unified(self.coercions, operands)
        elif kind == "ARRAY_CONSTRUCTOR":
            operands = with_all_places(operands)
        elif kind in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
            operands[0] = self._as_text_or_list(operands[0], "a subscript")
        result = assembled(operands, lambda nodes: node | {"children": nodes})
        if kind in ("STRUCT_EXTRACT", "ARRAY_EXTRACT"):
            return replace(result, flow=flows.picked(operands[0].flow, operands[1].string or ""))
        if kind != "OPERATOR_COALESCE":
            return result
        return carrying(result, flows.carried("coalesce", [operand.flow for operand in operands]))

    def _in(self, node: Node, value: Operand, *items: Operand) -> Operand:
        """Return an IN as several tests, one for each type in which its items compare with the value."""
        lists: list[list[Operand]] = []
        for listed in items:
            wanted, item = compared(self.coercions, value, listed, "COMPARE_EQUAL")
            if alike := next((group for group in lists if group[0].node == wanted.node), None):
                alike.append(item)
            else:
                lists.append([wanted, item])
        tests = [
            assembled(with_all_places(group), lambda nodes: node | {"children": nodes})
            for group in lists
        ]
        joiner = "or" if node["type"] == "COMPARE_IN" else "and"
        return assembled(tests, lambda nodes: tree.conjunction(nodes, joiner))


def _with_long_directives(operand: Operand) -> Operand:
    """Return a pattern without the abbreviations of C's strftime that DuckDB lacks."""
    if operand.string is None:
        return operand
    pattern = re.sub("%.", lambda short: SHORT_DIRECTIVES.get(short[0], short[0]), operand.string)
    return constant(tree.text(pattern))
