"""A line of very many fields."""

import tracemalloc

import pytest

from tallyflow.kernels.records import Dialect

FIELDS = 300_000


@pytest.mark.parametrize("first", ["x", '"x"', '"x,y"'])
def test_its_cells_take_little_more_than_two_pointers_each(first):
    line = first + "," * (FIELDS - 1)
    records = Dialect(b",", b'"').split_bytes(f"a,b\n{line}\r\n".encode())
    tracemalloc.start()
    try:
        cells = records.cells(1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cells == [first.strip('"')] + [""] * (FIELDS - 1)
    assert peak < 24 * FIELDS
