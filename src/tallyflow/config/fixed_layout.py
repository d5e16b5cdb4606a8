"""Defines `layout`, which places the columns of a fixed-width file."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
    field_validator,
)

from tallyflow.config.base import Model, distinct_names, mistake, normalize_name
from tallyflow.config.mistakes import described
from tallyflow.errors import TallyError

RANGE = re.compile(r"([0-9]{1,7})(?: ?- ?([0-9]{1,7}))?")
FILE_COLUMNS = ("name", "start", "width")


class FixedColumn(Model):
    """A column of a fixed-width file. A bare range stands for `at`."""

    at: str
    """Its first and last character, counted from 1, as in `7-14`; or its only one."""
    places: int | None = Field(default=None, ge=0, le=38)
    """It holds numbers, with this many digits after an implied decimal point. Leading zeros then make no code."""

    @field_validator("at")
    @classmethod
    def _ascending(cls, at: str) -> str:
        ends = RANGE.fullmatch(at)
        if not (ends and 0 < int(ends[1]) <= int(ends[2] or ends[1])):
            raise mistake(f"{at!r} is no range of characters. Count from 1, as in 1-6.")
        return at

    @property
    def start(self) -> int:
        """Return how many characters stand before it."""
        return int(self.at.partition("-")[0]) - 1

    @property
    def end(self) -> int:
        """Return the number of its last character."""
        return int(self.at.rpartition("-")[2])


def _spelt_out(given: Any) -> Any:
    return given if isinstance(given, dict) else {"at": given}


def _checked(given: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Let a file's name pass, so that a mistake in a mapping is reported once, and at its own place."""
    if given is None or isinstance(given, str):
        return given
    columns = check(given)
    distinct_names(list(columns))
    return columns


ShortColumn = Annotated[
    FixedColumn, BeforeValidator(_spelt_out, json_schema_input_type=str | FixedColumn)
]
if TYPE_CHECKING:
    FixedLayout = dict[str, FixedColumn] | str | None
else:
    FixedLayout = Annotated[
        dict[str, ShortColumn],
        WrapValidator(_checked, json_schema_input_type=dict[str, ShortColumn] | str | None),
        WrapSerializer(lambda given, dump: dump(given) if isinstance(given, dict) else given),
    ]


def read_layout(root: Path, path: str) -> dict[str, FixedColumn]:
    """Read a CSV file with the columns name, start and width, and perhaps places."""
    try:
        lines = (root / path).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise TallyError(f"layout: {path} cannot be read: {cause}.") from None
    separator = max(",;\t|", key="".join(lines[:20]).count)
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
    names, columns = list[str](), dict[str, Any]()
    for number, row in enumerate(rows, 1):
        if not set(FILE_COLUMNS) <= set(names):  # a title may stand above the header
            names = list(map(normalize_name, row))
        elif any(row):
            cells = dict(zip(names, row, strict=False))
            name, start, width = (cells.get(key, "") for key in FILE_COLUMNS)
            taken = {"", *map(normalize_name, columns)}
            if not (start.isdecimal() and width.isdecimal()) or normalize_name(name) in taken:
                problem = "give each column its own name, and a start and a width in digits"
                raise TallyError(f"{path}, line {number}: {problem}.")
            at = f"{start}-{int(start) + int(width) - 1}"
            columns[name] = {"at": at, "places": cells.get("places") or None}
    if not columns:
        raise TallyError(
            f"{path} must have the header name,start,width, and a row for each column."
        )
    try:
        return TypeAdapter(dict[str, FixedColumn]).validate_python(columns)
    except ValidationError as error:
        raise TallyError(described(error, path)) from None
