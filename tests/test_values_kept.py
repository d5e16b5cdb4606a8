"""Drawn columns of every type, written by other programs, come back from a query as they were."""

import csv
import io
import json
import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NOON = 1_709_294_400 * 10**9
WORDS = ["a", "B", "é", "x y", 'say "hi"', "a,b", "back\\slash", "two\nlines", "NA?", "[x]"]


def numbers(low, high):
    return lambda draw: draw.randint(low, high)


def decimals(digits, places):
    most = 10**digits - 1
    return lambda draw: Decimal(f"{draw.randint(-most, most)}e-{places}")


def moments(draw):
    return datetime(1990, 1, 1) + timedelta(microseconds=draw.randrange(2 * 10**15))


def words(draw):
    return draw.choice(WORDS)


def lists(item):
    return lambda draw: [item(draw) for _ in range(draw.randrange(4))]


def cents(draw):
    return draw.randint(-99_999, 99_999) / 100


# Each column's Arrow type, its edge values, and what draws the others.
SCALARS = {
    "small": (pa.int8(), [-128, 127], numbers(-9, 9)),
    "large": (pa.int64(), [-(2**63), 2**63 - 1], numbers(-(10**17), 10**17)),
    "unsigned": (pa.uint64(), [0, 2**64 - 1], numbers(0, 10**19)),
    "money": (pa.decimal128(12, 2), [Decimal("-0.01")], decimals(12, 2)),
    "wide": (pa.decimal128(38, 10), [Decimal("9" * 28 + "." + "9" * 10)], decimals(38, 10)),
    "price": (pa.float64(), [0.1, 1e-7], cents),
    "truth": (pa.bool_(), [True, False], lambda draw: draw.random() < 0.5),
    "day": (pa.date32(), [date(1000, 1, 1), date(9999, 12, 31)], lambda d: moments(d).date()),
    "moment": (pa.timestamp("us"), [datetime(1969, 12, 31, 23, 59, 59, 999_999)], moments),
    "instant": (pa.timestamp("us", "UTC"), [], lambda draw: moments(draw).replace(tzinfo=UTC)),
    "nanos": (pa.timestamp("ns"), [-1, NOON + 1, NOON + 2], numbers(NOON, NOON + 10**12)),
    "zoned_nanos": (pa.timestamp("ns", "UTC"), [NOON + 999], numbers(NOON, NOON + 10**4)),
    "clock": (pa.time64("us"), [time(), time.max], lambda draw: moments(draw).time()),
    "took": (
        pa.duration("us"),
        [timedelta(hours=9), timedelta(days=2), -timedelta(seconds=90.5)],
        lambda draw: timedelta(microseconds=draw.randrange(10**13)),
    ),
    "word": (pa.string(), [], words),
    "zip": (pa.string(), ["01234"], lambda draw: f"{draw.randrange(10**5):05}"),
    "phone": (pa.string(), [], lambda draw: f"+49{draw.randrange(10**8, 10**9)}"),
    "ip": (pa.string(), [], lambda draw: ".".join(str(draw.randint(100, 255)) for _ in range(4))),
    "long_id": (pa.string(), ["7" * 40], lambda draw: "7" * 39 + str(draw.randrange(10))),
}
OF_JSON = {
    "ratio": (pa.float64(), [math.inf, -math.inf, 5e-324, 1.7e308], lambda d: d.random() / 7),
    "blank": (pa.string(), [""], words),
    "version": (pa.string(), ["3.1", "3.10"], lambda draw: f"3.{draw.randrange(30)}"),
    "tags": (pa.list_(pa.string()), [[], ["", None]], lists(words)),
    "grid": (pa.list_(pa.list_(pa.int64())), [[[2**63 - 1], None]], lists(lists(numbers(0, 9)))),
    "items": (
        pa.list_(pa.struct([("sku", pa.string()), ("price", pa.float64())])),
        [[None, {"sku": None, "price": 0.1}]],
        lists(lambda draw: {"sku": words(draw), "price": cents(draw)}),
    ),
}
OF_PARQUET = {
    "thirds": (pa.float64(), [], lambda draw: draw.randrange(1, 1000) / 3),
    "single": (pa.float32(), [math.inf], lambda draw: draw.randrange(1000) / 4),
    "first_day": (pa.date32(), [date.min, date.max], lambda draw: moments(draw).date()),
    "first_moment": (pa.timestamp("us"), [datetime.min, datetime.max], moments),
    "millis": (pa.timestamp("ms", "UTC"), [-1], numbers(0, 10**12)),
    "seconds": (pa.duration("s"), [0, -86_400], numbers(0, 10**7)),
    "short_clock": (pa.time32("ms"), [0], numbers(0, 86_399_999)),
    "view": (pa.string_view(), [""], words),
    "views": (pa.list_(pa.string_view()), [[""]], lists(words)),
    "category": (pa.dictionary(pa.int8(), pa.string()), [""], words),
    "digits": (pa.string(), ["1", "2.5"], lambda draw: str(draw.randrange(10))),
    "counts": (
        pa.map_(pa.string(), pa.int64()),
        [[], [("", None)]],
        lambda draw: [(word, draw.randrange(9)) for word in draw.sample(WORDS, 2)],
    ),
    "days": (pa.list_(pa.date32()), [[date.min]], lists(lambda draw: moments(draw).date())),
    "ratios": (pa.list_(pa.float64()), [[math.inf]], lists(lambda draw: draw.random())),
}


def drawn_table(columns, seed):
    draw, arrays = random.Random(seed), {}
    for name, (kind, edges, drawn) in columns.items():
        values = [*edges, None, *(drawn(draw) for _ in range(29 - len(edges)))]
        draw.shuffle(values)
        arrays[name] = pa.array(values, kind)
    return pa.table({"row": range(30), **arrays})


def in_utc():
    return duckdb.connect().execute("set TimeZone = 'UTC'")


def as_duckdb_writes(table, options):
    def write(path):
        database = in_utc()
        database.register("drawn", table)
        database.execute(f"copy drawn to '{path}' ({options})")

    return write


def as_python_writes(table):
    """JSON Lines, with decimals as numbers and all that JSON lacks as DuckDB spells it."""
    database = in_utc()
    database.register("drawn", table)
    cast = (
        f"{name}::varchar" if pa.types.is_temporal(kind) or pa.types.is_decimal(kind) else name
        for name, kind in zip(table.column_names, table.schema.types, strict=True)
    )
    rows = database.sql(f"select {', '.join(cast)} from drawn").fetchall()
    lines = (json.dumps(dict(zip(table.column_names, row, strict=True))) + "\n" for row in rows)
    return lambda path: path.write_text("".join(lines))


STORED_BY_DUCKDB = {name: column for name, column in SCALARS.items() if name != "took"}
WRITERS = {
    "csv by DuckDB": ("csv", SCALARS, lambda table: as_duckdb_writes(table, "format csv")),
    "jsonl by Python": ("jsonl", SCALARS | OF_JSON, as_python_writes),
    "json by DuckDB": (
        "json",
        SCALARS | OF_JSON,
        lambda table: as_duckdb_writes(table, "format json, array true"),
    ),
    "parquet by Arrow": (
        "parquet",
        SCALARS | OF_JSON | OF_PARQUET,
        lambda table: lambda path: pq.write_table(table, path, row_group_size=7),
    ),
    "parquet by DuckDB": (
        "parquet",
        STORED_BY_DUCKDB | OF_JSON | {"seconds": (pa.duration("s"), [0], numbers(0, 10**6))},
        lambda table: as_duckdb_writes(table, "format parquet"),
    ),
}


def comparable(column, kind):
    """Gives a result's column as Python's values, whichever type holds them without loss."""
    if pa.types.is_nested(kind):
        return [cell and json.loads(cell) for cell in column.to_pylist()]
    if pa.types.is_floating(kind):
        return [None if cell is None else float(cell) for cell in column.to_pylist()]
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp(kind.unit, kind.tz)).cast(pa.int64()).to_pylist()
    return column.to_pylist()


def shown(expression, kind):
    if pa.types.is_nested(kind):
        return f"to_json({expression})::varchar"
    is_clock = pa.types.is_time(kind) or pa.types.is_duration(kind)
    return f"epoch_us({expression})" if is_clock else expression


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("writer", WRITERS)
def test_drawn_columns_come_back_whole(project, writer, seed):
    file_format, columns, write = WRITERS[writer]
    table = drawn_table(columns, seed)
    for number, start in enumerate((0, 11)):
        path = project.write(f"data/{number}.{file_format}", "")
        write(table.slice(start, 19 if start else 11))(path)
    kinds = {name: kind for name, (kind, _, _) in columns.items()}
    ordered = [name for name, kind in kinds.items() if not pa.types.is_nested(kind)]
    measures = {f"count(distinct {name})": pa.int64() for name in kinds}
    measures |= {f"{end}({name})": kinds[name] for name in ordered for end in ("min", "max")}
    queries = {
        "star": (kinds, "from (select * from d) order by row"),
        "filtered": (kinds, "from d where row % 3 > 0 order by row"),
        "split": (measures, "from d"),
        "plain": (measures, "from (select * from d)"),
    }
    jobs = {
        name: {
            "kind": "sql",
            "query": f"select {', '.join(shown(*item) for item in items.items())} {rest}",
        }
        for name, (items, rest) in queries.items()
    }

    project.run({"format": file_format}, jobs=jobs)

    oracle = in_utc()
    oracle.register("drawn", table)
    oracle.execute("create table d as from drawn")
    for name, (items, _) in queries.items():
        ours = pq.read_table(project.result("table.parquet", name))
        theirs = oracle.sql(jobs[name]["query"]).to_arrow_table()
        for place, (item, kind) in enumerate(items.items()):
            assert comparable(ours[place], kind) == comparable(theirs[place], kind), (name, item)
        assert project.summary(name)["rows"]["rejected"] == 0


def write_jsonl(project, *records, name="a"):
    project.write(f"data/{name}.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def write_parquet(project, name="a", **columns):
    pq.write_table(pa.table(columns), project.write(f"data/{name}.parquet", ""))


def write_column(project, cells, name="a"):
    lines = io.StringIO()
    csv.writer(lines).writerows([["x", "n"], *([cell, 1] for cell in cells)])
    project.write(f"data/{name}.csv", lines.getvalue())


def answer(project, query, **dataset):
    project.run(dataset, {"kind": "sql", "query": query})
    return ["|".join(row) for row in project.rows()]


def refusal(project, query, **dataset):
    return project.fails(dataset, {"kind": "sql", "query": query})


@pytest.mark.parametrize(
    ("cells", "sql_type"),
    [
        (["12E3", "12000"], "VARCHAR"),
        (["5", "32e0134"], "VARCHAR"),
        (["1.2E3", "1e+05", "2e-3"], "DECIMAL(18,3)"),
        (["+4930123456", "+4930123457"], "VARCHAR"),
        (["+49 301 234 567"], "VARCHAR"),
        (["+123456", "-1234567", "+1234567.50"], "DECIMAL(18,2)"),
        (["192.168.100.200", "110.111.112.113"], "VARCHAR"),
        (["1.234.567.890", "1.200.000.000"], "BIGINT"),
        (["1" * 39], "VARCHAR"),
        (["0." + "3" * 40], "VARCHAR"),
        (["1" * 38], "HUGEINT"),
        (["9:30", "10:05:07", "NA", "9:30 pm"], "TIME"),
        (["9:30", "120:00:00"], "INTERVAL"),
        (["9:30", "45:10"], "VARCHAR"),
        (["9:30:00.0000001"], "VARCHAR"),
        (["2024-03-01 10:00:00.123456000"], "TIMESTAMP"),
        (["2024-03-01 10:00:00.1234567", "2024-03-02"], "TIMESTAMP_NS"),
        (["2024-03-01 10:00:00.1234567", "9999-12-31"], "VARCHAR"),
    ],
)
def test_a_type_of_text_loses_nothing_however_the_files_are_cut(project, cells, sql_type):
    query = "select distinct typeof(x) from d"
    write_column(project, cells)
    assert answer(project, query) == [sql_type]

    for number, cell in enumerate(cells):
        write_column(project, [cell], "a" * (number + 1))
    assert answer(project, query, skip_rows=0, count_total_row=True) == [sql_type]


def test_two_long_ids_do_not_join(project):
    write_column(project, ["7" * 40 + digit for digit in "123"])

    assert answer(project, "select count(*) from d a join d b using (x)") == ["3"]


def test_codes_are_ordered_as_text_but_signed_amounts_are_not(project):
    write_column(project, ["192.168.100.200", "10.0.0.1", "+4930123456"])
    assert answer(project, "select max(x) from d") == ["192.168.100.200"]

    write_column(project, ["+12345678", "+9234567", "-5"])
    assert "'+9234567'" in refusal(project, "select max(x) from d")
    assert answer(project, "select max(x) from d", types={"x": "number"}) == ["12345678"]


def test_times_of_day_are_ordered_and_added_up_by_value(project):
    write_column(project, ["9:30", "10:05", "12:15 AM", "1:00 PM"])
    query = "select min(x), max(x), count(*) filter (x > '9:45') from d"
    assert answer(project, query) == ["00:15:00|13:00:00|2"]
    assert answer(project, "select x from d where x like '%M'") == ["12:15 AM", "1:00 PM"]
    assert answer(project, "select x || '', hour(x) from d order by x desc limit 1") == [
        "1:00 PM|13"
    ]
    assert "'9:00'" in refusal(project, "select count(*) from d where x > '9'")

    write_column(project, ["9:30", "37:00:00", "-0:30:00"])
    for table in ("d", "(select * from d)"):
        query = f"select sum(x), max(x), count(*) filter (x > '10 hours') from {table}"
        assert answer(project, query) == ["46:00:00|37:00:00|1"]


@pytest.mark.parametrize("table", ["d", "(select * from d)"])
def test_short_durations_can_be_computed_with(project, table):
    project.write("data/a.csv", "began,worked\n9:00,7:30\n8:45,20:15\n")
    query = f"""select sum(worked), sum(worked::interval), max(worked - began), max(worked * 2),
        count(*) filter (worked > interval 8 hours), max(date '2024-03-01' + began) from {table}"""

    assert answer(project, query) == ["27:45:00|27:45:00|11:30:00|40:30:00|1|2024-03-01T09:00:00"]


def test_declared_clocks_reject_what_does_not_fit_and_are_handed_on(project):
    write_column(project, ["9:30", "09:30:00", "45:10", "soon"])
    jobs = {
        "j": {"by": ["x"]},
        "kept": {"kind": "rows"},
        "longest": {"kind": "sql", "query": "select max(x), min(typeof(x)) from kept"},
    }

    project.run({"types": {"x": "duration"}, "max_rejects": 1}, jobs=jobs)
    assert project.rows() == [["09:30:00", "2"], ["45:10:00", "1"]]
    assert project.rows(job="longest") == [["45:10:00", "INTERVAL"]]
    kept = pq.read_table(project.result("table.parquet", "kept"))["x"].to_pylist()
    assert kept[-1] == timedelta(hours=45, minutes=10)

    project.run({"types": {"x": "time"}, "max_rejects": 2}, jobs=jobs)
    assert project.rows() == [["09:30:00", "2"]]
    assert project.rows(job="longest") == [["09:30:00", "TIME"]]
    assert "'45:10' is not a time of day" in project.text("rejects.csv")


@pytest.mark.parametrize("offset", ["", "Z"])
@pytest.mark.parametrize("column", ["x", "time"])
def test_nanoseconds_decide_comparisons_and_do_not_round_a_day(project, column, offset):
    fractions = ["999999", "9999990", "9999996", "999999999"]
    write_column(project, [f"2024-03-01T23:59:59.{fraction}{offset}" for fraction in fractions])
    last_micro, timed = "'2024-03-01 23:59:59.999999'", {"time": {"column": "x"}}
    wanted = {
        f"{column} > {last_micro}": 2,
        f"{column} <= timestamp {last_micro}": 2,
        f"{column} >= '2024-03-01 23:59:59.9999996'": 2,
        f"{column} < '2024-03-02'": 4,
        f"{column} between date '0001-01-01' and '9999-12-31'": 4,
        f"{column}::date = '2024-03-01' and day({column}) = 1": 4,
        f"date_trunc('hour', {column}) + interval 1 hour > {column}": 4,
    }
    counts = " union all ".join(f"select count(*) from d where {test}" for test in wanted)

    assert answer(project, counts, **timed) == list(map(str, wanted.values()))
    spans = (
        f"select epoch_ns(max({column})) - epoch_ns(min({column})), max({column}) - min({column})"
    )
    assert answer(project, f"{spans} from d", **timed) == ["999|00:00:00"]
    as_text = "select epoch_ns(x) % 1000 from (select * from d) where right(x, 4) like '%6%'"
    assert answer(project, as_text) == ["600"]


@pytest.mark.parametrize(
    ("values", "sql_type"),
    [
        (["9.50", "100.00", "", "NA"], "DECIMAL(18,2)"),
        (["12", 1.5], "DECIMAL(18,1)"),
        (["3.1", "3.10"], "VARCHAR"),
        (["1,200.50"], "VARCHAR"),
        (["+5"], "VARCHAR"),
        (["-0"], "VARCHAR"),
        ([1.5, math.inf], "DOUBLE"),
        ([1.5, "Infinity"], "VARCHAR"),
        ([10**40], "VARCHAR"),
        (["[1]"], "VARCHAR"),
        ([["9.50"], ["100.00"]], "DECIMAL(18,2)[]"),
        ([["3.1"], ["3.10"]], "VARCHAR[]"),
        ([["2024-03-01"], [None], []], "VARCHAR[]"),
        ([{"b": 1, "a": [1.5]}, {"c": True}], "STRUCT(b BIGINT, c BOOLEAN, a DECIMAL(18,1)[])"),
    ],
)
def test_a_json_string_is_a_number_only_if_that_spells_it_again(project, values, sql_type):
    query = "select distinct typeof(x) from d"
    write_jsonl(project, *({"x": value} for value in values))
    assert answer(project, query, format="jsonl") == [sql_type]

    for number, value in enumerate(values):
        write_jsonl(project, {"x": value}, name="a" * (number + 1))
    assert answer(project, query, format="jsonl") == [sql_type]


def test_the_numbers_of_json_are_never_in_doubt(project):
    write_jsonl(project, {"x": 1.125, "y": "4,25"}, {"x": 2, "y": "1,5"})
    query = "select sum(x), sum(y) from d"

    assert answer(project, query, format="jsonl") == ["3.125|5.75"]


@pytest.mark.parametrize("file_format", ["jsonl", "parquet"])
def test_an_empty_string_is_a_value_to_a_query_and_missing_to_a_tally(project, file_format):
    notes = ["", None, "x", "", "y"]
    if file_format == "jsonl":
        write_jsonl(project, *({"note": note} for note in notes))
    else:
        write_parquet(project, note=notes)
    dataset = {"format": file_format, "derive": {"loud": "upper(note)"}}
    groups = "select note is null, count(*) from d group by note order by note"

    assert answer(project, groups, **dataset) == ["false|2", "false|1", "false|1", "true|1"]
    counts = "select count(note), count(loud), count(distinct note) from d"
    assert answer(project, counts, **dataset) == ["4|4|3"]
    assert answer(project, counts, **dataset, missing=[""]) == ["2|2|2"]
    project.run(dataset, {"by": ["note"]})
    assert project.rows() == [["", "3"], ["x", "1"], ["y", "1"]]


@pytest.mark.parametrize("use", ["len(tags)", "tags[1]", "tags[1:2]", "contains(tags, 'a')"])
@pytest.mark.parametrize("other", ["solo", 5, {"a": 1}])
def test_one_other_value_among_lists_does_not_make_them_characters(project, use, other):
    write_jsonl(project, {"tags": ["a", "b"]}, {"tags": ["c"]})
    write_jsonl(project, {"tags": other}, name="b")

    for query in (f"select {use} from d", f"select count(*) from d where {use} is not null"):
        assert "tags has lists or objects beside" in refusal(project, query, format="jsonl")
    cure = "select max(case when tags like '[%' then json_array_length(tags) end) from d"
    assert answer(project, cure, format="jsonl") == ["2"]


@pytest.mark.parametrize(
    "query",
    [
        "select i.sku from (select unnest(items) as i from d) order by i.price{} desc limit 1",
        "select arg_max(s, p) from (select i.sku as s, i.price{} as p from d, unnest(items) t(i))",
        "select arg_max(items[1].sku, items[1].price{}) from d",
        "select items[1].sku from d where items[1].price{} > items[2].price{}",
    ],
)
def test_numbers_in_nested_strings_are_not_ordered_as_text(project, query):
    cheap, dear = {"sku": "a", "price": "9.5"}, {"sku": "b", "price": "100"}
    write_jsonl(project, {"items": [cheap, dear]})
    write_jsonl(project, {"items": [dear, cheap]}, name="b")

    assert "items.price looks like" in refusal(project, query.replace("{}", ""), format="jsonl")
    assert answer(project, query.replace("{}", "::double"), format="jsonl") == ["b"]
    assert answer(project, query.replace("{}", "::varchar"), format="jsonl") == ["a"]


def test_a_mixed_field_keeps_its_numbers_and_is_no_list(project):
    write_jsonl(project, {"x": [{"v": "text"}, {"v": {"a": 1}}, {"v": [1, 2]}]})
    fields = "from (select unnest(x) as f from d)"

    assert answer(project, f"select f.v {fields}", format="jsonl") == ["text", '{"a":1}', "[1,2]"]
    assert "x.v has lists" in refusal(project, f"select len(f.v) {fields}", format="jsonl")


def test_contains_searches_a_list_for_an_item(project):
    write_jsonl(project, {"tags": ["ab"]}, {"tags": ["a"]})

    assert answer(project, "select tags[1] from d where contains(tags, 'a')", format="jsonl") == [
        "a"
    ]


def test_a_key_behind_a_list_is_not_taken_for_missing(project):
    write_jsonl(project, {"item": {"n": 2}}, {"item": []}, {"item": [{"n": 3}, {"n": 4}]})

    assert "line 3 has a list at 'item'" in project.fails({"format": "jsonl"}, {"sum": ["item.n"]})
    cure = "unnest(json_extract(item, '$..n'))"
    assert cure in refusal(project, "select sum(item.n) from d", format="jsonl")
    total = f"select sum(n::integer) from (select {cure} as n from d)"
    assert answer(project, total, format="jsonl") == ["9"]
    assert len(answer(project, "from d", format="jsonl")) == 3


def test_keys_that_differ_in_case_are_never_one_column(project):
    write_jsonl(project, {"t": 1, "T": 1700}, {"t": 2}, {"T": 1800})
    jsonl = {"format": "jsonl"}

    assert answer(project, "select sum(t) from d", **jsonl) == ["3"]
    assert answer(project, 'select sum("T") from d', **jsonl) == ["3500"]
    for job in (
        {"kind": "sql", "query": 'select t, "T" from d'},
        {"kind": "sql", "query": "select * from d"},
        {"by": ["t"], "max": ["T"]},
    ):
        assert "aliases: {" in project.fails(jsonl, job)
    assert "aliases: {" in project.fails(jsonl | {"derive": {"ms": '"T"'}}, {"sum": ["t", "ms"]})
    for query in ("select t, ms from d", "select * from d"):
        assert answer(project, query, **jsonl, aliases={"ms": ["T"]}) == ["1|1700", "2|", "|1800"]


def test_floats_are_exact_only_if_someone_may_have_typed_them(project):
    write_parquet(project, price=[0.1, 0.2], share=[1 / 3, 1 / 7])
    parquet, query = {"format": "parquet"}, "select sum(price), typeof(sum(share * share)) from d"
    assert answer(project, query, **parquet) == ["0.3|DOUBLE"]

    project.run(parquet, {"sum": ["share"]})
    exact = str(Decimal(repr(1 / 3)) + Decimal(repr(1 / 7)))
    assert project.rows() == [["2", exact]]
    assert answer(project, "select sum(share) from d", **parquet, types={"share": "number"}) == [
        exact
    ]

    write_parquet(project, "b", price=[*[0.5] * 20, 0.1 + 0.2], share=[0.5] * 21)
    assert answer(project, "select distinct typeof(price) from d", **parquet) == ["DOUBLE"]


def test_stored_values_keep_their_type_beside_marks_and_other_files(project):
    write_parquet(project, at=[date.min, date(1900, 1, 1)], ratio=[math.inf, -999.0])
    write_parquet(project, "b", at=[datetime(2024, 3, 1, 12, tzinfo=UTC)], ratio=[1])
    query = 'select year("at"), ratio from d'

    rows = answer(project, query, format="parquet", missing=["-999", "1900-01-01"])

    assert rows == ["1|inf", "|", "2024|1"]


@pytest.mark.parametrize("file_format", ["jsonl", "parquet"])
@pytest.mark.parametrize("types", [{}, {"ratio": "float"}])
def test_infinity_passes_a_bound_and_is_a_reject_in_an_exact_sum(project, file_format, types):
    ratios, dataset = [1.5, math.inf, 200.0, -math.inf], {"format": file_format, "types": types}
    if file_format == "jsonl":
        write_jsonl(project, *({"ratio": ratio} for ratio in ratios))
    else:
        write_parquet(project, ratio=ratios)

    assert answer(project, "select ratio from d where ratio > 100", **dataset) == ["inf", "200"]
    assert answer(project, "select count(*) from d where ratio <= 2", **dataset) == ["2"]
    assert "is not a number" in project.fails(dataset, {"sum": ["ratio"]})


def test_a_rows_job_hands_on_all_that_parquet_holds(project):
    table = drawn_table(SCALARS | OF_JSON | OF_PARQUET, 0)
    pq.write_table(table, project.write("data/a.parquet", ""))
    measures = "min(first_day), max(took), min(nanos), max(ratio), max(len(tags)), max(clock)"
    jobs = {
        "r": {"kind": "rows"},
        "j": {"kind": "sql", "query": f"select {measures} from d"},
        "k": {"kind": "sql", "query": f"select {measures} from r"},
    }

    project.run({"format": "parquet"}, jobs=jobs)

    assert project.rows() == project.rows(job="k")
    assert project.rows()[0][0] == "0001-01-01"


def test_an_interval_of_months_is_refused_only_where_it_is_read(project):
    path = project.write("data/a.parquet", "")
    duckdb.sql(f"copy (select interval 1 month as span, 1 as n) to '{path}'")

    assert "intervals of months" in refusal(project, "select span from d", format="parquet")
    assert answer(project, "select n from d", format="parquet") == ["1"]
