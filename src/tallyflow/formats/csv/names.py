"""Gives each column a name of its own, where a header lacks one or has one twice."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.wording import listed, setting


class Twins(NamedTuple):
    """Describes the columns to which a header gives one name."""

    position: int  # of the first, which keeps the name in `select *`
    first: str  # how a job names that one
    others: tuple[str, ...]

    def refusal(self, name: str) -> str:
        """Return the message for a job that uses the bare name."""
        return (
            f"{name!r} is ambiguous, since the header has {len(self.others) + 1} columns of that name. "
            f"Write {self.first!r} for the first, and then {listed(list(map(repr, self.others)), 5)}. "
            f"If only some files repeat it, {setting('aliases', {name: [self.first]})} takes the first."
        )


def unique_names(header: Sequence[str]) -> tuple[tuple[str, ...], tuple[Twins, ...]]:
    """Return the columns' names: `id,,id` gives `id`, `column_2` and `id_1`."""
    names = [cell.strip() or f"column_{n + 1}" for n, cell in enumerate(header)]
    keys = list(map(normalize_name, names))
    if len(taken := set(keys)) == len(keys):
        return tuple(names), ()

    def claim(name: str) -> bool:
        is_free = normalize_name(name) not in taken
        taken.add(normalize_name(name))
        return is_free

    positions, twins = defaultdict[str, list[int]](list), []
    for position, key in enumerate(keys):
        positions[key].append(position)
    for first, *others in positions.values():
        numbers = count(1)
        for position in others:
            names[position] = next(filter(claim, (f"{names[position]}_{n}" for n in numbers)))
        if others:
            own = next(filter(claim, (f"{names[first]}_{'0' * n}" for n in count(1))))
            twins.append(Twins(first, own, tuple(names[position] for position in others)))
    return tuple(names), tuple(twins)
