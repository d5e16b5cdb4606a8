import glob
import os
import random

import pytest

from tallyflow.config.dataset import Dataset
from tallyflow.sources.listing import OwnFiles, find_files

LINES = {"format": "lines"}


def read_files(project, dataset):
    return [row[0] for row in project.run(LINES | dataset, {}).rows("files.csv")]


def test_a_folder_is_read_without_dotfiles_or_our_own_files(project):
    for name in ("a.txt", "sub/b.txt", ".hidden", "sub/_SUCCESS", "logs/web.log", "results/mine/c"):
        project.write(name, f"{name}\n")
    project.write("logs/tallyflow/j/scan.log", "x\n")
    wanted = ["a.txt", "logs/web.log", "results/mine/c", "sub/b.txt"]
    for files in (".", ".", "**/*"):
        assert read_files(project, {"files": files}) == wanted


def test_a_file_reached_twice_counts_once(project):
    project.write("data/a.txt", "x\n")
    os.symlink("a.txt", "data/link.txt")
    os.symlink(".", "data/loop")
    assert read_files(project, {"files": ["data", "data/*.txt", "./data/a.txt"]}) == ["data/a.txt"]


@pytest.mark.parametrize("pattern", ["*.bak", "data/*.bak", "**/*.bak", "old", "data/old/"])
def test_exclude(project, pattern):
    project.write("data/a.txt", "x\n")
    project.write("data/old/b.bak", "x\n")
    assert read_files(project, {"exclude": pattern}) == ["data/a.txt"]


def test_a_file_beside_its_compressed_form_is_an_error(project):
    project.write("data/x.csv", "a\n")
    project.write("data/x.csv.gz", "a\n")
    assert "data/x.csv and data/x.csv.gz" in project.fails({}, {})


def test_a_glob_that_matches_nothing_names_the_near_miss(project):
    project.write("data/a.csv", "a\n")
    message = project.fails({"files": "dat/*.csv"}, {})
    assert "no file matches 'dat/*.csv'" in message and "Did you mean 'data'?" in message


@pytest.mark.parametrize("files", ["data", "data/*", "data/**/*"])
def test_what_spark_and_hadoop_leave_is_not_data(project, files):
    leftovers = ["_temporary/0/part-0", "_started_71", "_committed_71", "_common_metadata",
                 "_spark_metadata/0", "_logs/history/job_1", "day_$folder$"]  # fmt: skip
    wanted = ["data/_2024.txt", "data/_logs/web.log", "data/part-0"]
    for name in [*wanted, *(f"data/{each}" for each in leftovers)]:
        project.write(name, f"{name}\n")
    assert read_files(project, {"files": files}) == wanted
    assert read_files(project, {"files": "data/_temporary/*"}) == ["data/_temporary/0/part-0"]


@pytest.mark.parametrize("files", ["data", "data/*/*.txt", "data/*/a.txt", "data/**/*.txt"])
@pytest.mark.parametrize("target", ["/no/such/disk", "b"])
def test_a_dangling_link_may_have_been_a_folder_of_data(project, files, target):
    project.write("data/a/a.txt", "x\n")
    os.symlink(target, "data/b")
    message = project.fails(LINES | {"files": files}, {})
    assert "data/b: cannot be read" in message and f"link to {target}" in message
    for exclude in ("b", "data/b/*"):
        assert read_files(project, {"files": files, "exclude": exclude}) == ["data/a/a.txt"]


@pytest.mark.parametrize(("files", "mode"), [("data/**/*.txt", 0), ("data/*/a.txt", 0o400)])
def test_an_unreadable_folder_is_an_error_until_excluded(project, files, mode):
    if os.geteuid() == 0:  # root reads anything
        project.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    project.write("data/open/a.txt", "x\n")
    shut = project.write("data/shut/a.txt", "x\n").parent
    shut.chmod(mode)
    try:
        project.configure(LINES | {"files": files})
        said = project.cli("run", "config.yaml", status=1).text
        assert "data/shut" in said and "Permission denied" in said and "exclude" in said
        project.configure(LINES | {"files": files, "exclude": "shut"}).cli("run", "config.yaml")
    finally:
        shut.chmod(0o700)
    assert project.rows() == [["1"]]


def test_a_pipe_among_the_files_is_an_error_until_excluded(project):
    project.write("data/a", "x\n")
    os.mkfifo("data/b")
    assert "data/b is a pipe" in project.fails(LINES, {})
    assert read_files(project, {"exclude": "b"}) == ["data/a"]


@pytest.mark.parametrize("files", ["data", "data/**/*.txt"])
def test_folders_that_all_link_to_each_other(project, files):
    wanted = [f"data/{n:02}/a.txt" for n in range(20)]
    for name in wanted:
        folder = project.write(name, f"{name}\n").parent
        for other in range(20):
            (folder / f"to{other}").symlink_to(f"../{other:02}")
    assert read_files(project, {"files": files}) == wanted


def test_a_link_into_an_excluded_folder_is_read(project):
    project.write("data/store/a.txt", "x\n")
    os.symlink("store", "data/today")
    assert read_files(project, {"exclude": "data/store/*.txt"}) == ["data/today/a.txt"]


@pytest.mark.parametrize("seed", range(30))
def test_random_patterns_match_as_in_pythons_glob(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(60):
        folder = tmp_path.joinpath(*rng.choices(["a", "ab", "b", ".a"], k=rng.randrange(4)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / rng.choice(["a.x", "b.x", "a.y", ".a.x"])).touch()
    (tmp_path / "always").touch()
    for _ in range(20):
        steps = rng.choices(["*", "**", "a", "a*", "?", "[ab]", ".*"], k=rng.randrange(3))
        pattern = "/".join([*steps, rng.choice(["*.x", "a.x", "?.[xy]", ".*.x"])])
        if wanted := set(glob.glob(pattern, root_dir=tmp_path, recursive=True)):
            found = find_files(
                "d", Dataset(files=[pattern]), tmp_path, OwnFiles(lambda _: False, [])
            )
            assert [file.path for file in found] == sorted(wanted), pattern
