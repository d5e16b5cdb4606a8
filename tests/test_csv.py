import csv
import io
import json
import random
from fractions import Fraction

import pytest

from tallyflow.engines.dask import graph as dask_graph
from tallyflow.scan import file_scan

TOTALS = {"by": ["region"], "sum": ["amount"]}
CLEAN = "region,rows,amount\nEU,1,1234.50\nNA,2,3.25\n"
SAVED_AS = {
    "plain": "region,amount\nNA,1\nEU,1234.50\nNA,2.25\n",
    "windows": "\ufeffregion,amount\r\nNA,1\r\nEU,1234.50\r\nNA,2.25",
    "old mac": "region,amount\rNA,1\rEU,1234.50\rNA,2.25\r",
    "bom before a quoted header": '\ufeff"region","amount"\n"NA","1"\n"EU","1,234.50"\n"NA","2.25"\n',
    "german": "region;amount\nNA;1\nEU;1.234,50\nNA;2,25\n",
    "french": "sep=;\nregion;amount\nNA;1\nEU;1\u202f234,50\nNA;2,25\n",
    "swiss": "region|amount\nNA| 1 \nEU|1'234.50\nNA|2.25\n",
    "tabs, other order and case": " AMOUNT \tnote\tRegion\n1\ta,b\tNA\n1234.50\t\tEU\n2.25\t;\tNA\n",
    "titles": 'Sales 5" disks\nMarch, 2024,,\n\nregion,amount\nNA,1\nEU,1234.50\nNA,2.25\n',
    "empty rows": '\nregion,amount\n\nNA,1\n,\n  \n"",""\nEU,1234.50\nNA,2.25\n,,\n',
    "trailing separator": "region,amount,\nNA,1,\nEU,1234.50,\nNA,2.25,\n",
    "trailing in rows only": "region,amount\nNA,1,\nEU,1234.50,\nNA,2.25,\n",
    "trailing in header only": "region,amount,\nNA,1\nEU,1234.50\nNA,2.25\n",
    "a space after each separator": "amount, region\n1, NA\n1234.50, EU\n2.25, NA\n",
    "a space, but not before quotes": 'amount, region\n1, NA\n1234.50,"EU"\n2.25, NA\n',
    "index column": ",region,amount\n0,NA,1\n1,EU,1234.50\n2,NA,2.25\n",
    "quoted newlines": 'region,note,amount\nNA,"a\nEU,b,9\n",1\nEU,"""",1234.50\nNA,,2.25\n',
}  # fmt: skip


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it(project, form):
    project.write("data/a.csv", SAVED_AS[form])
    assert project.run({}, TOTALS).text() == CLEAN


def test_each_file_has_its_own_dialect(project):
    for number, text in enumerate(SAVED_AS.values()):
        project.write(f"data/{number}.csv.gz", text)
    n = len(SAVED_AS)
    assert project.run({"duplicates": "count"}, TOTALS).rows() == [
        ["EU", str(n), f"{n * 1234.5:.2f}"],
        ["NA", str(2 * n), f"{n * 3.25:.2f}"],
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(project, encoding):
    project.write("data/a.csv", "region,amount\nZürich,1\n".encode(encoding))
    assert "Set the dataset's encoding" in project.fails({}, TOTALS)
    assert project.run({"encoding": encoding}, TOTALS).rows() == [["Zürich", "1", "1"]]


@pytest.mark.parametrize(
    ("text", "named", "settings", "total"),
    [
        ('k,v\na,"1,234"\n', "'1,234'", {"thousands": ","}, "1234"),
        ("k;v\na;1,234\n", "'1,234'", {"decimal": ","}, "1.234"),
        ("k;v\na;1.234\n", "'1.234'", {"decimal": ","}, "1234"),
        ("k\tv\na\t1.234\na\t2,5\n", "'1.234' and '2,5'", {"decimal": ","}, "1236.5"),
    ],
)
def test_an_ambiguous_number_is_never_guessed(project, text, named, settings, total):
    project.write("data/a.csv", text)
    message = project.fails({"max_rejects": "unlimited"}, {"sum": ["v"]})
    assert named in message and "decimal" in message
    assert project.run(settings, {"sum": ["v"]}).rows()[0][1] == total


def test_a_total_row_is_never_counted_unasked(project):
    project.write("data/a.csv", SAVED_AS["plain"] + "Total,1237.75\n\n")
    assert "skip_footer: 1" in project.fails({}, TOTALS)
    assert project.run({}, TOTALS | {"where": {"region": {"not": "Total"}}}).text() == CLEAN
    assert project.run({"count_total_row": True}, TOTALS).rows()[-1] == ["Total", "1", "1237.75"]


def test_accountants_negatives_and_month_names(project):
    project.write("data/a.csv", 'v,day\n(1.50),5 Jan 2024\n2-,05-Jan-2024\n10,"January 5, 2024"\n')
    project.run({"time": "day"}, {"sum": ["v"], "every": "day"})
    assert project.rows() == [["2024-01-05T00:00:00+00:00", "3", "6.50"]]


def test_an_ambiguous_date_is_never_guessed(project):
    project.write("data/a.csv", "day\n03/04/2024\n")
    message = project.fails({"time": "day", "max_rejects": "unlimited"}, {"every": "day"})
    assert "'03/04/2024'" in message and '{date: "%d/%m/%Y"}' in message
    project.run({"time": {"column": "day", "format": "%d/%m/%Y"}}, {"every": "day"})
    assert project.rows() == [["2024-04-03T00:00:00+00:00", "1"]]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("2024-04-03T10:20:30.5", None), (" 2024-04-03 10:20 ", None), ("2024-04-03T12:20:30+02:00", None),
        ("2024-04-03 12:20:30+0200", None), ("2024-04-03 10:20:30 UTC", None), ("2024/04/03 10:20", None),
        ("4/3/24 10:20 AM", "%m/%d/%y %I:%M %p"), ("1712139630", "%s"),
    ],
)  # fmt: skip
def test_timestamps(project, value, pattern):
    project.write("data/a.csv", f"at\n{value}\n")
    project.run(
        {"time": {"column": "at", **({"format": pattern} if pattern else {})}}, {"every": "hour"}
    )
    assert project.rows() == [["2024-04-03T10:00:00+00:00", "1"]]


def test_every_reject_has_its_true_line_and_reason(project):
    rows = ["Title", "k,v,day", '"two\r\nlines",1,2024-01-01', "short,1", "long,1,2024-01-01,x", '"open,1,2024-01-01',
            "good,2,2024-01-01", '"open,1,2024-01-01', '5" disk,1,2024-01-01', "a,Inf,2024-01-01", "a,1,2024-02-30",
            "x,1,2024-01-01,", "good,4,2024-01-01", 'last,1,"open']  # fmt: skip
    project.write("data/a.csv", "\r\n".join(rows))
    job = {"sum": ["v"], "every": "month"}
    assert "j: data/a.csv, line 5: 2 fields, expected 3" in project.fails({"time": "day"}, job)
    assert "8 rejects" in project.fails({"time": "day", "max_rejects": 7}, job)
    project.run({"time": "day", "max_rejects": 8}, job)
    assert project.rows()[0][1:] == ["4", "8"]
    reasons = {5: "2 fields", 6: "4 fields", 7: "stray", 9: "stray", 11: "not a number",
               12: "not an ISO date", 13: "4 fields", 15: "stray"}  # fmt: skip
    found = {int(line): reason for _, line, reason, _ in project.rows("rejects.csv")}
    assert found.keys() == reasons.keys() and all(reasons[line] in found[line] for line in found)
    counts = project.summary()["rows"]
    assert (counts["read"], counts["matched"], counts["rejected"], counts["skipped"]) == (
        12,
        4,
        8,
        1,
    )


def test_a_short_and_a_long_row_do_not_cancel(project):
    project.write("data/a.csv", "a,b,c\n1,2,3\n1,2\n1,2,3,4\n")
    assert project.run({"max_rejects": 2}, {"by": ["a"]}).rows() == [["1", "1"]]


def test_the_first_1000_rejects_are_listed_and_all_are_counted(project):
    project.write("data/a.csv", "a,b\n" + "1,2\nx\n" * 1500)
    project.run({"max_rejects": "unlimited"}, {"by": ["a"]})
    assert (len(project.rows("rejects.csv")), project.summary()["rows"]["rejected"]) == (1000, 1500)


def test_a_file_without_a_needed_column_fails_by_name(project):
    project.write("data/a.csv", "region,amount\nNA,1\n")
    project.write("data/b.csv", "region,amont\nNA,1\n")
    assert "data/b.csv: has no column 'amount'. Did you mean 'amont'?" in project.fails(
        {"on_damaged": "skip"}, TOTALS
    )


def test_headerless_files(project):
    project.write("data/a.csv", "NA;1\nEU;1234,50\nNA;2,25\n")
    columns = {"columns": ["region", "amount"]}
    assert project.run(columns, TOTALS).text() == CLEAN
    project.write("data/a.csv", SAVED_AS["plain"])
    assert project.run().text() == CLEAN
    assert project.run(columns | {"skip_rows": 1}, TOTALS).text() == CLEAN


def test_skip_rows_and_no_quote(project):
    project.write("data/a.csv", 'k,v\nk,v\n"a,1\n')
    assert project.run({"skip_rows": 1, "quote": "null"}, {"by": ["k"]}).rows() == [['"a', "1"]]


def test_jobs_may_find_their_headers_in_different_rows(project):
    project.write("data/a.csv", "x,y\na,b\n1,2\n")
    project.run({"count_total_row": True}, jobs={"j": {"by": ["x"]}, "lower": {"by": ["a"]}})
    assert (len(project.rows()), project.rows(job="lower")) == (2, [["1", "1"]])


def test_rows_unite_the_columns_of_all_files(project):
    project.write("data/a.csv", "Report,\nzip,name\n01234,A\n")
    project.write("data/b.csv", "NAME;Zip;more\nB;00001;x\n")
    assert project.run({}, {"kind": "rows"}).text() == "zip,name,more\n01234,A,\n00001,B,x\n"
    project.write("data/c.csv", ",zip,name\n0,1,C\n1,2,D\n")
    assert project.run().text().endswith("1,C,,0\n2,D,,1\n")  # the index, as pandas saves it


def test_csv_spectrum(project, real_data):
    paths = sorted((real_data / "csv/csv-spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        project.run({"files": str(path)}, {"kind": "rows"})
        answer = (path.parents[1] / "json" / f"{path.stem}.json").read_text()
        # Copies of newlines_crlf.csv that went through git have lost their CRs.
        wanted = json.loads(answer if b"\r" in path.read_bytes() else answer.replace("\\r", ""))
        assert list(csv.DictReader(io.StringIO(project.text(), newline=""))) == wanted


def test_real_election_results(project, real_data):
    job = {"where": {"Gruppenname": "Wahlberechtigte"}, "by": ["Gebietsart"], "sum": ["Anzahl"]}
    project.run({"files": f"{real_data}/csv/kerg2.csv"}, jobs={"j": job, "all": {}})
    assert {key: n for key, _, n in project.rows()} == dict.fromkeys(
        ["Bund", "Land", "Wahlkreis"], "61181072"
    )
    assert project.rows(job="all") == [["18818"]]
    assert project.summary()["rows"]["skipped"] == 9


def test_real_payments(project, real_data):
    time = {"column": "Payment Date", "format": "%d/%m/%Y"}
    dataset = {"files": f"{real_data}/csv/airedale.csv", "time": time}
    job = {"sum": ["Amount"], "every": "month"}
    assert "skip_footer: 1" in project.fails(dataset, job)
    project.run(dataset | {"skip_footer": 1}, job)
    assert [(month[:7], total) for month, _, total in project.rows()] == [("2010-07", "1438056.25")]


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_in_random_dialects_match_fractions(project, monkeypatch, request, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(file_scan, "CHUNK", rng.choice([17, 64, 300, 10**6]))
    monkeypatch.setattr(dask_graph, "SHARED_FROM", 0)
    if seed % 2:
        request.getfixturevalue("tiny_limits")
    letters = ["a", "b", " ", ",", ";", "\t", "|", '"', "\n", "\r\n", "é", "long enough text"]
    keys = ["k" + "".join(rng.choices(letters, k=rng.randrange(4))) for _ in range(6)]
    table = []
    for part in range(rng.randint(1, 3)):
        separator, order = rng.choice(",;\t|"), rng.sample(range(3), 3)
        text = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ending = rng.choice(["\n", "\r\n", "\r"])
        # A writer that ends rows with CR alone would leave an LF unquoted.
        quoting = csv.QUOTE_ALL if ending == "\r" else quoting
        writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
        writer.writerow([["Key", "value", "note"][n] for n in order])
        for _ in range(rng.randrange(40)):
            value = f"{rng.randint(-(10**20), 10**20)}.{rng.randrange(10 ** rng.randint(1, 12))}"
            table.append([rng.choice(keys), value, "n" + "".join(rng.choices(letters, k=5))])
            written = [
                table[-1][0],
                value.replace(".", ",") if separator == ";" else value,
                table[-1][2],
            ]
            writer.writerow([written[n] for n in order])
        project.write(f"data/{part}.csv{rng.choice(['', '.gz', '.zst'])}", text.getvalue())
    jobs = {
        "j": {"by": ["key"], "sum": ["value"], "max": ["value"]},
        "rows": {"kind": "rows", "select": ["key", "note"]},
        "whole": {"kind": "rows"},
    }
    project.run(jobs=jobs, threads=rng.choice([1, 3]))
    trimmed = [(key.strip(" \t"), Fraction(value)) for key, value, _ in table]
    groups = {key: [value for k, value in trimmed if k == key] for key, _ in trimmed}
    assert {k: (int(n), Fraction(s), Fraction(m)) for k, n, s, m in project.rows()} == {
        key: (len(values), sum(values), max(values)) for key, values in groups.items()
    }
    assert project.rows(job="rows") == [[key, note] for key, _, note in table]
    whole = csv.DictReader(io.StringIO(project.text(job="whole"), newline=""))
    assert [[r["Key"], r["value"].lstrip("'").replace(",", "."), r["note"]] for r in whole] == table
