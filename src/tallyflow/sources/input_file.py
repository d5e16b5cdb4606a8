"""One version of one input file."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

COMPRESSIONS = ("gz", "bz2", "xz", "zst")


class InputFile(NamedTuple):
    path: str  # from the working directory, as it is shown
    id: str  # changes whenever the file may have
    size: int
    mtime_ns: int | None = None  # None for the output of another job
    ctime_ns: int | None = None

    @property
    def compression(self) -> str | None:
        ending = self.path.rpartition(".")[2].lower()
        return ending if ending in COMPRESSIONS else None

    def unchanged(self, root: Path) -> bool:
        if self.mtime_ns is None:
            return True
        try:
            now = os.stat(os.path.join(root, self.path))
        except OSError:
            return False
        same_ctime = self.ctime_ns in (None, now.st_ctime_ns)
        return same_ctime and (now.st_size, now.st_mtime_ns) == (self.size, self.mtime_ns)


def fingerprint(path: str, status: os.stat_result, ctime: bool = True) -> InputFile:
    ctime_ns = status.st_ctime_ns if ctime else None
    key = os.fsencode(f"{path}\0{status.st_size} {status.st_mtime_ns} {ctime_ns}")
    file_id = hashlib.blake2b(key, digest_size=12).hexdigest()
    return InputFile(path, file_id, status.st_size, status.st_mtime_ns, ctime_ns)
