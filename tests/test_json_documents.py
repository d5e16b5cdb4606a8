"""JSON arrays, wrapped records and objects one after another; and nested values in SQL."""

import json
import random
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tallyflow.formats.json.records import Documents

ORDERS = [{"region": "north", "amount": 10}, {"region": "south", "amount": 0.5}] * 2
SUMS, SUMMED = {"by": ["region"], "sum": ["amount"]}, [["north", "2", "20"], ["south", "2", "1.0"]]
JSON = {"format": "json"}
dumps = json.dumps


@pytest.mark.parametrize(
    ("text", "records"),
    [
        (dumps(ORDERS), None),
        ("\ufeff" + dumps(ORDERS, indent=2).replace("\n", "\r\n"), None),
        (dumps(ORDERS[:1]) + "\n[ ]\n" + dumps(ORDERS[1:]), None),
        ("".join(map(dumps, ORDERS)), None),
        ("\n".join(dumps(each, indent=1) for each in ORDERS) + "\n\n", None),
        (dumps({"next": [{"data": 1}, "]"], "data": ORDERS, "n": 4}), "data"),
        (dumps({"Result": {"n": 4, "Items": ORDERS}}, indent=2), "result.items"),
        (dumps({"a.b": ORDERS}), "a.b"),
        (dumps({"data": ORDERS[:3]}) + '{"data": null}' + dumps({"data": ORDERS[3:]}), "data"),
        (dumps([{"data": ORDERS[:3]}, {"data": []}, {"data": ORDERS[3:]}]), "data"),
    ],
    ids=range(10),
)
def test_each_form_gives_the_same_table(project, text, records):
    project.write("data/a.json.gz", text)
    assert project.run(JSON | ({"records": records} if records else {}), SUMS).rows() == SUMMED
    assert project.summary()["rows"]["empty"] == 0


def drawn_value(draw, depth=0):
    text = "".join(draw.choices('ab"\\,:{}[] \né', k=draw.choice([0, 1, 3, 70])))
    if depth > 2 or draw.random() < 0.5:
        return draw.choice([text, text, 1.5, None, True])
    members = {f"{text}{n}": drawn_value(draw, depth + 1) for n in range(draw.randrange(4))}
    return draw.choice([members, list(members.values())])


@pytest.mark.parametrize("seed", range(20))
def test_records_are_those_of_pythons_parser_wherever_a_read_ends(seed):
    import io

    draw = random.Random(seed)
    for _ in range(15):
        records = [{"v": drawn_value(draw)} for _ in range(draw.randrange(6))]
        wrapped = {"x": drawn_value(draw), "rows": records, "y": drawn_value(draw)}
        indent = draw.choice([None, 1])
        text, path = draw.choice(
            [
                (dumps(records, indent=indent), []),
                (dumps(wrapped, indent=indent), ["rows"]),
                (" ".join(dumps(each, indent=indent) for each in records), []),
            ]
        )
        size = draw.choice([1, 7, 64, 65, 1000])
        pieces = Documents(io.BytesIO(text.encode()).readinto, size).record_lines(path)
        assert list(map(json.loads, b"".join(map(bytes, pieces)).splitlines())) == records


def test_a_cut_anywhere_is_damage(project):
    text = dumps({"n": "x", "data": ORDERS[:2]})
    for size in range(len(text)):
        project.write(f"data/{size}.json", text[:size])
    project.write("data/whole.json", text)
    project.run(JSON | {"records": "data", "on_damaged": "skip"}, {})
    assert project.rows() == [["2"]] and project.summary()["files"]["damaged"] == len(text)


@pytest.mark.parametrize(
    ("text", "dataset", "message"),
    [
        (dumps(ORDERS), {"format": "jsonl"}, "format: json"),
        (dumps(ORDERS, indent=1), {"format": "jsonl"}, "format: json"),
        (dumps({"data": {"items": ORDERS}}), JSON, 'records: "data.items"'),
        (dumps({"items": ORDERS}), JSON | {"records": "item"}, "Did you mean 'items'?"),
        (dumps({"items": 3}), JSON | {"records": "items"}, "has no array at 'items'"),
        (dumps([*ORDERS, 7]), JSON, "record 5: not a JSON object"),
        ('[{"a": 1} {"a": 2}]', JSON, "record 1: not a JSON object"),
        ('[{"a": "x\ny"}]', JSON, "record 1: not a JSON object"),
        (dumps(ORDERS) + "<html>", JSON, "not JSON: '<html>'"),
        ('{"a": 1}}', JSON, "not JSON"),
        ('{"n": 1, data: [{"a": 1}]}', JSON | {"records": "data"}, "in place of a quoted key"),
        ('{"n" 1, "data": [{"a": 1}]}', JSON | {"records": "data"}, "in place of a quoted key"),
        ("{'data': [{'a': 1}]}", JSON | {"records": "data"}, "in place of a quoted key"),
        (r'{"\q": 1, "data": [{"a": 1}]}', JSON | {"records": "data"}, "in place of a quoted key"),
        ('{"n": 1, "da', JSON | {"records": "data"}, "truncated"),
        ('{"n": 1, "data" ', JSON | {"records": "data"}, "truncated"),
        ('{"n": 1,', JSON | {"records": "data"}, "truncated"),
    ],
    ids=range(17),
)
def test_a_fault_names_its_cause(project, text, dataset, message):
    project.write("data/a.json", text)
    assert message in project.fails(dataset, {})


def test_a_lone_object_can_be_one_row(project):
    project.write("data/a.json", dumps({"id": 1, "items": ORDERS}))
    assert project.run(JSON | {"records": "."}, {"by": ["id"]}).rows() == [["1", "1"]]


def test_a_document_larger_than_a_line_may_be(project):
    records = [{"region": "north", "amount": n, "note": "x" * 60} for n in range(200_000)]
    project.write("data/a.json", dumps({"skipped": records, "data": records}))
    assert project.run(JSON | {"records": "data"}, SUMS).rows() == [
        ["north", "200000", "19999900000"]
    ]


@pytest.mark.workflow
def test_the_commands_find_the_records(project):
    project.write("a.json", dumps({"count": 4, "data": ORDERS}))
    assert project.cli("count", "--by", "region", "a.json").stdout.endswith("south,2\n")
    assert project.cli("sql", "select sum(amount) from 'a.json'").stdout.endswith("21.0\n")
    project.cli("init", "--from", "a.json")
    dataset = yaml.safe_load((project.path / "config.yaml").read_text())["datasets"]["data"]
    assert dataset == {"files": "a.json", "format": "json", "records": "data"}


# Lists and structs.

BASKETS = [
    {"id": 1, "by": {"name": "Ann", "age": 30}, "tags": ["new", "gift"], "items": [{"sku": "a", "n": 2, "price": 0.1}, {"sku": "b", "n": 1, "price": 0.2}]},
    {"id": 2, "by": {"name": 'B "1" \\', "age": None}, "tags": [], "items": None},
    {"id": 3, "by": {"name": "Cy", "age": 41}, "tags": ["new"], "items": [{"sku": "a", "n": 5, "price": 1.25}]},
]  # fmt: skip
NESTED_QUERIES = [
    "select item.sku, sum(item.n) from (select unnest(items) as item from d) group by all",
    "select id, item.sku from d, unnest(items) as t(item)",
    "select id, unnest(items, recursive := true) from d",
    "select id, len(tags), tags[1], items[1].sku from d",
    "select id from d where list_contains(tags, 'gift') or items[1].n > 4",
    "select len(tags) as n, count(*) from d group by 1",
    "select sum(list_sum(list_transform(items, lambda x: x.n))) from d",
    'select unnest("by") from d',
    'select "by".name from d where "by".age > 35',
    "select tag, count(*) from (select unnest(tags) as tag from d) group by 1",
]


def plain(rows):
    return sorted(
        ([float(v) if isinstance(v, Decimal) else v for v in row] for row in rows), key=str
    )


@pytest.mark.parametrize("form", ["json", "jsonl", "parquet", "a job's table"])
def test_nested_values_give_duckdbs_answers(project, form):
    whole = pa.Table.from_pylist(BASKETS)
    (project.path / "data").mkdir()
    for number, basket in enumerate(BASKETS):
        if form == "parquet":
            pq.write_table(whole.slice(number, 1), f"data/{number}")
        else:
            project.write(f"data/{number}", dumps([basket] if form == "json" else basket))
    jobs = {f"q{n}": {"kind": "sql", "query": each} for n, each in enumerate(NESTED_QUERIES)}
    datasets = {"d": {"files": "data", "format": form}}
    if form == "a job's table":
        datasets = {"source": {"files": "data", "format": "jsonl"}}
        jobs["d"] = {"kind": "rows", "dataset": "source", "select": list(BASKETS[0])}
    results = project.run(datasets=datasets, jobs=jobs).results
    database = duckdb.connect()
    database.register("d", whole)
    for number, query in enumerate(NESTED_QUERIES):
        found = zip(
            *(each.to_pylist() for each in results[f"q{number}"].arrow.columns), strict=True
        )
        assert plain(found) == plain(database.sql(query).fetchall()), query


def test_numbers_in_a_list_are_exact_and_a_new_field_rereads_no_extract(project):
    project.write("data/a", '{"v": [{"x": 0.1}, {"x": 12345678901234567890.2}]}\n')
    job = {"kind": "sql", "query": "select sum(e.x) from (select unnest(v) as e from d)"}
    assert project.run({"format": "jsonl"}, job).rows() == [["12345678901234567890.3"]]
    project.write("data/b", '{"v": [{"y": "late", "x": 1e-3}]}\n')
    assert project.run().rows() == [["12345678901234567890.301"]]
    assert project.summary()["files"]["read"] == 1


def test_a_parquet_list_keeps_its_dates_and_decimals(project):
    (project.path / "data").mkdir()
    lines = [[{"day": date(2024, 3, 1), "sum": Decimal("0.10")}] * 3]
    pq.write_table(pa.table({"lines": lines}), "data/a.parquet")
    query = "select max(month(e.day)), sum(e.sum) from (select unnest(lines) as e from d)"
    assert project.run({"format": "parquet"}, {"kind": "sql", "query": query}).rows() == [
        ["3", "0.30"]
    ]


def test_a_list_is_still_to_be_had_as_text_and_serves_derive(project):
    project.write("data/a", '{"tags": ["a", 1], "n": [1, 2]}\n{"tags": "none", "n": [3]}\n')
    dataset = {"format": "jsonl", "derive": {"size": "len(n)", "start": "n || ''"}}
    job = {"kind": "rows", "select": ["tags", "size", "start"], "where": "n[1] > 0"}
    assert project.run(dataset, job).rows() == [['["a", 1]', "2", "[1, 2]"], ["none", "1", "[3]"]]
