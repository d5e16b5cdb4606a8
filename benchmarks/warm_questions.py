"""`warm_questions.py ENGINE FOLDER` prints the seconds of each later question, in a process that has started."""

import shutil
import sys
import time

import duckdb
from breadth.peers import duckdb_source
from breadth.questions import COLUMNS, DELIVERY, QUESTIONS

import tallyflow


def from_cached_columns(folder):
    shutil.rmtree(".tallyflow/partials")
    shutil.rmtree(".tallyflow/forecasts")
    shutil.rmtree(".tallyflow/jobs")
    dataset = {"files": f"{folder}/data", "columns": list(COLUMNS)}
    return lambda query: tallyflow.sql(query, t=dataset)


def from_a_parquet_copy(folder):
    duckdb.sql("set enable_progress_bar = false")
    duckdb.sql(f"copy (from {duckdb_source(DELIVERY, f'{folder}/data/*')}) to 'copy.parquet'")
    duckdb.sql("create view t as from 'copy.parquet'")
    return lambda query: duckdb.sql(query).fetchall()


if __name__ == "__main__":
    engine, folder = sys.argv[1:]
    ask = {"tallyflow": from_cached_columns, "duckdb": from_a_parquet_copy}[engine](folder)
    _, second, *later = QUESTIONS.values()
    ask(second.query)
    for question in later:
        started = time.perf_counter()
        ask(question.query)
        print(time.perf_counter() - started)
