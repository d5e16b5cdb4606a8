"""Lists objects on S3, and asks for nothing that an earlier listing has shown."""

from bisect import bisect_left
from collections.abc import Iterator

from tallyflow.sources import s3_client
from tallyflow.sources.object_stream import read_object_range
from tallyflow.sources.s3_client import S3Object
from tallyflow.sources.s3_session import DENIED, RefusedError
from tallyflow.sources.table_folders import LOG_FOLDERS, TableFolder, table_marked_by


class ObjectListing:
    """Holds S3 as it was when each prefix was first asked for. It lasts for one run at most."""

    def __init__(self, agent: str = "") -> None:
        self.agent = agent
        self._listed: dict[str, list[S3Object]] = {}  # by prefix, and sorted
        self._named: dict[str, S3Object | None] = {}
        self._denied: set[str] = set()
        self._tables: dict[str, TableFolder | None] = {}  # by folder
        self._texts: dict[S3Object, bytes] = {}

    def under(self, prefix: str, is_optional: bool = False) -> list[S3Object]:
        """Return the objects whose URLs start with `prefix`, but for the markers of folders."""
        listed = self._covering(prefix)
        if listed is None:
            every = s3_client.list_objects(prefix, self.agent, is_optional)
            listed = self._listed[prefix] = _without_markers(sorted(every))
        first = last = bisect_left(listed, prefix, key=lambda stored: stored.url)
        while last < len(listed) and listed[last].url.startswith(prefix):
            last += 1
        return listed[first:last]

    def visible_under(self, prefix: str) -> list[S3Object]:
        """Return the objects under `prefix`, or none if the user may not list there."""
        try:
            return [] if prefix in self._denied else self.under(prefix, is_optional=True)
        except RefusedError as error:
            if error.code not in DENIED:
                raise
        self._denied.add(prefix)
        return []

    def named(self, url: str) -> S3Object | None:
        """Return the object with that very URL, unless it only marks a folder."""
        if self._covering(url) is not None:
            return next((stored for stored in self.under(url) if stored.url == url), None)
        if url not in self._named:
            stored = s3_client.head_object(url, self.agent)
            self._named[url] = None if stored and self._is_marker(stored) else stored
        return self._named[url]

    def read(self, stored: S3Object) -> bytes:
        """Return the bytes of a small object."""
        if stored not in self._texts:
            self._texts[stored] = read_object_range(stored, 0, stored.size)
        return self._texts[stored]

    def table_around(self, url: str) -> TableFolder | None:
        """Return the Delta, Iceberg or Hudi table that an object lies in, if one can be seen."""
        for folder in folders_above(url):
            if folder not in self._tables:
                self._tables[folder] = self._table_at(folder)
            if table := self._tables[folder]:
                return table
        return None

    def _is_marker(self, stored: S3Object) -> bool:
        """Tell whether an object is empty and has a folder of its name.

        Without the right to list, only a name with an ending is taken for that of a file.
        """
        has_ending = "." in stored.url.rpartition("/")[2]
        list_under = self.visible_under if has_ending else self.under
        return not stored.size and bool(list_under(f"{stored.url}/"))

    def _table_at(self, folder: str) -> TableFolder | None:
        logs = (stored for log in LOG_FOLDERS for stored in self.visible_under(f"{folder}/{log}/"))
        tables = filter(None, (table_marked_by(stored.url) for stored in logs))
        return next((table for table in tables if table.folder == folder), None)

    def _covering(self, prefix: str) -> list[S3Object] | None:
        beginnings = (prefix[:end] for end in range(len(prefix) + 1))
        return next((self._listed[start] for start in beginnings if start in self._listed), None)


def _without_markers(listed: list[S3Object]) -> list[S3Object]:
    """Drop from a sorted listing each empty object, such as `events`, that has a folder `events/`."""

    def has_folder(url: str) -> bool:
        first = bisect_left(listed, f"{url}/", key=lambda stored: stored.url)
        return first < len(listed) and listed[first].url.startswith(f"{url}/")

    return [stored for stored in listed if stored.size or not has_folder(stored.url)]


def folders_above(url: str) -> Iterator[str]:
    """Yield the URL of the bucket, and then of each folder down to the object's own."""
    bucket, key = s3_client.bucket_and_key(url)
    names = [s3_client.SCHEME + bucket, *key.split("/")]
    return ("/".join(names[:depth]) for depth in range(1, len(names)))
