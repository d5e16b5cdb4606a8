import json
import os
import re
import subprocess

import pytest

ATTACK = "<img src=x onerror=document.title='hacked'><script>document.write('hacked')</script>"
# Runs in a page of its own, since the report allows no script.
PROBE = """<iframe src="results/report.html" width="{width}" height="900"></iframe><script>
onload = () => {{
  const page = frames[0].document;
  document.body.textContent = JSON.stringify([
    page.title, page.documentElement.scrollWidth <= {width}, page.scripts.length,
    [...page.images].map(image => image.naturalWidth > 0),
    [...page.querySelectorAll("section[id]")].map(section => section.id),
    [...page.querySelectorAll("td")].some(cell => cell.textContent.startsWith("<img src=x")),
    page.querySelector("#verdict").getBoundingClientRect().bottom <= 900,
  ]);
}};
</script>"""


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_in_a_browser(project, chromium, tmp_path, width):
    project.write("data/<b>.csv", f"k,v\n{ATTACK},1\n{ATTACK}\n")
    jobs = {
        "fine": {"by": ["k"], "plot": {}, "title": ATTACK, "description": ATTACK},
        "wrong": {"by": ["k"], "expect": {ATTACK: 5}},
        "look": {"kind": "profile"},
    }
    project.fails({"max_rejects": 1}, jobs=jobs)
    page = (project.path / "results/report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#|fine/|wrong/|look/)', page)
    assert all(
        text in page
        for text in ("Check failed", "1 fields, expected 2", "Input digest", "CPU seconds")
    )
    probe = project.write("probe.html", PROBE.format(width=width))
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]  # fmt: skip
    flags += [f"--user-data-dir={tmp_path / 'browser'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # Chromium's own socket needs a short path.
    environment = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    seen = subprocess.run(
        [chromium, *flags, "--dump-dom", probe.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment,
    ).stdout
    assert (
        '["tallyflow report",true,0,[true],["job-wrong","job-fine","job-look"],true,true]' in seen
    )


def test_a_users_own_report_is_never_overwritten(project):
    project.write("data/a.csv", "k\na\n")
    project.write("results/report.html", "mine")
    assert "results/report.html exists" in project.fails({}, {})


def test_what_a_command_wrote_to_standard_error_is_among_the_warnings(project):
    project.write("data/a.csv", "k\na\n")
    summary = project.run({}, {}).summary() | {"command_notes": ["map said <this>"]}
    project.write("results/j/summary.json", json.dumps(summary))
    project.result("../report.html").unlink()
    assert "map said &lt;this&gt;" in project.run().text("../report.html")


def verdict(project):
    return re.search(
        r'id="verdict".*?<strong>(.*?)</strong>(.*?)</div>',
        (project.path / "results/report.html").read_text(),
    ).groups()


def test_one_verdict_over_this_configs_jobs(project):
    project.write("data/a.csv", "k\n" + "".join(f"k{n:02}\n" for n in range(60)))
    expect = {f"k{n:02}": "1" for n in range(59)} | {"k59": "7"}
    project.fails({}, jobs={"old": {"by": ["k"], "expect": expect, "title": "Old totals"}})
    assert verdict(project) == ("Failed", "1 of 1 check failed.")
    assert re.search(
        r'</thead>\s*<tr class="bad"><td>k59</td>',
        (project.path / "results/report.html").read_text(),
    )

    jobs = {"j": {"by": ["k"], "top": 40}, "a": {"expect": {"rows": "60"}}}
    project.run({}, jobs=jobs, title="March delivery")
    page = (project.path / "results/report.html").read_text()
    assert verdict(project) == ("Passed", "The check passed.") and "<h1>March delivery</h1>" in page
    assert re.findall(r'id="(job-\w+|others)"', page) == ["job-j", "job-a"]
    assert page[: page.index('id="job-a"')].count("<td>k") == 40
    links = re.findall(r'href="([^#].*?)"', page)
    assert "j/table.csv" in links and all(
        (project.path / "results" / link).exists() for link in links
    )

    project.run({}, jobs=jobs | {"j": jobs["j"] | {"title": "Keys", "description": "All of them"}})
    assert (
        "All of them" in (project.path / "results/report.html").read_text() and not project.scanned
    )
    project.fails({}, jobs={"new": {"by": ["nothing"]}})
    assert verdict(project)[0] == "Not finished"
