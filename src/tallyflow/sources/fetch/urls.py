"""Expands a dataset's `fetch` into URLs."""

import hashlib
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.config.fetch import HOUR, MINUTE, TIME_FIELD, stamped, time_step, without_secrets


class UrlPattern(NamedTuple):
    """Holds one URL, which stands for many files if it has a `*` or ends in `/`."""

    url: str
    template: str
    period_end: float | None = None  # when the time that it holds is over, in Unix seconds

    @property
    def on_s3(self) -> bool:
        return self.url.lower().startswith("s3:")

    @property
    def may_change(self) -> bool:
        """Tell whether to ask again on each run. A web server's file for a stated time is final."""
        return self.on_s3 or self.period_end is None

    @property
    def needs_listing(self) -> bool:
        return "*" in (path := bare_url(self.url)) or path.endswith("/")

    def varying_part(self, url: str) -> str:
        """Return what tells a file's URL from the others: its name, and folders that vary."""
        template = bare_url(self.template)
        varying = re.search(r"\*|\{time:|$", template)
        assert varying
        last_name = TIME_FIELD.sub(lambda field: field[0].replace("/", "\0"), template).split("/")[
            -1
        ]
        if re.search("%[YF]", last_name) and "\0" not in last_name and not self.on_s3:
            return bare_url(url).rpartition("/")[2]
        return bare_url(url)[template.rfind("/", 0, varying.start()) + 1 :]


def bare_url(url: str) -> str:
    """Return the URL without its user, password and query."""
    return without_secrets(url).removesuffix("?...")


def url_key(url: str) -> str:
    """Return a key that tells URLs apart, and holds none of their secrets."""
    query = "" if url.lower().startswith("s3:") else url.partition("?")[2]
    return bare_url(url) + (query and "?" + hashlib.sha256(query.encode()).hexdigest()[:8])


def expand_urls(dataset: Dataset) -> list[UrlPattern]:
    """Return the dataset's distinct URL patterns, with each time of the range filled in."""
    patterns = (pattern for template in dataset.urls for pattern in _expand(dataset, template))
    return list({pattern.url: pattern for pattern in patterns}.values())


def _expand(dataset: Dataset, template: str) -> Iterator[UrlPattern]:
    fetch = dataset.fetch
    if not fetch or not fetch.start:
        url = f"{template}/" if template.count("/") == 2 else template  # a bucket alone is a folder
        yield UrlPattern(url, url)
        return
    step = time_step(template)
    if dataset.traits.stamp:  # such a format has one file for an hour, whatever its name shows
        step = max(step, HOUR)
    shift = timedelta(seconds=dataset.traits.shift(dataset.stamp) if step == HOUR else 0)
    first, last = fetch.minutes if step == MINUTE else (fetch.first_hour, fetch.last_hour)
    for number in range((last - first) // step + 1):
        start = first + number * step
        yield UrlPattern(stamped(template, start - shift), template, (start + step).timestamp())
