"""The commands. Each one-line form writes an ordinary config, and runs the one workflow."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow import WORKFLOW, __version__, state
from tallyflow.cli import deliver
from tallyflow.cli.count import conditions, print_table
from tallyflow.cli.generated import job_name, write_config
from tallyflow.cli.init import initialise
from tallyflow.cli.launch import launch, option_value
from tallyflow.config.load import read_config, validate
from tallyflow.errors import TallyError, explain_os_error
from tallyflow.messages import complain, say

app = typer.Typer(
    help="Exact, incremental counts over many large, messy, compressed files.",
    epilog="Exit status: 0 all finished and every check held, 1 a fault, 2 wrong usage, 130 stopped.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PASS_THROUGH = {"ignore_unknown_options": True}
DEFAULT_CONFIG = Path("config.yaml")
TARGETS = ("all", "trial", "clean", "purge")

Files = Annotated[list[str], Argument(help="Files, folders or quoted globs; compressed or not.")]
Cores = Annotated[int | None, Option(min=1, help="Cores to use. Default: all that are granted.")]
Profile = Annotated[str | None, Option(help="A Snakemake profile, such as slurm.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Snakemake's own output.")]
Separator = Annotated[str | None, Option(help="Default: found for each file.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252. Default: UTF-8.")]
MaxRejects = Annotated[str | None, Option(help="Bad rows to allow: a count, or unlimited.")]


@contextmanager
def _faults_as_messages() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TallyError, OSError) as error:
        complain(explain_os_error(error) if isinstance(error, OSError) else str(error))
        raise typer.Exit(1) from None


def _run(config: Path, cores: int | None, profile: str | None, verbose: bool) -> None:
    flags = [
        f"--{name}={value}" for name, value in (("cores", cores), ("profile", profile)) if value
    ]
    if status := launch(config, flags, verbose):
        say(f"To change a setting, edit {config}, then: tallyflow run {config}")
        raise typer.Exit(status)


def _given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tallyflow {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(context_settings=PASS_THROUGH)
def run(
    arguments: Annotated[list[str] | None, Argument(metavar="[CONFIG] [SNAKEMAKE FLAGS]")] = None,
    verbose: Verbose = False,
) -> None:
    """Run a config.

    The default is ./config.yaml, and the demo where there is none. Other arguments go to
    Snakemake: --cores 4, --profile slurm, -n, -F, or one of the targets trial, clean and purge.
    """
    flags, config = list(arguments or ()), None
    for n, flag in enumerate(flags):
        is_target = flag in TARGETS or flag.startswith(f"{state.RESULTS}/")
        named = flag.endswith((".yaml", ".yml")) and not flag.startswith("-")
        if flag.startswith("--configfile"):
            break
        if named or (n == 0 and not flag.startswith("-") and not is_target):
            config = Path(flags.pop(n))
            break
    if not config and not option_value(flags, "--configfile", "--configfiles"):
        default = Path(option_value(flags, "--directory", "-d") or ".") / DEFAULT_CONFIG
        if default.exists():
            config = default
        elif not option_value(flags, "--config", "-C"):
            say("There is no config.yaml here, so this is the demo. `tallyflow init` writes one.")
    with _faults_as_messages():
        raise typer.Exit(launch(config, flags, verbose))


@app.command(context_settings=PASS_THROUGH)
def init(
    arguments: Annotated[list[str] | None, Argument(metavar="[DIR] [--from FILES...]")] = None,
) -> None:
    """Write a commented config.yaml and a SLURM profile. Nothing is overwritten.

    With --from, the config is fitted to those files.
    """
    words = [
        part
        for word in arguments or ()
        for part in (word.split("=", 1) if word.startswith("--from=") else [word])
    ]
    at = words.index("--from") if "--from" in words else len(words)
    folders, files = words[:at], words[at + 1 :]
    if (
        len(folders) > 1
        or any(name.startswith("-") for name in folders)
        or (at < len(words) and not files)
    ):
        raise typer.BadParameter("give at most one folder, then --from and its files.")
    with _faults_as_messages():
        initialise(Path(*folders), files)


@app.command()
def status(
    config: Annotated[Path | None, Argument(help="Default: ./config.yaml, or the demo.")] = None,
) -> None:
    """Say what is stale and why, and what a run would read."""
    from tallyflow.planning import planner, session
    from tallyflow.results.attention import status_lines

    if not config:
        demo = not DEFAULT_CONFIG.exists() and Path("demo_data", state.MARKER).exists()
        config = WORKFLOW / "config" / "config.yaml" if demo else DEFAULT_CONFIG
    with _faults_as_messages():
        plan = session.new_plan(read_config(config), [str(config)], state.RUNS, on_cluster=False)
        planner.plan_run(plan, planner.Request(sources=[str(config)], careful=True))
        print("\n".join(status_lines(plan)))


@app.command()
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
    with _faults_as_messages():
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
        print_table(state.RESULTS / name)


@app.command()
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
    with _faults_as_messages():
        deliver.require_free(output)
        _run(
            write_config(
                name, {"files": files, "exclude": [str(output.resolve())], **dataset}, job
            ),
            cores,
            profile,
            verbose,
        )
        deliver.deliver_file(state.RESULTS / name / "output.csv", output)
        say(f"Wrote {output}.")


@app.command()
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
    with _faults_as_messages():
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
        deliver.deliver_outputs(state.RESULTS / name / "out", out)
        say(f"Wrote {out}/.")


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
