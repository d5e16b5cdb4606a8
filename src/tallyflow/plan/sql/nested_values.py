"""Has DuckDB read JSON text as a list, a struct or a map. Its numbers come out exact."""

import json

from tallyflow.plan.sql.database import quoted_text
from tallyflow.values.types import ColumnType


def read_json_sql(text: str, column_type: ColumnType) -> str:
    """Return the SQL that gives the expression `text` the nested type."""
    return f"from_json({text}, {quoted_text(json.dumps(column_type.sql))})"
