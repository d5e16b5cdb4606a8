"""SQL on the files themselves, beside DuckDB and Polars with the same query and beside the same job in YAML."""

import csv

from harness import require

from suites.deliveries import COUNT, DELIVERY
from suites.wikipedia import HITS, OBAMA

LONG = """
    select region || ' ' || month as key, concat_ws(' ', revenue, round(mean::double, 3), large) as value
    from (select region, date_trunc('month', day)::date as month, sum(amount * items) as revenue,
                 avg(amount) as mean, count(*) filter (where amount > 900 or items > 40) as large
          from d group by all)"""
VALUES = """
    select region as key, count(distinct name) || ' ' || median(amount) as value from d group by 1"""
RANKED = """
    select region || ' ' || team as key, total || ' ' || place as value
    from (select region, team, sum(amount) as total,
                 rank() over (partition by region order by sum(amount) desc) as place
          from d join names using (name) group by region, team)"""
SHARES = """
    select region || ' ' || team as key, most || ' ' || sum(n) over (partition by team) as value
    from (select region, team, max(amount) as most, count(*) as n
          from d join names using (name) group by all)"""
QUERIES = {"LONG": LONG, "RANKED": RANKED, "SHARES": SHARES}


def job(query):
    return {"kind": "sql", "query": query}


def beside_peers(bench, folder, name, ours):
    answer = bench.table("key", "value")
    bench.peer("query_duckdb", folder, answer, ours, [QUERIES[name]])
    bench.peer("query_polars", folder, answer, ours, [name])


def on_deliveries(bench):
    folder = bench.inputs("delivery", 500, 1_000_000)
    whole = bench.tallyflow("products, means and a filtered count", folder, DELIVERY, job(LONG))
    but_one = DELIVERY | {"exclude": max((folder / "data").iterdir()).name}
    bench.rerun("without one file", f"{folder}/data", but_one, job(LONG), {"spare_cache_mb": 0})
    one_new = bench.rerun("one new file", f"{folder}/data", DELIVERY, job(LONG))
    require(bench.summary()["files"]["read"] == 1, "tallyflow read another number of files")
    beside_peers(bench, folder, "LONG", {"whole": whole, "one new file": one_new})
    run = bench.tallyflow("distinct names and a median", folder, DELIVERY, job(VALUES))
    # Polars holds every value for a median, and does not finish in 24 GB.
    bench.peer("query_duckdb", folder, bench.table("key", "value"), {"values": run}, [VALUES])


def beside_yaml(bench):
    delivery = bench.inputs("delivery", 500, 1_000_000), DELIVERY
    traffic = bench.inputs("traffic", 240, 1_000_000), {"format": "wikistats"}
    one_title = HITS | {"every": "hour", "where": OBAMA | {"language": "en"}}
    for label, inputs, written, value, query in [
        ("count", delivery, COUNT, "rows", "select region, count(*) as rows from d group by 1"),
        (
            "exact sum",
            delivery,
            COUNT | {"sum": ["amount"]},
            "amount",
            "select region, sum(amount) as amount from d group by 1",
        ),
        (
            "one title",
            traffic,
            one_title,
            "hits",
            "select date_trunc('hour', time) as time, sum(hits) as hits from d "
            "where language = 'en' and title like '%Barack_Obama%' group by 1",
        ),
    ]:
        key = "time" if "every" in written else "region"
        in_yaml = bench.tallyflow(f"{label}, in YAML", *inputs, written | {"plot": False})
        answer = bench.table(key, value)
        in_sql = bench.tallyflow(f"{label}, in SQL", *inputs, job(query))
        bench.check(key, value, answer)
        print(f"| | | | SQL / YAML: {in_sql.seconds / in_yaml.seconds:.2f} |")


def joined(bench):
    folder = bench.inputs("delivery", 100, 1_000_000, "delivery100")
    if not (names := folder / "names.csv").exists():
        write_names(folder, names)
    bench.further_datasets = {"names": {"files": str(names)}}
    run = bench.tallyflow("a join, then a window", folder, DELIVERY, job(RANKED))
    beside_peers(bench, folder, "RANKED", {"first": run})
    run = bench.rerun("a second such query", f"{folder}/data", DELIVERY, job(SHARES))
    beside_peers(bench, folder, "SHARES", {"second": run})
    bench.further_datasets = {}


def write_names(folder, target):
    import duckdb

    found = (
        f"select distinct column1 from read_csv('{folder}/data/*0000*', header = false) order by 1"
    )
    with target.open("w", newline="") as file:
        rows = ([name, f"team {n % 25}"] for n, (name,) in enumerate(duckdb.sql(found).fetchall()))
        csv.writer(file).writerows([["name", "team"], *rows])
