"""Defines the one-line commands, each of which turns its options into a config of one job."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tallyflow.cli.command import one_line_command, say
from tallyflow.cli.count import column_lists, conditions, percentiles, print_table
from tallyflow.cli.deliver import deliver_file
from tallyflow.cli.job_folder import JobFolder
from tallyflow.cli.pipes import STANDARD_INPUT
from tallyflow.errors import TallyError

Files = Annotated[list[str], Argument(help="Files, folders or quoted globs; compressed or not.")]
Cores = Annotated[int | None, Option(min=1, help="Cores to use. Default: all that are granted.")]
Profile = Annotated[str | None, Option(help="A Snakemake profile, such as slurm.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Snakemake's own output.")]
FileFormat = Annotated[
    str | None,
    Option(
        "--format", help="csv, excel, json, jsonl, parquet, access_log, lines, ... Default: found."
    ),
]
LogFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="An nginx log_format or an Apache LogFormat.")
]
Sheet = Annotated[
    list[str] | None, Option(metavar="NAME", help="The sheet of a workbook; repeatable.")
]
Records = Annotated[
    str | None,
    Option(metavar="PATH", help="For JSON: the dotted path to the records; . for one row."),
]
Pattern = Annotated[
    str | None, Option(metavar="REGEX", help="For logs: its named groups are columns.")
]
FromPath = Annotated[
    str | None, Option(metavar="REGEX", help="Its named groups in each path are columns.")
]
TimeFormat = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Such as %d/%m/%Y or unix; repeatable.")
]
Timezone = Annotated[str | None, Option(help="Default: UTC.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, where a number is ambiguous.")]
Separator = Annotated[str | None, Option(help="Default: found for each file.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252. Default: UTF-8.")]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Such as NA: an empty cell; repeatable.")
]
MaxRejects = Annotated[str | None, Option(help="Bad rows to allow: a count, or unlimited.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Files to leave out; repeatable.")
]
Duplicates = Annotated[
    str | None, Option(help="For a file that repeats another's rows: fail, skip or count.")
]
Save = Annotated[Path | None, Option(metavar="FILE", help="Also write the job as a config.")]


def given(**settings: Any) -> dict[str, Any]:
    """Return the settings that have a value."""
    return {key: value for key, value in settings.items() if value}


def format_options(
    file_format: str | None,
    log_format: str | None,
    sheet: list[str] | None,
    records: str | None,
    pattern: str | None = None,
) -> dict[str, Any]:
    """Return a dataset's settings for those options. One that fits only one format implies it."""
    if log_format == "":  # an unset shell variable must not mean the default
        raise typer.BadParameter(
            "--log-format is empty. In a shell, put the format in single quotes."
        )
    implied = (pattern and "lines") or (log_format and "access_log") or (records and "json")
    return given(
        format=file_format or implied,
        log_format=log_format,
        sheet=sheet,
        records=records,
        pattern=pattern,
    )


def added_columns(
    from_path: str | None, time: str | None, time_format: list[str] | None
) -> dict[str, Any]:
    """Return a dataset's settings for the columns of its paths, and for `time`."""
    return given(
        from_path=from_path,
        time={"column": time, "format": time_format} if time and time_format else time,
    )


def count(
    files: Annotated[
        list[str] | None,
        Argument(help="Files, folders, quoted globs or pipes. Default: -, standard input."),
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Key column; repeatable, or a,b.")
    ] = None,
    summed: Annotated[
        list[str] | None, Option("--sum", metavar="COLUMN", help="Column to add up; repeatable.")
    ] = None,
    least: Annotated[
        list[str] | None,
        Option("--min", metavar="COLUMN", help="Its least number or earliest time; repeatable."),
    ] = None,
    greatest: Annotated[
        list[str] | None,
        Option("--max", metavar="COLUMN", help="Its greatest number or latest time; repeatable."),
    ] = None,
    mean: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Column to average; repeatable.")
    ] = None,
    distinct: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Count its different values; repeatable.")
    ] = None,
    quantiles: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=50,95", help="Percentiles of a column; repeatable."),
    ] = None,
    top: Annotated[
        int | None, Option(min=1, help="Keep this many keys, with the largest first sum or count.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="TEST", help="COLUMN=VALUE, or with !=, ~ (contains), >= or <=; repeatable."
        ),
    ] = None,
    file_format: FileFormat = None,
    log_format: LogFormat = None,
    sheet: Sheet = None,
    records: Records = None,
    pattern: Pattern = None,
    from_path: FromPath = None,
    every: Annotated[
        str | None, Option(help="minute, hour, day, week, month, year, hour_of_day or weekday.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="The column with times, for --every.")
    ] = None,
    time_format: TimeFormat = None,
    timezone: Timezone = None,
    separator: Separator = None,
    decimal: Decimal = None,
    missing: Missing = None,
    encoding: Encoding = None,
    max_rejects: MaxRejects = None,
    exclude: Exclude = None,
    duplicates: Duplicates = None,
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Count rows by key, and print the table: as CSV when piped.

    A column given by number, from 1, means that the files have no header.
    """
    if not files and (not sys.stdin or sys.stdin.isatty()):
        raise typer.BadParameter("give files, or pipe the rows in.")

    from tallyflow.stages import sniff
    from tallyflow.stages.guessed_records import Question

    with one_line_command(cores, profile, verbose, save) as command:
        reading = format_options(file_format, log_format, sheet, records, pattern)
        reading |= added_columns(from_path, time, time_format)
        reading |= given(
            separator=separator, decimal=decimal, encoding=encoding, max_rejects=max_rejects
        )
        reading |= given(missing=missing, exclude=exclude, duplicates=duplicates)
        dataset = {"files": command.spooled(files or [STANDARD_INPUT]), **reading}
        lists = given(by=by, sum=summed, min=least, max=greatest, mean=mean, distinct=distinct)
        lists = column_lists(lists, dataset)
        job = given(
            kind="tally",
            **lists,
            quantiles=percentiles(quantiles or []),
            top=top,
            where=conditions(where or []),
            every=every,
            timezone=timezone,
        )
        name = command.name_job("count", job, reading)
        named = [
            *(column for columns in lists.values() for column in columns),
            *job.get("where", ()),
            *job.get("quantiles", ()),
            *filter(None, [time]),
        ]
        if any(column.isdecimal() for column in named):
            dataset["columns"] = sniff.Sample(dataset).numbered_columns()
        else:
            question = Question.of_columns(named)
            dataset |= sniff.format_setting(dataset, question=question, tell=command.note)
        command.save(dataset, job)
        with command.exclusive():
            result = command.run(name, dataset, job | {"plot": False})
        command.print_summary(result)
        print_table(result)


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
    exclude: Exclude = None,
    duplicates: Duplicates = None,
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Count the people who share both names within a region.

    The files have no header and four columns: first name, last name, phone, ZIP code. The region
    is the ZIP code's first digit.
    """
    reading = given(separator=separator, encoding=encoding, max_rejects=max_rejects)
    reading |= given(exclude=exclude, duplicates=duplicates)
    dataset = {"files": files, **reading}
    dataset |= {"columns": ["first", "last", "phone", "zip"], "derive": {"region": "left(zip, 1)"}}
    job = given(
        kind="collisions",
        same=["first", "last"],
        by=["region"],
        engine=engine,
        ignore_case=ignore_case,
    )
    with one_line_command(cores, profile, verbose, save) as command, command.exclusive():
        if output.exists() and not output.is_file():
            raise TallyError(f"{output} is not a file. Give --output a file's name.")
        name = command.name_job("collisions", reading, ignore_case)
        command.never_data.append(output)
        command.save(dataset, job)
        result = command.run(name, dataset, job | {"plot": False})
        command.print_summary(result)
        deliver_file(result / "output.csv", output)
        say(f"Wrote {output}.")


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
    save: Save = None,
    cores: Cores = None,
    profile: Profile = None,
    verbose: Verbose = False,
) -> None:
    """Map and reduce with shell pipelines, into JOBDIR/out/."""
    if not update and not (mapper and reducer and files):
        raise typer.BadParameter("give --map, --reduce and files, or --update.")
    with one_line_command(cores, profile, verbose, save) as command, command.exclusive():
        folder = JobFolder(jobdir, command)
        settings = given(map=mapper, reduce=reducer, partitions=partitions)
        (folder.update if update else folder.start)(files or [], settings)
        say(f"Wrote {folder.out}/.")
