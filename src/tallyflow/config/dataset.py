"""Defines a dataset: which files, and how to read them."""

import codecs
import glob
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, field_validator, model_validator

from tallyflow.config.base import ColumnNames, Model, Texts, mistake, normalize_name
from tallyflow.config.column_types import DeclaredType, TypeName, name_and_patterns
from tallyflow.config.fetch import ShortFetch, without_secrets
from tallyflow.config.fixed_layout import FixedLayout, read_layout
from tallyflow.config.formats import FORMATS, Format, FormatName, custom_log
from tallyflow.config.lookup import Lookups
from tallyflow.config.time_column import ShortTimeColumn
from tallyflow.config.where import ShortWhere
from tallyflow.errors import nearest

URL = re.compile(r"[a-z][a-z0-9]+://", re.IGNORECASE)
LONGEST_MARK = 32
DAYS_IN = {"day": 1, "week": 7, "month": 31, "year": 366}  # never too few
SPAN = re.compile(rf"([1-9][0-9]{{0,3}}) ?({'|'.join(DAYS_IN)})s?")
WHITESPACE = "whitespace"
FORMATS_OF_KEY = {
    **dict.fromkeys(("separator", "quote", "escape"), ("csv",)),
    **dict.fromkeys(("columns", "comment", "sheet", "skip_rows_after_header"), ("csv", "excel")),
    **dict.fromkeys(("skip_rows", "skip_footer", "count_total_row"), ("csv", "excel", "fixed")),
    "ragged": ("csv", "fixed"),
    "layout": ("fixed",),
    "records": ("json",),
    "log_format": ("access_log",),
}
IMPLIED_FORMATS = {
    "pattern": "lines",
    "log_format": "access_log",
    "records": "json",
    "layout": "fixed",
}


def _problem_with_url(url: str) -> str:
    """Return why `files` cannot take this URL, if so. It is not quoted, since it may hold a secret."""
    scheme, _, rest = url.partition("://")
    bucket = rest.partition("/")[0]
    if scheme.lower() in ("http", "https"):
        return "a web server's files must be downloaded. Give the URL as fetch, and a folder here."
    if scheme != "s3":
        return (
            f"{scheme}:// cannot be read. Write s3://, and set AWS_ENDPOINT_URL for another store."
        )
    if "@" in bucket or ":" in bucket:
        return "an S3 URL takes no credentials. Use the usual AWS settings."
    if not bucket or glob.has_magic(bucket):
        return "name one bucket after s3://, without wildcards."
    return ""


class Dataset(Model):
    """A set of input files that share a format."""

    files: Texts
    """A glob (`**` too), a folder, a file or a list of those, on disk or at `s3://`. The members of a zip or tar file are inputs."""
    fetch: ShortFetch = None
    """Files to download first; `files` is then the folder that they go to."""
    exclude: Texts = []
    """Globs of paths or names to leave out."""
    after: Texts = []
    """Paths that another workflow's rules must make before the files are listed."""
    format: FormatName = "csv"
    """Any but excel and parquet may be plain, gzip, bzip2, xz or zstd. csv also reads a workbook, by its name's ending."""
    sheet: Texts = []
    """excel, csv: the name of a workbook's sheet, or a list. Needed where several sheets hold data."""
    records: str | None = None
    """json: the path to the records: `data.items` for an array, `users.*` for an object's members, `.` for each whole object."""
    columns: ColumnNames | None = None
    """csv, excel: the column names of files without a header. A header of these very names is skipped."""
    layout: FixedLayout = None
    """fixed: each column's characters, as `1-6` or `{at: 7-14, places: 2}`; or a CSV file of name, start, width and places."""
    aliases: dict[str, Texts] = {}
    """For a column, the other names that it has in some files."""
    optional: ColumnNames = []
    """Columns that a file may lack; they are then empty. One that no file has is an error."""
    from_path: str | None = None
    """A regular expression (Python syntax), searched in each file's path; its named groups are columns."""
    pattern: str | None = None
    """lines: a regular expression (Rust syntax) whose named groups are columns. A line that does not match is a reject."""
    log_format: str | None = None
    """access_log: an nginx `log_format` or an Apache `LogFormat`, pasted as it is. Default: the Common or Combined Log Format."""
    separator: str | None = None
    """csv: any text, `tab`, or `whitespace` for aligned columns. Default: comma, semicolon, tab or pipe, found for each file."""
    quote: str | None = '"'
    """csv: the quote character; `null` for none."""
    escape: str | None = None
    """csv: a character that makes the next one literal, inside quotes or outside, such as `\\`."""
    comment: str | None = None
    """csv: lines that start with this text are skipped, anywhere outside a quoted cell."""
    ragged: bool = False
    """csv, fixed: a row may be short; its last cells are then empty."""
    skip_rows: NonNegativeInt | None = None
    """csv, excel, fixed: the number of lines above the header. Default: found for each file."""
    skip_rows_after_header: NonNegativeInt = 0
    """csv, excel: the number of rows to leave out under the header, such as a row of units."""
    skip_footer: NonNegativeInt = 0
    """csv, excel, fixed: the number of rows to leave out at each file's end, rows of empty cells aside."""
    count_total_row: bool = False
    """csv, excel, fixed: rows that look like a total, a footer or a second header are data. Otherwise they fail a job."""
    encoding: str = "utf-8"
    """A Python codec name, such as `cp1252` or `utf-16`. UTF-8 may have a BOM."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where a value such as `1,234` can be read two ways."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The thousands separator; `,` and `.` imply the other as the decimal mark."""
    missing: Texts = []
    """Further values that mean an empty cell, in any column."""
    types: dict[str, DeclaredType] = {}
    """By column: `integer`, `number`, `float`, `date`, `timestamp`, `time`, `duration`, `boolean`, `text`, or `{date: "%d/%m/%Y"}`."""
    trim: bool | None = None
    """Compare and group text without surrounding spaces, and with accents composed. Default: for csv and excel, and in collisions."""
    time: ShortTimeColumn = None
    """The column that gives `time`. The Wikipedia formats and access_log have their own."""
    stamp: Literal["start", "end"] | None = None
    """Which end of its hour a stamp marks. Default: `end` for pagecounts and pageviews."""
    lookup: Lookups = []
    """One or a list of `{file, on}`. The file's other columns, or its `columns`, join each row."""
    derive: dict[str, str] = {}
    """New columns, as DuckDB SQL expressions over the row's typed columns."""
    where: ShortWhere = {}
    """The rows that its jobs see: one SQL condition, or conditions by column."""
    key: ColumnNames = []
    """The columns that identify a row. A row in which one is empty is a reject."""
    on_repeat: Literal["fail", "first", "last"] = "fail"
    """For rows with the same `key`: fail, or let every job see only the first or the last."""
    order_by: ColumnNames = []
    """The columns that say which of those rows is last. Default: the path, and then the line."""
    max_rejects: NonNegativeInt | Literal["unlimited"] | None = None
    """Rejects allowed in a job, or `unlimited`. Default: 0 for tables, JSON and a `pattern`, else ten or 1% of the lines."""
    on_damaged: Literal["fail", "skip"] = "fail"
    """`skip` leaves a damaged file out whole and sets `complete: false`."""
    duplicates: Literal["fail", "skip", "count"] | None = None
    """For a file whose rows are those of another, or their beginning. Default: `skip` (count once) for access_log, else `fail`."""
    growing: bool = False
    """Files may grow during the run, as access logs always may. A last line without its line end waits for the next run."""
    keep: str | None = None
    """A span such as `400 days`, or `forever`, for which deleted inputs stay in the dataset. It copies them to `history/`."""
    manifest: str | None = None
    """A `sha256sum` or `md5sum` listing, or a list of names, that the files must match."""
    stage: bool | None = None
    """Copy unread files to node-local disk before the scan. Default: only under SLURM."""
    cache_columns: bool | None = None
    """Keep a file's parsed columns for later questions. Default: once it is parsed a second time, but not on S3."""
    ctime: bool = True
    """Hash a file again if its ctime has changed. Switch it off if backups or `chmod` make runs slow."""

    @model_validator(mode="before")
    @classmethod
    def _time_of_format(cls, given: Any) -> Any:
        name = given.get("format") if isinstance(given, dict) else None
        own = next((traits.time for key, traits in FORMATS.items() if key == name), None)
        if name == "access_log" and isinstance(given.get("log_format"), str):
            with suppress(ValueError):  # the key's own check will name the mistake
                own = custom_log(given["log_format"]).time
        return {"time": {"column": own[0], "format": own[1]}} | given if own else given

    @field_validator("log_format")
    @classmethod
    def _readable_layout(cls, log_format: str | None) -> str | None:
        if log_format is not None:
            custom_log(log_format)
        return log_format

    @field_validator("from_path", "pattern")
    @classmethod
    def _names_a_group(cls, regex: str | None) -> str | None:
        if regex is not None and not re.search(r"\(\?P?<\w", regex):
            raise mistake("name a group for each column, as in (?P<day>[0-9]+).")
        return regex

    @field_validator("from_path")
    @classmethod
    def _python_regex(cls, regex: str | None) -> str | None:
        try:
            return regex and re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", regex)).pattern
        except re.error as error:
            raise mistake(f"not a valid regular expression: {error}.") from None

    @field_validator("aliases")
    @classmethod
    def _one_meaning(cls, aliases: dict[str, list[str]]) -> dict[str, list[str]]:
        meanings: dict[str, str] = {}
        for column, others in aliases.items():
            for name in (column, *others):
                if meanings.setdefault(normalize_name(name), column) != column:
                    raise mistake(
                        f"{name!r} names both {meanings[normalize_name(name)]} and {column}."
                    )
        return aliases

    @field_validator("separator", "comment", mode="before")
    @classmethod
    def _mark(cls, given: Any) -> Any:
        if given is None or given in ("null", "none", ""):
            return None
        given = "\t" if given in ("tab", "\\t") else given
        if isinstance(given, str) and (
            re.search("[\r\n\0]", given) or len(given.encode()) > LONGEST_MARK
        ):
            raise mistake(f"{given!r} must be part of one line, and at most {LONGEST_MARK} bytes.")
        return given

    @field_validator("quote", "escape", mode="before")
    @classmethod
    def _one_character(cls, given: Any) -> Any:
        if given is None or given in ("null", "none", "~", ""):
            return None
        given = "\t" if given in ("tab", "\\t") else given
        if not (isinstance(given, str) and len(given) == 1 and given.isascii()) or given in "\r\n":
            raise mistake(f"{given!r} is not a single ASCII character.")
        return given

    @field_validator("max_rejects", mode="before")
    @classmethod
    def _count_or_unlimited(cls, given: Any) -> Any:
        if given not in (None, "unlimited") and not str(given).isdecimal():
            raise mistake(f"{given!r} is neither a count nor 'unlimited'.")
        return given

    @field_validator("keep", mode="before")
    @classmethod
    def _span(cls, given: Any) -> Any:
        if given in (None, "null", "none", "~"):
            return None
        if given != "forever" and not SPAN.fullmatch(str(given)):
            raise mistake(
                f"{given!r} is neither 'forever' nor a span, such as 400 days or 2 years."
            )
        return given

    @field_validator("encoding")
    @classmethod
    def _codec(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            hint = nearest(name, ["utf-8", "utf-16", "cp1252", "latin-1"])
            raise mistake(f"unknown encoding {name!r}. {hint}") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, formats in FORMATS_OF_KEY.items():
            if self.format not in formats and key in self.model_fields_set:
                only = " and ".join(formats)
                raise mistake(f"applies to format {only} only, not to {self.format}.", key)
        if self.skip_rows_after_header and self.columns:
            raise mistake(
                "with columns there is no header; use skip_rows.", "skip_rows_after_header"
            )
        if self.growing and not self.traits.is_by_lines:
            raise mistake(f"lines cannot be added to a file of format {self.format}.", "growing")
        if self.format == "fixed" and not self.layout:
            raise mistake("format fixed needs it, as in `layout: {id: 1-6, name: 7-30}`.", "layout")
        if self.pattern and self.format != "lines":
            raise mistake("needs `format: lines`.", "pattern")
        if self.aliases and (self.columns or self.layout or self.traits.columns):
            raise mistake("applies only where the files name their own columns.", "aliases")
        if self.format in ("json", "jsonl") and self.decimal_mark == ",":
            cure = "Turn a comma in a string into a point with derive."
            raise mistake(f"a number in JSON has a decimal point. {cure}", "decimal")
        if self.time and self.traits.has_own_time:
            raise mistake(f"format {self.format} has its own time; remove this key.", "time")
        if self.stamp and not self.traits.stamp:
            raise mistake("applies to the Wikipedia formats only.", "stamp")
        if self.decimal and self.decimal == self.thousands:
            raise mistake("must differ from decimal.", "thousands")
        for key, mark in (("quote", self.quote), ("escape", self.escape)):
            if mark and self.separator != WHITESPACE and mark in (self.separator or ""):
                raise mistake("must differ from separator.", key)
        if self.escape and self.escape == self.quote:
            raise mistake("a doubled quote is always read as one; remove this key.", "escape")
        return self

    @model_validator(mode="after")
    def _keyed(self) -> Self:
        if self.on_repeat != "fail" and not self.key:
            raise mistake("needs `key`, the columns that identify a row.", "on_repeat")
        if self.order_by and self.on_repeat == "fail":
            raise mistake("needs `on_repeat: first` or `last`.", "order_by")
        if self.key and self.traits.has_own_time:
            raise mistake(f"the counts of format {self.format} replace no others.", "key")
        return self

    @model_validator(mode="after")
    def _readable_in_place(self) -> Self:
        for path in filter(URL.match, self.files):
            if problem := _problem_with_url(path):
                raise mistake(problem, "files")
            if self.fetch:
                raise mistake("with fetch, name one folder for the downloads.", "files")
        if self.keep and (self.fetch or self.manifest or any(map(URL.match, self.files))):
            raise mistake("applies to files on disk, without fetch or manifest.", "keep")
        if self.manifest and URL.match(self.manifest):
            raise mistake("must be a file on disk. Download it, and give its path.", "manifest")
        return self

    @model_validator(mode="after")
    def _fetchable(self) -> Self:
        if not (fetch := self.fetch):
            return self
        if len(self.files) != 1 or glob.has_magic(self.files[0]):
            raise mistake("with fetch, name one folder for the downloads.", "files")
        if not self.urls:
            raise mistake(f"format {self.format} has no default url. Give one.", "fetch", "url")
        if not fetch.url and not fetch.start:
            raise mistake("give from and to, such as {from: 2024-04-01, to: 2024-04-30}.", "fetch")
        for url in self.urls if fetch.start else ():
            if not self.traits.stamp and (problem := fetch.problem_with_minutes(url)):
                raise mistake(problem, "fetch")
            if fetch.cuts_a_file(url):
                raise mistake(
                    f"from or to falls inside a file of {without_secrets(url)}. Cover whole files, "
                    "and narrow the job with `where: {time: ...}`.",
                    "fetch",
                )
        return self

    @property
    def layout_files(self) -> list[str]:
        """Return the file that `layout` names, if it does."""
        return [self.layout] if isinstance(self.layout, str) else []

    def with_layout_read(self, root: Path) -> Self:
        """Return the dataset with the content of its layout file in place of that file's name."""
        if not isinstance(self.layout, str):
            return self
        return self.model_copy(update={"layout": read_layout(root, self.layout)})

    @property
    def urls(self) -> list[str]:
        return [*filter(None, self.fetch.url or [self.traits.url])] if self.fetch else []

    def names_of(self, column: str) -> list[str]:
        """Return a column's name and its aliases."""
        aliased = (
            others
            for name, others in self.aliases.items()
            if normalize_name(name) == normalize_name(column)
        )
        return [column, *next(aliased, ())]

    def renamed(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Return a file's names, with each alias replaced by the column that it stands for."""
        columns = {
            normalize_name(other): name for name, others in self.aliases.items() for other in others
        }
        return (
            tuple(columns.get(normalize_name(name), name) for name in names) if columns else names
        )

    @property
    def traits(self) -> Format:
        return custom_log(self.log_format) if self.log_format else FORMATS[self.format]

    @property
    def has_time(self) -> bool:
        return self.traits.has_own_time or self.time is not None

    @property
    def trims(self) -> bool:
        return self.traits.is_typed_by_people if self.trim is None else self.trim

    @property
    def may_grow(self) -> bool:
        return self.growing or self.traits.is_live

    @property
    def kept_days(self) -> int | None:
        """Return for how long a deleted file is kept; None if for ever, or not at all."""
        span = SPAN.fullmatch(self.keep or "")
        return int(span[1]) * DAYS_IN[span[2]] if span else None

    @property
    def waiting_rule(self) -> Literal["always", "fewer fields", "never"]:
        """Return when a last line without its line end waits for the next run."""
        if self.growing:
            return "always"
        return "fewer fields" if self.traits.is_live else "never"

    @property
    def duplicate_rule(self) -> Literal["fail", "skip", "count"]:
        if self.leaves_duplicates_to_key:
            return "count"
        return self.duplicates or ("skip" if self.traits.is_live else "fail")

    @property
    def leaves_duplicates_to_key(self) -> bool:
        """Tell whether a file that is sent again is just more rows that repeat a key."""
        return self.on_repeat != "fail" and not self.duplicates

    @property
    def may_prefilter(self) -> bool:
        """Tell whether lines that lack some wanted text may go unparsed."""
        return bool(self.traits.searched_column) and not self.pattern and self.reject_limit is None

    def declared_type(self, column: str) -> TypeName | None:
        declared = (
            stated
            for name, stated in self.types.items()
            if normalize_name(name) == normalize_name(column)
        )
        return next((name_and_patterns(stated)[0] for stated in declared), None)

    @property
    def reject_limit(self) -> int | None:
        if self.max_rejects is None:
            return None if self.traits.columns and not self.pattern else 0
        return None if self.max_rejects == "unlimited" else self.max_rejects

    def allowed_rejects(self, parsed_lines: int) -> float:
        if self.reject_limit is not None:
            return self.reject_limit
        return math.inf if self.max_rejects == "unlimited" else max(10, parsed_lines // 100)

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")

    def merge_settings(self) -> list[object]:
        """Return the settings that change a table but no scan's key."""
        fetched = self.fetch and self.fetch.model_dump()
        of_files = [self.on_damaged, self.duplicate_rule, self.growing, fetched]
        of_repeats = [self.on_repeat, self.order_by, self.duplicates]
        return [self.max_rejects, self.time and self.time.repeated_hour, *of_files, *of_repeats]


def with_implied_format(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a dataset's settings with the format that one of their keys needs, unless they name one."""
    implied = (name for key, name in IMPLIED_FORMATS.items() if key in settings)
    name = next(implied, None)
    return {"format": name} | settings if name else settings
