"""No row counts twice because its file is there twice."""

import gzip
import os
import random

import pytest

from tallyflow.sources.source import Source

HEAD, BODY = "id,region,amount\n", "1,north,10\n2,south,20\n3,north,5\n"
TOTAL = {"sum": ["amount"]}
LONG = "".join(f"{n},north,1\n" for n in range(30_000))


@pytest.mark.parametrize(
    ("name", "content", "relation"),
    [
        ("a (1).csv", HEAD + BODY, "the same rows as"),
        ("b.csv.gz", HEAD + BODY, "the same rows as"),
        ("b.csv", (HEAD + BODY).replace("\n", "\r\n"), "the same rows as"),
        ("b.csv", (HEAD + BODY).replace("\n", "\r"), "the same rows as"),
        ("b.csv", "\ufeff" + HEAD + BODY[:-1], "the same rows as"),
        ("b.csv", "Sent again on Monday\n\n" + HEAD.upper() + BODY + "\n\n", "the same rows as"),
        ("0.csv", HEAD + BODY[:11], "the first rows of"),
        ("0.csv", (HEAD + BODY[:22]).replace("\n", "\r\n"), "the first rows of"),
        ("0.csv", HEAD + BODY[:20], "the first rows of"),
        ("0.csv", HEAD + BODY[:16], "the first rows of"),
    ],
)
def test_a_duplicate_fails_the_job_or_is_counted_once(project, name, content, relation):
    project.write("data/a.csv", HEAD + BODY)
    project.write(f"data/{name}", content)
    message = project.fails({}, TOTAL)
    assert f"data/{name} has {relation} data/a.csv" in message
    assert "exclude" in message and "duplicates: skip" in message
    assert project.run({"duplicates": "skip"}, TOTAL).rows() == [["3", "35"]]
    assert not project.scanned and "counted once" in project.said
    assert project.summary()["skipped_duplicates"] == {f"data/{name}": "data/a.csv"}
    assert sorted(row[-2] for row in project.rows("files.csv")) == ["duplicate", "ok"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (HEAD + BODY, HEAD + BODY.replace(",5", ",4")),
        (HEAD + BODY, HEAD + BODY.replace(",5", ",55")),
        (HEAD + "1,north,1", HEAD + "1,north,12\n"),
        (HEAD + LONG + "1,x,1\n", HEAD + LONG + "1,y,1\n"),
        (HEAD + BODY, "id,town,amount\n" + BODY),
        (HEAD, HEAD + BODY),
        (HEAD + ",,\n", HEAD + ",,\n"),
    ],
    ids=range(7),
)
def test_files_that_only_start_alike_are_no_duplicates(project, one, other):
    project.write("data/a.csv", one)
    project.write("data/b.csv", other)
    assert not project.run({}, TOTAL).summary()["skipped_duplicates"]


@pytest.mark.parametrize("seed", range(10))
def test_skipping_keeps_just_the_files_that_begin_no_other(project, seed):
    draw, files = random.Random(seed), {}
    for number in range(12):
        lines = [draw.choice(["ab", "a"]) for _ in range(draw.randrange(1, 5))]
        files[number] = (draw.choice([*files.values(), []]) + lines)[: draw.randrange(1, 12)]
        end = draw.choice(["\n", "\r\n"])
        project.write(f"data/{number}{draw.choice(['', '.gz'])}", end.join([*files[number], ""]))
    distinct = set(map(tuple, files.values()))
    kept = [a for a in distinct if not any(b != a and b[: len(a)] == a for b in distinct)]
    project.run({"format": "lines", "duplicates": "skip"}, {})
    assert project.rows() == [[str(sum(map(len, kept)))]]


def test_candidates_are_compared_once(project, monkeypatch):
    project.write("data/a.csv", HEAD + LONG)
    project.write("data/b.csv", (HEAD + LONG[:-140]).replace("\n", "\r\n"))
    project.run({"duplicates": "skip"}, TOTAL)
    opened, open_stored = [], Source.open_stored
    monkeypatch.setattr(Source, "open_stored", lambda s: opened.append(s) or open_stored(s))
    project.write("data/c.csv", HEAD + BODY)
    assert project.run().rows() == [["30003", "30035"]]
    assert {each.file.path for each in opened} == {"data/a.csv", "data/c.csv"}  # c may be in a
    opened.clear()
    assert project.run({"duplicates": "skip", "max_rejects": 1}, TOTAL).rows() and not opened


def test_a_footer_hides_no_duplicate(project):
    project.write("data/a.csv", HEAD + BODY + "Total,,35\n")
    project.write("data/b.csv", HEAD + BODY[:22] + "Total,,30\n")
    assert "b.csv has the first rows of" in project.fails({"skip_footer": 1}, TOTAL)


def test_counted_duplicates_count_in_every_kind(project):
    for name in "ab":
        project.write(f"data/{name}.csv", HEAD + LONG)
    query = "select count(w), count(*) from (select lag(id) over () as w from d)"
    jobs = {"j": {"by": ["id"]}, "q": {"kind": "sql", "query": query}, "r": {"kind": "rows"}}
    project.run({"duplicates": "count"}, jobs=jobs)
    assert project.rows()[0] == ["0", "2"] and project.rows(job="q") == [["59999", "60000"]]
    assert len(project.rows(job="r")) == 60_000 and "each counted" in project.said


@pytest.mark.parametrize(
    ("dataset", "job", "names"),
    [
        ({}, {}, ["day=1/a", "day=2/a"]),
        ({"from_path": r"(?P<shop>\d)"}, {}, ["1", "2"]),
        ({}, {"kind": "mapreduce", "map": "cat"}, ["a", "b"]),
        ({"format": "pageviews"}, {}, ["pageviews-20240408-190000", "pageviews-20240408-200000"]),
    ],
)
def test_exempt_files_each_count(project, dataset, job, names):
    for name in names:
        project.write(f"data/{name}", "en A 5 0\nen B 5 0\n" if "format" in dataset else "k\na\n")
    assert [row[-2] for row in project.run(dataset, job).rows("files.csv")] == ["ok", "ok"]


@pytest.mark.parametrize(
    "name", ["a.csv~", "a.csv.bak", "a.BAK", "a.csv.part", "a.csv.orig", "a.csv.~2~"]
)
def test_a_backup_beside_its_original_is_refused(project, name):
    project.write("data/a.csv", HEAD + BODY)
    project.write(f"data/{name}", HEAD + "9,east,1\n")
    message = project.fails({"duplicates": "skip"}, TOTAL)
    pattern = message.partition('exclude: ["')[2].partition('"')[0]
    assert name in message and project.run({"exclude": pattern}, TOTAL).rows() == [["3", "35"]]


def test_a_name_like_a_backups_is_data_without_an_original(project):
    project.write("data/a.part", HEAD + BODY)
    assert project.run({}, TOTAL).rows() == [["3", "35"]]


def test_two_forms_of_a_file_are_skipped_only_if_they_agree(project):
    project.write("data/a.csv", HEAD + BODY)
    project.write("data/a.csv.gz", HEAD + BODY)
    assert project.run({"duplicates": "skip"}, TOTAL).rows() == [["3", "35"]]
    project.write("data/a.csv.gz", HEAD + "9,east,1\n")
    assert "two forms" in project.fails()


def test_a_log_that_is_being_compressed_counts_once(project):
    plain = project.write("data/app.log.1", LONG)
    packed = project.write("data/app.log.1.gz", gzip.compress(LONG.encode())[:5000], raw=True)
    assert project.run({"format": "lines", "duplicates": "skip"}, {}).rows() == [["30000"]]
    os.utime(packed, (0, plain.stat().st_mtime - 10))  # then it is no copy of this one
    assert "truncated" in project.fails()


@pytest.mark.parametrize(
    ("form", "line", "names"),
    [
        ("pageviews", "en A {} 0", ["pageviews-20240408-190000", "projectviews-20240408-190000"]),
        ("pageviews", "en A {} 0", ["a/pageviews-20240408-190000", "b/pageviews-20240408-190000"]),
        ("pageview_complete", "en.wikipedia A 1 desktop {0} A{0}", ["pageviews-20250107-user", "pageviews-202501-user"]),
    ],
)  # fmt: skip
def test_wikipedia_files_may_not_overlap(project, form, line, names):
    for hits, name in enumerate(names, 1):
        project.write(f"data/{name}", line.format(hits) + "\n")
    message = project.fails({"format": form}, {})
    assert all(name in message for name in names) and "exclude" in message
    assert project.run({"format": form, "duplicates": "count"}, {}).rows() == [["2"]]
