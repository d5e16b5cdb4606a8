"""Finds files whose names show them to be another form, or a backup, of a file beside them."""

import os
import re
from collections.abc import Iterator

from tallyflow.sources.archives import ARCHIVE_NAME
from tallyflow.sources.input_file import COMPRESSIONS, InputFile
from tallyflow.wording import setting

BACKUP_ENDING = re.compile(
    r"(~|\.~\d+~|\.(bak|backup|orig|save|tmp|part|partial|filepart|download|crdownload))\Z", re.I
)
COMPRESSED_ENDING = re.compile(rf"\.({'|'.join(COMPRESSIONS)})\Z", re.I)


def in_two_forms(files: list[InputFile]) -> Iterator[tuple[InputFile, InputFile]]:
    """Yield the pairs that look like one file in two forms, with the shorter path first.

    The forms are compressed and plain, or in an archive and beside it.
    """
    stems = {f.path: f.path.rpartition(".")[0] if f.compression else f.path for f in files}
    loose = {stems[file.path]: file for file in files if not file.member}
    places = dict(loose)
    for file in files:
        place, beside = stems[file.path], ""
        if file.member:
            inner = place[len(file.container) + 1 :]
            place = f"{ARCHIVE_NAME.sub('', file.container)}/{inner}"
            beside = os.path.join(os.path.dirname(file.container), inner)
        other = loose.get(beside) or places.setdefault(place, file)
        if other is not file:
            first, second = sorted([other, file], key=lambda twin: (len(twin.path), twin.path))
            yield first, second


def describe_two_forms(first: InputFile, second: InputFile) -> str:
    return (
        f"{first.path} and {second.path} look like one file in two forms, and would count twice. "
        "Leave one out with `exclude`."
    )


def backups(files: list[InputFile]) -> Iterator[str]:
    """Yield a message for each editor's backup or unfinished download that lies beside its original."""
    endings = {file.path: BACKUP_ENDING.search(file.path) for file in files}
    suspects = {path: ending for path, ending in endings.items() if ending}
    originals: dict[str, str] = {}
    for path in endings.keys() - suspects.keys() if suspects else ():
        inflated = COMPRESSED_ENDING.sub("", path)
        originals |= dict.fromkeys((path, inflated, os.path.splitext(inflated)[0]), path)
    for path, ending in suspects.items():
        if original := originals.get(path[: ending.start()]):
            pattern = "*~" if path.endswith("~") else f"*{ending[0]}"
            yield (
                f"{path} looks like a backup or an unfinished copy of {original}, whose rows would "
                f"count twice. Leave it out with {setting('exclude', [pattern])}."
            )
