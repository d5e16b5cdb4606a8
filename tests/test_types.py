"""A column has one type, and a value one meaning, wherever it is used."""

import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.about import PACKAGE
from tallyflow.errors import TallyError


def on_rows(query):
    return {"r": {"kind": "rows"}, "j": {"kind": "sql", "query": query}}


def column(project, *cells, name="data/a.csv"):
    rows = "".join(f'x{n},"{cell}"\n' for n, cell in enumerate(cells))
    project.write(name, "id,v\n" + rows)


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        (["1", "-20", "NA", ""], "BIGINT"),
        (["1", "9" * 25], "HUGEINT"),
        (["1", "2.125", "(3.5)"], "DECIMAL(18,3)"),
        (["1e+300", "0.5"], "DOUBLE"),
        (["2024-01-31", "3 Apr 2024"], "DATE"),
        (["2024-01-31", "2024-02-01 10:00"], "TIMESTAMP"),
        (["2024-01-31T00:00Z", "2024-02-01 10:00"], "TIMESTAMP WITH TIME ZONE"),
        (["true", "FALSE"], "BOOLEAN"),
        (["1234", "01234"], "VARCHAR"),
        (["NA", "NA"], "VARCHAR"),
        (["03/04/2024", "05/06/2024"], "VARCHAR"),
    ],
)
def test_a_column_has_the_type_that_all_its_values_fit(project, cells, found):
    column(project, *cells)
    assert project.run(jobs=on_rows("select distinct typeof(v) t from r")).rows() == [[found]]


def test_a_value_that_does_not_fit_a_stated_type_is_a_reject(project):
    column(project, "03/04/2024", "13/04/2024", "soon")
    dataset = {"types": {"v": {"date": "%d/%m/%Y"}}}
    assert "v 'soon'" in project.fails(dataset, jobs=on_rows("select max(v) m from r"))
    project.run(dataset | {"max_rejects": 1}, jobs=on_rows("select max(v) m from r"))
    assert project.rows() == [["2024-04-13"]]


@pytest.mark.parametrize(
    "query", ["select max(v) from r", "select v from r order by v", "from r where v < id"]
)
def test_a_stray_value_does_not_turn_an_order_into_that_of_text(project, query):
    column(project, "9", "100", "20", "pending")
    message = project.fails(jobs=on_rows(query))
    assert "'pending'" in message and "missing" in message and "types" in message


def test_text_is_to_be_had_as_it_is_written(project):
    column(project, "1.50", "2", "1e+1")
    query = "select v || '!' t, left(v, 3) l, v + 1 n from r where v like '1%' order by v"
    assert project.run(jobs=on_rows(query)).rows() == [
        ["1.50!", "1.5", "2.50"],
        ["1e+1!", "1e+", "11.00"],
    ]


def test_parquet_keeps_its_own_types(project):
    (project.path / "data").mkdir()
    pq.write_table(pa.table({"n": [9, 100], "code": ["9", "100"]}), project.path / "data/a.parquet")
    project.run({"format": "parquet"}, jobs=on_rows("select max(n) n, typeof(max(n)) t from r"))
    assert project.rows() == [["100", "BIGINT"]]


def test_equal_numbers_are_equal_unless_the_column_is_text(project):
    column(project, "1.1", "1.10", "2")
    assert project.run({}, {"where": {"v": "1.1"}}).rows() == [["2"]]
    assert "types" in project.said
    assert project.run({"types": {"v": "text"}}, {"where": {"v": "1.1"}}).rows() == [["1"]]


def test_text_is_compared_as_people_see_it(project):
    column(project, "café", "cafe\u0301 ", "\u00a0café", "Café")
    assert project.run({}, {"by": ["v"]}).rows() == [["Café", "1"], ["café", "3"]]
    assert "'Café'" in project.said
    assert project.run({}, {"where": "v = 'café'"}).rows() == [["3"]]
    assert project.run({"trim": False}, {"where": "v = 'café'"}).rows() == [["1"]]


def test_a_datasets_where_hides_rows_from_every_job_and_from_its_types(project):
    column(project, "9", "100", "n.a.")
    project.run({"where": "v <> 'n.a.'"}, jobs=on_rows("select max(v) m, count(*) n from r"))
    assert project.rows() == [["100", "2"]]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("now()", "changes from run to run"),
        ("current_date - 1", "changes from run to run"),
        ("random() < v", "changes from run to run"),
        ("sum(v)", "one value from one row"),
        ("lag(v) over ()", "one value from one row"),
        ("(select 1)", "one value from one row"),
        ("unnest([1, 2])", "one value from one row"),
        ("initcap(id)", "has no function initcap"),
    ],
)
def test_what_derive_and_where_refuse(project, sql, message):
    column(project, "1")
    assert message in project.fails({"derive": {"x": sql}}, {"by": ["x"]})
    assert message in project.fails({}, {"where": f"({sql}) is null"})


@pytest.mark.parametrize(
    "value", ["'infinity'::date", "'-infinity'::timestamp", "'nan'::double", "date '300000-01-01'"]
)
def test_an_extreme_value_gets_an_answer_or_a_message(project, value):
    column(project, "1")
    assert project.run({"derive": {"x": value}}, {"by": ["x"]}).rows()[0][1] == "1"
    try:
        project.run({}, jobs=on_rows(f"select {value} x from r"))
    except TallyError as error:
        assert "column x" in str(error)
    else:
        assert len(project.rows()) == 1


class TestGuesses:
    @pytest.fixture(autouse=True)
    def files(self, project):
        for name in "acegi":
            project.write(f"data/{name}.csv", f"k,v\n{name},1234\n{name},7\n")

    def test_more_places_in_a_new_file_reread_no_other(self, project):
        project.run({"derive": {"x": "v * 2"}}, {"sum": ["x"]})
        column(project, "0.125", name="data/b.csv")
        assert project.run().rows() == [["11", "12410.25"]]
        assert project.scanned == 1

    def test_a_new_type_rereads_the_files_that_relied_on_the_old(self, project):
        dataset, job = {"derive": {"x": "typeof(v)"}}, {"by": ["x"]}
        assert project.run(dataset, job).rows() == [["BIGINT", "10"]]
        column(project, "01234", name="data/b.csv")
        assert project.run().rows() == [["VARCHAR", "11"]]
        assert project.summary()["files"]["read"] == 6
        (project.path / "data/b.csv").unlink()
        assert project.run().rows() == [["BIGINT", "10"]]

    def test_the_result_does_not_depend_on_the_sample(self, project):
        column(project, "1234.0", "none yet", name="data/b.csv")  # which the trial passes over
        job = {"where": {"v": "1234"}}
        assert project.run({}, job).rows() == [["5"]]
        shutil.rmtree(project.path / ".tallyflow")
        (project.path / "data/b.csv").rename(project.path / "data/0.csv")
        assert project.run().rows() == [["5"]]

    @pytest.mark.workflow
    def test_snakemake_settles_them_too(self, project):
        column(project, "01234", name="data/b.csv")
        project.configure({"derive": {"x": "typeof(v)"}}, {"by": ["x"]}).snakemake()
        assert project.rows() == [["VARCHAR", "11"]]
        assert "Nothing to be done" in project.snakemake("-n")


@pytest.mark.workflow
def test_only_a_change_to_the_code_of_the_scan_rereads(project, tmp_path):
    copy = tmp_path / "copy" / "tallyflow"
    shutil.copytree(PACKAGE, copy)
    column(project, "1")
    project.configure({}, {"sum": ["v"]})
    script = f"import sys; sys.path.insert(0, {str(copy.parent)!r}); import tallyflow; tallyflow.run('config.yaml')"

    def files_read_after_a_change_in(name):
        with (copy / name).open("a") as file:
            file.write("CHANGED = True\n")
        subprocess.run([sys.executable, "-c", script], cwd=project.path, check=True)
        return project.summary()["files"]["read"]

    project.run()
    assert files_read_after_a_change_in("sources/fetch/copies.py") == 0
    assert files_read_after_a_change_in("finish/tally.py") == 0
    assert files_read_after_a_change_in("values/numbers.py") == 1


@pytest.mark.workflow
def test_explain_shows_types_scans_and_reads_and_changes_nothing(project):
    column(project, "1.5", "2")
    job = {"where": "id = 'x1' and v * v > 1", "sum": ["v"]}
    said = project.configure({}, job).cli("explain", "config.yaml").stdout
    assert "in the kernels: id" in said and "in DuckDB: ((v * v) > 1)" in said
    assert "v number (DECIMAL(18,1))" in said and "reads: 1 of 1 file" in said
    assert not project.partials() and not project.result("table.csv").exists()
    assert "reads: 0 of 1 file" in project.run().cli("explain", "config.yaml").stdout


@pytest.mark.parametrize("name", ["^a$", "*", "a.b"])
def test_a_name_like_a_pattern_is_a_name(project, name):
    project.write("data/a.csv", f"{name},v\nx,1.5\nX,2\n")
    project.write("control.csv", f"{name},rows\nx,1\nX,1\n")
    jobs = {
        "r": {"kind": "rows"},
        "t": {"by": [name], "expect": "control.csv", "plot": True},
        "j": {"kind": "sql", "query": f'select max(v) as "{name}" from r'},
    }
    assert project.run(jobs=jobs).text() == f"{name}\n2.0\n"
