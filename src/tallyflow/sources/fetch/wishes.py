"""The URLs that a dataset's `fetch` stands for."""

import hashlib
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.config.fetch import HOUR, TIME_FIELD, names_hours, stamped, without_secrets


class Wish(NamedTuple):
    """One URL, which with a * or a last / may stand for many files."""

    url: str
    template: str
    ends: float | None = None  # when the time that it holds is over, in Unix seconds

    @property
    def on_s3(self) -> bool:
        return self.url.lower().startswith("s3:")

    @property
    def may_change(self) -> bool:
        """A web server's file for a stated time is taken to be final."""
        return self.on_s3 or self.ends is None

    @property
    def is_pattern(self) -> bool:
        return "*" in (path := path_of(self.url)) or path.endswith("/")

    def own_part(self, url: str) -> str:
        """Of a file's URL, what tells it from the others: its name, and any folders that vary."""
        template = path_of(self.template)
        varying = re.search(r"\*|\{time:|$", template)
        assert varying
        last_name = TIME_FIELD.sub(lambda field: field[0].replace("/", "\0"), template).split("/")[
            -1
        ]
        if re.search("%[YF]", last_name) and "\0" not in last_name and not self.on_s3:
            return path_of(url).rpartition("/")[2]
        return path_of(url)[template.rfind("/", 0, varying.start()) + 1 :]


def path_of(url: str) -> str:
    return without_secrets(url).removesuffix("?...")


def key_of(url: str) -> str:
    """Tells URLs apart, and holds none of their secrets."""
    query = "" if url.lower().startswith("s3:") else url.partition("?")[2]
    return path_of(url) + (query and "?" + hashlib.sha256(query.encode()).hexdigest()[:8])


def wishes_of(dataset: Dataset) -> list[Wish]:
    found = (wish for template in dataset.urls for wish in _wishes(dataset, template))
    return list({wish.url: wish for wish in found}.values())


def _wishes(dataset: Dataset, template: str) -> Iterator[Wish]:
    fetch = dataset.fetch
    if not fetch or not fetch.start:
        url = template + "/" * (template.count("/") == 2)  # a bucket alone is a folder
        yield Wish(url, url)
        return
    hourly = names_hours(template)
    step = HOUR if hourly else timedelta(days=1)
    shift = timedelta(seconds=dataset.traits.shift(dataset.stamp) * hourly)
    for number in range((fetch.last_hour - fetch.first_hour) // step + 1):
        start = fetch.first_hour + number * step
        yield Wish(stamped(template, start - shift), template, (start + step).timestamp())
