"""Draws tables, writes them in every format, and gives DuckDB the same rows with their types."""

import csv
import io
import json
import shutil
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

DECIMAL = "decimal(18, 3)"
TYPES = {
    "a": {
        "id": "bigint", "Kind": "varchar", "n": "bigint", "Amount": DECIMAL, "day": "date",
        "paid": "boolean", "seen": "timestamptz", "zip": "varchar", "fee": "varchar", "due": "varchar",
    },
    "b": {"ref": "bigint", "Kind": "varchar", "n": "bigint", "w": DECIMAL, "zip": "varchar"},
    "web": {"time": "timestamptz", "client": "varchar", "path": "varchar", "status": "bigint", "bytes": "bigint"},
    "wiki": {"time": "timestamptz", "title": "varchar", "hits": "bigint"},
}  # fmt: skip
ZONES = ["UTC", "America/Chicago", "Europe/Berlin", "Asia/Kolkata"]
# Around a leap day, and the nights on which Chicago and Berlin put their clocks forward.
NIGHTS = [datetime(2024, *night, tzinfo=UTC) for night in [(2, 29, 12), (3, 9, 20), (3, 30, 14)]]
# For each way to store a table: the dataset's settings, and the endings of its files.
STORAGES = {
    "csv": ({"count_total_row": True}, ["csv", "csv.gz", "tsv", "psv"]),
    "decimal comma": ({"count_total_row": True, "decimal": ","}, ["ssv", "ssv.gz"]),
    "workbooks": ({"count_total_row": True}, ["xlsx", "xlsx", "csv"]),
    "jsonl": ({"format": "jsonl"}, ["jsonl", "jsonl.gz"]),
    "json": ({"format": "json"}, ["json"]),
    "parquet": ({"format": "parquet"}, ["parquet"]),
}
SEPARATORS = {"csv": ",", "tsv": "\t", "psv": "|", "ssv": ";"}
ARROW_TYPES = {"bigint": pa.int64(), "date": pa.date32(), "boolean": pa.bool_()}
ARROW_TYPES |= {"timestamptz": pa.timestamp("us", "UTC"), "varchar": pa.string()}
# DuckDB would round a DOUBLE, which misses the ties.
ROUNDED_QUOTIENT = """
create macro millionths(x) as (x::decimal(24, 6) * 1000000)::hugeint;
create macro rounded_quotient(x, y) as (sign(x) * sign(y)
    * ((200 * abs(millionths(x)) + abs(millionths(y))) // (2 * abs(millionths(nullif(y, 0))))))::decimal(24, 0) * 0.01
"""


def drawn_instant(draw):
    offset = timezone(timedelta(minutes=draw.choice([0, -480, 60, 330])))
    return (draw.choice(NIGHTS) + timedelta(minutes=draw.randrange(0, 1500, 20))).astimezone(offset)


class Table:
    """Holds rows, in the parts that are its files. A row is a dict of Python values."""

    def __init__(self, name, settings):
        self.name, self.types, self.parts = name, TYPES[name], []
        self.settings = {"files": name, **settings}

    @property
    def rows(self):
        return [row for part in self.parts for row in part]

    def written(self, value):
        """Return a value as its cell spells it."""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, date):
            return value.isoformat()
        return None if value is None else str(value)

    def _files(self, but_last):
        for number, part in enumerate(self.parts[:-1] if but_last else self.parts):
            yield f"{self.name}/{self.file_name(number)}", part

    def write(self, project, but_last=False):
        """Write the files that are not there yet."""
        for path, part in self._files(but_last):
            if not (project.path / path).exists():
                project.write(path, self.content(path, part))

    def listing(self, but_last=False):
        """Return each file's path and its cells, as CSV."""
        return "".join(f"{path}\n{self._text(part, ',')}" for path, part in self._files(but_last))

    def _text(self, rows, separator, line_end="\n"):
        lines = [self.types, *(map(self.written, row.values()) for row in rows)]
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(lines)
        return text.getvalue()

    def load(self, database, decimal_type):
        def literal(value, column_type):
            text = self.written(value) if column_type == "varchar" else Table.written(self, value)
            return "null" if value is None else f"'{text}'"

        columns = ", ".join(map(" ".join, self.types.items())).replace(DECIMAL, decimal_type)
        rows = (map(literal, row.values(), self.types.values()) for row in self.rows)
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        database.execute(f"create table {self.name} ({columns})")
        database.execute(f"insert into {self.name} values {values}")


class StoredTable(Table):
    """Is `a` or `b`, in a drawn format. `fee` and `due` are numbers and times with a stray value."""

    def __init__(self, name, draw):
        self.draw, self.storage = draw, draw.choice(["csv", *STORAGES])
        settings, self.possible_endings = STORAGES[self.storage]
        super().__init__(name, settings | ({"time": "seen"} if name == "a" else {}))
        self.ids = iter(draw.sample(range(1, 120), 119))
        sizes = [draw.choice([1, 4, 9, 15]), draw.choice([0, 3, 8, 14])]
        self.parts = [self._drawn_part(size) for size in draw.sample(sizes, 2)]
        # Every column has a value and the stray values occur, but in any file.
        self.draw.choice(self.parts).extend(self._drawn_part(2, empty_share=0))
        if name == "a":
            draw.choice([part for part in self.parts if part]).extend(self._stray_rows())
        self._name_files("part")

    def _drawn_part(self, size, empty_share=0.15):
        places = self.draw.randrange(4)  # each file has its own
        return [self._drawn_row(places, empty_share) for _ in range(size)]

    def _stray_rows(self):
        """Return the stray values, and two fees that text puts in the wrong order."""
        changes = [{"fee": "pending", "due": "unknown"}, {"fee": Decimal(9)}, {"fee": Decimal(100)}]
        return [self._drawn_row(1, 0.15) | change for change in changes]

    def _drawn_row(self, places, empty_share):
        draw, pick = self.draw, self.draw.choice
        codes = ["01234", "00501", "02134"] + ([] if "json" in self.storage else ["90210"])
        amount = Decimal(draw.randint(-900, 9000)).scaleb(-places)
        is_stray = draw.random() < empty_share
        values = {
            "Kind": pick(["p", "p", "P", "q", "St", "st"]),
            "n": pick([-1, 0, 1, 2, 3, 4, 10]),
            "Amount": amount,
            "w": amount,
            "day": date(2024, 1, 1) + timedelta(draw.randrange(0, 120, 7)),
            "paid": draw.random() < 0.6,
            "seen": drawn_instant(draw),
            "zip": pick(codes) if empty_share else codes[0],
            "fee": "pending" if is_stray else Decimal(pick(["9", "100", "7.5", "1.25", "-3"])),
            "due": "unknown" if is_stray else drawn_instant(draw),
        }
        row = {name: None if draw.random() < empty_share else values[name] for name in values}
        row |= dict.fromkeys(["id", "ref"], next(self.ids)) | {"seen": values["seen"]}
        return {name: row[name] for name in self.types}

    def _name_files(self, stem):
        self.stem = stem
        self.endings = [self.draw.choice(self.possible_endings) for _ in self.parts]

    def written(self, value):
        if isinstance(value, bool) and self.storage == "workbooks":
            return str(value).upper()
        if not isinstance(value, Decimal):
            return super().written(value)
        if self.storage == "workbooks":  # they keep no trailing zeros
            return f"{value.normalize():f}"
        return str(value).replace(".", self.settings.get("decimal", "."))

    def rearrange(self, project, how):
        """Rename, split or join the files. The rows keep their order."""
        folder, rows = project.path / self.name, self.rows
        if how == "renamed":
            for path in list(folder.iterdir()):
                path.rename(path.with_name(path.name.replace(self.stem, "Delivery no. ")))
            self.stem = "Delivery no. "
            return
        first, second = sorted(self.draw.sample(range(len(rows) + 1), 2))
        self.parts = [rows[:first], rows[first:second], rows[second:]] if how == "split" else [rows]
        self.parts = [part for part in self.parts if part]
        self._name_files(how)
        shutil.rmtree(folder)
        self.write(project)

    def file_name(self, number):
        return f"{self.stem}{number}.{self.endings[number]}"

    def content(self, path, rows):
        writers = {"xlsx": self._workbook, "parquet": self._parquet}
        writers |= {"json": self._json, "jsonl": self._json_lines}
        kind = path.removesuffix(".gz").rpartition(".")[2]
        if kind in writers:
            return writers[kind](rows)
        return self._text(rows, SEPARATORS[kind], "\n" if kind == "csv" else "\r\n")

    def _record(self, row):
        def spelt(value):
            if isinstance(value, Decimal):
                return str(value)
            return json.dumps(value, default=self.written)

        return "{" + ", ".join(f'"{name}": {spelt(value)}' for name, value in row.items()) + "}"

    def _json_lines(self, rows):
        return "".join(self._record(row) + "\n" for row in rows)

    def _json(self, rows):
        return "[" + ",\n ".join(map(self._record, rows)) + "]\n"

    def _workbook(self, rows):
        sheet = (workbook := openpyxl.Workbook()).active
        sheet.append(list(self.types))
        for row in rows:  # a cell cannot hold an offset
            sheet.append([self.written(v) if isinstance(v, datetime) else v for v in row.values()])
        workbook.save(content := io.BytesIO())
        return content.getvalue()

    def _parquet(self, rows):
        def array(name, column_type):
            values = [row[name] for row in rows]
            if column_type == DECIMAL:
                places = [-value.as_tuple().exponent for value in values if value is not None]
                return pa.array(values, pa.decimal128(12, max(places, default=0)))
            if column_type == "varchar":
                values = list(map(self.written, values))
            return pa.array(values, ARROW_TYPES[column_type])

        table = pa.table({name: array(name, self.types[name]) for name in self.types})
        pq.write_table(table, content := io.BytesIO())
        return content.getvalue()


class AccessLog(Table):
    def __init__(self, draw):
        super().__init__("web", {"format": "access_log"})
        sizes = iter(draw.sample(range(1, 5000), 30))
        self.parts = [[self._drawn_row(draw, next(sizes)) for _ in range(n)] for n in (9, 12)]

    @staticmethod
    def _drawn_row(draw, size):
        return {
            "time": drawn_instant(draw),
            "client": f"192.0.2.{draw.randint(1, 4)}",
            "path": draw.choice(["/a", "/A", "/b/c"]),
            "status": draw.choice([200, 200, 304, 404, 500]),
            "bytes": size,
        }

    def file_name(self, number):
        return f"host{number}.log"

    def content(self, path, rows):
        line = '{client} - - [{time:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} {bytes} "-" "x"\n'
        return "".join(line.format(**row) for row in rows)


class PageViews(Table):
    def __init__(self, draw):
        super().__init__("wiki", {"format": "pageviews"})
        start = draw.choice(NIGHTS) + timedelta(hours=draw.randrange(12))
        for hour in range(3):
            titles = sorted(draw.sample(["Ann", "ANN", "Bern", "Cy", "Graz"], draw.randint(1, 5)))
            time = start + timedelta(hours=hour)
            hits = draw.sample(range(100 * hour + 1, 100 * hour + 100), len(titles))
            pairs = zip(titles, hits, strict=True)
            self.parts.append([{"time": time, "title": title, "hits": n} for title, n in pairs])

    def file_name(self, number):
        end = self.parts[number][0]["time"] + timedelta(hours=1)
        return f"pageviews-{end:%Y%m%d-%H}0000.gz"

    def content(self, path, rows):
        return "".join("en {title} {hits} 0\n".format(**row) for row in rows)


class Tables:
    """Holds the drawn tables of one run, and the zone of its jobs."""

    def __init__(self, draw):
        self.a, self.b = StoredTable("a", draw), StoredTable("b", draw)
        self.all = [self.a, self.b, AccessLog(draw), PageViews(draw)]
        self.zone = draw.choice(ZONES)
        self.datasets = {table.name: table.settings for table in self.all}

    def write(self, project, but_last=False):
        for table in self.all:
            table.write(project, but_last)

    def database(self, decimal_type=DECIMAL):
        """Return the tables in DuckDB. `written_Amount(id)` and `written_seen(id)` spell cells of `a`."""
        database = duckdb.connect(config={"threads": 1})
        database.execute(f"set timezone = '{self.zone}'; {ROUNDED_QUOTIENT}")
        for table in self.all:
            table.load(database, decimal_type)
        for name in ("Amount", "seen"):
            cells = ((row["id"], self.a.written(row[name])) for row in self.a.rows)
            cases = " ".join(f"when {key} then '{cell}'" for key, cell in cells if cell)
            database.execute(f"create macro written_{name}(id) as case id {cases} end")
        return database
