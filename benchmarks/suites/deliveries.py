"""Many gzipped CSV files, with few keys."""

from decimal import Decimal

from harness import compile_kernels, expected, require

DELIVERY = {"columns": ["id", "name", "day", "region", "amount", "items"]}
COUNT = {"kind": "tally", "by": ["region"]}
AVX2 = {"NUMBA_CPU_NAME": "skylake"}


def count(bench, label, folder, env=None):
    run = bench.tallyflow(label, folder, DELIVERY, COUNT, env)
    bench.check("region", "rows", expected(folder))
    return run


def exact_sum(bench, label, folder, dataset, forced=False):
    run = bench.tallyflow(label, folder, dataset, COUNT | {"sum": ["amount"]}, forced=forced)
    found, answer = (
        {region: Decimal(amount) for region, amount in amounts.items()}
        for amounts in (bench.table("region", "amount"), expected(folder, "amounts.csv"))
    )
    require(found == answer, "tallyflow gave another sum")
    return run


def delivery(bench):
    folder = bench.inputs("delivery", 500, 1_000_000)
    compile_kernels(AVX2)
    counts = {
        "count": count(bench, "count", folder),
        "count on AVX2": count(bench, "count on AVX2", folder, AVX2),
    }
    summed = exact_sum(bench, "exact sum", folder, DELIVERY)
    bench.peer("inflating", folder, {}, counts | {"exact sum": summed})
    for peer in ("delivery_polars", "delivery_duckdb"):
        bench.peer(peer, folder, expected(folder), counts)


def quoted(bench):
    folder = bench.inputs("quoted", 500, 1_000_000)
    run = count(bench, "every field quoted", folder)
    bench.peer("delivery_polars", folder, expected(folder), {"count": run})
