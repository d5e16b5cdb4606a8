"""Whatever is damaged in `.tallyflow/`, or of another release, counts as absent."""

import io
import os
import random
import shutil
import tarfile
import time

import pytest

from tallyflow.store import records

HARMS = {
    "emptied": lambda content, rng: b"",
    "truncated": lambda content, rng: content[: rng.randrange(len(content))],
    "garbage": lambda content, rng: rng.randbytes(len(content)),
    "other JSON": lambda content, rng: rng.choice([b'{"specs": 1}\n', b"[[1], 2]\n", b'"x"', b"7"]),
    "a flipped bit": lambda content, rng: flipped(content, rng.randrange(8 * len(content))),
}
SCHEMA = {"fields": [{"name": "id", "type": "integer"}], "primaryKey": "id"}
SALES = {"dataset": "sales"}
JOBS = {
    "j": SALES | {"by": ["region"], "sum": ["cents"]},
    "large": SALES | {"kind": "rows", "where": {"amount": {"min": 3}}, "select": ["id"]},
    "valid": SALES | {"kind": "validate", "schema": SCHEMA | {"fieldsMatch": "subset"}},
    "total": {"kind": "sql", "query": "select sum(rows) as sales from j"},
    "words": {"kind": "mapreduce", "dataset": "text", "map": "tr ' ' '\\n'", "reduce": "uniq -c"},
}


def flipped(content, bit):
    harmed = bytearray(content)
    harmed[bit // 8] ^= 1 << bit % 8
    return bytes(harmed)


def every_kind_of_job(project, sales=None, jobs=None):
    """Write inputs and a config that each release since 0.2.0 can run."""
    project.write("sales/a.csv", "id,region,amount\n1,EU,1.50\n2,NA,3\n")
    project.write("sales/b.csv.gz", "id,region,amount\n3,EU,4\n4,NA,0.25\n")
    project.write("text/a.txt", "foo bar\n" * 2 + "".join(f"w{n}\n" for n in range(3000)))
    derive = {"cents": "cast(amount as decimal(18, 2)) * 100"}
    datasets = {
        "sales": {"files": "sales", "derive": derive, **(sales or {})},
        "text": {"files": "text", "format": "lines"},
    }
    project.configure(datasets=datasets, jobs=JOBS | (jobs or {}))


def assert_right_tables(project, with_third_file=False):
    europe = ["EU", "3", "1550.00"] if with_third_file else ["EU", "2", "550.00"]
    assert project.rows() == [europe, ["NA", "2", "325.00"]]
    assert project.rows(job="large") == [["2"], ["3"], *[["5"]] * with_third_file]
    assert project.rows(job="total") == [["5" if with_third_file else "4"]]
    assert project.summary("valid")["check"]["passed"]
    lines = b"".join(project.outputs("words")).splitlines()
    assert len(lines) == 3002 and [b"2", b"foo"] in map(bytes.split, lines)


@pytest.fixture
def cached(project):
    """A project whose cache will also have heads, an archive's listing and a duplicate's rows."""
    query = "select count(*) as pairs from sales join j using (region) where amount > 1"
    every_kind_of_job(project, {"duplicates": "skip"}, {"pairs": {"kind": "sql", "query": query}})
    copy, member = b"id,region,amount\r\n1,EU,1.50\r\n2,NA,3\r\n", tarfile.TarInfo("copy.csv")
    member.size = len(copy)
    with tarfile.open(project.path / "sales/resent.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(copy))
    return project


def files_in_cache(project, pattern="**/*"):
    paths = (project.path / ".tallyflow").glob(pattern)
    return sorted(path for path in paths if path.is_file() and path.stat().st_size)


def harm(paths, rng, names=tuple(HARMS)):
    for path in paths:
        path.write_bytes(HARMS[rng.choice(names)](path.read_bytes(), rng))


def assert_made_again(project):
    assert_right_tables(project)
    assert project.rows(job="pairs") == [["3"]]


def drop_tables(project):
    for path in project.path.glob("results/*/table.csv"):
        path.unlink()


@pytest.mark.parametrize("name", HARMS)
def test_a_damaged_record_is_absent(tmp_path, name):
    path, rng = tmp_path / "record", random.Random(name)
    for _ in range(200):
        records.write_record(path, {"rows": [1, 2]})
        assert records.read_record(path) == {"rows": [1, 2]}
        harm([path], rng, [name])
        assert records.read_record(path) is None


def test_a_record_of_another_release_or_name_is_absent(tmp_path):
    records.write_record(tmp_path / "earlier", 1, edition="0.0.1")
    assert records.read_record(tmp_path / "earlier") is None
    records.write_record(tmp_path / "one", 1)
    assert records.read_record(shutil.copy(tmp_path / "one", tmp_path / "other")) is None


@pytest.mark.slow
def test_each_folder_of_the_cache_may_be_damaged(cached):
    rng = random.Random(26)
    cached.run()
    folders = ["archives", "contents", "forecasts", "heads", "jobs", "partials"]
    for pattern in [*(f"{name}/**/*" for name in folders), "partials/*/*.part", "**/*"]:
        paths = files_in_cache(cached, pattern)
        assert paths, pattern
        harm(paths, rng)
        drop_tables(cached)
        assert_made_again(cached.run())


@pytest.mark.workflow
def test_the_workflow_mends_its_cache_in_one_run(cached):
    rng = random.Random(27)
    cached.cli("run")
    harm(files_in_cache(cached), rng)
    cached.cli("run")
    assert_made_again(cached)
    # With sound markers no scan is due, so it is the merges that find the damage.
    harm(files_in_cache(cached, "partials/*/*"), rng, ["a flipped bit"])
    drop_tables(cached)
    cached.cli("run")
    assert_made_again(cached)


@pytest.mark.workflow
@pytest.mark.parametrize("fate", ["damaged", "deleted"])
def test_a_plan_that_is_lost_is_made_again_without_reading(project, fate):
    project.write("data/a.csv", "k\na\n")
    project.configure().cli("run")
    (plan,) = files_in_cache(project, "workflow/datasets/d/plan.json")
    plan.write_bytes(flipped(plan.read_bytes(), 200)) if fate == "damaged" else plan.unlink()
    drop_tables(project)
    assert "read 0 of 1 file" in project.cli("run").text
    assert project.rows() == [["1"]]


@pytest.mark.parametrize("name", HARMS)
def test_a_damaged_record_of_a_delivery_protects_the_file(tmp_path, monkeypatch, name):
    from tallyflow.cli.deliver import deliver_file
    from tallyflow.errors import TallyError

    def deliver(text):
        (tmp_path / "result").write_text(text)
        deliver_file(tmp_path / "result", tmp_path / "out.csv")

    monkeypatch.chdir(tmp_path)
    deliver("first")
    harm(tmp_path.glob(".tallyflow/delivered/*"), random.Random(name), [name])
    with pytest.raises(TallyError, match="Move it"):
        deliver("second")
    deliver("first")
    deliver("second")
    assert (tmp_path / "out.csv").read_text() == "second"


def test_partials_that_no_job_has_used_for_a_month_are_deleted(project):
    project.write("data/a.csv", "k,v\na,1\n")
    (spare,) = project.run(job={"by": ["k"]}).partials()
    (used,) = set(project.run(job={"by": ["v"]}).partials()) - {spare}
    long_ago = time.time() - 31 * 86_400
    for partial in (spare, used):
        os.utime(partial.parent, (long_ago, long_ago))
    assert project.run().partials() == [used]
