"""Each of DuckDB's functions, on each type of column that it takes, against DuckDB on a typed table.

A call is selected, and used as a condition, as a key and as a measure. The commonest functions and
a share of the others run by default. ALL_FUNCTIONS=1 runs them all, and `-k` picks by name.
"""

import math
import os
import zlib
from decimal import Decimal

import pytest
from answers import CSV_TYPES, NUMBER_TYPES, Refusal, difference, duckdb_answer, run_jobs
from function_calls import (
    PROBES,
    ZONE,
    calls_of,
    database,
    is_aggregate,
    signatures,
    table_rows,
    write_datasets,
)

pytestmark = pytest.mark.slow

ALWAYS = "sum avg min count median quantile_cont mad first string_agg + * / round left".split()
ONE_IN = 1 if os.environ.get("ALL_FUNCTIONS") else 24
NAMES = [name for name in signatures() if name in ALWAYS or zlib.crc32(name.encode()) % ONE_IN == 0]


def condition_on(call):
    """Return a condition that holds for some of the call's values, and is safe from rounding."""
    if call.type_id == "boolean":
        return call.sql
    values = [value for value in call.values if value is not None]
    if call.type_id in NUMBER_TYPES:
        numbers = sorted({float(f"{value:.6g}") for value in values if math.isfinite(value)})
        if len(numbers) > 1:
            above = len(numbers) // 2
            bound = Decimal(f"{numbers[above - 1] * 0.37 + numbers[above] * 0.63:.9g}")
            return (
                f"{call.sql} > {bound:f}" if 1e-6 < abs(bound) < 1e15 else f"{call.sql} > {bound:e}"
            )
    elif call.type_id in CSV_TYPES and "\0" not in (text := str(values[0])):
        return f"{call.sql} = '" + text.replace("'", "''") + "'"
    return f"{call.sql} is not null"


def _items(expressions):
    return ", ".join(f"{expression} as v{n}" for n, expression in enumerate(expressions))


def selected(calls):
    key = "" if is_aggregate(calls[0].sql) else "id, "
    return f"select {key}{_items(call.sql for call in calls)} from t"


def as_a_condition(calls):
    """Each call judges its own copy of the rows, so that none hides another."""
    table, keys, condition = "t", [], condition_on(calls[0])
    if len(calls) > 1:
        table, keys = "probed", ["probe"]
        probes = (f"(probe = {n} and {condition_on(call)})" for n, call in enumerate(calls))
        condition = " or ".join(probes)
    if is_aggregate(calls[0].sql):
        listed = ", ".join([*keys, "g"])
        return f"select {listed} from {table} group by {listed} having {condition}"
    return f"select {', '.join([*keys, 'id'])} from {table} where {condition}"


def as_a_key(calls):
    items = _items(call.sql for call in calls)
    if is_aggregate(calls[0].sql):
        return f"select *, count(*) as n from (select {items} from t group by g) group by all"
    return f"select {items}, count(*) as n from t group by all"


def as_a_measure(calls):
    def measure(call):
        if is_aggregate(call.sql):
            return call.sql
        adds_up = call.type_id in ("integer", "bigint", "decimal", "double")
        return f"{'sum' if adds_up else 'max'}({call.sql})"

    return f"select g, {_items(map(measure, calls))} from t group by g"


def batches(calls, use):
    """Yield calls that can share a query. A bare condition may take a path of its own, so it is alone."""
    shared = {}
    for call in calls:
        if use is as_a_condition and call.type_id == "boolean" and not is_aggregate(call.sql):
            yield [call]
        else:
            shared.setdefault((call.on_doubles, call.is_cut), []).append(call)
    for alike in shared.values():
        yield from (alike[start : start + PROBES] for start in range(0, len(alike), PROBES))


def is_too_long(outcome, calls):
    """Say whether this is the refusal of a number that has over 38 digits."""
    numbers = (value for call in calls for value in call.values if isinstance(value, int))
    has_long_number = any(abs(number) >= 10**38 for number in numbers)
    return has_long_number and isinstance(outcome, Refusal) and "38" in outcome.message


def failures(project, datasets, cases):
    """Return each failing use and its calls, with the fault."""
    queries = {f"q{n}": use(calls) for n, (use, calls) in enumerate(cases)}
    jobs = {name: {"kind": "sql", "query": sql, "timezone": ZONE} for name, sql in queries.items()}
    outcomes = run_jobs(project.path, datasets, jobs)
    failed = []
    for (name, query), (use, calls) in zip(queries.items(), cases, strict=True):
        if is_too_long(outcomes[name], calls):
            continue
        oracles = [] if calls[0].is_cut else [database()]
        if calls[0].on_doubles:
            oracles.append(database(on_doubles=True))
        faults = (difference(outcomes[name], duckdb_answer(oracle, query)) for oracle in oracles)
        if fault := next(filter(None, faults), ""):
            failed.append((use, calls, f"{query}\n    {fault}"))
    return failed


@pytest.mark.parametrize("name", NAMES)
def test_a_function_means_what_it_means_in_duckdb(project, request, name):
    calls, datasets = calls_of(name), write_datasets(project)
    assert calls, "no call of it could be found"
    uses = [selected, as_a_condition, as_a_key, as_a_measure]
    cases = [(use, batch) for use in uses for batch in batches(calls, use)]
    faults = []
    for use, batch, fault in failures(project, datasets, cases):
        alone = failures(project, datasets, [(use, [call]) for call in batch if len(batch) > 1])
        faults += [fault for _, _, fault in alone] or [fault]
    if faults:
        command = f"ALL_FUNCTIONS=1 pytest 'tests/test_sql_functions.py::{request.node.name}'"
        lines = [command, *faults, f"The rows of t, as JSON lines, read in {ZONE}:", *table_rows()]
        pytest.fail("\n".join(lines), pytrace=False)
