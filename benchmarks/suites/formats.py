"""JSON, Parquet and zip files."""

from harness import expected, require, show

from suites.deliveries import COUNT, DELIVERY, count, exact_sum


def jsonl(bench):
    orders(bench, "jsonl", files=10, rows=1_000_000, parts=19)


def json_array(bench):
    folder = bench.inputs("json", 1, 12_500_000)  # a gigabyte
    lines = exact_sum(bench, "as JSON Lines", folder, {"format": "jsonl"})
    job = COUNT | {"sum": ["amount"]}
    run = bench.tallyflow("as one array", folder / "array", {"format": "json"}, job)
    bench.check("region", "rows", expected(folder))
    show("array / lines", run, f"{run.seconds / lines.seconds:.2f}")


def parquet(bench):
    orders(bench, "parquet", files=20, rows=5_000_000, parts=36)


def orders(bench, form, files, rows, parts):
    folder = bench.inputs(form, files, rows, f"{form}_parts", parts)
    # The parts link to the same files, so one shard could take over what another has parsed.
    run = exact_sum(bench, "count and sum", folder, {"format": form}, forced=True)
    require(bench.summary()["files"]["read"] == files * parts, "some files were not parsed")
    steps = bench.summary()["resources"]  # the shards run side by side
    scan = run._replace(seconds=max(s["used"]["seconds"] for s in steps if s["rule"] == "scan"))
    bench.peer("orders_duckdb", folder, expected(folder), {"whole run": run, "scan": scan})


def zipped(bench):
    folder = bench.inputs("zipped", 100, 1_000_000)
    gzipped = count(bench, "gzip files", folder)
    run = bench.tallyflow("one zip file", folder / "zip", DELIVERY, COUNT)
    bench.check("region", "rows", expected(folder))
    show("zip / gzip", run, f"{run.seconds / gzipped.seconds:.2f}")
