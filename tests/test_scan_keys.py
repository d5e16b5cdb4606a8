"""A scan's key covers the code and the libraries that the scan runs, and little else."""

import os
import shutil
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.about import PACKAGE
from tallyflow.plan import scan, versions
from tallyflow.scan.file_scan import FileScan
from tallyflow.store.import_graph import parse_module
from tallyflow.system.source_code import source_files

MODULE = '''"""A module."""
import json, yaml
from typing import TYPE_CHECKING
from tallyflow.store import cache
from tallyflow.store.files import digest
if TYPE_CHECKING:
    import numpy, tallyflow.api
class Box:
    """A class."""
    size = 1
    """An attribute."""
    def open(self):
        """A method."""
        try:
            return "lid"  # a comment
        except OSError:
            import tallyflow.errors
'''
CSV = "k,v,time\na,1.5,2024-01-02 03:04\nb,2,2024-01-03 03:04\n"
LOG = '1.2.3.4 - - [02/Jan/2024:03:04:05 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl"\n'
SCHEMA = {"fields": [{"name": "v", "type": "number"}], "fieldsMatch": "subset", "primaryKey": "v"}
SUMS = {"by": ["k"], "sum": ["v"]}
SCANS = {
    "tally": ("a.csv.gz", CSV, {"derive": {"w": "v * 2"}, "time": "time"}, SUMS | {"where": "w > 1", "every": "day"}),
    "sql": ("a.csv", CSV, {}, {"kind": "sql", "query": "select upper(k), avg(v / 2) from d group by 1"}),
    "window": ("a.csv", CSV, {}, {"kind": "sql", "query": "select k, lag(v) over (order by k) from d"}),
    "rows": ("a.csv", CSV, {}, {"kind": "rows", "where": {"k": "a"}}),
    "validate": ("a.csv", CSV, {}, {"kind": "validate", "schema": SCHEMA}),
    "profile": ("a.csv", CSV, {}, {"kind": "profile"}),
    "mapreduce": ("a.txt", CSV, {"format": "lines"}, {"kind": "mapreduce", "map": "cat", "reduce": "cat"}),
    "jsonl": ("a.jsonl", '{"k": "a", "v": 1}\n', {"format": "jsonl"}, SUMS),
    "json": ("a.json", '[{"k": "a", "v": 1}]', {"format": "json"}, SUMS),
    "parquet": ("a.parquet", None, {"format": "parquet"}, SUMS),
    "access_log": ("a.log", LOG, {"format": "access_log"}, {"by": ["status"]}),
    "wikistats": ("part-0", "20081104 110000 en A 1 2\n", {"format": "wikistats"}, {"by": ["title"]}),
}  # fmt: skip
PRINT_KEY = """
from tallyflow.config.formats import FORMATS
from tallyflow.plan.versions import scanning_code
print(scanning_code(FORMATS["csv"], "tallyflow.jobs.profile.partial", "tallyflow.jobs.profile"))
"""


def parsed(source):
    return parse_module(source.encode(), {"yaml": ["PyYAML"], "numpy": ["numpy"]})


def test_a_module_has_the_imports_that_can_run():
    _, imports, libraries = parsed(MODULE)
    assert imports == ["tallyflow.errors", "tallyflow.store.cache", "tallyflow.store.files"]
    assert libraries == ["PyYAML"]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"""A module."""', "", True),
        ("A class.", "Another.", True),
        ('"""An attribute."""', "", True),
        ("A method.", "Two\n\nparagraphs.", True),
        ('"lid"  # a comment', "(\n'lid'\n)", True),
        ('"lid"', '"top"', False),
        ("size = 1", "size = 1.0", False),
    ],
)
def test_only_code_changes_the_hash_of_a_module(old, new, is_same):
    assert old in MODULE
    assert (parsed(MODULE.replace(old, new)).code == parsed(MODULE).code) == is_same


@pytest.mark.parametrize("name", SCANS)
def test_the_key_covers_every_module_that_the_scan_runs(project, monkeypatch, name):
    file, content, dataset, job = SCANS[name]
    path = project.write(f"data/{file}", content or "")
    if content is None:
        pq.write_table(pa.table({"k": ["a"], "v": [1.5]}), path)
    covered, ran, run = set(), set(), FileScan.run

    def noting_modules(*arguments):
        covered.update(versions.scanning_modules(*arguments))
        return versions.scanning_code(*arguments)

    def note_call(frame, event, _):
        if frame.f_code.co_name != "<module>":
            ran.add(frame.f_globals.get("__name__"))

    def traced(self):
        sys.setprofile(note_call)
        try:
            return run(self)
        finally:
            sys.setprofile(None)

    project.run(dataset, job)  # so that nothing is being imported while it is traced
    shutil.rmtree(project.path / ".tallyflow")
    monkeypatch.setattr(scan, "scanning_code", noting_modules)
    monkeypatch.setattr(FileScan, "run", traced)
    project.run()
    ours = ran & source_files().keys()
    assert len(ours) > 10 and ours <= covered, ours - covered


@pytest.fixture
def upgrade(monkeypatch):
    """A function that gives a library another version."""

    def forget():
        for function in (versions.scanning_code, versions.workbook_code, versions.all_code):
            function.cache_clear()

    def patch(library):
        known = versions._version
        monkeypatch.setattr(
            versions, "_version", lambda name: known(name) + "+" * (name == library)
        )
        forget()

    yield patch
    forget()


@pytest.mark.parametrize("sheets", [{}, {"sheet": ["One", "Two"]}])
def test_a_library_rereads_only_the_files_that_need_it(project, upgrade, sheets):
    project.write("data/a.csv", "k,v\na,1\n")
    book = openpyxl.Workbook()
    book.remove(book.active)
    names = sheets.get("sheet", ["One"])
    for number, sheet in enumerate(map(book.create_sheet, names)):
        sheet.append(["k", "v"])
        sheet.append(["b", number + 2])
    book.save(project.path / "data/b.xlsx")
    table = project.run(sheets, SUMS).rows()
    for library, files in [
        ("pydantic", 0),
        ("python-calamine", len(names)),
        ("numpy", len(names) + 1),
    ]:
        upgrade(library)
        assert (project.run().scanned, project.rows()) == (files, table), library


@pytest.mark.slow
def test_an_installation_notices_edits_to_what_a_scan_imports(tmp_path):
    package = tmp_path / "tallyflow"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))

    def key_after(edits):
        for name, code in edits.items():
            (package / name).write_text((package / name).read_text() + code)
        variables = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PRINT_KEY], env=variables)

    (package / "new.py").write_text("LIMIT = 1\n")
    first = key_after({"scan/file_scan.py": "def later():\n    import tallyflow.new\n"})
    harmless = {
        "new.py": '"""Words."""  # and more\n',
        "about.py": '__version__ = "9.0.0"\n',
        "jobs/profile/merge.py": "LIMIT = 1\n",
        "formats/parquet.py": "LIMIT = 1\n",
    }
    assert key_after(harmless) == first
    assert key_after({"new.py": "LIMIT = 2\n"}) != first
