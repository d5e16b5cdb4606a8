"""Moves a result to where a one-line command promises it, and never over a user's own file."""

import os
import shutil
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.delivered import record_of, recorded_digests
from tallyflow.store.files import content_digest, write_json
from tallyflow.system.fingerprints import is_unedited


class Delivery:
    """Moves files into `folder`, and records their digests to tell them from a user's files.

    The record is plain JSON, so that each release knows the outputs of the others. It needs no
    seal, since a damaged digest matches no file.
    """

    def __init__(self, folder: Path, record: Path, cure: str) -> None:
        self.folder, self.record, self.cure = folder, record, cure
        self.known = recorded_digests(record)

    def is_ours(self, name: str) -> bool:
        return is_unedited(self.folder / name, content_digest, self.known.get(name, ()))

    def adopt(self, sources: dict[str, Path]) -> None:
        """Record the sources' digests, so that a file equal to its source counts as ours."""
        for name, source in sources.items():
            self.known.setdefault(name, []).append(content_digest(source))

    def prepare(self, sources: dict[str, Path], surplus: list[str]) -> None:
        """Raise if a user's file is in the way, or else record both the old and new digests.

        The record is then right however the command ends.
        """
        self.adopt(sources)
        for name in (*sources, *surplus):
            if os.path.lexists(self.folder / name) and not self.is_ours(name):
                raise TallyError(
                    f"{self.folder / name} exists, and is neither this result nor as tallyflow "
                    f"left it, so it is kept. {self.cure}"
                )
        write_json(self.record, self.known)

    def complete(self, sources: dict[str, Path], surplus: list[str]) -> None:
        """Move the sources into place, and delete the `surplus` files."""
        self.folder.mkdir(parents=True, exist_ok=True)
        drafts = {name: self.folder / f".{name}.tallyflow-arriving" for name in sources}
        try:
            for name, source in sources.items():  # on another disk this copies, and can fail
                shutil.move(source, drafts[name])
            for name, draft in drafts.items():
                draft.replace(self.folder / name)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
        for name in surplus:
            (self.folder / name).unlink()
        write_json(self.record, {name: self.known[name][-1:] for name in sources})


def deliver_file(source: Path, target: Path) -> None:
    record = record_of(target, Path.cwd())
    cure = "Move it or name another file, and run again: no file is read twice."
    delivery = Delivery(target.parent, record, cure)
    delivery.prepare({target.name: source}, [])
    delivery.complete({target.name: source}, [])
