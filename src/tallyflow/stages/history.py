"""Adds a dataset's kept files to its listing, and keeps the new ones first if a run is to read them."""

from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.console import Console
from tallyflow.sources.exclusions import Exclusions
from tallyflow.sources.history.folder import HistoryFolder
from tallyflow.sources.input_file import InputFile
from tallyflow.store.files import make_private
from tallyflow.store.lock import holding


def with_kept(
    name: str, dataset: Dataset, root: Path, is_excluded: Exclusions, on_disk: list[InputFile]
) -> list[InputFile]:
    return HistoryFolder(name, dataset, root).with_kept(on_disk, is_excluded)


def keep_and_list(
    name: str,
    dataset: Dataset,
    root: Path,
    is_excluded: Exclusions,
    console: Console,
    on_disk: list[InputFile],
) -> list[InputFile]:
    """Keep the files as they were listed, so that no job reads a line that the history lacks."""
    from tallyflow.formats.growing import waiting_bytes_of
    from tallyflow.sources.history.keeper import Keeper

    # Loading the index refuses a folder that is not ours, before anything is written into it.
    path = HistoryFolder(name, dataset, root).path
    make_private(path)
    with holding(path / ".claims"):
        folder = HistoryFolder(name, dataset, root)  # anew: another run may have changed the index
        keeper = Keeper(folder, on_disk, waiting_bytes_of(dataset))
        gone = keeper.update(lambda text: console.say(f"{name}: {text}"))
        return [*on_disk, *folder.as_inputs(gone, on_disk, is_excluded)]
