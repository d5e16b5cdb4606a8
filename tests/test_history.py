"""Whatever changes between runs, the result is that of a run from scratch.

The changes are drawn from the config's own schema, so a new setting is covered unasked.
"""

import copy
import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from project import Project

from tallyflow.config.load import validate
from tallyflow.config.reference import schema
from tallyflow.errors import TallyError
from tallyflow.stages import demo

SEEDS = 8
MODELS = schema()["$defs"] | {"Config": schema()}
TEXTS = ["k", "l", "v", "at", "rows", "a", "x", "1", "5", ";", "'", "data/0.csv", "list.txt", "latin-1",
         "2024-03-01", "2024-03-02", "%Y-%m-%d %H:%M", "Asia/Tokyo", "upper(k)", "sort -r", "head -2",
         "select max(rows) m from tally", "d", "e", "words", "wiki", "rows", "names.csv", "schema.json", r"(?P<k>\d)"]  # fmt: skip
START = {
    "datasets": {
        "d": {"files": "data", "time": {"column": "at"}, "derive": {"big": "upper(l)"}},
        "named": {"files": "data", "lookup": {"file": "names.csv", "on": "k"}},
        "e": {"files": "data"},
        "wiki": {"files": "wiki", "format": "pagecounts"},
        "log": {"files": "data", "format": "lines"},
        "web": {"files": "downloads", "fetch": {"url": "SERVER/{time:%Y-%m-%d}.csv", "from": "2024-03-01", "to": "2024-03-02"}},
    },
    "jobs": {
        "tally": {"kind": "tally", "dataset": "d", "by": ["k"], "sum": ["v"], "plot": False,
                  "where": {"time": {"min": "2024-03-01 06:00"}, "v": {"min": "1"}}},
        "hits": {"kind": "tally", "dataset": "wiki", "every": "hour", "plot": {}},
        "rows": {"kind": "rows", "dataset": "e"},
        "labelled": {"kind": "tally", "dataset": "named", "by": ["name"], "plot": False},
        "look": {"kind": "profile", "dataset": "e"},
        "valid": {"kind": "validate", "dataset": "e", "schema": {"fields": [{"name": "k"}], "fieldsMatch": "subset"}},
        "logged": {"kind": "rows", "dataset": "log"},
        "fetched": {"kind": "tally", "dataset": "web", "by": ["k"], "plot": False},
        "twins": {"kind": "collisions", "dataset": "d", "same": ["l"], "engine": "local", "plot": False},
        "words": {"kind": "mapreduce", "dataset": "d", "map": "cat"},
        "query": {"kind": "sql", "query": "select count(*) n from tally", "plot": {}},
    },
    "scratch": {}, "cluster": {}, "spark": {},
}  # fmt: skip


def places(settings, model="Config", path=()):
    """Each mapping in `settings` that a model describes, as (model, path)."""
    yield model, path
    for key, field in MODELS[model]["properties"].items():
        yield from places_below(settings.get(key), field, (*path, key))


def places_below(value, field, path):
    if not isinstance(value, dict):
        return
    for option in field.get("anyOf") or field.get("oneOf") or [field]:
        if model := option.get("$ref", "").rpartition("/")[2]:
            kind = MODELS[model].get("properties", {}).get("kind", {}).get("const")
            if kind == value.get("kind") and "properties" in MODELS[model]:
                yield from places(value, model, path)
        elif isinstance(inner := option.get("additionalProperties"), dict):
            for name, each in value.items():
                yield from places_below(each, inner, (*path, name))


def draw(field, rng):
    """A value of the field's type."""
    field = rng.choice(field.get("anyOf") or field.get("oneOf") or [field])
    if "$ref" in field:
        model = MODELS[field["$ref"].rpartition("/")[2]]
        keys = [*model.get("required", ()), rng.choice(list(model["properties"]))]
        return {key: draw(model["properties"][key], rng) for key in keys}
    if "enum" in field or "const" in field:
        return rng.choice(field.get("enum") or [field["const"]])
    match field.get("type"):
        case "boolean":
            return rng.random() < 0.5
        case "integer" | "number":
            return rng.choice([0, 1, 2, 50])
        case "array":
            items = field.get("prefixItems") or [field.get("items", {})] * rng.randint(1, 2)
            return [draw(item, rng) for item in items]
        case "object":
            inner = field.get("additionalProperties")
            return {rng.choice(TEXTS): draw(inner if isinstance(inner, dict) else {}, rng)}
    return rng.choice(TEXTS)


def is_offline(config):
    """A default URL is Wikimedia's, which no test may reach."""
    return all(each.fetch.url for each in config.datasets.values() if each.fetch)


def changed(settings, model, key, rng):
    """`settings` with another valid value for this key of one of the model's mappings."""
    paths = [path for name, path in places(settings) if name == model]
    for _ in range(3000):
        trial = target = copy.deepcopy(settings)
        for step in rng.choice(paths):
            target = target[step]
        before, target[key] = target.get(key), draw(MODELS[model]["properties"][key], rng)
        with suppress(TallyError):
            if before != target[key] and is_offline(validate(trial)):
                return trial
    pytest.fail(f"no valid value was drawn for {model}.{key}: add one to TEXTS")


def fields():
    whole = [("Config", key) for key in ("datasets", "jobs", "results")]  # what is compared
    pairs = ((name, key) for name, model in MODELS.items() for key in model.get("properties", ()))
    return [pair for pair in pairs if pair[1] != "kind" and pair not in whole]


def write_file(project, number, rng):
    rows = (
        f"{rng.choice('ab')},{rng.choice('xXy')},{rng.randrange(10)},2024-03-0{rng.randint(1, 3)} {rng.randrange(24):02}:30\n"
        for _ in range(6)
    )
    project.write(f"data/{number}.csv", "k,l,v,at\n" + "".join(rows))
    project.write(f"wiki/pagecounts-20240301-0{number}0000", "en a 1 9\n" * rng.randint(1, 5))


def outcome(project, settings):
    """Every table of the run, or None if it fails."""
    try:
        project.run(**copy.deepcopy(settings))
    except TallyError:
        return None
    wanted = (
        "table.csv",
        "rejects.csv",
        "files.csv",
        "check.csv",
        "schema.json",
        "plot.svg",
        "out/*",
    )
    paths = (p for job in settings["jobs"] for n in wanted for p in project.result("", job).glob(n))
    return {path.relative_to(project.path): path.read_bytes() for path in paths}


def from_scratch(project, settings):
    folder = project.path.parent / "fresh"
    shutil.rmtree(folder, ignore_errors=True)
    made = shutil.ignore_patterns(".*", "results", "logs", Path(demo.FOLDER).name)
    shutil.copytree(project.path, folder, ignore=made)
    return outcome(Project(folder, project.scratch), settings)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_history_matches_a_run_from_scratch(project, monkeypatch, server, seed):
    monkeypatch.setenv("JAVA_HOME", "none")  # a drawn spark.master must reach nothing
    start = json.loads(json.dumps(START).replace("SERVER", server.url))
    urls = [f"{server.url}/2024-03-01.csv", server.url + "/{time:%Y-%m-%d}.c*"]
    monkeypatch.setitem(globals(), "TEXTS", TEXTS + urls)
    for day in (1, 2):
        (server.folder / f"2024-03-0{day}.csv").write_text(f"k,l,v,at\na,x,{day},2024-03-01\n")
    rng, settings = random.Random(seed), start
    project.write("list.txt", "a\n")
    project.write("names.csv", "k,name\na,Ann\n")
    project.write(
        "schema.json", '{"fields": [{"name": "v", "type": "integer"}], "fieldsMatch": "subset"}'
    )
    for number in range(2):
        write_file(project, number, rng)
    assert outcome(project, settings)
    for model, key in fields()[seed::SEEDS]:
        if rng.random() < 0.3:
            write_file(project, rng.randrange(4), rng)
        base = settings if any(name == model for name, _ in places(settings)) else start
        trial = changed(base, model, key, rng)
        found = outcome(project, trial)
        if "scratch" in (key, model.lower()):  # a run that needs none does not try the folder
            trial["scratch"].pop("dir", None)
        if found:  # nor does a table that is current ask for Spark
            trial["spark"].pop("master", None)
        assert found == from_scratch(project, trial), (model, key, trial)
        if found and rng.random() < 0.5:
            settings = trial
        else:
            assert outcome(project, settings) == from_scratch(project, settings), (model, key)


def test_adding_or_removing_every_under_a_time_bound(project):
    project.write("data/a.csv", "at\n2024-03-01\n2024-03-02\n2024-03-02\n")
    since = {"where": {"time": {"min": "2024-01-01"}}}
    assert len(project.run({"time": "at"}, since | {"every": "day"}).rows()) == 2
    assert project.run({"time": "at"}, since).rows() == [["3"]]
    assert len(project.run({"time": "at"}, since | {"every": "day"}).rows()) == 2


@pytest.mark.parametrize("content", ["", "k,rows\na,2\n"])
def test_an_emptied_or_edited_table_is_made_again(project, content):
    project.write("data/a.csv", "k\na\n")
    project.run({}, {"by": ["k"]}).result("table.csv").write_text(content)
    assert project.run().text() == "k,rows\na,1\n"
