"""Drawn queries, over drawn histories of files, against DuckDB on the whole table and a run from scratch."""

import os
import random
import shutil
from contextlib import nullcontext
from datetime import date, datetime
from decimal import Decimal
from itertools import count

import duckdb
import pytest
from drawn_queries import TYPES, Queries, drawn_rows

from tallyflow.system import scratch

pytestmark = pytest.mark.slow

FIRST_SEED = int(os.environ.get("QUERY_SEED", 0))
QUERIES = int(os.environ.get("DRAWN_QUERIES", 100))
AT_ONCE = 25
ANCHORS = {"a": [0, "p", 1, Decimal(1), date(2024, 1, 1)], "b": ["p", 1, Decimal(1)]}


def comparable(rows):
    def plain(value):
        if isinstance(value, float | Decimal | int) and not isinstance(value, bool):
            return f"{float(value) + 0:.11g}"
        return str(value.date() if isinstance(value, datetime) else value)

    return sorted(tuple(map(plain, row)) for row in rows)


class Files:
    """The first file of each table has a row with every value, so that the columns keep their types."""

    def __init__(self, project, draw):
        self.project, self.draw, self.ids, self.rows = project, draw, count(1), {}
        for table in TYPES:
            self.write(table, "first.csv", [ANCHORS[table]])
            self.add(table)
        self.add("a")

    def write(self, table, name, first=()):
        rows = [*first, *drawn_rows(self.draw, table, self.ids, self.draw.choice([0, 3, 9, 20]))]
        rows = [row for row in rows if any(value is not None for value in row)]
        cells = [TYPES[table], *(["" if v is None else str(v) for v in row] for row in rows)]
        self.project.write(f"{table}/{name}", "".join(",".join(row) + "\n" for row in cells))
        self.rows[table, name] = rows

    def add(self, table):
        self.write(table, f"{next(self.ids)}.csv{self.draw.choice(['', '.gz'])}")

    def change(self):
        table, name = self.draw.choice([key for key in self.rows if key[1] != "first.csv"])
        if self.draw.random() < 0.5:
            self.write(table, name)
        else:
            (self.project.path / table / name).unlink()
            del self.rows[table, name]
        self.add(self.draw.choice("ab"))

    def database(self):
        database = duckdb.connect(config={"threads": 1})
        for table, types in TYPES.items():
            database.execute(f"create table {table} ({', '.join(map(' '.join, types.items()))})")
            rows = [row for (owner, _), rows in self.rows.items() if owner == table for row in rows]
            marks = ", ".join([f"({', '.join('?' * len(types))})"] * len(rows))
            database.execute(
                f"insert into {table} values {marks}", [v for row in rows for v in row]
            )
        return database


def valid_queries(draw, database):
    queries = Queries(draw)
    while True:
        try:
            names = database.sql(query := queries.query()).columns
        except duckdb.BinderException:
            continue
        if len(set(names)) == len(names):  # a table cannot have a name twice
            yield query


@pytest.fixture(autouse=True)
def scratch_without_a_janitor(project, monkeypatch):
    """Starting one for each query would take longer than the query."""
    monkeypatch.setattr(scratch, "private_folder", lambda *_: nullcontext(project.scratch))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + QUERIES // AT_ONCE))
def test_each_answer_is_duckdbs_and_that_of_a_run_from_scratch(project, seed):
    draw = random.Random(seed)
    files = Files(project, draw)
    names = (f"q{number}" for number in range(AT_ONCE))
    queries = dict(zip(names, valid_queries(draw, files.database()), strict=False))
    project.configure(
        datasets={table: {"files": table, "count_total_row": True} for table in TYPES},
        jobs={name: {"kind": "sql", "query": query} for name, query in queries.items()},
    )

    def answers():
        results = project.run().results
        return {name: results[name].arrow for name in queries}

    answers()
    files.change()
    found, database = answers(), files.database()
    for name, query in queries.items():
        wanted = database.sql(query)
        rows = zip(*(column.to_pylist() for column in found[name].columns), strict=True)
        assert found[name].column_names == wanted.columns, query
        assert comparable(rows) == comparable(wanted.fetchall()), query
    for folder in (".tallyflow", "results"):
        shutil.rmtree(project.path / folder)
    for name, table in answers().items():
        has_doubles = "double" in map(str, table.schema.types)
        assert table.schema == found[name].schema, queries[name]
        assert has_doubles or table.equals(found[name]), queries[name]
