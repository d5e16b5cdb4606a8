import random
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import unquote_to_bytes

import pytest

from tallyflow.formats import prefilter
from tallyflow.scan import file_scan

HITS = {"sum": ["hits"]}
SANDY = {"where": {"language": "en", "title": "Hurricane_Sandy"}, **HITS}


def test_sandy(project, real_data):
    dataset = {"files": f"{real_data}/wiki/pagecounts_sandy", "format": "pagecounts"}
    daily = SANDY | {"every": "day", "timezone": "America/New_York"}
    project.run(dataset, jobs={"j": SANDY | {"every": "hour"}, "daily": daily, "all": {}})
    hits = {time: int(n) for time, _, n in project.rows()}
    assert sum(hits.values()) == 1_699_721
    assert next(iter(hits)) == "2012-10-24T23:00:00+00:00"
    assert max(hits.values()) == hits["2012-10-29T18:00:00+00:00"] == 23_115
    days = {time[5:10]: (int(rows), int(n)) for time, rows, n in project.rows(job="daily")}
    assert (days["10-29"][1], days["10-30"][1], days["11-04"]) == (312_069, 313_495, (25, 99_757))
    assert project.rows(job="all") == [["41587"]]
    assert project.summary()["rows"]["read"] == 41_587
    assert len(project.summary()["hours"]["missing"]) == 26


@pytest.mark.parametrize(
    ("files", "form", "where", "table", "read", "rejected"),
    [
        ("wikistats", "wikistats", {"language": "en", "title": {"contains": "Barack_Obama"}}, [["8", "13970"]], 20, 0),
        ("pageviews", "pageviews", {}, [["995", "3040"]], 995, 0),
        ("pageviews", "pageviews", {"language": ""}, [["2", "2"]], 995, 0),
        ("broken/*0000.gz", "pagecounts", {}, [["10", "15"]], 11, 1),
        ("broken/*20110116*", "pagecounts", {}, [["10", "15"]], 10, 0),
        ("odd_lines.txt", "pagecounts", {}, [["7", "7"]], 7, 0),
    ],
)  # fmt: skip
def test_real_files(project, real_data, files, form, where, table, read, rejected):
    project.run({"files": f"{real_data}/wiki/{files}", "format": form}, {"where": where, **HITS})
    assert project.rows() == table
    assert (project.summary()["rows"]["read"], project.summary()["rows"]["rejected"]) == (
        read,
        rejected,
    )


def test_a_real_file_of_one_cut_line_fails_alone(project, real_data):
    dataset = {"files": f"{real_data}/wiki/broken/*20081021*", "format": "pagecounts"}
    assert "every line is a reject" in project.fails(dataset, HITS)


def test_real_mobile_views_and_daily_files(project, real_data):
    datasets = {
        "d": {"files": f"{real_data}/wiki/pageviews", "format": "pageviews"},
        "days": {"files": f"{real_data}/wiki/pageview_complete", "format": "pageview_complete"},
    }
    jobs = {"j": {"where": {"language": "en.m"}, **HITS}, "days": {"dataset": "days", **HITS}}
    project.run(datasets=datasets, jobs=jobs)
    assert project.rows()[0][1] == "1217"
    assert (project.summary("days")["rows"]["read"], project.rows(job="days")[0][1]) == (35, "56")


def test_real_html_page_is_damaged(project, real_data):
    message = project.fails({"files": f"{real_data}/wiki/broken", "format": "pagecounts"}, {})
    assert "pagecounts-20111008-180001.gz: an HTML page" in message


def test_pageview_complete_gives_a_row_for_each_hour(project):
    project.write(
        "data/pageviews-20230320-user.bz2",
        'en.wikipedia A 7 desktop 3 K1U2\nen.wikibooks "B\\"" mobile-app 1 A1\nde.wikipedia C null mobile-web 1 ?1\n',
    )
    project.run(
        {"format": "pageview_complete"},
        {"kind": "rows", "select": ["time", "language", "title", "hits"]},
    )
    assert project.rows() == [
        ["2023-03-20T10:00:00+00:00", "en", "A", "1"],
        ["2023-03-20T20:00:00+00:00", "en", "A", "2"],
        ["2023-03-20T00:00:00+00:00", "en.m.b", 'B"', "1"],
    ]
    assert project.rows("rejects.csv")[0][1] == "3"


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_quotes_and_odd_bytes_lose_no_neighbour(project, end):
    lines = [
        b'en "A 1 9',
        b"en \xff\xfe 2 9",
        b"en short",
        b"",
        b'en B" 4 9',
        b"en C x 9",
        b"en D 8 9  ",
    ]
    project.write("data/a", end.join(lines))
    project.run({"format": "pagecounts"}, {"by": ["title"], **HITS})
    assert project.rows() == [
        ['"A', "1", "1"],
        ['B"', "1", "4"],
        ["D", "1", "8"],
        ["\\xff\\xfe", "1", "2"],
    ]
    assert [row[1:3] for row in project.rows("rejects.csv")] == [
        ["3", "2 fields, expected 4"],
        ["6", "hits is not a whole number"],
    ]


@pytest.mark.parametrize("title", ["Ulcère, Sr.", "Ulcère,_Sr.", "Ulc%C3%A8re%2C_Sr."])
@pytest.mark.parametrize("operator", ["equals", "contains", "starts_with", "in_file"])
def test_a_title_matches_each_spelling_of_itself(project, title, operator):
    same = ["Ulcère,_Sr.", "Ulc%C3%A8re%2C_Sr.", "Ulc%c3%a8re,_Sr%2e"]
    project.write("data/a", "".join(f"fr {t} 1 9\n" for t in [*same, "Ulcere,_Sr.", "ulcère,_Sr."]))
    project.write("titles.txt", f"\ufeff{title}\r\n\r\n")
    where = {"title": {operator: "titles.txt" if operator == "in_file" else title}}
    job = {"kind": "rows", "where": where, "select": ["title", "raw_title"]}
    assert project.run({"format": "pagecounts"}, job).rows() == [[same[0], raw] for raw in same]


def test_missing_and_doubled_hours_are_listed(project):
    for stamp in ("010000", "020000", "020001", "050000"):
        project.write(f"data/pagecounts-20121029-{stamp}.gz", "en A 1 9\n")
    project.run({"format": "pagecounts"}, {"every": "hour", **HITS})
    assert [(time[11:13], hits) for time, _, hits in project.rows()] == [
        ("00", "1"),
        ("01", "2"),
        ("04", "1"),
    ]
    hours = project.summary()["hours"]
    assert [[t[11:13] for t in hours[kind]] for kind in ("missing", "doubled")] == [
        ["02", "03"],
        ["01"],
    ]


def test_a_name_without_a_stamp_fails_only_a_job_that_uses_time(project):
    project.write("data/counts.gz", "en A 1 9\n")
    assert project.run({"format": "pagecounts"}, HITS).rows() == [["1", "1"]]
    assert "counts.gz: the job uses time" in project.fails(
        {"format": "pagecounts"}, {"every": "day"}
    )


def test_row_stamps_are_read_as_the_calendar_has_them(project):
    rng = random.Random(1)
    stamps = [
        f"{rng.randint(1999, 2025)}{rng.randint(0, 13):02}{rng.randint(0, 32):02} {rng.randint(0, 24):02}0001"
        for _ in range(900)
    ]
    stamps += ["2008110 4110000", "20081104 1100000", "2008110x 110000", "20081104 11"]
    wanted = []
    for stamp in stamps[:900]:
        try:
            wanted.append(
                datetime(
                    int(stamp[:4]), int(stamp[4:6]), int(stamp[6:8]), int(stamp[9:11]), tzinfo=UTC
                ).isoformat()
            )
        except ValueError:
            continue
    project.write("data/part", "".join(f"{stamp} en A 1 9\n" for stamp in stamps))
    project.run({"format": "wikistats", "max_rejects": "unlimited"}, {"kind": "rows"})
    assert [row[0] for row in project.rows()] == wanted


def test_the_wrong_format_stops_the_trial(project):
    project.write("data/a.gz", "20081104 110000 en A 1 9\n" * 200)
    message = project.fails({"format": "pagecounts"}, {"where": {"title": "Nothing"}})
    assert "Check the dataset's format" in message and not project.partials()


@pytest.mark.parametrize("seed", range(25))
def test_the_shortcut_never_changes_a_table(project, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(file_scan, "CHUNK", rng.choice([1, 7, 50, 400, 5000]))
    for name, choices in {
        "HEAD_LINES": [1, 5, 1000],
        "BATCH_BYTES": [300, 10**6],
    }.items():
        monkeypatch.setattr(prefilter, name, rng.choice(choices))
    pieces = [b"Obama", b"Oba", b"ma_", b"%C3%A9", "é".encode(), b"\xe9ama", b"xe9", b'"', b"\\"]
    pieces += [b"%e9ama", b"%4Fbama", b"ma%5F", b"ma%20", b"%"]
    end = rng.choice([b"\n", b"\r\n"])
    lines = [
        b"%s %s %d%s"
        % (
            rng.choice([b"en", b"Obama"]),
            b"".join(rng.choices(pieces, k=3)),
            n,
            rng.choice([b" 9"] * 9 + [b""]),
        )
        for n in range(200)
    ]
    project.write("data/a.gz", end.join(lines) + rng.choice([b"", end]))
    form, column = rng.choice([("pagecounts", "title"), ("pageviews", "title"), ("lines", "line")])
    wanted = rng.choice(["Obama", "ma_é", "xe9ama", ["Obama", "ma_Oba"], "ma_%C3%A9"])
    job = {"kind": "rows", "where": {column: {"contains": wanted}}}
    datasets = {"d": {"files": "data", "format": form, "max_rejects": "unlimited"}}
    datasets["checked"] = datasets["d"] | {"max_rejects": 10**6}
    project.run(datasets=datasets, jobs={"j": job, "full": job | {"dataset": "checked"}})
    assert project.summary()["shortcut"] and not project.summary("full")["shortcut"]
    assert project.text() == project.text(job="full")
    assert project.summary()["rows"]["read"] == 200
    assert all(
        reject in project.rows("rejects.csv", "full") for reject in project.rows("rejects.csv")
    )


@pytest.mark.parametrize("seed", range(5))
def test_one_title_is_one_key_and_where_agrees(project, seed):
    rng = random.Random(seed)
    pieces = [
        "Sandy",
        "_",
        "(",
        "%28",
        "é",
        "%C3%a9",
        "%C5",
        "%",
        "%25",
        "%2528",
        "%zz",
        "%e2%82%ac",
    ]
    titles = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(400)]
    project.write("data/a", "".join(f"en {title} 1 9\n" for title in titles))
    wanted = Counter(unquote_to_bytes(t).decode(errors="backslashreplace") for t in titles)
    key = max((title for title in wanted if "Sandy" in title and "(" in title), key=wanted.get)
    jobs = {"j": {"by": ["title"]}, "raw": {"by": ["raw_title"]}, "one": {"where": {"title": key}}}
    project.run({"format": "pagecounts"}, jobs=jobs)
    assert {title: int(n) for title, n in project.rows()} == wanted
    assert {title: int(n) for title, n in project.rows(job="raw")} == Counter(titles)
    assert project.rows(job="one") == [[str(wanted[key])]]


@pytest.mark.parametrize("title", ["Storm%20Sandy", "Storm%0ASandy", "Storm_Sandy"])
def test_an_escape_that_no_title_holds_is_its_own_key(project, title):
    project.write("data/a", "en Storm%20Sandy 1 9\nen Storm%0ASandy 1 9\nen Storm_Sandy 1 9\n")
    project.run({"format": "pagecounts"}, {"where": {"title": title}, "by": ["title"]})
    assert project.rows() == [[title, "1"]]


def test_a_backslash_escapes_between_quotes_only(project):
    project.write("data/a", "\n".join(f"en {t} 1 0" for t in [r'"\"A\\B\""', r'"\"\\"', r"C\\D"]))
    project.run({"format": "pageviews"}, {"kind": "rows", "select": ["title"]})
    assert project.rows() == [['"A\\B"'], ['"\\'], [r"C\\D"]]


def test_projects_are_spelt_as_in_the_hourly_files(project):
    spelt = {
        "wikidata": ["www.wd", "m.wd"],
        "mediawiki": ["www.w", "m.w"],
        "wikisource": ["www.s", "m.s"],
        "test.wikidata": ["test.wd", "test.m.wd"],
        "commons.wikimedia": ["commons.m", "commons.m.m"],
        "en.wikipedia": ["en", "en.m"],
    }
    lines = (
        f"{wiki} A 1 {access} 1 A1\n" for wiki in spelt for access in ("desktop", "mobile-web")
    )
    project.write("data/a", "".join(lines))
    project.run({"format": "pageview_complete"}, {"kind": "rows", "select": ["language"]})
    assert project.rows() == [[code] for codes in spelt.values() for code in codes]


MONTHLY = {"format": "pageview_complete"}


@pytest.mark.parametrize(("month", "days"), [("2025-01", 31), ("2024-02", 29), ("2025-02", 28)])
def test_a_monthly_file_gives_a_row_for_each_day(project, month, days):
    code = "".join(f"{chr(64 + day)}{day}" for day in range(1, days + 1))
    lines = f"en.wikipedia A 1 desktop {sum(range(days + 1))} {code}\n"
    lines += f"en.wikipedia B 2 desktop 1 {chr(65 + days)}1\n"
    project.write(f"data/pageviews-{month.replace('-', '')}-user.bz2", lines)
    project.run(MONTHLY, {"every": "day", **HITS})
    assert project.rows() == [
        [f"{month}-{day:02}T00:00:00+00:00", "1", str(day)] for day in range(1, days + 1)
    ]
    assert project.rows("rejects.csv")[0][1] == "2"
    assert project.summary()["coverage"]["partly_covered"] == []


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"every": "hour"}, "`every: hour`"),
        ({"every": "hour_of_day"}, "`every: hour_of_day`"),
        ({"every": "month", "timezone": "America/New_York"}, "timezone: UTC"),
        ({"where": {"time": {"min": "2025-01-02 12:00"}}}, "where.time"),
        ({"where": {"time": {"not": {"max": "2025-01-02"}}}, "timezone": "CET"}, "where.time"),
        ({"by": ["hour"]}, "derive.hour"),
    ],
)
def test_a_monthly_file_refuses_what_splits_a_day(project, job, cause):
    project.write("data/pageviews-202501-user", "en.wikipedia A 1 desktop 7 A1B2_4\n")
    dataset = MONTHLY | {"derive": {"hour": "extract(hour from time)"}}
    message = project.fails(dataset, job)
    assert "pageviews-202501-user is a monthly file" in message and cause in message
    days = {"where": {"time": {"min": "2025-01-02", "max": "2025-01-30"}}, **HITS}
    assert project.run(dataset, days).rows() == [["1", "2"]]


@pytest.mark.parametrize(("good", "allowed"), [(20, 10), (2970, 30)])
def test_the_default_allows_ten_rejects_or_one_in_a_hundred(project, good, allowed):
    project.write("data/a", "en A 1 9\n" * good + "en cut\n" * allowed)
    assert project.run({"format": "pagecounts"}, {}).rows() == [[str(good)]]
    project.write("data/b", "en cut\n")
    message = project.fails({"format": "pagecounts"}, {})
    assert f"{allowed + 1} rejects" in message and "data/b, line 1" in message
    unlimited = {"format": "pagecounts", "max_rejects": "unlimited"}
    assert project.run(unlimited, {}).rows() == [[str(good)]]
    assert "rejects" in project.fails({"format": "pagecounts"}, {})


def test_collisions_compose_the_accents_of_a_decoded_title(project):
    project.write("data/a", "en e%CC%81 1 9\nen %C3%A9 1 9\n")
    job = {"kind": "collisions", "same": ["language"], "by": ["title"], "engine": "local"}
    assert [row[0] for row in project.run({"format": "pagecounts"}, job).rows()] == ["\u00e9"]


def test_under_the_shortcut_rejects_are_weighed_against_the_parsed_lines(project):
    project.write("data/a", "en A 1 9\n" * 9000 + "en Wanted x 9\n" * 20 + "en Wanted 1 9\n")
    message = project.fails({"format": "pagecounts"}, {"where": {"title": "Wanted"}})
    assert "20 rejects" in message and "1,021 parsed lines" in message
