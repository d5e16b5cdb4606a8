"""Joins a rows job's partials end to end."""

import base64
from collections.abc import Iterator

import polars as pl
from xopen import zstd  # type: ignore[attr-defined]

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.rows import Rows
from tallyflow.errors import TallyError
from tallyflow.jobs.table_types import TableTypes
from tallyflow.kernels.keys import integers_of_key, split_key
from tallyflow.kernels.text import Text, padded
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.entries import Entries
from tallyflow.values.polars_series import to_polars

BATCH_BYTES = 8 << 20


def merge(job: Rows, merging: Merging) -> None:
    dataset = merging.ledger.dataset
    traits = dataset.traits
    known = [
        *(["time"] if traits.has_own_time else []),
        *(dataset.columns or traits.columns * (not dataset.pattern)),
    ]
    seen = list({name: None for partial in merging.ledger.good for name in partial.states.facts})
    # The job's spelling of a name wins over a file's.
    spelling = {
        normalize_name(name): name
        for name in reversed([*job.named_columns(), *seen, *known, *dataset.derive])
    }
    wanted = job.select or [*known, *seen, *dataset.derive] or job.named_columns() or ["row"]
    names = {normalize_name(name): spelling.get(normalize_name(name), name) for name in wanted}
    counts = set(traits.counts) - set(map(normalize_name, dataset.derive))
    types, stored_typed = (
        TableTypes(merging.ledger, merging.root),
        {*counts, *(["time"] if traits.has_own_time else [])},
    )
    merging.table.describe(
        types.description(name for key, name in names.items() if key not in stored_typed)
    )

    def typed(key: str, cells: Text) -> pl.Series:
        if key == "time" and traits.has_own_time:
            times = pl.Series(integers_of_key(cells)).cast(pl.Datetime("us", "UTC"))
            return times.dt.convert_time_zone(job.timezone)
        if key not in counts:
            return types.with_all_places(
                key, to_polars(cells, empty_as_null=key not in traits.never_null)
            )
        numbers = to_polars(cells).cast(pl.Int64, strict=False)
        if numbers.has_nulls():
            raise TallyError(f"a value of {key} is past 2^63. Leave the column out with select.")
        return numbers

    for columns, stored in _batches(merging.ledger):
        rows = Entries.unpacked(padded(stored), len(stored), 0).keys
        present = dict(
            zip(map(normalize_name, columns), split_key(rows, len(columns)), strict=True)
        )
        absent = Text.repeated(b"", len(rows))
        frame = {name: typed(key, present.get(key, absent)) for key, name in names.items()}
        merging.table.write(pl.DataFrame(frame).to_arrow())


def _batches(ledger: Ledger) -> Iterator[tuple[list[str], bytes]]:
    """Yield the stored rows in input order, with their columns' names; at least one batch."""
    columns, held = list[str](), bytearray()
    for partial in ledger.partials():
        parts = (
            zstd.decompress((ledger.store.folder / p.name).read_bytes())
            for p in partial.states.parts
        )
        for stored in parts if partial.states.parts else [base64.b64decode(partial.states.inline)]:
            if held and (partial.states.facts != columns or len(held) > BATCH_BYTES):
                yield columns, bytes(held)
                held.clear()
            columns = partial.states.facts
            held += stored
    yield columns, bytes(held)
