"""Hands out the large arrays of earlier blocks again, since fresh pages cost as much as splitting them."""

import weakref
from collections import defaultdict, deque
from contextlib import suppress

import numpy as np

from tallyflow.kernels.codes import Bytes

SMALLEST = 1 << 20  # the allocator keeps smaller ones by itself
LARGEST = 1 << 27  # only very long rows need more
MOST_SPARES = 6  # of one size

_spares = defaultdict[int, deque[memoryview]](lambda: deque(maxlen=MOST_SPARES))


def recycled(size: int) -> Bytes:
    """Return uninitialised bytes, whose memory is used again once no view of them is left."""
    if not SMALLEST <= size <= LARGEST:
        return np.empty(size, np.uint8)
    room = 1 << (size - 1).bit_length()
    spares, memory = _spares[room], None
    with suppress(IndexError):
        memory = spares.pop()
    memory = memory or np.empty(room, np.uint8).data
    array = np.frombuffer(memory, np.uint8, size)
    weakref.finalize(array, spares.append, memory).atexit = False
    return array


def release_spares() -> None:
    _spares.clear()
