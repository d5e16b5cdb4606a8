"""The workflow as a `module` of another, set up as the cookbook says."""

import os
import re

import pytest
from project import BIN, ROOT
from test_workflow import BY_KEY

pytestmark = pytest.mark.workflow
MAKES_A_FILE = """
rule download:
    output: "data/b.csv"
    shell: "sleep 1; printf 'k\\\\nb\\\\n' > {output}"
"""
# No rule names the file, so nothing but the listing can tell of it.
MAKES_A_FILE_UNSEEN = """
rule unpack:
    input: ".tallyflow/workflow/jobs/j/aggregate.json"
    output: touch("unpacked")
    priority: 9
    threads: 2
    shell: "printf 'k\\\\nc\\\\n' > data/c.csv"
"""


def host(project, rules=""):
    docs = (ROOT / "docs/cookbook.md").read_text()
    (recipe,) = (x for x in re.findall(r"```python\n(.*?)```", docs, re.DOTALL) if "use rule" in x)
    project.write("Snakefile", recipe.replace("results/regions/", "results/j/") + rules)


def snakemake(project, *flags, status=0):
    return project.call([BIN / "snakemake", *flags, "--cores", "2"], status).text


def quickly(project, *flags, status=0):
    return snakemake(project, *flags, "--force-use-threads", status=status)


def lines_counted(project):
    return int((project.path / "line_count.txt").read_text())


def test_a_table_is_held_back_until_its_checks_hold(project):
    project.write("data/a.csv", "k\na\n")
    host(project.configure({}, BY_KEY | {"expect": {"a": 2}}))
    assert "rows expected 2, found 1" in snakemake(project, status=1)
    for targets in ([], ["results/j/table.parquet"]):
        assert "rows expected 2, found 1" in quickly(project, *targets, status=1)
    assert project.rows() == [["a", "1"]] and not os.path.exists("line_count.txt")
    project.configure({}, BY_KEY | {"expect": {"a": 1}})
    quickly(project)
    assert lines_counted(project) == 2
    assert "Nothing to be done" in quickly(project)
    project.write("data/b.csv", "k,note\na,late\n")
    assert "rows expected 1, found 2" in quickly(project, status=1)


@pytest.mark.parametrize("dataset", [{"after": ["data/b.csv"]}, {}])
def test_a_hosts_file_is_waited_for_from_an_empty_folder(project, dataset):
    host(project.configure(dataset, BY_KEY), MAKES_A_FILE)
    quickly(project)
    assert project.rows() == [["b", "1"]] and not project.summary()["stale"]
    assert "Nothing to be done" in quickly(project)
    project.write("data/a.csv", "k\na\n")
    os.unlink("data/b.csv")
    quickly(project)
    assert project.rows() == [["a", "1"], ["b", "1"]] and lines_counted(project) == 3


def test_a_file_that_arrives_unannounced_gives_no_short_table(project):
    project.write("data/a.csv", "k\na\n")
    host(project.configure({}, BY_KEY), MAKES_A_FILE_UNSEEN)
    said = quickly(project, "line_count", "unpacked", "--scheduler", "greedy", status=1)
    assert "`after`" in said and project.summary()["stale"]
    assert not os.path.exists("line_count.txt")
    quickly(project)
    assert lines_counted(project) == 3 and not project.summary()["stale"]
