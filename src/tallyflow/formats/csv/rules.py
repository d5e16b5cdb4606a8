"""What is particular to CSV: the files of a dataset are held against each other."""

from collections.abc import Iterator

from tallyflow.config.dataset import Dataset
from tallyflow.formats.csv.outline import disagreements
from tallyflow.formats.rules import FileFacts, FormatRules, TimeNeeds


class CsvRules(FormatRules):
    """A file's facts are its `Outline`."""

    def faults(self, dataset: Dataset, files: FileFacts, needs: TimeNeeds) -> Iterator[str]:
        return disagreements(dataset, files)


RULES = CsvRules()
