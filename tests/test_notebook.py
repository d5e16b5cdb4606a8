"""What Jupyter shows. docs/notebook.ipynb runs in a real kernel."""

import base64
import os
import re
import tempfile
from xml.etree import ElementTree

import nbformat
import pytest
from nbclient import NotebookClient
from project import BIN, ROOT

import tallyflow

pytestmark = pytest.mark.slow

NOTEBOOK = ROOT / "docs" / "notebook.ipynb"
SLOW = """
(folder / "slow").mkdir()
for number in range(4):
    (folder / "slow" / str(number)).write_text("x\\n")
job = {"kind": "mapreduce", "dataset": "slow", "map": "sleep 0.7; cat"}
slow = {"datasets": {"slow": {"files": "slow", "format": "lines"}}, "jobs": {"j": job}}
tallyflow.run(slow, directory=folder, cores=1);
"""
FURTHER_CELLS = {
    "slow": SLOW,
    "quick": "tallyflow.run(slow, directory=folder);",
    "fault": 'tallyflow.sql("from nothing", directory=folder)',
}


class Client(NotebookClient):
    """Keeps the updates of an output, of which a notebook holds only the last."""

    updates: list

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] == "update_display_data" and cell.id == "slow":
            self.updates.append(msg["content"]["data"]["text/html"])
        return super().process_message(msg, cell, cell_index)


def shown(cell, kind):
    return "".join(each.get("data", {}).get(kind, "") for each in cell.outputs)


def parsed(html):
    return ElementTree.fromstring(re.sub(r"(<img [^>]*)>", r"\1/>", html))


def test_the_notebook_runs_and_shows_results_progress_and_errors(project, monkeypatch):
    notebook = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for name, source in FURTHER_CELLS.items():
        tags = ["raises-exception"] if name == "fault" else []
        notebook.cells.append(nbformat.v4.new_code_cell(source, id=name, metadata={"tags": tags}))
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(project.path / name))
    client = Client(notebook, timeout=300)
    client.updates, client.km = [], client.create_kernel_manager()
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # a socket's path must be short
        client.km.transport, client.km.ip = "ipc", f"{sockets}/kernel"
        client.execute()
    cells = {cell.id: cell for cell in notebook.cells}

    results = shown(cells["run"], "text/html")
    assert "<strong>daily</strong>: the first 10 of 56 rows" in results
    assert "<td>1</td><td>01234</td><td>28</td><td>23.75</td>" in results
    (plot,) = re.findall('src="data:image/png;base64,(.*?)"', results)
    assert base64.b64decode(plot).startswith(b"\x89PNG")
    assert re.search(r"80331 +28 +70.75 +106.125", shown(cells["pandas"], "text/plain"))
    assert shown(cells["plot"], "image/png")
    assert shown(cells["exact"], "text/plain") == "Decimal('12978.00')"
    assert "<td>01234</td><td>2835.00</td>" in shown(cells["sql"], "text/html")
    assert shown(cells["rerun"], "text/plain") == "(1, 4)"
    assert "<li>Check failed: 1 difference.</li>" in shown(cells["check"], "text/html")

    assert any(re.search(r"<progress value.*Reading slow.*/4 files", e) for e in client.updates)
    assert len(cells["slow"].outputs) == 1 and not shown(cells["slow"], "text/html")
    assert not cells["quick"].outputs
    (line,) = cells["fault"].outputs[-1].traceback
    assert line.startswith("TallyError: query: unknown dataset")


def test_a_long_run_in_a_script_prints_nothing(project, monkeypatch, capfd):
    for module in ("progress", "notebook_progress"):
        monkeypatch.setattr(f"tallyflow.outputs.{module}.QUIET_START", 0)
    project.write("data/a", "x\n")
    project.configure({"format": "lines"}, {"kind": "mapreduce", "map": "sleep 0.6"})
    tallyflow.run("config.yaml")
    assert capfd.readouterr() == ("", "")


def test_users_text_stays_text(project):
    markup = '<b onclick="x">$1 & $2</b>'
    quoted = markup.replace('"', '""')
    project.write("data/a.csv", f'<i>,v\n"{quoted}",NA\na\u202eb,1\n')
    job = {"by": "<i>", "sum": "<u>", "title": markup, "plot": True}
    result = project.run({"aliases": {"<u>": "v"}}, job).results["j"]
    page = parsed(result._repr_html_())
    assert not {each.tag for each in page.iter()} & {"b", "i", "u"}
    assert page.findtext("p/strong") == markup and page.find("img").get("alt").endswith(markup)
    assert [row[0].text for row in page.iter("tr")] == ["<i>", markup, "a\\u202eb"]
    assert page.findtext("ul/li").startswith("In <u>, 1 cell")
    assert "mathjax_ignore" in page.get("class")


def test_a_result_keeps_its_own_plot(project):
    project.write("data/a.csv", "k\na\n")
    first = project.run({}, {"by": "k", "plot": True}).results["j"]
    png = project.result("plot.png").read_bytes()
    assert "<img" not in project.run({}, {"by": "k"}).results["j"]._repr_html_()
    assert base64.b64encode(png).decode() in first._repr_html_()


def test_a_wide_table_is_cut_and_an_empty_one_has_its_header(project):
    columns = ", ".join(f"{number} as c{number}" for number in range(40))
    page = parsed(tallyflow.sql(f"select {columns} from range(1234)")._repr_html_())
    assert page.find("p/strong").tail.endswith("10 of 1,234 rows, and the first 30 of 40 columns")
    assert [len(row) for row in page.iter("tr")] == [30] * 11
    page = parsed(tallyflow.sql("select 1 as n where false")._repr_html_())
    assert [[cell.text for cell in row] for row in page.iter("tr")] == [["n"]]
