"""A sender's list of files, and how a delivery differs from it."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import TallyError

ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
CHECKSUM = "|".join(f"[0-9a-fA-F]{{{length}}}" for length in ALGORITHMS)
GNU_LINE = re.compile(rf"(?P<escaped>\\?)(?P<sum>{CHECKSUM})[ \t]+\*?(?P<name>.+)")
BSD_LINE = re.compile(rf"(?P<escaped>\\?)[A-Z0-9-]+ ?\((?P<name>.+)\) ?= (?P<sum>{CHECKSUM})")


class Manifest(NamedTuple):
    path: str
    checksums: dict[str, str]  # by name as listed; "" in a plain list of names
    algorithm: str | None

    def compare(self, found: Mapping[str, str]) -> dict[str, list[str]]:
        """Check the dataset's files, given as path to checksum ("" where it could not be read)."""
        by_path = {os.path.abspath(path): path for path in found}
        bases = Counter(os.path.basename(path) for path in found)
        by_base = {os.path.basename(p): p for p in found if bases[os.path.basename(p)] == 1}
        listed_bases = Counter(os.path.basename(name) for name in self.checksums)
        report: dict[str, list[str]] = {"missing": [], "extra": [], "altered": [], "unread": []}
        listed = set()
        for name, checksum in self.checksums.items():
            places = [os.path.abspath(Path(self.path).parent / name), os.path.abspath(name)]
            path = next((by_path[place] for place in places if place in by_path), None)
            if not path and listed_bases[os.path.basename(name)] == 1:
                path = by_base.get(os.path.basename(name))
            if not path:
                report["unread" if os.path.exists(places[0]) else "missing"].append(name)
                continue
            listed.add(path)
            if checksum and found[path] != checksum:
                report["altered"].append(path)
        report["extra"] = [path for path in found if path not in listed]
        return report


def read_manifest(path: str) -> Manifest:
    checksums = {}
    text = Path(path).read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise TallyError(f"manifest {path} is not UTF-8 text. Save it as UTF-8.")
    for line in map(str.strip, text.split("\n")):
        if match := GNU_LINE.fullmatch(line) or BSD_LINE.fullmatch(line):
            name = match["name"].replace("\\", "/")  # as Windows writes a path
            if match["escaped"]:
                name = re.sub(
                    r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), match["name"]
                )
            checksums[name] = match["sum"].lower()
        elif line and not line.startswith("#"):
            checksums[line] = ""
    algorithms = {ALGORITHMS[len(checksum)] for checksum in checksums.values() if checksum}
    if len(algorithms) > 1:
        raise TallyError(f"manifest {path} mixes {' and '.join(sorted(algorithms))}. Use one.")
    return Manifest(path, checksums, algorithms.pop() if algorithms else None)
