"""What must leave the cache: the rows of purged jobs and of pipes, but no other run's work."""

import base64
import json
import os
import zipfile
import zlib

import pyarrow.parquet as pq
import pytest

from tallyflow.stages import clean, scan, steps
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.inventory import take_inventory
from tallyflow.stages.run import Run
from tallyflow.store.partials import PartialStore
from tallyflow.store.records import read_record
from tallyflow.workflow import runner
from tallyflow.workflow.rule_task import RuleContext

SECRET = "Zebediah"
BY_NAME = {"by": ["name"]}


def holders(project, word=SECRET):
    """Return the files of the cache that hold the word, in whichever form."""

    def content(path):
        if path.suffix == ".part" and path.read_bytes().startswith(b"PAR1"):
            return str(pq.read_table(path).to_pylist()).encode()
        if path.suffix == ".part":  # a file's head
            return zlib.decompress(path.read_bytes())
        if path.name == "records":
            copies = (json.loads(copy[-1]) for copy in read_record(path).values())
            return b"".join(inflated(copy) for copy in copies) + path.read_bytes()
        return path.read_bytes() + inflated(read_record(path, "partial") or {})

    def inflated(record):
        inline = base64.b64decode(record.get("states", {}).get("inline", ""))
        return zlib.decompress(inline) if inline else b""

    files = (path for path in project.path.glob(".tallyflow/**/*") if path.is_file())
    spellings = word.encode(), word.encode().hex().encode()
    return [path for path in files if any(spelt in content(path) for spelt in spellings)]


def purge(project):
    run = Run(project.path, project.config())
    with exclusive(run.workspace, run.console):
        clean.purge(run)


@pytest.mark.parametrize("change", ["deleted", "replaced", "excluded", "other_job", "other_files"])
def test_purge_leaves_no_row_that_a_job_ever_read(project, change):
    project.write("data/a.csv", "name,n\nAnn,1\n")
    project.write("data/b.csv", f"name,n\n{SECRET},2\n")
    project.run({}, BY_NAME)
    if change == "deleted":
        os.unlink("data/b.csv")
    elif change == "replaced":
        project.write("data/b.csv", "name,n\nBob,3\n")
    dataset = {"excluded": {"exclude": "b.csv"}, "other_files": {"files": "data/a.csv"}}
    project.run(dataset.get(change, {}), {"by": ["n"]} if change == "other_job" else BY_NAME)
    assert bool(holders(project)) == (change != "deleted")
    purge(project)
    assert not holders(project) and not holders(project, "b.csv") and not project.partials()


@pytest.mark.parametrize("fate", ["deleted", "rotated away", "left out of its archive"])
def test_the_next_run_leaves_no_row_of_a_deleted_input(project, fate):
    def write_archive(*members):
        with zipfile.ZipFile("data/more.zip", "w") as archive:
            for number, name in enumerate(members):
                archive.writestr(f"m{number}.csv", f"name,n\n{name},1\n")

    for number in range(9):
        project.write(f"data/{number}.csv", f"name,n\nAnn,{number}\n")
    write_archive("Bob", *[SECRET] * ("archive" in fate))
    project.write("data/old.csv", f"name,n\n{'Cy' if 'archive' in fate else SECRET},2\n")
    for number, job in enumerate([{"by": ["n", "name"]}, {"kind": "rows"}, BY_NAME, BY_NAME]):
        project.write("data/new.csv", f"name,n\nDi,{number}\n")
        project.run({}, jobs={"j": job, "other": {"distinct": ["name"]}})
    assert {path.parts[-3] for path in holders(project)} == {"columns", "partials", "snapshots"}
    if fate == "deleted":
        os.unlink("data/old.csv")
    elif fate == "rotated away":
        os.replace("data/8.csv", "data/old.csv")
    else:
        write_archive("Bob")
    project.run({}, jobs={"j": BY_NAME, **({"other": {}} if "archive" in fate else {})})
    assert not holders(project) and holders(project, "Ann")


def test_purge_keeps_what_another_config_uses(project):
    project.write("data/a.csv", f"name,n\n{SECRET},1\n")
    project.run(jobs={"other": {"sum": ["n"]}})
    stored = project.partials()
    project.run({}, BY_NAME)
    purge(project)
    assert project.partials() == stored
    assert project.run(jobs={"other": {"sum": ["n"]}}).scanned == 0


@pytest.mark.workflow
def test_the_target_purge_forgets_a_deleted_file(project):
    project.write("data/a.csv", "name,n\nAnn,1\n")
    project.write("data/b.csv", f"name,n\n{SECRET},2\n")
    project.configure({}, BY_NAME).snakemake()
    os.unlink("data/b.csv")
    project.snakemake("purge")
    assert not holders(project) and not holders(project, "b.csv")


MANY = "".join(f"{SECRET}{number},1\n" for number in range(5000))


@pytest.mark.parametrize(
    ("command", "rows", "status"),
    [
        (["count", "--by", "name"], f"{SECRET},1\n", 0),
        (["sql", "from '-'"], MANY, 0),
        (["sql", "select name::int from (from '-' order by n limit 1)"], f"{SECRET},1\n", 1),
        (["count", "--by", "name", "--sum", "n", "--verbose"], f"{MANY * 9}{SECRET},x\n", 1),
    ],
    ids=["count", "parts", "failed_query", "failed_workflow"],
)
def test_piped_rows_leave_the_cache_with_their_command(project, command, rows, status):
    project.cli(*command, input=f"name,n\n{rows}".encode(), status=status)
    assert not [path for path in holders(project) if "logs" not in path.parts]
    assert not project.partials()


def test_a_pipe_takes_no_partial_of_a_file_with_it(project):
    file = project.write("a.csv", "name\nAnn\n")
    project.cli("count", "--by", "name", "a.csv")
    stored = project.partials()
    project.cli("count", "--by", "name", input=file.read_bytes())
    assert project.partials() == stored != []


@pytest.mark.parametrize("on_cluster", [False, True])
def test_one_modules_cleanup_spares_the_unfinished_parts_of_another(
    project, monkeypatch, on_cluster
):
    project.write("data/a.csv", f"name,n\n{MANY}")
    tidy = project.configure(jobs={"tidy": {}}).run().config()
    busy = project.configure(jobs={"busy": BY_NAME}).config()

    def as_rule(name, work, config, own_process):
        setting = runner.RunContext({}, [], on_cluster, imported=True, owner=os.getpid())
        order = RuleContext(name, {}, {}, [], f"{name}.log", 1, None, None)
        return runner._execute(work, setting, config, order, own_process)

    def read(task):
        scan.scan(task.run, take_inventory(task.run, "d", 1), 0, None, False)

    def save_after_a_cleanup(store, partial, name=None):
        assert as_rule("cleanup", steps.cleanup, tidy, own_process=False)
        parts.extend((store.folder / part.name).exists() for part in partial.states.parts)
        save(store, partial, name)

    parts, save = [], PartialStore.save
    with monkeypatch.context() as patched:
        patched.setattr(PartialStore, "save", save_after_a_cleanup)
        assert as_rule("scan", read, busy, own_process=True)
    assert parts and all(parts)
    stray = project.partials()[0].with_name("killed.0.part")
    stray.touch()
    assert as_rule("cleanup", steps.cleanup, tidy, own_process=False) and not stray.exists()
    assert project.run().scanned == 0 and len(project.rows(job="busy")) == 5000


def test_the_next_run_drops_the_piped_rows_of_a_killed_command(project, monkeypatch):
    copy = project.write(".tallyflow/commands/c0/input/0/stdin", f"name,n\n{SECRET},1\n")
    with monkeypatch.context() as patched:
        patched.setattr(clean, "cleanup", lambda run: None)
        project.run({"files": str(copy)}, jobs={"killed": BY_NAME})
    copy.unlink()
    assert holders(project)
    project.write("data/a.csv", "name,n\nAnn,1\n")
    project.run({}, BY_NAME)
    assert not holders(project)
