"""Brings a dataset's history up to date with the files that are on disk.

A file is written and synced before the index names it, and leaves the index before it is deleted.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from datetime import date, timedelta

from tallyflow.sources.archives import ARCHIVE_NAME
from tallyflow.sources.hashing import RunningHash
from tallyflow.sources.history.content import HEAD_BYTES, FileContent, marks_of
from tallyflow.sources.history.folder import HistoryFolder, today
from tallyflow.sources.inflate import CORRUPT
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.locations import file_hash
from tallyflow.sources.lookalike_names import COMPRESSED_ENDING
from tallyflow.sources.path_columns import partition_of
from tallyflow.sources.source import WaitingBytes
from tallyflow.sources.workbooks import is_binary
from tallyflow.store.history_index import FOREVER, KeptFile, save_index
from tallyflow.wording import counted, listed

SAVED_EVERY = 10  # seconds, so that a killed run loses little of a long copy
LONGEST_NAME = 100  # characters, of an input's name in that of its copy


class Keeper:
    """Matches each input with the kept file that has its content, or its beginning."""

    def __init__(
        self, folder: HistoryFolder, on_disk: list[InputFile], waiting_bytes: WaitingBytes | None
    ) -> None:
        self.folder, self.index, self.dataset = folder, folder.index, folder.dataset
        self.on_disk, self.waiting_bytes = on_disk, waiting_bytes
        self.present: set[str] = set()  # the names of the kept files that an input on disk has
        self.by_mark = defaultdict[str, list[KeptFile]](list)
        self.by_last_mark = defaultdict[str, list[KeptFile]](list)
        self.by_packed = defaultdict[str, list[KeptFile]](list)
        self.by_id = {file.id: file for file in on_disk}
        self.at_path = {file.path: file for file in on_disk}

    def update(self, say: Callable[[str], None]) -> list[KeptFile]:
        """Keep what is new, drop what has expired, and return the kept files that are gone from the disk."""
        index, folder = self.index, self.folder
        before, saved_at = asdict(index), time.monotonic()
        if not index.checked:
            save_index(folder.path, index)  # so that the folder is known as ours
        self._skip_taken_numbers()
        # A copy that was lost is made anew, while its original is there.
        index.files = [k for k in index.files if k.file_id not in self.by_id or folder.holds(k)]
        index.copies = [file_id for file_id in index.copies if file_id in self.by_id]
        for kept in filter(folder.holds, index.files):
            self._take_in(kept)
        if any(kept.file_id and kept.name not in self.present for kept in index.files):
            index.copies = []  # one may now be the only one
        known = {*index.copies, *(k.file_id for k in index.files if k.name in self.present)}
        for file in (file for file in self.on_disk if file.id not in known):
            self._look_at(file)
            if time.monotonic() > saved_at + SAVED_EVERY:
                self._set_dates()
                save_index(folder.path, index)
                saved_at = time.monotonic()
        self._set_dates()
        gone = [kept for kept in index.files if kept.name not in self.present]
        self._note_as_gone(gone)
        expired = {kept.name: kept for kept in gone if kept.until < today().isoformat()}
        index.files = [kept for kept in index.files if kept.name not in expired]
        index.checked = folder.todays_check
        if asdict(index) != before:
            save_index(folder.path, index)
        self._delete(list(expired.values()), say)
        return [kept for kept in gone if kept.name not in expired]

    def _skip_taken_numbers(self) -> None:
        """Raise the counter past the numbers of files that the index lacks.

        A killed run leaves such files, and so does an index that is restored from a backup.
        """
        numbers = (re.match("[0-9]{6,}(?=-)", name) for name in os.listdir(self.folder.path))
        self.index.count = max([self.index.count, *(int(own[0]) for own in numbers if own)])

    def _take_in(self, kept: KeptFile) -> None:
        if kept.file_id in self.by_id:
            self.present.add(kept.name)
        if (self.folder.path / kept.name).stat().st_size > kept.size:
            os.truncate(self.folder.path / kept.name, kept.size)
        self.by_packed[kept.packed].append(kept)
        self._note_marks(kept)

    def _note_marks(self, kept: KeptFile) -> None:
        self.by_last_mark[kept.marks[-1]].append(kept)
        for mark in kept.marks:
            self.by_mark[mark].append(kept)

    def _look_at(self, file: InputFile) -> None:
        """Match an input with a kept file, or keep it. An unreadable input is left to the scan."""
        path = self.folder.root / file.path
        is_text = not (is_binary(file, self.dataset) or ARCHIVE_NAME.search(file.path))
        try:
            content = FileContent(path, file.size, is_text, self.waiting_bytes)
            packed = file_hash(path) if content.compression else ""
            same = self._best(file, self.by_packed[packed]) if packed else None
            hashed = None if same else self._hashed(content)
        except (EOFError, *CORRUPT):
            return
        if same:
            self._claim(same, file, packed)
        elif hashed and hashed.size and self._is_as_listed(file):
            self._keep(file, content, hashed, packed, is_text)

    def _hashed(self, content: FileContent) -> RunningHash:
        shorter = self._may_begin(content.hashed(most=HEAD_BYTES))
        return content.hashed(kept.length for kept in shorter)

    def _may_begin(self, hashed: RunningHash) -> list[KeptFile]:
        return [kept for mark in marks_of(hashed) for kept in self.by_last_mark.get(mark, ())]

    def _keep(
        self, file: InputFile, content: FileContent, hashed: RunningHash, packed: str, is_text: bool
    ) -> None:
        begun = [k for k in self._may_begin(hashed) if hashed.beginnings.get(k.length) == k.hash]
        kept = self._best(file, begun)
        is_appended = self.index.is_live and is_text
        if kept and kept.length == hashed.size:
            self._claim(kept, file, packed)
        elif is_appended and self._is_beginning_of_another(file, hashed):
            self.index.copies.append(file.id)
        elif kept and is_appended:
            if self._append(kept, content, hashed):
                self._claim(kept, file, packed, has_more=True)
        elif new := self._copy(file, content, hashed, is_text):
            self._claim(new, file, packed)
            if kept and kept.name not in self.present and kept.path not in self.at_path:
                kept.is_superseded = True  # it was taken while it was being uploaded

    def _best(self, file: InputFile, candidates: list[KeptFile]) -> KeptFile | None:
        """Return the longest candidate that can be the same input as `file`.

        Ties go to a candidate that no input has claimed, and then to one from the same path.
        """
        counts_twice = self.dataset.duplicate_rule == "count"
        fitting = (
            kept
            for kept in candidates
            if self._has_same_columns(file, kept)
            and not (counts_twice and not self._may_be_itself(file, kept))
        )
        return max(
            fitting,
            key=lambda kept: (kept.length, kept.name not in self.present, kept.path == file.path),
            default=None,
        )

    def _has_same_columns(self, file: InputFile, kept: KeptFile) -> bool:
        """Tell whether both paths give the same column values, or the file was only moved."""
        from_path = self.dataset.from_path
        was_moved = (file.inode, file.mtime_ns) == (kept.inode, kept.mtime_ns)
        was_moved &= kept.name not in self.present and kept.path not in self.at_path
        return was_moved or partition_of(file.path, from_path) == partition_of(kept.path, from_path)

    def _may_be_itself(self, file: InputFile, kept: KeptFile) -> bool:
        """Tell whether `kept` may be an earlier state of `file`, rather than a duplicate."""
        return kept.name not in self.present and (bool(kept.file_id) or kept.path == file.path)

    def _is_beginning_of_another(self, file: InputFile, hashed: RunningHash) -> bool:
        """Tell whether a kept log starts with all of `file`, as while logrotate is copying."""
        if self.dataset.duplicate_rule == "count":
            return False
        longer = (
            kept for kept in self.by_mark.get(marks_of(hashed)[-1], ()) if kept.length > hashed.size
        )
        return any(
            FileContent(self.folder.path / kept.name, kept.size, True)
            .hashed(most=hashed.size)
            .hexdigest()
            == hashed.hexdigest()
            for kept in longer
            if self._has_same_columns(file, kept)
        )

    def _claim(self, kept: KeptFile, file: InputFile, packed: str, has_more: bool = False) -> None:
        if kept.name in self.present and not has_more:
            self.index.copies.append(file.id)
            return
        self.present.add(kept.name)
        kept.path, kept.file_id, kept.packed, kept.is_superseded = file.path, file.id, packed, False
        kept.inode, kept.mtime_ns = file.inode, file.mtime_ns or 0

    def _append(self, kept: KeptFile, content: FileContent, hashed: RunningHash) -> bool:
        """Add the lines that a log has gained, and tell whether it stayed in place meanwhile."""
        target = self.folder.path / kept.name
        try:
            is_sound = (
                content.append_to(target, kept.size, kept.length).hexdigest() == hashed.hexdigest()
            )
        except (FileNotFoundError, EOFError):
            is_sound = False
        if not is_sound:
            os.truncate(target, kept.size)
            return False
        kept.size, kept.length, kept.hash = target.stat().st_size, hashed.size, hashed.hexdigest()
        kept.marks = marks_of(hashed)
        self._note_marks(kept)
        return True

    def _copy(
        self, file: InputFile, content: FileContent, hashed: RunningHash, is_text: bool
    ) -> KeptFile | None:
        """Copy a new file into the history; return None if it changed meanwhile.

        Text is stored in gzip, unless it is compressed already and cannot grow.
        """
        is_verbatim = not is_text or bool(content.compression and not self.index.is_live)
        own = re.sub(r"[^\w.-]", "_", os.path.basename(file.path), flags=re.ASCII)[-LONGEST_NAME:]
        own = own if is_verbatim else f"{COMPRESSED_ENDING.sub('', own)}.gz"
        kept = KeptFile(f"{self.index.count + 1:06}-{own}", 0, file.path, 0, "", [])
        target = self.folder.path / kept.name
        if is_verbatim:
            content.copy_to(target)
            kept.size, kept.length, kept.hash = file.size, hashed.size, hashed.hexdigest()
            kept.marks = marks_of(hashed)
            self._note_marks(kept)
        if not (
            file.unchanged(self.folder.root) if is_verbatim else self._append(kept, content, hashed)
        ):
            target.unlink()
            return None
        self.index.count += 1
        self.index.files.append(kept)
        return kept

    def _is_as_listed(self, file: InputFile) -> bool:
        root = self.folder.root
        return file.unchanged(root) or (self.index.is_live and file.has_only_grown(root))

    def _note_as_gone(self, gone: list[KeptFile]) -> None:
        """Unlink kept files from their inputs, and mark those replaced at their path."""
        taken = {kept.path for kept in self.index.files if kept.name in self.present}
        taken.update(self.by_id[file_id].path for file_id in self.index.copies)
        for kept in gone:
            kept.file_id, kept.inode = "", 0
            kept.is_superseded |= not self.index.is_live and kept.path in taken

    def _set_dates(self) -> None:
        """Set each kept file's expiry from the day when it was last seen, and never earlier."""
        days = self.dataset.kept_days
        for kept in self.index.files:
            if kept.name in self.present:
                kept.last_seen = today().isoformat()
            seen = date.fromisoformat(kept.last_seen)
            end = FOREVER if days is None else str(seen + min(timedelta(days), date.max - seen))
            kept.until = max(kept.until, end)

    def _delete(self, expired: list[KeptFile], say: Callable[[str], None]) -> None:
        for kept in expired:
            (self.folder.path / kept.name).unlink(missing_ok=True)
        if expired:
            names = [f"{kept.path} (last seen {kept.last_seen})" for kept in expired]
            say(
                f"Dropped {counted(len(expired), 'expired file')} from {self.folder.shown}: {listed(names, 3)}."
            )
