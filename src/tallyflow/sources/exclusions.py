"""A dataset's `exclude`, and the form of the paths that it is matched against."""

import fnmatch
import os
import re
from collections.abc import Callable
from pathlib import Path

from tallyflow.config.dataset import Dataset


def exclusions(dataset: Dataset, root: Path) -> Callable[[str], bool]:
    excluded = re.compile("|".join(_exclusion(each, root) for each in dataset.exclude) or "(?!)")
    return lambda path: bool(excluded.match(path) or excluded.match(path.rpartition("/")[2]))


def _exclusion(pattern: str, root: Path) -> str:
    pattern = relative(pattern, root)
    forms = {pattern, pattern.replace("**/", ""), f"{pattern}/*", f"*/{pattern}/*"}
    return "|".join(map(fnmatch.translate, forms))


def relative(path: str, root: Path) -> str:
    """`path` as it is stored and shown: relative, if it lies in `root`."""
    path = os.path.expanduser(path)
    if ".." not in path:  # folding `link/..` would name another file
        path = os.path.normpath(path)
    return path.removeprefix(f"{root.absolute()}/")
