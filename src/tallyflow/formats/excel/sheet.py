"""Reads one sheet of a workbook through calamine, and spells it as CSV with one line for each row."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine

from tallyflow.config.base import normalize_name
from tallyflow.errors import DamagedError, TallyError, nearest
from tallyflow.formats.excel.package import Package
from tallyflow.sources.inflate import CORRUPT
from tallyflow.wording import listed

INNER_LINE_END = "\v"  # stands for a line end within a cell, so that a line is a row


class Sheet(NamedTuple):
    name: str
    text: bytes
    hidden: list[str]  # other sheets, which were passed over


def read_sheet(workbook: bytes, wanted: str, decimal_mark: str, most: int | None) -> Sheet:
    """Return the `wanted` sheet, or else the only visible one with data. `most` bytes of it may do."""
    with _damage_named():
        stored = io.BytesIO(workbook)
        package = Package(zipfile.ZipFile(stored)) if workbook.startswith(b"PK") else None
        mended = package.with_truth_values() if package else None
        book = calamine.CalamineWorkbook.from_filelike(mended or io.BytesIO(workbook))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        hidden = [s.name for s in sheets if s.visible != calamine.SheetVisibleEnum.Visible]
        names = [s.name for s in sheets if wanted or s.name not in hidden]
        filled: list[calamine.CalamineSheet] = []
        for name in [_named(wanted, names)] if wanted else names:
            if package:
                package.require_readable(name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.start and filled:
                raise TallyError(
                    f"several of its sheets hold data; it has {listed(list(map(repr, names)), 10)}. "
                    "Set the dataset's sheet to one name, or to a list."
                )
            filled += [sheet] if sheet.start else []
        if not filled:
            raise DamagedError(f"empty: {f'sheet {wanted!r} has' if wanted else 'it has'} no data.")
        text = _as_csv(filled[0], decimal_mark, most)
        return Sheet(filled[0].name, text, [] if wanted else hidden)


def _named(wanted: str, names: list[str]) -> str:
    for name in names:
        if normalize_name(name) == normalize_name(wanted):
            return name
    raise TallyError(f"has no sheet {wanted!r}. {nearest(wanted, names)}")


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise TallyError("a workbook with a password. Save it without one.") from None
    except BaseException as error:
        unreadable = (calamine.CalamineError, ElementTree.ParseError, KeyError, EOFError, *CORRUPT)
        if not isinstance(error, unreadable) and type(error).__name__ != "PanicException":
            raise
        raise DamagedError(
            f"a truncated or corrupt workbook ({error}). Fetch the file again."
        ) from None


def _as_csv(sheet: calamine.CalamineSheet, decimal_mark: str, most: int | None) -> bytes:
    spellers: dict[type, Callable[[Any], str]] = {
        str: _text,
        int: str,
        float: lambda number: _number(number).replace(".", decimal_mark),
        bool: lambda truth: "TRUE" if truth else "FALSE",
        date: date.isoformat,
        datetime: lambda moment: moment.isoformat(" "),
        time: time.isoformat,
        timedelta: _duration,
        calamine.CellError: lambda error: error.value,
    }
    text = io.TextIOWrapper(stored := io.BytesIO(), "utf-8", "backslashreplace", newline="")
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.iter_rows(preserve_errors=True):
        cells = [spellers[type(cell)](cell) for cell in row]
        writer.writerow(cells if any(cells) else [])
        if most and stored.tell() > most:
            break
    text.flush()
    return stored.getvalue()


def _text(cell: str) -> str:
    if "\n" in cell or "\r" in cell:
        return cell.replace("\r\n", "\n").replace("\r", "\n").replace("\n", INNER_LINE_END)
    return cell


def _number(number: float) -> str:
    """Return the shortest decimal spelling, with an exponent only for extremes."""
    spelt = repr(number + 0.0)
    if "e" in spelt and 1e-21 < abs(number) < 1e21:
        spelt = f"{Decimal(spelt):f}"
    return spelt.removesuffix(".0")


def _duration(duration: timedelta) -> str:
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    minutes = (datetime.min + rest).time().isoformat().removeprefix("00")
    return f"{'-' * (duration.days < 0)}{hours:02}{minutes}"
