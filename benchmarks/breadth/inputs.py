"""`python -m breadth.inputs DIR NAME SCALE SEED` writes one of the folders that the shapes read.

Large inputs are runs of rows, picked at random from a drawn pool, since drawing every row anew
would take longer than all the engines together.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from isal import igzip
from workloads.access_logs import logs
from workloads.drawing import skewed, words
from xopen import zstd

RUN_ROWS = 1000
REGIONS = pl.Series(["north", "south", "east", "west", "overseas"])
COMPRESS = {".gz": lambda text: igzip.compress(text, 2), ".zst": zstd.compress}


def names(rng, count, rows):
    return pl.Series(words(rng, count, [""])).gather(skewed(rng, count, rows))


def days(rng, span, rows):
    return pl.Series(rng.integers(19_000, 19_000 + span, rows), dtype=pl.Int32).cast(pl.Date)


def cents(values):
    return (pl.Series(values) / 100).cast(pl.Decimal(15, 2))


def sales(rng, rows):
    return pl.DataFrame(
        {
            "id": rng.permutation(rows) + 10_000_000,
            "name": names(rng, 20_000, rows),
            "day": days(rng, 366, rows),
            "region": REGIONS.gather(rng.integers(0, len(REGIONS), rows)),
            "amount": cents(rng.integers(0, 100_000, rows)),
            "items": rng.integers(1, 50, rows),
        }
    )


def fixed_sales(rng, rows):
    """Return one column, of lines."""

    def digits(column, width):
        return column.cast(pl.Int64).cast(pl.String).str.zfill(width)

    line = pl.concat_str(
        "id",
        pl.col("name").str.head(12).str.pad_end(12),
        "day",
        pl.col("region").str.pad_end(8),
        digits(pl.col("amount") * 100, 8),
        digits(pl.col("items"), 2),
    )
    return sales(rng, rows).select(line)


def wide(rng, rows):
    kinds = (
        lambda: rng.integers(0, 100_000, rows),
        lambda: cents(rng.integers(0, 1_000_000, rows)),
        lambda: cents(rng.integers(0, 10_000, rows)),
        lambda: names(rng, 50, rows),
    )
    return pl.DataFrame({f"m{n}": kinds[n % 4]() for n in range(100)})


def events(rng, rows):
    start = int(datetime(2024, 5, 1).timestamp())
    seconds = pl.Series(start + np.sort(rng.integers(0, 30 * 86_400, rows)))
    page = names(rng, 20_000, rows).str.to_lowercase()
    return pl.DataFrame(
        {
            "at_time": pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S"),
            "visitor": 10**9 + skewed(rng, 6_000_000, rows),
            "url": "https://shop.example.org/catalogue/" + page + "/" + page.shuffle(seed=1)
            + "?campaign=" + names(rng, 500, rows) + "&medium=newsletter",
            "status": rng.choice([200, 301, 404, 500], rows, p=[0.9, 0.05, 0.04, 0.01]),
            "score": 1 + rng.random(rows) * 99,
        }
    )  # fmt: skip


def ledger(rng, rows):
    def sparse(values, share):
        return pl.Series(values).set(pl.Series(rng.random(rows) < share), None)

    forms = pl.Series([", Inc.", ' & "Sons"', " Ltd", ", Meyer and Partners"])
    payees = pl.Series(words(rng, 5000, [""])) + forms.gather(rng.integers(0, len(forms), 5000))
    steps = 10 ** rng.integers(0, 4, rows)
    return pl.DataFrame(
        {
            "booked": days(rng, 1500, rows),
            "account": "AC-" + pl.Series(rng.integers(1000, 1300, rows)).cast(pl.String),
            "payee": payees.gather(skewed(rng, len(payees), rows)),
            "amount": np.rint(rng.normal(0, 4e7, rows) / steps) * steps / 1000,
            "fee": sparse(cents(rng.integers(1, 5000, rows)), 0.6),
            "units": sparse(rng.integers(0, 12, rows), 0.2),
        }
    )


def baskets(rng, rows):
    counts = rng.integers(1, 5, rows)
    lines = pl.DataFrame(
        {
            "basket": np.arange(rows).repeat(counts),
            "sku": names(rng, 3000, counts.sum()),
            "quantity": rng.integers(1, 20, counts.sum()),
        }
    )
    lists = lines.group_by("basket", maintain_order=True).agg(lines=pl.struct("sku", "quantity"))
    customers = pl.DataFrame({"country": names(rng, 40, rows), "age": rng.integers(18, 90, rows)})
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "customer": customers.to_struct(),
            "total": rng.integers(100, 90_000, rows) / 100,
            "lines": lists["lines"],
        }
    )


def write_runs(folder, rng, pool, files, rows, suffix=".csv", **dialect):
    """Write files of `rows` rows each, which are runs of the pool's."""

    def spelt(frame, has_header=False):
        if suffix == ".jsonl":
            return frame.write_ndjson().encode()
        return frame.write_csv(include_header=has_header and suffix != ".dat", **dialect).encode()

    header, runs = spelt(pool.clear(), True), list(map(spelt, pool.iter_slices(RUN_ROWS)))

    def write(number, picks):
        text = b"".join([header, *(runs[pick] for pick in picks)])
        path = folder / f"part-{number:05}{suffix}"
        path.write_bytes(COMPRESS.get(path.suffix, bytes)(text))

    picks = rng.integers(0, len(runs), (max(1, round(files)), max(1, int(rows) // RUN_ROWS)))
    picks[:, 0] = np.arange(len(picks)) % len(runs)  # real files seldom start alike
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, range(len(picks)), picks))


def tpch(folder, _, scale):
    command = [
        Path(sys.executable).with_name("tpchgen-cli"),
        "csv",
        "-q",
        f"-s{12 * scale}",
        f"-T{folder.name}",
    ]
    subprocess.run([*command, f"--output-dir={folder}"], check=True)


def parquet(folder, rng, scale):
    """Write the same row groups in many files, which differ in their first rows."""
    pool = sales(rng, 4_000_000).select("region", "amount", "items")
    for number in range(round(200 * scale)):
        pool.slice(number).write_parquet(folder / f"part-{number:05}.parquet")


def access_logs(folder, rng, scale):
    list(logs(folder, max(1, round(40 * scale)), 1_000_000, rng))
    for log in folder.glob("access.log*"):  # the peers take one compression for all files
        if log.suffix != ".gz":
            log.with_name(log.name + ".0.gz").write_bytes(COMPRESS[".gz"](log.read_bytes()))
            log.unlink()


def workbooks(folder, rng, scale):
    """Write a few different workbooks many times, each with a first row of its own."""
    from zipfile import ZIP_DEFLATED, ZipFile

    rows = sales(rng, 50_000).with_columns(pl.col("amount").cast(pl.Float64))
    rows[0, "id"] = 7_654_321
    rows.write_excel(model := folder / "model.xlsx")
    with ZipFile(model) as book:
        members = {name: book.read(name) for name in book.namelist()}
    model.unlink()
    for number in range(round(120 * scale)):
        with ZipFile(folder / f"book-{number:03}.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as book:
            for name, content in members.items():
                book.writestr(name, content.replace(b">7654321<", b">%d<" % number))


def pooled(draw, pool_rows, files, rows, *more, **dialect):
    """Return the writer of such a folder. A single file grows with the scale, and else their count."""

    def write(folder, rng, scale):
        size = (files * scale, rows) if files > 1 else (1, rows * scale)
        write_runs(folder, rng, draw(rng, pool_rows), *size, *more, **dialect)

    return write


EUROPEAN = {"separator": ";", "decimal_comma": True, "line_terminator": "\r\n"}
WRITERS = {
    "tpch/lineitem": tpch,
    "tpch/orders": tpch,
    "sales": pooled(sales, 2_000_000, 60, 1_000_000, ".csv.gz"),
    "zstd": pooled(sales, 2_000_000, 100, 1_000_000, ".csv.zst"),
    "one_gzip": pooled(sales, 2_000_000, 1, 70_000_000, ".csv.gz"),
    "european": pooled(sales, 2_000_000, 44, 4_000_000, **EUROPEAN),
    "dotted": pooled(sales, 2_000_000, 24, 4_000_000, date_format="%d.%m.%Y"),
    "fixed": pooled(fixed_sales, 2_000_000, 20, 4_000_000, ".dat"),
    "many_files": pooled(sales, 4_000_000, 4000, 30_000),
    "wide": pooled(wide, 100_000, 44, 500_000),
    "events": pooled(events, 5_000_000, 56, 2_000_000),
    "ledger": pooled(ledger, 2_000_000, 34, 3_000_000),
    "baskets": pooled(baskets, 500_000, 50, 1_000_000, ".jsonl"),
    "few_baskets": pooled(baskets, 500_000, 30, 1_000_000, ".jsonl"),
    "parquet": parquet,
    "logs": access_logs,
    "workbooks": workbooks,
    "small": lambda folder, rng, _: sales(rng, 5000).write_csv(folder / "sales.csv"),
}

if __name__ == "__main__":
    root, name, scale, seed = sys.argv[1:]
    (target := Path(root, name)).mkdir(parents=True, exist_ok=True)
    WRITERS[name](target, np.random.default_rng(int(seed)), float(scale))
