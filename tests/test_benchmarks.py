import sys

import pytest
from project import ROOT


@pytest.mark.workflow
def test_the_benchmarks_run_and_all_answers_agree(project):
    suites = ["quoted", "keys", "words", "parquet", "wide_profile", "sql_join", "logs"]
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
    for peer in peers.split():
        assert f"| {peer} " in done.stdout
