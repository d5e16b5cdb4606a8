"""`kind: validate`."""

import json

import pytest
from test_parquet import as_parquet

import tallyflow

SCHEMA = {
    "fields": [
        {"name": "id", "type": "integer"},
        {"name": "region", "type": "string", "constraints": {"enum": ["N", "S"]}},
        {"name": "amount", "type": "number", "constraints": {"maximum": 100}},
    ],
    "primaryKey": "id",
}
HEAD = "id,region,amount\n"


def violations(project, schema, dataset=None, **top):
    project.write("schema.json", json.dumps(schema))
    try:
        project.run(dataset or {}, {"kind": "validate", "schema": "schema.json"}, **top)
    except tallyflow.TallyError as error:
        if "violations.csv" not in str(error):
            raise
    assert not project.summary()["stale"]
    return project.rows("violations.csv")


def test_each_rule_has_a_row_and_a_violation_fails_the_run(project):
    project.write("data/a.csv", HEAD + "1,N,5\n2,S,100.00\n")
    project.write("data/b.csv", "Title\n\nAMOUNT;id;region\n100.01;+02;E\nx;;N\n")
    message = project.fails({}, {"kind": "validate", "schema": SCHEMA})
    assert "j: 5 violations; see results/j/violations.csv" in message
    assert message.split("\n  ")[1:] == [
        "data/b.csv, line 4: region: E is not one of the allowed values",
        "data/b.csv, line 4: amount: 100.01 is above the maximum of 100",
        "data/b.csv, line 4: id: 2 repeats a primary key (first in data/a.csv, line 3)",
        "data/b.csv, line 5: id: a value is required",
        "data/b.csv, line 5: amount: x is not a valid number",
    ]
    assert project.text().splitlines() == [
        "column,rule,violations", ",fieldsMatch,0", "id,type,0", "id,required,1", "region,type,0",
        "region,enum,1", "amount,type,1", "amount,maximum,1", "id,primaryKey,1",
    ]  # fmt: skip
    assert [row[1:4] for row in project.rows("violations.csv")] == [
        ["4", "region", "enum"], ["4", "amount", "maximum"], ["4", "id", "primaryKey"],
        ["5", "id", "required"], ["5", "amount", "type"],
    ]  # fmt: skip
    assert "5 violations" in project.fails() and project.scanned == 0
    project.write("data/b.csv", HEAD + "3,N,1\n")
    assert project.run().summary()["check"]["passed"] and project.scanned == 1


def test_counts_are_exact_and_the_first_thousand_are_listed(project, tiny_limits, monkeypatch):
    monkeypatch.setattr("tallyflow.jobs.validate.keys.CHECKED_AT_ONCE", 900)
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 2000)
    for name in "ab":
        project.write(
            f"data/{name}.csv",
            HEAD + "".join(f"{n % 700},E,{ord(name) - 96}\n" for n in range(900)),
        )
    found = violations(project, SCHEMA)
    assert [row[2] for row in project.rows() if row[2] != "0"] == ["1800", "1100"]
    places = [(f"data/{name}.csv", str(n + 2), n % 700) for name in "ab" for n in range(900)]
    assert [tuple(row[:2]) for row in found if row[3] == "enum"] == [
        each[:2] for each in places[:1000]
    ]
    assert [(*row[:2], row[4]) for row in found if row[3] == "primaryKey"] == [
        (file, line, f"{key} (first in data/a.csv, line {key + 2})")
        for file, line, key in places[700:1700]
    ]


def test_foreign_keys_to_another_dataset_and_to_itself(project):
    project.write("data/a.csv", "id,parent,code\n1,,07\n2,1,8\n3,9,\n")
    project.write("codes/a.csv", "number,label\n7,x\n")
    schema = {
        "fields": [{"name": name, "type": "integer"} for name in ("id", "parent", "code")],
        "foreignKeys": [
            {"fields": "parent", "reference": {"resource": "", "fields": "id"}},
            {"fields": ["code"], "reference": {"resource": "codes", "fields": ["number"]}},
        ],
    }
    datasets = {"d": {"files": "data"}, "codes": {"files": "codes"}}
    assert [row[1:] for row in violations(project, schema, datasets=datasets)] == [
        ["3", "code", "foreignKeys", "8"],
        ["4", "parent", "foreignKeys", "9"],
    ]
    project.write("codes/b.csv", "number,label\n8,y\n")
    assert len(violations(project, schema, datasets=datasets)) == project.scanned == 1
    assert "resource, 'codes', must be a dataset" in project.fails(
        {}, {"kind": "validate", "schema": schema}
    )


def test_unique_keys_leave_out_a_row_with_a_null(project):
    project.write("data/a.csv", "a,b\n1,2024-01-01\n1,\n1,\n1.0,2024-01-01\n2,2024-01-01\n")
    schema = {
        "fields": [{"name": "a", "type": "number"}, {"name": "b", "type": "date"}],
        "uniqueKeys": [["a", "b"]],
    }
    assert violations(project, schema) == [
        ["data/a.csv", "5", "a, b", "uniqueKeys", "1, 2024-01-01 (first in data/a.csv, line 2)"]
    ]


@pytest.mark.parametrize(
    ("match", "header", "columns"),
    [
        (None, "b,a", []), ("exact", "b,a", [""]), (None, "a,c", ["b", "c"]), ("subset", "a,c", ["b"]),
        ("superset", "a,c", ["c"]), ("partial", "a,c", []), ("partial", "c,d", ["a", "b"]),
    ],
)  # fmt: skip
def test_fields_match(project, match, header, columns):
    project.write("data/a.csv", f"{header}\n")
    schema = {"fields": [{"name": "a"}, {"name": "b"}]} | ({"fieldsMatch": match} if match else {})
    assert [row[1:4] for row in violations(project, schema)] == [
        ["", each, "fieldsMatch"] for each in columns
    ]


@pytest.mark.parametrize(
    ("field", "valid", "invalid"),
    [
        ({"type": "integer"}, ["-5", " 7", "9" * 50], ["1.0", "1e3", "1_000", "-+1", "-"]),
        ({"type": "integer", "groupChar": ",", "bareNumber": False}, ["$1,000", "5%"], ["1,5", "x"]),
        ({"type": "number", "decimalChar": ",", "groupChar": ".", "constraints": {"minimum": 1.5}}, ["1.000,5", "1,5", "INF"], ["1,49", "1.5", "NaN"]),
        ({"type": "number", "constraints": {"exclusiveMaximum": "1e40"}}, ["9" * 40, "-inf"], ["1" + "0" * 40]),
        ({"type": "integer", "categories": [{"value": 1, "label": "one"}], "missingValues": [{"value": "-"}]}, ["01", "-"], ["2"]),
        ({"type": "boolean", "trueValues": ["y"], "falseValues": ["n"], "constraints": {"enum": [True]}}, ["y"], ["n", "true"]),
        ({"type": "date", "format": "%d/%m/%Y", "constraints": {"minimum": "2024-02-01"}}, ["29/02/2024", "1/2/2024"], ["31/01/2024", "29/02/2025", "01-02-2024"]),
        ({"type": "date"}, ["0001-01-01"], ["2024-1-5", "2024-01-05T00:00:00"]),
        ({"type": "date", "format": "any"}, ["3 April 2024"], ["soon"]),
        ({"type": "datetime", "constraints": {"maximum": "2024-01-01T00:00:00Z"}}, ["2024-01-01T01:00:00+01:00", "2023-12-31 23:59:59.5"], ["2024-01-01T00:00:00.1Z", "2023-01-01T10:00", "2023-01-01"]),
        ({"type": "time"}, ["23:59:59", "10:00:00.5Z"], ["24:00:00", "9:00:00", "10:00"]),
        ({"type": "year"}, ["0800"], ["800", "+800", "20245"]),
        ({"type": "string", "constraints": {"minLength": 2, "maxLength": 2, "pattern": "a.|é."}}, ["éé", "ab"], ["a", "abc", "bé"]),
        ({"type": "string", "format": "binary"}, ["YQ=="], ["YQ=", "Y Q="]),
    ],
)  # fmt: skip
def test_types_and_formats(project, field, valid, invalid):
    project.write("data/a.csv", "k\tv\n" + "".join(f"x\t{cell}\n" for cell in [*valid, *invalid]))
    found = violations(
        project, {"fields": [{"name": "k"}, {"name": "v", **field}]}, {"separator": "tab"}
    )
    assert {int(row[1]) - 2 - len(valid) for row in found} == set(range(len(invalid))), found


def test_json_lines_and_parquet(project):
    project.write(
        "a.jsonl", '{"id": 1, "amount": 1e3}\n{"id": 1, "region": null, "extra": {"x": 1}}\n'
    )
    found = violations(project, SCHEMA, {"files": "a.jsonl", "format": "jsonl"})
    assert [row[2:4] for row in found] == [
        ["extra.x", "fieldsMatch"],
        ["amount", "maximum"],
        ["id", "primaryKey"],
    ]
    project.write(
        "a.parquet", as_parquet({"id": [1, None], "region": ["N", None], "amount": [100.0, 0.5]})
    )
    found = violations(project, SCHEMA, {"files": "a.parquet", "format": "parquet"})
    assert found == [["a.parquet", "2", "id", "required", ""]]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"type": "geopoint"}, "fields.0.type: 'geopoint' is not allowed"),
        ({"type": "string", "format": "wkt"}, "cannot check 'wkt'"),
        (
            {"constraints": {"jsonSchema": {}}},
            "constraints.jsonSchema: tallyflow cannot check this",
        ),
        ({"constraint": {}}, "Did you mean 'constraints'?"),
        ({"type": "integer", "constraints": {"pattern": "1"}}, "pattern does not apply to a"),
        (
            {"type": "integer", "constraints": {"minimum": "one"}},
            "'one', in the minimum of a, is no integer",
        ),
        (
            {"type": "string", "constraints": {"pattern": "(?=x)"}},
            "the pattern of a cannot be checked",
        ),
    ],
)
def test_whatever_else_is_asked_for_is_refused_by_name(project, field, message):
    project.write("data/a.csv", "a\n1\n")
    assert message in project.fails(
        {}, {"kind": "validate", "schema": {"fields": [{"name": "a", **field}]}}
    )


def test_a_schemas_descriptions_read_nothing(project):
    project.write("data/a.csv", HEAD + "1,N,5\n")
    violations(project, SCHEMA)
    assert (
        not violations(project, SCHEMA | {"title": "Sales", "x-owner": "us"})
        and not project.scanned
    )


def test_the_command(project):
    project.write("a.csv", HEAD + "1,N,5\n1,S,6\n")
    project.write("regions.csv", "code\nN\n")
    key = {"fields": "region", "reference": {"resource": "regions", "fields": "code"}}
    project.write("s.json", json.dumps(SCHEMA | {"foreignKeys": [key]}))
    command = ["validate", "--schema", "s.json", "--resource", "regions=regions.csv", "a.csv"]
    done = project.cli(*command, "--report", "r.html", status=1)
    assert "id,primaryKey,1\nregion,foreignKeys,1\n" in done.stdout
    listing = done.stderr.partition("2 violations; see ")[2].split()[0].removesuffix(".")
    assert len((project.path / listing).read_text().splitlines()) == 3
    assert "<strong>Failed</strong>" in (project.path / "r.html").read_text()
    project.write("a.csv", HEAD + "1,N,5\n")
    done = project.cli(*command, "--violations", "v.csv", "--report", "r.html")
    assert "validate: the check passed" in done.stderr
    assert (project.path / "v.csv").read_text() == "file,line,column,rule,value\n"
    assert "<strong>Passed</strong>" in (project.path / "r.html").read_text()


@pytest.mark.workflow
def test_through_snakemake_with_a_foreign_key(project):
    project.write("data/a.csv", "id,parent\n1,\n2,3\n")
    key = {"fields": "parent", "reference": {"fields": "id"}}
    schema = {"fields": [{"name": "id"}, {"name": "parent"}], "foreignKeys": [key]}
    project.configure({}, {"kind": "validate", "schema": schema})
    said = project.snakemake("results/j/table.csv", status=1)
    assert "line 3: parent: 3 is not a key of this dataset" in said
    project.write("data/b.csv", "id,parent\n3,1\n")
    assert "the check passed" in project.snakemake()


@pytest.mark.parametrize(
    ("field", "rule"),
    [
        ({"constraints": {"pattern": "[a-z@.]+"}}, "pattern"),
        ({"constraints": {"minLength": 2}}, "minLength"),
        ({"format": "email"}, "type"),
    ],
)
def test_a_field_without_a_type_is_a_string(project, field, rule):
    project.write("data/a.csv", "k,v\nx,a@b.org\ny,7\n")
    assert len(violations(project, {"fields": [{"name": "k"}, {"name": "v", **field}]})) == 1
    assert ["v", rule, "1"] in project.rows()
