"""The compiled loops' cache, and the checks on which the fuzzers rest."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import test_fuzz_json
import test_fuzz_keys
import test_fuzz_layouts
import test_fuzz_numbers
import test_fuzz_reader
import test_fuzz_sheets
import test_fuzz_tables
import test_fuzz_types

import tallyflow
from tallyflow.formats.csv.labels import label_table
from tallyflow.formats.csv.suspects import suspect_table
from tallyflow.kernels import compiled
from tallyflow.kernels.build import KERNELS
from tallyflow.kernels.target import build_key
from tallyflow.store.installation import cache_folders

COUNT = """
import sys
from tallyflow.console import Console
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text

for _ in range(2):
    loops.load(console=Console(sys.stdout))
print(Text.of(["a,b,c"]).count(ord(","))[0])
"""
PAST_THE_END = """
import numpy as np, pytest
from tallyflow.kernels.compiled import loops

def numbers(*values):
    return np.array(values, np.uint32)

def load(size):
    loops.count_lines(np.zeros(size, np.uint8), numbers(1), 0, numbers(0))

def store(size):
    spans, none = (np.zeros(16, np.uint8), numbers(0), numbers(1)), np.zeros(0, np.int64)
    loops.pack_entries(*spans, none, 0, numbers(0), np.zeros(size, np.uint8), numbers(0), numbers(0))

for access, size in (load, 64), (store, 17):
    access(size)
    pytest.raises(IndexError, access, size - 1)
"""


def python(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=inherited | variables, **pipes)


def said(process):
    text = process.communicate()[0]
    assert process.returncode == 0, text
    return text


def test_bounds_checks_catch_a_raw_load_or_store_one_byte_too_far():
    assert said(python(PAST_THE_END, NUMBA_BOUNDSCHECK="1")) == ""


def test_numba_can_be_imported_after_the_loops_are_loaded():
    late = "from tallyflow.kernels.compiled import loops; loops.load(); import numba.core.registry"
    assert said(python(f"{late}; numba.njit(lambda: 1)(); loops.trim")) == ""


def test_the_fuzzers_call_every_kernel(project, tiny_limits, monkeypatch):
    for name in set(KERNELS) & set(vars(compiled.loops)):  # it keeps each once it is called
        monkeypatch.delattr(compiled.loops, name)
    for table in (suspect_table, label_table):
        table.cache_clear()  # or an earlier test would spare the call of its kernel
    test_fuzz_numbers.one_round(random.Random(0), project)
    for seed in range(40):
        test_fuzz_json.one_round(random.Random(seed))
        test_fuzz_layouts.one_round(random.Random(seed))
        test_fuzz_reader.one_round(random.Random(seed))
        test_fuzz_sheets.one_round(random.Random(seed))
        test_fuzz_tables.one_round(random.Random(seed))
        test_fuzz_types.one_round(random.Random(seed))
        test_fuzz_keys.one_round(random.Random(seed), project)
    assert sorted(set(KERNELS) - set(vars(compiled.loops))) == []


@pytest.mark.workflow
def test_unlike_nodes_share_the_home_cache_of_a_read_only_install(tmp_path, monkeypatch):
    """One story, since each compilation takes long."""
    compiled.loops.load()
    name = f"kernels-{build_key()}.json"
    ours = next(p for f in cache_folders() if (p := f / name).exists()).read_bytes()
    package, cache = tmp_path / "site/tallyflow", tmp_path / "home/tallyflow"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(tallyflow.__file__).parent, package, ignore=ignored)
    (package / "__pycache__").touch()  # unlike a mode, this stops root too
    here = {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(cache.parent)}
    elsewhere = here | {"NUMBA_CPU_NAME": "generic"}
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    theirs = cache / f"kernels-{build_key()}.json"
    cache.mkdir(parents=True)
    (cache / name).write_bytes(ours)
    theirs.write_bytes(ours[: len(ours) // 2])

    together = list(map(said, [python(COUNT, **elsewhere) for _ in range(2)]))
    assert all(text.count("Compiling") == 1 and text.endswith("\n2\n") for text in together)
    assert [said(python(COUNT, **node)) for node in (elsewhere, here)] == ["2\n", "2\n"]
    assert set(cache.glob("*kernels*")) == {cache / name, theirs}
    assert (cache / name).read_bytes() == ours != theirs.read_bytes()
