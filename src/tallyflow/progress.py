"""Progress of the scans. Each notes it in a file, so that it also arrives from a cluster node."""

import shutil
import threading
import time
from contextlib import suppress

from tallyflow import state
from tallyflow.messages import CLEAR_LINE, terminal
from tallyflow.planning.plan import Plan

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

    def __init__(self, plan: Plan, shard: str) -> None:
        self.path, self.shard = plan.marker("progress", shard), plan.shards[shard]
        self.lock = threading.Lock()
        self.files = self.bytes = 0
        self.started = self.noted = time.monotonic()

    def advance(self, bytes_read: int = 0, files: int = 0) -> None:
        with self.lock:
            self.bytes += bytes_read
            self.files += files
            if time.monotonic() - self.noted > NOTE_EVERY or self.files == self.shard.files:
                self.noted = time.monotonic()
                state.write_json(self.path, [self.files, self.bytes, self.noted - self.started])


class ProgressDisplay(threading.Thread):
    """Sums the notes in the main process: a bar on a terminal, plain lines anywhere else."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(daemon=True)
        self.paths = [plan.marker("progress", shard).resolve() for shard in plan.shards]
        self.files = sum(shard.files for shard in plan.shards.values())
        self.bytes = sum(shard.bytes for shard in plan.shards.values())
        self.stopped = threading.Event()

    def stop(self) -> None:
        self.stopped.set()
        self.join()

    def run(self) -> None:
        stream = terminal()
        bar, started, shown = stream.isatty(), None, None
        while self.paths and not self.stopped.wait(NOTE_EVERY):
            notes = []
            with suppress(OSError):  # a network file system can lose a file as it is replaced
                notes = [note for path in self.paths if (note := state.read_json(path))]
            if not notes:
                continue
            now, files, done = time.monotonic(), sum(n[0] for n in notes), sum(n[1] for n in notes)
            started = started or now - max(note[2] for note in notes)
            finished = files == self.files
            long = max(note[2] for note in notes) > QUIET_START or len(notes) > FEW_SHARDS
            due = long and (bar or not shown or now - shown > PLAIN_LINE_EVERY)
            if shown if finished else due:
                line = describe(files, self.files, done, self.bytes, now - started, bar)
                stream.write(f"{CLEAR_LINE}{line}" if bar else f"{line}\n")
                stream.flush()
                shown = now
            if finished:
                break
        if bar and shown:
            stream.write(CLEAR_LINE)
            stream.flush()
