"""Drawn schemas and faulty tables give the violations that the `frictionless` package finds.

The cells avoid the deliberate differences that docs/checking.md lists.
"""

import csv
import io
import random
import re
from contextlib import suppress

import pytest
from frictionless import Package, Resource, Schema, formats

import tallyflow

CONTROL = formats.CsvControl(delimiter=",", skip_initial_space=False)
UUID = "123e4567-e89b-42d3-a456-42661417400"
# For each kind of field: its keys, values in ascending order where it has one, and wrong cells.
KINDS = [
    ({"type": "integer"}, ["-12", "0", "07", "7", "+8", "100", "1" + "0" * 40], ["1.5", "x", "1e3"]),
    ({"type": "integer", "bareNumber": False}, ["$-3", "5%", "EUR 6", "7"], ["none"]),
    ({"type": "number"}, ["-1e3", "-0.50", "-.5", "0", "0.0", "1.10", "1.1", "12.", "1.5E2", "150"], ["1,5", "x", "1..2"]),
    ({"type": "number", "decimalChar": ",", "groupChar": " "}, ["-2", "1,50", "1,5", "999", "1 000", "1000,0"], ["1.5", "x"]),
    ({"type": "year"}, ["0999", "1999", "2024"], ["99", "20245", "x"]),
    ({"type": "date"}, ["1999-12-31", "2024-02-29", "2024-03-01"], ["2023-02-29", "01/03/2024"]),
    ({"type": "date", "format": "%d.%m.%Y"}, ["31.12.1999", "1.3.2024", "01.03.2024", "02.03.2024"], ["2024-03-01", "32.01.2024"]),
    ({"type": "date", "format": "any"}, ["3 Apr 2023", "2023-04-03", "May 1, 2024"], ["never"]),
    ({"type": "datetime"}, ["2024-03-01T09:00:00Z", "2024-03-01T11:00:00+01:00", "2024-03-01T10:00:00Z", "2024-03-01T10:00:00.5Z"], ["2024-03-01", "2024-03-01T10:00", "2024-03-01T25:00:00Z"]),
    ({"type": "datetime", "format": "%m/%d/%Y %H:%M"}, ["03/01/2024 09:00", "3/1/2024 9:00", "03/01/2024 23:59"], ["13/01/2024 09:00", "03/01/2024"]),
    ({"type": "time"}, ["00:00:00", "09:30:00", "09:30:00.5", "23:59:59"], ["9:30", "25:00:00"]),
    ({"type": "time", "format": "%I.%M %p"}, ["09.30 AM", "9.30 AM", "01.00 PM"], ["13.00 PM"]),
    ({"type": "boolean"}, ["0", "false", "True", "1"], ["yes", "2"]),
    ({"type": "boolean", "trueValues": ["y", "ja"], "falseValues": ["n"]}, ["n", "y", "ja"], ["true"]),
    ({"type": "string"}, ["a", "ab", "aé", "é語語", "b c", " a", "abcdef"], []),
    ({"type": "string", "format": "email"}, ["a@example.org", "b.c@mail.example.org"], ["a@", "a b@example.org", "a@b"]),
    ({"type": "string", "format": "uri"}, ["https://example.org/a?b", "urn:x"], ["example.org", "/a"]),
    ({"type": "string", "format": "uuid"}, [f"{UUID}0", f"{UUID}1"], [UUID, "x"]),
    ({"type": "any"}, ["1", "01", "x"], []),
]  # fmt: skip
RULES = {
    "type-error": "type",
    "unique-error": "unique",
    "primary-key": "primaryKey",
    "foreign-key": "foreignKeys",
}


def drawn_field(rng, name):
    keys, good, bad = rng.choice(KINDS)
    options = {"required": True, "unique": True, "enum": rng.sample(good, 2)}
    if keys["type"] == "string":
        options |= {
            "minLength": rng.randrange(4),
            "maxLength": rng.randrange(4),
            "pattern": rng.choice(["a.*", "[a-z]+", r"\w\w"]),
        }
    elif keys["type"] not in ("boolean", "any"):
        options |= {
            key: rng.choice(good)
            for key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
        }
    constraints = {key: value for key, value in options.items() if rng.random() < 0.3}
    field = {"name": name, **keys, "constraints": constraints}
    field |= {"missingValues": ["", "?"]} if rng.random() < 0.2 else {}
    return field, good, [*good * 4, *bad, "", "?", "NA"]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def by_frictionless(schema, reference):
    resources = [
        Resource(
            path="data/a.csv", name="a", schema=Schema.from_descriptor(schema), control=CONTROL
        ),
        Resource(
            path="known.csv",
            name="known",
            schema=Schema.from_descriptor({"fields": [reference]}),
            control=CONTROL,
        ),
    ]
    package = Package.from_descriptor(
        {
            "$schema": "https://datapackage.org/profiles/2.0/datapackage.json",
            "resources": [resource.to_descriptor() for resource in resources],
        }
    )
    for error in package.validate(limit_errors=10**6).tasks[0].errors:
        rule = RULES.get(error.type) or re.match(r'constraint "(\w+)"', error.note)[1]
        yield error.row_number, getattr(error, "field_name", ""), rule


@pytest.mark.parametrize("seed", range(40))
def test_the_same_violations(project, seed):
    rng = random.Random(seed)
    fields, good, cells = map(list, zip(*(drawn_field(rng, name) for name in "abcde"), strict=True))
    cells[0], cells[1] = good[0], good[1]  # a key is never null here
    for field in fields[:2]:
        field["constraints"]["required"] = True
    schema = {
        "$schema": "https://datapackage.org/profiles/2.0/tableschema.json",
        "fields": fields,
        "missingValues": rng.choice([[""], ["", "NA"]]),
        "primaryKey": ["a", "b"],
    }
    schema["foreignKeys"] = [{"fields": ["c"], "reference": {"resource": "known", "fields": ["c"]}}]
    project.write(
        "data/a.csv", as_csv(["abcde", *([rng.choice(each) for each in cells] for _ in range(60))])
    )
    project.write("known.csv", as_csv(["c", *([each] for each in rng.sample(good[2], 2))]))
    datasets = {
        "d": {"files": "data", "count_total_row": True},
        "known": {"files": "known.csv", "separator": "|"},
    }
    datasets["known"]["count_total_row"] = True
    with suppress(tallyflow.TallyError):
        project.run(None, {"kind": "validate", "schema": schema}, datasets=datasets)
    found = [
        (int(line), "" if rule in ("primaryKey", "foreignKeys") else column, rule)
        for _, line, column, rule, _ in project.rows("violations.csv")
    ]
    assert found and sorted(found) == sorted(
        by_frictionless(schema, fields[2] | {"constraints": {}})
    )
    assert sum(int(row[2]) for row in project.rows()) == len(found)
