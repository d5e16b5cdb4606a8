"""Applies a dataset's `exclude`, and normalises the paths that it is matched against."""

import fnmatch
import os
import re
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.sources.s3_client import is_s3_url

COMPARED_PATHS = 2000  # in the search for a near miss


class Exclusions:
    """Tells whether a path is excluded. Remembers the excluded paths and the unused patterns."""

    def __init__(self, forms: dict[str, re.Pattern[str]]) -> None:
        self.unused = forms  # by the pattern as it was written
        self.any = re.compile("|".join(form.pattern for form in self.unused.values()) or "(?!)")
        self.kept: dict[str, None] = {}  # in order, and each once
        self.left_out: set[str] = set()
        self.own_outputs: set[str] = set()  # left out too, since a one-line command wrote them

    def __call__(self, path: str, other_name: str = "") -> bool:
        """Tell whether a file is excluded by either of its names, and remember it if so."""
        is_excluded = self.covers(path) or (bool(other_name) and self.covers(other_name))
        if is_excluded:
            self.left_out.add(path)
        return is_excluded

    def covers(self, path: str) -> bool:
        """Tell whether a pattern matches the path, which need not be a file's."""
        if _matches(self.any, path):
            self.unused = {p: form for p, form in self.unused.items() if not _matches(form, path)}
            return True
        if self.unused and "\0" not in path:  # a NUL stands for any name in a folder
            self.kept[path] = None
        return False

    def warnings(self) -> list[str]:
        """Return a sentence for each pattern that has matched nothing, with the nearest name."""
        paths = islice(self.kept, COMPARED_PATHS)
        names = {name.casefold(): name for path in paths for name in (path, *path.split("/"))}
        sentences = []
        for pattern in self.unused:
            close = get_close_matches(pattern.casefold(), names, n=1)
            hint = f" Did you mean {names[close[0]]!r}?" if close else ""
            sentences.append(f"exclude {pattern!r} matches no file.{hint}")
        return sentences


def exclusions(dataset: Dataset, root: Path) -> Exclusions:
    """Compile the dataset's `exclude` patterns."""
    return Exclusions(
        {pattern: re.compile(_pattern_as_regex(pattern, root)) for pattern in dataset.exclude}
    )


def _matches(form: re.Pattern[str], path: str) -> bool:
    return bool(form.match(path) or form.match(path.rpartition("/")[2]))


def _pattern_as_regex(pattern: str, root: Path) -> str:
    pattern = relative(pattern, root).removesuffix("/")
    forms = {pattern, pattern.replace("**/", ""), f"{pattern}/*", f"*/{pattern}/*"}
    return "|".join(map(fnmatch.translate, forms))


def relative(path: str, root: Path) -> str:
    """Return `path` as it is stored and shown, which is relative if it lies in `root`."""
    if is_s3_url(path):
        return path
    path = os.path.expanduser(path)
    if ".." not in path:  # folding `link/..` would name another file
        path = os.path.normpath(path)
    return path.removeprefix(f"{root.absolute()}/")
