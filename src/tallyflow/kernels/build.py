"""Compiles loops to an object file. Each byte on standard input is the number of a loop to compile."""

import base64
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any, get_args, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from tallyflow.kernels.loops.machine import KERNELS, OPTIONS, inlined
from tallyflow.kernels.target import LOOPS, target_machine

for _path in sorted(LOOPS.glob("[a-z]*.py")):
    import_module(f"tallyflow.kernels.loops.{_path.stem}")


def parameters(function: Callable[..., int]) -> list[str]:
    """Return the dtype of each array parameter, and "" for each integer parameter."""
    hints = [hint for name, hint in get_type_hints(function).items() if name != "return"]
    return ["" if hint is int else np.dtype(get_args(get_args(hint)[1])[0]).name for hint in hints]


def _types(function: Callable[..., int]) -> list[Any]:
    kinds = parameters(function)
    return [numba.from_dtype(np.dtype(kind))[::1] if kind else numba.int64 for kind in kinds]


def checked(name: str) -> Callable[..., int]:
    """Compile a kernel with Numba's own wrapper, which can raise when NUMBA_BOUNDSCHECK is set."""
    function = KERNELS[name]
    compiled = numba.njit(numba.int64(*_types(function)), **OPTIONS)(function)

    def writable(argument: Any) -> Any:
        is_read_only = isinstance(argument, np.ndarray) and not argument.flags.writeable
        return argument.copy() if is_read_only else argument

    return lambda *arguments: int(compiled(*map(writable, arguments)))


def _entry_point(function: Callable[..., int]) -> Any:
    """Wrap a kernel in a C function that takes one pointer to words.

    An integer argument takes one word, and an array takes two: its address and its length.
    """
    kinds, loop = _types(function), inlined(function)
    packed = numba.types.Tuple(kinds)

    def generate(context: Any, builder: Any, _: Any, given: list[Any]) -> Any:
        words = (builder.load(cgutils.gep(builder, given[0], n)) for n in range(2 * len(kinds)))
        values = []
        for kind in kinds:
            value = next(words)
            values.append(value)
            if isinstance(kind, numba.types.Array):
                array, size = context.make_array(kind)(context, builder), kind.dtype.bitwidth // 8
                data = builder.inttoptr(value, array.data.type)
                populate_array(array, data, [next(words)], [value.type(size)], size, None)
                values[-1] = array._getvalue()
        return context.make_tuple(builder, packed, values)

    unpack = intrinsic(lambda _, words: (packed(words), generate))
    signature = numba.int64(numba.types.CPointer(numba.int64))
    options = {key: value for key, value in OPTIONS.items() if key != "no_cfunc_wrapper"}

    def enter(words: Any) -> int:
        return loop(*unpack(words))

    enter.__qualname__ = f"enter_{function.__name__}"  # the symbol, which no share may repeat
    return numba.cfunc(signature, **options)(enter)


def _claimed_names() -> Iterator[str]:
    """Yield the kernels that this process takes from the input that all compilers share."""
    names = list(KERNELS)
    while (number := os.read(sys.stdin.fileno(), 1)) and number[0] < len(names):
        yield names[number[0]]


def build(names: Iterable[str]) -> bytes:
    """Compile the named kernels to a JSON line: their symbols, parameters and object file."""
    linked: Any = None
    index = {}
    for name in names:
        function = KERNELS[name]
        entry = _entry_point(function)
        module = llvm.parse_assembly(entry.inspect_llvm())
        index[name] = entry.native_name, parameters(function)
        if linked:
            linked.link_in(module)
        linked = linked or module
    if not linked:  # the other compilers have taken them all
        return b""
    machine = target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    for function in linked.functions:
        if not function.is_declaration and not function.name.startswith("cfunc."):
            function.linkage = "internal"  # so that it is dropped once it has been inlined
    passes.getModulePassManager().run(linked, passes)
    # A loop that can raise, as one over a tuple can, would call a runtime that is not loaded.
    outside = [f.name for f in linked.functions if f.is_declaration and "llvm." not in f.name]
    assert not outside, f"a loop calls {outside}"
    code = base64.b64encode(machine.emit_object(linked)).decode()
    return json.dumps([index, code]).encode() + b"\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(build(_claimed_names()))
