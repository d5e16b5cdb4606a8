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


@pytest.mark.parametrize("kind", [pa.float64(), pa.dictionary(pa.int8(), pa.float64())])
def test_an_id_is_one_key_as_an_integer_and_as_a_double(project, kind):
    ids = [7, 10**10, 12345678901, -(10**15), 2**53 - 1]
    doubles = pa.array([*map(float, ids), None])
    doubles = doubles if kind == pa.float64() else doubles.dictionary_encode()
    project.write("data/a", as_parquet({"id": ids}))
    project.write("data/b", as_parquet({"id": doubles}))
    assert dict(project.run(PARQUET, {"by": ["id"]}).rows()) == {"": "1"} | {
        str(each): "2" for each in ids
    }
    field = {"name": "id", "type": "integer", "constraints": {"unique": True}}
    project.fails(PARQUET, {"kind": "validate", "schema": {"fields": [field]}})
    assert project.rows()[1:] == [["id", "type", "0"], ["id", "unique", "5"]]


def test_large_floats_are_written_out_below_1e21(project):
    doubles = [1709294400123.25, 10000000000.000002, 9.99e20, 1e21, float("-inf"), 0.5]
    singles = pa.array([1e10, 1.5e12, -2e20, 1e30, float("nan"), 100], pa.float32())
    project.write("data/a", as_parquet({"double": doubles, "single": singles}))
    written = zip(*project.run(PARQUET, {"kind": "rows"}).rows(), strict=True)
    assert pq.read_table(project.result("table.parquet"))["double"].to_pylist() == doubles
    assert dict(zip(["double", "single"], map(list, written), strict=True)) == {
        "double": ["1709294400123.25", "10000000000.000002", "999" + "0" * 18, "1e+21", "'-inf", "0.5"],
        "single": ["10000000000", "1500000000000", "-2" + "0" * 20, "1e+30", "nan", "100"],
    }  # fmt: skip


def with_optional_map_keys():
    """As Athena and older versions of Presto and Trino write a map."""
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    whole = as_parquet({"k": ["b"], "m": maps}, store_schema=False)
    return whole.replace(b"\x25\x00\x18\x03key", b"\x25\x02\x18\x03key")


def marked_as_lzo():
    whole = as_parquet({"k": ["b"]}, compression="snappy")
    return whole.replace(b"\x18\x01k\x15\x02", b"\x18\x01k\x15\x06")


def marked_as_encrypted():
    return b"PARE" + as_parquet({"k": ["b"]})[4:-4] + b"PARE"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(with_optional_map_keys, "Map keys"), (marked_as_lzo, "LZO"), (marked_as_encrypted, "encrypted")],
)  # fmt: skip
def test_a_file_that_pyarrow_does_not_support_is_not_skipped_as_damaged(project, content, cause):
    project.write("data/a", as_parquet({"k": ["a"]}))
    project.write("data/b", content())
    message = project.fails(PARQUET | {"on_damaged": "skip"}, {"by": ["k"]})
    assert "data/b" in message and cause in message and "corrupt" not in message


@pytest.mark.parametrize("compression", ["snappy", "gzip", "zstd", "lz4", "brotli"])
@pytest.mark.parametrize("harm", ["cut", "page", "header", "footer", "hole"])
def test_a_damaged_file_can_be_skipped(project, compression, harm):
    keys = [f"key {n}" for n in range(2000)]
    whole = as_parquet({"k": keys}, compression=compression, write_page_checksum=True)
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    start = {"page": 200, "header": 4, "footer": footer}.get(harm, 0)
    spoilt = {"cut": whole[:-20], "hole": whole[:4] + bytes(500) + whole[504:]}
    project.write("data/a", as_parquet({"k": ["a"]}))
    project.write("data/b", spoilt.get(harm, whole[:start] + b"\xff" * 9 + whole[start + 9 :]))
    assert project.run(PARQUET | {"on_damaged": "skip"}, {"by": ["k"]}).rows() == [["a", "1"]]
    assert list(project.summary()["damaged"]) == ["data/b"]
