"""Defines the faults that a user can mend. They are shown as a message, never as a traceback."""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from types import MappingProxyType
from typing import Any, Self

SET_ENCODING = "Set the dataset's encoding"


class TallyError(Exception):
    """A fault in the config, the data or the machine; the text names its cause and cure.

    `results` has the `Result` of each job whose table the run has finished, by name. A job whose
    check failed is among them.
    """

    results: Mapping[str, Any] = MappingProxyType({})

    def with_results(self, results: Mapping[str, Any]) -> Self:
        """Attach the results that were finished, and return this error."""
        self.results = results
        return self

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython and Jupyter show in place of a traceback."""
        return f"{type(self).__name__}: {self}".splitlines()


class DamagedError(TallyError):
    """A file whose content cannot be read whole; `on_damaged: skip` leaves it out."""


class WrongSettingError(DamagedError):
    """A file that is damaged, or else read with the wrong format or encoding."""


class UnavailableError(DamagedError):
    """A file that could not be read this time, so the next run tries it again."""


class StoreError(UnavailableError):
    """An object that its store or our credentials withhold. It may be intact, so is never skipped."""


class MovedError(UnavailableError):
    """A file that was changed, other than by allowed growth, after it was listed."""


class CommandError(TallyError):
    """A user's shell command failed; the next run tries it again."""


class MachineError(TallyError):
    """A fault of the node or its disks, so a cluster job is tried again."""


class KilledError(CommandError, MachineError):
    """Memory ran out, or a user's command was killed; a cluster job is retried with more."""


class SpoiltCacheError(TallyError):
    """A partial that the plan counted on is missing or spoilt; the next plan reads its file."""


def addressed(error: TallyError, name: str | None, names: Iterable[str]) -> str:
    """Return the message, led by `name` unless it starts with one of the config's names."""
    named = str(error).startswith(tuple(f"{choice}:" for choice in names))
    return f"{name}: {error}" if name and not named else str(error)


@contextmanager
def faults_explained(memory_cure: str = "Set memory_mb to more.") -> Iterator[None]:
    """Turns the machine's faults into `TallyError`."""
    try:
        yield
    except (TallyError, BrokenPipeError):
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
            raise KilledError(f"out of memory or scratch space. {memory_cure}") from None
        if isinstance(error, OSError) and error.errno:
            raise MachineError(explain_os_error(error)) from None
        if os.strerror(errno.ENOSPC) in str(error):  # as Polars and DuckDB report it
            full = OSError(errno.ENOSPC, str(error).splitlines()[0])
            raise MachineError(explain_os_error(full)) from None
        raise


def is_disk_full(error: Exception) -> bool:
    """Tell whether the error comes of a full disk or quota. Polars and DuckDB only say so in words."""
    return any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to a wrong one."""
    by_fold = {choice.casefold(): choice for choice in valid}
    if close := get_close_matches(name.casefold(), by_fold, n=1):
        return f"Did you mean {by_fold[close[0]]!r}?"
    if not by_fold:
        return "There is none to choose from."
    names = [shorten(choice, 40) for choice in by_fold.values()]
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def explain_os_error(error: OSError) -> str:
    cures = {
        errno.ENOSPC: "The disk is full: free some space and run again. Finished work is kept.",
        errno.EDQUOT: "Your quota is full: free some space and run again. Finished work is kept.",
        errno.EACCES: "Mend its permissions, or work in a folder that you can write (--directory).",
        errno.EROFS: "Work in a folder that you can write (--directory).",
    }
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. {cures.get(error.errno or 0, '')}".strip()
