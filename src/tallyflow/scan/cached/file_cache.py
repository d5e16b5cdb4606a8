"""Decides, for one scan of one file, whether its cached columns are read, or stored anew."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, is_disk_full
from tallyflow.formats.parser import Header, Needs, OpenFile, Parser
from tallyflow.formats.text_file import TextFile
from tallyflow.plan.column_store import ColumnUse
from tallyflow.scan.cached.contents import NotCachedError, needed_columns
from tallyflow.sources.source import Source

if TYPE_CHECKING:  # they load Arrow's Parquet, which a first question may not need
    from tallyflow.scan.cached.recorder import Recorder


class FileCache:
    """Opens one file's cached columns, or makes the recorder that stores them while it is parsed."""

    def __init__(
        self, use: ColumnUse | None, source: Source, not_cached: NotCachedError | None
    ) -> None:
        self.use, self.source, self.not_cached = use, source, not_cached
        self.is_read = self.has_all_blocks = False
        self._held: list[str] | None = None  # the columns that are cached so far, if any
        self._recorder: Recorder | None = None

    def open(
        self, content_hash: str, dataset: Dataset, needs: list[Needs], needs_lines: bool
    ) -> OpenFile | None:
        """Return the cached columns as a file, or None if they lack something that the scans need.

        They cannot serve a scan that `needs_lines`, as a prefilter does.
        """
        if not (self.use and content_hash and _can_serve(dataset, needs)):
            return None
        columns = self.use.columns
        if not (partial := columns.store.load(columns.name(content_hash, self.source.file.path))):
            return None
        self._held = list(partial.states.facts["ids"])
        if self.not_cached or needs_lines:
            return None
        from tallyflow.scan.cached.replay import CachedFile

        try:
            file = CachedFile(self.source, dataset, columns.store, partial)
            for own in needs:
                try:
                    file.header(own)
                except TallyError:  # the scan meets it again
                    continue
        except NotCachedError as error:
            self.not_cached = error
            return None
        self.is_read = True
        return file

    def recorder(self, file: OpenFile, header: Header, needs: list[Needs]) -> Recorder | None:
        """Return a recorder for a file that is about to be parsed; None if nothing is to be stored."""
        use, failure = self.use, self.not_cached
        if not (use and use.room and isinstance(file, TextFile) and isinstance(header, Parser)):
            return None
        if not _can_serve(file.dataset, needs) or (failure and failure.would_recur):
            return None
        if self._held is not None and not failure:  # it is parsed for a scan that they cannot serve
            return None
        from tallyflow.scan.cached.recorder import Recorder, columns_to_store

        asked = [name for own in needs for name in needed_columns(file.dataset, header, own)]
        earlier = Needs("", (*(self._held or ()), *_lacking(failure)))
        offered = set(needed_columns(file.dataset, header, earlier))
        names = columns_to_store(header, [*asked, *sorted(offered)], use.takes_all)
        self._recorder = Recorder(use, file, header, names)
        return self._recorder

    def finish(self, content_hash: str) -> bool:
        """Keep the recorded columns under `content_hash` if all blocks were read. Tell whether the disk is full."""
        if not (recorder := self._recorder):
            return False
        recorder.finish(content_hash if self.has_all_blocks else "", self.source.file.path)
        return bool(recorder.fault and is_disk_full(recorder.fault))


def _lacking(failure: NotCachedError | None) -> list[str]:
    return [failure.lacking] if failure and failure.lacking else []


def _can_serve(dataset: Dataset, needs: list[Needs]) -> bool:
    """Tell whether the scans start at the top, and need not search a file of JSON for all its keys."""
    return not any(own.start or (own.all_columns and dataset.traits.is_nested) for own in needs)
