"""Reads a sender's list of files, and finds how a delivery differs from it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import TallyError, shorten
from tallyflow.sources.checksums import new_hasher
from tallyflow.sources.s3_client import is_s3_url

# By the number of digits. `sha512sum` and `b2sum` write lines that look alike.
UNTAGGED = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384",
            128: "sha512 blake2b-512"}  # fmt: skip
GNU_LINE = re.compile(r"(?P<escaped>\\?)(?P<sum>[0-9a-fA-F]{32,})[ \t]+\*?(?P<name>.+)")
BSD_LINE = re.compile(
    r"(?P<escaped>\\?)(?P<tag>[\w/-]+) ?\((?P<name>.+)\) ?= (?P<sum>[0-9a-fA-F]+)"
)
# Lines that say more than a name, and that must not pass for one.
NOT_A_NAME = re.compile(
    r"""(^|[\s,;:="])[0-9a-fA-F]{16,}($|[\s,;"])  # a digest of another length, or in a table
    | ^[0-9a-fA-F]{8,}\ [ *] | \s[0-9a-fA-F]{8}$  # a CRC
    | ^\d+\s+\d+\s | ^\d+[\s,;].*/                # cksum, sum, wc
    | ^[\w+/]{20,}=*\ [ *] | \)\ ?=\  | \t        # base64, an unknown tag, columns
    """,
    re.VERBOSE,
)


class Manifest(NamedTuple):
    """Holds the names and the checksums of the files that a sender says it has delivered."""

    path: Path
    root: Path
    checksums: dict[str, str]  # by name as listed; "" in a plain list of names
    algorithm: str | None  # or several, as `file_checksums` takes them

    def compare(self, delivered: Mapping[str, str]) -> dict[str, list[str]]:
        """Return the files that are missing, extra, altered, or on disk but not in the dataset.

        `delivered` maps each path to its checksum, which is "" if the file could not be read.
        """
        by_path = {os.path.abspath(self.root / path): path for path in delivered}
        bases = Counter(os.path.basename(path) for path in delivered)
        by_base = {os.path.basename(p): p for p in delivered if bases[os.path.basename(p)] == 1}
        listed_bases = Counter(os.path.basename(name) for name in self.checksums)
        report: dict[str, list[str]] = {"missing": [], "extra": [], "altered": [], "unread": []}
        listed, folders = set(), (self.path.parent, self.root, *self._folders_on_s3(delivered))
        for name, checksum in self.checksums.items():
            places = [os.path.abspath(base / name) for base in folders]
            path = next((by_path[place] for place in places if place in by_path), None)
            if not path and listed_bases[os.path.basename(name)] == 1:
                path = by_base.get(os.path.basename(name))
                if path and _are_two_files(places[0], str(self.root / path)):
                    path = None
            if not path:
                report["unread" if os.path.exists(places[0]) else "missing"].append(name)
                continue
            listed.add(path)
            if checksum and checksum not in delivered[path].split():
                report["altered"].append(path)
        report["extra"] = [path for path in delivered if path not in listed]
        return report

    def _folders_on_s3(self, paths: Iterable[str]) -> list[Path]:
        """Return the folders that hold all the objects, the deepest first, as `compare` spells paths."""
        folders = [os.path.dirname(path) for path in paths if is_s3_url(path)]
        if not folders:
            return []
        common = Path(os.path.commonpath(folders))
        return [self.root / folder for folder in (common, *common.parents)]


def _are_two_files(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and not os.path.samefile(one, other)


class ManifestEntry(NamedTuple):
    """Holds one line of a manifest: a name, and perhaps a checksum with its algorithm."""

    name: str
    checksum: str = ""
    algorithm: str | None = None


def read_manifest(path: str, root: Path) -> Manifest:
    """Read a list of names, or of checksums as sha256sum and similar tools write them."""
    text = (root / path).read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise TallyError(f"manifest {path} is not UTF-8 text. Save it as UTF-8.")
    entries: dict[str, ManifestEntry] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        place = f"manifest {path}, line {number:,}"
        entry = _read_line(line, (root / path).parent)
        if not entry:
            raise TallyError(
                f"{place}: {shorten(line)!r} is neither a name nor a whole checksum of a known "
                "kind. Make the manifest with sha256sum, md5sum, b2sum or the like."
            )
        first = next(iter(entries.values()), entry)
        if entry.algorithm != first.algorithm:
            kinds = (
                (compared.algorithm or "").replace(" ", "/") or "bare names"
                for compared in (first, entry)
            )
            raise TallyError(f"{place}: it mixes {' and '.join(kinds)}. Use one.")
        if entries.setdefault(os.path.normpath(entry.name), entry).checksum != entry.checksum:
            raise TallyError(
                f"{place}: {entry.name} is listed twice, with two checksums. Remove the wrong one."
            )
    algorithm = next((entry.algorithm for entry in entries.values()), None)
    checksums = {entry.name: entry.checksum for entry in entries.values()}
    return Manifest(root / path, root, checksums, algorithm)


def _read_line(line: str, folder: Path) -> ManifestEntry | None:
    if match := BSD_LINE.fullmatch(line):
        algorithm = _tagged_algorithm(match["tag"], len(match["sum"]))
    elif match := GNU_LINE.fullmatch(line):
        algorithm = UNTAGGED.get(len(match["sum"]))
    else:
        is_name = not NOT_A_NAME.search(line) or os.path.lexists(folder / line)
        return ManifestEntry(line) if is_name else None
    name = match["name"].replace("\\", "/")  # as Windows writes a path
    if match["escaped"]:
        name = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), match["name"])
    return ManifestEntry(name, match["sum"].lower(), algorithm) if algorithm else None


def _tagged_algorithm(tag: str, digits: int) -> str | None:
    """Return the algorithm of a tag such as SHA2-256 or BLAKE2b, if its sums have `digits`."""
    name = re.sub(r"[-/]", "_", re.sub(r"^sha2?-", "sha", tag.lower()))
    if name.startswith("blake2b"):
        name = f"blake2b-{name[8:] or 512}"
    try:
        return name if 2 * new_hasher(name).digest_size == digits else None
    except ValueError:
        return None
