"""Manages results/<job>/: whether it is ours, and how its files are published and removed."""

import os
import re
import shutil
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.store.files import read_json, write_json, write_whole
from tallyflow.store.records import read_record, write_record
from tallyflow.system.fingerprints import file_crc

MARKER = ".made-by-tallyflow"
SUMMARY = "summary.json"
TABLE_FILES = ["table.parquet", "table.csv", "rejects.csv", "files.csv", SUMMARY]
BREAKDOWN = "breakdown.csv"  # of a check that has failed
CHECK_FILES = ["check.csv", BREAKDOWN]
ARRIVING = ".tallyflow-arriving"


@dataclass(frozen=True)
class ResultFolder:
    """Manages one job's result folder, and touches only the files that tallyflow made there."""

    path: Path
    state: Path  # holds the stamps: the digest that each product was last made from
    shown: str

    # Ownership.

    def is_ours(self) -> bool:
        return (self.path / MARKER).is_file()

    def made_files(self) -> list[str]:
        """Return the marker's list of the files that tallyflow has put, or will put, here."""
        names = (self.path / MARKER).read_text().split() if self.is_ours() else []
        return [name for name in names if re.fullmatch(r"[a-z]+\.[a-z]+|out/\d+", name)]

    def require_free(self, names: Collection[str]) -> None:
        """Raise if writing `names` here would replace anything of the user's."""
        if self.is_ours():
            for name in set(names) - set(self.made_files()):
                if os.path.lexists(self.path / name):
                    raise TallyError(
                        f"{self.shown}/{name} exists, and tallyflow did not make it. Move it."
                    )
        elif os.path.lexists(self.path) and (not self.path.is_dir() or os.listdir(self.path)):
            raise TallyError(
                f"{self.shown} exists, and tallyflow did not make it. "
                f"Move it, or rename the job {self.path.name}."
            )

    def claim(self, names: Collection[str]) -> None:
        """List `names` in the marker as ours, or raise if a user's file is in the way."""
        self.require_free(names)
        known = self.made_files()
        if not set(names) <= set(known):
            self._write_marker({*known, *names})

    def _write_marker(self, names: Collection[str]) -> None:
        write_whole(self.path / MARKER, "\n".join(sorted(names)), "\n")

    # Its summary and stamps.

    def summary(self) -> dict[str, Any]:
        summary = read_json(self.path / SUMMARY) if self.is_ours() else None
        return summary if isinstance(summary, dict) else {}

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_json(self.path / SUMMARY, summary, indent=2)

    def mark_stale(self) -> None:
        summary = self.summary()
        if summary and not summary["stale"]:
            self.write_summary(summary | {"stale": True})

    def reset_future_times(self) -> None:
        """Reset file times that lie in the future, since Snakemake takes those as current."""
        for name in self.made_files():
            with suppress(OSError):
                if (self.path / name).stat().st_mtime > time.time():
                    os.utime(self.path / name, (time.time() - 2,) * 2)

    def stamp(self, product: str) -> str | None:
        """Return the digest that `product` was last made from, if any."""
        stamp: str | None = read_record(self.state / f"{product}.stamp")
        return stamp

    def set_stamp(self, product: str, digest: str | None) -> None:
        write_record(self.state / f"{product}.stamp", digest)

    def published_at(self) -> float:
        stamp = self.state / "table.stamp"
        return stamp.stat().st_mtime if stamp.exists() else 0.0

    def contents(self) -> dict[str, list[int]]:
        """Return the size, CRC and last seen ctime of each file as it was published."""
        return read_record(self.state / "contents.json") or {}

    def is_intact(self, remember: bool = False) -> bool:
        """Return whether the files are as they were published. Only touched ones are read."""
        contents = self.contents()
        for name, (size, crc, seen) in contents.items():
            try:
                status = (self.path / name).stat()
            except OSError:
                return False
            touched = status.st_ctime_ns != seen
            if status.st_size != size or (touched and file_crc(self.path / name) != crc):
                return False
            contents[name] = [size, crc, status.st_ctime_ns]
        if remember and contents:
            write_record(self.state / "contents.json", contents)
        return bool(contents and self.summary())

    # Publishing and removing.

    def replace(self, source: Path, names: list[str], summary: dict[str, Any]) -> None:
        """Put a new result in place. All that can fail comes before the earlier one is touched."""
        self.claim(names)
        arriving, contents = self.path / ARRIVING, {}
        try:
            shutil.rmtree(arriving, ignore_errors=True)
            write_json(source / SUMMARY, summary, indent=2)
            for name in names:
                (arriving / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).parent.mkdir(exist_ok=True)
                try:
                    os.link(source / name, arriving / name)
                except OSError:  # another disk
                    shutil.copyfile(source / name, arriving / name)
                if name != SUMMARY:
                    contents[name] = [
                        (arriving / name).stat().st_size,
                        file_crc(arriving / name),
                        0,
                    ]
            self.set_stamp("table", None)
            write_record(self.state / "contents.json", contents)
            with ThreadPoolExecutor(1) as thread:  # where Ctrl-C cannot come between two renames
                thread.submit(self._swap, arriving, [*contents, SUMMARY]).result()
        finally:
            shutil.rmtree(arriving, ignore_errors=True)

    def _swap(self, arriving: Path, names: list[str]) -> None:
        for name in names:
            (arriving / name).replace(self.path / name)
        self.keep_only(names)  # an earlier plot or check is not of this table

    def keep_only(self, names: Collection[str]) -> None:
        """Delete our files other than `names`. Whatever else is in the folder stays."""
        known = set(self.made_files())
        if surplus := known - set(names):
            for name in surplus:
                (self.path / name).unlink(missing_ok=True)
            with suppress(OSError):
                (self.path / "out").rmdir()
            self._write_marker(known - surplus)

    def purge(self) -> bool:
        """Delete our files, and the folder if that empties it. Return whether it was ours."""
        if not self.is_ours():
            return False
        self.keep_only([])
        shutil.rmtree(self.path / ARRIVING, ignore_errors=True)  # left by `kill -9`
        if os.listdir(self.path) == [MARKER]:
            (self.path / MARKER).unlink()
            self.path.rmdir()
        return True
