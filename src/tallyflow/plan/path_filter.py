"""Finds the conditions of a scan that a file's path alone decides.

year = 2024 and file like '%north%' and amount > 5   gives   year = 2024 and file like '%north%'
"""

from collections.abc import Collection
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.plan.nodes import Project
from tallyflow.plan.row_scans import plan_rows
from tallyflow.plan.scan import Filter, Scan
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.row_expression import row_expression


def scan_of_paths(scan: Scan, of_path: Collection[str], root: Path) -> Scan | None:
    """Return a scan with only the conditions on the columns `of_path` or derived from them, or None."""
    derive = {normalize_name(name): sql for name, sql in scan.reading.derive.items()}
    time = scan.reading.time

    def is_of_path(name: str, seen: frozenset[str] = frozenset()) -> bool:
        key = normalize_name(name)
        if key == "time" and scan.reading.has_time and not seen:
            return bool(time and is_of_path(time.column, frozenset([""])))
        if key in derive and key not in seen:
            return all(is_of_path(own, seen | {key}) for own in row_expression(derive[key]).columns)
        return key in of_path

    filters = scan.dataset_filter, scan.job_filter
    predicates = [own for where in filters for own in where.predicates if is_of_path(own.column)]
    expressions = (row_expression(sql).tree for where in filters for sql in where.expressions)
    parts = [
        tree.expression_sql(part)
        for expression in expressions
        for part in tree.conjuncts(expression)
        if tree.columns_in(part) and all(map(is_of_path, tree.columns_in(part)))
    ]
    if not (predicates or parts):
        return None
    where, output = Filter(tuple(predicates), tuple(parts)), Project((), as_written=True)
    of_paths = plan_rows(scan.dataset, scan.reading, output, where, scan.zone, root)
    return None if of_paths.reading.lookup else of_paths
