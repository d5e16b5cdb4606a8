"""`kind: profile`."""

import json
import random
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from itertools import compress

import pytest
from test_validate_like_frictionless import KINDS, as_csv

from tallyflow.config.dataset import Dataset
from tallyflow.jobs.profile.candidates import Candidates
from tallyflow.kernels.text import Text

PROFILE = {"kind": "profile"}


def fields(project):
    return {field.pop("name"): field for field in json.loads(project.text("schema.json"))["fields"]}


def test_every_column_is_described(project):
    project.write(
        "data/a.csv",
        "zip,n,price,day,region,nothing\n01234,997,1.50,2024-03-01,NA,\n99999,80589,NA,2023-12-31,NA,\n",
    )
    project.write("data/b.csv", "zip,n,price,day,region,nothing\n12345,-3,2,,EU,\n")
    assert project.run({}, PROFILE).text().splitlines() == [
        "column,type,files,rows,empty,distinct,min,max,mean,commonest",
        "zip,string,2,3,0,3,01234,99999,,01234 (1); 12345 (1); 99999 (1)",
        "n,integer,2,3,0,3,-3,80589,27194.3333,'-3 (1); 80589 (1); 997 (1)",
        "price,number,2,3,1,2,1.50,2.00,1.75,1.50 (1); 2 (1)",
        "day,date,2,3,1,2,2023-12-31,2024-03-01,,2023-12-31 (1); 2024-03-01 (1)",
        "region,string,2,3,0,2,EU,NA,,NA (2); EU (1)",
        "nothing,any,2,3,3,0,,,,",
    ]
    assert fields(project)["price"] == {"type": "number", "missingValues": ["", "NA"]}
    assert fields(project)["zip"] == {"type": "string", "constraints": {"required": True}}
    project.write("data/c.csv", "zip,n,price,day,region,nothing\n1,x,1,,,\n")
    assert project.run().rows()[1][:2] == ["n", "string"] and project.scanned == 1


@pytest.mark.parametrize("limit", [10, 1000, 100_000])
def test_past_the_limit_all_but_the_counts_of_values_stay_exact(project, monkeypatch, limit):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 3000)
    rng = random.Random(limit)
    values = [Decimal(rng.randint(-(10**5), 10**9)).scaleb(-rng.randrange(3)) for _ in range(1800)]
    texts = [f"same start {rng.choice('aZé')}{rng.randrange(900)}" for _ in values]
    for number in range(2):
        rows = zip(values[number::2], texts[number::2], strict=True)
        project.write(f"data/{number}.csv", as_csv([["v", "t"], *rows]))
    numbers, words = project.run({}, PROFILE | {"max_distinct": limit}).rows()
    assert list(map(Decimal, numbers[6:9])) == [
        min(values),
        max(values),
        round(sum(values) / 1800, 6),
    ]
    assert words[6:8] == [min(texts), max(texts)]
    assert words[5] == (str(len(set(texts))) if limit > 1000 else f"more than {limit}")
    value, count = min(Counter(texts).items(), key=lambda each: (-each[1], each[0]))
    assert words[9].partition(";")[0] == (f"{value} ({count})" if limit > 1000 else "")
    bins = project.summary()["distributions"]["v"]["bins"]
    assert sum(count for _, count in bins) == 1800 and 20 <= len(bins) <= 40
    assert bins[0][1] == sum(value < Decimal(bins[1][0]) for value in values)


@pytest.mark.parametrize(
    ("cells", "dataset", "field"),
    [
        (["1.234,5", "7"], {}, {"type": "number", "decimalChar": ",", "groupChar": "."}),
        (["1,234", "7"], {}, {"type": "string"}),
        (["1,234", "7"], {"decimal": "."}, {"type": "number", "groupChar": ","}),
        (["1.234", "7"], {}, {"type": "string"}),
        (["1.25", "7"], {}, {"type": "number"}),
        (["13/02/2024", "01/02/2024"], {}, {"type": "date", "format": "%d/%m/%Y"}),
        (["03/02/2024", "01/02/2024"], {}, {"type": "string"}),
        (["03/02/2024", "01/02/2024"], {"time": {"column": "v", "format": "%m/%d/%Y"}}, {"type": "date", "format": "%m/%d/%Y"}),
        (["-007", "1"], {}, {"type": "string"}),
        (["00.5", "1"], {}, {"type": "string"}),
    ],
)  # fmt: skip
def test_a_spelling_with_two_meanings_is_never_guessed(project, cells, dataset, field):
    project.write("data/a.csv", "k;v\n" + "".join(f"x;{cell}\n" for cell in cells))
    project.run(dataset, PROFILE)
    assert fields(project)["v"] == field | {"constraints": {"required": True}}


def test_layouts(project):
    for name, header in {"a": "x,y", "b": "X;y", "c": "y,x", "d": "x,z"}.items():
        project.write(
            f"data/{name}.csv",
            header + "\n" + header.translate(str.maketrans("xXyz", "1123")) + "\n",
        )
    assert project.run({}, PROFILE).rows("layouts.csv") == [
        ["data/a.csv", "1", "", "", "false"],
        ["data/b.csv", "1", "", "", "false"],
        ["data/c.csv", "2", "", "", "true"],
        ["data/d.csv", "3", "y", "z", "false"],
    ]
    assert "3 different layouts" in project.said and [row[2] for row in project.rows()] == [
        "4",
        "3",
        "1",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_draft_accepts_its_own_data(project, seed):
    rng = random.Random(seed)
    pools = {}
    for name in "abcdefgh":
        _, good, bad = rng.choice(KINDS)
        pools[name] = rng.sample(good, rng.randint(1, len(good))) * 20 + rng.sample(
            ["", "NA", "x" * 1500, *bad], rng.randrange(3)
        )
    form = rng.choice(["csv", "csv", "jsonl"])
    for number in range(3):
        names = rng.sample(list(pools), rng.randint(6, 8))
        rows = [[rng.choice(pools[name]) for name in names] for _ in range(rng.randint(30, 90))]
        lines = "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)
        project.write(f"data/{number}", as_csv([names, *rows]) if form == "csv" else lines)
    dataset = {"format": form} | (
        {"skip_rows": 0, "count_total_row": True} if form == "csv" else {}
    )
    project.run(dataset, PROFILE | {"max_distinct": rng.choice([2, 1000])})
    schema = json.loads(project.text("schema.json"))
    assert project.run(dataset, {"kind": "validate", "schema": schema}).summary()["check"]["passed"]


def test_a_draft_that_was_edited_in_place_is_not_replaced(project):
    project.write("data/a.csv", "k\na\n")
    project.run({}, PROFILE).result("schema.json").write_text("mine")
    assert "results/j/schema.json was edited" in project.fails()
    project.result("schema.json").rename(project.path / "schema.json")
    assert project.run().summary()["stale"] is False


def test_the_command(project):
    project.write("a.jsonl", '{"k": {"x": 1}}\n')
    done = project.cli("profile", "a.jsonl", "--schema", "s.json", "--report", "r.html")
    assert done.stdout.endswith("k.x,integer,1,1,0,1,1,1,1,1 (1)\n")
    assert "<figcaption>k.x" in (project.path / "r.html").read_text()
    project.write("s.json", "edited")
    assert (
        "s.json exists" in project.cli("profile", "a.jsonl", "--schema", "s.json", status=1).stderr
    )


def test_no_outline_rules_out_a_cell_that_its_type_reads():
    rng = random.Random(1)
    candidates = Candidates(Dataset.model_validate({"files": "data"}))
    moment = datetime(2024, 3, 4, 5, 6, 7, tzinfo=UTC)
    patterns = [kind.field.format for kind in candidates.types if "%" in kind.field.format]
    cells = [moment.strftime(pattern) for pattern in patterns]
    cells += [moment.isoformat(), "2024-03-04", "2024-03-04 05:06:07.5Z", "05:06:07", "Yes", "TRUE"]
    cells += ["-12", "1,234.5", "1.234,5", "1 234", "1'234.5", "+.5e-3", "1E00002", "NaN", "-inf"]
    for cell in cells * 60:
        at = rng.randrange(len(cell) + 1)
        put = rng.choice(["", *"0 \t.,+-:eTtZ\u0663\u00a0"])
        cells.append(cell[:at] + put + cell[at + rng.randrange(2) :])
    for kind in candidates.types:
        read = list(compress(cells, kind.read(Text.of(cells)).valid))
        assert read
        assert [cell for cell in read if not kind.may_read(cell)] == []
    assert candidates.fitting("north") == []
