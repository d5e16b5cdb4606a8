"""Runs the one job of a one-line command, and says what came of it."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from tallyflow import api
from tallyflow.cli import pipes
from tallyflow.cli.dataset_options import as_options
from tallyflow.cli.deliver import deliver_file
from tallyflow.cli.faults import faults_as_messages, stoppable
from tallyflow.cli.options import RunOptions, TableOptions, given
from tallyflow.cli.printing import print_table
from tallyflow.cli.saved import as_yaml, one_job, save_config
from tallyflow.config.cures import respelled
from tallyflow.config.load import validate
from tallyflow.console import Console, reworded
from tallyflow.errors import TallyError
from tallyflow.outputs import warnings
from tallyflow.sources.exclusions import exclusions
from tallyflow.sources.listing import OwnFiles, stored_files
from tallyflow.stages.clean import forget_pipes
from tallyflow.stages.run import Run
from tallyflow.store.files import digest, read_json, write_whole
from tallyflow.store.lock import BusyError, holding
from tallyflow.store.private import COMMANDS, PrivateFolder, private_folder
from tallyflow.store.results import SUMMARY
from tallyflow.store.workspace import Workspace
from tallyflow.wording import counted, free_name

MISTAKE = re.compile(r"^options: datasets\.[\w-]+\.(\w+): ", re.MULTILINE)


def state_name(command: str, *question: object) -> str:
    """Return a name that is the same for the same question, so its partials count as in use."""
    return f"{command}_{digest(*question)[:8]}"


def say(text: str) -> None:
    Console(sys.stderr).show(text)


def as_command_line(message: str) -> str:
    """Return the message with an option in place of each setting that it offers or finds fault with."""
    return respelled(
        MISTAKE.sub(lambda at: f"{as_options(at[1], None) or at[1]}: ", message), as_options
    )


def files_read(read: int, files: dict[str, int]) -> str:
    """Return how many of a summary's `files` were parsed."""
    pruned = files.get("pruned", 0)
    listed = counted(files["total"] + pruned + files.get("unread", 0), "file")
    return f"Read {read:,} of {listed}{f'; the paths of {pruned:,} rule them out' * bool(pruned)}."


@dataclass
class Command:
    """Holds the options and the private folder of a one-line command, and runs its job."""

    folder: PrivateFolder
    running: RunOptions
    table: TableOptions
    never_data: list[Path] = field(default_factory=list)
    datasets: dict[str, Any] = field(default_factory=dict)  # beside the one that the job reads
    copies: pipes.PipeCopies = field(default_factory=pipes.PipeCopies)
    last_config: dict[str, Any] = field(default_factory=dict)
    has_remarks: bool = False
    respell: Callable[[str], str] = as_command_line  # the settings that a message offers

    def reword(self, message: str) -> str:
        """Return a message of the run in the terms of this command."""
        return self.respell(self.copies.named_as_pipes(message))

    def job_settings(self, **settings: Any) -> dict[str, Any]:
        """Return those of a job's settings that have a value, with those of the table's options."""
        return given(**settings, verbatim=self.table.verbatim)

    def dataset(self, files: list[str], reading: dict[str, Any]) -> dict[str, Any]:
        """Return the settings of a dataset, with the format that its files evidently have."""
        from tallyflow.stages.sniff import format_setting

        dataset = {"files": self.spooled(files), **reading}
        return dataset | format_setting(dataset, tell=self.note)

    def name_job(self, command: str, *question: object) -> str:
        """Return the name of the job that answers a question, as its messages show it."""
        name = free_name(command, self.datasets)
        self.folder.keep_states_as({name: state_name(command, *question)})
        return name

    def keep_states_apart(self, command: str, questions: dict[str, Any]) -> None:
        """Give each of several jobs, by its name, the state of its own question."""
        self.folder.keep_states_as(
            {job: state_name(command, own) for job, own in questions.items()}
        )

    def spooled(self, files: list[str]) -> list[str]:
        """Return `files` with copies in place of pipes.

        Call it outside `exclusive`, since a pipe's writer may be another tallyflow command.
        """
        names = list(dict.fromkeys(files))
        for number, name in enumerate(names):
            if pipes.is_pipe(name):
                if self.running.save:
                    raise TallyError("a config cannot name a pipe. Give files, or drop --save.")
                names[number] = self.copies.add(
                    name, self.folder.input / str(len(self.copies.pipes))
                )
        return names

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the folder's command lock, so none comes between reading and writing a record."""
        with ExitStack() as held:
            try:
                held.enter_context(holding(COMMANDS / "turns", wait=False))
            except BusyError:
                say("Waiting for another tallyflow command in this folder.")
                held.enter_context(holding(COMMANDS / "turns"))
            yield

    def config(self, name: str, dataset: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
        config = one_job(name, dataset, job)
        return config | {"datasets": self.datasets | config["datasets"]}

    def save(self, dataset: dict[str, Any], job: dict[str, Any]) -> None:
        """Write the job as a config, if `--save` was given."""
        self.save_config(lambda name: self.config(name, dataset, job))

    def save_config(self, config_of: Callable[[str], dict[str, Any]]) -> None:
        """Write the config that `config_of` gives for a job's name, if `--save` was given."""
        if self.running.save:
            validate(config_of("job"), ["options"])
            save_config(self.running.save, config_of)
            self.never_data.append(self.running.save)
            say(f"Saved the config. To run it: tallyflow run {self.running.save}")

    def run(self, name: str, dataset: dict[str, Any], job: dict[str, Any], **top: Any) -> Path:
        return self.run_config(name, top | self.config(name, dataset, job))

    def run_config(self, name: str, config: dict[str, Any]) -> Path:
        """Run a config, and return the result folder of a job, which lasts as long as the command."""
        config = config | {"results": str(self.folder.results), "logs": str(self.folder.logs)}
        config["datasets"] = {
            key: dataset | self._data_files(config, key)
            for key, dataset in config["datasets"].items()
        }
        self.last_config = config
        try:
            if self.running.profile or self.running.verbose:
                self._on_snakemake(config)
            else:
                messages = reworded(sys.stderr, self.reword)
                api.run(config, cores=self.running.cores, messages=messages, wait=True)
        except TallyError as error:
            if str(self.folder.logs) in str(error):
                self.folder.keep_logs()
            raise
        return self.folder.results / name

    def _data_files(self, config: dict[str, Any], name: str) -> dict[str, list[str]]:
        """Return a `files` setting that omits the command's own files, if a dataset would read any.

        It lists the others by name, since `exclude` would also drop files of the same name.
        """
        dataset, root = validate(config, ["options"]).datasets[name], Path.cwd()
        own = {os.path.realpath(path) for path in self.never_data if path.exists()}
        if not own or dataset.fetch:
            return {}
        left_out = exclusions(dataset, root)
        try:
            stored = stored_files(name, dataset, root, OwnFiles(Workspace(root).owns, []), left_out)
        except TallyError:  # the run will say so, if it reads this dataset
            return {}
        data = [file.path for file in stored if os.path.realpath(file.path) not in own]
        if not data:
            raise TallyError(f"{stored[0].path} is both input and output. Write elsewhere.")
        if len(data) == len(stored):
            return {}
        if left_out.own_outputs:  # the run will not meet them
            say(f"  ! {warnings.outputs_left_out(sorted(left_out.own_outputs))}")
        if dataset.keep:  # a list of the present files would withdraw the kept ones
            others = sorted({file.path for file in stored}.difference(data))
            return {"exclude": [*dataset.exclude, *map(glob.escape, others)]}
        return {"files": data}

    def _on_snakemake(self, config: dict[str, Any]) -> None:
        from tallyflow.cli.launch import launch

        path = self.folder.path / "config.yaml"
        write_whole(path, as_yaml(config))
        options = {"cores": self.running.cores, "profile": self.running.profile}
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        with (
            _without_snakemake_folder(),
            redirect_stdout(reworded(sys.stdout, self.reword)),
            redirect_stderr(reworded(sys.stderr, self.reword)),
        ):
            if status := launch(path, flags, self.running.verbose):
                self.folder.keep_logs()
                raise typer.Exit(status)

    def print_summary(self, result: Path, lead: str = "") -> None:
        """Print how much was read and the warnings, and keep the listings that they point at."""
        summary = read_json(result / SUMMARY)
        files = summary["files"]
        say(lead + files_read(files["read"], files))
        notes = warnings.warnings(summary, lambda listing: self.keep_copy(result / listing))
        for note in warnings.problems(summary) + notes:
            self.note(f"  ! {note}")

    def write_output(self, result: Path) -> None:
        """Write the table to the file that `--output` names, if any. Call it within `exclusive`."""
        if not (output := self.table.output):
            return
        source = result / f"table{output.suffix.lower()}"
        if source.suffix == ".xlsx":
            from tallyflow.outputs.workbook import write_workbook

            write_workbook(result / "table.parquet", source)
        elif source.suffix == ".csv":
            self.note_guarded_cells(result)
        self.deliver(source, output)

    def print_table(self, result: Path) -> None:
        """Print the table, unless it goes to a file. Call it outside `exclusive`, since its reader may wait."""
        if not self.table.output:
            if not sys.stdout.isatty():
                self.note_guarded_cells(result)
            print_table(result)

    def note_guarded_cells(self, result: Path) -> None:
        if guarded := warnings.guarded_cells(read_json(result / SUMMARY)):
            self.note(guarded)

    def deliver(self, source: Path, target: Path | None) -> None:
        """Move a result's file to where an option asks for it."""
        if target:
            deliver_file(source, target)
            say(f"Wrote {target}.")

    def is_plainly_answered(self, name: str) -> bool:
        """Tell whether the job has run without a remark, and would give the same table again."""
        result = Run(Path.cwd(), validate(self.last_config, ["options"])).result(name)
        return not self.has_remarks and bool(result.stamp("table"))

    def note(self, text: str) -> None:
        """Print a remark on how the input is read."""
        self.has_remarks = True
        say(self.reword(text))

    def keep_copy(self, listing: Path) -> str:
        """Copy a listing to where it outlasts the command, and return the copy's path."""
        self.folder.keep_logs()
        self.folder.logs.mkdir(exist_ok=True)
        copy = self.folder.logs / listing.name
        if len(self.last_config["jobs"]) > 1:  # each may have such a listing
            copy = copy.with_name(f"{listing.parent.name}.{listing.name}")
        return str(shutil.copy(listing, copy))


@contextmanager
def one_line_command(running: RunOptions, table: TableOptions) -> Iterator[Command]:
    """Yield a Command with a private folder, and turn its errors and signals into messages."""
    with faults_as_messages(), private_folder() as folder, stoppable(folder.clear):
        command = Command(folder, running, table, list(filter(None, [table.output])))
        try:
            yield command
        except TallyError as error:
            raise TallyError(command.reword(str(error))) from None
        finally:
            if command.copies.pipes:  # a run that fails or is stopped may not reach its cleanup
                forget_pipes(Workspace(Path.cwd()), Console(sys.stderr))


@contextmanager
def _without_snakemake_folder() -> Iterator[None]:
    """Remove the .snakemake/ that this run makes, unless another run has logged there since."""
    folder = Path(".snakemake")
    is_new = not os.path.lexists(folder)
    try:
        yield
    except Exception:
        is_new &= not any(folder.glob("slurm_logs/**/*.log"))  # a message may point at one
        raise
    finally:
        if is_new and len(list(folder.glob("log/*"))) <= 1:
            shutil.rmtree(folder, ignore_errors=True)
