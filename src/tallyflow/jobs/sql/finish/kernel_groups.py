"""Writes the groups that the kernels have stored as a table of keys and states."""

from functools import reduce
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from tallyflow.jobs.table_types import TableTypes
from tallyflow.jobs.tally import Groups
from tallyflow.jobs.tally.decimals import as_column
from tallyflow.jobs.tally.layout import Layout
from tallyflow.jobs.tally.measures import Scale, Sum
from tallyflow.kernels.keys import integers_of_key, split_key
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.split.states import ROWS
from tallyflow.plan.sql import tree
from tallyflow.shuffle.entries import Accumulator, Entries
from tallyflow.shuffle.reader import Parts
from tallyflow.values.polars_series import to_polars


def write_kernel_groups(ledger: Ledger, root: Path, target: Path) -> None:
    """Write a row for each stored entry. Its keys are text, as in a tally's table."""
    output = ledger.scan.output
    assert isinstance(output, Groups)
    layout, folder = Layout(output), target.with_suffix(".parts")
    facts = [each.states.facts for each in ledger.good if each.states.facts]
    scales = [
        reduce(Scale.join, (Scale(*each[number]) for each in facts), Scale())
        for number in range(len(layout.measures))
    ]
    metadata = TableTypes(ledger, root).description(output.by).metadata()

    def table(entries: Entries) -> pl.DataFrame:
        keys = split_key(entries.keys, layout.key_columns)
        columns = {ROWS: pl.Series(entries.values[:, 0])}
        if output.timed:
            columns["time"] = pl.Series(integers_of_key(keys[0]) >> 1).cast(
                pl.Datetime("us", "UTC")
            )
        for name, cells in zip(output.by, keys[output.timed :], strict=False):
            columns[name] = to_polars(cells, name not in ledger.dataset.traits.never_null)
        for measure, scale in zip(layout.measures, scales, strict=True):
            if isinstance(measure, Sum):
                states = measure.unpack(entries.values[:, layout.starts[measure.state] :], scale)
                totals = measure.finished(states[measure.part("sum")], states, scale.places)
                bare = totals._replace(written_places=None)
                name = f"the sum of {measure.column}"
                columns[_state("sum", measure)] = as_column(name, bare, scale.is_narrow, 0)[0]
                columns[_state("count", measure)] = pl.Series(states[measure.part("count")])
        return pl.DataFrame(columns)

    folder.mkdir()
    parts = Parts.of(ledger.partials(), ledger.store, layout.width, folder, layout.route)
    level = pl.CompatLevel.oldest()
    schema = table(Accumulator(layout.width).entries()).to_arrow(compat_level=level).schema
    with pq.ParquetWriter(target, schema.with_metadata(metadata), compression="lz4") as writer:
        for entries in parts.pieces():
            writer.write_table(table(entries).to_arrow(compat_level=level))


def _state(function: str, measure: Sum) -> str:
    return tree.expression_sql(tree.build(f"{function}(x)", x=tree.column(measure.column)))
