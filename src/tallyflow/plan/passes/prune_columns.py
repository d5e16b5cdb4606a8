"""Has a scan store only the columns that the rest of the query needs.

before   sql: select a from (select * from t) order by b
           project: *
after      project: a, b
"""

from collections.abc import Collection
from dataclasses import replace

from tallyflow.plan.name_probe import OTHER_COLUMNS, NameProbe
from tallyflow.plan.nodes import Project
from tallyflow.plan.query_plan import QueryPlan, Read, stored_column
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.bound_plan import BindError
from tallyflow.plan.sql.tree import Node

STAR_CLAUSES = ("columns", "exclude_list", "qualified_exclude_list", "replace_list", "rename_list")


def prune_columns(plan: QueryPlan) -> QueryPlan:
    if not any(isinstance(read.output, Project) for read in plan.reads):
        return plan
    try:
        probe = NameProbe(replace(plan, reads=tuple(map(_with_stored_columns, plan.reads))))
    except BindError:
        probe = None
    takes_all = not probe or _goes_by_all_columns(plan.rest)
    return replace(plan, reads=tuple(_pruned(read, probe, takes_all) for read in plan.reads))


def _with_stored_columns(read: Read) -> Read:
    if isinstance(read.output, Project):
        return read
    names = [f"s{number}" for number in range(len(read.output.states))]
    names += (f"{kind}{number}" for number in range(len(read.output.values)) for kind in "vnr")
    names += (f"p{number}" for number in range(len(read.output.picks)))
    return replace(read, listed=(*read.listed, *map(stored_column, names)))


def _pruned(read: Read, probe: NameProbe | None, takes_all: bool) -> Read:
    if not isinstance(read.output, Project):
        return read
    used = probe.used(read.table) if probe else set(read.unlisted)
    if not (takes_all or OTHER_COLUMNS in used):
        return replace(read, output=_project(used, read, takes_all=False))
    required = tuple(sorted(probe.named(read.table))) if probe else ()
    if read.is_open:  # a key that only some rows have is not among all the columns
        return replace(read, output=_project([*read.unlisted, *required], read, takes_all=True))
    # Naming a listed column changes nothing that is stored.
    return replace(read, output=_project(read.unlisted, read, takes_all=True), required=required)


def _project(names: Collection[str], read: Read, takes_all: bool) -> Project:
    return Project(tuple(sorted(set(map(read.scanned_name, names)))), takes_all)


def _goes_by_all_columns(query: Node) -> bool:
    """Tell whether the query's meaning may hang on columns that it does not use."""
    nodes = list(tree.all_nodes(query))
    items = [item for node in nodes for item in node.get("select_list", ())]
    keys = [order["expression"] for node in nodes for order in node.get("orders", ())]
    stars = [node for node in nodes if tree.is_star(node) and not any(node is key for key in keys)]
    for star in stars:
        if any(star[key] for key in STAR_CLAUSES) or not any(star is item for item in items):
            return True
    for node in nodes:
        renames = node.get("column_name_alias") or node.get("aliases")
        is_by_place = renames and (stars or node.get("type") == "BASE_TABLE")
        is_by_all = node.get("type") in ("POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF")
        if is_by_place or is_by_all or node.get("ref_type") == "NATURAL":
            return True
    return False
