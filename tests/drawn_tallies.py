"""Draws tally and rows jobs on the table `a`, each with its SQL twin and its answer in plain Python."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

from answers import Answer

MARCH_10 = date(2024, 3, 10)
# A job's `where`, the same in SQL, the column that it needs, and a test of that column's value.
CONDITIONS = [
    ({"Kind": "p"}, "Kind = 'p'", "Kind", lambda kind: kind == "p"),
    ({"kind": ["P", "St"]}, "Kind in ('P', 'St')", "Kind", lambda kind: kind in ("P", "St")),
    ({"Kind": {"starts_with": "s"}}, "Kind like 's%'", "Kind", lambda kind: kind[0] == "s"),
    ({"zip": "01234"}, "zip = '01234'", "zip", lambda code: code == "01234"),
    ({"n": {"min": 1, "max": 4}}, "n between 1 and 4", "n", lambda n: 1 <= n <= 4),
    ({"Amount": {"min": 7}}, "Amount >= 7", "Amount", lambda amount: amount >= 7),
    ({"paid": True}, "paid", "paid", bool),
    ({"day": {"max": MARCH_10}}, "day <= '2024-03-10'", "day", lambda day: day <= MARCH_10),
    ({"time": {"max": MARCH_10}}, "time < '2024-03-11'", "seen", lambda t: t.date() <= MARCH_10),
    (None, "paid", "paid", bool),
    (None, "not paid", "paid", lambda paid: not paid),
    (None, "Amount * 2 < 80.5", "Amount", lambda amount: amount * 2 < Decimal("80.5")),
    (None, "lower(Kind) = 'p'", "Kind", lambda kind: kind.lower() == "p"),
    (None, "hour(seen) < 12", "seen", lambda seen: seen.hour < 12),
    (None, "fee <> 'pending'", "fee", lambda fee: fee != "pending"),
]


def _midnight(time):
    return time.replace(hour=0, minute=0)


BUCKETS = {
    "minute": lambda time: time,
    "hour": lambda time: time.replace(minute=0),
    "day": _midnight,
    "week": lambda time: _midnight(time) - timedelta(time.weekday()),
    "month": lambda time: _midnight(time).replace(day=1),
    "year": lambda time: _midnight(time).replace(month=1, day=1),
    "hour_of_day": lambda time: time.hour,
    "weekday": lambda time: time.isoweekday(),
}
CYCLES = {"hour_of_day": "hour(time)", "weekday": "isodow(time)"}


@dataclass
class Twins:
    """`as_written` names the columns that the job's table may spell as text."""

    job: dict
    query: str
    answer: Answer
    as_written: list[str]


@dataclass
class Measure:
    name: str
    sql: str
    column: str
    of_values: Callable
    of_nothing: int | None = None


def _nearest_rank(percent):
    return lambda values: sorted(values)[math.ceil(Fraction(percent * len(values), 100)) - 1]


def _mean(values):
    return float(Fraction(sum(values)) / len(values))


def _key_order(key):
    return [(value is not None, value) for value in key]


class Tallies:
    def __init__(self, draw, tables):
        self.draw, self.pick, self.table, self.zone = draw, draw.choice, tables.a, tables.zone

    def twins(self):
        return self.pick([self.tally] * 3 + [self.rows])()

    def _some(self, choices, share):
        if self.draw.random() > share:
            return []
        return self.draw.sample(choices, self.draw.randint(1, 2))

    def _filtered(self, kind):
        """Return a job with a drawn `where`, the end of its twin, and the rows that pass."""
        job = {"kind": kind, "dataset": "a", "timezone": self.zone}
        zone = ZoneInfo(self.zone)
        rows = [row | {"seen": row["seen"].astimezone(zone)} for row in self.table.rows]
        if self.draw.random() < 0.3:
            return job, "from a", rows
        mapping, condition, column, holds = self.pick(CONDITIONS)
        rows = [row for row in rows if row[column] is not None and holds(row[column])]
        return job | {"where": mapping or condition}, f"from a where {condition}", rows

    def rows(self):
        job, source, rows = self._filtered("rows")
        names = list(self.table.types)
        if self.draw.random() < 0.7:
            names = job["select"] = ["id", *self.draw.sample(names[1:], 3)]

        def value(row, name):
            return self.table.written(row[name]) if name in ("fee", "due") else row[name]

        # A job's spelling of a name wins over the file's, and that of `select` over that of `where`.
        conditions = job["where"] if isinstance(job.get("where"), dict) else {}
        spelling = {name.lower(): name for name in [*names, *conditions, *job.get("select", [])]}
        shown = [spelling[name.lower()] for name in names]
        items = ", ".join(f"{name} as {alias}" for name, alias in zip(names, shown, strict=True))
        answer = Answer(shown, [tuple(value(row, name) for name in names) for row in rows])
        return Twins(job, f"select {items} {source}", answer, [])

    def _measures(self, job):
        """Draw measures into the job, and return them in the order of its table."""
        numbers = ["n", "Amount"]
        extremes = [*numbers, "day", "seen"]
        if job.get("where") == "fee <> 'pending'":
            numbers.append("fee")
        measures = []
        for key, choices, share, name, call, of_values in [
            ("sum", numbers, 0.7, "{}", "coalesce(sum({}), 0)", sum),
            ("min", extremes, 0.25, "min_{}", "min({})", min),
            ("max", extremes, 0.25, "max_{}", "max({})", max),
            ("mean", numbers, 0.25, "mean_{}", "avg({})", _mean),
        ]:
            for column in self._some(choices, share):
                if name.format(column) not in job["by"]:
                    job.setdefault(key, []).append(column)
                    spelt = name.format(column), call.format(column)
                    measures.append(Measure(*spelt, column, of_values, 0 if key == "sum" else None))
        for column in self._some(["n", "Amount"], 0.25):
            percents = sorted(self.draw.sample([25, 50, 75, 90], 2))
            job.setdefault("quantiles", {})[column] = percents
            for percent in percents:
                call = f"quantile_disc({column}, {percent / 100})"
                measures.append(
                    Measure(f"p{percent}_{column}", call, column, _nearest_rank(percent))
                )
        for column in self._some(["Kind", "zip", "n", "day"], 0.25):
            job.setdefault("distinct", []).append(column)
            call = f"count(distinct {column})"
            measures.append(Measure(f"distinct_{column}", call, column, lambda v: len(set(v)), 0))
        return measures

    def tally(self):
        job, source, rows = self._filtered("tally")
        by = self._some(["Kind", "zip", "n", "paid", "day"], 0.8)
        job |= {"by": by, "plot": False}
        periods = {}  # the time column's name and SQL, if there is one
        if every := self.pick([None] * 8 + list(BUCKETS)):
            job["every"] = every
            name = every if every in CYCLES else "time"
            periods[name] = CYCLES.get(every, f"date_trunc('{every}', time)")
        measures = self._measures(job)
        groups = defaultdict(list)
        for row in rows:
            period = [BUCKETS[every](row["seen"])] if every else []
            groups[(*period, *(row[name] for name in by))].append(row)
        table = [
            (*key, len(groups[key]), *(self._measured(m, groups[key]) for m in measures))
            for key in sorted(groups, key=_key_order)
        ]
        columns = periods | {name: name for name in by} | {"rows": "count(*)"}
        columns |= {measure.name: measure.sql for measure in measures}
        items = ", ".join(f'{sql} as "{name}"' for name, sql in columns.items())
        query = f"select {items} {source} group by all having count(*) > 0"
        order = [f'"{name}" nulls first' for name in (*periods, *by)]
        if by and self.draw.random() < 0.3:
            job["top"] = self.draw.randint(1, 3)
            ranked_by = job.get("sum", ["rows"])[0]
            table = self._top(table, len(periods), list(columns).index(ranked_by), job["top"])
            order.insert(len(periods), f'"{ranked_by}" desc')
            partition = "".join(f'partition by "{name}"' for name in periods)
            rank = f"row_number() over ({partition} order by {', '.join(order)})"
            query = f"from ({query}) qualify {rank} <= {job['top']}"
        if order:
            query += f" order by {', '.join(order)}"
        return Twins(job, query, Answer(list(columns), table), by)

    @staticmethod
    def _measured(measure, rows):
        values = [row[measure.column] for row in rows if row[measure.column] is not None]
        return measure.of_values(values) if values else measure.of_nothing

    @staticmethod
    def _top(table, period_columns, place, count):
        periods = defaultdict(list)
        for row in table:
            periods[row[:period_columns]].append(row)
        ranked = (sorted(rows, key=lambda row: -row[place]) for rows in periods.values())
        return [row for rows in ranked for row in rows[:count]]
