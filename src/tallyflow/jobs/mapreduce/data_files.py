"""Finds the files that a command or a script reads by name or by glob, in any language."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

COMMENT_LINE = re.compile(r"^\s*(#|//).*", re.MULTILINE)
QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
# These overlap, since one string may stand within another.
STRING = re.compile(r"""(?=(['"])<?\s*([^'"\n]{1,255}?)\\?\1)""")
WORD = re.compile(r"(?:[\w.~/@+*?\[\]$-]|(?<=\$)\{\w+\}|\{[\w.-]*(?:,[\w.-]*)+\})+")
BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
MOST_BRACES = 3
# In quotes, a * is more often a product or a regular expression: a glob has a folder or an ending.
PLAINLY_A_GLOB = re.compile(r"\w/|\.\w+$")
DEVICES = ("/dev/", "/proc/", "/sys/")

WRITTEN_AFTER = re.compile(
    r"""(?: (?<![=-])>\s*  |  >['"]\s*,\s*                    # shell, awk and Perl
      | \b(?:tee|touch|rm)\s+(?:-\w+\s+)*
      | (?:\b(?:write(?:File\w*|_\w+|\.\w+)|appendFile\w*|save\w*|to_\w+|remove|unlink|basicConfig)
          |FileHandler)\([^()]*
    ) \\?['"]?\$?\{?$""",
    re.VERBOSE,
)
WRITTEN_BEFORE = re.compile(
    r"""\\?['"]? (?: \)?(?:\s*,\s*|\.open\()(?:mode\s*=\s*)?\\?['"][wax][bt+]*\\?['"]
      | \)?\.(?:write_text|write_bytes|touch|unlink)\b )""",
    re.VERBOSE,
)
ASSIGNED_TO = re.compile(r"""(\w+)\s*(?:=|<-)\s*(?:Path\()?\\?['"]?$""")
CONTEXT = 200  # characters before a name


def read_by(code: str, is_shell: bool, folder: str, root: Path) -> Iterator[str]:
    """Yield the files that `code`, which lies in `folder`, names and does not seem to write."""
    code = COMMENT_LINE.sub("", code)
    names = {string for _, string in STRING.findall(code)}
    unquoted: set[str] = set()
    if is_shell:
        names.update(WORD.findall(code))
        unquoted.update(WORD.findall(QUOTED.sub(" ", code)))
    for name in names:
        may_be_glob = re.search(r"\w", name) and (name in unquoted or PLAINLY_A_GLOB.search(name))
        paths = list(_matching(_places(name, folder), bool(may_be_glob), root))
        if paths and not _is_written(name, code):
            yield from paths


def is_data(path: str, root: Path) -> bool:
    """Tell whether `path` is a readable file whose content lasts."""
    place = root / path
    return not path.startswith(DEVICES) and os.path.isfile(place) and os.access(place, os.R_OK)


def _places(name: str, folder: str) -> set[str]:
    forms = [os.path.expandvars(name)]
    for _ in range(MOST_BRACES):
        forms = [expanded for form in forms for expanded in _first_braces_expanded(form)]
    places = {os.path.join(base, os.path.expanduser(f)) for f in forms for base in ("", folder)}
    # What stands before a slash may be the script's own folder, as in "$HERE/words.txt".
    head, _, rest = name.partition("/")
    if rest and (not head or head[0] in "${") and not glob.has_magic(rest.partition("/")[0]):
        places.add(os.path.join(folder, rest))
    return places


def _first_braces_expanded(name: str) -> list[str]:
    if not (braces := BRACES.search(name)):
        return [name]
    return [
        name[: braces.start()] + choice + name[braces.end() :] for choice in braces[1].split(",")
    ]


def _matching(places: Iterable[str], as_glob: bool, root: Path) -> Iterator[str]:
    for place in places:
        paths = [place]
        if as_glob and glob.has_magic(place) and "\0" not in place:
            paths += glob.glob(place, root_dir=root, recursive=True)
        yield from (path.removeprefix("./") for path in paths if is_data(path, root))


def _is_written(name: str, code: str, through_variables: bool = True) -> bool:
    for mention in re.finditer(rf"(?<![\w.]){re.escape(name)}(?![\w/])", code):
        before = code[max(0, mention.start() - CONTEXT) : mention.start()]
        if WRITTEN_AFTER.search(before) or WRITTEN_BEFORE.match(code, mention.end()):
            return True
        variable = ASSIGNED_TO.search(before)
        if through_variables and variable and _is_written(variable[1], code, False):
            return True
    return False
