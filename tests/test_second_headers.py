"""A row is never lost as a header, and a second header or table is never counted as rows."""

import re

import pytest
from project import offered

from tallyflow.scan import file_scan

MAKERS = ["EMBRAER", "AIRBUS INDUSTRIE", "BOEING", "CESSNA"]
VISITS = "Visits,,\nhost,month,place\nAnn,May,Bern\nBob,June,Graz\n"
SALES = "region,shop,amount\nnorth,a,10\nsouth,b,20\nnorth,c,5\n"


def answers(form):
    """Return twelve rows of a survey."""
    ages = ("18-29", "30-44", "45-60")
    return "".join(
        form.format(id=90210400 + 7 * n, said=("Yes", "No")[n % 2], age=ages[n % 3],
                    bus="Bus" * (n % 2), car="Car" * (n % 3 == 0), tram="Tram" * (n % 4 == 0)) + "\n"
        for n in range(12)
    )  # fmt: skip


@pytest.mark.parametrize(
    "lines",
    [
        [f"N{10156 + n}{maker:<18}{55 + n:04}" for n, maker in enumerate(MAKERS)],
        [f"{maker:<18}{1200 + 37 * n:>8}.50" for n, maker in enumerate(MAKERS)],
        ["north  7", "south  120", "east   33", "west   4"],
        ["ann 1 2.5", "robert 10 20", "cy 3 4", "di 500 1"],
        [f"2024-03-0{n + 1} 10:00:00 INFO started by {maker}" for n, maker in enumerate(MAKERS)],
    ],
)
def test_aligned_text_without_a_header_loses_no_row(project, lines):
    project.write("data/a.dat", "\n".join(lines) + "\n")
    message = project.fails({}, {})
    assert "would be its header, but looks like data" in message and "format: lines" in message
    assert project.run({"format": "lines"}, {}).rows() == [["4"]]


@pytest.mark.parametrize(
    "text",
    [
        "region  amount\nnorth       10\nsouth       20\neast         5\n",
        "country 2019 2020\nPeruvia 5431 7002\nChadian 1200 3100\nAlandia 7777 8888\n",
        "street and number\nMain Street 12\nHigh Street 34\nPark Avenue 56\n",
        "full name\nAnn Lee\nBob Ray\nCy Young\n",
    ],
)
def test_a_header_over_aligned_text_is_one(project, text):
    project.write("data/a.dat", text)
    assert project.run({}, {}).rows() == [["3"]]


@pytest.mark.parametrize(
    ("top", "form", "extra"),
    [
        ("RespondentID,Do you cycle?,Age\n,Response,Response\n", "{id},{said},{age}", 1),
        ("Nr,Radelst du?,Alter\n,Antwort,Auswahl\n", "{id},{said},{age}", 1),
        ("Do you cycle?,Age\nResponse,Response\n", "{said},{age}", 1),
        ("ID,Do you cycle?\n,Response\n", "{id},{said}", 1),
        ("ID,How do you travel?,,\n,Bus,Car,Tram\n", "{id},{bus},{car},{tram}", 1),
        ("ID,Cycle?,Travel?,\n,Response,Bus,Car\n", "{id},{said},{bus},{car}", 1),
        ('ID,Q1\nResponse ID,Cycle?\n"{""ImportId"":""id""}","{""ImportId"":""Q1""}"\n', "{id},{said}", 2),
    ],
)  # fmt: skip
def test_a_surveys_second_header_is_refused(project, top, form, extra):
    project.write("data/a.csv", top + answers(form))
    message = project.fails({"skip_rows": 0}, {})
    assert "line 2 looks like a second header" in message
    assert f"skip_rows_after_header: {extra}" in message
    assert project.run({"skip_rows": 0, "skip_rows_after_header": extra}, {}).rows() == [["12"]]


@pytest.mark.parametrize(
    "first", [",Yes,18-29", ",Maybe,18-29", ",Maybe,", "90210393,Maybe,over 60"]
)
def test_an_odd_first_answer_is_a_row(project, first):
    project.write("data/a.csv", f"ID,Cycle?,Age\n{first}\n" + answers("{id},{said},{age}"))
    assert project.run({}, {}).rows() == [["13"]]


@pytest.mark.parametrize("chunk", [9, 10**6])
@pytest.mark.parametrize(
    ("first", "rows", "second"),
    [
        (VISITS, 2, "Gifts,,\nhost,giver,gift\nAnn,Acme,pen\n"),
        (VISITS, 2, "Gifts,,\nin 2024,,\n,,\ngiver,gift,worth\nAcme,pen,little\n"),
        (VISITS, 2, "giver,worth,\nAcme,12,\nZeta,30,\n"),
        ("Visits,\nhost,place\nAnn,Bern\nBob,Graz\n", 2, "Gifts,\ngiver,gift\nAcme,pen\n"),
        (SALES, 3, "Staff,,\nname,role,age\nAnn,clerk,31\n"),
        (SALES, 3, "region,2023,2024\nnorth,7,8\n"),
        (SALES, 3, "manager,,bonus\nAnn,,7\n"),
        (SALES + "east,d,1\n" * 300, 303, "Staff,,\nname,role,age\n" + "Ann,clerk,31\n" * 50),
    ],
    ids=range(8),
)
def test_a_second_table_is_refused(project, monkeypatch, chunk, first, rows, second):
    monkeypatch.setattr(file_scan, "CHUNK", chunk if rows < 10 else 100 * chunk)
    project.write("data/a.csv", f"{first},,\n{second}")
    message = project.fails({}, {})
    assert f"line {first.count(chr(10)) + 2} starts a second table" in message
    skip = int(re.search(r"skip_footer: (\d+)", message)[1])
    assert project.run({"skip_footer": skip}, {}).rows() == [[str(rows)]]


@pytest.mark.parametrize(
    "first",
    [
        "name,n,,\nAnn,1,,\nBob,2,,\nCy,7,,\n",
        "name,n\nAnn,1\nBob,2\nCy,7\n",
        "name,city,role,\nAnn,Bern,clerk,\nBob,Graz,cook,\nCy,Rome,boss,\n",
    ],
)
def test_a_narrower_table_above_is_no_title(project, first):
    project.write("data/a.csv", first + ",,,\nitem,kind,shelf,who\n" + "nail,iron,a,Ann\n" * 5)
    message = project.fails({}, {})
    assert "looks like a table of its own" in message and "skip_rows: 5" in message
    assert project.run({"skip_rows": 5}, {}).rows() == [["5"]]


def test_a_wider_table_below_is_no_remark(project):
    first = "name,city,,\nAnn,Bern,,\nBob,Graz,,\nCy,Rome,,\n"
    project.write("data/a.csv", first + ",,,\nitem,kind,shelf,who\nnail,iron,a,Ann\n")
    assert "line 6 starts a second table" in project.fails({}, {"by": ["city"]})
    assert len(project.run({"skip_footer": 2}, {"by": ["city"]}).rows()) == 3


@pytest.mark.parametrize("gap", ["", ",,\n"])
def test_the_title_of_a_table_with_the_same_header_is_no_row(project, gap):
    project.write("data/a.csv", f"March,,\n{SALES}{gap}April,,\n{SALES}{gap}May,,\n{SALES}")
    message = project.fails({}, {})
    assert "looks like a title" in message
    where = offered(message, "where")
    assert project.run({}, {"where": where, "sum": ["amount"]}).rows() == [["9", "105"]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (VISITS + "\nCy,July,Rome\nDi,May,Oslo\n", 4),
        (VISITS + "\nCy,,\nAnn,July,Rome\nDi,May,Oslo\n", 5),
        ("name,city\nAnn,Bern\nBob,Graz\n\nCy,\nDi,Rome\nEd,Oslo\n", 5),
        ("a,b,c\n\nAnn,May,Bern\n\nBob,June,Graz\n\nCy,,\n\nDi,July,Rome\n\nEd,April,Oslo\n", 5),
        (SALES + "\nwest,,\neast,d,7\neast,e,8\n", 6),
        (SALES + "west,d,pending\n# late\neast,e,7\neast,f,8\n", 6),
        (SALES + "\nwest,d,2024\neast,e,7\n", 5),
    ],
)
def test_a_break_between_rows_starts_no_table(project, text, rows):
    project.write("data/a.csv", text)
    assert project.run({"comment": "#"}, {}).rows() == [[str(rows)]]
