"""Tells which contents are still those of an input, by the index and a look at the disk."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from tallyflow.store.contents import Content
from tallyflow.store.history_index import KEPT


class Survivors(NamedTuple):
    """Holds the hashes of the contents that still belong to an input, and their files' ids."""

    current: set[str]  # as a path was when it was last read
    earlier: set[str]  # what a file that is still there held before it grew or was edited


def survivors(root: Path, contents: dict[str, Content], in_use: Collection[str]) -> Survivors:
    """Return the contents in the index whose files are still there.

    An object, a member or a kept file counts as there while its version is `in_use`.
    """
    by_file = defaultdict[tuple[str, str], list[str]](list)  # the versions, by path and reading
    paths_of, last_version = defaultdict[str, set[str]](set), dict[str, str]()
    for version, content in contents.items():
        by_file[content.path, version.partition("-")[2]].append(version)
        paths_of[content.hash].add(content.path)
        last_version[content.hash] = version
    current, earlier = set[str](), set[str]()
    for (path, _), versions in by_file.items():
        if not os.path.lexists(os.path.join(root, path)):
            is_apart = "://" in path or any((root / up).is_file() for up in Path(path).parents)
            versions = [
                own for own in versions if own in in_use and (is_apart or own.startswith(KEPT))
            ]
        if not versions:
            continue
        *older, last = versions
        content = contents[last]
        current.update((content.hash, last.partition("-")[0]))
        earlier.update(content.begins)
        # Where another file has moved in, as in a rotation, the one that was there is deleted.
        if not content.hash or paths_of[content.hash] == {path}:
            for version in older:
                if not (own := contents[version].hash) or last_version[own] == version:
                    earlier.update((own, version.partition("-")[0]))
    return Survivors(current - {""}, earlier - {""})
