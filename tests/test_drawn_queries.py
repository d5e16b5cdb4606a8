"""Drawn queries and tallies on drawn files, against DuckDB, plain Python and each other.

DRAWN_QUERIES sets the number of draws, and QUERY_SEED the first seed. A seed has 25 draws.

Every answer is compared with one that knows nothing of files or of the query's form. So a draw
that takes just one form, or one history of files, still shows that these change nothing.
"""

import os
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from answers import Answer, Crash, Refusal, difference, duckdb_answer, run_jobs
from cache_states import STATES, limit_room, put_in_state
from drawn_queries import Queries
from drawn_tables import Tables
from drawn_tallies import Tallies

pytestmark = pytest.mark.slow

FIRST_SEED = int(os.environ.get("QUERY_SEED", 0))
DRAWS = int(os.environ.get("DRAWN_QUERIES", 375))
AT_ONCE = 25
SEEDS = range(FIRST_SEED, FIRST_SEED + -(-DRAWS // AT_ONCE))
TALLY_SEEDS = [seed for seed in SEEDS if seed % 5 == 4]
QUERY_SEEDS = [seed for seed in SEEDS if seed % 5 != 4]
FROM_COLUMNS = 5
RERUN = 3  # the jobs of a seed that also run before a file is added, or after files are rearranged


@pytest.fixture(autouse=True)
def no_janitor(monkeypatch, tmp_path):
    """Starting one for each query would take a sixth of the time."""

    @contextmanager
    def private_folder(*_):
        yield tmp_path

    monkeypatch.setattr("tallyflow.system.scratch.private_folder", private_folder)


@dataclass
class Attempt:
    """Holds what one job gave, with what had happened to the files and their rows at the time."""

    name: str
    job: dict
    history: str
    files: dict[str, str]
    outcome: Answer | Refusal | Crash

    def __str__(self):
        return f"{self.name}, {self.history}: {self.job.get('query', self.job)}"


def attempts_through_a_history(project, monkeypatch, draw, tables, jobs, always_rerun=()):
    """Run the jobs, and some of them also before a file is added or after files are rearranged.

    Then run some once more, each by itself, from cached columns in a drawn state.
    """
    attempts = attempts_as_files_change(project, draw, tables, jobs, always_rerun)
    state, names = draw.choice(STATES), draw.sample(list(jobs), FROM_COLUMNS)
    limit_room(monkeypatch, state)
    monkeypatch.setattr("tallyflow.scan.cached.encoding.FEW_NUMBERS", draw.choice([1, 300]))
    files = {table.name: table.listing(False) for table in tables.all}
    for name in names:
        put_in_state(project, state, draw)
        outcome = run_jobs(project.path, tables.datasets, {name: jobs[name]})[name]
        attempts.append(Attempt(name, jobs[name], f"the cache {state}", files, outcome))
    return attempts


def attempts_as_files_change(project, draw, tables, jobs, always_rerun):
    def run(names, history, but_last=False):
        outcomes = run_jobs(project.path, tables.datasets, {name: jobs[name] for name in names})
        files = {table.name: table.listing(but_last) for table in tables.all}
        return [Attempt(name, jobs[name], history, files, outcomes[name]) for name in names]

    change = draw.choice(["added", "added", "renamed", "split", "joined"])
    rerun = list(dict.fromkeys([*always_rerun, *draw.sample(list(jobs), RERUN)]))
    if change == "added":
        tables.write(project, but_last=True)
        earlier = run(rerun, "before the last file", but_last=True)
        tables.write(project)
        # An early refusal may be right, as when a column has no value yet.
        crashes = [attempt for attempt in earlier if isinstance(attempt.outcome, Crash)]
        return crashes + run(jobs, f"last file added after a run of {' '.join(rerun)}")
    tables.write(project)
    first = run(jobs, "first run")
    tables.a.rearrange(project, change)
    tables.b.rearrange(project, change)
    return first + run(rerun, f"files {change}")


def fail_if_any(faults, seed, tables):
    """Fail with the command for this seed, each attempt with its fault, and the files that it read."""
    if not faults:
        return
    lines = [f"QUERY_SEED={seed} DRAWN_QUERIES={AT_ONCE} pytest tests/test_drawn_queries.py"]
    lines += [f"{attempt}\n    {fault}" for attempt, fault in faults]
    listings = {
        f"Dataset {tables.datasets[name]}, in {tables.zone}, at: {attempt.history}\n{listing}": None
        for attempt, _ in faults
        for name, listing in attempt.files.items()
        if re.search(rf"\b{name}\b", attempt.job.get("query") or attempt.job["dataset"])
    }
    pytest.fail("\n".join([*lines, "", *listings]), pytrace=False)


def drawn_forms(draw, query):
    """Return one or two spellings of the query. One that may be refused takes two, which must agree."""
    if query.swapped and draw.random() < 0.5:
        return [query.plain, query.swapped]
    plain, wrapped = [query.plain], [query.wrapped]
    if query.refusal:
        return plain + wrapped
    return draw.choices([plain, wrapped, plain + wrapped], weights=[26, 13, 1])[0]


def fault_against_duckdb(outcome, query, answers):
    if isinstance(outcome, Refusal) and query.refusal:
        reason = outcome.message.partition(":")[2]  # without the job's name
        if re.search(query.refusal, reason):
            return ""
    if query.must_be_refused and isinstance(outcome, Answer):
        return f"answered, but wanted a refusal that names {query.refusal}"
    typed, on_doubles = (difference(outcome, answer, query.ordered) for answer in answers)
    return typed or (on_doubles and f"against DOUBLEs, {on_doubles}")


def fault_against_variant(attempt, variant, query):
    """Compare what DuckDB's answer leaves open: whether the query is refused, and the rows' order."""
    kind, other_kind = (type(outcome).__name__ for outcome in (attempt.outcome, variant.outcome))
    if kind != other_kind:
        return f"{kind}, but {other_kind} from {variant}"
    swaps = (attempt.job["query"] == query.swapped) != (variant.job["query"] == query.swapped)
    if isinstance(attempt.outcome, Refusal) or swaps:
        return ""
    fault = difference(attempt.outcome, variant.outcome, ordered=True)
    return fault and f"{fault}, as from {variant}"


@pytest.mark.parametrize("seed", QUERY_SEEDS)
def test_a_query_has_duckdbs_answer_whatever_its_form_and_files(project, monkeypatch, seed):
    draw = random.Random(seed)
    tables = Tables(draw)
    drawn = Queries(draw, tables)
    queries = [drawn.query() for _ in range(AT_ONCE)]
    databases = [tables.database(), tables.database("double")]
    jobs, numbers, refusable = {}, {}, []
    for number, query in enumerate(queries):
        for letter, text in zip("ab", drawn_forms(draw, query), strict=False):
            jobs[f"q{number}{letter}"] = {"kind": "sql", "query": text, "timezone": tables.zone}
            numbers[f"q{number}{letter}"] = number
        if query.refusal:
            refusable.append(f"q{number}a")
    attempts = attempts_through_a_history(project, monkeypatch, draw, tables, jobs, refusable)
    faults = []
    for number, query in enumerate(queries):
        answers = [duckdb_answer(database, query.for_duckdb) for database in databases]
        sound = []
        for attempt in (attempt for attempt in attempts if numbers[attempt.name] == number):
            fault = fault_against_duckdb(attempt.outcome, query, answers)
            if sound and not fault:
                fault = fault_against_variant(attempt, sound[0], query)
            if fault:
                faults.append((attempt, fault))
            else:
                sound.append(attempt)
    fail_if_any(faults, seed, tables)


def with_written_keys(answer, keys, table):
    if not isinstance(answer, Answer):
        return answer

    def cell(name, value):
        return table.written(value) if name in keys else value

    return Answer(answer.names, [tuple(map(cell, answer.names, row)) for row in answer.rows])


@pytest.mark.parametrize("seed", TALLY_SEEDS)
def test_a_tally_or_rows_job_equals_its_query_and_plain_python(project, monkeypatch, seed):
    draw = random.Random(seed)
    tables = Tables(draw)
    tallies = Tallies(draw, tables)
    jobs, cases = {}, {}
    for number in range(0, AT_ONCE, 2):  # a job and its twin are two draws
        twins = tallies.twins()
        jobs[f"t{number}"] = twins.job
        jobs[f"q{number}"] = {"kind": "sql", "query": twins.query, "timezone": tables.zone}
        cases[f"t{number}"] = twins.answer, twins.as_written
        cases[f"q{number}"] = twins.answer, []
    faults = []
    for attempt in attempts_through_a_history(project, monkeypatch, draw, tables, jobs):
        wanted, keys = cases[attempt.name]
        answers = (
            with_written_keys(answer, keys, tables.a) for answer in (attempt.outcome, wanted)
        )
        if fault := difference(*answers, ordered=True):
            faults.append((attempt, fault))
    fail_if_any(faults, seed, tables)
