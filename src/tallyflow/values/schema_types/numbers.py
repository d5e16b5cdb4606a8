"""Reads the schema types integer, number and year."""

import operator
import re
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from tallyflow.config.table_schema import SchemaField
from tallyflow.config.where import NUMBER
from tallyflow.kernels.codes import EMPTY, UNUSUAL, Mask
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.values.schema_types.base import Comparison, FieldType, Values, each_once

PLUS, MINUS, ZERO, ONE, NINE = b"+-019"
NOT_FINITE = re.compile(r"(?i)nan|[+-]?inf(inity)?")
AROUND_THE_NUMBER = re.compile(r"^[^0-9-]*|[^0-9]*$")
EXACT = Context(prec=10_000_000)


@dataclass
class NumberValues(Values):
    """Holds the cells of a numeric field as exact numbers."""

    valid: Mask
    numbers: Numbers
    others: dict[int, Decimal]  # by row: those that are not finite, or too long for `numbers`
    cells: Text
    respelt: Mask  # the cells that the kernel could not read
    kind: "NumberType"

    def decimals(self, rows: np.ndarray) -> list[Decimal]:
        pairs = zip(rows.tolist(), self.numbers[rows].decimals(), strict=True)
        return [
            self.others.get(row, Decimal()) if number is None else number for row, number in pairs
        ]

    def compared(self, comparison: Comparison, bound: Values) -> Mask:
        assert isinstance(bound, NumberValues)
        (limit,) = bound.decimals(np.arange(1))
        if limit.is_finite():
            holds = self.numbers.within(Fraction(limit), comparison in (operator.ge, operator.lt))
            holds = ~holds if comparison in (operator.gt, operator.lt) else holds
        else:
            holds = np.full(len(self.numbers), not limit.is_nan() and comparison(0, limit))
        for row, value in self.others.items():
            holds[row] = not (value.is_nan() or limit.is_nan()) and comparison(value, limit)
        return holds

    def keys(self) -> Text:
        """Return each number's shortest plain spelling, which most cells have but for trailing zeros."""
        data, starts, ends = self.cells.spans
        lead, mark = data[starts + (data[starts] == MINUS)], self.kind.mark
        plain = (lead - ONE <= NINE - ONE) | ((ends - starts == 1) & (lead == ZERO))
        if self.kind.field.type == "number":
            marks, ends = self.cells.find(ord(mark))[0], ends.copy()
            plain |= (data[starts] == ZERO) & (marks == starts + 1)
            plain &= np.minimum(*(self.cells.find(letter)[0] for letter in b"eE")) == ends
            rows = np.flatnonzero(plain & (marks < ends))
            while len(rows := rows[(data[ends[rows] - 1] == ZERO) & (ends[rows] > marks[rows])]):
                ends[rows] -= 1
            ends -= (ends == marks + 1) & plain
        rows = np.flatnonzero(self.valid & (self.respelt | ~plain))
        spelt = (
            f"{number.normalize(EXACT):f}" if number else "0" for number in self.decimals(rows)
        )
        keys = Text(data, starts, ends, self.cells.content_flags)
        return keys.replaced(rows, Text.of(text.replace(".", mark) for text in spelt))


class NumberType(FieldType):
    """Reads an integer, a number or a year, with the field's decimal mark and grouping."""

    def __init__(self, field: SchemaField) -> None:
        super().__init__(field)
        group, point = re.escape(field.group_char), re.escape(field.decimal_char)
        one_byte = len(field.decimal_char.encode()) == 1
        self.mark = field.decimal_char if one_byte else "\n"  # which the kernel meets in no number
        whole = (
            rf"[0-9]{{1,3}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+" if group else "[0-9]+"
        )
        spellings = {
            "year": "[0-9]{4}",
            "integer": f"[+-]?(?:{whole})",
            "number": rf"[+-]?(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]{{1,4}})?",
        }
        self.spelling = re.compile(spellings[field.type])
        figures = rf"[+-]?[0-9{point}{group}]+(?:e[+-]?[0-9]*)?"
        self.outline = re.compile(rf"(?i)\s*(?:{figures}|nan|[+-]?inf(?:inity)?)\s*")

    def read(self, cells: Text) -> NumberValues:
        numbers, others = self._plain_numbers(cells), dict[int, Decimal]()
        valid, respelt = numbers.places >= 0, numbers.places < EMPTY
        if len(rows := np.flatnonzero(respelt)):
            plain, indexes = each_once(cells[rows], self._respelt)
            numbers[rows] = Numbers.parse(Text.of(plain), ".")[0][indexes]
            valid[rows] = np.array(list(map(bool, plain)))[indexes]
            odd = valid[rows] & (numbers.places[rows] < 0)
            others = {
                r: Decimal(plain[n]) for r, n in zip(rows[odd].tolist(), indexes[odd], strict=True)
            }
        return NumberValues(valid, numbers, others, cells, respelt, self)

    def may_read(self, cell: str) -> bool:
        return not self.field.bare_number or self.outline.fullmatch(cell) is not None

    def read_stated(self, texts: list[str]) -> Values:
        def own(text: str) -> str:
            if self.field.type == "year":
                return text.zfill(4)
            return (
                text.replace(".", self.field.decimal_char) if re.fullmatch(NUMBER, text) else text
            )

        return self.read(Text.of(map(own, texts)))

    def _plain_numbers(self, cells: Text) -> Numbers:
        if self.field.type == "number":
            return Numbers.parse(cells, self.mark)[0]
        numbers, unusual = Numbers.parse(cells, None)
        data, starts, ends = cells.spans
        if self.field.type == "year":
            odd = cells.filled() & ((ends - starts != 4) | (data[starts] == PLUS))
            numbers.places[odd] = UNUSUAL
        elif unusual:
            rows = np.flatnonzero((data[starts] == MINUS) & (ends - starts > 1))
            digits, _ = Numbers.parse(Text(data, starts[rows] + 1, ends[rows]), None)
            rows = rows[digits.places == 0]
            numbers[rows] = Numbers.parse(cells[rows], ".")[0]
        return numbers

    def _respelt(self, cell: str) -> str:
        """Return the cell with a point and without grouping, or nothing if it is not of this type."""
        field = self.field
        cell = cell if field.type == "year" else cell.strip()
        if field.type == "number" and NOT_FINITE.fullmatch(cell):
            return cell
        if not self.spelling.fullmatch(cell) and not field.bare_number:
            cell = AROUND_THE_NUMBER.sub("", cell)
        if not self.spelling.fullmatch(cell):
            return ""
        return cell.replace(field.group_char, "").replace(field.decimal_char, ".")
