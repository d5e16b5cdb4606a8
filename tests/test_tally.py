import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pyarrow.parquet as pq
import pytest

from tallyflow.scan import file_scan

FRUIT = "name,n,day\napple,1,2024-01-01\na.ple,2.5,2024-01-02\npear,10,2024-01-03\nplum,,\n"


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ({"name": "apple"}, "apple"),
        ({"name": ["pear", "plum"]}, "pear plum"),
        ({"name": {"contains": "a.p"}}, "a.ple"),
        ({"name": {"starts_with": ["a.", "pl"]}}, "a.ple plum"),
        ({"name": {"regex": "^a.p"}}, "a.ple apple"),
        ({"name": {"not": "apple"}}, "a.ple pear plum"),
        ({"name": {"starts_with": "p", "not": {"contains": "ea"}}}, "plum"),
        ({"n": {"min": 2}}, "a.ple pear"),
        ({"n": {"min": "1.0001", "max": "2.5"}}, "a.ple"),
        ({"n": {"not": {"max": 2}}}, "a.ple pear plum"),
        ({"n": ""}, "plum"),
        ({"day": {"min": "2024-01-02", "max": "2024-01-02"}}, "a.ple"),
        ({"name": {"contains": "p"}, "n": {"max": "1e1"}}, "a.ple apple pear"),
    ],
)
def test_where(project, where, names):
    project.write("data/a.csv", FRUIT)
    assert [
        row[0] for row in project.run({}, {"where": where, "by": ["name"]}).rows()
    ] == names.split()


@pytest.mark.parametrize(
    ("job", "header"),
    [
        ({"by": ["name"], "sum": ["n"], "plot": {}}, "name,rows,n"),
        ({"mean": ["n"]}, "rows,mean_n"),
        ({"kind": "rows"}, "name,n,day"),
    ],
)
def test_no_match_gives_a_header_alone_and_a_warning(project, job, header):
    project.write("data/a.csv", FRUIT)
    assert project.run({}, {"where": {"name": "kiwi"}, **job}).text() == f"{header}\n"
    assert "No row matched" in project.said


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (["1", *["1e-16"] * 10_000], "1.000000000001"),
        (["10.50", "10.50"], "21.00"),
        (["0.1", "0.2", ""], "0.3"),
        ([str(2**53), "1"], str(2**53 + 1)),
        ([str(2**63 - 1)] * 3, str(3 * (2**63 - 1))),
        (["9" * 38, "-" + "9" * 20], str(10**38 - 10**20)),
        (["1.5E+3", " -2 ", "+.125"], "1498.125"),
        (["1.5", "2.123456789012345678901"], "3.623456789012345678901"),
    ],
)
def test_sums_are_exact(project, values, total):
    for part, some in enumerate((values[::2], values[1::2])):
        project.write(f"data/{part}.csv", "k,v\n" + "".join(f"a,{v}\n" for v in some))
    assert project.run({"duplicates": "count"}, {"sum": ["v"]}).rows() == [
        [str(len(values)), total]
    ]
    assert pq.read_table(project.result("table.parquet"))["v"][0].as_py() == Decimal(total)


@pytest.mark.parametrize(
    "values", [["9" * 38] * 2, ["9" * 38] * 4, ["1e30", "1e-10"], ["1e-40"], ["1" * 39]]
)
@pytest.mark.parametrize("files", [1, 4])
def test_sums_past_38_digits_are_refused(project, values, files):
    for part in range(files):
        project.write(
            f"data/{part}.csv", "k,v\n" + "".join(f"a,{v}\n" for v in values[part::files])
        )
    assert "more than 38 digits" in project.fails(
        {"duplicates": "count"}, {"by": ["k"], "sum": ["v"]}
    )


def test_measures_and_derive(project):
    project.write("data/a.csv", "k,v,who\nab,1,x\nac,1.5,x\nad,,y\nb,,\n")
    project.write("data/b.csv", "k,v,who\nae,-0.25,y\naf,1,X\n")
    derive = {"first": "left(K, 1)", "big": "upper(first)", "twice": "2 * cast(v as decimal(9, 2))"}
    job = {
        "by": ["big"],
        "sum": ["twice"],
        "min": ["v"],
        "max": ["v"],
        "mean": ["v"],
        "distinct": ["who"],
    }
    assert project.run({"derive": derive}, job).text() == (
        "big,rows,twice,min_v,max_v,mean_v,distinct_who\nA,5,6.50,-0.25,1.50,0.8125,3\nB,1,0,,,,0\n"
    )


@pytest.mark.parametrize(
    ("keys", "order"),
    [("10|9|-1|01234|", "|-1|9|10|01234"), ("b|NA|10|9| b|null", "10|9|NA|b|null")],
)
def test_keys_stay_text_and_sort_as_people_expect(project, keys, order):
    project.write("data/a.csv", "k,v\n" + "".join(f"{key},1\n" for key in keys.split("|")))
    assert "|".join(row[0] for row in project.run({}, {"by": ["k"]}).rows()) == order


@pytest.mark.parametrize("longest", [3, 7, 8])
def test_large_blocks_of_short_keys(project, longest):
    rng = random.Random(longest)
    keys = ["".join(rng.choices("ab\0~", k=rng.randint(0, longest))) for _ in range(30_000)]
    project.write("data/a.csv", "n,k\n" + "".join(f"1,{key}\n" for key in ["first", *keys]))
    table = pq.read_table(project.run({}, {"by": ["k"]}).result("table.parquet")).to_pylist()
    assert {row["k"] or "": row["rows"] for row in table} == Counter(["first", *keys])


def test_formulas_are_guarded_in_csv_only(project):
    project.write("data/a.csv", "=k,v\n=1+1,-1\n@x,-1\n-5,-1\n+a,-1\n")
    project.run({}, {"by": ["=k"], "sum": ["v"]})
    assert project.text() == "'=k,rows,v\n'+a,1,-1\n-5,1,-1\n'=1+1,1,-1\n'@x,1,-1\n"
    assert pq.read_table(project.result("table.parquet"))["=k"][2].as_py() == "=1+1"


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Asia/Kolkata", "Asia/Kathmandu", "America/Sao_Paulo"]
)
@pytest.mark.parametrize("every", ["hour", "day", "week", "month", "hour_of_day"])
def test_buckets_match_zoneinfo_over_clock_changes(project, zone, every):
    starts = [datetime(2017, *day, tzinfo=UTC) for day in ((2, 18), (3, 11), (10, 14), (11, 4))]
    moments = [start + timedelta(minutes=17 * n) for start in starts for n in range(260)]
    project.write("data/a.csv", "at\n" + "".join(f"{moment.isoformat()}\n" for moment in moments))

    def bucket(moment):
        local = moment.astimezone(ZoneInfo(zone))
        if every in ("hour", "hour_of_day"):
            return local.replace(minute=0).isoformat() if every == "hour" else str(local.hour)
        back = {"day": 0, "week": local.weekday(), "month": local.day - 1}[every]
        midnight = local.replace(hour=0, minute=0, fold=0) - timedelta(days=back)
        return midnight.astimezone(UTC).astimezone(ZoneInfo(zone)).isoformat()

    project.run({"time": "at"}, {"every": every, "timezone": zone})
    assert {key: int(rows) for key, rows in project.rows()} == Counter(map(bucket, moments))


def test_an_hourly_record_keeps_its_instant_in_a_half_hour_zone(project):
    project.write("data/pageviews-20240803-010000.gz", "en A 1 0\n")
    project.run({"format": "pageviews"}, {"every": "hour", "timezone": "Asia/Kolkata"})
    assert project.rows() == [["2024-08-03T05:30:00+05:30", "1"]]


def test_times_without_an_offset_are_in_the_jobs_zone(project):
    project.write(
        "data/a.csv", "at,x\n2024-11-03 01:30,1\n2024-11-03,1\n2024-11-04T03:00:00Z,1\n,1\n"
    )
    job = {"timezone": "America/New_York"}
    assert project.run({"time": "at"}, job | {"every": "day"}).rows() == [
        ["", "1"],
        ["2024-11-03T00:00:00-04:00", "3"],
    ]
    assert "2024-11-03 01:30" in project.fails({"time": "at"}, job | {"every": "hour"})
    project.run({"time": {"column": "at", "repeated_hour": "second"}}, job | {"every": "hour"})
    assert ["2024-11-03T01:00:00-05:00", "1"] in project.rows()
    assert project.summary()["files"]["read"] == 0


def test_many_keys_over_many_parts_and_batches(project, monkeypatch, tiny_limits):
    monkeypatch.setattr(file_scan, "CHUNK", 5000)
    rng = random.Random(3)
    rows = [(f"key number {int(900 * rng.random() ** 3)}", rng.randrange(300)) for _ in range(9000)]
    for part in range(3):
        project.write(f"data/{part}.csv", "k,v\n" + "".join(f"{k},{v}\n" for k, v in rows[part::3]))
    groups = {}
    for key, value in rows:
        groups.setdefault(key, []).append(value)
    project.run({}, {"by": ["k"], "sum": ["v"], "distinct": ["v"]})
    assert project.rows() == [
        [k, str(len(v)), str(sum(v)), str(len(set(v)))] for k, v in sorted(groups.items())
    ]
    assert len(project.partials()) == 3 * 3  # a record, and one part for each of two tables


def test_keys_that_begin_to_repeat_late_in_a_file(project, monkeypatch, tiny_limits):
    monkeypatch.setattr(file_scan, "CHUNK", 2000)
    monkeypatch.setattr("tallyflow.scan.kernel_groups.UNGROUPED_ROWS", 1500)
    rng, groups = random.Random(4), {}
    rows = [(f"k{n if n < 1000 else n % 7}", rng.randrange(-50, 300)) for n in range(4000)]
    project.write("data/a.csv", "k,v\n" + "".join(f"{k}{' ' * (v % 2)},{v}\n" for k, v in rows))
    for key, value in rows:
        groups.setdefault(key, []).append(value)
    project.run({}, {"by": ["k"], "sum": ["v"], "min": ["v"], "max": ["v"]})
    assert project.rows() == [
        [k, *map(str, (len(v), sum(v), min(v), max(v)))] for k, v in sorted(groups.items())
    ]


@pytest.mark.parametrize("places", [1, 9, 10])
def test_numbers_with_fewer_decimals_than_their_group_at_the_edge_of_a_word(project, places):
    edges = [sign * (2**bits + step) for sign in (1, -1) for bits in (0, 32, 34, 63, 64) for step in (-1, 0, 1)]  # fmt: skip
    tiny = Fraction(1, 10**places)
    rows = "".join(f"k{edge},0.{'1':0>{places}}\nk{edge},{edge}\n" for edge in set(edges))
    project.write("data/a.csv", f"k,v\n{rows}")
    project.run({}, {"by": ["k"], "sum": ["v"], "min": ["v"], "max": ["v"]})
    found = {key: list(map(Fraction, measures)) for key, _, *measures in project.rows()}
    assert found == {f"k{e}": [e + tiny, min(e, tiny), max(e, tiny)] for e in edges}
