"""`python -m breadth.peers ENGINE SHAPE DIR` prints a shape's answer as CSV, without a header."""

import csv
import sys
from glob import glob

from breadth.questions import QUESTIONS
from breadth.shapes import SHAPES


def duckdb_source(table, files):
    if table.format == "parquet":
        return f"read_parquet('{files}')"
    if table.format == "jsonl":
        return f"read_ndjson('{files}', columns = {table.types})"
    if table.format == "access_log":  # split as CSV, which is faster than a regex
        known = f"header = false, auto_detect = false, columns = {table.types}"
        return f"read_csv('{files}', delim = ' ', {known})"
    if table.format in ("headerless", "fixed"):
        return f"read_csv('{files}', header = false, auto_detect = false, columns = {table.types})"
    marks = f"delim = '{table.separator}', decimal_separator = '{table.decimal}'"
    marks += f", dateformat = '{table.date_pattern}'" if table.date_pattern else ""
    return f"read_csv('{files}', header = true, {marks}, types = {table.types})"


def with_duckdb(shape, folder):
    import duckdb

    duckdb.sql("set enable_progress_bar = false")
    sources = (
        f"{name} as (from {duckdb_source(table, f'{folder}/{table.folder}/*')})"
        for name, table in shape.tables.items()
    )
    return duckdb.sql(f"with {', '.join(sources)} {shape.duckdb or shape.query}").fetchall()


def polars_frame(table, files):
    import polars as pl

    known = {
        "bigint": pl.Int64,
        "double": pl.Float64,
        "text": pl.String,
        "date": pl.String if table.date_pattern else pl.Date,
        "timestamp": pl.String,  # which a query parses with its format, many times faster
        "decimal(15, 2)": pl.Decimal(15, 2),
        "decimal(15, 3)": pl.Decimal(15, 3),
        "struct(country text, age bigint)": pl.Struct({"country": pl.String, "age": pl.Int64}),
        "struct(sku text, quantity bigint)[]": pl.List(
            pl.Struct({"sku": pl.String, "quantity": pl.Int64})
        ),
    }
    types = {name: known[kind] for name, kind in table.types.items()}
    if table.format == "parquet":
        return pl.scan_parquet(files)
    if table.format == "jsonl":
        return pl.scan_ndjson(files, schema=types)
    if table.format == "access_log":
        return pl.scan_csv(files, separator=" ", has_header=False, schema=types)
    if table.format in ("headerless", "fixed"):
        return pl.scan_csv(files, has_header=False, schema=types)
    if table.format == "excel":
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return pl.concat(pool.map(pl.read_excel, sorted(glob(files)))).lazy()
    marks = {"separator": table.separator, "decimal_comma": table.decimal == ","}
    return pl.scan_csv(files, schema_overrides=types, infer_schema=False, **marks)


def with_polars(shape, folder):
    import polars as pl

    frames = {
        name: polars_frame(table, f"{folder}/{table.folder}/*")
        for name, table in shape.tables.items()
    }
    if shape.polars:
        query = eval(f"({shape.polars})", {"pl": pl, "col": pl.col, **frames})
    else:
        query = pl.SQLContext(frames).execute(shape.query)
    return query.collect(engine="streaming").rows()


if __name__ == "__main__":
    engine, name, folder = sys.argv[1:]
    answer = {"duckdb": with_duckdb, "polars": with_polars}[engine]
    csv.writer(sys.stdout).writerows(answer((SHAPES | QUESTIONS)[name], folder))
