"""Tells which inputs are workbooks, and makes an input of each sheet that a dataset names."""

import re

from tallyflow.config.dataset import Dataset
from tallyflow.sources.input_file import InputFile

WORKBOOK_NAME = re.compile(r"\.(xls[xmb]?|ods)\Z", re.IGNORECASE)


def is_workbook(file: InputFile, dataset: Dataset) -> bool:
    if dataset.format == "csv":
        return bool(file.sheet or WORKBOOK_NAME.search(file.path))
    return dataset.format == "excel"


def may_be_workbook(path: str, dataset: Dataset) -> bool:
    """Tell by an input's path alone whether it can be a workbook, or one of its sheets."""
    if dataset.format == "csv":
        return bool(WORKBOOK_NAME.search(path) or WORKBOOK_NAME.search(path.rpartition("/")[0]))
    return dataset.format == "excel"


def is_binary(file: InputFile, dataset: Dataset) -> bool:
    """Tell whether the file is known by its stored bytes, and not by its text."""
    return dataset.traits.binary or is_workbook(file, dataset)


def sheets_of(file: InputFile, dataset: Dataset) -> list[InputFile]:
    """Return an input for each sheet that the dataset names, or else the file itself.

    If several sheets are named, each input's path ends with the name of its sheet.
    """
    if not dataset.sheet or not is_workbook(file, dataset):
        return [file]
    return [
        file._replace(
            path=f"{file.path}/{sheet}" if len(dataset.sheet) > 1 else file.path,
            id=file.id_of_part(sheet),
            sheet=sheet,
            workbook=file.path,
        )
        for sheet in {name.strip().casefold(): name for name in dataset.sheet}.values()
    ]
