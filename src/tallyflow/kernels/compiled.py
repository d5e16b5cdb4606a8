"""Loads the loops' machine code, and compiles it first if no cache has it.

Numba's own cache would cost each process most of a second to load, and its index is not safe for
nodes of different processors that start together. One file for each processor, written by
rename, is.
"""

import base64
import ctypes
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.kernels.target import build_key, processor, target_machine
from tallyflow.store import installation

MOST_COMPILERS = 4
MOST_KERNELS = 256  # since one byte names each
KEPT_BYTES = 62 << 20  # it keeps no more
Kernel = Callable[..., int]
ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)  # a call releases Python's lock


class Kernels:
    """Exposes each compiled loop as an attribute, under its name in `loops/`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._engine: Any = None  # owns the code
        self._index: dict[str, tuple[str, list[str]]] = {}

    def load(self, last_resort: Path | None = None, console: Console | None = None) -> None:
        """Load the machine code, compiling it first if it is not cached.

        `last_resort` is the cache folder to use when neither the package nor the home is writable.
        """
        with self._lock:
            if self._engine or os.environ.get("NUMBA_BOUNDSCHECK"):
                return
            folders, key = installation.cache_folders(last_resort), build_key()
            shares = installation.read_first(folders, f"kernels-{key}.json", edition=key)
            if not shares:
                (console or Console()).say(
                    "Compiling the scan for this processor. That takes a few seconds, once."
                )
                shares = list(map(json.loads, _compile().splitlines()))
                installation.write_first(folders, f"kernels-{key}.json", shares, edition=key)
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
            for index, code in shares:
                engine.add_object_file(llvm.ObjectFileRef.from_data(base64.b64decode(code)))
                self._index |= index
            engine.finalize_object()
            self._engine = engine
            _keep_freed_memory()

    def __getattr__(self, name: str) -> Kernel:
        if os.environ.get("NUMBA_BOUNDSCHECK"):
            from tallyflow.kernels.build import checked

            kernel = checked(name)
        else:
            self.load()
            symbol, kinds = self._index[name]
            kernel = _caller(ENTRY_POINT(self._engine.get_function_address(symbol)), kinds)
        setattr(self, name, kernel)
        return kernel


def _keep_freed_memory() -> None:
    """Have glibc keep a block's arrays for the next block, and not fault their pages in anew.

    It keeps up to twice as much free memory as the largest allocation that it has seen freed.
    """
    np.empty(KEPT_BYTES // 2, np.uint8)


def _caller(function: Any, kinds: list[str]) -> Kernel:
    """Wrap an entry point in a Python function that packs its arguments into words."""
    dtypes = [np.dtype(kind) if kind else None for kind in kinds]
    words = ctypes.c_int64 * (len(kinds) + sum(map(bool, kinds)))

    def call(*arguments: Any) -> int:
        packed = []
        for dtype, argument in zip(dtypes, arguments, strict=True):
            if dtype is None:
                packed.append(argument)
            elif argument.dtype != dtype:
                raise TypeError(f"expected {dtype}, not {argument.dtype}")
            elif not argument.flags.writeable and argument.flags.c_contiguous:  # as Arrow's are
                packed += argument.ctypes.data, argument.size
            else:  # this refuses an array with gaps, and is quicker than its `ctypes.data`
                first = argument.size and ctypes.addressof(ctypes.c_char.from_buffer(argument))
                packed += first, argument.size
        result: int = function(words(*packed))
        return result

    return call


def _compile() -> bytes:
    """Compile the loops in child processes, to keep Numba's memory and settings out of this one."""
    name, features = processor()
    settings = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    settings |= {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    settings["NUMBA_OPT"] = "0"  # `build` optimises once, where Numba would at each level of calls
    shares = min(len(os.sched_getaffinity(0)), MOST_COMPILERS)
    # Loops differ much in cost, so each child takes the next one's number when it is free.
    numbers, feed = os.pipe()
    os.write(feed, bytes(range(MOST_KERNELS)))
    os.close(feed)

    def compile_share(_: int) -> bytes:
        command = [sys.executable, "-P", "-m", "tallyflow.kernels.build"]
        done = subprocess.run(command, stdin=queue, env=settings, capture_output=True, check=False)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise TallyError(f"the scan could not be compiled ({cause}). Check that Numba imports.")
        return done.stdout

    with open(numbers, "rb") as queue, ThreadPoolExecutor(shares) as pool:
        return b"".join(pool.map(compile_share, range(shares)))


loops = Kernels()
