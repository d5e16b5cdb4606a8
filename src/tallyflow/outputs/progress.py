"""Progress of the scans. Each notes it in a file, so that it also arrives from a cluster node."""

import shutil
import threading
import time
from contextlib import suppress
from typing import TextIO

from tallyflow.console import CLEAR_LINE
from tallyflow.store.files import read_json, write_json
from tallyflow.store.workspace import Workspace

NOTE_EVERY = 0.5
QUIET_START = 2.0
FEW_SHARDS = 5
PLAIN_LINE_EVERY = 10.0


def describe(files: int, all_files: int, done: int, total: int, elapsed: float, bar: bool) -> str:
    from tqdm import tqdm

    figures = f"{files:,}/{all_files:,} files, {{n_fmt}}B/{{total_fmt}}B, {{rate_fmt}}, {{remaining}} left"
    layout = "scan {percentage:3.0f}% " + ("|{bar}| " if bar else "") + figures
    width = shutil.get_terminal_size().columns - 1 if bar else None
    return tqdm.format_meter(
        min(done, total), total, elapsed, width, unit="B", unit_scale=True, bar_format=layout
    )


class ProgressNotes:
    """One scan's count of what it has read, from any of its threads."""

    def __init__(self, workspace: Workspace, shard: str, files: int, size: int) -> None:
        self.path, self.totals = workspace.live / "progress" / shard, (files, size)
        self.lock = threading.Lock()
        self.files = self.bytes = 0
        self.started = self.noted = time.monotonic()
        write_json(self.path, [0, 0, 0, *self.totals])

    def advance(self, bytes_read: int = 0, files: int = 0) -> None:
        with self.lock:
            self.bytes += bytes_read
            self.files += files
            if time.monotonic() - self.noted > NOTE_EVERY or self.files == self.totals[0]:
                self.noted = time.monotonic()
                elapsed = self.noted - self.started
                write_json(self.path, [self.files, self.bytes, elapsed, *self.totals])


class ProgressDisplay(threading.Thread):
    """Sums the notes in the main process: a bar on a terminal, plain lines anywhere else."""

    def __init__(self, workspace: Workspace, stream: TextIO | None) -> None:
        super().__init__(daemon=True)
        self.folder, self.stream = workspace.live / "progress", stream
        self.stopped = threading.Event()

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self.join()

    def run(self) -> None:
        if not (stream := self.stream):
            return
        bar, started, shown = stream.isatty(), None, None
        while not self.stopped.wait(NOTE_EVERY):
            notes = []
            with suppress(OSError):  # a network file system can lose a file as it is replaced
                notes = [note for path in self.folder.glob("[!.]*") if (note := read_json(path))]
            if not any(note[2] for note in notes):
                continue
            files, done, _, all_files, total = map(sum, zip(*notes, strict=True))
            now, longest = time.monotonic(), max(note[2] for note in notes)
            started = started or now - longest
            finished = files == all_files
            long = longest > QUIET_START or len(notes) > FEW_SHARDS
            due = long and (bar or not shown or now - shown > PLAIN_LINE_EVERY)
            if shown if finished else due:
                line = describe(files, all_files, done, total, now - started, bar)
                stream.write(f"{CLEAR_LINE}{'' if finished else line}" if bar else f"{line}\n")
                stream.flush()
                shown = None if finished else now
        if bar and shown:
            stream.write(CLEAR_LINE)
            stream.flush()
