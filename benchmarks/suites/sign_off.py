"""Validating and profiling a delivery, and each day's top titles."""

import csv
from itertools import groupby

from harness import expected, require, show

from suites.deliveries import DELIVERY

SCHEMA = {
    "fields": [
        {"name": "id", "type": "integer"},
        {"name": "name", "type": "string"},
        {"name": "day", "type": "date"},
        {
            "name": "region",
            "type": "string",
            "constraints": {"enum": ["APAC", "EMEA", "LATAM", "NA"]},
        },
        {"name": "amount", "type": "number", "constraints": {"minimum": 0, "maximum": 1000}},
        {"name": "items", "type": "integer"},
    ],
    "primaryKey": ["id"],
}


def validate(bench):
    folder = bench.inputs("zipped", 100, 1_000_000)
    run = bench.tallyflow("validate", folder, DELIVERY, {"kind": "validate", "schema": SCHEMA})
    require(bench.summary()["rows"]["matched"] == 100 * bench.scaled(1_000_000), "rows were lost")
    for peer in ("validate_duckdb", "validate_frictionless"):
        bench.peer(peer, folder, {"violations": "0"}, {"100 files": run})


def profile(bench):
    folder = bench.inputs("zipped", 100, 1_000_000)
    run = bench.tallyflow("profile", folder, DELIVERY, {"kind": "profile"})
    bench.peer("profile_duckdb", folder, bench.table("column", "max"), {"profile": run})


def wide_profile(bench):
    folder = bench.inputs("mixed", 1, 2_000)
    rows = bench.tallyflow("rows", folder, {}, {"kind": "rows"})
    require(bench.summary()["rows"]["matched"] == 50, "rows were lost")
    run = bench.tallyflow("profile", folder, {}, {"kind": "profile"})
    bench.check("column", "type", expected(folder))
    show("profile / rows", run, f"{run.seconds / rows.seconds:.2f}")


def top(bench):
    folder = bench.inputs("traffic", 48, 1_000_000, "traffic48")
    job = {"kind": "tally", "by": ["title"], "every": "day", "sum": ["hits"], "top": 20}
    run = bench.tallyflow("each day's top 20", folder, {"format": "wikistats"}, job)
    with (bench.result / "table.csv").open() as file:
        rows = list(csv.DictReader(file))
    days = groupby(rows, lambda row: row["time"][:10].replace("-", ""))
    found = {f"{day} {n}": row["hits"] for day, top in days for n, row in enumerate(top)}
    bench.peer("top_duckdb", folder, found, {"top": run})
