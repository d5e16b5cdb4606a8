"""A suite is a function of a `Bench`. To add one, write it in its topic's module and list it here."""

from suites import (
    deliveries,
    formats,
    growth,
    logs,
    many_keys,
    queries,
    sign_off,
    startup,
    wikipedia,
)

SUITES = {
    "delivery": deliveries.delivery,
    "sql": queries.on_deliveries,
    "sql_as_yaml": queries.beside_yaml,
    "sql_join": queries.joined,
    "logs": logs.rotated,
    "quoted": deliveries.quoted,
    "traffic": wikipedia.traffic,
    "bzip2": wikipedia.bzip2,
    "jsonl": formats.jsonl,
    "json": formats.json_array,
    "parquet": formats.parquet,
    "zipped": formats.zipped,
    "validate": sign_off.validate,
    "profile": sign_off.profile,
    "wide_profile": sign_off.wide_profile,
    "top": sign_off.top,
    "people": many_keys.people,
    "keys": many_keys.keys,
    "words": many_keys.words,
    "startup": startup.startup,
    "compile": startup.first_run,
    "growth": growth.growth,
}
