"""Wikipedia's traffic dumps."""

from harness import expected

OBAMA = {"title": {"contains": "Barack_Obama"}}
HITS = {"kind": "tally", "sum": ["hits"]}
HOUR, DAY = len("2008-11-04T23"), len("2008-11-04")


def traffic(bench):
    folder, dataset = bench.inputs("traffic", 240, 1_000_000), {"format": "wikistats"}
    job = HITS | {"every": "hour"}
    run = bench.tallyflow("one title", folder, dataset, job | {"where": OBAMA | {"language": "en"}})
    answer = expected(folder)
    bench.check("time", "hits", answer, HOUR)
    bench.peer("traffic_igzip", folder, answer, {"one title": run})
    run = bench.tallyflow("no where", folder, dataset, job)
    bench.peer("traffic_duckdb", folder, bench.table("time", "hits", HOUR), {"no where": run})


def bzip2(bench):
    folder = bench.inputs("bzip2", 4, 9_000_000)
    job = HITS | {"every": "day", "where": OBAMA | {"wiki": "en.wikipedia"}}
    run = bench.tallyflow("one title", folder, {"format": "pageview_complete"}, job)
    bench.check("time", "hits", expected(folder), DAY)
    bench.peer("bzip2_bzcat", folder, expected(folder), {"one title": run})
