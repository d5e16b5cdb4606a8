"""Identifies the processor that the loops are compiled for."""

import hashlib
import os
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

LOOPS = Path(__file__).with_name("loops")
# AVX-512 lowers the clock of these, and inflating then loses more than the loops gain.
THROTTLING = ("skylake-avx512", "cascadelake", "cooperlake")


def processor() -> tuple[str, str]:
    """Return the name and features of this machine's CPU, unless Numba's variables name another."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    name = llvm.get_host_cpu_name()
    return ("skylake", "") if name in THROTTLING else (name, llvm.get_host_cpu_features().flatten())


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


def build_key() -> str:
    """Return a hash of the loops' source and the processor, so that nodes can share a cache folder."""
    sources = [
        *sorted(LOOPS.glob("*.py")),
        LOOPS.with_name("codes.py"),
        LOOPS.with_name("build.py"),
    ]
    text = repr((llvm.get_process_triple(), processor(), [path.read_bytes() for path in sources]))
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
