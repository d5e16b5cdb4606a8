"""Fits a dataset and a first job to the heads of all the files."""

import os
import re
from contextlib import closing
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from tallyflow.cli.fitting_times import date_in_paths, patterns_of
from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.formats.sampling import first_cells
from tallyflow.kernels.text import Text
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.path_columns import LINE_NUMBER, path_columns
from tallyflow.sources.workbooks import WORKBOOK_NAME
from tallyflow.stages.sniff import TABULAR_NAME, Sample
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.resemblance import resemblance_of
from tallyflow.wording import counted, listed, yaml_line

ROWS_OF_A_FILE = 130
MOST_VALUES = 100_000
CENTS = 2
ALIKE = 0.6  # of two names, by difflib


@dataclass
class Fit:
    """Holds the settings that fit some files, and advice on them."""

    dataset: dict[str, Any] = field(default_factory=dict)  # without its files
    job: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # comment lines for the dataset


@dataclass
class Seen:
    """One column, over all the heads."""

    name: str
    files: set[int] = field(default_factory=set)
    places: set[int] = field(default_factory=set)
    values: set[str] = field(default_factory=set)


def fitted(files: list[str], reading: dict[str, Any] | None = None) -> Fit:
    """Fit the files. `reading` has the dataset's settings that the user has given."""
    reading = reading or {}
    sample = Sample({"files": files, **reading})
    fit = Fit(({} if reading.keys() & {"format", "columns"} else _reading(sample)) | reading)
    dataset = Dataset(files=files, **fit.dataset).with_layout_read(Path())
    if dataset.records and "records" not in reading:
        fit.advice.append('If the object around these records is the row, set records: "."')
    if dataset.traits.has_own_time:
        timed = not dataset.traits.hours_in_file or re.search(
            r"\d{6}", os.path.basename(sample.path)
        )
        fit.job = ({"every": "hour"} if timed else {"by": ["language"]}) | {"sum": ["hits"]}
        fit.columns = ["time", "language", "title", "hits"]
    elif dataset.traits.time:
        fit.columns = list(dataset.traits.columns)
        asked = {"by": "status", "sum": "bytes"}
        fit.job = {"every": "day"} | {key: [c] for key, c in asked.items() if c in fit.columns}
    else:
        _fit_columns(fit, dataset, sample.files)
    return fit


def _reading(sample: Sample) -> dict[str, Any]:
    if settings := sample.evident_settings():
        return settings
    rows = sample.rows()
    lines = sum(bool(line.strip()) for line in sample.head.data.splitlines()[:130])
    is_table = re.search(TABULAR_NAME, sample.path) or WORKBOOK_NAME.search(sample.path)
    if not is_table and (len(rows) < 0.7 * lines or len(rows[0]) == 1):
        return {"format": "lines"}
    at = next((n for n, row in enumerate(rows) if all(map(str.strip, row[:-1] or row))), 0)
    names, body = [name.strip() for name in rows[at]], rows[at + 1 :]
    repeats_a_value = any(name and name in (row[n] for row in body) for n, name in enumerate(names))
    if repeats_a_value or any(
        resemblance_of(Text.of([name]).to_arrow()).resembles for name in names
    ):
        return {"columns": [f"column_{n + 1}" for n in range(len(names))]}
    return {}


def _fit_columns(fit: Fit, dataset: Dataset, files: list[InputFile]) -> None:
    seen, faults = _columns_seen(dataset, files)
    readable = [file for file in files if file.path not in faults]
    if not readable:
        raise TallyError("\n".join(f"{path}: {fault}" for path, fault in [*faults.items()][:3]))
    fit.advice += [f"{path}: {fault}" for path, fault in [*faults.items()][:3]]
    fit.columns = [column.name for column in seen]
    common = [column for column in seen if len(column.files) == len(readable)]
    _advise_on_layouts(fit, [column for column in seen if column not in common])
    times = _fit_time(fit, common, [file.path for file in readable])
    if dataset.format != "lines":
        fit.job |= _first_question({c.name: c.values for c in common if c.name not in times})


def _columns_seen(dataset: Dataset, files: list[InputFile]) -> tuple[list[Seen], dict[str, str]]:
    seen, faults = dict[str, Seen](), dict[str, str]()
    with closing(Streams()) as streams:
        for number, file in enumerate(sorted(files, key=lambda file: (file.stored, file.offset))):
            try:
                head = _sampled(first_cells(file, Path(), dataset, streams)[1])
            except TallyError as error:
                faults[file.path] = str(error)
                continue
            folders = {
                k: [v or ""]
                for k, v in path_columns(file.path, None).items()
                if k not in ("file", LINE_NUMBER)
            }
            for place, (name, values) in enumerate((head | folders).items()):
                column = seen.setdefault(normalize_name(name), Seen(name))
                column.files.add(number)
                column.places.add(place)
                if len(column.values) < MOST_VALUES:
                    column.values.update(filter(None, map(str.strip, values)))
    return list(seen.values()), faults


def _sampled(cells: dict[str, Text]) -> dict[str, list[str]]:
    return {
        name: list(map(bytes.decode, text.to_list()[:: len(text) // ROWS_OF_A_FILE + 1]))
        for name, text in cells.items()
    }


def _advise_on_layouts(fit: Fit, partial: list[Seen]) -> None:
    """Suggest aliases in a comment, since only the user knows whether two names mean one thing."""
    families: list[list[Seen]] = []
    for column in partial:
        family = max(families, key=lambda family: _kinship(family, column), default=[])
        if family and _kinship(family, column) >= ALIKE:
            family.append(column)
        else:
            families.append([column])
    renamed = {kin[-1].name: [c.name for c in kin[:-1]] for kin in families if len(kin) > 1}
    if renamed:
        fit.advice += ["These columns look renamed. If they are, take the # off the next line."]
        fit.advice += [f"aliases: {yaml_line(renamed)}"]
    if alone := [family[0] for family in families if len(family) == 1]:
        names = [f"{column.name} ({counted(len(column.files), 'file')})" for column in alone]
        fit.advice.append(f"Only some files have {listed(names, 12)}: see aliases and optional.")


def _kinship(family: list[Seen], column: Seen) -> float:
    """Return how much a column looks like another name for these. No file has two names for one."""
    if any(seen.files & column.files for seen in family):
        return 0

    def likeness(other: Seen) -> float:
        one, two = (re.sub(r"[\W_]", "", normalize_name(seen.name)) for seen in (column, other))
        by_name = max(
            SequenceMatcher(None, one, two).ratio(),
            ALIKE * (one.startswith(two) or two.startswith(one)),
        )
        shared = len(column.values & other.values) / (
            min(len(column.values), len(other.values)) or 1
        )
        return max(by_name, ALIKE * (bool(column.places & other.places) and shared > 0.5))

    return max(map(likeness, family))


def _fit_time(fit: Fit, common: list[Seen], paths: list[str]) -> list[str]:
    """Set `time` from the first column or path that holds times, and return all that do."""
    choices = {column.name: patterns_of(column.name, column.values) for column in common}
    name = "file_day" if "day" in map(normalize_name, fit.columns) else "day"
    if (dated := date_in_paths(paths, name)) and not any(
        f"={v}/" in paths[0] for v in dated.values
    ):
        fit.dataset["from_path"], choices[name] = dated.regex, dated.choices
        fit.columns.append(name)
    for column, options in choices.items():
        times = [
            column if patterns == ["iso"] else {"column": column, "format": patterns}
            for patterns in options
        ]
        if len(times) == 1 and "time" not in fit.dataset:
            fit.dataset["time"] = times[0]
        elif times:
            fit.advice += [f"{column} may have its day or its month first:"] * (len(times) > 1)
            fit.advice += [f"time: {yaml_line(patterns)}" for patterns in times]
    return [column for column, options in choices.items() if options]


def _first_question(values: dict[str, set[str]]) -> dict[str, Any]:
    """Count by the column with the fewest values, and sum one that holds amounts."""
    cells = {name: Text.of(sorted(seen)) for name, seen in values.items() if seen}
    types = {n: inference.type_of(Cells.of(text, n, Notation())) for n, text in cells.items()}
    labels = [name for name, text in cells.items() if not resemblance_of(text.to_arrow()).resembles]
    keys = sorted(labels, key=lambda name: (len(values[name]) < 2, len(values[name])))
    amounts = [
        name
        for name, found in types.items()
        if found.kind == "number" and found.places <= CENTS and not found.doubt
    ]
    return {key: found[:1] for key, found in (("by", keys), ("sum", amounts)) if found}
