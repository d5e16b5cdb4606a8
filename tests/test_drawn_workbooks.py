"""Drawn columns of every type that a workbook has come back as they were written."""

import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from test_workbook_markup import convert, workbook

ROWS = 30
MILLISECOND = timedelta(milliseconds=1)


class Kind(NamedTuple):
    edges: list
    draw: object
    written: object = lambda value: value


def decimal(draw, digits, places):
    return Decimal(draw.randrange(1 - 10**digits, 10**digits)).scaleb(-draw.randint(0, places))


def day(draw):
    """Programs disagree on the days from 30 December 1899 to the end of February 1900."""
    year = draw.choice([draw.randint(1600, 1898), draw.randint(1901, 2100)])
    return date(year, 1, 1) + timedelta(draw.randrange(365))


def clock(draw):
    return (datetime.min + timedelta(seconds=draw.randrange(86_400))).time()


def word(draw):
    return "w" + "".join(draw.choices("aB é,;\"\n<&'ж漢😀0", k=draw.randrange(6))) + "z"


KINDS = {
    "whole": Kind([0, -1, 10**15 - 1, 1 - 10**15], lambda draw: int(decimal(draw, 9, 0))),
    "fraction": Kind(
        [Decimal("1.125"), Decimal("0.000000000000001"), Decimal("99999999999999.9")],
        lambda draw: decimal(draw, 15, 15),
        float,
    ),
    "extreme": Kind([1e300, -1e300, 1e-300], lambda draw: float(f"{draw.randint(1, 99)}e{draw.randint(-99, 99)}")),
    "money": Kind([Decimal("-1.125"), Decimal(0)], lambda draw: decimal(draw, 8, 2), lambda value: (float(value), '"€"#,##0.00')),
    "share": Kind([Decimal("0.07")], lambda draw: decimal(draw, 3, 4), lambda value: (float(value), "0.0%")),
    "code": Kind(["00000", "99999"], lambda draw: f"{draw.randrange(10**5):05}", lambda value: (int(value), "00000")),
    "version": Kind(["3.1", "3.10"], lambda draw: f"3.{draw.randint(1, 9)}"),
    "word": Kind(["w\nz", 'w"z'], word),
    "truth": Kind([True, False], lambda draw: draw.random() < 0.5),
    "day": Kind([date(1000, 1, 1), date(1899, 12, 29), date(1900, 3, 1), date(9999, 12, 31)], day),
    "moment": Kind(
        [datetime(2024, 3, 1), datetime(1899, 12, 29, 23, 59, 59), datetime(2024, 2, 29, 0, 0, 0, 500_000)],
        lambda draw: datetime.combine(day(draw), clock(draw)),
    ),
    "clock": Kind([time(0), time(9, 5, 0, 250_000), time(23, 59, 59)], clock),
    "span": Kind(
        [timedelta(0), timedelta(hours=9), timedelta(hours=1000), -MILLISECOND],
        lambda draw: draw.randrange(-(10**9), 10**9) * MILLISECOND,
    ),
}  # fmt: skip
UNORDERED = {"version"}  # text that resembles numbers has no order until `types` gives it one
NEED_FORMATS = {"code", "day", "moment"}


def drawn_columns(seed, names):
    draw, columns = random.Random(seed), {"n": list(range(ROWS))}
    for name in names:
        kind = KINDS[name]
        values = [*kind.edges, None, *(kind.draw(draw) for _ in range(ROWS - len(kind.edges) - 1))]
        columns[name] = draw.sample(values, ROWS)
    return columns


def saved(columns):
    def cells(name):
        written = KINDS[name].written if name in KINDS else int
        return [name, *(None if value is None else written(value) for value in columns[name])]

    return workbook(list(zip(*map(cells, columns), strict=True)))


def like(expected, value):
    """A table has times of day and durations as their text."""
    if isinstance(value, str) and isinstance(expected, time):
        return time.fromisoformat(value)
    if isinstance(value, str) and isinstance(expected, timedelta):
        hours, minutes, seconds = map(float, value.lstrip("-").split(":"))
        span = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return -span if value.startswith("-") else span
    return value


def assert_comes_back(project, files, columns):
    measures = {}
    for name, values in columns.items():
        filled = {value for value in values if value is not None}
        measures[f'count(distinct "{name}")'] = len(filled)
        if name not in UNORDERED:
            measures |= {f'min("{name}")': min(filled), f'max("{name}")': max(filled)}
    queries = {"j": "select * from d order by n", "m": f"select {', '.join(measures)} from d"}
    jobs = {name: {"kind": "sql", "query": query} for name, query in queries.items()}
    project.run({"files": files}, jobs=jobs)
    table = pq.read_table(project.result("table.parquet")).to_pydict()
    for name, values in columns.items():
        assert list(map(like, values, table[name])) == values, (files, name)
    (row,) = pq.read_table(project.result("table.parquet", "m")).to_pylist()
    measured = map(like, measures.values(), row.values())
    assert dict(zip(measures, measured, strict=True)) == measures, files


@pytest.mark.parametrize("seed", range(3))
def test_what_openpyxl_writes_comes_back(project, seed):
    columns = drawn_columns(seed, KINDS)
    project.write("a.xlsx", saved(columns))
    assert_comes_back(project, "a.xlsx", columns)


@pytest.mark.workflow
@pytest.mark.parametrize("form", ["xlsx", "ods", "xls"])
def test_what_libreoffice_writes_comes_back(project, form):
    names = [name for name in KINDS if form != "xls" or name not in NEED_FORMATS]
    columns = drawn_columns(form, names)
    convert(project.path, form, [project.write("a.xlsx", saved(columns))])
    assert_comes_back(project, form, columns)
