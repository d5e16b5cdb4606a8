"""Gets the answers of many jobs from one run, and DuckDB's, and says where two answers differ."""

import math
import re
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import tallyflow

NUMBER_TYPES = {"tinyint", "smallint", "integer", "bigint", "hugeint", "decimal", "float", "double"}
NUMBER_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}
TIME_TYPES = {"date", "timestamp", "timestamp_ns", "timestamp with time zone"}
CSV_TYPES = NUMBER_TYPES | TIME_TYPES | {"boolean", "varchar"}
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


class Spelt(str):
    """A list or another value that comes back as text. Its numbers count by value."""


@dataclass
class Answer:
    names: list[str]
    rows: list[tuple]


@dataclass
class Refusal:
    message: str


@dataclass
class Crash:
    message: str


def answer_of(table):
    columns = [column.to_pylist() for column in table.columns]
    return Answer(table.column_names, list(zip(*columns, strict=True)))


def run_jobs(folder, datasets, jobs):
    """Return each job's Answer, Refusal or Crash. A run that stops is halved to find the cause."""
    if not jobs:
        return {}
    unreported = {name: job | {"report": False} for name, job in jobs.items()}
    results, failure = {}, None
    try:
        config = {"datasets": datasets, "jobs": unreported}
        results = tallyflow.run(config, directory=folder, cores=1)
    except tallyflow.TallyError as error:
        results, failure = error.results, Refusal(str(error))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        failure = Crash(f"{error!r} at {Path(frame.filename).name}:{frame.lineno}")
    outcomes = {name: answer_of(result.arrow) for name, result in results.items()}
    if isinstance(failure, Refusal):
        for message in re.split(rf"\n(?=(?:{'|'.join(jobs)}):)", failure.message):
            if (name := message.partition(":")[0]) in jobs:
                outcomes[name] = Refusal(message)
    unsettled = [name for name in jobs if name not in outcomes]
    if len(unsettled) == 1:
        return outcomes | {unsettled[0]: failure}
    for half in (unsettled[::2], unsettled[1::2]):
        outcomes |= run_jobs(folder, datasets, {name: jobs[name] for name in half})
    if unsettled and not any(isinstance(outcomes[name], type(failure)) for name in unsettled):
        outcomes[unsettled[0]] = Crash(f"only beside other jobs: {failure.message}")
    return outcomes


def duckdb_answer(database, query):
    """Return DuckDB's answer, in which the types that CSV lacks are text."""
    relation = database.sql(f"from ({query})")  # a subquery names a second `id` as `id_1`
    items, readers = [], []
    for place, column_type in enumerate(relation.types, 1):
        if column_type.id == "hugeint":  # Arrow lacks its last digit
            items.append(f"#{place}::varchar")
            readers.append(int)
        elif column_type.id in CSV_TYPES:
            items.append(f"#{place}")
            readers.append(lambda value: value)
        else:
            items.append(f"#{place}::varchar")
            readers.append(Spelt)
    rows = answer_of(relation.project(", ".join(items)).to_arrow_table()).rows
    return Answer(relation.columns, [_read_row(row, readers) for row in rows])


def _read_row(row, readers):
    pairs = zip(row, readers, strict=True)
    return tuple(None if value is None else read(value) for value, read in pairs)


def is_number(value):
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def same_value(got, wanted):
    """Exact numbers must be equal. Beside a DOUBLE, they must be within its rounding."""
    if is_number(got) and is_number(wanted):
        if not isinstance(got, float) and not isinstance(wanted, float):
            return got == wanted
        are_nan = math.isnan(got) and math.isnan(wanted)
        return are_nan or math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-9)
    if isinstance(wanted, Spelt) and isinstance(got, str):
        ours, theirs = NUMBER.split(got), NUMBER.split(wanted)
        numbers = (map(float, parts[1::2]) for parts in (ours, theirs))
        return ours[::2] == theirs[::2] and all(map(same_value, *numbers))
    if isinstance(wanted, int) and abs(wanted) >= 10**38:  # no column of numbers can hold it
        return got == str(wanted)
    if isinstance(got, datetime) and isinstance(wanted, datetime):
        if got.tzinfo and wanted.tzinfo:
            return got.astimezone(UTC) == wanted.astimezone(UTC)  # `==` fails in a repeated hour
        return got == wanted
    return type(got) is type(wanted) and got == wanted


def _same_row(got, wanted):
    return len(got) == len(wanted) and all(map(same_value, got, wanted))


def difference(outcome, wanted, ordered=False):
    """Say briefly how an outcome differs from the wanted Answer, or return an empty string."""
    if not isinstance(outcome, Answer):
        return f"{type(outcome).__name__}: {' '.join(outcome.message.split())[:400]}"
    extra, missing = [], list(wanted.rows)
    for row in outcome.rows:
        match = next((n for n, other in enumerate(missing) if _same_row(row, other)), None)
        if match is None:
            extra.append(row)
        else:
            del missing[match]
    if extra or missing:
        counts = f"{len(outcome.rows)} rows for {len(wanted.rows)}"
        return f"{counts}: got {_shown(extra)}, wanted {_shown(missing)}"
    if ordered and not all(map(_same_row, outcome.rows, wanted.rows)):
        return f"order: got {_shown(outcome.rows)}, wanted {_shown(wanted.rows)}"
    if outcome.names != wanted.names:
        return f"names: got {outcome.names}, wanted {wanted.names}"
    return ""


def _shown(rows):
    def cell(value):
        return repr(value) if isinstance(value, str) else str(value)

    text = " ".join(f"({', '.join(map(cell, row))})" for row in rows[:3]) or "none"
    return text[:300] + (" ..." if len(rows) > 3 or len(text) > 300 else "")
