"""One random table gives one answer as CSV, Parquet, JSON Lines and in archives."""

import csv
import gzip
import io
import json
import random
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from test_archives import tarred, zipped
from test_parquet import as_parquet

JOB = {"by": ["key"], "every": "day", "sum": ["amount", "count"], "where": {"count": {"min": -50}}}


def drawn(rng):
    keys = ["".join(rng.choices('ab ,"\\é😀', k=rng.randint(0, 4))) + "x" for _ in range(6)]
    return [
        {
            "key": rng.choice([*keys, None]),
            "at": datetime(2024, 3, 1) + timedelta(minutes=rng.randrange(5000)),
            "amount": rng.choice([None, *[round(rng.uniform(-1e4, 1e4), rng.randrange(5))] * 8]),
            "count": rng.randrange(-99, 10 ** rng.randrange(2, 18)),
        }
        for _ in range(rng.randint(30, 400))
    ]


def forms(rows, rng):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    shuffled = (dict(rng.sample(list(row.items()), len(row))) for row in rows)
    lines = "".join(
        json.dumps(row, default=str, ensure_ascii=rng.random() < 0.5) + "\n" for row in shuffled
    )
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    table = as_parquet(columns, row_group_size=rng.randint(20, 500), write_page_checksum=True)
    return {
        "a.csv.gz": ("csv", gzip.compress(text.getvalue().encode())),
        "a.jsonl.gz": ("jsonl", gzip.compress(lines.encode())),
        "a.parquet": ("parquet", table),
        "csv.zip": ("csv", zipped({"a.csv": text.getvalue()})),
        "parquet.zip": ("parquet", zipped({"a.parquet": table})),
        "jsonl.tar.gz": ("jsonl", gzip.compress(tarred({"a.jsonl": lines}))),
    }


def answer(rows):
    groups = defaultdict(lambda: [0, 0, 0])
    for row in (row for row in rows if row["count"] >= -50):
        for n, value in enumerate([1, Decimal(repr(row["amount"] or 0)), row["count"]]):
            groups[f"{row['at']:%F}T00:00:00+00:00", row["key"] or ""][n] += value
    return dict(groups)


def found(project):
    return {(day, key): list(map(Decimal, values)) for day, key, *values in project.rows()}


@pytest.mark.parametrize("seed", range(6))
def test_one_answer_and_damage_fails_by_name(project, seed):
    rng = random.Random(seed)
    rows = drawn(rng)
    for name, (form, content) in forms(rows, rng).items():
        dataset = {"files": name, "format": form, "time": "at", "trim": False}
        project.write(name, content, raw=True)
        assert found(project.run(dataset, JOB)) == answer(rows), name
        project.write(name, content[: rng.randrange(20, len(content) - 1)], raw=True)
        assert f"d: {name}: " in project.fails(), name
        at = len(content) // 3 + rng.randrange(50)
        project.write(
            name,
            content[:at] + bytes(b ^ 0x55 for b in content[at : at + 60]) + content[at + 60 :],
            raw=True,
        )
        assert f": {name}" in project.fails(), name


def test_plain_json_lines_that_are_cut_or_spoilt(project):
    for content in ('{"a": 1}\n{"a": 2', '{"a": 1}\n' + "\0" * 40 + '{"a": 2}\n'):
        project.write("data/a.jsonl", content)
        assert (
            "data/a.jsonl" in (message := project.fails({"format": "jsonl"}, {}))
            and "line 2" in message
        )
