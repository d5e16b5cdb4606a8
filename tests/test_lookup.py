"""Labels from a small table."""

import pytest

CODES = {"lookup": {"file": "data/codes.csv", "on": "code"}}


@pytest.fixture(autouse=True)
def sales(project):
    project.write("data/a.csv", "code,amount\nN1,10\nS1,20\nN2,5\nX,1\n")
    project.write(
        "data/codes.csv",
        "\ufeffRegions\r\n\r\nCODE;region;rate\r\nN1;north;2\r\nN2;north;3\r\nS1;south;1\r\n",
    )


def test_its_columns_serve_by_where_derive_and_rows(project):
    dataset = CODES | {"derive": {"due": "cast(amount as bigint) * cast(rate as bigint)"}}
    jobs = {
        "j": {"by": ["region"], "sum": ["due"]},
        "north": {"where": {"region": "north"}},
        "all": {"kind": "rows"},
    }
    assert project.run(dataset, jobs=jobs).rows() == [
        ["", "1", "0"],
        ["north", "2", "35"],
        ["south", "1", "20"],
    ]
    assert project.summary()["unmatched"] == {"data/codes.csv": 1}
    assert "1 row had no match in data/codes.csv" in project.said
    assert project.rows(job="north") == [["2"]]
    assert project.text(job="all").startswith("code,amount,region,rate,due\nN1,10,north,2,20\n")


def test_editing_it_reruns_only_the_jobs_that_use_it(project):
    project.run(CODES, jobs={"j": {"by": ["region"]}, "other": {"by": ["code"], "sum": ["amount"]}})
    project.write("data/codes.csv", "code,region\nX,east\n")
    assert project.run().rows() == [["", "3"], ["east", "1"]] and project.scanned == 1


def test_several_keys_other_names_and_a_chain(project):
    project.write("letters.csv.gz", "letter,size,region\nN,10,north\nS,10,south\n")
    project.write("bosses.csv", "region,boss\nnorth,Ann\n")
    lookups = [
        {"file": "letters.csv.gz", "on": {"initial": "letter", "amount": "size"}},
        {"file": "bosses.csv", "on": ["region"]},
    ]
    dataset = {"files": "data/a.csv", "lookup": lookups, "derive": {"initial": "left(code, 1)"}}
    assert project.run(dataset, {"by": ["boss"]}).rows() == [["", "3"], ["Ann", "1"]]


def test_titles_match_in_any_spelling(project):
    project.write(
        "wiki/a", "en Caf%C3%A9_(film) 1 9\nen Café_%28film%29 2 9\nen 100%25 4 9\nen Other 8 9\n"
    )
    project.write("topics.csv", "title,topic\nCafé (film),film\n100%25,number\n")
    dataset = {
        "files": "wiki",
        "format": "pagecounts",
        "lookup": {"file": "topics.csv", "on": "title"},
    }
    project.run(dataset, {"by": ["topic"], "sum": ["hits"]})
    assert project.rows() == [["", "1", "8"], ["film", "2", "3"], ["number", "1", "4"]]
    project.write("topics.csv", "title,topic\nCafé (film),film\nCaf%C3%A9_(film),food\n")
    assert "lists the key 'Caf%C3%A9_(film)' twice" in project.fails()


@pytest.mark.parametrize(
    ("table", "dataset", "message"),
    [
        ("code,region\nN1,a\nN1,a\n", {}, "lists the key 'N1' twice"),
        ("kode,region\nN1,a\n", {}, "lookup data/codes.csv: has no column 'code'"),
        ("code,region\nN1,a\nN2\nS1,b\n", {}, "line 3: 1 fields"),
        ("code,region\nN1,é\n".encode("cp1252"), {}, "Set the lookup's encoding"),
        ("code,region,amount\nN1,a,1\n", {}, "and so has the lookup"),
        ("code,region\nN1,a\n", {"derive": {"code": "upper(region)"}}, "derived from its own"),
    ],
)
def test_faults(project, table, dataset, message):
    project.write("data/codes.csv", table)
    assert message in project.fails(CODES | dataset, {"by": ["region"], "sum": ["amount"]})
