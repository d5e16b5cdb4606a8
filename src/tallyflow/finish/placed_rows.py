"""Reads the rows of a placed Project as one table, in which each row tells its file and line."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.finish.merged_states import FilePartials
from tallyflow.finish.stored_parts import StoredCells, projected_names, rows_in, stored_files
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.nodes import LINE, Project
from tallyflow.plan.sql.database import quoted_text
from tallyflow.scan.columns import TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.scan.stored_cells import has_own_text
from tallyflow.values.types import TEXT, ColumnType
from tallyflow.wording import printable

LINE_BITS = 40  # a place has its line in these, and above them its file's number among the entries
LINE_OF_PLACE = (1 << LINE_BITS) - 1
ENTRY = "entry"


@dataclass(frozen=True)
class PlacedColumn:
    """Describes a column under its first spelling."""

    name: str
    cells: StoredCells

    @property
    def type(self) -> ColumnType:
        return self.cells.column_type

    @property
    def sql_type(self) -> str:
        return "VARCHAR" if self.type.family == "doubtful" else self.type.sql

    @property
    def value_sql(self) -> str:
        return self.cells.value_sql

    @property
    def text_sql(self) -> str:
        return self.cells.text_sql or f"({self.value_sql})::varchar"

    def require_no_doubt(self) -> None:
        """Refuse numbers that can be read in two ways."""
        if self.type.family == "doubtful":
            raise TallyError(self.type.doubt)


def hashable(value_sql: str, sql_type: str) -> str:
    """Return the SQL to hash for a value. DuckDB gives 0 and -1 the same hash in a 128-bit type."""
    is_plain = sql_type != "HUGEINT" and (sql_type.isalpha() or sql_type.startswith("DECIMAL(18"))
    return value_sql if is_plain else f"({value_sql})::varchar"


class PlacedRows:
    """Gives queries of the stored columns and of `place`. Inline rows become files in the folder `spare`."""

    def __init__(self, ledger: Ledger, root: Path, spare: Path) -> None:
        self.ledger, self.spare, output = ledger, spare, ledger.scan.output
        assert isinstance(output, Project) and output.is_placed
        self.entries: FilePartials = [entry for entry in ledger.entries if not entry[1].fault]
        self.listed = projected_names(ledger, "listed")
        named = {normalize_name(name): name for name in output.named}
        columns = columns_of_scan(ledger.scan, root)
        types, self.columns = TypeSource(columns, ledger.types), dict[str, PlacedColumn]()
        for key, name in (self.listed | named | self.listed).items():
            ref = columns.ref(name)
            is_written = has_own_text(columns, ref)
            if not output.as_written:
                column_type = types.type(ref, whole=True)
            elif ref.is_time and not is_written:
                column_type = ColumnType("timestamptz")
            else:
                column_type = TEXT
            cells = StoredCells(Project.stored_name(name), column_type, is_written)
            self.columns[key] = PlacedColumn(name.strip(), cells)

    @property
    def count(self) -> int:
        return sum(partial.counts.matched for _, partial in self.entries)

    def column(self, name: str) -> PlacedColumn:
        return self.columns[normalize_name(name)]

    @cached_property
    def sql(self) -> str:
        """Return the query of all the rows, in the order of the entries."""
        return self.sql_of(range(len(self.entries)))

    def sql_of(self, numbers: Iterable[int], table: int = 0) -> str:
        """Return the query of a stored table of some entries."""
        types = {LINE: "BIGINT", ENTRY: "BIGINT"}
        for column in self.columns.values():
            types |= column.cells.types
        entries = ((number, self.entries[number]) for number in numbers)
        files = list(stored_files(self.ledger, entries, self.spare, table, ENTRY))
        stored = rows_in([(path, rows) for path, rows, _ in files], types, with_index=True)
        of_part = f"{[number for _, _, number in files]}::bigint[]"
        entry = f"coalesce({ENTRY}, ({of_part})[file_index + 1])"
        return f"select *, ({entry} << {LINE_BITS}) + {LINE} as place from ({stored})"

    def path_sql(self, place_sql: str) -> str:
        """Return the SQL of the path of a place's file."""
        paths = ", ".join(quoted_text(printable(file.path)) for file, _ in self.entries)
        return f"([{paths}]::varchar[])[({place_sql} >> {LINE_BITS}) + 1]"

    def describe(self, place: int) -> str:
        """Return a place in words, such as `a.csv, line 3`."""
        file, partial = self.entries[place >> LINE_BITS]
        return f"{file.path}, {partial.lines.place(place & LINE_OF_PLACE)}"
