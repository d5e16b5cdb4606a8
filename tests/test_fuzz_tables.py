"""The writer of tables against Python's own spelling and its CSV reader."""

import csv
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from fuzzing import fuzz, jumble

from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.outputs.tables import TableWriter
from tallyflow.values.typed_arrays import decimal_array

PIECES = [*',"\r\n é\0', "x" * 70]
FIRST = datetime(1980, 1, 1, tzinfo=UTC)


def test_tables():
    fuzz(one_round, 40)


def one_round(rng):
    rows = [
        (
            "a" + jumble(rng, PIECES, 6),
            Decimal(f"{rng.randint(-(10**37), 10**37) >> rng.randrange(127)}e-9"),
            date.fromordinal(rng.randint(1, date.max.toordinal())),
            FIRST + timedelta(seconds=rng.randrange(2**32)),
        )
        for _ in range(rng.randrange(1, 50))
    ]
    types = pa.string(), pa.decimal128(38, 9), pa.date32(), pa.timestamp("us", "UTC")
    columns = [pa.array(*typed) for typed in zip(zip(*rows, strict=True), types, strict=True)]
    shortest = Text.of(f"{number:f}".rstrip("0").removesuffix(".") for _, number, *_ in rows)
    assert decimal_array(Numbers.parse(shortest, ".")[0], 9, "b") == columns[1]
    with TemporaryDirectory() as folder:
        with TableWriter(Path(folder)) as writer:
            writer.write(pa.record_batch(columns, list("abcd")))
        with Path(folder, "table.csv").open(newline="") as file:
            _, *written = csv.reader(file)
    assert [(*cells[:3], datetime.fromisoformat(cells[3])) for cells in written] == [
        (text, f"{number:f}", day.isoformat(), time) for text, number, day, time in rows
    ]
