"""Parquet."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.formats import parquet

PARQUET = {"format": "parquet"}


def as_parquet(columns, **options):
    pq.write_table(pa.table(columns), out := pa.BufferOutputStream(), **options)
    return out.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("values", "kind", "total"),
    [
        ([0.1, 0.2, None], pa.float64(), "0.3"),
        ([0.1, 0.2, float("nan")], pa.float32(), "0.3"),
        ([0.1 + 0.2, 1e19], pa.float64(), "10000000000000000000.30000000000000004"),
        ([2**63 - 1, 2**63 - 1, -1, None], pa.int64(), str(2**64 - 3)),
        ([2**64 - 1, 1], pa.uint64(), str(2**64)),
        ([-128, -1], pa.int8(), "-129"),
        ([Decimal("-1.10"), Decimal("0.20"), None], pa.decimal128(9, 2), "-0.90"),
        ([Decimal("1.10"), Decimal("0.20")], pa.decimal256(40, 2), "1.30"),
        (["1.5", "2", None], pa.string(), "3.5"),
    ],
)
def test_sums_are_exact_and_a_float_is_its_shortest_spelling(project, values, kind, total):
    project.write("data/a", as_parquet({"v": pa.array(values, kind)}))
    assert project.run(PARQUET, {"sum": ["V"]}).rows() == [[str(len(values)), total]]


def test_each_type_as_text(project):
    moment = datetime(2024, 3, 1, 10, 0, 0, 500_000)
    columns = {
        "s": [{"a": {"b": 1}, "c": "x"}, None],
        "flag": [True, None],
        "day": [date(2024, 3, 1), None],
        "clock": pa.array([moment, moment.replace(microsecond=0)], pa.timestamp("ns")),
        "instant": pa.array([moment.replace(tzinfo=UTC), None], pa.timestamp("ms", "Asia/Tokyo")),
        "list": [[1, 2], []],
        "bytes": [b"\xc3", b"\xa9"],
        "float": [2.0, 0.25],
    }
    project.write("data/a", as_parquet(columns))
    assert project.run(PARQUET, {"kind": "rows"}).text().splitlines() == [
        "s.a.b,s.c,flag,day,clock,instant,list,bytes,float",
        '1,x,true,2024-03-01,2024-03-01T10:00:00.5,2024-03-01T10:00:00.5+00:00,"[1,2]",\\xc3,2',
        ",,,,2024-03-01T10:00:00,,[],\\xa9,0.25",
    ]
    assert project.run(PARQUET, {"by": ["s.c"], "sum": ["s.a.b"]}).rows() == [
        ["", "1", "0"],
        ["x", "1", "1"],
    ]


@pytest.mark.parametrize(
    ("kind", "options", "day"),
    [
        (pa.timestamp("us"), {}, "01"),
        (pa.timestamp("ns", "UTC"), {}, "02"),
        (
            pa.timestamp("us"),
            {"use_deprecated_int96_timestamps": True, "store_schema": False},
            "02",
        ),
    ],
)
def test_a_clock_reading_is_in_the_jobs_zone_and_an_instant_is_not(project, kind, options, day):
    project.write(
        "data/a", as_parquet({"t": pa.array([datetime(2024, 3, 1, 20)], kind)}, **options)
    )
    project.run(PARQUET | {"time": "t"}, {"every": "day", "timezone": "Asia/Tokyo"})
    assert project.rows() == [[f"2024-03-{day}T00:00:00+09:00", "1"]]


def test_only_the_needed_columns_are_read(project):
    whole = as_parquet(
        {"k": ["a", "b"], "other": ["MARK", "x"]}, compression="none", write_page_checksum=True
    )
    project.write("data/a", whole.replace(b"MARK", b"mark", 1))
    assert project.run(PARQUET, jobs={"j": {"by": ["k"]}, "n": {}}).rows() == [
        ["a", "1"],
        ["b", "1"],
    ]
    assert project.rows(job="n") == [["2"]]
    assert "data/a: truncated or corrupt Parquet" in project.fails(PARQUET, {"by": ["other"]})


def test_many_batches_rejects_by_row_and_drifting_columns(project, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 7)
    values = [str(n) for n in range(100)]
    project.write(
        "data/a", as_parquet({"k": ["x", "y", None, "x"] * 25, "v": values}, row_group_size=30)
    )
    project.write("data/b", as_parquet({"key": ["z"]}))
    dataset, job = (
        PARQUET | {"aliases": {"k": "key"}, "optional": "v"},
        {"by": ["k"], "sum": ["v"], "where": {"k": {"not": "y"}}},
    )
    assert project.run(dataset, job).rows() == [
        ["", "25", "1250"],
        ["x", "50", "2475"],
        ["z", "1", "0"],
    ]
    project.write(
        "data/a", as_parquet({"k": ["x"] * 100, "v": [*values[:-1], "?"]}, row_group_size=30)
    )
    assert "data/a, line 100: v '?' is not a number: 'k=x, v=?'" in project.fails()


@pytest.mark.parametrize(
    ("mark", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("files", ["data", "data/t/data/*.parquet"])
def test_a_table_with_a_log_is_refused_by_name(project, mark, kind, files):
    project.write("data/t/data/a.parquet", as_parquet({"k": [1]}))
    project.write(f"data/t/{mark}", "{}")
    assert f"data/t is a table in {kind} format" in project.fails(PARQUET | {"files": files}, {})


def test_the_wrong_format_is_named(project):
    project.write("data/a", as_parquet({"k": [1]}))
    assert "format: parquet" in project.fails({}, {})
    assert "map takes text" in project.fails(PARQUET, {"kind": "mapreduce", "map": "cat"})
    project.write("data/a", "k\n1\n")
    assert "not a Parquet file" in project.fails(PARQUET, {})
