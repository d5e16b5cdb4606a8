"""Each config in config/examples, and each command in the cookbook and the README."""

import os
import random
import re
import subprocess
from datetime import datetime, timedelta

import pytest
from project import BIN, ROOT
from test_archives import zipped
from test_collisions import EXAMPLE
from test_fetch import HOURLY, serve_hours
from test_parquet import as_parquet

pytestmark = pytest.mark.workflow


def run_example(project, name):
    return project.snakemake(config=ROOT / "config/examples" / f"{name}.yaml")


@pytest.fixture
def inputs(project):
    for day in range(1, 9):
        hours = (datetime(2008, 11, day) + timedelta(hours=hour) for hour in range(24))
        pages = (
            "en Barack_Obama 3 9",
            "en Talk:Barack_Obama 1 9",
            "de Barack_Obama 2 9",
            "en Cat 994 9",
        )
        project.write(
            f"data/wikistats/part-{day:05}.gz",
            "".join(f"{h:%Y%m%d %H%M%S} {p}\n" for h in hours for p in pages),
        )
    project.write(
        "delivery/part-1.csv.gz", 'id,name,region,amount\n1,"Lee, Ann",NA,1.10\n2,Bo,EMEA,2\n'
    )
    project.write("delivery/part-2.csv.gz", "id,name,region,amount\n3,Cy,NA,200.20\n")
    project.write("delivery/control.csv", "region,rows,amount\nEMEA,1,2\nNA,2,201.30\n")
    subprocess.run("sha256sum *.gz > SHA256SUMS", shell=True, cwd="delivery", check=True)
    project.write("data/people.csv", EXAMPLE)
    project.write("books/a.txt", "foo bar baz\nfoo foo")
    project.write("books/b.txt", "bar")
    project.write("march.zip", zipped({"east.csv": "k\na\nb\n", "west.csv": "k\nc\n"}))
    events = (f'{{"user": {{"name": "Ann"}}, "amount": {each}}}\n' for each in (0.1, 0.2))
    project.write("events.jsonl", "".join(events))
    for year, amounts in {2023: [1.5], 2024: [3.0, 4.0]}.items():
        project.write(f"lake/year={year}/part-0.parquet", as_parquet({"amount": amounts}))
    answers = [(10, "200 100"), (10, "200 900"), (10, "404 -"), (11, "200 500")]
    requests = (f'h - - [01/Mar/2024:{h}:05:00 +0000] "GET / HTTP/1.1" {a}\n' for h, a in answers)
    project.write("access.log", "".join(requests))
    project.write("app.log", "10:00 INFO up\n10:01 ERROR disk\n10:02 INFO down\n")
    project.write("daily/03-21-2020.csv", "Country/Region,Confirmed\nItaly,5\n")
    project.write("daily/03-22-2020.csv", "Country_Region,Confirmed,Active\nItaly,7,6\n")


def test_wikipedia_studies(project, inputs):
    assert "staged" in run_example(project, "wiki_one_day")
    assert project.rows(job="obama_day") == [[str(hour), "2", "4"] for hour in range(24)]
    assert "staged" not in run_example(project, "wiki_one_month")
    assert project.rows(job="obama")[0] == ["2008-10-31T19:00:00-04:00", "2", "4"]
    assert len(project.rows(job="obama_rows")) == 2 * 8 * 24
    assert "Detail: 2008-11-03 to 2008-11-05" in project.text("plot.svg", "obama")
    run_example(project, "traffic_share")
    assert {float(share) for _, share in project.rows(job="share")} == {3000}


def test_delivery_collisions_and_words(project, inputs):
    assert "the check passed" in run_example(project, "delivery")
    run_example(project, "collisions")
    assert project.text("output.csv", "namesakes") == "1,5\n2,2\n"
    run_example(project, "word_count")
    assert project.outputs("commonest")[0].split() == b"3 foo 2 bar 1 baz".split()


def test_four_ways_to_ask_agree(project):
    rng, owners = random.Random(6), {}
    project.write("data/users.csv", "id\n" + "".join(f"{n}\n" for n in range(300)))
    for table in ("questions", "answers"):
        owners[table] = ["" if n % 10 == 0 else str(rng.randrange(320)) for n in range(300)]
        project.write(
            f"data/{table}.csv",
            "id,owner\n" + "".join(f"{n},{o}\n" for n, o in enumerate(owners[table])),
        )
    askers = set(owners["questions"]) & set(map(str, range(300))) - set(owners["answers"])
    wanted = sorted(askers, key=int)
    run_example(project, "askers")
    for job in ("subquery_in_where", "subquery_in_from", "with_except", "outer_join"):
        assert wanted and [row[0] for row in project.rows(job=job)] == wanted


@pytest.mark.parametrize("page", ["README.md", "docs/cookbook.md"])
def test_documented_commands_print_what_the_page_shows(project, inputs, server, page):
    """A yaml block that starts with `# name.yaml` is saved; a console block is run."""
    serve_hours(server, range(24), datetime(2024, 4, 8))
    mirrored = f"fetch: {{url: '{server.url}{HOURLY}', "  # no test may reach Wikimedia
    environment = os.environ | {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "JAVA_HOME": "none: for speed",
    }
    commands = 0
    for kind, block in re.findall(
        r"```(yaml|console)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL
    ):
        if kind == "yaml":
            project.write(block.split()[1], block.replace("fetch: {", mirrored))
        for command, shown in re.findall(
            r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE
        ):
            assert project.call(["bash", "-c", command], env=environment).stdout == shown, command
            commands += 1
    assert commands >= 4
