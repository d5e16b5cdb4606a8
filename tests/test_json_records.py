"""A JSON object may be one row, or hold the rows: in an array, or each under a key."""

import io
import json
import random

import pytest
import yaml
from test_json_documents import drawn_value

import tallyflow
from tallyflow.errors import TallyError
from tallyflow.formats.json.records import Documents

ITEMS = [{"sku": "a", "total": 10, "note": "x" * 30}, {"sku": "b", "total": 15, "note": "y" * 30}]
ORDER = {"id": 7, "total": 30, "items": ITEMS}
KEYED = {"k1": {"name": "a", "n": 1}, "k2": {"name": "b", "n": 2}, "k3": {"n": 4, "name": "c"}}
NAMED = {"ann": {"n": 1}, "bob": {"n": 2}}
BY_COLUMNS = {"name": {"0": "a", "1": "b", "2": "c"}, "n": {"0": 1, "1": 2, "2": 4}}


def ask(project, document, select, indent=None, **settings):
    """Return the first value of the answer, and what was said beside it."""
    project.write("a.json", json.dumps(document, indent=indent))
    said, dataset = io.StringIO(), {"files": "a.json", **settings}
    result = tallyflow.sql(f"{select} from d", d=dataset, directory=project.path, messages=said)
    return result.arrow[0][0].as_py(), said.getvalue()


@pytest.mark.parametrize(
    ("document", "select", "wanted", "records"),
    [
        (ORDER, "select count(sku)", 2, "items"),
        (ORDER, "select sum(total) filter (d.sku <> '')", 25, "items"),
        (ORDER, "select total, id", 30, "."),
        (ORDER, "select len(items)", 2, "."),
        (ORDER, "select *", "a", "items"),
        ({"total": 2, "results": ITEMS}, "select sum(total)", 25, "results"),
        ({"next": None, "users": ITEMS}, "select count(*)", 2, "users"),
        (KEYED, "select count(*)", 3, "*"),
        (KEYED, "select arg_max(record_key, n)", "k3", "*"),
        (KEYED, "select k2.n", 2, "."),
        (NAMED, "select sum(n)", 3, "*"),
        ({"version": 1, "shop": {"users": KEYED}}, "select sum(n)", 7, "shop.users.*"),
    ],
    ids=range(12),
)
def test_a_query_gets_the_only_reading_that_fits_and_is_told(
    project, document, select, wanted, records
):
    value, said = ask(project, document, select, indent=len(select) % 2 or None)
    assert value == wanted and f"`'records': '{records}'`" in said


@pytest.mark.parametrize(
    ("document", "select", "cures"),
    [
        (ORDER, "select sum(total)", {"items": 25, ".": 30}),
        (ORDER, "select count(*)", {"items": 2, ".": 1}),
        ({"items": ITEMS * 3000, "Total": 30}, "select sum(total)", {"items": 75000, ".": 30}),
        ({"id": 7, "total": 30, "data": ITEMS}, "select sum(d.total)", {"data": 25, ".": 30}),
        (NAMED, "select count(*)", {"*": 2, ".": 1}),
    ],
    ids=range(5),
)
def test_two_readings_are_refused_with_both_cures(project, document, select, cures):
    with pytest.raises(TallyError) as caught:
        ask(project, document, select, indent=1)
    for records, wanted in cures.items():
        assert f"`'records': '{records}'`" in str(caught.value)
        assert ask(project, document, select, records=records)[0] == wanted


def test_a_table_by_columns_is_not_read_on_its_side(project):
    with pytest.raises(TallyError, match="orient"):
        ask(project, BY_COLUMNS, "select count(*)")


@pytest.mark.parametrize(
    ("document", "records"), [(KEYED, "*"), ({"ok": True, "users": KEYED}, "users.*")]
)
def test_a_config_must_say_that_each_member_is_a_row(project, document, records):
    project.write("data/a.json", json.dumps(document))
    assert f'`records: "{records}"`' in project.fails({"format": "json"}, {})
    project.run({"format": "json", "records": records}, {"kind": "rows"})
    assert project.text() == "record_key,name,n\nk1,a,1\nk2,b,2\nk3,c,4\n"


@pytest.mark.parametrize(
    "document",
    [
        {"user": {"name": "a", "age": 3}, "shop": {"city": "Bern"}, "pay": {"card": 1}},
        {"id": 1, "teams": {"home": {"name": "a", "goals": 1}, "away": {"name": "b", "goals": 2}}},
    ],
)
def test_a_record_with_objects_in_it_is_one_row(project, document):
    project.write("data/a.json", json.dumps(document))
    assert project.run({"format": "json"}, {}).rows() == [["1"]]


def test_a_member_that_is_no_object_is_a_reject(project):
    project.write("data/a.json", json.dumps(KEYED | {"count": 3}))
    assert "record 4: not a JSON object" in project.fails({"format": "json", "records": "*"}, {})


def test_members_are_those_of_pythons_parser_wherever_a_read_ends():
    draw = random.Random(1)
    for _ in range(100):
        keys = [f'{n}"\\,:{{é' for n in range(draw.randrange(5))]
        members = {key: draw.choice([{}, {"v": drawn_value(draw)}]) for key in keys}
        text = json.dumps({"x": members}, indent=draw.choice([None, 1])).encode()
        documents = Documents(io.BytesIO(text).readinto, draw.choice([1, 7, 64, 1000]))
        lines = b"".join(map(bytes, documents.record_lines(["x", "*"]))).splitlines()
        assert list(map(json.loads, lines)) == [{"record_key": k, **members[k]} for k in keys]


@pytest.mark.workflow
def test_the_commands(project):
    project.write("a.json", json.dumps(ORDER))
    assert "--records items" in project.cli("count", "--sum", "total", "a.json", status=1).stderr
    assert "`--records items`" in project.cli("count", "--by", "sku", "a.json").stderr
    project.write("b.json", json.dumps(KEYED))
    project.cli("init", "--from", "b.json")
    config = (project.path / "config.yaml").read_text()
    assert yaml.safe_load(config)["datasets"]["data"]["records"] == "*" and '"."' in config
