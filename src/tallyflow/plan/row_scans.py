"""Plans the scan of a dataset's rows: which columns, lookups and settings it needs."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tallyflow.config.base import Model, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.where import TRUTHS, Where, is_number
from tallyflow.errors import TallyError
from tallyflow.plan.scan import Filter, Output, Predicate, Scan, columns_read_as_times
from tallyflow.plan.sql.predicates import split_condition
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.plan.used_lookups import may_offer
from tallyflow.plan.versions import named_contents
from tallyflow.sources.manifest import read_manifest

M = TypeVar("M", bound=Model)
# A dataset's settings that change no partial. Its `where` becomes a filter.
AFTER_READING = (
    "fetch",
    "exclude",
    "sheet",
    "after",
    "stage",
    "cache_columns",
    "ctime",
    "keep",
    "manifest",
    "on_damaged",
    "duplicates",
    "key",
    "on_repeat",
    "order_by",
    "where",
)


def plan_filter(where: Where, dataset: Dataset, place: str) -> Filter:
    """Return the filter of a `where`, which the config has at `place`."""
    if not isinstance(where, str):
        return Filter(tuple(Predicate(*pair) for pair in where.items()))
    with named(place):
        row_expression(where).require_one_value_a_row()
        return split_condition(row_expression(where).tree, dataset)


def plan_rows(
    name: str, dataset: Dataset, output: Output, job_filter: Filter, zone: str, root: Path
) -> Scan:
    """Return the scan that gives `output` from the dataset called `name`."""
    place = f"datasets.{name}"
    dataset_filter = plan_filter(dataset.where, dataset, f"{place}.where")
    filters = dataset_filter, job_filter
    names = [*output.columns(), *(name for where in filters for name in columns_of(where))]
    reading, needed = _reading(dataset, names, output.takes_all_columns(), place, root)
    conditions = [c for where in filters for _, top in where.predicates for c in top.nested()]
    formulas = [sql for sql in reading.derive.values() if not row_expression(sql).renamed]
    sql = [*formulas, *(text for where in filters for text in where.expressions)]
    computes = output.computes() or any(row_expression(text).may_depend_on_types() for text in sql)
    wanted = [value for condition in conditions for value in condition.equals or ()]
    matches_truths = any(value.lower() in TRUTHS for value in wanted)
    matches_numbers = any(map(is_number, [*wanted, *dataset.missing])) or bool(reading.lookup)
    lists = [condition.in_file for condition in conditions if condition.in_file]
    scan = Scan(
        name,
        reading,
        output,
        dataset_filter,
        job_filter,
        zone if computes or any(condition.bounded_by_time for condition in conditions) else "UTC",
        guesses_types=computes or matches_numbers or matches_truths or bool(lists),
        named_columns=frozenset(needed.union(map(normalize_name, output.tolerated_columns()))),
        checksum=checksum_of(name, dataset, root),
        files=named_contents(f"{place}.lookup", root, [lookup.file for lookup in reading.lookup])
        | named_contents("where.in_file", root, lists),
    )
    return replace(scan, guesses_types=True) if columns_read_as_times(scan) else scan


def checksum_of(name: str, dataset: Dataset, root: Path) -> str | None:
    """Return the algorithms of the dataset's manifest."""
    if not dataset.manifest:
        return None
    named_contents(f"datasets.{name}.manifest", root, [dataset.manifest])
    return read_manifest(dataset.manifest, root).algorithm


def columns_of(where: Filter) -> list[str]:
    computed = (name for sql in where.expressions for name in row_expression(sql).columns)
    return [*(predicate.column for predicate in where.predicates), *computed]


def _reading(
    dataset: Dataset, names: list[str], takes_all: bool, place: str, root: Path
) -> tuple[Dataset, set[str]]:
    """Return the dataset with only the settings that `names` depend on, and all the columns needed."""
    needed = set(map(normalize_name, names))
    derive, lookups = dict[str, str](), set[int]()
    while True:  # a lookup's key may be derived, and a derived column may use a lookup
        before = len(needed), len(derive), len(lookups)
        if dataset.time and "time" in needed:
            needed.add(normalize_name(dataset.time.column))
        for name, sql in dataset.derive.items():
            if takes_all or normalize_name(name) in needed:
                with named(f"{place}.derive.{name}"):
                    row_expression(sql).require_one_value_a_row()
                derive[name] = sql
                needed.update(map(normalize_name, row_expression(sql).columns))
        for number, lookup in enumerate(dataset.lookup):
            if takes_all or may_offer(lookup, needed, root):
                lookups.add(number)
                needed.update(map(normalize_name, lookup.on))
        if before == (len(needed), len(derive), len(lookups)):
            break
    time = dataset.time
    uses_time = time and (takes_all or not needed.isdisjoint(["time", normalize_name(time.column)]))
    if takes_all and time:
        needed.add(normalize_name(time.column))
    reading = with_defaults(
        dataset,
        AFTER_READING,
        files=[],
        derive={name: sql for name, sql in dataset.derive.items() if name in derive},
        lookup=[dataset.lookup[number] for number in sorted(lookups)],
        types={
            n: kind for n, kind in dataset.types.items() if takes_all or normalize_name(n) in needed
        },
        time=with_defaults(time, ["repeated_hour"]) if time and uses_time else None,
        trim=dataset.trims,
        max_rejects=None if dataset.may_prefilter else 0,
    )
    return reading, needed


def with_defaults(model: M, keys: Collection[str], **others: object) -> M:
    """Return a copy with `keys` at their defaults, and `others` as given."""
    fields = {key: field for key, field in type(model).model_fields.items() if key in keys}
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
    return model.model_copy(update=defaults | others)


@contextmanager
def named(place: str) -> Iterator[None]:
    """Lead the message of a fault with the place in the config where it lies."""
    try:
        yield
    except TallyError as error:
        raise type(error)(f"{place}: {error}") from None


def users_of_the_hour(scan: Scan) -> Iterable[str]:
    """Yield each of the scan's expressions that takes a part of `time` finer than the day."""
    expressions = {f"derive.{name}": sql for name, sql in scan.reading.derive.items()}
    for sql in (*scan.dataset_filter.expressions, *scan.job_filter.expressions):
        expressions[f"the condition {sql!r}"] = sql
    return (place for place, sql in expressions.items() if row_expression(sql).uses_the_hour())
