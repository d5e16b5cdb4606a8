"""Tells what each of tallyflow's modules imports, and hashes its code without docstrings or comments.

Parsing them all takes about a second, so the outcome is kept with the installation.
"""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import NamedTuple

from tallyflow.store import installation
from tallyflow.store.files import digest
from tallyflow.system.source_code import source_digest, source_files


class Module(NamedTuple):
    """Describes a module's code and its imports, except those under `if TYPE_CHECKING`."""

    code: str  # a hash of its syntax tree
    imports: list[str]  # our own modules, also those that only a function imports
    libraries: list[str]  # as pip names them


@cache
def modules() -> dict[str, Module]:
    """Return each of tallyflow's modules, by its name."""
    folders, edition = installation.cache_folders(), f"{source_digest()} {sys.version}"
    name = f"imports-{digest(__file__, sys.prefix)}.json"  # installations may share a folder
    if stored := installation.read_first(folders, name, edition):
        return {module: Module(*fields) for module, fields in stored.items()}
    distributions = dict(packages_distributions())
    parsed = {
        module: parse_module(Path(file.path).read_bytes(), distributions)
        for module, file in source_files().items()
    }
    installation.write_first(folders, name, parsed, edition)
    return parsed


def parse_module(source: bytes, distributions: dict[str, list[str]]) -> Module:
    """Describe a module. `distributions` has pip's names for each library that can be imported."""
    tree = ast.parse(source)
    imports, libraries = set[str](), set[str]()
    for statement in _statements_run(tree):
        for name in _imported_names(statement):
            package = name.partition(".")[0]
            if package == "tallyflow":  # `name` is a module, or something that a module defines
                imports.add(name if name in source_files() else name.rpartition(".")[0])
            elif package not in sys.stdlib_module_names:
                libraries.update(distributions.get(package, ()))
        if isinstance(body := getattr(statement, "body", None), list):
            body[:] = [child for child in body if not _is_prose(child)]
    return Module(digest(ast.dump(tree)), sorted(imports), sorted(libraries))


def _statements_run(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node and the statements in it, but for those under `if TYPE_CHECKING`."""
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        node.body.clear()
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements_run(child)


def _imported_names(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):  # the linter allows only absolute ones
        return [f"{statement.module}.{alias.name}" for alias in statement.names]
    return []


def _is_prose(statement: ast.stmt) -> bool:
    """Tell whether a statement is a bare constant, such as a docstring."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
