"""Tells whether a file has known content, or begins with some, without parsing it."""

from collections import defaultdict
from collections.abc import Iterable

from tallyflow.config.dataset import Dataset
from tallyflow.sources.hashing import HEAD_BYTES, HEAD_DOUBLINGS, RunningHash
from tallyflow.sources.locations import file_hash, read_range
from tallyflow.sources.source import Source
from tallyflow.sources.workbooks import is_binary
from tallyflow.store.contents import Content

EDGE_BYTES = 1 << 16


class Catalogue:
    """Holds known contents. A mark only finds candidates; the whole hash decides."""

    def __init__(self, contents: Iterable[Content] = ()) -> None:
        self.by_hash: dict[str, Content] = {}
        self.by_packed: dict[str, Content] = {}
        self.sizes = defaultdict[str, set[int]](set)  # by mark
        for content in contents:
            self.by_hash[content.hash] = self.by_packed[content.packed] = content
            self.sizes[content.mark].add(content.size)

    def recognise(self, source: Source, dataset: Dataset) -> Content | None:
        """Return the file's content; None for text whose head shows it to be new."""
        if not is_binary(source.file, dataset):
            return self._recognise_text(source)
        return self._recognise_binary(source, hashes_whole=not dataset.traits.binary)

    def _recognise_text(self, source: Source) -> Content | None:
        """Return the file's content, unless its head shows it to be new. `source` is only peeked at."""
        if not self.sizes:
            return None
        head = source.peek(HEAD_BYTES + 1)
        sizes = {size for mark in source.hashed.marks() for size in self.sizes.get(mark, ())}
        if not sizes:
            return None
        hashed = RunningHash([*HEAD_DOUBLINGS, *sizes])
        if len(head) <= HEAD_BYTES:
            hashed.update(head)
            return self._with_beginnings(content_of(source), hashed)
        if source.is_packed and (known := self.by_packed.get(source.packed_hash())):
            return known._replace(path=source.file.path, checksums={})
        with source.reopened() as again:
            again.hashed = hashed
            again.skip_to_end()
            return self._with_beginnings(content_of(again), hashed)

    def _with_beginnings(self, content: Content, hashed: RunningHash) -> Content:
        shorter = (
            start_hash for size, start_hash in hashed.beginnings.items() if size < content.size
        )
        return content._replace(
            begins=tuple(start_hash for start_hash in shorter if start_hash in self.by_hash)
        )

    def _recognise_binary(self, source: Source, hashes_whole: bool) -> Content:
        """Return a mark of the file's ends, and its hash only if it is small or likely to be known."""
        file, hashed = source.file, RunningHash()
        with source.reopened() as again, again.explaining_damage():
            # A member allows no seek, and opening a damaged archive names its damage.
            if hashes_whole or file.member or file.damage or file.size <= 2 * EDGE_BYTES:
                hashed.update(file.sheet.encode())
                hashed.read(again.open_stored())
                return Content(file.path, hashed.hexdigest(), file.length, hashed.hexdigest())
            hashed.update(b"%d " % file.size + read_range(source.location, 0, EDGE_BYTES))
            hashed.update(read_range(source.location, file.size - EDGE_BYTES, EDGE_BYTES))
            mark = hashed.hexdigest()
            whole = file_hash(source.location) if mark in self.sizes else ""
            return Content(file.path, whole, file.size, mark)


def content_of(source: Source) -> Content:
    """Return the content of a source of text, which has been read to its end."""
    hashed = source.hashed
    return Content(
        source.file.path,
        hashed.hexdigest(),
        hashed.size,
        "".join(hashed.marks()[-1:]),
        source.packed_hash() if source.is_packed else "",
        waiting=source.waiting,
    )
