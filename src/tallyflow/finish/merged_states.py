"""Combines the states of files that stay as they are, so that a later Finish reads each of their keys once.

Nothing is merged for a first table, which may be the only one.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.merge.ledger import Ledger
from tallyflow.plan.aggregates import STATES
from tallyflow.plan.nodes import Aggregate
from tallyflow.scan.parquet_parts import ROW_GROUP_ROWS, GrowingPart
from tallyflow.scan.parts import stored_type
from tallyflow.sources.input_file import InputFile
from tallyflow.store.files import digest
from tallyflow.store.partials import DRAFT, Partial, PartialStore, States

FEWEST_FILES = 8  # in one merged state
MOST_MERGED = 16  # so that a file that goes undoes about a sixteenth of them
LEAST_GAIN = 0.6  # of the rows that are left; with more, the keys hardly repeat across files
MEASURE = re.compile(r"([sn])(\d+)")

FilePartials = list[tuple[InputFile, Partial]]
SizedPaths = Sequence[tuple[Path, int]]  # of Parquet, each with its count of rows


def merged_states(
    database: DuckDBPyConnection,
    ledger: Ledger,
    number: int,
    types: dict[str, str],
    rows_of: Callable[[FilePartials], str],
) -> tuple[SizedPaths, FilePartials]:
    """Return the files of a stored table's merged states, and the good entries that they do not cover."""
    entries = [entry for entry in ledger.entries if not entry[1].fault]
    output, snapshot = ledger.scan.output, ledger.stored.snapshot
    if not (snapshot and ledger.unchanged and isinstance(output, Aggregate)):
        return (), entries
    is_of_picks = number > len(output.values)  # whose rows keep their order
    if is_of_picks or not (items := _combining(output, types)):
        return (), entries
    uses, table_key = Counter(partial.name for _, partial in entries), digest(number, types)
    free = {name: ledger.copies[name].stamp for name in ledger.unchanged if uses[name] == 1}
    held, is_of_use = list[Partial](), True

    def take(merged: Partial) -> None:
        held.append(merged)
        for name in merged.states.facts["members"]:
            del free[name]

    for merged in filter(None, map(snapshot.merged.load, snapshot.merged_names())):
        facts = merged.states.facts
        if facts["table"] == table_key and facts["members"].items() <= free.items():
            is_of_use &= facts["is_of_use"]
            if facts["is_of_use"] and snapshot.merged.parts_hold(merged):
                take(merged)
    loose = [entry for entry in entries if entry[1].name in free]
    size = max(FEWEST_FILES, len(entries) // MOST_MERGED)
    with suppress(OSError):  # they only save time
        for start in range(0, len(loose) - size + 1, size):
            if not is_of_use:
                break
            group = loose[start : start + size]
            facts = {"table": table_key, "members": {own.name: free[own.name] for _, own in group}}
            query = f"select {', '.join(items)} from ({rows_of(group)}) group by all"
            merged = _stored(database, query, snapshot.merged, facts, _part_rows(group, number))
            if is_of_use := merged.states.facts["is_of_use"]:
                take(merged)
    covered = {name for merged in held for name in merged.states.facts["members"]}
    files = [(snapshot.folder / part.name, part.rows) for own in held for part in own.states.parts]
    return files, [entry for entry in entries if entry[1].name not in covered]


def _combining(output: Aggregate, types: dict[str, str]) -> list[str]:
    """Return the items that combine the table's rows; none if that would change any result."""
    items = []
    for name, sql_type in types.items():
        kind, number = measure.groups() if (measure := MEASURE.fullmatch(name)) else ("", "")
        function = STATES[output.states[int(number)].function].combined_by if kind == "s" else "sum"
        if not function or sql_type in ("DOUBLE", "FLOAT"):
            return []
        value = f"{function}({name})" if kind else name
        items.append(f"{value}::{stored_type(sql_type)} as {name}")
    return items


def _part_rows(entries: FilePartials, number: int) -> int:
    """Count the entries' rows in the parts of a table. Inline rows are left out: joining them always pays."""
    return sum(
        part.rows
        for _, partial in entries
        for table, part in zip(partial.states.facts["tables"], partial.states.parts, strict=False)
        if table == number
    )


def _stored(
    database: DuckDBPyConnection,
    query: str,
    store: PartialStore,
    facts: dict[str, object],
    rows: int,
) -> Partial:
    """Store the query's rows as a merged state. If they hardly shrink `rows`, store only that verdict."""
    draft, part = store.draft_part(DRAFT), None
    for batch in database.sql(query).to_arrow_reader(ROW_GROUP_ROWS):
        table = pa.Table.from_batches([batch])
        part = part or GrowingPart(draft, table)
        part.append(table)
    is_of_use = not (part and rows and part.rows > LEAST_GAIN * rows)
    parts = [part.close()] if part and is_of_use else []
    merged = Partial(DRAFT, states=States(parts=parts, facts=facts | {"is_of_use": is_of_use}))
    store.save(merged, digest(facts))
    draft.path.unlink(missing_ok=True)
    return merged
