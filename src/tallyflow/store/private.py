"""Gives each command a folder under .tallyflow/, so that commands never see each other's tables."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tallyflow.store.lock import BusyError, holding
from tallyflow.store.records import write_record
from tallyflow.store.workspace import STATE_NAMES, Workspace

COMMANDS = Path(".tallyflow", "commands")
KEPT_LOGS = 10  # of this many commands


class PrivateFolder:
    """Holds one command's copied input, results and logs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.input, self.results, self.logs = path / "input", path / "results", path / "logs"

    def keep_states_as(self, state_names: dict[str, str]) -> None:
        """Keep the state of the command's jobs apart from that of other jobs with their names.

        A job can then have a plain name for its messages, while each question keeps its partials.
        """
        write_record(self.results / STATE_NAMES, state_names)

    def keep_logs(self) -> None:
        """Keep the logs after the command ends, because a message may point at one."""
        (self.path / "keep").touch()

    def clear(self) -> None:
        kept = (self.path / "keep").exists()
        for folder in (self.input, self.results) if kept else (self.path,):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_folder(root: Path = Path()) -> Iterator[PrivateFolder]:
    """Yield a new folder for one command, and clear it afterwards."""
    Workspace(root.absolute()).prepare()
    commands = root / COMMANDS
    commands.mkdir(exist_ok=True)
    with ExitStack() as held:
        with holding(commands / "sweeps"):  # or a sweep could find the new folder not yet locked
            _sweep(commands)
            folder = PrivateFolder(commands / Path(tempfile.mkdtemp("", "c", commands)).name)
            held.enter_context(holding(folder.path / "claims"))
        held.callback(folder.clear)
        yield folder


def _sweep(commands: Path) -> None:
    """Clear the folders of dead commands, and drop all but the newest logs."""
    kept = []
    for path in commands.glob("c*"):
        with suppress(OSError, BusyError), holding(path / "claims", wait=False):
            PrivateFolder(path).clear()
            kept.append(((path / "keep").stat().st_mtime, path))
    for _, path in sorted(kept)[:-KEPT_LOGS]:
        shutil.rmtree(path, ignore_errors=True)
