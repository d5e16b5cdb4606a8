"""Faults that the user can mend. They are shown as a message, never as a traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class TallyError(Exception):
    """A fault in the config, the data or the machine; the text names its cause and cure."""


class DamagedError(TallyError):
    """A file whose content cannot be read whole; `on_damaged: skip` leaves it out."""


class MisfitError(DamagedError):
    """A file that is damaged, or else read with the wrong format or encoding."""


class UnavailableError(DamagedError):
    """A file that could not be read this time, so the next run tries it again."""


class CommandError(TallyError):
    """A user's shell command failed; the next run tries it again."""


class KilledError(CommandError):
    """A user's command was killed, as for memory, so a cluster job is retried with more."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the valid name closest to a wrong one."""
    by_fold = {each.casefold(): each for each in valid}
    if close := get_close_matches(name.casefold(), by_fold, n=1):
        return f"Did you mean {by_fold[close[0]]!r}?"
    if not by_fold:
        return "There is none to choose from."
    names = [shorten(each, 40) for each in by_fold.values()]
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
