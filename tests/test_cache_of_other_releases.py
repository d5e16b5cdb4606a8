"""Installs earlier releases from the repository's history, and goes on in folders where they ran."""

import os
import subprocess
import sys
import time

import pytest
from conftest import require
from project import ROOT
from test_cache_damage import assert_right_tables, every_kind_of_job

RELEASES = {"0.2.0": "a9fb073", "0.3.0": "3002477"}
COUNT = ("count", "sales", "--by", "region")
QUERY = ("sql", "select count(*) as sales from 'sales/'", "-o", "answer.csv")
THROUGH_THE_API = "import tallyflow; tallyflow.run('by_api.yaml'); print(tallyflow.__file__)"

pytestmark = pytest.mark.workflow


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    """The folder into which an earlier release is installed, without its dependencies."""
    archive, target = tmp_path / "release.tar.gz", tmp_path / "release"
    git = ["git", "-c", f"safe.directory={ROOT}", "-C", ROOT]
    archived = subprocess.run(
        [*git, "archive", "--prefix=tallyflow/", "-o", archive, RELEASES[request.param]]
    )
    require(archived.returncode == 0, f"this copy lacks the history of release {request.param}")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", target, archive], check=True)
    assert (target / f"tallyflow-{request.param}.dist-info").is_dir()
    return target


def cached_files(project):
    """Return each file in the cache that has content, with the time when it was written."""
    paths = (path for path in (project.path / ".tallyflow").rglob("*") if path.is_file())
    return {(path, path.stat().st_mtime_ns) for path in paths if path.stat().st_size}


def test_a_folder_goes_on_where_an_earlier_release_has_run(project, release, pytestconfig):
    every_kind_of_job(project)
    project.write(
        "by_api.yaml",
        "datasets: {d: {files: sales}}\njobs: {by_api: {kind: tally, dataset: d, plot: false}}",
    )
    compiled = pytestconfig.cache.mkdir("kernels_of_releases")
    earlier = os.environ | {"PYTHONPATH": str(release), "NUMBA_CACHE_DIR": str(compiled)}
    command = release / "bin/tallyflow"
    project.call([command, "run"], env=earlier)
    assert str(release) in project.call([sys.executable, "-c", THROUGH_THE_API], env=earlier).stdout
    project.call([command, *COUNT], env=earlier)
    if (release / "tallyflow/cli/query.py").exists():  # since 0.3.0
        project.call([command, *QUERY], env=earlier)
    assert_right_tables(project)
    long_ago = time.time() - 31 * 86_400
    for path in (project.path / ".tallyflow").rglob("*"):
        os.utime(path, (long_ago, long_ago))
    left_behind = cached_files(project)

    assert "j: stale" in project.cli("status").stdout
    project.write("sales/c.csv", "id,region,amount\n5,EU,10\n")
    project.cli("run")
    assert_right_tables(project, with_third_file=True)
    project.call([sys.executable, "-c", THROUGH_THE_API])
    assert project.rows(job="by_api") == [["5"]]
    assert project.cli(*COUNT).stdout == "region,rows\nEU,3\nNA,2\n"
    project.cli(*QUERY)  # it replaces what the earlier release has delivered
    assert (project.path / "answer.csv").read_text() == "sales\n5\n"

    remaining = {path for path, _ in left_behind & cached_files(project)}
    assert len(left_behind) > 50
    # A job's few records stay as long as its result does.
    assert {path.relative_to(project.path).parts[1] for path in remaining} <= {"jobs"}
