"""Writes Python's values as SQL literals, and puts them in place of a query's parameters."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from os import PathLike, fsdecode
from typing import Any

from tallyflow.errors import TallyError, shorten
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import quoted_text
from tallyflow.plan.sql.tree import Node

Parameters = Mapping[str, Any] | Iterable[Any]  # for `$name`, or for `?` and `$1`


def with_parameters(query: Node, parameters: Parameters) -> Node:
    """Return the query with a literal for each parameter: `n > $least` becomes `n > 5`."""
    if isinstance(parameters, str):
        raise TallyError("params: give a dict for $name, or a list for ? and $1.")
    pairs = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters, 1)
    values = {str(name).lower(): value for name, value in pairs}
    unused = set(values)

    def filled(node: Node) -> Node:
        if node.get("class") != "PARAMETER":
            return node
        if (name := node["identifier"].lower()) not in values:
            raise TallyError(f"${node['identifier']} has no value. In Python, give it in params.")
        unused.discard(name)
        return tree.parse_expression(literal(values[name])) | {"alias": node["alias"]}

    with_literals: Node = tree.transformed(query, filled)
    if unused:
        raise TallyError(f"params: the query has no parameter ${min(unused)}.")
    return with_literals


def literal(value: Any) -> str:
    """Return a value as SQL. A float counts as the decimal that Python prints for it, so 0.1 is exact."""
    if type(value).__name__ == "datetime64":
        value = value.astype("datetime64[us]" if "T" in str(value) else "datetime64[D]")
    if getattr(value, "ndim", None) == 0:  # a NumPy scalar
        value = float(str(value)) if value.dtype.kind == "f" else value.item()
    if value is None or type(value).__name__ in ("NaTType", "NAType"):
        return "null"
    match value:
        case Enum():
            return literal(value.value)
        case bool() | int():
            return str(value).lower()
        case float() | Decimal():
            is_plain = math.isfinite(value) and len(digits := f"{Decimal(str(value)):f}") <= 38
            return digits if is_plain else f"'{value}'::double"
        case str() | PathLike():
            return quoted_text(fsdecode(value))
        case datetime():
            return f"{'timestamptz' if value.tzinfo else 'timestamp'} '{value.isoformat(' ')}'"
        case date():
            return f"date '{value}'"
        case time():
            return f"time '{value}'"
        case timedelta():
            return f"to_microseconds({value // timedelta(microseconds=1)})"
        case Mapping():
            members = (f"{quoted_text(str(key))}: {literal(own)}" for key, own in value.items())
            return f"{{{', '.join(members)}}}"
        case set() | frozenset():
            return f"[{', '.join(sorted(map(literal, value)))}]"
        case Iterable() if not isinstance(value, bytes):
            return f"[{', '.join(map(literal, value))}]"
    raise TallyError(
        f"params: {shorten(repr(value), 40)} is no text, number, date or list of those."
    )
