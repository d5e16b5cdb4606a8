"""The loops for fixed-width lines and for dates such as 30.05.2024, against plain Python and Polars."""

import csv
import io
import re
from decimal import Decimal

from fuzzing import fuzz

from tallyflow.config.fixed_layout import FixedColumn
from tallyflow.formats.fixed.cutting import as_csv
from tallyflow.formats.fixed.parser import LINES
from tallyflow.kernels.text import Text
from tallyflow.values.time_patterns import read_by_patterns
from tallyflow.values.times import read_times


def wanted_cell(line, column):
    cell = line[column.start : column.end].strip(" ")
    number = re.fullmatch(r"([+-]?)(\d+\.?\d*|\.\d+)|(\d+\.?\d*|\.\d+)([+-])", cell)
    if column.places is None or not number:
        return cell
    digits, sign = number[2] or number[3], number[1] or number[4]
    value = Decimal(digits) if "." in digits else Decimal(f"{digits}e-{column.places}")
    return f"{'-' if sign == '-' else ''}{value:f}"


def test_layouts():
    fuzz(one_round, 200)


def one_round(draw):
    check_fixed_width(draw)
    check_dates(draw)


def check_fixed_width(draw):
    alphabet = draw.choice(["0001239 ", "0012 .+-", '01 ,"a\t', '01 é€😀,"', '"'])
    lines = ["".join(draw.choices(alphabet, k=draw.randrange(90))) for _ in range(20)]
    starts = [draw.randint(1, 70) for _ in range(draw.randint(2, 9))]
    columns = tuple(
        FixedColumn(
            at=f"{n}-{n + draw.choice([0, 2, 7, 40])}", places=draw.choice([None, 0, 2, 38])
        )
        for n in starts
    )
    written = as_csv(LINES.split_bytes("".join(f"{line}\n" for line in lines).encode()), columns)
    rows = list(csv.reader(io.StringIO(written.data[: written.size].tobytes().decode())))
    assert rows == [[wanted_cell(line, column) for column in columns] for line in lines]
    end = max(column.end for column in columns)
    assert written.lengths.clip(max=end).tolist() == [min(len(line), end) for line in lines]


def check_dates(draw):
    pattern = draw.choice(["%d.%m.%Y", "%m/%d/%Y", "%d-%m-%Y"])
    parts = ["1", "2", "02", "12", "13", "29", "31", "0", "00", "", "x", "1 ", "123", pattern[2]]
    years = ["2024", "2023", "1900", "9999", "1000", "0999", "24", "20245", "2024 ", "20x4", ""]
    cells = [
        draw.choice(pattern[2] * 9 + ":").join([*draw.choices(parts, k=2), draw.choice(years)])
        for _ in range(300)
    ]
    text = Text.of([*cells, "", "NA", "1"])
    wanted = read_by_patterns("day", text, [pattern])[0]
    assert read_times("day", text, [pattern]).values.tolist() == wanted.tolist()
