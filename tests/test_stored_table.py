"""What checks and plots read from a table of several batches, against plain Python."""

import random
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.outputs.plots.leaders import largest_rows, largest_totals
from tallyflow.outputs.stored_table import BATCH_ROWS, StoredTable


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Return the rows as a shop, a rate and an amount, and their table."""
    rng, shops = random.Random(1), [None, "", *(f"é{n}" for n in range(3000))]
    amounts = [None, *(Decimal(n) / 10 for n in range(-9000, 9000))]
    count = 2 * BATCH_ROWS + 7
    columns = [rng.choices(cells, k=count) for cells in (shops, [0.0, -0.0, 1.5, None], amounts)]
    path = tmp_path_factory.mktemp("tables [2024]") / "table.parquet"
    pq.write_table(pa.table(columns, ["shop", "rate", "a.b"]), path, row_group_size=50_000)
    return list(zip(*columns, strict=True)), StoredTable(path)


def label(shop):
    return "(empty)" if shop is None else shop


def test_rows_are_counted_in_order_of_first_appearance(drawn):
    rows, table = drawn
    counted = table.count_by(["rate", "shop"], "n").to_pylist()
    wanted = Counter((rate, shop) for shop, rate, _ in rows)
    assert [((row["rate"], row["shop"]), row["n"]) for row in counted] == list(wanted.items())


def test_the_largest_rows_come_first_and_ties_go_by_label(drawn):
    rows, table = drawn
    sizes = [(-abs(float(amount)), label(shop)) for shop, _, amount in rows if amount is not None]
    leaders = largest_rows(table, ["shop"], ["a.b"], 50)
    shown = zip(-abs(leaders.values[:, 0]), leaders.labels.to_strings(), strict=True)
    assert (list(shown), leaders.keys) == (sorted(sizes)[:50], len(sizes))


def test_the_largest_totals_are_taken_over_all_batches(drawn):
    rows, table = drawn
    totals = Counter()
    for shop, rate, _ in rows:
        totals[label(shop)] += rate or 0
    leaders = largest_totals(table, ["shop"], "rate", 30)
    assert leaders.labels.to_strings() == sorted(totals, key=lambda key: (-totals[key], key))[:30]
    assert leaders.keys == len(totals)
