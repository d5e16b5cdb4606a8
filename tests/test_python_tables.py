"""Tables in memory, parameters, and what a result offers."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tallyflow
from tallyflow import TallyError

SHOPS = {"id": [1, 2, 3], "shop": ["a", "=b", None]}


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda shops: pd.DataFrame(shops, index=[7, 5, 9]),
        lambda shops: pd.DataFrame(shops).astype({"shop": "category"}),
        pl.DataFrame,
        pa.table,
        lambda shops: pa.table(shops).to_reader(),
        lambda shops: tallyflow.sql("from t", t=pa.table(shops)),
    ],
)
def test_a_table_in_memory_joins_files_and_leaves_no_copy(project, make):
    project.write("orders/a.csv", "id,amount\n1,4\n2,5.5\n3,7\n")
    query = "from o join f using (id) where amount > $least order by id"
    result = tallyflow.sql(query, o="orders/", f=make(SHOPS), params={"least": 5})
    assert pl.DataFrame(result).rows() == [(2, Decimal("5.5"), "=b"), (3, Decimal(7), None)]
    stored = (path for path in project.path.glob(".tallyflow/**/*") if path.is_file())
    assert not [path for path in stored if b"=b" in path.read_bytes() and path.suffix == ".part"]
    assert not list(project.path.glob(".tallyflow/commands/*/input"))


def test_a_changed_frame_gives_a_new_answer(project):
    totals = (tallyflow.sql("select sum(n) from f", f=pd.DataFrame({"n": [1, n]})) for n in (2, 3))
    assert [total.table.iloc[0, 0] for total in totals] == [3, 4]


def test_a_tallys_keys_are_typed_for_the_next_query_and_other_libraries(project):
    project.write("data/a.csv", "n,zip\n9,01\n10,02\n")
    tally = project.run({}, {"by": ["n", "zip"]}).results["j"]
    later = tallyflow.sql("select max(n), max(zip) from t", t=tally)
    assert pl.DataFrame(later).rows() == duckdb.sql("select max(n), max(zip) from tally").fetchall()
    assert pl.DataFrame(later).rows() == [(10, "02")]


def test_a_fault_names_the_frame_and_not_its_copy(project):
    with pytest.raises(TallyError, match=r"f: this table cannot be read.*mixed"):
        tallyflow.sql("from f", f=pd.DataFrame({"mixed": [1, "a"]}))
    with pytest.raises(TallyError) as caught:
        tallyflow.sql("select sum(v) from f", f=pa.table({"v": ["1", "2", "x"]}))
    assert "f, row 3" in str(caught.value).replace("line", "row")


@pytest.mark.parametrize(
    "value",
    [
        5, -5, 2**70, True, None, "it's; -- $x", Decimal("-1.10"), 1e300, date(2024, 2, 29),
        datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, tzinfo=UTC),
    ],
)  # fmt: skip
def test_a_parameter_is_its_value(project, value):
    assert tallyflow.sql("select $x as x", params={"x": value}).arrow["x"].to_pylist() == [value]


@pytest.mark.parametrize(
    ("query", "params", "expected"),
    [
        ("select sum(n * ?) from 'a.csv' where n > ?", [0.1, np.int64(1)], Decimal("0.5")),
        ("select count(*) from read($path) where n in $some", {"path": "a.csv", "some": {1, 3}}, 2),
        ("select n from 'a.csv' order by n desc limit $1", (1,), 3),
        ("select 1 - $x", {"x": -1}, 2),
        ("select $day + $span = timestamp '2024-01-02 12:00'", {"day": np.datetime64("2024-01-01"), "span": timedelta(1.5)}, True),
    ],
)  # fmt: skip
def test_parameters_in_queries(project, query, params, expected):
    project.write("a.csv", "n\n1\n2\n3\n")
    assert tallyflow.sql(query, params=params).arrow[0].to_pylist() == [expected]


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({}, "x has no value"),
        ({"x": 1, "y": 2}, "no parameter .y"),
        ({"x": object()}, "is no text"),
    ],
)
def test_wrong_parameters_are_named(project, params, said):
    with pytest.raises(TallyError, match=said):
        tallyflow.sql("select $x", params=params)


def test_a_result_prints_its_head(project):
    project.write("a.csv", "k,n\n" + "".join(f"k\x1b{n},{n * 5}\n" for n in range(12)))
    lines = repr(tallyflow.sql("from 'a.csv'")).split("\n")
    assert lines[:3] == ["Result of query: the first 10 of 12 rows", "k        n", "k\\x1b0   0"]
    assert len(lines) == 12
