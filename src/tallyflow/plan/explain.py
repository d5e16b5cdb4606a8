"""Puts a scan into words."""

from collections.abc import Iterator

from tallyflow.config.where import Condition
from tallyflow.plan.scan import Filter, Scan


def describe_scan(scan: Scan) -> list[str]:
    """Return a heading, and then a line for each thing that the scan does to a file, in order."""
    reading = scan.reading
    lines = [f"Scan of {scan.dataset} ({reading.format}), cached for each file as {scan.key[:8]}"]
    lines += (f"lookup: {lookup.file} on {', '.join(lookup.on)}" for lookup in reading.lookup)
    lines += (f"derive: {name} = {sql}" for name, sql in reading.derive.items())
    lines += _described("the dataset's where", scan.dataset_filter)
    lines += _described("where", scan.job_filter)
    return [*lines, scan.output.describe()]


def _described(label: str, where: Filter) -> Iterator[str]:
    for column, condition in where.predicates:
        yield f"{label}, in the kernels: {column} {_operators(condition)}"
    for sql in where.expressions:
        yield f"{label}, in DuckDB: {sql}"


def _operators(condition: Condition) -> str:
    given = condition.model_dump(exclude_none=True, exclude={"negated"})
    parts = [
        f"{key} {' or '.join(map(repr, value)) if isinstance(value, list) else value}"
        for key, value in given.items()
    ]
    if condition.negated:
        parts.append(f"not ({_operators(condition.negated)})")
    return " and ".join(parts)
