"""Lists the input formats, with what the config must know of each."""

from functools import lru_cache, partial
from typing import Literal, NamedTuple

from tallyflow.config.log_directives import LOCAL_TIME
from tallyflow.config.log_layout import log_layout

FormatName = Literal[
    "csv",
    "excel",
    "fixed",
    "json",
    "jsonl",
    "parquet",
    "lines",
    "access_log",
    "wikistats",
    "pagecounts",
    "pageviews",
    "pageview_complete",
]


class Format(NamedTuple):
    """Holds the traits of one input format."""

    module: str  # in tallyflow.formats
    columns: tuple[str, ...] = ()  # empty where the files name them
    counts: tuple[str, ...] = ()  # the columns that always hold whole numbers
    searched_column: str = ""  # stands verbatim in its line, so lines can be searched for it
    stamp: str = ""  # the default of `stamp`, for formats of hourly records
    hours_in_file: int = 0  # how many hours the stamp in a file's name stands for, unless a month
    never_null: tuple[str, ...] = ()  # the columns in which empty text is a value
    binary: bool = False  # its module opens the file, and not just a parser
    time: tuple[str, str] | None = None  # the column and pattern that are the default of `time`
    rejects_by_file: bool = False  # the default allowance of rejects holds for each file too
    is_live: bool = False  # its files are written to and rotated while they are read
    is_by_lines: bool = True  # so that lines can be appended to a file
    is_nested: bool = False  # a cell may be a list or an object
    url: str = ""  # the default of `fetch.url`
    rules: str = ""  # the module in tallyflow.formats with its `FormatRules`, if it has its own
    has_own_time: bool = False  # `time` is worked out for each row, and is no cell of it
    title_column: str = ""  # whose values have several spellings
    is_case_sensitive: bool = False  # a row may have two columns that differ in letter case
    is_typed_by_people: bool = False  # so that its text is compared as people see it

    def shift(self, stamp: str | None) -> int:
        """Return the seconds from a stamp to the start of its hour, given a dataset's `stamp`."""
        return -3600 if (stamp or self.stamp) == "end" else 0


_TRAFFIC = ("language", "title", "hits")
_SIZED = ((*_TRAFFIC, "size", "raw_title"), ("hits", "size"), "title")
_DUMPS = "https://dumps.wikimedia.org/other/{}/{{time:%Y/%Y-%m}}/{}".format
_REQUEST = "time client user method path query protocol status bytes referer agent"

_wikipedia = partial(
    Format, "wikipedia.parser", rules="wikipedia.rules", has_own_time=True, title_column="title"
)

FORMATS: dict[FormatName, Format] = {
    "csv": Format("csv.parser", rules="csv.rules", is_typed_by_people=True),
    "excel": Format("csv.parser", rules="csv.rules", is_typed_by_people=True, is_by_lines=False),
    "fixed": Format("fixed.parser", rules="csv.rules", is_typed_by_people=True),
    "json": Format("json.document", is_case_sensitive=True, is_nested=True, is_by_lines=False),
    "jsonl": Format("json.lines", is_case_sensitive=True, is_nested=True),
    "parquet": Format("parquet", binary=True, is_nested=True, is_by_lines=False),
    "lines": Format(
        "logs.lines", ("line",), searched_column="line", never_null=("line",), rules="logs.rules"
    ),
    "access_log": Format(
        "logs.access_log",
        tuple(_REQUEST.split()),
        time=("time", LOCAL_TIME),
        rejects_by_file=True,
        is_live=True,
        rules="logs.rules",
    ),
    "wikistats": _wikipedia(*_SIZED, "start"),
    "pagecounts": _wikipedia(
        *_SIZED,
        "end",
        1,
        url=_DUMPS("pagecounts-raw", "pagecounts-{time:%Y%m%d-%H}*.gz"),
    ),
    "pageviews": _wikipedia(
        (*_TRAFFIC, "raw_title"),
        ("hits",),
        "title",
        "end",
        1,
        url=_DUMPS("pageviews", "pageviews-{time:%Y%m%d-%H}*.gz"),
    ),
    "pageview_complete": _wikipedia(
        (*_TRAFFIC, "wiki", "access", "raw_title"),
        ("hits",),
        "title",
        "start",
        24,
        url=_DUMPS("pageview_complete", "pageviews-{time:%Y%m%d}-user.bz2"),
    ),
}


@lru_cache(maxsize=64)
def custom_log(log_format: str) -> Format:
    """Return the traits of an access log that has this `log_format`."""
    layout = log_layout(log_format)
    return FORMATS["access_log"]._replace(
        module="logs.custom_log",
        columns=tuple(layout.columns),
        time=("time", layout.time_pattern) if layout.time_pattern else None,
    )
