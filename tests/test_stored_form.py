"""What a scan stores of a column comes back as its values and as its text."""

import random
from decimal import Decimal

import pyarrow as pa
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
