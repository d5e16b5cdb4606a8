"""Draws changes to a config from the config's own schema."""

import copy
from functools import reduce
from itertools import chain, islice
from operator import getitem

from tallyflow.config.load import validate
from tallyflow.config.reference import schema
from tallyflow.errors import TallyError

DRAWS_FOR_A_PLACE = 5
MODELS = schema()["$defs"] | {"Config": schema()}


def all_settings():
    """Return each (model, key), but for those that say what is compared and where it lies.

    A drawn scheduler would be no host of ours; test_dask_cluster.py compares runs on a real one.
    """
    whole = [("Config", key) for key in ("datasets", "jobs", "results", "dask")]
    whole.append(("Dask", "scheduler"))
    pairs = ((name, key) for name, model in MODELS.items() for key in model.get("properties", ()))
    return [pair for pair in pairs if pair[1] != "kind" and pair not in whole]


def places(settings, model="Config", path=()):
    """Yield each mapping in `settings` that a model describes, as (model, path)."""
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


def draw(field, rng, texts):
    """Return a value of the field's type."""
    field = rng.choice(field.get("anyOf") or field.get("oneOf") or [field])
    if "$ref" in field:
        model = MODELS[field["$ref"].rpartition("/")[2]]
        if "properties" not in model:
            return draw(model, rng, texts)
        keys = [*model.get("required", ()), rng.choice(list(model["properties"]))]
        return {key: draw(model["properties"][key], rng, texts) for key in keys}
    if "enum" in field or "const" in field:
        return rng.choice(field.get("enum") or [field["const"]])
    match field.get("type"):
        case "boolean":
            return rng.random() < 0.5
        case "integer" | "number":
            return rng.choice([0, 1, 2, 50])
        case "array":
            items = field.get("prefixItems") or [field.get("items", {})] * rng.randint(1, 2)
            return [draw(item, rng, texts) for item in items]
        case "object":
            inner = field.get("additionalProperties")
            return {
                draw(field.get("propertyNames", {}), rng, texts): draw(
                    inner if isinstance(inner, dict) else {}, rng, texts
                )
            }
    return rng.choice(texts)


def is_offline(config):
    """Tell whether each fetch has its own URL. The default is Wikimedia's, which no test may reach."""
    return all(each.fetch.url for each in config.datasets.values() if each.fetch)


def touched(settings, path):
    """Return `settings` with only the jobs that the mapping at `path` bears on, and their inputs."""
    jobs, top = settings["jobs"], {}
    match path:
        case ("jobs", name, *_):
            names = [name] if "dataset" in jobs[name] else ["tally", name]
            if jobs[name]["kind"] == "export":  # it may come to wait for these
                names = ["tally", "valid", name]
        case ("datasets", dataset, *_):
            undrawn = (
                name for name, job in jobs.items() if job.get("plot") != {}
            )  # plots are slow
            names = [name for name in undrawn if jobs[name].get("dataset") == dataset]
        case _:
            names = ["tally", "twins"]
            top = {key: value for key, value in settings.items() if key not in ("datasets", "jobs")}
    read = {"few", *(jobs[name].get("dataset") for name in names)}  # a job may turn to `few`
    datasets = {name: each for name, each in settings["datasets"].items() if name in read}
    return top | {"datasets": datasets, "jobs": {name: jobs[name] for name in names}}


def mapping_at(settings, path):
    return reduce(getitem, path, settings)


def is_valid(settings):
    try:
        return is_offline(validate(settings))
    except TallyError:
        return False


def changes(settings, model, key, rng, texts, suited):
    """Yield pairs of valid configs, before and after a change to one key of the model.

    Mappings that have the key come first, since their jobs use it. Each gets the `suited` values,
    and then some that are made of `texts`.
    """
    paths = [path for name, path in places(settings) if name == model]
    field = MODELS[model]["properties"][key]
    for path in sorted(paths, key=lambda path: key not in mapping_at(settings, path)):
        before = touched(settings, path)
        if before["jobs"]:
            drawn = (draw(field, rng, texts) for _ in range(100))
            values = chain(rng.sample(suited, len(suited)), drawn)
            configs = with_each_value(before, path, key, values, field.get("default"))
            for after in islice(filter(is_valid, configs), len(suited) + DRAWS_FOR_A_PLACE):
                yield before, after


def with_each_value(settings, path, key, values, default):
    """Yield a copy of `settings` for each value that is new to the key."""
    seen = [mapping_at(settings, path).get(key, default)]
    for value in values:
        if value not in seen:
            seen.append(value)
            changed = copy.deepcopy(settings)
            mapping_at(changed, path)[key] = value
            yield changed
