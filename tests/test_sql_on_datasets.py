"""Queries on the files themselves: their forms, what they reread, and how they are accounted for."""

import gzip
import hashlib
import os
import shutil
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from test_terminal import on_a_terminal

import tallyflow
from tallyflow.stages.explain import explain
from tallyflow.stages.run import Run

SALES = (
    "id,region,amount,sold\n1,north,10,2024-01-05\n2,south,20.5,2024-02-01\n3,north,5,2024-02-09\n"
)
BY_REGION = "select region, sum(amount * id) as total from d where id > 0 group by region"


@pytest.fixture(autouse=True)
def sales(project):
    project.write("data/a.csv.gz", SALES)
    project.write("data/b.csv", "id,region,amount,sold\n4,south,1.25,2024-03-01\n")
    project.write("names.csv", "region,boss\nnorth,Ann\nsouth,Bo\n")


def ask(project, query, dataset=None, **job):
    datasets = {"d": {"files": "data", **(dataset or {})}, "names": {"files": "names.csv"}}
    return project.run(datasets=datasets, jobs={"j": {"kind": "sql", "query": query, **job}})


def refusal(project, query, dataset=None, **job):
    with pytest.raises(tallyflow.TallyError) as caught:
        ask(project, query, dataset, **job)
    return str(caught.value)


@pytest.mark.parametrize(
    ("query", "said"),
    [
        (
            "select region, count(*), avg(amount) from d group by 1",
            "aggregate by region: s0 = count(*), s1 = count(amount), s2 = sum(amount)",
        ),
        (BY_REGION, "since it is grouped"),
        ("select median(amount) from d", "v0 = each amount"),
        ("select boss from d join names using (region)", "since it is joined"),
        ("select mode(amount) from d", "mode cannot be worked out file by file"),
        ("select id from d where region = 'north'", "where, in the kernels: region"),
    ],
)
def test_explain_names_the_form_and_the_reason(project, query, said):
    ask(project, query)
    assert said in "\n".join(explain(Run(project.path, project.config())))


@pytest.mark.parametrize(
    "query",
    [
        BY_REGION + " having count(*) > 1 and total > 3 and region like 'n%'",
        BY_REGION + " order by total desc limit 1",
        "SELECT x.Region AS r,\n  SUM(x.AMOUNT*ID) t -- by region\nFROM d x WHERE id>0 GROUP BY ALL",
        "select avg(amount * id) from d where id > 0 group by region",
        f"with t as ({BY_REGION}) select upper(region), total / sum(total) over () from t",
    ],
)
def test_a_change_to_what_is_left_reads_no_file(project, query):
    assert ask(project, BY_REGION).rows() == [["north", "25.00"], ["south", "46.00"]]
    assert ask(project, query).scanned == 0 and project.rows()


def test_another_query_on_the_same_columns_shares_the_extract(project):
    ask(project, "select boss, sum(amount) from d join names using (region) group by all")
    query = "select boss, max(amount || '!') m from names n, d where n.region = d.region group by 1"
    assert ask(project, query).rows() == [["Ann", "5!"], ["Bo", "20.5!"]]
    assert project.scanned == 0


def test_a_new_file_is_the_only_one_read(project):
    ask(project, BY_REGION)
    project.write("data/c.csv", "sold,ID,amount,region\n,1,0.001,west\n")
    assert project.run().rows()[-1] == ["west", "0.001"] and project.summary()["files"]["read"] == 1


def test_the_path_and_the_line_can_be_named_but_are_not_among_all_columns(project):
    ask(project, "select *, file, line_number from d where line_number = 2")
    assert project.text() == (
        "id,region,amount,sold,file,line_number\n"
        "1,north,10.00,2024-01-05,data/a.csv.gz,2\n4,south,1.25,2024-03-01,data/b.csv,2\n"
    )


def test_all_columns_of_files_that_differ(project):
    project.write("data/c.csv", "id,note\n5,late\n")
    assert ask(project, "from d order by id desc limit 1").rows() == [["5", "", "", "", "late"]]
    assert "has no column 'note'" in refusal(project, "from (from d) where note = 'late'")


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        (
            "select avg(sold::timestamp - timestamp '2024-01-05') from d where id < 3",
            "13 days 12:00:00",
        ),
        ("select avg(sold)::date from d where id in (2, 3)", "2024-02-05"),
        ("select sum(id > 1) from d", "3"),
        ("select round(avg(amount), 1) from d where id in (2, 3)", "12.8"),
        ("select median(amount) from d", "7.500"),
        ("select amount || '' from d where id = 2 group by amount", "20.5"),
        ("select d.id from d order by d desc limit 1", "4"),
        ("select max(id) from d where sold < current_date", "4"),
    ],
)
def test_answers_that_need_care(project, query, answer):
    assert ask(project, query).rows() == [[answer]]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("select sum(amount) from d union all select 0.125 order by 1 limit 1", "0.125"),
        ("select sum(id) s from d union all by name select 0.125 s order by 1 limit 1", "0.125"),
        ("select least(sum(amount), 0.125) from d", "0.125"),
        ("select case when count(*) = 0 then sum(id) else 0.125 end from d", "0.125"),
        ("select coalesce(sum(amount), 0.125) from d where id > 9", "0.125"),
        ("select [sum(amount), 0.125][2] from d", "0.125"),
        ("select sum(amount) in (36.751, 1) or sum(amount) = 36.749 from d", "false"),
        ("select sum(amount) + 0.125 from d", "36.875"),
    ],
)
def test_a_sum_beside_a_number_with_more_places_rounds_nothing(project, query, answer):
    assert ask(project, query).rows() == [[answer]]


@pytest.mark.parametrize(
    ("join", "rows"),
    [
        ("full join (select 36.751 as x) using (x)", [["36.750"], ["36.751"]]),
        ("natural full join (select 36.751 as x)", [["36.750"], ["36.751"]]),
        ("right join (select 36.751 as x) using (x)", [["36.751"]]),
        ("join (select 36.751 as x) using (x)", []),
    ],
)
def test_a_join_on_a_shared_column_rounds_nothing(project, join, rows):
    assert ask(project, f"select x from (select sum(amount) as x from d) {join}").rows() == rows


def test_keys_that_look_alike_are_a_warning(project):
    project.write("data/c.csv", "id,region,amount,sold\n5,North,1,\n")
    assert "'North' and 'north'" in ask(project, BY_REGION).said


def test_a_pivot_finds_its_columns(project):
    ask(
        project,
        "with m as (select month(sold) m, region, id from d) pivot m on region using sum(id)",
    )
    assert project.text() == "m,north,south\n1,1,\n2,3,2\n3,,4\n"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select regon from d", "Did you mean 'region'?"),
        ("select bos from d join names using (region)", "Did you mean 'boss'?"),
        ("select totl from (select sum(amount) as total from d)", "Did you mean 'total'?"),
        ("select amont from (from d qualify row_number() over () = 1)", "Did you mean 'amount'?"),
        ("from name", "Did you mean 'names'?"),
        ("select summ(amount) from d", "Did you mean 'sum'?"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion_before_any_scan(project, query, message):
    assert message in refusal(project, query) and not project.partials()


def test_a_query_in_a_config_opens_no_path(project):
    assert "not files" in refusal(project, "from d, read_csv('names.csv')")


def test_the_summary_accounts_for_each_dataset(project):
    project.write("data/cut.csv.gz", gzip.compress(SALES.encode())[:-9], raw=True)
    project.write("data/c.csv", "id,region,amount,sold\n5,north,1,\n6,north\n7,south,1,\n")
    query = "select count(*) from d join names using (region)"
    assert "cut.csv.gz" in refusal(project, query)
    summary = ask(project, query, {"on_damaged": "skip", "max_rejects": 1}).summary()
    assert project.rows() == [["6"]] and not summary["complete"]
    assert summary["datasets"]["d"]["files"].items() >= {"total": 4, "damaged": 1, "new": 4}.items()
    assert summary["datasets"]["names"]["rows"]["read"] == 2 and summary["rows"]["rejected"] == 1
    assert [row[0] for row in project.rows("files.csv")][-1] == "names.csv"


def test_a_manifest_and_control_totals_check_a_query(project):
    digest = hashlib.md5((project.path / "data/b.csv").read_bytes()).hexdigest()
    project.write("MD5SUMS", f"{digest}  data/b.csv\n{'0' * 32}  data/a.csv.gz\n")
    assert "a.csv.gz is altered" in refusal(project, BY_REGION, {"manifest": "MD5SUMS"})
    assert "difference" in refusal(project, "select count(*) as n from d", expect={"n": 5})


def test_hours_of_wikipedia_with_their_gaps(project):
    for hour in ("01", "02", "04"):
        project.write(
            f"wiki/pageviews-20240408-{hour}0000.gz", "en Sun 5 0\nen Solar_eclipse 2 0\n"
        )
    query = "select date_trunc('{}', time) as t, sum(hits) as hits from d where title like 'Solar%' group by 1"
    wiki = {"files": "wiki", "format": "pageviews"}
    summary = ask(project, query.format("hour"), wiki, plot=True).summary()
    assert project.rows()[0] == ["2024-04-08T00:00:00+00:00", "2"] and summary["shortcut"]
    assert "No file for 1 hour" in project.said and project.result("plot.png").exists()
    assert ask(project, query.format("day"), wiki).rows() == [["2024-04-08T00:00:00+00:00", "6"]]
    assert project.scanned == 0 and "3 of 24 hours" in project.said
    assert ask(project, "from d limit 1", wiki).rows()[0][:3] == [
        "2024-04-08T00:00:00+00:00",
        "en",
        "Sun",
    ]


def test_json_parquet_lookups_and_derived_columns(project):
    project.write("events/a.jsonl", '{"user": {"id": 1}, "n": 2}\n{"user": {"id": 1}, "n": 0.5}\n')
    events = {"files": "events", "format": "jsonl"}
    assert ask(project, "select user.id, sum(n) from d group by all", events).rows() == [
        ["1", "2.5"]
    ]
    added = {
        "lookup": {"file": "names.csv", "on": "region"},
        "derive": {"x": "amount / 3", "y": "id * 2"},
    }
    ask(project, "select boss, round(x, 2), y from d where id = 2", added)
    assert project.rows() == [["Bo", "6.83", "4"]]
    shutil.copy(ask(project, "from d", added).result("table.parquet"), "t.parquet")
    ask(
        project,
        "select max(sold), sum(amount), max(boss) from d",
        {"files": "t.parquet", "format": "parquet"},
    )
    assert project.rows() == [["2024-03-01", "36.75", "Bo"]]


def test_all_jobs_of_a_run_open_a_file_once(project, monkeypatch):
    from tallyflow.scan.file_scan import FileScan

    jobs = {"t": {"by": ["region"]}, "j": {"kind": "sql", "query": BY_REGION}}
    project.run(
        jobs=jobs | {"e": {"kind": "sql", "query": "from d a join d b using (id) select id"}}
    )
    project.write("data/c.csv", "id,region,amount,sold\n5,north,1,\n")
    opened, finish = [], FileScan.finish
    monkeypatch.setattr(
        FileScan, "finish", lambda scan: opened.append(scan.file.path) or finish(scan)
    )
    project.run()
    assert opened == ["data/c.csv"]


def test_an_extract_that_cannot_fit_is_refused_before_the_scan(project, monkeypatch):
    usage = shutil.disk_usage(project.path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "needs about" in refusal(project, "from d") and not project.partials()


def test_a_large_sort_spills_within_memory_mb(project):
    query = "select count(distinct md5(id || '-' || n)) from d, range(1000000) t(n)"
    assert project.run(jobs={"j": {"kind": "sql", "query": query}}, memory_mb=400).rows() == [
        ["4000000"]
    ]


class TestAlone:
    QUERY = "select region, sum(amount) as total from 'data/*.csv*' group by all"

    @pytest.mark.workflow
    def test_the_command_prints_or_writes_and_leaves_only_its_cache(self, project):
        before = set(os.listdir())
        assert project.cli("sql", self.QUERY).stdout == "region,total\nnorth,15.00\nsouth,21.75\n"
        assert set(os.listdir()) - before == {".tallyflow"}
        assert "north   15.00" in on_a_terminal("sql", self.QUERY)
        for _ in range(2):
            assert "Read 0 of 2" in project.cli("sql", self.QUERY, "-o", "data/out.csv").stderr
        project.cli("sql", "select names.boss from 'names.csv'", "-o", "out.parquet")
        assert pq.read_table("out.parquet").to_pydict() == {"boss": ["Ann", "Bo"]}
        assert "is kept" in project.cli("sql", "select 1", "-o", "names.csv", status=1).stderr

    @pytest.mark.workflow
    def test_the_command_with_a_config_a_pipe_and_options(self, project):
        project.configure(jobs={"t": {"by": ["region"]}, "unused": {"by": ["nowhere"]}})
        query = "select sum(rows * f) as n from t join '-' using (region)"
        piped = b"region;f\nnorth;1,500\n"
        done = project.cli("sql", "--config", "config.yaml", "--decimal", ",", query, input=piped)
        assert done.stdout == "n\n3.000\n" and not os.path.exists("results")
        assert "query: " in project.cli("sql", "selec 1", status=1).stderr

    def test_from_python(self, project):
        result = tallyflow.sql(self.QUERY)
        assert result.table["total"].dtype == "float64"
        assert result.arrow["total"].to_pylist() == [Decimal(15), Decimal("21.75")]
        project.write("log/a.jsonl", '{"region": "north"}\n')
        query = "select count(*) as n from sales join log using (region)"
        assert tallyflow.sql(query, sales={"files": "data"}, log="log").table["n"][0] == 2
        with pytest.raises(tallyflow.TallyError, match=r"^query: unknown dataset"):
            tallyflow.sql("from nothing")
        assert not os.path.exists("results")
