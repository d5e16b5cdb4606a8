"""Holds the rule that is particular to CSV: a dataset's files must agree with each other."""

from collections.abc import Iterator

from tallyflow.config.dataset import Dataset
from tallyflow.formats.csv.outline import disagreements
from tallyflow.formats.rules import FileFacts, FormatRules, TimeNeeds


class CsvRules(FormatRules):
    """Compares the files of a CSV dataset. A file's facts are its `FileOutline`."""

    def faults(self, dataset: Dataset, files: FileFacts, needs: TimeNeeds) -> Iterator[str]:
        return disagreements(dataset, files)


RULES = CsvRules()
