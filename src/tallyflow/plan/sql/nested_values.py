"""Has DuckDB read JSON text as a list or a struct, with its numbers exact."""

import json

from tallyflow.plan.sql.database import quoted_text
from tallyflow.values.types import ColumnType

STRING_OR_NUMBER = r'"((?:[^"\\]|\\.)*)"|(-?\d[\d.eE+-]*)'


def read_json_sql(text: str, found: ColumnType) -> str:
    """Return the SQL that gives the expression `text` the nested type."""
    # DuckDB would take a number through a DOUBLE, but reads one in quotes exactly.
    quoted = f"""regexp_replace({text}, {quoted_text(STRING_OR_NUMBER)}, '"\\1\\2"', 'g')"""
    return f"from_json({quoted}, {quoted_text(json.dumps(_structure(found)))})"


def _structure(found: ColumnType) -> object:
    if found.items:
        return [_structure(found.items)]
    if found.members:
        return {each.name: _structure(each.type) for each in found.members}
    return found.sql
