"""JSON Lines: each line is an object, and a nested value is named by its dotted path."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.batch import Rows, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.parser import LINES, Head, Needs, Parser, line_cutter, require_text
from tallyflow.kernels.codes import BLANK, LOW_BYTES, NOT_UTF8
from tallyflow.kernels.json_lines import MAX_JSON_DEPTH, Members
from tallyflow.kernels.text import Text, padded

MOST_COLUMNS = 10_000
SET_JSON = "set the dataset's format: json"
DOCUMENT_START = re.compile(rb'\s*(\[\s*[]{]|\{\s*\n\s*")')
IN_OTHER_CASE, AS_SPELT = 1, 2


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "JsonParser":
    if DOCUMENT_START.match(head.data):
        raise WrongSettingError(f"JSON, but not one object on each line. {SET_JSON.capitalize()}.")
    parser = JsonParser((), line_cutter(head), dataset=dataset)
    lines = head.data[: None if head.whole else head.data.rfind(b"\n") + 1] + b"\n"
    first = parser.parse(Block(padded(lines), len(lines), 1, 0))
    return replace(parser, columns=tuple(first.names()))


@dataclass(frozen=True, kw_only=True)
class JsonParser(Parser):
    rows_name_columns: ClassVar[bool] = True

    dataset: Dataset
    spelling_decides: bool = True  # between two keys of a line that differ only in case

    def parse(self, block: Block) -> "JsonBatch":
        return JsonBatch(block, self)

    def locate(self, name: str) -> str:
        return name

    def with_all_columns(self, reread: Callable[[], Iterable[Block]]) -> Self:
        """Find every key. An object is a column only if it is a plain value elsewhere."""
        names, holders, plain = dict[str, str](), set[str](), set[str]()
        for block in reread():
            members = self.parse(block).members
            renamed = self.dataset.renamed(tuple(members.names))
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
        return replace(self, columns=columns, spelling_decides=False)


class JsonBatch(TextBatch):
    def __init__(self, block: Block, parser: JsonParser) -> None:
        super().__init__(block, LINES.split(block.data, block.size))
        if self.records.content_flags & (NOT_UTF8 | LOW_BYTES):
            require_text(block.content(), block.first_line)
        self.parser, self.members = parser, Members(self.records)
        if (states := self.members.states).any():
            self.drop_blank(states == BLANK)
            invalid = states[self.kept] != 0
            self.reject(
                self.kept[invalid], lambda line: _reason(self.records.text(line), parser.dataset)
            )
            self.kept = self.kept[~invalid]

    def names(self) -> list[str]:
        return list(self.parser.dataset.renamed(tuple(self.members.names[1:])))

    def column(self, name: str, rows: Rows) -> Text:
        spelt = self.parser.dataset.names_of(name)
        folded, exact = (
            set(map(normalize_name, spelt)),
            spelt if self.parser.spelling_decides else (),
        )
        ranks = [
            AS_SPELT if each in exact else IN_OTHER_CASE * (normalize_name(each) in folded)
            for each in self.members.names[1:]
        ]
        lines = self.records_of(rows)
        cells, tie = self.members.column(lines, np.array([0, *ranks], np.uint8))
        if tie is not None:
            raise TallyError(
                f"{self.parser.row_name} {self.lines_of(lines[[tie]])[0]:,} has two keys for the column {name!r}. "
                "Mend it; or if they differ in letter case, name the wanted one as it is spelt."
            )
        return cells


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
