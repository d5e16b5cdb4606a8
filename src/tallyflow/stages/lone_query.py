"""Makes the config of a query that stands alone, as the command and Python take it."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.config.load import validate
from tallyflow.jobs.sql import LONE_QUERY
from tallyflow.plan.row_scans import named
from tallyflow.plan.sql import tree
from tallyflow.stages.guessed_records import Question
from tallyflow.stages.run import Run
from tallyflow.stages.sniff import format_setting
from tallyflow.store.files import digest
from tallyflow.wording import free_name

Settings = dict[str, Any]
LOOKS_LIKE_A_PATH = re.compile(r"[/.*?]|^-$")


class LoneQuery:
    """The query may name the tables of `config`, and quoted paths, which become datasets."""

    def __init__(self, sql: str, config: Mapping[str, Any], root: Path) -> None:
        self.sql, self.config, self.root = sql, dict(config), root
        self.paths: dict[str, str] = {}  # by the name of its dataset
        names = (name for section in ("datasets", "jobs") for name in config.get(section, {}))
        self._taken = set(map(str.lower, names))
        with named(LONE_QUERY):
            query = tree.parse_query(sql)
        query = tree.with_tables(query, self._with_dataset)
        if self.paths:
            self.sql = tree.query_sql(query)
        self._query = query
        tables = (table["table_name"] for table in tree.tables_named(query))
        self.job_name = free_name(LONE_QUERY, [*self._taken, *tables])

    def _with_dataset(self, table: tree.Node) -> tree.Node:
        path = ".".join(table["qualified_name"]["path"])
        is_path = path.lower() not in self._taken and self._is_path(path)
        return table | tree.table_named(self._dataset_of(path)) if is_path else table

    def _is_path(self, name: str) -> bool:
        return bool(LOOKS_LIKE_A_PATH.search(name)) or (self.root / name).exists()

    def _dataset_of(self, path: str) -> str:
        """Name a dataset after its file, as DuckDB does, or else after its folder."""
        if known := next((name for name, each in self.paths.items() if each == path), None):
            return known
        stems = (part.partition(".")[0] for part in reversed(PurePath(path).parts))
        stem = next((each for each in stems if re.fullmatch(r"\w[\w-]{0,80}", each, re.A)), "input")
        taken = self._taken | set(map(str.lower, self.paths))
        name = stem if stem.lower() not in taken else f"{stem}_{digest(path)[:6]}"
        self.paths[name] = path
        return name

    def state_name(self) -> str:
        """Return one name for all queries of the same files, so that only the last holds its partials."""
        return f"sql_{digest(self.paths, self.config.get('datasets'))[:8]}"

    def dataset(self, settings: Settings, tell: Callable[[str], None]) -> Settings:
        """Return a dataset's settings with the format that its files evidently have."""
        return settings | format_setting(settings, self.root, _question_of(self._query), tell)

    def as_config(self, name: str, datasets: Mapping[str, Settings], job: Settings) -> Settings:
        """Return the config with those further datasets, the query's job and only the jobs that it needs."""
        jobs = {**self.config.get("jobs", {}), name: {"kind": "sql", "query": self.sql} | job}
        config = self.config | {"datasets": {**self.config.get("datasets", {}), **datasets}}
        upstream = Run(self.root, validate(config | {"jobs": jobs}, ["options"])).upstream
        needed = [name]
        for each in needed:
            needed += (other for other in upstream[each] if other not in needed)
        return config | {"jobs": {key: each for key, each in jobs.items() if key in needed}}


def _question_of(query: tree.Node) -> Question:
    """Return the names of columns in the query, but for those that only it defines."""
    nodes, tables = list(tree.all_nodes(query)), tree.tables_named(query)
    qualifiers = {tree.alias_of(table).lower() for table in tables}

    def names_in(nodes: Iterable[tree.Node]) -> list[str]:
        paths = (node["column_names"] for node in nodes if tree.is_column(node))
        return [path[len(path) > 1 and path[0].lower() in qualifiers] for path in paths]

    aliases = {
        normalize_name(node["alias"])
        for node in nodes
        if "class" in node
        and node["alias"]
        and node["alias"].lower() not in map(str.lower, names_in(tree.all_nodes(node)))
    }
    joined = (name for node in nodes for name in node.get("using_columns") or ())
    names = Question.of_columns([*names_in(nodes), *joined]).names - aliases
    return Question(names, any(map(tree.is_star, query.get("select_list", ()))), len(tables) > 1)
