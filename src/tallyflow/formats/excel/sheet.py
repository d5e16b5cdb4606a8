"""Finds the wanted sheet of a workbook, and loads it through calamine."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine

from tallyflow.config.base import normalize_name
from tallyflow.errors import DamagedError, TallyError, nearest
from tallyflow.formats.excel.grid import Grid, read_grid
from tallyflow.formats.excel.markup import Markup
from tallyflow.formats.excel.ods import OdsPackage
from tallyflow.formats.excel.package import open_archive
from tallyflow.formats.excel.plain_sheet import read_plain_grid
from tallyflow.formats.excel.xlsx import XlsxPackage
from tallyflow.sources.inflate import CORRUPT
from tallyflow.wording import listed, setting

NAME_OF_NOTES = re.compile(r"(?i)read[ _-]?me|notes?|about|info|instructions|cover|disclaimer")
LONGEST_NOTES = 100  # rows

Package = XlsxPackage | OdsPackage | None  # xls and xlsb are binary, and left to calamine
Loaded = tuple[calamine.CalamineSheet, Markup]


class Sheet(NamedTuple):
    """Holds the sheet that was chosen from a workbook, and names those that were passed over."""

    name: str
    grid: Grid
    passed_over: list[str]  # other sheets, as files.csv lists them


def read_sheet(workbook: bytes, wanted: str, decimal_mark: str, most: int | None) -> Sheet:
    """Return the `wanted` sheet, or else the only visible one with data.

    With `most`, the rows end after about that many bytes.
    """
    with _damage_named():
        package = _package_of(workbook)
        mended = package.with_truth_values() if isinstance(package, OdsPackage) else None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(mended or workbook))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        hidden = [s.name for s in sheets if s.visible != calamine.SheetVisibleEnum.Visible]
        names = [s.name for s in sheets if wanted or s.name not in hidden]
        names = [_named(wanted, names)] if wanted else names
        passed_over = [f"the hidden sheet {name}" for name in hidden if not wanted]
        if isinstance(package, XlsxPackage) and len(names) == 1:
            grid = read_plain_grid(package, names[0], decimal_mark, most)
            if grid:
                return Sheet(names[0], grid, passed_over)
        loaded = (_load(book, package, name) for name in names)
        tables, notes = list[Loaded](), list[Loaded]()
        for sheet, markup in loaded:
            if sheet.start or markup.valueless:
                (notes if _holds_notes(sheet) else tables).append((sheet, markup))
            if len(tables) > 1:
                break
        if not tables:
            tables, notes = notes, []
        if not tables:
            raise DamagedError(f"empty: {f'sheet {wanted!r} has' if wanted else 'it has'} no data.")
        if len(tables) > 1:
            raise TallyError(
                f"several of its sheets hold data; it has {listed(list(map(repr, names)), 10)}. "
                f"Name one or several, as in {setting('sheet', tables[0][0].name)}."
            )
        passed_over += [f"the notes in sheet {sheet.name}" for sheet, _ in notes]
        return Sheet(tables[0][0].name, read_grid(*tables[0], decimal_mark, most), passed_over)


def _holds_notes(sheet: calamine.CalamineSheet) -> bool:
    """Tell whether a sheet is named as notes are, and is no more than a page in one column."""
    is_a_page = sheet.width == 1 and sheet.height <= LONGEST_NOTES
    return is_a_page and bool(NAME_OF_NOTES.fullmatch(sheet.name.strip()))


def _package_of(workbook: bytes) -> Package:
    if not workbook.startswith(b"PK"):
        return None
    archive = open_archive(workbook)
    if "xl/workbook.xml" in archive.namelist():
        return XlsxPackage(archive)
    return OdsPackage(archive) if "content.xml" in archive.namelist() else None


def _load(book: calamine.CalamineWorkbook, package: Package, name: str) -> Loaded:
    if package:
        markup = package.markup(name)  # first, since it refuses what calamine would not survive
        return book.get_sheet_by_name(name, load_merged_cells=False), markup
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    return sheet, Markup(sheet.merged_cell_ranges)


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
