"""Makes the plain form of a query's plan: the query as it is, over a read for each dataset that it names."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.plan.column_names import with_names_as_in_heads
from tallyflow.plan.heads import DatasetHead, DatasetHeads
from tallyflow.plan.name_probe import NameProbe
from tallyflow.plan.query_plan import NotSplitError, QueryPlan, Read, joined_tables
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.bound_plan import BindError
from tallyflow.plan.sql.normal_form import gives_several_columns, normal_query
from tallyflow.plan.sql.tree import Node
from tallyflow.wording import setting


class UnknownColumnError(TallyError):
    """No table has a column that the query names."""


def plain_plan(
    sql: str, datasets: Mapping[str, Dataset], jobs: Mapping[str, list[str]], heads: DatasetHeads
) -> QueryPlan:
    """Return the plan. `jobs` has the columns of the other jobs' tables, where their settings tell them."""
    query = normal_query(tree.parse_query(sql))
    if not datasets:
        return QueryPlan(query, query, ())
    try:
        return _plan(query, datasets, jobs, {name: heads(name) for name in datasets})
    except UnknownColumnError:  # only some files may have it
        return _plan(query, datasets, jobs, {name: heads(name, True) for name in datasets})


def _plan(
    query: Node,
    datasets: Mapping[str, Dataset],
    jobs: Mapping[str, list[str]],
    heads: dict[str, DatasetHead],
) -> QueryPlan:
    query = with_names_as_in_heads(query, heads.values())
    names = _names_in(query)
    by_lower_case, reads = {name.lower(): name for name in datasets}, list[Read]()

    def as_read(table: Node) -> Node:
        if not (dataset := by_lower_case.get(table["table_name"].lower())):
            return table
        alias, traits = tree.alias_of(table), datasets[dataset].traits
        listed, unlisted = _offered(heads[dataset], names, alias, traits.is_case_sensitive)
        name = f"{dataset} #{len(reads) + 1}"
        facts = traits.is_case_sensitive, heads[dataset].is_open, traits.has_own_time
        reads.append(Read(name, dataset, listed, unlisted, *facts))
        return table | tree.table_named(name) | {"alias": alias}

    rest = tree.with_tables(query, as_read)
    open_jobs = [name.lower() for name, columns in jobs.items() if not columns]
    job_columns = {name.lower(): columns for name, columns in jobs.items()}
    for table in tree.tables_named(query):
        if (name := table["table_name"].lower()) in open_jobs:
            job_columns[name] = list({*job_columns[name], *_qualified(names, tree.alias_of(table))})
    plan = QueryPlan(query, rest, tuple(reads), job_columns)
    while True:
        try:
            probe = NameProbe(plan)
            _refuse_ambiguous_names(plan, probe, heads)
            return replace(plan, reads=tuple(map(partial(_resolved, probe), plan.reads)))
        except BindError as error:
            if not error.unknown_column or _has_columns_of_its_own(query):
                return plan  # its types may be needed to bind it, and the Finish has those
            plan = _with_column(plan, error.unknown_column, open_jobs)


def _refuse_ambiguous_names(
    plan: QueryPlan, probe: NameProbe, heads: dict[str, DatasetHead]
) -> None:
    """Refuse a name that a header has twice. Beside a star, the scan would not learn of its use."""
    for read in plan.reads:
        for name in sorted(probe.named(read.table)):
            if refusal := heads[read.dataset].ambiguous.get(normalize_name(name)):
                raise TallyError(refusal)


def _with_column(plan: QueryPlan, name: str, open_jobs: list[str]) -> QueryPlan:
    """Return the plan with an unknown column in the next table whose columns are not all known."""
    for job in open_jobs:
        if name not in plan.jobs[job]:
            return replace(plan, jobs={**plan.jobs, job: [*plan.jobs[job], name]})
    for place, read in enumerate(plan.reads):
        if read.is_open and name not in read.listed:
            wider = replace(read, listed=(*read.listed, name))
            return replace(plan, reads=(*plan.reads[:place], wider, *plan.reads[place + 1 :]))
    known = [column for read in plan.reads for column in read.listed]
    known += (column for columns in plan.jobs.values() for column in columns)
    known += (node["alias"] for node in tree.all_nodes(plan.written) if "class" in node)
    hint = nearest(name, [column for column in dict.fromkeys(known) if column not in ("", name)])
    raise UnknownColumnError(f"unknown column {name!r}. {hint}")


def _qualified(names: list[list[str]], alias: str) -> list[str]:
    return [parts[1] for parts in names if len(parts) == 2 and parts[0].lower() == alias.lower()]


def _resolved(probe: NameProbe, read: Read) -> Read:
    """Return the read with what the binder has said of the names in its SELECT."""
    meanings = probe.meanings(read.table)
    row_names = {name: tree.column(own) for name, own in meanings.items() if isinstance(own, str)}
    read = replace(read, row_names=row_names, is_correlated=probe.is_correlated(read.table))
    items = {name: item for name, item in meanings.items() if not isinstance(item, str)}
    for _ in items:  # an item may name another
        for name, item in items.items():
            with suppress(NotSplitError):
                row_names[name] = read.over_one_row(item)
    return read


def _has_columns_of_its_own(query: Node) -> bool:
    """Tell whether an inner query gives columns that only types or values can tell."""
    for node in tree.all_nodes(query):
        items = node.get("select_list", ()) if node is not query else ()
        if node.get("type") in ("PIVOT", "SHOW_REF") or any(
            gives_several_columns(item) and not tree.is_star(item) for item in items
        ):
            return True
    return False


def _names_in(query: Node) -> list[list[str]]:
    """Return the parts of each name that may be a column's, with its qualifiers."""
    names = []
    for node in tree.all_nodes(query):
        names += [node["column_names"]] if tree.is_column(node) else []
        for table in joined_tables(node) if node.get("using_columns") else ():
            names += ([tree.alias_of(table), name] for name in node["using_columns"])
    return names


def _offered(
    head: DatasetHead, names: list[list[str]], alias: str, keeps_letter_case: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a table's listed columns, and those that it has only because the query names them."""
    spelling = {normalize_name(parts[-1]): parts[-1] for parts in reversed(names)}
    listed = {normalize_name(name): name.strip() for name in reversed(head.columns)}
    exact = sorted({parts[-1] for parts in names if keeps_letter_case}.intersection(head.columns))
    listed |= {normalize_name(name): name for name in exact}  # which tells such keys apart
    for name in exact:
        if (other := listed[normalize_name(name)]) != name:
            raise TallyError(
                f"{name!r} and {other!r} differ only in letter case, which SQL ignores. "
                f"Give one another name in the dataset's {setting('aliases', {'other_' + other.lower(): [name]})}."
            )
    listed = {key: listed[key] for key in map(normalize_name, head.columns)}
    unlisted = {key: spelling[key] for key in map(normalize_name, head.unlisted) if key in spelling}
    for name in _qualified(names, alias) if head.is_open else ():
        if normalize_name(name) not in unlisted:
            listed.setdefault(normalize_name(name), name)
    further = (name for key, name in unlisted.items() if key not in listed)
    return tuple(listed.values()), tuple(further)
