"""What the config must know of each input format."""

from typing import Literal, NamedTuple

FormatName = Literal["csv", "lines", "wikistats", "pagecounts", "pageviews", "pageview_complete"]


class Format(NamedTuple):
    module: str  # in tallyflow.formats
    columns: tuple[str, ...] = ()  # empty where a header gives them
    counts: tuple[str, ...] = ()  # the columns that always hold whole numbers
    searched_column: str = ""  # stands verbatim in its line, so lines can be searched for it
    stamp: str = ""  # the default of `stamp`, for formats of hourly records
    hours_in_file: int = 0  # how many hours the stamp in a file's name stands for, unless a month
    never_null: tuple[str, ...] = ()  # the columns in which empty text is a value

    @property
    def hourly(self) -> bool:
        return bool(self.stamp)

    def shift(self, stamp: str | None) -> int:
        """The seconds from a stamp to the start of its hour, given a dataset's `stamp`."""
        return -3600 if (stamp or self.stamp) == "end" else 0


_TRAFFIC = ("language", "title", "hits")
_SIZED = ((*_TRAFFIC, "size", "raw_title"), ("hits", "size"), "title")

FORMATS: dict[FormatName, Format] = {
    "csv": Format("csv"),
    "lines": Format("lines", ("line",), searched_column="line", never_null=("line",)),
    "wikistats": Format("wikipedia", *_SIZED, "start"),
    "pagecounts": Format("wikipedia", *_SIZED, "end", 1),
    "pageviews": Format("wikipedia", (*_TRAFFIC, "raw_title"), ("hits",), "title", "end", 1),
    "pageview_complete": Format(
        "wikipedia", (*_TRAFFIC, "wiki", "access", "raw_title"), ("hits",), "title", "start", 24
    ),
}
