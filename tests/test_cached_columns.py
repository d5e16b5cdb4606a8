"""A file is parsed at most twice, and no result tells whether its columns were cached."""

import io
import json
import os
import random
import shutil
import sys
from datetime import date, timedelta

import pytest
import xlsxwriter
from conftest import require
from project import BIN, Project

from tallyflow.errors import TallyError
from tallyflow.scan.cached.replay import CachedFile
from tallyflow.stages.explain import explain
from tallyflow.stages.run import Run
from tallyflow.stages.status import status

OF_ONE_RUN = (
    "run",
    "finished",
    "resources",
    "timings",
    "digest",
    "input_digest",
    "settings",
    "files",
)
NAMES = ["id", "day", "region", "amount"]
COUNT, SUMS = {"by": ["region"]}, {"by": ["day"], "sum": ["amount"]}
ALWAYS = {"cache_columns": True}


def sales(count=60, first=0):
    days = (str(date(2024, 1, 1) + timedelta(n // 10)) for n in range(first, first + count))
    return [
        [n, day, ["north", "south", "Nord, Ost"][n % 3], n * 7 % 100 + 0.25]
        for n, day in enumerate(days, first + 1)
    ]


def as_csv(rows, names=NAMES):
    return "".join(
        ",".join(f'"{c}"' if "," in str(c) else str(c) for c in row) + "\n"
        for row in [names, *rows]
    )


def as_workbook(rows):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([NAMES, *rows]):
            sheet.write_row(number, 0, row)
    return content.getvalue()


def write_sales(project, files=3, rows=60):
    for number in range(files):
        project.write(f"data/{number}.csv.gz", as_csv(sales(rows, number * rows)))


def parsed_files(project, dataset, job, **top):
    return project.run(dataset, job, **top).summary()["files"]["read"]


def outcome(project, dataset, job):
    try:
        project.run(dataset, job)
    except TallyError as error:
        return str(error)
    summary = {key: value for key, value in project.summary().items() if key not in OF_ONE_RUN}
    return summary, {path.name: path.read_text() for path in project.path.glob("results/j/*.csv")}


def assert_as_without_cache(project, dataset, job, parsed=0):
    """Return the outcome, which must be that of a folder without cached columns."""
    fresh = Project(project.path.with_name("fresh"), project.scratch)
    shutil.rmtree(fresh.path, ignore_errors=True)
    shutil.copytree(project.path / "data", fresh.path / "data")
    cached = outcome(project, dataset, job)
    assert cached == outcome(fresh, dataset | {"cache_columns": False}, job)
    assert isinstance(cached, str) or project.summary()["files"]["read"] == parsed
    return cached


def held(project):
    return sorted(
        path.name for path in project.path.glob(".tallyflow/columns/*/*") if not path.suffix
    )


def test_the_second_question_stores_the_columns_and_the_third_parses_nothing(project):
    write_sales(project)
    assert parsed_files(project, {}, COUNT) == 3 and not held(project)
    assert parsed_files(project, {}, SUMS) == 3 and len(held(project)) == 3
    assert parsed_files(project, {}, {"by": ["id"], "where": {"region": "north"}}) == 0
    assert len(project.rows()) == 60
    os.rename("data/0.csv.gz", "data/renamed.csv.gz")
    project.write("data/new.csv", as_csv(sales(5, 500)))
    assert parsed_files(project, {}, {"max": ["id"]}) == 1 and project.rows() == [["185", "505"]]


def test_a_dataset_can_store_at_once_or_never(project):
    write_sales(project)
    assert [parsed_files(project, ALWAYS, job) for job in (COUNT, SUMS)] == [3, 0]
    assert parsed_files(project, {"cache_columns": False}, {"by": ["id"]}) == 3 and not held(
        project
    )


@pytest.mark.parametrize("kind", ["sql", "tally"])
def test_the_last_days_by_day_parse_nothing_tomorrow(project, kind):
    def last_days(first):
        query = f"select day, sum(amount) from d where day >= '{first}' group by day"
        tally = {"every": "day", "sum": ["amount"], "where": {"time": {"min": first}}}
        return {"kind": "sql", "query": query} if kind == "sql" else tally

    write_sales(project)
    assert parsed_files(project, {"time": "day"}, last_days("2024-01-11")) == 3
    assert_as_without_cache(project, {"time": "day"}, last_days("2024-01-12"))
    assert len(project.rows()) == 7


SCHEMA = {"fields": [{"name": "amount", "type": "integer"}], "fieldsMatch": "subset"}
KINDS = [
    SUMS | {"distinct": ["region"], "quantiles": {"amount": [50]}},
    {"kind": "rows", "select": ["line_number", "region", "amount"], "where": "amount > 50"},
    {"kind": "collisions", "by": ["region"], "same": ["amount"], "engine": "local"},
    {
        "kind": "sql",
        "query": "select left(region, 1), median(amount), arg_max(id, day) from d group by 1",
    },
    {"kind": "sql", "query": "select a.id, b.amount from d a join d b on a.id = b.id + 1"},
]
OF_ALL_COLUMNS = [{"kind": "profile"}, {"kind": "validate", "schema": SCHEMA}, {"kind": "rows"}]
FORMS = {
    "a.csv": ({}, as_csv),
    "a.txt": ({"skip_footer": 1}, lambda rows: f"Sales\n\n{as_csv(rows)}Total,,,1\n"),
    "b.csv": ({}, lambda rows: as_csv(rows).replace(", ", " ").replace(",", ";").replace(".", ",")),
    "a.xlsx": ({}, as_workbook),
    "a.jsonl": ({"format": "jsonl"}, lambda rows: "".join(json.dumps(dict(zip(NAMES, r, strict=True))) + "\n" for r in rows)),
    "a.json": ({"format": "json"}, lambda rows: json.dumps([dict(zip(NAMES, r, strict=True)) for r in rows])),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMS)
def test_each_kind_of_job_reads_each_format_from_its_columns(project, name):
    settings, spelt = FORMS[name]
    project.write(f"data/{name}", spelt(sales(400)))
    project.run(settings | ALWAYS, COUNT)
    for job in KINDS + OF_ALL_COLUMNS * ("format" not in settings):
        assert_as_without_cache(project, settings, job)


def test_logs_and_traffic_come_from_their_columns(project):
    line = '192.0.2.{} - - [01/Mar/2024:10:{:02}:00 +0100] "GET /{}?q HTTP/1.1" {} - "-" "x\\"y"\n'
    lines = [line.format(n % 7, n, n % 3, 200 + n % 2) for n in range(50)]
    project.write("data/access.log", "".join([*lines[:9], "garbage\n", *lines[9:]]))
    project.run({"format": "access_log"} | ALWAYS, {"by": ["status"]})
    assert_as_without_cache(
        project, {"format": "access_log"}, {"by": ["path", "agent"], "every": "hour"}
    )
    shutil.rmtree("data")
    project.write(
        "data/part-00000", "".join(f"20081104 1{n % 3}0000 en A_{n} {n} 9\n" for n in range(30))
    )
    project.run({"format": "wikistats"} | ALWAYS, {"by": ["language"]})
    assert_as_without_cache(project, {"format": "wikistats"}, {"every": "hour", "sum": ["hits"]})
    assert_as_without_cache(
        project, {"format": "wikistats"}, {"where": {"title": "A_12"}}, parsed=1
    )


def test_rejects_are_listed_with_their_lines(project):
    rows = sales(400)
    rows[17][3], rows[300][1], rows[310] = "pending", "soon", [1, 2]
    project.write("data/a.csv", as_csv(rows))
    dataset = {"max_rejects": "unlimited"}
    project.run(dataset | ALWAYS, COUNT)
    _, tables = assert_as_without_cache(
        project, dataset | {"time": "day"}, SUMS | {"every": "month"}
    )
    assert "18,2024-01-02,north,pending" in tables["rejects.csv"]
    assert project.summary()["rows"]["rejected"] == 3
    # No one could foresee these, so the file gives their lines.
    assert_as_without_cache(
        project, dataset, {"sum": ["region"], "where": "id < 4 or id = 9"}, parsed=1
    )


def test_each_job_judges_the_totals_that_it_counts(project):
    rows = sales(40)
    rows.insert(20, ["", "", "Total", sum(row[3] for row in rows[:20])])
    project.write("data/a.csv", as_csv(rows))
    project.run(ALWAYS, COUNT | {"where": {"region": "north"}})
    assert "line 22 looks like a total" in assert_as_without_cache(project, {}, SUMS)
    assert_as_without_cache(project, {}, SUMS | {"where": {"region": {"not": "Total"}}})


def test_a_very_wide_file_keeps_the_columns_that_were_asked_for(project):
    project.write(
        "data/a.csv",
        as_csv([[n + row for n in range(50)] for row in range(9)], [f"c{n}" for n in range(50)]),
    )
    asked = [["c1"], ["c2"], ["c1", "c2"], ["c3"], ["c3", "c1"]]
    assert [parsed_files(project, ALWAYS, {"sum": names}) for names in asked] == [1, 1, 0, 1, 0]
    assert project.rows() == [["9", "63", "45"]]


@pytest.fixture
def fields_read(monkeypatch):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 1500)
    fields, read = [], CachedFile.read
    monkeypatch.setattr(CachedFile, "read", lambda *given: fields.append(given[2]) or read(*given))
    return fields


@pytest.mark.parametrize(
    "where", ["day = '2024-02-01'", "id > 1990 and region <> 'x'", {"id": {"max": 9}}]
)
def test_blocks_that_their_bounds_rule_out_are_not_read(project, fields_read, where):
    project.write("data/a.csv", as_csv(sales(2000)))
    project.run(ALWAYS, COUNT)
    project.run({}, SUMS)
    of_all, fields_read[:] = len(fields_read), []
    assert_as_without_cache(project, {}, SUMS | {"where": where})
    assert 0 < len(fields_read) < of_all / 4 and project.rows()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_drawn_bounds_on_messy_blocks_change_no_result(project, fields_read, seed):
    draw, rows = random.Random(seed), sales(600)
    for row in draw.sample(rows, 3 * seed):
        place = draw.choice([0, 1, 3])
        row[place] = draw.choice(
            ["", "NA", *[[1.5, -999], ["2024-01-09T23:30:00-05:00"], [], [7, "tbd"]][place]]
        )
    project.write("data/a.csv", as_csv(rows))
    project.run(ALWAYS, COUNT)
    for _ in range(12):
        day, number = str(date(2024, 1, 1) + timedelta(draw.randrange(60))), draw.randrange(600)
        relation = draw.choice(["<", "<=", "=", ">=", ">"])
        where = draw.choice([
            f"day {relation} '{day}'", f"day {relation} date '{day}' and amount > 5", f"id {relation} {number}",
            f"amount + 0 > 3 and id {relation} {number}", {"day": {draw.choice(["min", "max"]): day}},
            {"amount": {"min": 3}, "id": {"min": number, "max": number + 30}},
        ])  # fmt: skip
        dataset = {"max_rejects": "unlimited"} | draw.choice(
            [
                {},
                {},
                {"missing": ["-999"]},
                {"missing": ["NA"]},
                {"types": {"id": "integer"}},
                {"time": "day"},
            ]
        )
        job = {
            "kind": "sql",
            "query": f"select region, count(*), min(day) from d where {where} group by 1",
        }
        job = job if isinstance(where, str) and draw.random() < 0.5 else SUMS | {"where": where}
        job |= {"timezone": draw.choice(["UTC", "Pacific/Kiritimati"])}
        project.run(dataset, COUNT)
        outcomes = [outcome(project, dataset, job)]
        shutil.rmtree(".tallyflow/partials"), shutil.rmtree(".tallyflow/jobs")
        shutil.move(".tallyflow/columns", "columns")
        outcomes.append(outcome(project, dataset | {"cache_columns": False}, job))
        shutil.move("columns", ".tallyflow/columns")
        assert outcomes[0] == outcomes[1], (dataset, job)


def test_a_dataset_that_does_not_fit_keeps_a_fixed_share(project):
    draw = random.Random(1)
    for number in range(8):
        rows = [[n, draw.randbytes(30).hex(), draw.choice("ab")] for n in range(4000)]
        project.write(f"data/{number}.csv", as_csv(rows, ["id", "noise", "k"]))
    parsed, kept = [], []
    for limit in range(6):
        parsed.append(parsed_files(project, {}, {"where": f"id > {limit}"}, spare_cache_mb=2))
        kept.append(held(project))
    assert parsed[:2] == [8, 8] and 0 < parsed[3] == parsed[4] == parsed[5] < 8
    assert kept[2] == kept[3] == kept[4] == kept[5]
    assert sum(path.stat().st_size for path in project.path.glob(".tallyflow/columns/*/*")) < 2e6


def test_a_large_file_has_few_parts(project, monkeypatch, tiny_limits):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 2000)
    monkeypatch.setattr("tallyflow.engines.dask.graph.SHARED_FROM", 0)
    project.write("data/a.csv", as_csv(sales(4000)))
    project.run(ALWAYS, {"kind": "rows", "select": ["id"]}, threads=1)
    assert project.rows() == [[str(n)] for n in range(1, 4001)]
    assert (
        len(project.partials()) == 2 and len(list(project.path.glob(".tallyflow/columns/*/*"))) == 3
    )
    shutil.rmtree(".tallyflow")
    project.run(ALWAYS, {"kind": "rows", "select": ["id"]}, threads=4)
    assert project.rows() == [[str(n)] for n in range(1, 4001)]
    assert_as_without_cache(project, {}, {"kind": "rows", "select": ["line_number", "amount"]})


def test_explain_and_status_say_what_comes_from_columns(project):
    write_sales(project)
    project.run(ALWAYS, COUNT)
    project.write("data/new.csv", as_csv(sales(5, 500)))
    run = Run(project.path, project.configure({}, SUMS).config())
    assert "reads: 1 of 4 files" in "\n".join(explain(run))
    assert "; the cached columns of 3" in "\n".join(explain(run))
    assert status(run)[0].endswith(", and the cached columns of 3 files.")


KILLED_WHILE_WRITING = """
import os, sys, tallyflow
from tallyflow.store import partials
calls, method = [], getattr(getattr(partials, sys.argv[1]), sys.argv[2])
def deadly(self, *given):
    result = method(self, *given)
    calls.extend([1] * ("/columns/" in str(getattr(self, "path", None) or self.folder)))
    if len(calls) == int(sys.argv[3]):
        os.kill(os.getpid(), 9)
    return result
setattr(getattr(partials, sys.argv[1]), sys.argv[2], deadly)
tallyflow.run("config.yaml", cores=1)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", ["PartDraft store 3", "PartialStore _claimed 3", "PartialStore save 2"]
)
def test_a_kill_while_columns_are_written_costs_only_time(project, moment):
    write_sales(project)
    project.configure(ALWAYS, COUNT)
    project.call([sys.executable, "-c", KILLED_WHILE_WRITING, *moment.split()], status=-9)
    assert list(project.path.glob(".tallyflow/columns/*/*"))
    project.run(ALWAYS, {"sum": ["id"]})
    assert_as_without_cache(project, {}, SUMS)
    assert len(list(project.path.glob(".tallyflow/columns/*/*"))) == 3 * 3


ON_A_SMALL_DISK = """
set -e
mount -t tmpfs -o size=6m none small && cd small
ask() { "$0" sql --config ../tables.yaml "$1" | tail -1; }
ask "select count(*) from t"
ask "select max(id) from t" && ls .tallyflow/columns/*/*.part | wc -l
head -c $(( $(df -k --output=avail . | tail -1) * 1024 - $1 )) /dev/zero > ballast
ask "select count(*) from (select noise, row_number() over () as n from t where id < 6000) where n > 0 and noise > ''"
"""


@pytest.mark.workflow
@pytest.mark.parametrize(("files", "left"), [(2, 0), (2, 200_000), (9, 200_000)])
def test_a_disk_that_fills_costs_only_time(project, files, left):
    require(os.geteuid() == 0, "mounting a small disk needs root")
    draw = random.Random(2)
    for number in range(files):
        rows = [[n * files, draw.randbytes(30).hex()] for n in range(15_000)]
        project.write(f"data/{number}.csv", as_csv(rows, ["id", "noise"]))
    settings = {"datasets": {"t": {"files": "../data"}}, "spare_cache_mb": 100}
    project.write("tables.yaml", json.dumps(settings))
    os.mkdir("small")
    done = project.call(
        ["unshare", "--mount", "bash", "-c", ON_A_SMALL_DISK, BIN / "tallyflow", str(left)]
    )
    kept = sum(n * files < 6000 for n in range(15_000)) * files
    rows, greatest, parts, matched = map(int, done.stdout.split())
    assert (rows, greatest, matched) == (15_000 * files, 14_999 * files, kept)
    # A file has two parts. How many of nine fit depends on how the threads' writes interleave.
    assert parts == 4 if files == 2 else 0 < parts < 2 * files


@pytest.mark.workflow
def test_the_command_says_what_is_held_and_clears_it(project):
    assert "holds nothing" in project.cli("cache").stdout and not os.listdir()
    write_sales(project)
    project.run(ALWAYS, COUNT)
    heading, line, total = project.cli("cache").stdout.splitlines()
    assert heading.split()[:3] == ["Inputs", "in", "Files"] and line.split()[:3] == [
        "data",
        "3",
        "3",
    ]
    assert "tallyflow cache --clear" in total
    assert "Dropped" in project.cli("cache", "--clear").stdout
    assert "holds nothing" in project.cli("cache").stdout and len(project.rows()) == 3
    project.snakemake()
    assert project.summary()["files"]["read"] == 3
