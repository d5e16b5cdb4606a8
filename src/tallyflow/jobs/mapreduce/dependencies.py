"""Finds the files and environment variables that a command depends on, as far as its text shows.

One too many costs a rerun, and one too few a stale result, so the search errs towards more.
"""

import ast
import contextlib
import hashlib
import os
import re
import shlex
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from tallyflow.jobs.mapreduce import data_files
from tallyflow.sources.watch import SYSTEM_FOLDERS

CODE_SUFFIXES = (".py", ".sh", ".bash", ".awk", ".sed", ".jq", ".pl", ".pm", ".rb", ".R", ".r",
                 ".js", ".mjs", ".cjs", ".lua", ".php", ".jl")  # fmt: skip
SHELL_SHEBANG = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
LONGEST_SCRIPT = 1 << 20
# These differ between runs, or between the shells that start them, and mean nothing to a result.
IGNORED_VARIABLES = re.compile(r"SLURM_\w*|TMPDIR|_")
# As in $NAME, ${NAME}, $ENV{NAME}, environ["NAME"], process.env.NAME and $((NAME + 1)).
SCRIPT_VARIABLE = re.compile(r"""(?:[$'"{]|\$\{[#!]|env\.|printenv |\(\( ?)([A-Za-z_]\w*)""")


def files(command: str, root: Path, uses: Iterable[str] = ()) -> list[str]:
    """Return the files that `command` or `uses` names, and what their code loads or reads."""
    words, written = _words(command)
    pending = [*uses, *_named_files(words, root), *_inline_modules(words, root)]
    reached: set[str] = set()
    while pending:
        path = pending.pop()
        if path not in reached:
            reached.add(path)
            pending += _loaded_by(path, root)
    read = set(data_files.read_by(command, True, "", root))
    read.update(data_file for path in reached for data_file in _read_by_script(path, root))
    return sorted(reached | read - {os.path.normpath(word) for word in written})


def variables(
    command: str, paths: Iterable[str], root: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """Return a digest of each variable that the command or its scripts name.

    Values are hashed because they may be secrets.
    """
    names = set(re.findall(r"[A-Za-z_]\w*", command))
    for path in paths:
        names.update(SCRIPT_VARIABLE.findall(_script_text(path, root)))
    return {
        name: hashlib.sha256(os.fsencode(environment[name])).hexdigest()
        for name in sorted(names & environment.keys())
        if not IGNORED_VARIABLES.fullmatch(name)
    }


def _words(command: str) -> tuple[list[str], set[str]]:
    """Return the command's words, and apart from them the words that name files which it writes."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    with contextlib.suppress(ValueError):  # bash reports bad quoting in the trial
        words.extend(lexer)
    written, writing = set(), False
    for before, word in zip(["", *words], words, strict=False):
        writing = word in ("tee", "touch") or (writing and bool(word.strip("|&;()")))
        if writing or (">" in before and not before.strip("<>&|")) or "%(RID)" in word:
            written.add(word)
    return [word for word in words if word not in written], written


def _named_files(words: list[str], root: Path) -> Iterator[str]:
    for word in words:
        for name in {word, word.partition("=")[2], re.sub(r"^-\w", "", word)}:
            path = os.path.expanduser(os.path.expandvars(name))
            if data_files.is_data(path, root):
                yield path
            elif (program := shutil.which(path)) and _has_shebang(root / program):
                yield program
        yield from _mentioned_scripts(word, [""], root)  # as in `sh -c "python map.py"`


def _inline_modules(words: list[str], root: Path) -> Iterator[str]:
    for flag, word in pairwise(words):
        if flag == "-c":
            yield from _imported_modules(word, "", root)
        elif flag == "-m" and all(map(str.isidentifier, word.split("."))):
            yield from _imported_modules(f"import {word}.__main__", "", root)


def _loaded_by(path: str, root: Path) -> Iterator[str]:
    if not (code := _script_text(path, root)):
        return
    place, folder = root / path, _folder_of(path, root)
    if place.suffix == ".py" or "python" in code.partition("\n")[0]:
        yield from _imported_modules(code, folder, root)
        yield from _mentioned_scripts(code, [folder, ""], root)
    else:
        yield from _mentioned_scripts(code, [folder, ""], root, place.suffix.replace(".pl", ".pm"))
        yield from _inline_modules(_words(code)[0], root)


def _read_by_script(path: str, root: Path) -> Iterator[str]:
    code = _script_text(path, root)
    is_shell = path.endswith((".sh", ".bash", ".sed")) or bool(SHELL_SHEBANG.match(code))
    return data_files.read_by(code, is_shell, _folder_of(path, root), root)


def _folder_of(path: str, root: Path) -> str:
    place = root / path
    return os.path.dirname(os.path.realpath(place) if place.is_symlink() else path)


def _mentioned_scripts(
    code: str, folders: list[str], root: Path, implied: str = ""
) -> Iterator[str]:
    """Yield the code files that `code` names, as `source` does, perhaps without their suffix."""
    for word in set(re.findall(r"[\w./-]+", code.replace("::", "/"))):
        # What stands before a slash may be a variable, as in "$HERE/lib.sh".
        for name in {word, word + implied, word.partition("/")[2]}:
            if name.endswith(CODE_SUFFIXES):
                yield from _existing((os.path.join(folder, name) for folder in folders), root)


def _imported_modules(code: str, folder: str, root: Path) -> Iterator[str]:
    """Yield the Python modules that `code`, which lies in `folder`, may import from nearby."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError):  # such as a script for a newer Python: take all beside it
        if re.search(r"\bimport\b", code):
            yield from (
                os.path.join(folder, module.name) for module in (root / folder).glob("*.py")
            )
        return
    # A module in a package imports from the script's folder, which lies somewhere above it.
    search = [folder, *map(str, Path(folder).parents), ""]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            for alias in node.names:
                steps = f"{package}.{alias.name}".strip(".").split(".")
                stems = [
                    os.path.join(base, *steps[:depth])
                    for base in search
                    for depth in range(1, len(steps) + 1)
                ]
                yield from _existing((s + e for s in stems for e in (".py", "/__init__.py")), root)


def _existing(paths: Iterable[str], root: Path) -> Iterator[str]:
    return (path for path in map(os.path.normpath, paths) if os.path.isfile(root / path))


def _script_text(path: str, root: Path) -> str:
    """Return the text of a user's script, or "" for any other file."""
    place = root / path
    if path.startswith(SYSTEM_FOLDERS) or not (place.is_file() and os.access(place, os.R_OK)):
        return ""
    if not (path.endswith(CODE_SUFFIXES) or _has_shebang(place)):
        return ""
    with place.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(LONGEST_SCRIPT)


def _has_shebang(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"
