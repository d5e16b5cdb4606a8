"""`read(...)` gives one table its settings, and DuckDB's readers mean what they mean there."""

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tallyflow
from tallyflow import TallyError
from tallyflow.config.dataset import Dataset
from tallyflow.stages.lone_query import LoneQuery
from tallyflow.stages.table_calls import FROM_THE_HEAD, RENAMED


def rows(query, **keywords):
    table = tallyflow.sql(query, **keywords).arrow
    return [table.column_names, *(tuple(row.values()) for row in table.to_pylist())]


def test_json_joins_one_sheet(project):
    book = openpyxl.Workbook()
    book.active.append(["other", "table"])
    for row in (["id", "budget"], [1, 10], [2, "NA"]):
        (book["Budget"] if "Budget" in book else book.create_sheet("Budget")).append(row)
    book.save("q.xlsx")
    project.write("shops.json", '[{"id": 1, "shop": "a"}, {"id": 2, "shop": "b"}]')
    query = (
        "from read('q.xlsx', sheet='Budget', missing='NA') join 'shops.json' using (id) order by id"
    )
    assert rows(query) == [["id", "budget", "shop"], (1, 10, "a"), (2, None, "b")]
    assert rows("select count(*) as n from read_xlsx('q.xlsx', sheet = Budget)") == [["n"], (2,)]


@pytest.mark.parametrize(
    "query",
    [
        "from read_csv('bare.csv', header=false)",
        "from read_csv('bare.csv', header=false, names=['id', 'name'])",
        "from read_csv('bare.csv', columns={'id': 'VARCHAR', 'name': 'TEXT'}, header=false)",
        "from read_csv('a.csv', header=true, names=['x', 'y', 'z'], delim=';')",
        "from read_csv_auto('a.csv', sep=';', nullstr='-', dateformat='%d/%m/%Y')",
        "from read_csv('a.csv', all_varchar=true)",
        "from read_csv('a.csv', types={'id': 'VARCHAR', 'day': 'VARCHAR'}) as t(number) where number = '1'",
        "from read_csv('titled.csv', skip=1, decimal_separator=',', delim=';', types={'v': 'DOUBLE'})",
        "from read_csv(['b.csv', 'c.csv'], union_by_name=true, filename=true)",
        "from read_csv('short.csv', null_padding=true)",
        "from read_csv('short.csv', ignore_errors=true)",
        "select a.id from read_csv('b.csv') a, read_csv('b.csv', all_varchar := true) b",
        "with b as (select 5 as n) select * from b, read_csv('b.csv') c",
        "from read_json('a.jsonl')",
        "from read_json_auto('a.json', format='array')",
        "from read_ndjson('a.jsonl')",
        "from read_parquet('a.parquet')",
        "select (select max(id) from parquet_scan(['a.parquet'])) as most",
    ],
)
def test_duckdbs_readers_give_duckdbs_rows(project, query):
    project.write("bare.csv", "1,ann\n2,bo\n")
    project.write(
        "a.csv",
        "id;day;note\n1;01/02/x;-\n".replace("x", "2024" if "dateformat" in query else "x")
        + "2;-;ok\n",
    )
    project.write("titled.csv", "Report\nk;v\na;1,5\n")
    project.write("b.csv", "id\n1\n")
    project.write("c.csv", "id\n2\n")
    project.write("short.csv", "id,name\n1,a\n2\n3,c\n")
    project.write("a.jsonl", '{"id": 1, "k": "a"}\n')
    project.write("a.json", '[{"id": 1}, {"id": 2}]')
    pq.write_table(pa.table({"id": [1, 2]}), "a.parquet")
    theirs = duckdb.connect().sql(query)
    assert rows(query) == [theirs.columns, *theirs.fetchall()]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("read_csv('a.csv', normalize_names=true)", "read_csv: the option normalize_names is not taken"),
        ("read_xlsx('a.csv', range='A1:B2')", "read_xlsx: the option range is not taken"),
        ("read_csv('a.csv', union_by_name=false)", "union_by_name=false is not taken"),
        ("read('a.csv', skip_row=1)", "Did you mean 'skip_rows'?"),
        ("read('a.csv', skip_rows='x')", "skip_rows"),
        ("read('a.csv', 'b.csv')", "give one path or a list"),
        ("read()", "give a path"),
        ("read(5)", "no file matches '5'"),
        ("read('a.csv', missing=[other])", "must be a constant"),
        ("read((select * from read_text('a.csv')))", "must be a constant"),
        ("read('a.csv') with ordinality", "line_number"),
    ],
)  # fmt: skip
def test_what_is_not_taken_is_refused_by_name(project, call, said):
    project.write("a.csv", "id\n1\n")
    with pytest.raises(TallyError) as caught:
        tallyflow.sql(f"from {call}")
    assert said in str(caught.value)


@pytest.mark.parametrize(
    "value", ["null", "'x'", "-1", "['x']", "[[1]]", "{'id': 'x'}", "{'id': [{'a': 1}]}"]
)
def test_no_value_of_any_option_gives_a_traceback(project, value):
    project.write("a.csv", "id\n1\n")
    outcomes = set()
    options = {*Dataset.model_fields, *RENAMED, *FROM_THE_HEAD, "filename", "ignore_errors"}
    for option in sorted(options - {"fetch"}):
        try:
            lone = LoneQuery(
                f"from read_json('a.csv', \"{option}\"={value}, all_varchar=true)", {}, project.path
            )
            outcomes.add(type(lone.dataset("a", lone.tables["a"], print)))
        except TallyError as error:
            outcomes.add(type(error))
    assert {dict, TallyError} <= outcomes
