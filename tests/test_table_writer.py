"""The text of table.csv and the types of table.parquet, for each Arrow type."""

import csv
import io
import random
import re
import struct
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.outputs.tables import TableWriter
from tallyflow.values.spelling import labels, with_places

WIDEST = "-" + "9" * 30 + "." + "9" * 8
AMSTERDAM = "Europe/Amsterdam"


def written(folder, **columns):
    with TableWriter(folder) as writer:
        writer.write(pa.record_batch(columns))
    return (folder / "table.csv").read_bytes().decode()


@pytest.mark.parametrize(
    ("given", "stored", "cells"),
    [
        (pa.int8(), None, {-128: "-128", 0: "0"}),
        (pa.int64(), None, {-(2**63): str(-(2**63)), 2**63 - 1: str(2**63 - 1)}),
        (pa.uint64(), None, {2**64 - 1: str(2**64 - 1)}),
        (pa.bool_(), None, {True: "true", False: "false"}),
        (pa.null(), None, {}),
        (
            pa.decimal32(9, 8),
            pa.decimal128(9, 8),
            {0: "0.00000000", Decimal("-1e-8"): "-0.00000001"},
        ),
        (pa.decimal64(18, 0), pa.decimal128(18, 0), {-10: "-10"}),
        (pa.decimal128(38, 8), None, {Decimal(WIDEST): WIDEST, Decimal("1.5"): "1.50000000"}),
        (pa.float64(), None, {1.0: "1", -0.0: "-0", -1.5e-7: "-0.00000015", 1e22: "1" + "0" * 22}),
        (pa.float64(), None, {float("nan"): "NaN", float("inf"): "inf", -float("inf"): "-inf"}),
        (pa.float32(), None, {0.1: "0.10000000149011612"}),
        (pa.date32(), None, {-719_529: "-0001-12-31", 2_932_897: "+10000-01-01"}),
        (pa.timestamp("s"), pa.timestamp("ms"), {-1: "1969-12-31T23:59:59"}),
        (pa.timestamp("us"), None, {1_500_000: "1970-01-01T00:00:01.500"}),
        (pa.timestamp("ns", "UTC"), None, {1: "1970-01-01T00:00:00.000000001+00:00"}),
        (pa.timestamp("us", "America/St_Johns"), None, {1: "1969-12-31T20:30:00.000001-03:30"}),
        (pa.timestamp("ms", AMSTERDAM), None, {-3 * 10**12: "1874-12-07T18:57:30+00:17:30"}),
        (pa.string(), pa.large_string(), {"": "", 'a"b': '"a""b"', "-1,5": '"-1,5"'}),
        (pa.string_view(), pa.large_string(), {"=1": "'=1"}),
        (
            pa.dictionary(pa.int8(), pa.string()),
            pa.dictionary(pa.uint32(), pa.string()),
            {"@a": "'@a"},
        ),
    ],
    ids=str,
)
def test_each_type_has_its_text_and_its_stored_type(tmp_path, given, stored, cells):
    column = pa.array([None, *cells, None], given)[1:]
    lines = written(tmp_path, a=column, b=pa.nulls(len(column))).splitlines()
    assert lines == ["a,b", *(f"{text}," for text in cells.values()), ","]
    assert pq.read_schema(tmp_path / "table.parquet").field("a").type == (stored or given)


def test_a_lone_empty_cell_of_text_is_quoted(tmp_path):
    assert written(tmp_path, **{"=a": ["", None, "b"]}) == '\'=a\n""\n""\nb\n'


def test_drawn_text_is_guarded_and_reads_back(tmp_path):
    formula = re.compile(r"[\t\r]|\s*[=+\-@]")
    number = re.compile(r" *[+-]?[0-9.,]*[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)? *")
    spaces = [chr(code) for code in range(0x20, 0x3100) if chr(code).isspace()]
    pieces = [*'=+-@-+ 0912.,eE"\t\r\n\v\f\0é\u200b', "x" * 70]
    rng = random.Random(1)
    cells = [f"{space}=" for space in spaces]
    cells += ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(100_000)]
    text = written(tmp_path, a=cells, b=range(len(cells)))
    assert list(csv.reader(io.StringIO(text, newline="")))[1:] == [
        [f"'{cell}" if formula.match(cell) and not number.fullmatch(cell) else cell, str(row)]
        for row, cell in enumerate(cells)
    ]


def test_drawn_floats_decimals_and_dates_are_spelt_as_in_python(tmp_path):
    rng = random.Random(1)
    floats = [x for (x,) in struct.iter_unpack("d", rng.randbytes(8 * 5000)) if x - x == 0]
    decimals = [
        Decimal(f"{rng.randint(-(10**38), 10**38) >> rng.randrange(127)}e-9") for _ in floats
    ]
    dates = [date.fromordinal(rng.randint(1, date.max.toordinal())) for _ in floats]
    text = written(tmp_path, a=floats, b=pa.array(decimals, pa.decimal128(38, 9)), c=dates)
    assert text.splitlines()[1:] == [
        f"{Decimal(repr(a)).normalize():f},{b:f},{c}"
        for a, b, c in zip(floats, decimals, dates, strict=True)
    ]


@pytest.mark.parametrize(
    "column", [pa.array([2**31 - 1], pa.date32()), pa.array([1 - 2**63], pa.timestamp("us", "UTC"))]
)
def test_an_infinite_time_is_refused(tmp_path, column):
    with pytest.raises(TallyError, match="column due holds an infinite time"):
        written(tmp_path, due=column)


def test_a_label_shows_that_a_float_is_one():
    floats = pa.array([1.0, 0.000015, 1e-6, 1e15, 1e16, float("nan"), None])
    assert labels("a", floats) == ["1.0", "0.000015", "1e-6", f"{10**15}.0", "1e+16", "NaN", ""]


def test_writing_imports_neither_pandas_nor_polars(tmp_path):
    columns = {
        "text": ["a", None],
        "coded": pa.array(["a", None]).dictionary_encode(),
        "float": [1e30, None],
        "decimal": [Decimal("1.5"), None],
        "truth": [True, None],
        "time": pa.array([1, None], pa.timestamp("us", AMSTERDAM)),
    }
    pq.write_table(pa.table(columns), tmp_path / "given.parquet")
    program = """if True:
        import pathlib, sys
        import pyarrow.parquet as pq
        from tallyflow.outputs.tables import TableWriter
        from tallyflow.values.row_tables import table_of_rows
        with TableWriter(pathlib.Path()) as writer:
            writer.write(pq.ParquetFile("given.parquet").read())
            writer.write_bare("bare.csv", table_of_rows({"a": str, "n": int}, [(None, 1)]))
            writer.write_listing("listing.csv", ["a"], [[1]])
        print({"pandas", "polars"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"set()\n"
    assert (tmp_path / "bare.csv").read_text() == ",1\n"


def test_numbers_are_padded_to_their_places():
    numbers = Text.of(["1", "-0.5", "", "2.125", "3.1234"])
    assert with_places(numbers, 3).to_strings() == ["1.000", "-0.500", "", "2.125", "3.1234"]
