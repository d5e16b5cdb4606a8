"""Shows the progress of downloads and scans, which report it in files so that any node can."""

import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

from tallyflow.console import CLEAR_LINE
from tallyflow.store.records import read_record, write_record
from tallyflow.store.workspace import Workspace

NOTE_EVERY = 0.5
QUIET_START = 2.0
FEW_SHARDS = 5
PLAIN_LINE_EVERY = 10.0
VERBS = ("fetch", "scan")


class Progress(NamedTuple):
    """Says how far one activity has come, over all its shards."""

    files: int
    all_files: int
    done: int  # bytes
    total: int
    longest: float  # the seconds that any one shard has taken
    shards: int

    @property
    def is_finished(self) -> bool:
        return self.files == self.all_files


def read_progress(folder: Path) -> Progress | None:
    """Return the sum of the notes in `folder`, once any of them reports some work."""
    notes = []
    with suppress(OSError):  # a network file system can lose a file as it is replaced
        notes = [note for path in folder.glob("[!.]*") if (note := read_record(path))]
    if not any(note[2] for note in notes):
        return None
    files, done, _, all_files, total = map(sum, zip(*notes, strict=True))
    return Progress(files, all_files, done, total, max(note[2] for note in notes), len(notes))


def describe(verb: str, progress: Progress, elapsed: float, bar: bool) -> str:
    """Return one line of progress, with a bar if `bar` is set."""
    from tqdm import tqdm

    files, all_files, done, total, *_ = progress
    figures = f"{files:,}/{all_files:,} files, {{n_fmt}}B/{{total_fmt}}B, {{rate_fmt}}, {{remaining}} left"
    layout = verb + " {percentage:3.0f}% " + ("|{bar}| " if bar else "") + figures
    width = shutil.get_terminal_size().columns - 1 if bar else None
    return tqdm.format_meter(
        min(done, total), total, elapsed, width, unit="B", unit_scale=True, bar_format=layout
    )


class ProgressNotes:
    """Counts what one scan has read, from any of its threads, and writes that to a file."""

    def __init__(
        self, workspace: Workspace, shard: str, files: int, size: int, verb: str = "scan"
    ) -> None:
        self.path, self.totals = workspace.live / "progress" / verb / shard, (files, size)
        self.lock = threading.Lock()
        self.files = self.bytes = 0
        self.started = self.noted = time.monotonic()
        write_record(self.path, [0, 0, 0, *self.totals])

    def advance(self, bytes_read: int = 0, files: int = 0) -> None:
        with self.lock:
            self.bytes += bytes_read
            self.files += files
            if time.monotonic() - self.noted > NOTE_EVERY or self.files == self.totals[0]:
                self.noted = time.monotonic()
                elapsed = self.noted - self.started
                write_record(self.path, [self.files, self.bytes, elapsed, *self.totals])


class ProgressDisplay(threading.Thread):
    """Shows progress from the main process: a bar on a terminal, and plain lines elsewhere."""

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
        if not self.stream:
            return
        lines = [ProgressLine(verb, self.folder / verb, self.stream) for verb in VERBS]
        while not self.stopped.wait(NOTE_EVERY):
            for line in lines:
                line.update()
        if self.stream.isatty() and any(line.shown for line in lines):
            self.stream.write(CLEAR_LINE)
            self.stream.flush()


@dataclass
class ProgressLine:
    """Shows the summed progress of one activity: fetching or scanning."""

    verb: str
    folder: Path
    stream: TextIO
    started: float | None = None
    shown: float | None = None

    def update(self) -> None:
        if not (progress := read_progress(self.folder)):
            return
        now, bar, finished = time.monotonic(), self.stream.isatty(), progress.is_finished
        self.started = self.started or now - progress.longest
        long = progress.longest > QUIET_START or progress.shards > FEW_SHARDS
        due = long and (bar or not self.shown or now - self.shown > PLAIN_LINE_EVERY)
        if self.shown if finished else due:
            line = describe(self.verb, progress, now - self.started, bar)
            self.stream.write(f"{CLEAR_LINE}{'' if finished else line}" if bar else f"{line}\n")
            self.stream.flush()
            self.shown = None if finished else now
