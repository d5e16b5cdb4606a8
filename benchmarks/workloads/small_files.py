"""Writes small files, which are many, wide or full of rejects."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from workloads.drawing import words


def small(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Tiny CSV files. Answer: rows for each region."""
    totals = Counter[str]()
    for index in range(files):
        regions = rng.choice(["APAC", "EMEA", "LATAM", "NA"], rows).tolist()
        (data / f"{index:05}.csv").write_text(
            "id,region\n" + "".join(f"{index},{r}\n" for r in regions)
        )
        totals.update(regions)
    return totals.items()


def rejects(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Good rows, with `rows` too long ones amid them. Answer: good rows for each region."""
    for index in range(files):
        good = f"{index},EMEA\n" * 200
        bad = "1,NA,extra\n" * rows
        (data / f"{index:05}.csv").write_text(f"id,region\n{good}{bad}{good}")
    return [("EMEA", 400 * files)]


def wide(data: Path, files: int, columns: int, rng: np.random.Generator) -> Iterable[tuple]:
    """A header and ten rows, the region last. Answer: rows for each region."""
    header = "".join(f"c{number}," for number in range(columns - 1)) + "region\n"
    for index in range(files):
        cells = rng.integers(0, 1000, (10, columns - 1)).astype(str)
        lines = (",".join(row) + ",EMEA\n" for row in cells.tolist())
        (data / f"{index:05}.csv").write_text(header + "".join(lines))
    return [("EMEA", 10 * files)]


def mixed(data: Path, files: int, columns: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Integers, decimals, categories, dates and names in turn. Answer: each column's type."""
    names, regions = words(rng, 20_000, [""]).to_pylist(), ["north", "south", "east", ""]
    kinds = [
        ("integer", lambda n: str(n % 1000)),
        ("number", lambda n: f"{n / 100:.2f}"),
        ("string", lambda n: regions[n % len(regions)]),
        ("date", lambda n: f"{datetime(2024, 1, 1) + timedelta(days=n % 366):%Y-%m-%d}"),
        ("string", lambda n: names[n]),
    ]
    kind_of = {f"c{number}": kinds[number % len(kinds)] for number in range(columns)}
    for index in range(files):
        lines = [",".join(kind_of)]
        for drawn in rng.integers(0, len(names), (50, columns)).tolist():
            cells = (spell(n) for (_, spell), n in zip(kind_of.values(), drawn, strict=True))
            lines.append(",".join(cells))
        (data / f"{index:05}.csv").write_text("\n".join(lines) + "\n")
    return [(name, kind) for name, (kind, _) in kind_of.items()]
