"""Jobs whose keys run into the millions."""

import duckdb
from harness import expected, pairs, require

PEOPLE = {"columns": ["first", "last", "phone", "zip"], "derive": {"region": "left(zip, 1)"}}
KEYS = {"columns": ["k", "a"]}
BY_KEY = {"kind": "tally", "by": ["k"], "sum": ["a"]}


def people(bench):
    folder = bench.inputs("people", 1, 40_000_000)
    job = {"kind": "collisions", "same": ["first", "last"], "by": ["region"]}
    for engine, peers in (("local", ["polars", "duckdb"]), ("spark", ["spark"])):
        if engine not in bench.skipped:
            run = bench.tallyflow(engine, folder, PEOPLE, job | {"engine": engine})
            bench.check("region", "people", expected(folder))
            for peer in peers:
                bench.peer(f"people_{peer}", folder, expected(folder), {engine: run})


def keys(bench):
    folder = bench.inputs("keys", 10, 1_000_000)
    run = bench.tallyflow("every row a key", folder, KEYS, BY_KEY)
    check_keys(bench, folder)
    bench.peer("keys_duckdb", folder, expected(folder), {"keys": run})


def check_keys(bench, folder):
    table = duckdb.read_parquet(str(bench.result / "table.parquet"))
    ((count, amount),) = table.aggregate("count(distinct k), sum(a)").fetchall()
    found = {"keys": str(count), "amount": str(amount)}
    require(found == expected(folder), "tallyflow gave another answer")


def words(bench):
    folder, dataset = bench.inputs("words", 100, 133_000), {"format": "lines"}
    job = {"kind": "mapreduce", "map": "tr '[:blank:]' '\\n'", "reduce": "uniq -c", "partitions": 2}
    run = bench.tallyflow("word count", folder, dataset, job)
    text = "".join(path.read_text() for path in bench.result.glob("out/*"))
    found = {word: count for count, word in map(str.split, text.splitlines())}
    require(found == expected(folder), "tallyflow gave another answer")
    bench.peer("words_pipe", folder, found, {"word count": run})
    job = {"kind": "mapreduce", "map": "cat", "reduce": "cksum | tr ' ' ,"}
    run = bench.tallyflow("all lines different", folder, dataset, job)
    checksum = pairs((bench.result / "out/0").read_text())
    bench.peer("words_sort", folder, checksum, {"all lines different": run})
