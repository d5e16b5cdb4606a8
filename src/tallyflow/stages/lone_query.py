"""Makes the config of a query that stands alone, as the command and Python take it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from tallyflow.config.base import as_list, normalize_name
from tallyflow.config.load import validate
from tallyflow.errors import TallyError
from tallyflow.jobs.sql import LONE_QUERY
from tallyflow.plan.row_scans import named
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.parameters import Parameters, with_parameters
from tallyflow.stages.guessed_records import Question
from tallyflow.stages.query_cures import (
    TableSpeller,
    as_call,
    as_dict_item,
    as_keyword,
    as_yaml,
    respelled_for,
)
from tallyflow.stages.run import Run
from tallyflow.stages.sniff import format_setting
from tallyflow.stages.table_calls import TableCall, is_table_call
from tallyflow.store.files import digest
from tallyflow.store.workspace import is_piped
from tallyflow.wording import free_name

Settings = dict[str, Any]
LOOKS_LIKE_A_PATH = re.compile(r"[/.*?]|^-$")


class LoneQuery:
    """A query may name the tables of `config`, and quoted paths and calls of `read`, which become datasets."""

    def __init__(
        self, sql: str, config: Mapping[str, Any], root: Path, parameters: Parameters = ()
    ) -> None:
        self.sql, self.config, self.root = sql, dict(config), root
        self.tables: dict[str, Settings] = {}  # the settings that the query gives, by dataset
        self._calls: dict[str, TableCall] = {}
        self._names: dict[str, str] = {}  # of the datasets, by the digest of what names them
        names = (name for section in ("datasets", "jobs") for name in config.get(section, {}))
        self._taken = set(map(str.lower, names))
        with named(LONE_QUERY):
            written = tree.parse_query(sql)
            query = with_parameters(written, parameters)
            self._defined = _names_of_definitions(query)
            query = tree.with_tables(query, self._with_dataset)
            query = tree.transformed(query, self._without_call)
        if query != written:
            self.sql = tree.query_sql(query)
        self._query = query
        tables = (table["table_name"] for table in tree.tables_named(query))
        self.job_name = free_name(LONE_QUERY, [*self._taken, *tables])

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def _with_dataset(self, table: tree.Node) -> tree.Node:
        path = ".".join(table["qualified_name"]["path"])
        if path.lower() in self._taken or not self._is_path(path):
            return table
        return table | tree.table_named(self._dataset_of({"files": [path]}, path))

    def _without_call(self, table: tree.Node) -> tree.Node:
        if not is_table_call(table):
            return table
        call = TableCall(table)
        if table["with_ordinality"] != "WITHOUT_ORDINALITY":
            raise TallyError(
                f"{call.name}: WITH ORDINALITY is not taken. Name line_number instead."
            )
        self._calls[name := self._dataset_of(call.settings, table["function"])] = call
        kept = {key: table[key] for key in ("alias", "sample", "column_name_alias")}
        named_table: tree.Node = tree.select([], "from t")["from_table"]
        return named_table | kept | tree.table_named(name)

    def _is_path(self, name: str) -> bool:
        return bool(LOOKS_LIKE_A_PATH.search(name)) or (self.root / name).exists()

    def _dataset_of(self, settings: Settings, written: object) -> str:
        """Name a dataset after its file, as DuckDB does, or else after its folder."""
        if (key := digest(written)) not in self._names:
            stems = (
                part.partition(".")[0] for part in reversed(PurePath(settings["files"][0]).parts)
            )
            stem = next((s for s in stems if re.fullmatch(r"\w[\w-]{0,80}", s, re.A)), "input")
            taken = self._taken | self._defined | set(map(str.lower, self.tables))
            self._names[key] = stem if stem.lower() not in taken else f"{stem}_{key[:6]}"
            self.tables[self._names[key]] = settings
        return self._names[key]

    def state_name(self) -> str:
        """Return one name for all queries of the same files, so that only the last holds its partials."""
        files = {name: settings["files"] for name, settings in self.tables.items()}
        datasets = self.config.get("datasets", {}).items()
        lasting = {name: own for name, own in datasets if not is_piped(str(own.get("files")))}
        return f"sql_{digest(files, lasting)[:8]}"

    def dataset(self, name: str, settings: Settings, tell: Callable[[str], None]) -> Settings:
        """Return a dataset's settings with the format that its files evidently have."""
        settings = settings | format_setting(settings, self.root, _question_of(self._query), tell)
        return self._calls[name].completed(settings, self.root) if name in self._calls else settings

    def respelled(self, message: str, as_dicts: Collection[str] = ()) -> str:
        """Return a message with each setting as its table takes it: in `read`, in a dict, or in the config."""
        tables = [TableSpeller(own["files"], as_call(own)) for own in self.tables.values()]
        for name, settings in self.config.get("datasets", {}).items():
            spell = as_dict_item if name in as_dicts else as_yaml
            tables.append(TableSpeller(list(map(str, as_list(settings.get("files", [])))), spell))
        otherwise = as_keyword if self.tables else as_dict_item if as_dicts else as_yaml
        return respelled_for(tables, otherwise, message)

    def as_config(self, name: str, datasets: Mapping[str, Settings], job: Settings) -> Settings:
        """Return the config with those further datasets, the query's job and only the jobs that it needs."""
        jobs = {**self.config.get("jobs", {}), name: {"kind": "sql", "query": self.sql} | job}
        config = self.config | {"datasets": {**self.config.get("datasets", {}), **datasets}}
        upstream = Run(self.root, validate(config | {"jobs": jobs}, ["options"])).upstream
        needed = [name]
        for job_name in needed:
            needed += (other for other in upstream[job_name] if other not in needed)
        return config | {"jobs": {key: settings for key, settings in jobs.items() if key in needed}}


def _names_of_definitions(query: tree.Node) -> set[str]:
    """Return the names that its WITH clauses define, which would hide a dataset of that name."""
    maps = (node["cte_map"]["map"] for node in tree.all_nodes(query) if "cte_map" in node)
    return {definition["key"].lower() for definitions in maps for definition in definitions}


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
