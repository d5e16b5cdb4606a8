"""What a scan stores of a column comes back as its values and as its text."""

import random
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.finish.database import finishing_database
from tallyflow.finish.stored_parts import StoredCells, projected_names, stored_rows
from tallyflow.jobs.rows import RowsKind
from tallyflow.plan.nodes import Project
from tallyflow.scan import parts


@pytest.fixture
def read_back(project, monkeypatch):
    """Makes a rows job store typed columns, and holds what DuckDB reads of them."""
    read = {}

    def reading(kind, merging):
        ledger, spare = merging.ledger, merging.folder / "spare"
        with finishing_database(merging, [], spare, "UTC") as database:
            for key, name in projected_names(ledger, "listed").items():
                cells = StoredCells(Project.stored_name(key), ledger.types[key], True)
                rows = stored_rows(database, ledger, cells.types, spare)
                query = f"select {cells.value_sql}, {cells.text_sql} from ({rows})"
                read[name] = database.sql(query).fetchall()
            read["plan"] = database.execute(f"explain {rows}").fetchone()[1]
        read["parts"] = ledger.good[0].states.parts
        (merging.folder / "cells.parquet").touch()
        merging.table.write(pa.table({"row": [1]}))

    monkeypatch.setattr(RowsKind, "outputs", lambda *_: [Project((), takes_all=True)])
    monkeypatch.setattr(RowsKind, "merge", reading)
    project.path = project.path / "Project [2024]"
    return read


@pytest.mark.parametrize("inline_bytes", [0, 300, 10**6])
def test_cells_come_back_in_order(project, read_back, monkeypatch, inline_bytes):
    monkeypatch.setattr(parts, "INLINE_BYTES", inline_bytes)
    draw, cells = random.Random(1), []
    project.write("data/0.csv", "Amount,n (places)\n")
    for number, spelling in enumerate(["{}", "{}.5", "-{}.25", "+{}", "{}.120", "", "{}"], 1):
        written = [spelling.format(draw.randrange(1, 99)) for _ in range(draw.choice([2, 100]))]
        lines = "".join(f"{cell},x\n" for cell in written)
        project.write(f"data/{number}.csv", "Amount,n (places)\n" + lines)
        cells += written
    project.run({}, {"kind": "rows"})
    assert read_back["Amount"] == [(Decimal(c), c) if c else (None, None) for c in cells]
    assert read_back["n (places)"] == [("x", "x")] * len(cells)
    assert f"~{len(cells)} rows" in read_back["plan"]


@pytest.mark.parametrize("inline_bytes", [0, 10**6])
def test_a_growing_file_keeps_one_part(project, read_back, tiny_heads, monkeypatch, inline_bytes):
    monkeypatch.setattr(parts, "INLINE_BYTES", inline_bytes)
    cells = []
    for spelling in ["{}", "{}.5", "{}.250", "{}"]:
        cells += map(spelling.format, range(1, 200))
        project.write("data/a.csv", "n,k\n" + "".join(f"{cell},x\n" for cell in cells))
        project.run({"growing": True}, {"kind": "rows"})
        assert read_back["n"] == [(Decimal(cell), cell) for cell in cells]
        assert len(read_back["parts"]) == (not inline_bytes)


def test_a_declared_key_is_its_value(project):
    project.write("data/a.csv", "d,n,paid,amount\n2013-01-25,1.5,TRUE,10\n2013-01-03,10,false,1\n")
    project.write("data/b.csv", "d,n,paid,amount\n25.01.2013,1.50,true,5\n,9,,2\n")
    types = {"d": {"date": ["iso", "%d.%m.%Y"]}, "n": "number", "paid": "boolean"}
    jobs = {key: {"by": [key], "sum": ["amount"]} for key in types}
    project.run({"types": types}, jobs=jobs)
    assert project.text(job="d") == "d,rows,amount\n,1,2\n2013-01-03,1,1\n2013-01-25,2,15\n"
    assert project.text(job="n") == "n,rows,amount\n1.50,2,15\n9.00,1,2\n10.00,1,1\n"
    assert project.text(job="paid") == "paid,rows,amount\n,1,2\nfalse,1,1\ntrue,2,15\n"


def test_a_rows_job_types_only_what_loses_nothing(project):
    text = (
        "n,day,zip,price,at,long\n"
        f"1.5,3 Apr 2024,01234,$5,2024-01-01 10:00,{'1' * 40}\n"
        "NA,2024-04-05,12345,€6,2024-01-01T10:00Z,2\n"
    )
    project.write("data/a.csv", text)
    table = project.run({}, {"kind": "rows"}).results["j"].arrow
    assert project.text() == text
    assert table["n"].to_pylist() == [Decimal("1.5"), None]
    assert table["day"].to_pylist() == [date(2024, 4, 3), date(2024, 4, 5)]
    assert table.schema.types[2:] == [pa.large_string()] * 4


def test_a_growing_file_keeps_one_stored_row_a_key(project, tiny_heads, monkeypatch):
    monkeypatch.setattr(parts, "INLINE_BYTES", 0)
    lines, job = "k,n\n", {"by": ["k"], "sum": ["n"], "max": ["n"]}
    for cell in ["1", "2.5", "0.25", "3"]:
        lines += f"a,{cell}\nb,1\n" * 100
        project.write("data/a.csv", lines)
        project.run({"growing": True}, job)
    assert project.rows() == [["a", "400", "675.00", "3.00"], ["b", "400", "400", "1"]]
    stored = [path for path in project.partials() if path.suffix == ".part"]
    assert {pq.read_metadata(path).num_rows for path in stored} == {2}


@pytest.mark.parametrize("by", [["k"], ["n"], ["n", "k"], ["day", "k"], []])
@pytest.mark.parametrize("every", [{}, {"every": "day"}])
def test_many_keys_give_the_same_table_a_range_at_a_time(project, request, by, every):
    draw = random.Random(2)
    for name in "abc":
        cells = (
            f"{draw.choice(['', 'é', 'a b', 'k'])}{draw.randrange(300) or ''},{draw.randint(-99, 99)},"
            f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02},{draw.randrange(999) / 4}\n"
            for _ in range(400)
        )
        project.write(f"data/{name}.csv", "k,n,day,x\n,,,\n" + "".join(cells))
    dataset = {"time": "day", "types": {"day": "date"}}
    job = {"by": by, "sum": ["x"], "mean": ["x"], "min": ["time", "x"]} | every
    whole = project.run(dataset, job).text()
    shutil.rmtree(project.path / ".tallyflow")
    request.getfixturevalue("tiny_limits")
    assert project.run(dataset, jobs={"ranged": job}).text(job="ranged") == whole


def test_another_job_reads_a_rows_jobs_cells_as_written(project):
    project.write("data/a.csv", "version\n3.1\n3.10\n")
    project.run(jobs={"r": {"kind": "rows"}, "j": {"dataset": "r", "by": ["version"]}})
    assert project.rows() == [["3.1", "1"], ["3.10", "1"]]
