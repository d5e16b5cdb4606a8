"""Expands a glob or a folder. Unlike `glob`, it passes over nothing that might hold data."""

import errno
import fnmatch
import glob
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import Exclusions

# What Spark, Hadoop and their kin write beside their output, and Excel beside an open workbook.
# Other names with `_` may be data.
LEFTOVER = re.compile(
    r"_SUCCESS(\.crc)?|_temporary|_(common_|spark_)?metadata|_(started|committed)_(vacuum)?\d+"
    r"|_tallyflow_export\.json|_impala_insert_staging|.*_\$folder\$|~\$.*\.xls.?"
)
HADOOP_HISTORY = "/_logs/history"
ANY_NAME = "\0" * 256  # only a `*` matches it
NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

Found = Iterator[tuple[str, os.stat_result]]
PathParts = tuple[str, ...]  # what is left of the pattern; none takes a folder whole
Visit = tuple[int, int, PathParts]


class Walk:
    """Finds the files that match one pattern, as paths that start at `root`.

    A dangling link is given as a file, so that the scan reports it with other faults.
    """

    def __init__(
        self, root: Path, is_excluded: Exclusions, is_own_folder: Callable[[str], bool]
    ) -> None:
        self.root, self.is_excluded, self.is_own_folder = str(root), is_excluded, is_own_folder
        self.exclusions = 0
        self.visited: list[str] = []  # every path that was looked for, whether it is there or not
        self.finished: set[Visit] = set()
        # Links wait their turn, so that a folder is known by its own name and is listed once.
        self.links: deque[tuple[str, PathParts, frozenset[Visit]]] = deque()

    def files(self, pattern: str) -> Found:
        """Yield the path and the status of each file that matches the pattern."""
        self.visited.append(pattern)
        if os.path.lexists(os.path.join(self.root, pattern)):  # a name may hold [ or *
            yield from self._visit(pattern, (), frozenset())
        else:
            parts = tuple(filter(None, pattern.split("/")))
            yield from self._visit("/" if pattern.startswith("/") else ".", parts, frozenset())
        while self.links:
            yield from self._visit(*self.links.popleft())

    def _visit(self, path: str, parts: PathParts, ancestors: frozenset[Visit]) -> Found:
        place = os.path.join(self.root, path)
        self.visited.append(path)
        try:
            status = os.stat(place)
        except OSError as error:
            if self._wholly_excluded(path):
                self.exclusions += 1
                if os.path.lexists(place):
                    self.is_excluded.left_out.add(path)
            elif error.errno not in NOT_THERE:
                raise _unreadable(path, error) from None
            elif os.path.islink(place):
                yield path, os.lstat(place)
            return
        if stat.S_ISDIR(status.st_mode):
            visit = (status.st_dev, status.st_ino, parts)
            if (
                visit not in ancestors
                and visit not in self.finished
                and not self.is_own_folder(path)
            ):
                exclusions = self.exclusions
                yield from self._enter(path, parts, ancestors | {visit})
                if exclusions == self.exclusions:  # or else another name may let more through
                    self.finished.add(visit)
        elif parts:
            return
        elif self.is_excluded(path):
            self.exclusions += 1
        elif stat.S_ISREG(status.st_mode):
            yield path, status
        elif stat.S_ISFIFO(status.st_mode) or not ancestors:
            raise TallyError(
                f"{path} is a pipe or a device. Save its content to a file first, or exclude it."
            )

    def _enter(self, folder: str, parts: PathParts, ancestors: frozenset[Visit]) -> Found:
        prefix = "" if folder == "." else folder.rstrip("/") + "/"
        if parts and not glob.has_magic(parts[0]):
            yield from self._visit(prefix + parts[0], parts[1:], ancestors)
            return
        rest: PathParts
        if parts in ((), ("**",)):
            wanted, rest = "*", ()
        elif parts[0] == "**":
            yield from self._enter(folder, parts[1:], ancestors)
            wanted, rest = "*", parts
        else:
            wanted, rest = parts[0], parts[1:]
        for entry in self._entries(folder, wanted):
            path = prefix + entry.name
            if LEFTOVER.fullmatch(entry.name) or f"/{path}".endswith(HADOOP_HISTORY):
                continue
            if entry.is_symlink():
                self.links.append((path, rest, ancestors))
            elif not rest or entry.is_dir():
                yield from self._visit(path, rest, ancestors)

    def _entries(self, folder: str, wanted: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(os.path.join(self.root, folder)) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            if not self._wholly_excluded(folder):
                raise _unreadable(folder, error) from None
            self.exclusions += 1
            self.is_excluded.left_out.add(f"{folder}/")
            return []
        names = sorted(fnmatch.filter(entries, wanted))
        return [entries[name] for name in names if name[0] != "." or wanted[0] == "."]

    def _wholly_excluded(self, path: str) -> bool:
        return self.is_excluded.covers(path) or self.is_excluded.covers(f"{path}/{ANY_NAME}")


def _unreadable(path: str, error: OSError) -> TallyError:
    return TallyError(
        f"{path} cannot be read ({error.strerror}), so files may be missed. "
        "Mend its permissions or its folder's, or leave it out with `exclude`."
    )


def leads_to(pattern: PathParts, path: PathParts) -> bool:
    """Tell whether the parts of a glob match a path, or a folder that it lies in. It need not exist."""
    if not pattern or not path:
        return not pattern
    if pattern[0] == "**":
        return leads_to(pattern[1:], path) or leads_to(pattern, path[1:])
    is_alike = pattern[0] == path[0] or fnmatch.fnmatchcase(path[0], pattern[0])
    return is_alike and leads_to(pattern[1:], path[1:])
