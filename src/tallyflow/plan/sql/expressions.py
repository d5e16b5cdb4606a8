"""Rewrites an expression, from its leaves up, so that each operand is read as its use calls for.

left(zip, 1)           gets zip as it is written, though it is a column of numbers
amount * 2             reads the numbers in amount, though a stray value has made it text
code = other.number    compares text with numbers as they are written
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from tallyflow.config.moments import is_moment
from tallyflow.config.where import is_number
from tallyflow.plan.sql import arithmetic, functions, tree
from tallyflow.plan.sql.readings import Readings, is_text
from tallyflow.plan.sql.row_expression import require_known_function
from tallyflow.plan.sql.scope import SqlType, column_of, noted, type_of
from tallyflow.plan.sql.tree import Node, build
from tallyflow.plan.sql.united_types import with_all_places
from tallyflow.values.types import Side

# These give equal values whether a number is an integer or a decimal, with any count of places.
BLIND_TO_PLACES = frozenset(
    """+ - * / % abs sign round floor ceil ceiling trunc power pow ** ^ sqrt cbrt exp ln log log2
    log10 least greatest nullif sum avg mean min max count count_if bool_and bool_or""".split()
)
UNIFYING = ("least", "greatest", "nullif")
START_OF_A_DATE = re.compile(r"\d{4}(-\d\d?)?-?")
SHORT_DIRECTIVES = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}


class ExpressionRewriter(ABC):
    """A subclass says which column a name stands for, and what becomes of a subquery."""

    def __init__(self, readings: Readings) -> None:
        self.readings = readings
        self.guards: tuple[Node, ...] = ()  # what must hold for the node in hand to be evaluated
        self.parameters: frozenset[str] = frozenset()  # of the lambdas around it

    @abstractmethod
    def column(self, node: Node) -> Node:
        """Return the node with a note of the column or the type that it stands for."""

    @abstractmethod
    def subquery(self, node: Node) -> Node: ...

    def rewrite(self, node: Node) -> Node:
        rewritten = self._rewritten(node)
        return rewritten | {"alias": node["alias"], "_guards": self.guards}

    def _rewritten(self, node: Node) -> Node:
        kind = node["class"]
        if tree.is_column(node):
            return node if node["column_names"][0].lower() in self.parameters else self.column(node)
        if tree.function_name(node) == "if" and len(operands := tree.arguments(node)) == 3:
            parts = dict(zip("abc", operands, strict=True))
            return self._case(build("case when a then b else c end", **parts))
        if kind in ("FUNCTION", "WINDOW"):
            return self.function(node)
        special = {"CASE": self._case, "CONJUNCTION": self._conjunction, "LAMBDA": self._lambda}
        if kind in special:
            return special[kind](node)
        with self._guarded(*[build("false")] if node["type"] == "OPERATOR_TRY" else []):
            node = tree.with_children(node, self.rewrite)
        if kind == "SUBQUERY":
            return self.subquery(node)
        if kind == "COMPARISON":
            left, right = self.compared(node["left"], node["right"], node["type"])
            return node | {"left": left, "right": right}
        simple = {"CAST": self._cast, "BETWEEN": self._between, "OPERATOR": self._operator}
        return simple[kind](node) if kind in simple else node

    # Nodes that evaluate only some of their operands.

    @contextmanager
    def _guarded(self, *guards: Node) -> Iterator[None]:
        outer, self.guards = self.guards, (*self.guards, *guards)
        yield
        self.guards = outer

    def _case(self, node: Node) -> Node:
        conditions, results, passed = [], [], list[Node]()
        for check in node["case_checks"]:
            with self._guarded(*passed):
                conditions.append(condition := self.rewrite(check["when_expr"]))
            with self._guarded(*passed, condition):
                results.append(self.rewrite(check["then_expr"]))
            passed.append(build("x is distinct from true", x=condition))
        with self._guarded(*passed):
            *results, otherwise = self._unified([*results, self.rewrite(node["else_expr"])])
        checks = [
            {"when_expr": a, "then_expr": b} for a, b in zip(conditions, results, strict=True)
        ]
        return node | {"case_checks": checks, "else_expr": otherwise}

    def _conjunction(self, node: Node) -> Node:
        decided = "false" if node["type"] == "CONJUNCTION_AND" else "true"
        operands, undecided = [], list[Node]()
        for child in node["children"]:
            with self._guarded(*undecided):
                operands.append(self.rewrite(child))
            undecided.append(build(f"x is distinct from {decided}", x=operands[-1]))
        return node | {"children": operands}

    def _lambda(self, node: Node) -> Node:
        if not (bound := tree.lambda_parameters(node)):
            return node | {"lhs": self.readings.as_text(self.rewrite(node["lhs"]))}
        outer, self.parameters = self.parameters, self.parameters | bound
        body, self.parameters = self.rewrite(node["expr"]), outer
        return node | {"expr": body}

    # Functions.

    def function(self, node: Node) -> Node:
        name = tree.function_name(node)
        require_known_function(node)
        node = tree.with_children(node, self.rewrite)
        for order in [*node.get("orders", ()), *node.get("order_bys", {}).get("orders", ())]:
            self.require_true_order(order)
        operands = tree.arguments(node)
        if name in arithmetic.OPERATORS:
            operands = self._for_arithmetic(name, operands)
        else:
            operands = [self._for_parameter(node, n, each) for n, each in enumerate(operands)]
        if name in UNIFYING:
            operands = self._unified(operands)
        elif name == "list_value":
            operands = with_all_places(operands)
        if name in functions.ORDERING:
            places, side = functions.ORDERING[name]
            for each in operands[places]:
                self.readings.require_true_order(each, side)
        if name in ("strptime", "try_strptime", "strftime"):
            operands = list(map(_with_long_directives, operands))
        is_blind = name in BLIND_TO_PLACES
        for each in operands[1:] if name == "round" else () if is_blind else operands:
            self.readings.note_use_of_places(each)
        if name in "+-" and any(type_of(each).is_time for each in operands):
            for each in operands:  # only an integer is a count of days
                self.readings.note_use_of_places(each)
        return arithmetic.exact(tree.with_arguments(node, operands))

    def require_true_order(self, order: Node) -> None:
        side: Side = "above" if order["type"] == "DESCENDING" else "below"
        self.readings.require_true_order(order["expression"], side)

    def _for_parameter(self, function: Node, place: int, operand: Node) -> Node:
        wanted = functions.wants(function, place)
        if wanted == "text":
            return self.readings.as_text(operand)
        if wanted == "text or list":
            return self._as_text_or_list(operand)
        if wanted == "number":
            return self.readings.as_number(operand)
        if wanted == "integer":  # a column of whole numbers is wider than such a function takes
            operand = self.readings.as_number(operand)
            is_wider = tree.number_of(operand) is None and type_of(operand).name in (
                "BIGINT",
                "HUGEINT",
            )
            return tree.cast(operand, "integer") if is_wider else operand
        return self.readings.as_time(operand) if wanted == "time" else operand

    def _as_text_or_list(self, operand: Node) -> Node:
        return operand if type_of(operand).is_nested else self.readings.as_text(operand)

    def _for_arithmetic(self, name: str, operands: list[Node]) -> list[Node]:
        types = list(map(type_of, operands))
        is_timed = any(each.is_time or each.name == "INTERVAL" for each in types)
        if (name == "-" and is_timed and is_text(operands[-1])) or (
            name in "+-" and SqlType("INTERVAL") in types
        ):
            return list(map(self.readings.as_time, operands))
        return list(map(self.readings.as_number, operands))

    def _unified(self, operands: list[Node]) -> list[Node]:
        """Bring the possible results of one expression to one type."""
        literals = [text for each in operands if (text := tree.string_of(each)) is not None]
        types = [type_of(each) for each in operands if tree.string_of(each) is None]
        are_values = all(is_number(each) or is_moment(each) for each in literals)
        if any(map(functions.is_plain_text, operands)) or not (
            are_values or SqlType("BOOLEAN") in types
        ):
            return list(map(self.readings.as_text, operands))
        texts = [each for each in operands if is_text(each)]
        typed = [each for each in operands if type_of(each).is_scalar]
        if not (texts and typed):
            return with_all_places(operands)
        if any(map(column_of, typed)) or not all(map(column_of, texts)):
            return list(map(self.readings.as_text, operands))
        like = type_of(typed[0])
        if like.is_time:
            return [self.readings.as_time(each, like) for each in operands]
        if like.is_number:
            return with_all_places(list(map(self.readings.as_number, operands)))
        return operands

    # Casts and comparisons.

    def _cast(self, node: Node) -> Node:
        operand = node["child"]
        if functions.is_cast_to_text(node):
            return node | {"child": self.readings.as_text(operand)}
        if not is_text(operand):
            return self._counted(arithmetic.exact_cast(node))
        target = type_of(node)
        if node["try_cast"] and target.is_whole and target.width < SqlType("BIGINT").width:
            target = SqlType("BIGINT")  # or a good number would be lost for being large
        if not (target.is_number or target.is_time):
            return self._counted(node)
        reading = "number" if target.is_number else "time"
        return self.readings.cast(operand, target, reading, lenient=node["try_cast"])  # type: ignore[arg-type]

    def _counted(self, node: Node) -> Node:
        if not node["try_cast"] or node["child"]["class"] == "CONSTANT":
            return node
        if type_of(node).is_whole and type_of(node).width < SqlType("BIGINT").width:
            node = build("try_cast(x as bigint)", x=node["child"])
        lost = build("x is not null and y is null", x=node["child"], y=node)
        return noted(self.readings.count(node, node["child"], lost), type_of(node))

    def compared(self, left: Node, right: Node, relation: str) -> tuple[Node, Node]:
        """Return the two operands of a comparison as it should see them."""
        side = functions.ORDERING_COMPARISONS.get(relation)
        if tree.string_of(left) is not None and tree.string_of(right) is None:
            right, left = self._with_literal(right, left, side and _opposite(side))
            return left, right
        if tree.string_of(right) is not None:
            return self._with_literal(left, right, side)
        if is_text(left) and is_text(right):
            if side:
                self.readings.require_true_order(left, side)
                self.readings.require_true_order(right, _opposite(side))
            return left, right
        if is_text(left):
            return self._text_with_value(left, right, side)
        if is_text(right):
            right, left = self._text_with_value(right, left, side)
        left, right = with_all_places([left, right])
        return left, right

    def _with_literal(self, operand: Node, literal: Node, side: Side | None) -> tuple[Node, Node]:
        written = (tree.string_of(literal) or "").strip()
        if functions.is_plain_text(literal):
            return self.readings.as_text(operand), literal
        kind = type_of(operand)
        if kind.is_number and (is_number(written) or (side and written.isdecimal())):
            return operand, build(written.lstrip("+"))
        if kind.is_time and START_OF_A_DATE.fullmatch(written):
            return tree.cast(operand, "varchar"), literal
        is_other_value = kind.is_number or (kind.is_time and not written[:4].isdecimal())
        if is_other_value and not side and not written.endswith("infinity"):
            return self.readings.as_text(operand), literal
        if side:
            self.readings.require_true_order(operand, side)
        return operand, literal

    def _text_with_value(self, text: Node, value: Node, side: Side | None) -> tuple[Node, Node]:
        kind = type_of(value)
        is_a_join = not side and tree.is_column(value) and kind.is_scalar
        if is_a_join and not kind.is_time:
            return text, self.readings.as_text(value)
        if kind.is_time:
            return self.readings.as_time(text, kind), value
        return self.readings.as_number(text, compared=True) if kind.is_number else text, value

    def _between(self, node: Node) -> Node:
        low, lower = self.compared(node["input"], node["lower"], "COMPARE_GREATERTHANOREQUALTO")
        high, upper = self.compared(node["input"], node["upper"], "COMPARE_LESSTHANOREQUALTO")
        if low is high:
            return node | {"input": low, "lower": lower, "upper": upper}
        return build("a >= b and c <= d", a=low, b=lower, c=high, d=upper)

    def _operator(self, node: Node) -> Node:
        operands = node["children"]
        if node["type"] == "OPERATOR_COALESCE":
            return node | {"children": self._unified(operands)}
        if node["type"] == "ARRAY_CONSTRUCTOR":
            return node | {"children": with_all_places(operands)}
        if node["type"] in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
            return node | {"children": [self._as_text_or_list(operands[0]), *operands[1:]]}
        if node["type"] not in ("COMPARE_IN", "COMPARE_NOT_IN"):
            return node
        # The operands that call for one reading of the input stay in one list.
        lists: dict[str, list[Node]] = {}
        for item in operands[1:]:
            wanted, item = self.compared(operands[0], item, "COMPARE_EQUAL")
            lists.setdefault(str(tree.without_notes(wanted)), [wanted]).append(item)
        tests = [node | {"children": each} for each in lists.values()]
        return tree.conjunction(tests, "or" if node["type"] == "COMPARE_IN" else "and")


def _opposite(side: Side) -> Side:
    return "below" if side == "above" else "above"


def _with_long_directives(node: Node) -> Node:
    """Return a pattern without the abbreviations of C's strftime that DuckDB lacks."""
    if (pattern := tree.string_of(node)) is None:
        return node
    return tree.text(re.sub("%.", lambda found: SHORT_DIRECTIVES.get(found[0], found[0]), pattern))
