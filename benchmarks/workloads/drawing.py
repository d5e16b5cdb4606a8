"""Draws the words and numbers that the workloads share, and spells them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SYLLABLES = [c + v for c in "bcdfghjklmnprstvz" for v in ("a", "e", "i", "o", "u", "ar", "en")]
CHUNK_ROWS = 2_000_000


def words(rng: np.random.Generator, count: int, endings: list[str]) -> pa.Array:
    """`count` distinct capitalised words."""
    found: dict[str, None] = {}
    while len(found) < count:
        for row in rng.integers(0, len(SYLLABLES), (count, 4)):
            stem = "".join(SYLLABLES[i] for i in row[: 2 + row[3] % 2])
            found[stem.capitalize() + endings[row[3] % len(endings)]] = None
    return pa.array(list(found)[:count])


def skewed(rng: np.random.Generator, size: int, count: int) -> np.ndarray:
    """Indexes below `size`, the low ones far more common."""
    return (size * rng.random(count) ** 3).astype(np.int64)


def text(values: np.ndarray) -> pa.Array:
    return pc.cast(pa.array(values), pa.string())


def as_bytes(lines: pa.Array) -> bytes:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return joined[0].as_buffer().to_pybytes() + b"\n"
