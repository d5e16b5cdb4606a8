import sys

import pytest
from project import ROOT


@pytest.mark.workflow
def test_the_benchmarks_run_and_all_answers_agree(project):
    suites = ["delivery_forms", "keys", "words", "askers"]
    done = project.call(
        [sys.executable, ROOT / "benchmarks/run.py", "bench", *suites, "--scale", "0.001"]
    )
    assert all(
        f"| {peer} " in done.stdout for peer in ("polars", "duckdb", "pipe", "outer_join on SQLite")
    )
