"""Writes orders by region, as CSV, zip, JSON and Parquet."""

import zipfile
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from isal import igzip, isal_zlib

from workloads.drawing import as_bytes, skewed, text, words


def write_amounts(data: Path, regions: list[str], cents: np.ndarray) -> None:
    sums = (f"{k},{v // 100}.{v % 100:02}\n" for k, v in zip(regions, cents, strict=True))
    (data.parent / "amounts.csv").write_text("".join(sums))


def delivery(
    data: Path, files: int, rows: int, rng: np.random.Generator, quote: str = ""
) -> Iterable[tuple]:
    """Six comma-separated columns, no header. Answer: rows for each value of column 4."""
    names = words(rng, 20_000, [""])
    regions = ["APAC", "EMEA", "LATAM", "NA"]
    days = pa.array([f"{datetime(2024, 1, 1) + timedelta(days=d):%Y-%m-%d}" for d in range(366)])
    totals, amounts = np.zeros((2, len(regions)), dtype=np.int64)
    for index in range(files):
        region = rng.choice(len(regions), rows, p=[0.25, 0.3, 0.1, 0.35])
        cents = rng.integers(0, 100_000, rows)
        amount = pc.binary_join_element_wise(
            text(cents // 100), pc.utf8_lpad(text(cents % 100), 2, "0"), "."
        )
        lines = pc.binary_join_element_wise(
            text(np.arange(rows) + index * rows), names.take(skewed(rng, len(names), rows)),
            days.take(rng.integers(0, len(days), rows)), pa.array(regions).take(region),
            amount, text(rng.integers(1, 50, rows)), f"{quote},{quote}",
        )  # fmt: skip
        lines = pc.binary_join_element_wise(quote, lines, quote, "")
        np.add.at(amounts, region, cents)
        (data / f"datafile{index:04}.csv.gz").write_bytes(igzip.compress(as_bytes(lines), 2))
        totals += np.bincount(region, minlength=len(regions))
    write_amounts(data, regions, amounts)
    return zip(regions, totals.tolist(), strict=True)


def zipped(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """The delivery, and beside it in zip/ the same in one archive, deflated alike."""
    answer = delivery(data, files, rows, rng)
    (data.parent / "zip/data").mkdir(parents=True, exist_ok=True)
    zipfile.zlib = isal_zlib
    with zipfile.ZipFile(
        data.parent / "zip/data/all.zip", "w", zipfile.ZIP_DEFLATED, True, 2
    ) as archive:
        for path in sorted(data.iterdir()):
            archive.writestr(path.stem, igzip.decompress(path.read_bytes()))
    return answer


def orders(data: Path, files: int, rows: int, rng: np.random.Generator, save) -> Iterable[tuple]:
    """Typed columns. Answer: rows for each region, and in amounts.csv their amounts."""
    names, regions = words(rng, 20_000, [""]), pa.array(["APAC", "EMEA", "LATAM", "NA"])
    totals, amounts = np.zeros((2, len(regions)), dtype=np.int64)
    for index in range(files):
        region, cents = rng.integers(0, len(regions), rows), rng.integers(0, 100_000, rows)
        columns = {
            "id": np.arange(rows) + index * rows,
            "name": names.take(skewed(rng, len(names), rows)),
            "region": regions.take(region),
            "amount": cents / 100,
            "items": rng.integers(1, 50, rows),
        }
        save(pa.table(columns), data / f"part-{index:04}")
        totals += np.bincount(region, minlength=len(regions))
        np.add.at(amounts, region, cents)
    keys = regions.to_pylist()
    write_amounts(data, keys, amounts)
    return zip(keys, totals.tolist(), strict=True)


def save_parquet(table: pa.Table, stem: Path) -> None:
    pq.write_table(table, stem.with_suffix(".parquet"))


def save_json_lines(table: pa.Table, stem: Path) -> None:
    nested = pl.DataFrame(table).select(
        "id", pl.struct("name", "items").alias("by"), "region", "amount"
    )
    nested.write_ndjson(stem.with_suffix(".jsonl"))


def save_json_twice(table: pa.Table, stem: Path) -> None:
    save_json_lines(table, stem)
    records = stem.with_suffix(".jsonl").read_bytes().rstrip().replace(b"\n", b",")
    (folder := stem.parents[1] / "array/data").mkdir(parents=True, exist_ok=True)
    (folder / f"{stem.name}.json").write_bytes(b"[%s]" % records)
