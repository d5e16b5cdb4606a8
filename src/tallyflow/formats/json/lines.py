"""Reads JSON Lines. Each line is an object, and a nested value is named by its dotted path."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.parser import LINES, Head, Needs, Parser, line_cutter, require_text
from tallyflow.kernels.codes import BLANK, LOW_BYTES, NOT_UTF8, Mask
from tallyflow.kernels.json_lines import MAX_JSON_DEPTH, Members
from tallyflow.kernels.text import Text, padded

MOST_COLUMNS = 10_000
SET_JSON = "set the dataset's `format: json`"
DOCUMENT_START = re.compile(rb'\s*(\[\s*[]{]|\{\s*\n\s*")')
STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
IN_OTHER_CASE, AS_SPELT = 1, 2


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "JsonParser":
    """Return the parser for a file of JSON Lines, with the columns that the lines in its head name."""
    if DOCUMENT_START.match(head.data):
        raise WrongSettingError(f"JSON, but not one object on each line. {SET_JSON.capitalize()}.")
    parser = JsonParser((), line_cutter(head), dataset=dataset)
    lines = head.data[: None if head.whole else head.data.rfind(b"\n") + 1] + b"\n"
    first = parser.parse(Block(padded(lines), len(lines), 1, 0))
    parser = replace(parser, twins=first.twins())
    return replace(parser, columns=tuple(parser.renamed(first.members.names[1:])))


@dataclass(frozen=True, kw_only=True)
class JsonParser(Parser):
    """Reads blocks in which each line is a JSON object."""

    rows_name_columns: ClassVar[bool] = True

    dataset: Dataset
    spelling_decides: bool = True  # between two keys of a line that differ only in case
    twins: frozenset[str] = frozenset()  # such keys in the first lines, which match only as spelt

    def renamed(self, keys: list[str]) -> list[str]:
        """Return the column's name for each key. An alias matches one of the `twins` only in its exact case."""
        aliases = {alias for others in self.dataset.aliases.values() for alias in others}
        names = zip(keys, self.dataset.renamed(tuple(keys)), strict=True)
        return [key if key in self.twins - aliases else name for key, name in names]

    def parse(self, block: Block) -> "JsonBatch":
        return JsonBatch(block, self)

    def locate(self, name: str) -> str:
        return name

    def with_all_columns(self, reread: Callable[[], Iterable[Block]]) -> Self:
        """Return the parser with every key in the file. An object is a column only if it is a plain value elsewhere."""
        names, holders, plain = dict[str, str](), set[str](), set[str]()
        for block in reread():
            members = self.parse(block).members
            renamed = self.renamed(members.names)
            for path in members.used_paths():
                names.setdefault(normalize_name(renamed[path]), renamed[path])
                holders.add(normalize_name(renamed[members.parents[path]]))
            plain.update(
                normalize_name(renamed[path]) for path in members.used_paths(but_for=b"{n")
            )
            if len(names) > MOST_COLUMNS:
                raise TallyError(
                    f"has more than {MOST_COLUMNS:,} different keys, the limit for a job that takes "
                    "all columns. Name the wanted ones in select."
                )
        columns = tuple(name for key, name in names.items() if key in plain or key not in holders)
        # So that a job which takes both twins is refused, and not given one of them twice.
        columns += tuple(sorted(self.twins.intersection(self.columns).difference(columns)))
        return replace(self, columns=columns, spelling_decides=False)


class JsonBatch(TextBatch):
    """Holds the JSON objects of one block, indexed so that any key can be read as a column."""

    def __init__(self, block: Block, parser: JsonParser) -> None:
        super().__init__(block, LINES.split(block.data, block.size))
        if self.records.content_flags & (NOT_UTF8 | LOW_BYTES):
            require_text(block.content(), block.first_line)
        edges = self.records.bounds[: len(self.records) + 1]
        lines = Text(self.records.data, edges[:-1], edges[1:], self.records.content_flags)
        self.parser, self.members = parser, Members(lines)
        if (states := self.members.states).any():
            self.drop_blank(states == BLANK)
            invalid = states[self.kept] != 0
            self.reject(
                self.kept[invalid], lambda line: _reason(self.records.text(line), parser.dataset)
            )
            self.kept = self.kept[~invalid]

    def names(self) -> list[str]:
        return self.parser.renamed(self.members.names[1:])

    def twins(self) -> frozenset[str]:
        """Return the keys that differ only in letter case from another of the same line."""
        spellings = defaultdict[str, set[str]](set)
        for key in self.members.names[1:]:
            spellings[normalize_name(key)].add(key)
        alike = (keys for keys in spellings.values() if len(keys) > 1)
        return frozenset(
            key
            for keys in alike
            if self._pick(keys.__contains__, None)[1] is not None
            for key in keys
        )

    def _pick(self, rank: Callable[[str], int], rows: RowNumbers) -> tuple[Text, int | None]:
        ranks = np.array([0, *map(rank, self.members.names[1:])], np.uint8)
        return self.members.column(self.records_of(rows), ranks)

    def column(self, name: str, rows: RowNumbers) -> Text:
        parser, spelt = self.parser, self.parser.dataset.names_of(name)
        folded = set(map(normalize_name, spelt))
        # Where the first lines have t and T, a later line's t does not stand in for its T.
        renamed = zip(parser.twins, parser.renamed(list(parser.twins)), strict=True)
        own_twins = {key for key, column in renamed if normalize_name(column) in folded}
        own_twins = own_twins.intersection(spelt) or own_twins

        def rank(key: str) -> int:
            if key in parser.twins and key not in own_twins:
                return 0
            is_exact = key in spelt and (parser.spelling_decides or key in own_twins)
            return AS_SPELT if is_exact else IN_OTHER_CASE * (normalize_name(key) in folded)

        cells, tie = self._pick(rank, rows)
        if tie is not None:
            raise TallyError(
                f"{self._place(rows, tie)} has two keys for the column {name!r}. Mend it; or if they "
                "differ in letter case, name the wanted one as it is spelt, or give one another name, "
                "as in `aliases: {upper_t: [T]}`."
            )
        if "." in "".join(spelt) and parser.spelling_decides and self.members.may_have_arrays:
            self._refuse_lists_above(name, folded, rows)
        return cells

    def _refuse_lists_above(self, name: str, folded: set[str], rows: RowNumbers) -> None:
        """Refuse a dotted name such as `user.id` if some line has a list of objects at `user`."""
        for holder in dict.fromkeys(self.members.names[1:]):
            if any(key.startswith(f"{normalize_name(holder)}.") for key in folded):
                cells, tie = self._pick(holder.__eq__, rows)
                if tie is None and len(lists := np.flatnonzero(_are_lists_of_objects(cells))):
                    raise TallyError(
                        f"{self._place(rows, int(lists[0]))} has a list at {holder!r}, so {name!r} has "
                        f"no one value there. In SQL, take unnest({holder}) if it is always a list, and "
                        f"else unnest(json_extract({holder}, '$..{name.rpartition('.')[2]}'))."
                    )

    def _place(self, rows: RowNumbers, row: int) -> str:
        return f"{self.parser.row_name} {self.lines_of(self.records_of(rows)[[row]])[0]:,}"


def _are_lists_of_objects(cells: Text) -> Mask:
    assert cells.strings is not None
    are_lists: Mask = cells.filled() & ~cells.strings & (cells.data[cells.starts] == ord("["))
    are_lists[are_lists] = cells[are_lists].count(ord("{")) > 0
    for row in np.flatnonzero(are_lists).tolist():  # the brace may stand in a string
        are_lists[row] = b"{" in STRING.sub(b"", cells.cell(row))
    return are_lists


def _reason(line: bytes, dataset: Dataset) -> str:
    try:
        value = json.loads(line)
    except json.JSONDecodeError as error:
        value, problem = None, f"{error.msg.removesuffix(' at').lower()} at character {error.colno}"
    except (RecursionError, ValueError):
        value = {}
    else:
        problem = "it is another JSON value"
    if isinstance(value, dict):
        return f"nested more than {MAX_JSON_DEPTH} deep, the limit"
    is_part = line.strip() in (b"[", b"{") or line.rstrip().endswith(b"},")
    if dataset.format == "jsonl" and (is_part or isinstance(value, list)):
        problem = f"for a JSON document, {SET_JSON}"
    return f"not a JSON object ({problem})"
