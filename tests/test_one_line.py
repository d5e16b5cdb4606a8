"""count, collisions and mapreduce from the command line."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import openpyxl
import pytest
from project import BIN, signal_another_thread, wait_for
from test_collisions import EXAMPLE
from test_workflow import GATED

pytestmark = pytest.mark.workflow
SALES = "id,region,amount\n1,NA,1.10\n2,=EU,2\n3,NA,3.20\n"
WORDS = ["--map", 'tr "[:blank:]" "\\n"', "--reduce", "uniq -c > out/%(RID)"]
COLLISIONS = ["collisions", "--engine", "local"]


def words_in(folder):
    lines = (line.split() for path in folder.iterdir() for line in path.read_text().splitlines())
    return {word: int(number) for number, word in lines}


def private_files(project):
    return [path for path in project.path.glob(".tallyflow/commands/*/**/*") if path.is_file()]


def shell(project, script, status=0):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    return project.call(["bash", "-c", script], status, env=environment)


def test_count_is_incremental_and_leaves_only_its_cache(project):
    project.write("a.csv.gz", SALES)
    options = ["count", "--by", "region", "--sum", "amount", "--where", "id<=3"]
    assert project.cli(*options, "a.csv.gz").stdout == "region,rows,amount\n'=EU,1,2\nNA,2,4.30\n"
    project.write("b.csv", SALES.replace("\n1,", "\n0,"))  # an equal file would be a duplicate
    done = project.cli(*options, "a.csv.gz", "b.csv")
    assert done.stdout.endswith("NA,4,8.60\n") and "Read 1 of 2 files" in done.stderr
    assert ".tallyflow" not in done.stderr and not private_files(project)
    assert sorted(os.listdir()) == [".tallyflow", "a.csv.gz", "b.csv"]


def test_the_cures_for_a_duplicate_are_options(project):
    for name in ("a.csv", "b.csv"):
        project.write(f"in/{name}", SALES)
    assert "in/b.csv has the same rows as" in project.cli("count", "in", status=1).stderr
    assert project.cli("count", "in", "--duplicates", "count").stdout == "rows\n6\n"
    assert project.cli("count", "in", "--exclude", "b.*").stdout == "rows\n3\n"
    query = "select count(*) as n from 'in'"
    assert project.cli("sql", query, "--duplicates", "skip").stdout == "n\n3\n"
    assert "region" in project.cli("profile", "in", "--exclude", "b.*").stdout


def test_a_sheet_and_a_path_to_records_are_options(project):
    book = openpyxl.Workbook()
    for name, amount in (("2023", 1), ("2024", 2)):
        sheet = book.create_sheet(name)
        sheet.append(["region", "amount"])
        sheet.append(["NA", amount])
    book.save("a.xlsx")
    done = project.cli("count", "--sum", "amount", "--sheet", "2024", "a.xlsx")
    assert done.stdout == "rows,amount\n1,2\n"
    project.write("a.json", '{"old": [{"v": 1}], "data": {"new": [{"v": 2}, {"v": 3}]}}')
    query = "select sum(v) as v from 'a.json'"
    assert project.cli("sql", query, "--records", "data.new").stdout == "v\n5\n"


def test_count_loads_neither_snakemake_nor_matplotlib(project):
    project.write("a.csv", SALES)
    done = project.call([sys.executable, "-X", "importtime", BIN / "tallyflow", "count", "a.csv"])
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "pyarrow" in loaded and not loaded & {"snakemake", "matplotlib"}


def test_with_a_profile_it_leaves_no_more(project, tmp_path):
    project.write("../profile/config.yaml", "cores: 1\n")
    project.write("a.csv", SALES)
    for _ in range(2):
        done = project.cli(
            "count", "--profile", tmp_path / "profile", "a.csv", "-", input=b"id\n4\n"
        )
        assert done.stdout == "rows\n4\n" and ".tallyflow" not in done.stderr
    assert sorted(os.listdir()) == [".tallyflow", "a.csv"] and not private_files(project)


def test_count_by_number_means_no_header(project):
    project.write("a.csv", "1;NA;1,5\n2;NA;2\n")
    assert project.cli("count", "--by", "2", "--sum", "3", "a.csv").stdout == "2,rows,3\nNA,2,3.5\n"
    assert "no column '7'" in project.cli("count", "--by", "7", "a.csv", status=1).stderr


def test_count_reads_standard_input_and_pipes(project):
    assert (
        project.cli("count", "--by", "1", input=gzip.compress(b"a\na\n")).stdout == "1,rows\na,2\n"
    )
    project.write("a.csv", SALES)
    three_pipes = "tallyflow count <(sed s/NA/SA/ a.csv) <(sed 2,3d a.csv) - < a.csv"
    assert shell(project, three_pipes).stdout == "rows\n7\n"
    chained = "tallyflow count --by id a.csv | tallyflow count --where 'id>=2'"
    assert shell(project, chained).stdout == "rows\n2\n"
    said = project.cli("count", "--by", "regoin", input=SALES.encode(), status=1).stderr
    assert "count: standard input: " in said and not private_files(project)


def test_a_message_keeps_the_users_text_that_looks_like_the_jobs_name(project):
    project.write("a.csv", SALES)
    project.cli("count", "--sum", "amount", "a.csv")
    (state,) = project.path.glob(".tallyflow/jobs/*")
    project.write(f"{state.name}.csv", f"id,region,amount\n1,NA,{state.name}\n2,NA,1\n")
    said = project.cli("count", "--sum", "amount", f"{state.name}.csv", status=1).stderr
    assert f"count: {state.name}.csv, line 2: amount '{state.name}' " in said


def test_each_question_keeps_its_state_apart_from_a_job_of_the_commands_name(project):
    project.write("data/a.csv", SALES)
    project.run(jobs={"count": {"by": ["id"]}})
    for key in ("region", "amount"):
        project.cli("count", "--by", key, "data")
    assert len(list(project.path.glob(".tallyflow/jobs/*"))) == 3
    assert "count: current" in project.cli("status").stdout


def test_save_writes_a_config_that_is_not_data_and_replaces_nothing(project):
    project.write("a.csv", SALES)
    for _ in range(2):
        assert project.cli("count", "--save", "n.yaml", ".").stdout == "rows\n3\n"
    assert "read 0 of 1 file" in project.cli("run", "n.yaml").stderr
    assert project.rows(job="n") == [["3"]]
    assert "a.csv exists" in project.cli("count", "--save", "a.csv", "a.csv", status=1).stderr
    assert (project.path / "a.csv").read_text() == SALES


@pytest.mark.parametrize(("allowed", "status"), [("unlimited", 0), ("1", 1)])
def test_a_listing_that_a_message_names_outlasts_the_next_command(project, allowed, status):
    project.write("a.csv", SALES + "4,NA,1\n" * 300 + "5,NA,BAD\n6,NA,WORSE\n7,NA,1\n")
    options = ["--sum", "amount", "--max-rejects", allowed]
    said = project.cli("count", *options, "a.csv", status=status).stderr
    project.cli("count", "a.csv")
    assert "WORSE" in (project.path / re.search(r"\S+rejects.csv", said)[0]).read_text()


def test_a_fault_that_many_files_share_is_one_message(project):
    for number in range(40):  # some are sound, so the trial lets the job go on
        project.write(f"data/{number:02}.csv", SALES if number % 3 == 0 else "id,area\n1,NA\n")
    said = project.cli("count", "--by", "region", "data", status=1).stderr
    assert said.count("has no column 'region'") == 1 and "25 more files" in said


def test_counts_started_together_print_their_own_tables(project):
    runs = {}
    for key in "abc":
        project.write(f"{key}.csv", f"k\n{key}\n")
        command = [BIN / "tallyflow", "count", "--by", "k", f"{key}.csv"]
        runs[key] = subprocess.Popen(command, cwd=project.path, stdout=subprocess.PIPE, text=True)
    for key, run in runs.items():
        assert run.communicate()[0] == f"k,rows\n{key},1\n"


def test_collisions_replaces_only_its_own_output(project):
    output = project.path / "output.csv"
    project.write("data/output.csv", EXAMPLE)
    for _ in range(2):  # the second time, the output is among the files and has no record
        shutil.rmtree(".tallyflow", ignore_errors=True)
        project.cli(*COLLISIONS, ".")
        assert output.read_text() == "1,5\n2,2\n"
    project.path = project.path.rename(project.path.with_name("moved"))
    project.write("more.csv", "A,B,1,90000\nA,B,2,91000\n")
    project.cli(*COLLISIONS, ".")
    assert (project.path / "output.csv").read_text() == "1,5\n2,2\n9,2\n"
    output = project.write("output.csv", "mine")
    assert "name another file" in project.cli(*COLLISIONS, "data", status=1).stderr
    assert output.read_text() == "mine"


def test_mapreduce_goes_on_after_a_typo_a_move_and_a_deleted_cache(project):
    texts = {"a": "foo bar baz\nfoo foo", "b": "bar", "c": "qux", "d": "foo"}
    for name, text in texts.items():
        project.write(name, text)
    project.cli("mapreduce", *WORDS, "--partitions", "2", "job", project.path / "a", "b")
    assert sorted(os.listdir("job/out")) == ["0", "1"]
    assert "'cc'" in project.cli("mapreduce", "--update", "job", "cc", status=1).stderr
    said = project.cli("mapreduce", "--update", "--partitions", "1", "job", "c").stderr
    assert "Read 1 of 3 files" in said and os.listdir("job/out") == ["0"]
    shutil.rmtree(".tallyflow")
    project.path = project.path.rename(project.path.with_name("moved"))
    (config,) = project.path.glob("job/*.yaml")
    config.write_text(edited := config.read_text() + "# mine\n")
    project.cli("mapreduce", "--update", "job", "d")
    assert words_in(project.path / "job/out") == Counter(" ".join(texts.values()).split())
    assert config.read_text() == edited
    project.write("job/out/0", "mine")
    assert "Move it" in project.cli("mapreduce", "--update", "job", status=1).stderr
    assert (project.path / "job/out/0").read_text() == "mine"
    assert sorted(os.listdir()) == [".tallyflow", *texts, "job"]


def test_a_signal_stops_the_command_whichever_thread_gets_it(project):
    project.write("data/a", "one\n")
    project.write("data/z", "wait\n")
    options = ["--map", GATED["map"], "--reduce", "cat"]
    run = project.start([BIN / "tallyflow", "mapreduce", *options, "job", "data"])
    wait_for(lambda: os.path.exists("waiting"))
    signal_another_thread(run, signal.SIGTERM)
    assert run.wait(30) == 130 and "Stopped." in project.background_log()
    wait_for(lambda: not list(project.scratch.iterdir()) and not project.processes(), 30)


@pytest.mark.parametrize("step", ["map", "reduce"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_ends_all_that_was_started(project, name, step):
    project.write("data/a", "wait\n")
    project.write("data/b", "zebra\n")
    commands = {"map": "cat", "reduce": "cat", step: GATED["map"]}
    options = [f"--{key}={value}" for key, value in commands.items()]
    run = project.start([BIN / "tallyflow", "mapreduce", *options, "job", "data"])
    wait_for(lambda: os.path.exists("waiting"))
    run.send_signal(getattr(signal, name))
    assert run.wait(30) == (-9 if name == "SIGKILL" else 130)
    wait_for(lambda: not list(project.scratch.iterdir()) and not project.processes(), 30)
    assert "Traceback" not in project.background_log() and not os.path.exists("job")
    if name == "SIGKILL":
        project.cli("count", "data/a")
    assert not private_files(project)
