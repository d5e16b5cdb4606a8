"""Defines `fetch`, which says where a dataset's files are downloaded from."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from tallyflow.config.base import Model, Texts, mistake
from tallyflow.config.moments import Moment, first_moment, last_moment

TIME_FIELD = re.compile(r"\{time:([^{}]+)\}")
SECONDS = "STXcrsf"  # the strftime directives that show seconds
SCHEME = re.compile(r"(https?|s3)://[^/?#]+", re.IGNORECASE)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
LONGEST_RANGE = timedelta(days=30 * 366)
LONGEST_RANGE_OF_MINUTES = timedelta(days=92)


def without_secrets(url: str) -> str:
    """Return the URL as messages show it: without a user, a password or a query."""
    if url.lower().startswith("s3:"):
        return url
    return re.sub(r"(?s)[?#].*", "?...", re.sub(r"(?<=://)[^/]*@", "", url))


def stamped(url: str, stamp: datetime) -> str:
    """Return the URL with its time fields filled in."""
    return TIME_FIELD.sub(lambda field: stamp.strftime(field[1]), url)


def time_step(url: str) -> timedelta:
    """Return the time from one of a URL's files to the next, as its finest field shows it."""
    if _has_directive(url, "MR" + SECONDS):
        return MINUTE
    return HOUR if _has_directive(url, "HkIl") else DAY


def _has_directive(url: str, letters: str) -> bool:
    directives = re.findall(r"%[-_0^]?(.)", " ".join(TIME_FIELD.findall(url)))
    return any(directive in letters for directive in directives)


class Fetch(Model):
    """Files to download into the dataset's `files` folder. A bare URL or list stands for `url`."""

    url: Texts = []
    """HTTP(S) or `s3://` URLs; `{time:%Y%m%d-%H}` stands for a name's stamp, and `*` for any text. Default: Wikimedia's."""
    start: Moment | None = Field(None, alias="from")
    """The first date or hour of the data, in UTC."""
    end: Moment | None = Field(None, alias="to")
    """The last date or hour, inclusive."""
    contact: str | None = Field(None, exclude=True)
    """An email address or URL for the User-Agent header, as Wikimedia asks for. No result shows it."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if bool(self.start) != bool(self.end):
            raise mistake("give both from and to.")
        if self.start and not timedelta() <= self.last_hour - self.first_hour <= LONGEST_RANGE:
            raise mistake("to must not come before from, nor over 30 years after it.")
        if self.contact and not (self.contact.isascii() and self.contact.isprintable()):
            raise mistake("give an email address or a URL, in ASCII and on one line.", "contact")
        for url in self.url:
            if problem := _problem_of(url, bool(self.start)):
                raise mistake(problem, "url")
        return self

    @field_serializer("url")
    def _shown(self, urls: list[str]) -> list[str]:
        return list(map(without_secrets, urls))

    @property
    def first_hour(self) -> datetime:
        return _floored(first_moment(self.start or "", "UTC"))

    @property
    def last_hour(self) -> datetime:
        return _floored(last_moment(self.end or "", "UTC"))

    @property
    def minutes(self) -> tuple[datetime, datetime]:
        """Return the range's first and last minute. A `to` on the hour means that whole hour."""
        first = first_moment(self.start or "", "UTC").astimezone(UTC)
        last = last_moment(self.end or "", "UTC").astimezone(UTC)
        first_minute = self.first_hour + first.minute * MINUTE
        return first_minute, self.last_hour + (last.minute or 59) * MINUTE

    def problem_with_minutes(self, url: str) -> str:
        """Return why the URL's files cannot be asked for minute by minute, if they cannot."""
        if time_step(url) != MINUTE:
            return ""
        if _has_directive(url, SECONDS):
            return (
                f"{without_secrets(url)}: files cannot be asked for second by second. Write * in "
                "place of the seconds, or 00 if they are always that."
            )
        first, last = self.minutes
        if last < first:
            return "to must not come before from."
        if last - first > LONGEST_RANGE_OF_MINUTES:
            return (
                f"{without_secrets(url)}: a URL for each minute can cover "
                f"{LONGEST_RANGE_OF_MINUTES.days} days at most. Write * in place of the minutes, "
                "or 00 if they are always that."
            )
        return ""

    def cuts_a_file(self, url: str) -> bool:
        """Return whether a daily or monthly file holds hours on both sides of an end of the range."""
        edges = (self.first_hour, self.last_hour + HOUR)
        return any(stamped(url, edge) == stamped(url, edge - HOUR) for edge in edges)


def _floored(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _problem_of(url: str, has_range: bool) -> str:
    if not SCHEME.match(url):
        return "a URL starts with https://, http:// or s3://, and a host or bucket."
    if url.lower().startswith("s3:") and "@" in url.split("/")[2]:
        return "an S3 URL takes no credentials. Use the usual AWS settings."
    shown = without_secrets(url)
    if re.search("[{}]", TIME_FIELD.sub("", shown)):
        return f"{shown}: write a field as {{time:%Y%m%d}}."
    if bool(TIME_FIELD.search(url)) != has_range:
        return f"{shown}: a field such as {{time:%Y%m%d}} and the keys from and to go together."
    if shown.lower().startswith("http") and "*" in shown.rpartition("/")[0]:
        return f"{shown}: on a web server, * can stand in the file's name only."
    return ""


def _expand_shorthand(given: Any) -> Any:
    return {"url": given} if isinstance(given, str | list) else given


ShortFetch = Annotated[
    Fetch | None, BeforeValidator(_expand_shorthand, json_schema_input_type=str | list[str] | Fetch)
]
