"""Keys and the keyed store against `dict` and `sorted`."""

import random
import re
from collections import Counter
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from fuzzing import fuzz, jumble

from tallyflow.jobs.mapreduce import shuffle
from tallyflow.kernels.codes import ABSENT
from tallyflow.kernels.keys import Groups, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.text import CodedText, Text
from tallyflow.shuffle.entries import Accumulator, Entries
from tallyflow.shuffle.key_order import sortable
from tallyflow.shuffle.ordering import in_ranges
from tallyflow.shuffle.reader import EntryParts
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import PartialStore

PIECES = [b"a", b"b", b"\0", b"\1", b"\2", b"\t", b"\xff", b" ", b"12345678", b"x" * 125]


def test_keys(project, tiny_limits, monkeypatch):
    monkeypatch.setattr(shuffle, "WRITTEN_AT_ONCE", 300)
    fuzz(one_round, 60, project)


def one_round(rng, project):
    check_text(rng)
    check_groups(rng)
    check_coded_keys(rng)
    check_joined_keys(rng)
    check_integers(rng)
    check_shuffle(rng)
    with TemporaryDirectory(dir=project.scratch) as folder:
        check_store(rng, Path(folder))


def some_keys(rng, count=None):
    """With repeats, and often with a long start in common."""
    start, most = rng.choice([b"", b"", jumble(rng, PIECES, 4)]), rng.choice([1, 3, 9])
    different = [start + jumble(rng, PIECES, most) for _ in range(rng.choice([1, 5, 150]))]
    return rng.choices(different, k=rng.choice([0, 1, 2, 30, 400]) if count is None else count)


def check_text(rng):
    cells = [jumble(rng, [*"aé語😀 ,", "x" * 30], 9) for _ in range(rng.randrange(30))]
    text, length = Text.of(cells), rng.randrange(12)
    sought = [jumble(rng, [*"aé ,", "x" * 30], 4) or "a" for _ in range(rng.randint(1, 2))]
    holders = [any(part in cell for part in sought) for cell in cells]
    assert text.holds_any(map(str.encode, sought)).tolist() == holders
    assert text.left(length).to_list() == [cell[:length].encode() for cell in cells]
    assert text.trimmed().to_list() == [cell.strip().encode() for cell in cells]
    assert text.count(ord(",")).tolist() == [cell.count(",") for cell in cells]
    places = text.find(ord(","))[0] - text.starts
    assert places.tolist() == [len(cell.partition(",")[0].encode()) for cell in cells]
    assert text[::-1].to_arrow().to_pylist() == cells[::-1]


def check_groups(rng):
    groups, numbers = Groups(), {}
    for _ in range(3):
        keys = some_keys(rng)
        keys += [rng.randbytes(rng.randrange(20)) for _ in range(rng.choice([0, 0, 1500]))]
        assert groups.find(Text.of(keys)).tolist() == [numbers.get(key, ABSENT) for key in keys]
        wanted = [numbers.setdefault(key, len(numbers)) for key in keys]
        assert groups.number(Text.of(keys)).tolist() == wanted
    assert groups.keys().to_list() == list(numbers)
    assert groups.keys()[groups.keys().order()].to_list() == sorted(numbers)


def check_coded_keys(rng):
    rows = rng.choice([0, 1, 300])
    plain, coded = [], []
    for _ in range(rng.randint(1, 3)):
        values = some_keys(rng, rng.choice([1, 4, 20]))
        indexes = rng.choices(range(rng.randint(1, len(values))), k=rows)
        plain.append(Text.of(values[index] for index in indexes))
        coded.append(CodedText(Text.of(values), np.array(indexes, np.uint32)))
    known = Text.of(some_keys(rng, 3))
    outcomes = []
    for keys in (join_key(plain, rows), join_key(coded, rows)):
        groups = Groups.of(known)
        found, numbers = groups.find(keys).tolist(), groups.number(keys).tolist()
        outcomes.append((keys.to_list(), found, numbers, groups.keys().to_list()))
    assert outcomes[0] == outcomes[1]


def check_joined_keys(rng):
    rows = rng.choice([0, 1, 20, 300])
    columns = [some_keys(rng, rows) for _ in range(rng.randint(1, 4))]
    key = join_key(list(map(Text.of, columns)), rows)
    assert [each.to_list() for each in split_key(key, len(columns))] == columns
    ordered = [each.to_list() for each in split_key(key[key.order()], len(columns))]
    assert list(zip(*ordered, strict=True)) == sorted(zip(*columns, strict=True))


def check_integers(rng):
    values = [rng.randrange(-(2**bits), 2**bits) for bits in rng.choices(range(64), k=40)]
    values += [-(2**63), 2**63 - 1, 0]
    key = integers_as_key(np.array(values))
    key, _ = split_key(join_key([key, key], len(values)), 2)
    assert integers_of_key(key[key.order()]).tolist() == sorted(values)


def check_shuffle(rng):
    lines, counts, partitions = some_keys(rng), Accumulator(), rng.choice([1, 3, 10_000])
    counts.count(Text.of(lines))
    ordered = shuffle.in_order([shuffle.keyed(counts.entries(), partitions)])
    found, homes = [], {}
    for number, entries in shuffle.by_partition(ordered):
        written = b"".join(map(bytes, shuffle.as_lines(entries))).split(b"\n")[:-1]
        assert written == sorted(written, key=lambda line: line.partition(b"\t"))
        keys = {line.partition(b"\t")[0] for line in written}
        assert all(homes.setdefault(key, number) == number < partitions for key in keys)
        found += written
    assert Counter(found) == Counter(lines)


def listed(pieces):
    return [
        (key, *values)
        for piece in pieces
        for key, values in zip(piece.keys.to_list(), piece.values.tolist(), strict=True)
    ]


def check_store(rng, folder):
    width, writer, added = rng.randrange(4), EntryWriter(PartialStore(folder), "part"), []
    for _ in range(rng.randint(1, 3)):
        keys = some_keys(rng)
        values = np.frombuffer(bytearray(rng.randbytes(8 * width * len(keys))), np.int64)
        added.append(Entries(Text.of(keys), values.reshape(len(keys), width)))
        writer.add(added[-1])
    parts, wanted = EntryParts(writer.flush(), width), sorted(listed(added))
    shares = [listed(parts.pieces(each)) for each in parts.ranges(rng.randint(1, 9))]
    assert sorted(entry for share in shares for entry in share) == wanted
    assert sum(len({entry[0] for entry in share}) for share in shares) == len(
        {e[0] for e in wanted}
    )
    merging = SimpleNamespace(threads=rng.randint(1, 2), scratch=lambda: nullcontext(folder))
    with in_ranges(parts, lambda entries: entries, merging, some_keys(rng, 2)) as cut:
        ranges = [sorted(listed(each())) for each in cut.ranges]
    assert [entry for each in ranges for entry in each] == wanted
    assert all(a[-1][0] < b[0][0] for a, b in pairwise(filter(None, ranges)))


def test_only_plain_numbers_sort_by_value():
    rng, plain = random.Random(1), re.compile(r"([+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?")
    for _ in range(3000):
        pieces = [*"+-..12399eE ", "7" * 45]
        cells = ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(3)]
        columns = [Text.of(cells)]
        order = join_key(sortable(columns), len(cells)).order()
        wanted = sorted(cells)
        if all(map(plain.fullmatch, cells)):
            wanted.sort(key=lambda cell: float(cell or "-inf"))
        assert [cells[row] for row in order] == wanted
