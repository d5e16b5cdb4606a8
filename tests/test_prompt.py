"""The prompt of `tallyflow sql`, driven through a real terminal."""

import os
import stat

import pexpect
import pytest
from project import BIN, wait_for

pytestmark = pytest.mark.workflow
READY = r"tallyflow>"
ENDLESS = "select count(*) from range(100000000000000) where hash(range) = 1;"


@pytest.fixture
def start(project):
    project.write("data/sales.csv", "region,Net Amount\nnorth,1.50\nnorth,2\n")
    terminals = []

    def started(*options):
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        terminal = pexpect.spawn(
            str(BIN / "tallyflow"),
            ["sql", *options],
            env=environment,
            encoding="utf-8",
            timeout=120,
        )
        terminals.append(terminal)
        terminal.expect(READY)
        return terminal

    yield started
    for terminal in terminals:
        terminal.close(force=True)


def answered(terminal, keys, wanted):
    terminal.send(keys)
    terminal.expect(wanted)
    assert "Traceback" not in terminal.before
    terminal.expect(READY)


def leave(terminal):
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_queries_completion_and_history(project, start):
    terminal = start()
    terminal.send("from 'da\t")
    terminal.expect("ta/")
    terminal.send("s\t")
    terminal.expect("ales.csv'")
    terminal.send("\rselect sum(ne\t")
    terminal.expect('t Amount"')
    answered(terminal, ") as total;\r", r"total\s+3\.50")
    answered(terminal, "select nothing from 'data';\r", "Error: .*nothing")
    project.write("data/more.csv", "region,Net Amount\na,1\nb,2\nTotal,3\n")
    answered(terminal, "from 'data';\r", r"`read\('data', skip_footer=1\)`")
    answered(terminal, "select 6 * 7 as n, ';\r' as text;\r", r"42  ;\\n")
    leave(terminal)
    assert stat.S_IMODE((project.path / ".tallyflow").stat().st_mode) == 0o700
    terminal = start()
    terminal.send("\x1b[A")
    terminal.expect("text")
    answered(terminal, "\r", "42")
    terminal.send(".quit\r")
    terminal.expect(pexpect.EOF)
    assert not list(project.scratch.iterdir())
    wait_for(lambda: not project.processes())


def test_ctrl_c_stops_only_the_query_and_the_lock_is_held_only_meanwhile(project, start):
    terminal = start()
    terminal.send("half a quer\x03")
    answered(terminal, "select 40 + 2;\r", "42")
    assert project.cli("count", "data").stdout == "rows\n2\n"
    terminal.send(f"{ENDLESS}\r")
    wait_for(lambda: list(project.path.glob(".tallyflow/jobs/*/merged/table.csv")))
    answered(terminal, "\x03", "Stopped")
    assert project.cli("count", "data").stdout == "rows\n2\n"
    answered(terminal, "select count(*) + 50 from 'data';\r", "52")
    leave(terminal)


def test_a_long_scan_shows_its_progress(project, start):
    for number in range(2_000):
        project.write(f"many/{number}.csv", f"name\nname {number}\n")
    terminal = start()
    slow = "levenshtein(repeat(name, 500), repeat('x', 4000)) = 1"
    terminal.send(f"select count(*) from 'many' where {slow};\r")
    terminal.expect(r"scan +\d+% .*/2,000 files")
    answered(terminal, "\x03", "Stopped")
    leave(terminal)


def test_without_a_terminal_the_query_is_standard_input(project):
    for number in (1, 2):
        assert (
            project.cli("sql", input=f"select {number} as n;".encode()).stdout == f"n\n{number}\n"
        )
