"""`profile` and `init --from` group a folder's files into tables."""

import csv
import io
import shutil

import openpyxl
import pytest
from project import in_process

from tallyflow.stages.folder_tables import tables_in


@pytest.fixture
def delivery(project):
    project.write("in/orders_01.csv", "id,customer_id,amount\n1,7,1.50\n2,8,2\n")
    project.write(
        "in/orders_02.csv.gz",
        "ID;Customer ID;Amount\n3;7;4\n".replace("Customer ID", "customer_id"),
    )
    project.write("in/customers.csv", "customer_id,name\n7,Ann\n8,Bo\n")
    project.write("in/events.jsonl", '{"at": "2024-01-01", "what": "a"}\n')
    project.write("in/README.md", "# Hello, world\n\nSome, words\n")
    project.write("in/notes.txt", "Sent on Monday\nby post\n")
    project.write("in/scan.tif", b"II*\0\0\0\x08\xff" * 9)
    book = openpyxl.Workbook()
    for sheet, row in (
        (book.active, ["year", "budget"]),
        (book.create_sheet("Staff"), ["who", "age"]),
    ):
        sheet.append(row)
        sheet.append(["x", 5])
    book.active.title = "Budget"
    book.save("in/plan.xlsx")
    return project


TABLES = {"orders": "3", "customers": "2", "events": "1", "budget": "1", "staff": "1"}


@pytest.mark.parametrize("source", ["in", "in.zip"])
def test_profile_describes_each_table_and_lists_the_rest(delivery, capfd, source):
    tables = dict(TABLES)
    if source == "in.zip":
        (delivery.path / "in/plan.xlsx").unlink()
        del tables["budget"], tables["staff"]
        shutil.make_archive("in", "zip", "in")
    options = ["--schema", "schema.json", "--report", "report.html", "--save", "all.yaml"]
    status, printed, said = in_process(capfd, "profile", source, *options)
    assert status == 0, said
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert {row["table"]: row["rows"] for row in rows} == tables
    assert f"left out: {source}/README.md, {source}/notes.txt, {source}/scan.tif" in said
    assert "amount" in (delivery.path / "schema.orders.json").read_text()
    assert "customers" in (delivery.path / "report.html").read_text()


def test_init_writes_a_config_that_runs(delivery, capfd):
    assert in_process(capfd, "init", "--from", "in")[0] == 0
    results = delivery.run().results
    assert {name: str(own.summary["rows"]["read"]) for name, own in results.items()} == {
        f"{name}_totals": rows for name, rows in TABLES.items()
    }


@pytest.mark.parametrize("damaged", ["in/orders_03.csv.gz", "in/other.csv.gz", "in/orders_03.txt"])
def test_a_damaged_file_is_never_taken_for_no_data(delivery, capfd, damaged):
    delivery.write(damaged, b"\x1f\x8b\x08\0cut", raw=True)
    status, _, said = in_process(capfd, "profile", "in")
    assert status == 1 and damaged in said.partition("Error:")[2]


@pytest.mark.parametrize(
    ("one", "other", "is_one_table"),
    [
        ("jan.csv:id,a,b", "feb.csv:b,ID,a,c", True),
        ("01-22.csv:Province/State,Last Update,n", "03-22.csv:FIPS,Province_State,Last_Update,n,lat,long", True),
        ("shops.csv:id,name,city", "goods.csv:id,name,price", False),
        ("part1.csv:a,b", "part2.csv:c,d", False),
    ],
)  # fmt: skip
def test_which_files_are_one_table(project, one, other, is_one_table):
    for name, header in (file.split(":") for file in (one, other)):
        project.write(f"in/{name}", f"{header}\n{','.join('1' * len(header.split(',')))}\n")
    assert (tables_in(["in"], {}, []) is None) == is_one_table
