import os
import socket

import pytest

from tallyflow.system import allocation, janitor, scratch


def test_a_sweep_takes_only_this_hosts_dead_folders(project):
    def folder(name, host=None):
        path = project.scratch / name
        path.mkdir()
        (path / "data").touch()
        if host:
            (path / janitor.MARKER).write_text(host)
        return path

    here = socket.gethostname()
    kept = [
        folder(f"{janitor.prefix()}unmarked"),
        folder(f"{janitor.prefix()}afar", "other"),
        folder("mine", here),
    ]
    (project.scratch / f"{janitor.prefix()}link").symlink_to(kept[-1])
    with scratch.private_folder(None, project.path) as live:
        dead = folder(f"{janitor.prefix()}dead", here)
        with scratch.private_folder("$TMPDIR", project.path):
            assert live.exists() and not dead.exists()
    assert not live.exists() and all((path / "data").exists() for path in kept)


@pytest.mark.parametrize(
    ("variables", "cores"),
    [
        ({}, None),
        ({"CPUS_PER_TASK": "3", "NTASKS": "8"}, 3),
        ({"NTASKS": "5"}, 5),
        ({"NTASKS": "7", "TASKS_PER_NODE": "3(x2),1", "NODEID": "1"}, 3),
        ({"NTASKS": "7", "TASKS_PER_NODE": "3(x2),1", "NODEID": "2"}, 1),
    ],
)
def test_granted_cores(monkeypatch, variables, cores):
    monkeypatch.setattr(
        os, "environ", {f"SLURM_{name}": value for name, value in variables.items()}
    )
    assert allocation.granted_cores() == cores
