"""Goes on from a project as 0.1.0 left it, moved and without its cache."""

import shutil
from collections import Counter

import pytest
from project import ROOT
from test_one_line import COLLISIONS, words_in

pytestmark = pytest.mark.workflow


@pytest.fixture
def old(project):
    shutil.copytree(ROOT / "tests/written_by_0.1.0", project.path, dirs_exist_ok=True)
    return project


def test_results(old):
    assert old.cli("status").stdout.startswith("j: stale")
    old.write("sales2.csv", "id,region,amount\n4,EU,5\n")
    old.cli("run")
    assert old.rows() == [["EU", "2", "7"], ["NA", "2", "4.30"]]
    (config,) = old.path.glob("tallyflow-collisions-*.yaml")
    old.write("people.csv", "A,B,1,90000\nA,B,2,91000\n")
    old.cli("run", config)
    assert old.text("output.csv", "collisions_dad5db51") == "9,2\n"


def test_output_csv(old):
    old.write("more.csv", "Ota,Vlk,4,21000\n")
    assert "Move it" in old.cli(*COLLISIONS, "people.csv", "more.csv", status=1).stderr
    assert (old.path / "output.csv").read_text() == "1,2\n"
    old.cli(*COLLISIONS, "people.csv")
    old.cli(*COLLISIONS, "people.csv", "more.csv")
    assert (old.path / "output.csv").read_text() == "1,2\n2,2\n"


def test_a_map_reduce_folder(old):
    old.write("b.txt", "bar qux\n")
    assert "Read 1 of 2 files" in old.cli("mapreduce", "--update", "words", "b.txt").stderr
    words = (old.path / "a.txt").read_text().split()
    assert words_in(old.path / "words/out") == Counter([*words, "bar", "qux"])
    assert len(list(old.path.glob("words/*.yaml"))) == 1


def test_an_edited_map_reduce_output_is_kept(old):
    edited = old.write("words/out/0", "mine")
    assert "Move it" in old.cli("mapreduce", "--update", "words", status=1).stderr
    assert edited.read_text() == "mine"
