"""The kernels that only blocks of real size reach."""

import numpy as np
import pytest

from tallyflow.formats.blocks import Block
from tallyflow.formats.fields import FILTERED_SIZES, Fields, offsets_of


@pytest.mark.parametrize("edge", [FILTERED_SIZES.start, FILTERED_SIZES.stop])
@pytest.mark.parametrize("density", [0, 0.15, 1])
def test_offsets_are_numpys_on_both_sides_of_each_size_limit(edge, density):
    rng = np.random.default_rng(1)
    for size in (edge - 1, edge, edge + 13):
        mask = rng.random(size) < density
        assert np.array_equal(offsets_of(mask), np.flatnonzero(mask))


@pytest.mark.parametrize("ragged", [False, True])
def test_a_large_block_splits_as_python_splits_it(ragged):
    rng = np.random.default_rng(2)
    rows = [[str(n) * rng.integers(0, 5) for _ in range(3)] for n in range(10_000)]
    if ragged:
        rows[77].append("one more")
    block = Block("".join(",".join(row) + "\n" for row in rows).encode())
    assert len(block.data) in FILTERED_SIZES
    fields = Fields.split(block, b",", 3)
    for n in (0, 1, 2, -1):
        assert fields.text(n).to_list() == [row[n] for row in rows]
    assert fields.only(np.arange(len(rows)) % 2 == 1).text(1).to_list() == [
        r[1] for r in rows[1::2]
    ]
