"""The one-line forms. Each writes an ordinary config, and runs the one workflow."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow.cli import deliver
from tallyflow.cli.count import conditions, print_table
from tallyflow.cli.faults import faults_as_messages
from tallyflow.cli.generated import job_name, write_config
from tallyflow.cli.launch import launch
from tallyflow.config.load import read_config, validate
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.store.files import (
    make_private,
)

Files = Annotated[list[str], Argument(help="Files, folders or quoted globs; compressed or not.")]
Cores = Annotated[int | None, Option(min=1, help="Cores to use. Default: all that are granted.")]
Profile = Annotated[str | None, Option(help="A Snakemake profile, such as slurm.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Snakemake's own output.")]
Separator = Annotated[str | None, Option(help="Default: found for each file.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252. Default: UTF-8.")]
MaxRejects = Annotated[str | None, Option(help="Bad rows to allow: a count, or unlimited.")]


def _run(config: Path, cores: int | None, profile: str | None, verbose: bool) -> None:
    flags = [
        f"--{name}={value}" for name, value in (("cores", cores), ("profile", profile)) if value
    ]
    if status := launch(config, flags, verbose):
        Console(sys.stderr).show(
            f"To change a setting, edit {config}, then: tallyflow run {config}"
        )
        raise typer.Exit(status)


@contextmanager
def _in_turn() -> Iterator[None]:
    """Commands that ask one question of different files share a config and a result."""
    make_private(Path(".tallyflow"))
    with (Path(".tallyflow") / "command.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def count(
    files: Files,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Key column; repeatable.")
    ] = None,
    summed: Annotated[
        list[str] | None, Option("--sum", metavar="COLUMN", help="Column to add up; repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="TEST", help="COLUMN=VALUE, or with !=, ~ (contains), >= or <=; repeatable."
        ),
    ] = None,
    file_format: Annotated[
        str | None, Option("--format", help="csv (default), lines, pagecounts, ...")
    ] = None,
    every: Annotated[str | None, Option(help="hour, day, week, month or hour_of_day.")] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="The column with ISO times, for --every.")
    ] = None,
    timezone: Annotated[str | None, Option(help="Default: UTC.")] = None,
    separator: Separator = None,
    decimal: Annotated[
        str | None, Option(help="The decimal mark, where a number is ambiguous.")
    ] = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Count rows by key, and print the table: as CSV when piped.

    A column given by number, from 1, means that the files have no header.
    """
    with faults_as_messages(), _in_turn():
        job = _given(
            kind="tally",
            by=by,
            sum=summed,
            where=conditions(where or []),
            every=every,
            timezone=timezone,
        )
        dataset = _given(
            format=file_format,
            time=time,
            separator=separator,
            decimal=decimal,
            encoding=encoding,
            max_rejects=max_rejects,
        )
        name = job_name("count", job, dataset)
        named = [*(by or ()), *(summed or ()), *job.get("where", ()), *filter(None, [time])]
        if any(column.isdecimal() for column in named):
            from tallyflow.cli.sniff import Sample

            dataset["columns"] = Sample({"files": files, **dataset}).numbered_columns()
        _run(write_config(name, {"files": files, **dataset}, job), cores, profile, verbose)
        print_table(Path("results") / name)


def collisions(
    files: Files,
    output: Annotated[Path, Option(help="Where the region,people lines go.")] = Path("output.csv"),
    engine: Annotated[str | None, Option(help="spark, local, or auto (default).")] = None,
    ignore_case: Annotated[
        bool, Option("--ignore-case", help="Compare names in any letter case.")
    ] = False,
    separator: Separator = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Count the people who share both names within a region.

    The files have no header and four columns: first name, last name, phone, ZIP code. The region
    is the ZIP code's first digit.
    """
    dataset = _given(separator=separator, encoding=encoding, max_rejects=max_rejects)
    name = job_name("collisions", dataset, ignore_case)
    dataset |= {"columns": ["first", "last", "phone", "zip"], "derive": {"region": "left(zip, 1)"}}
    job = _given(
        kind="collisions",
        same=["first", "last"],
        by=["region"],
        engine=engine,
        ignore_case=ignore_case,
    )
    with faults_as_messages(), _in_turn():
        deliver.require_free(output)
        _run(
            write_config(
                name, {"files": files, "exclude": [str(output.resolve())], **dataset}, job
            ),
            cores,
            profile,
            verbose,
        )
        deliver.deliver_file(Path("results") / name / "output.csv", output)
        Console(sys.stderr).show(f"Wrote {output}.")


def mapreduce(
    jobdir: Annotated[Path, Argument(help="Gets the config and out/.")],
    files: Annotated[
        list[str] | None, Argument(help="The inputs; with --update, further ones.")
    ] = None,
    mapper: Annotated[
        str | None, Option("--map", metavar="CMD", help="Gets a file on standard input.")
    ] = None,
    reducer: Annotated[
        str | None,
        Option(
            "--reduce",
            metavar="CMD",
            help="Gets sorted lines; writes to standard output or out/%(RID).",
        ),
    ] = None,
    partitions: Annotated[
        int | None, Option(min=1, help="The number of reducers. Default: 1.")
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Add files to the job in JOBDIR, and map only those.")
    ] = False,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Map and reduce with shell pipelines, into JOBDIR/out/."""
    if not update and not (mapper and reducer and files):
        raise typer.BadParameter("give --map, --reduce and files, or --update.")
    name, out = job_name("mapreduce", jobdir.resolve()), jobdir / "out"
    with faults_as_messages(), _in_turn():
        dataset, job = {"files": list[str](), "format": "lines"}, {"kind": "mapreduce"}
        if update:
            dataset, job = _earlier_job(jobdir)
        dataset["files"] = list(dict.fromkeys([*dataset["files"], *(files or ())]))
        job |= _given(map=mapper, reduce=reducer, partitions=partitions)
        for path in deliver.numbered_files(out):
            deliver.require_free(path)
        _run(
            write_config(name, dataset | {"exclude": [str(out.resolve())]}, job, jobdir),
            cores,
            profile,
            verbose,
        )
        deliver.deliver_outputs(Path("results") / name / "out", out)
        Console(sys.stderr).show(f"Wrote {out}/.")


def _earlier_job(jobdir: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    configs = sorted(
        jobdir.glob("tallyflow-mapreduce-*.yaml"), key=lambda path: path.stat().st_mtime
    )
    if not configs:
        raise TallyError(f"{jobdir} holds no job to update. Start one with --map and --reduce.")
    config = validate(read_config(configs[-1]), configs[-1:])
    job = config.scan_job(next(iter(config.jobs)))
    return config.dataset(job.dataset).model_dump(exclude_unset=True), job.model_dump(
        exclude_unset=True
    )
