"""Finds the objects that an `s3://` glob, folder or name stands for, by the rules of `Walk`."""

import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tallyflow.errors import nearest
from tallyflow.sources.object_listing import ObjectListing
from tallyflow.sources.s3_client import S3Object, bucket_and_key
from tallyflow.sources.s3_session import DENIED, RefusedError
from tallyflow.sources.walk import HADOOP_HISTORY, LEFTOVER

SUGGESTED_NAMES = 2000


def matching_objects(pattern: str, listing: ObjectListing) -> list[S3Object]:
    """Return the objects that match, but for hidden ones and tools' leftovers."""
    if glob.has_magic(pattern):
        listed = listing.under(_before_wildcard(pattern))
    elif single := _single_object(pattern, listing):
        return [single]
    else:
        listed = listing.under(_as_folder(pattern))
    listed = [
        stored for stored in listed if not stored.url.endswith("/")
    ]  # a console's folder marks
    if HADOOP_HISTORY not in pattern:
        listed = [stored for stored in listed if f"{HADOOP_HISTORY}/" not in stored.url]
    folder = _as_folder(pattern)
    if named := [
        stored for stored in listed if stored.url == pattern or stored.url.startswith(folder)
    ]:
        return [
            stored for stored in named if _matches(_names_below(folder, stored), ())
        ]  # it may hold [
    folder = _before_wildcard(pattern).rpartition("/")[0] + "/"
    parts = tuple(filter(None, pattern[len(folder) :].split("/")))
    return [stored for stored in listed if _matches(_names_below(folder, stored), parts)]


def where_to_look(pattern: str, listing: ObjectListing) -> str:
    """Return a hint for a pattern that matches no object."""
    prefix = _before_wildcard(pattern) if glob.has_magic(pattern) else _as_folder(pattern)
    folder = prefix.rpartition("/")[0] + "/"
    listed = listing.under(prefix)[:SUGGESTED_NAMES]
    if not listed:
        return f"S3 lists nothing that starts with {prefix.rstrip('/')}. Check its spelling."
    names = [stored.url[len(folder) :] for stored in listed]
    return f"Looked in {folder}. {nearest(pattern[len(folder) :], names)}"


def _single_object(url: str, listing: ObjectListing) -> S3Object | None:
    if url.endswith("/") or not bucket_and_key(url)[1]:
        return None
    try:
        return listing.named(url)
    except RefusedError as error:  # a folder's name may lie outside the prefix that a user may read
        if error.code in DENIED and listing.under(_as_folder(url)):
            return None
        raise


def _as_folder(url: str) -> str:
    return url.removesuffix("/") + "/"


def _before_wildcard(pattern: str) -> str:
    return re.split(r"[*?[]", pattern, maxsplit=1)[0]


def _names_below(folder: str, stored: S3Object) -> list[str]:
    return list(filter(None, stored.url[len(folder) :].split("/")))


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Tell whether a path's names fit a pattern's parts. A folder that fits is taken whole."""
    if not parts:
        return all(_fits(name, "*") for name in names)
    if not names:
        return False
    if parts[0] == "**":
        return _matches(names, parts[1:]) or (_fits(names[0], "*") and _matches(names[1:], parts))
    return _fits(names[0], parts[0]) and _matches(names[1:], parts[1:])


def _fits(name: str, part: str) -> bool:
    if not glob.has_magic(part):
        return name == part
    is_hidden = name.startswith(".") and not part.startswith(".")
    return not is_hidden and not LEFTOVER.fullmatch(name) and fnmatchcase(name, part)
