"""Has Python search for garbage less often while tallyflow loads and runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 100_000  # before a search. Loading and planning make many, and hardly any garbage.


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Raise the garbage collector's threshold for a while, unless it is as high already, or 0."""
    before = gc.get_threshold()
    if not 0 < before[0] < YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
