"""Cells stay text in what the commands print: for a spreadsheet, and on a terminal."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from project import BIN

DRIVING = "\x1b]0;x\x07\x9b2J\u202e\x08"
SCHEMA = {"fields": [{"name": "=k", "type": "string"}]}


def on_a_terminal(*arguments):
    """Return all that the command writes to a terminal, but for its own clearing of a line."""
    reader, writer = pty.openpty()
    with subprocess.Popen([BIN / "tallyflow", *arguments], stdout=writer, stderr=writer):
        os.close(writer)
        shown = b""
        with suppress(OSError):  # the terminal has closed
            while more := os.read(reader, 1 << 16):
                shown += more
    os.close(reader)
    return shown.decode().replace("\r\x1b[K", "").replace("\r\n", "\n")


def test_counts_output_is_table_csv(project):
    project.write("data/a.csv", '=k,v\n=1+1,-1\n@x,-1\n-5,-1\n+a,-1\n"\tb",2\n')
    printed = project.cli("count", "--by", "=k", "--sum", "v", "data/a.csv").stdout
    assert printed == "'=k,rows,v\n'+a,1,-1\n-5,1,-1\n'=1+1,1,-1\n'@x,1,-1\nb,1,2\n"


@pytest.mark.parametrize("command", [["profile"], ["validate", "--schema", "schema.json"]])
def test_the_other_commands_guard_formulas_too(project, command):
    project.write("data/a.csv", "=k\n=cmd\n")
    project.write("schema.json", json.dumps(SCHEMA))
    printed = project.cli(*command, "data/a.csv").stdout
    assert "'=k," in printed and not re.search(r"(^|,)\"?=", printed, re.MULTILINE)


@pytest.mark.parametrize(
    "command",
    [
        ["count", "--by", "k", "data"],
        ["count", "--sum", "k", "--max-rejects", "0", "data"],
        ["count", "--by", "nothing", "data"],
        ["profile", "data"],
        ["validate", "--schema", "schema.json", "data"],
        ["mapreduce", "--map", "cat >&2; exit 3", "--reduce", "cat", "out", "data"],
    ],
    ids=" ".join,
)
def test_no_cell_drives_the_terminal(project, command):
    project.write("data/a.csv", f"k,v\na{DRIVING},1\n" + "1,1\n" * 50)
    project.write("schema.json", json.dumps({"fields": [{"name": "k", "type": "integer"}]}))
    if "nothing" in command:
        project.write("data/a.csv", f"k{DRIVING},v\n" + "a,1\n" * 50)
    shown = on_a_terminal(*command)
    assert "\\u202e" in shown and not set("\x1b\x07\x9b\u202e\x08") & set(shown), shown
