"""Manages the folder of an export: its manifest, and how a new table takes the place of the old.

New files wait in a hidden folder under names that no reader takes for data. While they are moved,
`_SUCCESS` is absent and the manifest lists the files of both tables, so the next run can finish the move.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.files import read_json, write_json

FORMAT = 1
MANIFEST, SUCCESS, ARRIVING = "_tallyflow_export.json", "_SUCCESS", ".tallyflow-arriving"
OWN_FILE = re.compile(r"([^/=]+=[^/]*/)*part-[0-9a-f]{32}\.parquet")


@dataclass
class ExportedFile:
    """Describes a Parquet file. Its name is a hash of its bytes, so an unchanged one is never rewritten."""

    path: str  # within the folder
    size: int
    rows: int


@dataclass
class ExportedInput:
    """Lists the files that hold one input's rows."""

    made_from: str  # a digest
    files: list[ExportedFile]


@dataclass
class ExportManifest:
    """Lists the files in an export's folder that tallyflow wrote, and names the job that did."""

    job: str
    workspace: str  # the way from the folder to where the job runs
    inputs: dict[str, ExportedInput] = field(default_factory=dict)  # by path
    retired: list[str] = field(default_factory=list)  # of an earlier table, and yet to be deleted
    format: int = FORMAT

    def files(self) -> Iterator[ExportedFile]:
        return (file for own in self.inputs.values() for file in own.files)

    def paths(self) -> set[str]:
        """Return the paths of all listed files, but for names that tallyflow never gives."""
        return set(
            filter(OWN_FILE.fullmatch, [*(file.path for file in self.files()), *self.retired])
        )


@dataclass(frozen=True)
class ExportFolder:
    """Manages the folder of an export, and touches only the files that its manifest lists."""

    root: Path
    shown: str

    @property
    def path(self) -> Path:
        return self.root / self.shown

    def claim(self, job: str) -> ExportManifest:
        """Return the manifest, or an empty one. Raise if the folder has another's table."""
        workspace = os.path.relpath(self.root.resolve(), self.path.resolve())
        cure = "Choose another folder for `to`, or delete this one."
        if not (manifest := self._manifest()):
            if self.path.is_file() or any((self.path / n).exists() for n in (MANIFEST, SUCCESS)):
                raise TallyError(f"{self.shown} holds what tallyflow did not export. {cure}")
            return ExportManifest(job, workspace)
        if manifest.format > FORMAT:
            raise TallyError(f"{self.shown} was exported by a later release of tallyflow. {cure}")
        if (manifest.job, manifest.workspace) != (job, workspace):
            owner = os.path.normpath(self.path.resolve() / manifest.workspace)
            raise TallyError(
                f"{self.shown} is the export of the job {manifest.job} in {owner}. {cure}"
            )
        return manifest

    def _manifest(self) -> ExportManifest | None:
        manifest: ExportManifest | None = read_json(self.path / MANIFEST, ExportManifest)
        return manifest

    def holds(self, file: ExportedFile) -> bool:
        try:
            return os.stat(f"{self.path}/{file.path}").st_size == file.size
        except OSError:
            return False

    def is_whole(self) -> bool:
        manifest = self._manifest() if (self.path / SUCCESS).exists() else None
        return bool(manifest and all(map(self.holds, manifest.files())))

    def foreign_data(self, manifest: ExportManifest) -> list[str]:
        """Return the Parquet files that are not ours, and that a reader would take for part of the table."""
        paths = (str(path.relative_to(self.path)) for path in self.path.rglob("*.parquet"))
        return sorted(set(paths) - manifest.paths())

    # A new table.

    def begin(self) -> None:
        self.abandon()
        (self.path / ARRIVING).mkdir(parents=True)

    def put_aside(self, file: ExportedFile, content: memoryview) -> None:
        """Keep a file for `commit`, unless the folder has it already."""
        if not self.holds(file):
            self._aside(file.path).write_bytes(content)

    def _aside(self, path: str) -> Path:
        return self.path / ARRIVING / os.path.basename(path).removesuffix(".parquet")

    def prepare(self, manifest: ExportManifest) -> None:
        """Store the manifest of the new table, for `commit`."""
        write_json(self.path / ARRIVING / "next", asdict(manifest))

    def abandon(self) -> None:
        shutil.rmtree(self.path / ARRIVING, ignore_errors=True)

    def commit(self) -> None:
        """Move the prepared table into place."""
        new: ExportManifest | None = read_json(self.path / ARRIVING / "next", ExportManifest)
        if not new:
            raise TallyError(f"what was prepared in {self.shown} has gone. Run again.")
        old, paths = self.claim(new.job), new.paths()
        arriving = sorted(path for path in paths if self._aside(path).exists())
        new.retired = sorted(old.paths() - paths)
        if arriving or new.retired:
            (self.path / SUCCESS).unlink(missing_ok=True)
            write_json(self.path / MANIFEST, asdict(new))
        for path in arriving:
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            self._aside(path).replace(self.path / path)
        for path in new.retired:
            self._delete(path)
        new.retired = []
        if arriving or new != old:
            write_json(self.path / MANIFEST, asdict(new))
        self.abandon()
        if not (self.path / SUCCESS).exists():
            (self.path / SUCCESS).touch()

    def _delete(self, path: str) -> None:
        """Delete a file, and the folders of its partition if that empties them."""
        (self.path / path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self.path / folder).rmdir()
