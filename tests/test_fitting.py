"""`init --from` and `count` recognise the inputs."""

import json
from datetime import date, timedelta
from pathlib import Path

import pytest
from test_archives import zipped
from test_parquet import as_parquet

from tallyflow.cli.fitting import fitted
from tallyflow.cli.init import initialise

ROWS = [{"status": "200", "bytes": 5}, {"status": "404", "bytes": 7}, {"status": "200", "bytes": 1}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
INPUTS = {
    "a.parquet": ("parquet", as_parquet({key: [row[key] for row in ROWS] for key in ROWS[0]})),
    "a.json.gz": ("jsonl", LINES),
    "a.zip": ("jsonl", zipped({"x/a.ndjson": LINES})),
    "a.log": ("access_log", "".join(f'h - - [01/Mar/2024:23:30:00 +0000] "GET / HTTP/1.1" {r["status"]} {r["bytes"]}\n' for r in ROWS)),
}  # fmt: skip


@pytest.mark.parametrize("name", INPUTS)
def test_formats_are_recognised(project, name):
    form, content = INPUTS[name]
    project.write(name, content)
    assert fitted([name]).dataset == {"format": form}
    counted = project.cli("count", "--by", "status", "--sum", "bytes", name).stdout
    assert counted == "status,rows,bytes\n200,2,6\n404,1,7\n"


def test_count_takes_a_pattern_a_path_and_a_time_format(project):
    project.write("x_01.03.2024.log", "north paid 10\n")
    options = [
        "--pattern",
        r"(?P<who>\w+) paid",
        "--from-path",
        r"_(?P<day>[\d.]{10})",
        "--by",
        "who",
    ]
    options += ["--time", "day", "--time-format", "%d.%m.%Y", "--every", "day"]
    assert project.cli("count", *options, "x_01.03.2024.log").stdout.endswith(
        "2024-03-01T00:00:00+00:00,north,1\n"
    )


def test_a_delivery_that_drifts(project):
    """Three layouts, four spellings of a time, and the day in the names alone."""
    for number in range(65):
        day = date(2020, 1, 22) + timedelta(days=number)
        updated = [
            f"{day:%-m/%-d/%Y} 17:00",
            f"{day:%-m/%-d/%y} 9:00",
            f"{day}T10:13:19",
            f"{day} 23:45:00",
        ][number // 17]
        header, row = [
            ("Province/State,Country/Region,Last Update,Confirmed", f"Hubei,China,{updated},5"),
            (
                "Province/State,Country/Region,Last Update,Confirmed,Latitude",
                f"Hubei,China,{updated},5,30.9",
            ),
            (
                "FIPS,Province_State,Country_Region,Last_Update,Lat,Confirmed",
                f"1,Hubei,China,{updated},30.9,5",
            ),
        ][number // 22]
        project.write(f"data/{day:%m-%d-%Y}.csv", f"{header}\n{row}\n")
    initialise(Path(), ["data"])
    config = (project.path / "config.yaml").read_text()
    assert project.config().datasets["data"].time.format == ["%m-%d-%Y"]
    assert "Only some files have FIPS (21 files)" in config and "optional:" not in config
    assert not project.config().datasets["data"].aliases
    assert project.run().rows(job="totals") == [["65"]]

    project.write("config.yaml", config.replace("# aliases", "aliases").replace("# every", "every"))
    assert project.config().datasets["data"].aliases == {
        "Province_State": ["Province/State"],
        "Country_Region": ["Country/Region"],
        "Last_Update": ["Last Update"],
        "Lat": ["Latitude"],
    }
    assert len(project.run().rows(job="totals")) == 65


@pytest.mark.parametrize(
    ("values", "time"),
    [
        (["2024-03-01", "2024-03-01T10:00:00Z"], "at"),
        (["3/1/2020 17:00", "3/22/20 9:00", "2020-02-01T10:13:19"], {"%m/%d/%Y %H:%M", "%m/%d/%y %H:%M", "iso"}),
        (["01.02.2024", "13.02.2024"], {"%d.%m.%Y"}),
        (["1709294400000", "1709294400001"], {"unix_ms"}),
        (["01/02/2024", "03/04/2024"], None),
        (["13/02/2024", "02/13/2024"], None),
    ],
)  # fmt: skip
def test_the_heads_of_all_files_give_the_time_format(project, values, time):
    for name, value in zip("abc", values, strict=False):
        project.write(f"data/{name}.csv", f"k,at,n\nx,{value},1\n")
    found = fitted(["data"]).dataset.get("time")
    assert (set(found["format"]) if isinstance(found, dict) else found) == time
    initialise(Path(), ["data"])
    project.write(
        "config.yaml", (project.path / "config.yaml").read_text().replace("# every", "every")
    )
    assert sum(int(row[-1]) for row in project.run().rows(job="totals")) == len(values)


@pytest.mark.workflow
def test_count_takes_a_file_named_json_for_json(project):
    project.write("a.jsonl", '{"k": "a"}\r{"k": "a"}\r')
    assert project.cli("count", "--by", "k", "a.jsonl").stdout == "k,rows\na,2\n"
    project.write("b.json", '[\n  {\n    "k": "a"\n  }\n]\n')
    assert project.cli("count", "--by", "k", "b.json").stdout == "k,rows\na,1\n"
