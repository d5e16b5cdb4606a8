"""A header may lack a name beside the table, or have one twice."""

import csv
import io

import duckdb
import openpyxl
import pytest
from project import offered

BESIDE = {
    "a remark": "name,n,\nAnn,1,\nBob,2,moved\nCy,3,\nDi,5,\n",
    "a remark in the first row": "name,n,\nAnn,1,moved\nBob,2,\nCy,3,\nDi,5,\n",
    "remarks past a spacer": "Staff,,,,\nname,n,,,\nAnn,1,,,\nBob,2,,moved,ask\nCy,3,,,\nDi,5,,,\n",
    "a remark beside the header": "name,n,,draft\nAnn,1,,\nBob,2,,\nCy,3,,\nDi,5,,\n",
    "a spacer": "name,,n\nAnn,,1\nBob,,2\nCy,,3\nDi,,5\n",
    "a margin under a title": "Staff,,,\n,,name,n\n,,Ann,1\n,,Bob,2\n,,Cy,3\n,,Di,5\n",
    "an index and a remark": ",name,n,\n0,Ann,1,\n1,Bob,2,moved\n2,Cy,3,\n3,Di,5,\n",
    "a total at the side": "name,n,,,\nAnn,1,,Total,11\nBob,2,,,\nCy,3,,,\nDi,5,,,\n",
    "remarks between and below": "name,n,\nAnn,1,\nBob,2,\n,,see HR\nCy,3,\nDi,5,\n,,checked\n",
}
TWICE = "id,score,Score,note,score\n1,5,6,a,1\n2,7,8,b,1\n"


def save(project, text, ending):
    if ending == "csv":
        return project.write("data/a.csv", text)
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([int(cell) if cell.isdecimal() else cell or None for cell in row])
    book.save(saved := io.BytesIO())
    return project.write("data/a.xlsx", saved.getvalue())


def query(sql):
    return {"kind": "sql", "query": sql}


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("form", BESIDE)
def test_what_stands_beside_a_table_changes_no_answer(project, form, ending):
    save(project, BESIDE[form], ending)
    project.run(jobs={"j": {}, "sum": {"sum": ["n"]}, "all": {"kind": "rows"}})
    assert (project.rows(), project.rows(job="sum")) == ([["4"]], [["4", "11"]])
    rows = csv.DictReader(io.StringIO(project.text(job="all")))
    assert [row["name"] + row["n"] for row in rows] == ["Ann1", "Bob2", "Cy3", "Di5"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("place", [6, 300])
def test_a_remark_far_down_a_table_of_text(project, ending, place):
    rows = [f"p{'x' * (n % 7)}{n},town {n},{'moved' * (n == place)}\n" for n in range(400)]
    save(project, "name,city,\n" + "".join(rows), ending)
    assert project.run({}, {}).rows() == [["400"]]
    assert project.run({}, {"where": {"column_3": "moved"}}).rows() == [["1"]]


@pytest.mark.parametrize(
    "top", ["Sales,March,\n", "Report,Sales,\nBy,Ann,\nFor,Bob,\nState,draft,\nUnit,kg,\n\n"]
)
def test_a_title_is_not_the_header_of_a_table_with_few_notes(project, top):
    project.write("data/a.csv", top + "name,n,note\nAnn,1,\nBob,2,moved\nCy,3,\nDi,5,\n")
    assert project.run({}, {}).rows() == [["4"]]


def test_a_remark_that_may_be_a_name_is_refused(project):
    project.write("data/a.csv", "name,city,,\nAnn,Bern,,moved\nBob,Graz,,\nCy,Rome,,\n")
    assert "skip_rows" in project.fails({}, {})
    assert project.run({"skip_rows": 0}, {}).rows() == [["3"]]


def test_a_value_past_the_header_is_still_a_reject(project):
    project.write("data/a.csv", "name,n\n" + "Ann,1,\n" * 200 + "Lee,Bob,2\n")
    assert "a value after the last of 2 columns" in project.fails({}, {})


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_repeated_name_is_numbered_as_in_duckdb(project, ending):
    save(project, TWICE, ending)
    names = duckdb.read_csv(str(project.write("twice.csv", TWICE))).columns
    project.run(jobs={"j": query("select * from d"), "rows": {"kind": "rows"}})
    wanted = ",".join(names) + TWICE[TWICE.index("\n") :]
    assert project.text() == project.text(job="rows") == wanted


@pytest.mark.parametrize(
    "job",
    [{"sum": ["score"]}, query("select sum(score) from d"), query("select *, score + 1 from d")],
)
def test_the_bare_name_is_ambiguous(project, job):
    project.write("data/a.csv", TWICE)
    message = project.fails({}, job)
    assert "'score' is ambiguous" in message and "'score_0'" in message and "'Score_1'" in message


def test_each_of_the_repeated_columns_can_be_named(project):
    project.write("data/a.csv", "Results,\n" + TWICE)
    sums = query("select sum(score_0), sum(score_1), sum(score_2) from d")
    project.run(jobs={"j": sums, "tally": {"sum": ["score_0", "score_1"]}})
    assert project.rows() == [["12", "14", "2"]]
    assert project.rows(job="tally") == [["2", "12", "14"]]


def test_an_alias_settles_a_name_that_only_some_files_repeat(project):
    project.write("data/a.csv", "id,score\n3,100\n")
    project.write("data/b.csv", TWICE)
    aliases = offered(project.fails({}, {"sum": ["score"]}), "aliases")
    project.run(
        {"aliases": aliases}, jobs={"j": {"sum": ["score"]}, "q": query("select sum(score) from d")}
    )
    assert (project.rows(), project.rows(job="q")) == ([["3", "112"]], [["112"]])


def test_a_number_never_takes_another_columns_name(project):
    project.write("data/a.csv", "a,a,a_1,a_0\n1,2,3,4\n")
    assert project.run({}, {"kind": "rows"}).text() == "a,a_2,a_1,a_0\n1,2,3,4\n"
    assert "'a_00'" in project.fails({}, {"sum": ["a"]})
    assert project.run({}, {"sum": ["a_00", "a_0", "a_1"]}).rows() == [["1", "1", "4", "3"]]


def test_a_remark_that_is_appended_becomes_a_column(project, tiny_heads):
    text = "name,n,\n" + "".join(f"p{n},{n % 7},\n" for n in range(300))
    project.write("data/a.csv", text)
    assert project.run({}, {"kind": "rows"}).text().startswith("name,n\n")
    for more in ("Ann,1,moved\n", "Bob,2,\n"):
        with (project.path / "data/a.csv").open("a") as file:
            file.write(more)
        text += more
        assert project.run().text() == text.replace("name,n,", "name,n,column_3")
