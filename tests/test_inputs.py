import os

import pytest

LINES = {"format": "lines"}


def read_files(project, dataset):
    return [row[0] for row in project.run(LINES | dataset, {}).rows("files.csv")]


def test_a_folder_is_read_without_dotfiles_or_our_own_files(project):
    for name in ("a.txt", "sub/b.txt", ".hidden", "sub/_SUCCESS", "logs/web.log", "results/mine/c"):
        project.write(name, "x\n")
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
