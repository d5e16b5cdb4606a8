import sys

import pytest
from project import ROOT


@pytest.mark.workflow
def test_both_peers_and_each_interface_agree_on_some_shapes_of_breadth(project):
    shapes = [f"--shape={name}" for name in ("join", "unnest", "workbooks")]
    command = [sys.executable, ROOT / "benchmarks/run.py", "bench", "breadth", "--scale", "0.005"]
    printed = project.call([*command, *shapes]).stdout
    assert [printed.count(f"| {name} |") for name in ("command", "python", "snakemake")] == [
        4,
        4,
        4,
    ]


@pytest.mark.workflow
def test_the_benchmarks_run_and_all_answers_agree(project):
    suites = ["quoted", "keys", "words", "parquet", "wide_profile", "sql_join", "logs", "questions"]
    suites += ["export", "diff"]
    done = project.call(
        [
            sys.executable,
            ROOT / "benchmarks/run.py",
            "bench",
            *suites,
            "--scale",
            "0.001",
            "--skip",
            "goaccess",
        ]
    )
    peers = (
        "delivery_polars keys_duckdb words_pipe words_sort orders_duckdb query_duckdb logs_duckdb"
    )
    for peer in [*peers.split(), "query_polars", "logs_polars", "export_duckdb", "diff_duckdb"]:
        assert f"| {peer} " in done.stdout
    assert "| All twelve |" in done.stdout
