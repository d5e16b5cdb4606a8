import subprocess

import pytest

TOTALS = {"by": ["region"], "sum": ["amount"]}


@pytest.fixture(autouse=True)
def delivery(project):
    project.write("data/a.csv.gz", "region,amount,day\nNA,1.50,2024-01-05\n=EU,2,2024-02-05\n")
    project.write("data/b.csv.gz", "region,amount,day\nNA,1000,2024-02-06\n")


@pytest.mark.parametrize(
    "control",
    [
        "region,rows,amount\nNA,2,1001.5\n=EU,1,2.00\nAS,0,0\n",
        "Totals\r\nAMOUNT;Region;note\r\n2;=EU;\r\n1.001,50;NA;x\r\n",
    ],
)
def test_matching_totals_pass(project, control):
    project.write("data/control.csv", control)
    project.run({}, TOTALS | {"expect": "data/control.csv"})
    assert project.summary()["check"]["passed"] and project.summary()["files"]["total"] == 2


def test_a_mismatch_fails_every_run_until_mended_and_reads_nothing(project):
    job = TOTALS | {"expect": {"NA": 3, "AS": 1}}
    for _ in range(2):
        assert "region 'NA': rows expected 3, found 2" in project.fails({}, job)
    assert project.text("check.csv") == (
        "region,column,expected,found,difference,state\n"
        "'=EU,rows,,1,1,unexpected\nNA,rows,3,2,-1,differs\nAS,rows,1,,-1,missing\n"
    )
    assert len(project.rows()) == 2 and project.summary()["stale"] is False
    assert not project.run({}, TOTALS | {"expect": {"NA": 2, "=EU": 1}}).scanned
    project.run({}, TOTALS)
    assert not project.result("check.csv").exists() and "check" not in project.summary()


def test_totals_by_time_and_without_a_key(project):
    monthly = {
        "every": "month",
        "timezone": "Europe/Prague",
        "expect": {"2024-01": 1, "2024-02-01": 2},
    }
    project.run(
        {"time": "day"},
        jobs={"j": monthly, "all": {"sum": ["amount"], "expect": {"amount": "1003.5"}}},
    )
    assert project.summary()["check"]["compared"] == 2 and project.summary("all")["check"]["passed"]


@pytest.mark.parametrize(
    ("control", "message"),
    [
        ("region,rows,amout\nNA,2,1\n", "Did you mean 'amount'?"),
        ("region,rows\nNA,2\nNA,2\n", "twice"),
        ("region,rows\nNA,two\n", "'two' is not a number"),
        ("region,rows\nNA,2\nEU,1,1\n", "line 3"),
    ],
)
def test_a_faulty_control_file(project, control, message):
    project.write("control.csv", control)
    assert message in project.fails({}, TOTALS | {"expect": "control.csv"})


@pytest.mark.parametrize(
    "lister",
    ["sha256sum *.gz", "md5sum -b ./*.gz", "sha256sum --tag *.gz", "ls *.gz", "sha224sum *.gz",
     "sha384sum *.gz", "sha512sum *.gz", "b2sum *.gz", "b2sum --tag *.gz", "b2sum --tag -l 256 *.gz"],
)  # fmt: skip
def test_manifest(project, lister):
    project.write("data/c.csv.gz", "region,amount\nNA,5\n")
    subprocess.run(f"{lister} > SUMS", shell=True, cwd="data", check=True)
    dataset = {"manifest": "data/SUMS"}
    assert project.run(dataset, TOTALS).summary()["check"]["passed"]
    project.write("data/b.csv.gz", "region,amount\nNA,9\n")
    (project.path / "data/c.csv.gz").rename("data/d.csv.gz")
    message = project.fails()
    assert "c.csv.gz is missing" in message and "data/d.csv.gz is extra" in message
    states = [row[6] for row in project.rows("files.csv")]
    assert states == ["ok", "ok" if lister.startswith("ls") else "altered", "extra", "missing"]
    assert project.summary()["complete"] is False


def test_a_file_delivered_twice_is_reported(project):
    project.write("data/c.csv.xz", "region,amount,day\nNA,1000,2024-02-06\n")
    project.write("data/d.csv.xz", "region,amount,day\nNA,1000,2024-02-07\n")
    assert "data/c.csv.xz has the same rows as data/b.csv.gz" in project.fails({}, TOTALS)
    assert project.run({"duplicates": "count"}, TOTALS).summary()["duplicates"] == {
        "data/c.csv.xz": "data/b.csv.gz"
    }
    assert [row[2:3] + row[6:7] for row in project.rows("files.csv")] == [
        ["2", "ok"],
        ["1", "ok"],
        ["1", "duplicate"],
        ["1", "ok"],
    ]


@pytest.mark.parametrize(
    "lister",
    ["cksum data/*", "sum data/*", "sha256sum data/* | cut -c2-", "sha256sum --tag data/* | sed 's/.$//'",
     "md5sum data/* | sed 's/  /,/'", "md5sum data/* | awk '{print $2, $1}'", "wc -c data/*",
     "md5sum --tag data/* | sed s/MD5/OWN/", "md5sum data/* | cut -c25-"],
)  # fmt: skip
def test_a_manifest_line_that_is_not_understood_is_refused(project, lister):
    subprocess.run(f"(echo '# March'; {lister}) > SUMS", shell=True, check=True)
    assert "manifest SUMS, line 2: " in project.fails({"manifest": "SUMS"}, TOTALS)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("0" * 32 + "  ./data/a.csv.gz", "listed twice"),
        ("0" * 32 + "  data/a.csv.gz", "listed twice"),
        ("data/a.csv.gz", "mixes bare names and md5"),
    ],
)
def test_a_manifest_that_disagrees_with_itself(project, first, message):
    subprocess.run(f"(echo '{first}'; md5sum data/*) > SUMS", shell=True, check=True)
    said = project.fails({"manifest": "SUMS"}, TOTALS)
    assert "line 2: " in said and message in said


def test_a_namesake_does_not_stand_in_for_a_listed_file(project):
    project.write("march/a.csv.gz", "region,amount\nNA,5\n")
    project.write("LIST", "march/a.csv.gz\nb.csv.gz\n")
    assert "data/a.csv.gz is extra" in project.fails({"manifest": "LIST"}, TOTALS)
