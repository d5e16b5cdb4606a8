"""Keeps the small files by which Snakemake knows what has run, and what is wanted."""

import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.stages import digests
from tallyflow.stages.inventory import Inventory
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record


@dataclass(frozen=True)
class Trigger:
    """Manages a rule's input file that holds the digest of what its product should be made from.

    Snakemake's own triggers miss an input replaced by an older one, a removed one, and changed
    code. This file turns each into a newer input.
    """

    path: Path

    def read(self) -> dict[str, Any]:
        return read_record(self.path) or {}

    def set(self, wanted: str, anyway: bool = False) -> bool:
        """Rewrite the file if it holds another digest, or `anyway`. Tell if it was written."""
        if not anyway and self.read().get("digest") == wanted:
            return False
        # Snakemake ignores a newer input whose content it has seen.
        write_record(self.path, {"digest": wanted, "nonce": secrets.token_hex(4)})
        return True

    def amend(self, **facts: object) -> None:
        """Change the content without making the file newer."""
        if (known := self.read()) and known | facts != known:
            _write_no_newer(self.path, known | facts)

    def ask_again_next_time(self) -> None:
        self.amend(digest="")


def _write_no_newer(path: Path, content: object) -> None:
    before = path.stat()
    write_record(path, content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Markers:
    """Gives the paths of the markers as the rules name them. A name may be a wildcard."""

    def __init__(self, run: Run, imported: bool) -> None:
        self.run = run
        self.top = run.workspace.shown(run.workspace.markers)
        # Two modules of one workflow may give their datasets the same names.
        self.own = f"{self.top}/{digest(sorted(run.config.jobs))[:8]}" if imported else self.top

    def of_config(self, name: str) -> str:
        return f"{self.own}/{name}"

    def of_dataset(self, name: str, dataset: str = "{dataset}") -> str:
        return f"{self.own}/datasets/{dataset}/{name}"

    def of_job(self, name: str, job: str = "{job}") -> str:
        return f"{self.top}/jobs/{job}/{name}"

    def drop_unless_sound(self) -> None:
        """Drop all markers if one is damaged or of another release.

        Snakemake goes by their existence, and each vouches for those before it. The steps that
        then run again skip whatever is current.
        """
        for path in self.run.workspace.markers.rglob("[!.]*"):
            if path.is_file() and read_record(path) is None and path.exists():
                shutil.rmtree(self.run.workspace.markers, ignore_errors=True)
                return

    def wanted_plan(self, dataset: str) -> Trigger:
        return Trigger(Path(self.of_dataset("plan.wanted", dataset)))

    def wanted(self, product: str, job: str) -> Trigger:
        return Trigger(Path(self.of_job(f"{product}.wanted", job)))

    def plan(self, dataset: str) -> Inventory | None:
        return Inventory.load(Path(self.of_dataset("plan.json", dataset)))

    def amend_plan(self, plan: Inventory) -> None:
        """Replace a dataset's stored inventory, without making Snakemake run its scans again."""
        _write_no_newer(Path(self.of_dataset("plan.json", plan.dataset)), vars(plan))

    def plan_digest(self, plan: Inventory) -> str:
        # Another job's output changes only by a rule that the plan waits for anyway.
        listed = plan.dataset in self.run.config.datasets
        return digest(listed and plan.listing, plan.scans, plan.faults)

    def job_digest(self, product: str, job: str) -> str:
        digest_of = {
            "table": digests.settings_digest,
            "plot": digests.plot_settings,
            "check": digests.check_settings,
        }
        try:
            return digest_of[product](self.run, job)
        except (TallyError, OSError) as error:  # its rule will say why, unless another mends it
            return digest(str(error))
