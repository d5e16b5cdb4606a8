"""Writes inputs with millions of different keys."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from workloads.drawing import CHUNK_ROWS, as_bytes, skewed, text, words


def people(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """First name, last name, phone, ZIP. Answer: people sharing a name, by first ZIP digit."""
    firsts = words(rng, 2_000, ["", "", "š", "a"])
    lasts = words(rng, 50_000, ["", "ová", "ák", "er"])
    drawn = []
    for index in range(files):
        with (data / f"people{index:03}.csv").open("wb") as out:
            for start in range(0, rows, CHUNK_ROWS):
                count = min(CHUNK_ROWS, rows - start)
                first, last = skewed(rng, len(firsts), count), skewed(rng, len(lasts), count)
                zips = rng.integers(0, 100_000, count)
                lines = pc.binary_join_element_wise(
                    firsts.take(first), lasts.take(last),
                    text(rng.integers(10**8, 10**9, count)), pc.utf8_lpad(text(zips), 5, "0"), ",",
                )  # fmt: skip
                out.write(as_bytes(lines))
                drawn.append(((first * len(lasts) + last) * 10 + zips // 10_000).astype(np.uint32))
    distinct, counts = np.unique(np.concatenate(drawn), return_counts=True)
    shared = counts > 1
    totals = Counter[int]()
    for region in range(10):
        totals[region] = int(counts[shared & (distinct % 10 == region)].sum())
    return (+totals).items()


def keys(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """A key and an amount. Answer: the number of keys, and the sum of all amounts."""
    order, amounts = rng.permutation(files * rows), rng.integers(0, 1000, files * rows)
    for index in range(files):
        mine = slice(index * rows, (index + 1) * rows)
        lines = pc.binary_join_element_wise(
            "customer-", text(order[mine]), ",", text(amounts[mine]), ""
        )
        (data / f"keys{index:03}.csv").write_bytes(as_bytes(lines))
    return [("keys", files * rows), ("amount", int(amounts.sum()))]


def prose(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Lines of ten words, drawn by Zipf's law. Answer: the count of each word."""
    vocabulary = words(rng, 100_000, ["", "", "s", ","])
    weights = 1 / np.arange(1, len(vocabulary) + 1)
    totals = np.zeros(len(vocabulary), dtype=np.int64)
    for index in range(files):
        drawn = rng.choice(len(vocabulary), (10, rows), p=weights / weights.sum())
        lines = pc.binary_join_element_wise(*(vocabulary.take(column) for column in drawn), " ")
        (data / f"text{index:03}.txt").write_bytes(as_bytes(lines))
        totals += np.bincount(drawn.ravel(), minlength=len(vocabulary))
    return ((word, n) for word, n in zip(vocabulary.to_pylist(), totals.tolist(), strict=True) if n)
