"""Manages the folder of `tallyflow mapreduce`: its config, its out/, and the record of both."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.cli.command import Command, state_name
from tallyflow.cli.deliver import Delivery
from tallyflow.cli.saved import JOB_CONFIGS, one_job, save_job_config
from tallyflow.config.load import read_config, validate
from tallyflow.errors import TallyError
from tallyflow.store.files import read_json, write_json

Settings = dict[str, Any]


class JobFolder:
    """Starts or updates the map/reduce job in a folder, and delivers its output to out/."""

    def __init__(self, path: Path, command: Command) -> None:
        if os.path.lexists(path) and not path.is_dir():
            raise TallyError(f"{path} is a file. Name the job's folder first, then its inputs.")
        self.path, self.out, self.command = path, path / "out", command
        self.name = command.name_job("mapreduce", os.path.relpath(path))
        self.saved_name = state_name("mapreduce", os.path.relpath(path))  # one for each folder
        self.latest = path / ".tallyflow-config.json"  # dates do not survive a copy
        cure = "Move it or name another folder, and run again: no file is mapped twice."
        self.delivery = Delivery(self.out, path / ".tallyflow-out.json", cure)

    def start(self, files: list[str], reading: Settings, settings: Settings) -> None:
        dataset = {"files": _portable(files), "format": "lines"} | reading
        self._run(dataset, {"kind": "mapreduce"} | settings)

    def update(self, files: list[str], reading: Settings, settings: Settings) -> None:
        if not (config := self._config()):
            raise TallyError(
                f"{self.path} holds no job to update. Start one with --map and --reduce."
            )
        dataset, job, top = _read_job(config)
        if not self.delivery.known and _numbered_files(self.out):
            with suppress(TallyError):  # the update may be what mends the job
                result = self.command.run(self.name, self._without_out(dataset), job, **top)
                self.delivery.adopt(_numbered_files(result / "out"))
        earlier = dataset["files"]
        try:
            dataset |= reading | {"files": _portable([*earlier, *files])}
            self._run(dataset, job | settings, **top)
        except TallyError as error:
            raise TallyError(f"{error}\nThe job so far is in {config}.") from None

    def _run(self, dataset: Settings, job: Settings, **top: Any) -> None:
        dataset = self._without_out(dataset)
        self.command.save(dataset, job)
        result = self.command.run(self.name, dataset, job, **top)
        self.command.print_summary(result)
        outputs = _numbered_files(result / "out")
        surplus = [name for name in _numbered_files(self.out) if name not in outputs]
        self.delivery.prepare(outputs, surplus)
        config = top | one_job(self.saved_name, dataset, job)
        saved = save_job_config(self.path, self._config(), self.saved_name, config)
        write_json(self.latest, saved.name)
        self.delivery.complete(outputs, surplus)

    def _without_out(self, dataset: Settings) -> Settings:
        patterns = [*dataset.get("exclude", ()), glob.escape(str(self.out.absolute()))]
        return dataset | {"exclude": _portable(patterns)}

    def _config(self) -> Path | None:
        latest = read_json(self.latest)
        configs = self.path.glob(JOB_CONFIGS)
        return max(configs, key=lambda p: (p.name == latest, p.stat().st_mtime), default=None)


def _read_job(path: Path) -> tuple[Settings, Settings, Settings]:
    """Return the dataset, job and top-level settings of the config's first map/reduce job."""
    config = validate(read_config(path), [path])
    top = config.model_dump(exclude_unset=True, by_alias=True)
    datasets, jobs = top.pop("datasets", {}), top.pop("jobs")
    for job in jobs.values():
        if job["kind"] == "mapreduce" and job["dataset"] in datasets:
            return datasets[job["dataset"]], job, top
    raise TallyError(f"{path} holds no map/reduce job. Start one with --map and --reduce.")


def _numbered_files(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in folder.glob("*") if path.name.isdecimal()}


def _portable(paths: list[str]) -> list[str]:
    """Drop repeated paths, and make those in the project relative, so that it can be moved."""
    here = f"{Path.cwd()}/"
    return list(
        dict.fromkeys(p.removeprefix(here).removeprefix(glob.escape(here)) or "." for p in paths)
    )
