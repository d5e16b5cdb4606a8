"""Tells whether a file is still as tallyflow wrote it, and so may be replaced or removed."""

from collections.abc import Callable, Collection
from pathlib import Path

from isal.isal_zlib import crc32


def file_crc(path: Path) -> int:
    """Return a file's CRC, which detects an edit or damage at the speed of the disk."""
    crc = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            crc = crc32(chunk, crc)
    return crc


def is_unedited(
    path: Path, fingerprint: Callable[[Path], object], recorded: Collection[object]
) -> bool:
    """Return whether `path` is a plain file with a recorded fingerprint. A link is the user's."""
    return path.is_file() and not path.is_symlink() and fingerprint(path) in recorded
