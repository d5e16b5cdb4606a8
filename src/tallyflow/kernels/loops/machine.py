"""Defines the vector and word operations that Numba lacks, and the loops' two decorators.

They are portable LLVM IR, which becomes AVX-512, AVX2, SSE2 or NEON as the CPU allows.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from tallyflow.kernels.target import processor

F = TypeVar("F", bound=Callable[..., Any])
LANES = 64
# Casts. Numba makes a float of a signed plus an unsigned integer, and checks a signed index for
# being negative; so bits and hot indexes are U64, and all else is Int.
Word = Any
Half = Any
U64: Any = np.uint64
U32: Any = np.uint32
Int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
ZERO, ONE, EACH_BYTE = U64(0), U64(1), U64(0x0101010101010101)
I64, I128 = ir.IntType(64), ir.IntType(128)
CAN_COMPRESS = "+avx512vbmi2" in processor()[1]  # one instruction gathers the chosen lanes
HAS_MASK_REGISTERS = "+avx512bw" in processor()[1]
# Nothing is allocated and nothing raised, so the machine code needs no runtime.
OPTIONS = {"_nrt": bool(config.BOUNDSCHECK), "error_model": "numpy", "no_cfunc_wrapper": True}

KERNELS: dict[str, Callable[..., int]] = {}
binding.initialize_native_asmparser()  # for `_opaque`


def kernel(function: F) -> F:
    """Register a loop that Python calls. It takes integers and one-dimensional arrays."""
    KERNELS[function.__name__] = function
    return function


def inlined(function: F) -> F:
    """Compile a function that only other loops call, and inline it into them."""
    return cast(F, njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of a function that is given a builder and the arguments' IR values."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            given = [
                _Buffer(context, builder, kind, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *given)
            return (
                context.make_tuple(builder, result, emitted)
                if isinstance(emitted, tuple)
                else emitted
            )

        typers: dict[int, Any] = {
            1: lambda _, a: (result(*arguments), generate),
            2: lambda _, a, b: (result(*arguments), generate),
            3: lambda _, a, b, c: (result(*arguments), generate),
            4: lambda _, a, b, c, d: (result(*arguments), generate),
        }
        return intrinsic(typers[len(arguments)])

    return define


class _Buffer:
    """Wraps an array argument of an intrinsic, and gives pointers into it."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(kind)(context, builder, value)

    def pointer(self, at: Any, target: Any, size: int) -> Any:
        if config.BOUNDSCHECK:
            for edge in (at, self.builder.add(at, I64(size - 1))):
                cgutils.do_boundscheck(self.context, self.builder, edge, self.array.nitems)
        return self.builder.bitcast(self.builder.gep(self.array.data, [at]), target.as_pointer())


BUFFER, INT, WORD = types.uint8[::1], types.int64, types.uint64


def _compared(
    builder: Any, relation: str, data: _Buffer, at: Any, byte: Any, is_signed: bool = False
) -> Any:
    vector, index = ir.VectorType(ir.IntType(8), LANES), ir.IntType(32)
    byte = builder.trunc(byte, ir.IntType(8))
    one = builder.insert_element(ir.Constant(vector, ir.Undefined), byte, index(0))
    repeated = builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(index, LANES), None))
    loaded = builder.load(data.pointer(at, vector, LANES), align=1)
    compare = builder.icmp_signed if is_signed else builder.icmp_unsigned
    bits = builder.bitcast(compare(relation, loaded, repeated), I64)
    return bits if HAS_MASK_REGISTERS else _opaque(builder, bits)


def _opaque(builder: Any, word: Any) -> Any:
    """Return the same word, passed through an empty instruction that LLVM cannot see through.

    It would otherwise carry the bits over a branch as 64 truth values, and move each one alone.
    """
    return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [word], side_effect=False)


@_operation(WORD, BUFFER, INT, INT)
def equal_bits(builder: Any, data: _Buffer, at: Any, byte: Any) -> Any:
    """Return a word whose bit n is set where data[at + n] == byte, for 64 bytes."""
    return _compared(builder, "==", data, at, byte)


@_operation(WORD, BUFFER, INT, INT)
def at_least_bits(builder: Any, data: _Buffer, at: Any, byte: Any) -> Any:
    """Return a word whose bit n is set where data[at + n] >= byte, for 64 bytes."""
    return _compared(builder, ">=", data, at, byte)


@_operation(WORD, BUFFER, INT, INT)
def low_or_high_bits(builder: Any, data: _Buffer, at: Any, byte: Any) -> Any:
    """Return a word whose bit n is set where data[at + n] is below `byte` or no ASCII, for 64 bytes."""
    return _compared(builder, "<", data, at, byte, is_signed=True)


@_operation(INT, WORD)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_operation(INT, WORD)
def first_bit(builder: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if none is set."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(WORD, WORD)
def reversed_bytes(builder: Any, word: Any) -> Any:
    return builder.bswap(word)


@_operation(WORD, BUFFER, INT)
def load_word(builder: Any, data: _Buffer, at: Any) -> Any:
    """Load eight bytes as a little-endian word."""
    return builder.load(data.pointer(at, I64, 8), align=1)


@_operation(types.none, BUFFER, INT, BUFFER, INT)
def copy_16(builder: Any, target: _Buffer, to: Any, source: _Buffer, at: Any) -> Any:
    vector = ir.VectorType(I64, 2)
    loaded = builder.load(source.pointer(at, vector, 16), align=1)
    builder.store(loaded, target.pointer(to, vector, 16), align=1)
    return cgutils.voidptr_t(None)


@_operation(types.none, types.uint64[::1], WORD)
def prefetch(builder: Any, words: _Buffer, at: Any) -> Any:
    """Start to bring words[at] into the cache, without waiting for it."""
    index, address = ir.IntType(32), builder.gep(words.array.data, [at])
    hint = ir.FunctionType(ir.VoidType(), [address.type, index, index, index])
    function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
    builder.call(function, [address, index(1), index(3), index(1)])
    return cgutils.voidptr_t(None)


@_operation(types.none, types.uint32[::1], WORD, WORD, INT)
def _store_16_places(builder: Any, target: _Buffer, to: Any, bits: Any, base: Any) -> Any:
    index, byte = ir.IntType(32), ir.IntType(8)
    lanes, wide = ir.VectorType(byte, LANES), ir.VectorType(index, 16)
    mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    name, kind = "llvm.experimental.vector.compress.v64i8", [lanes, mask.type, lanes]
    compress = cgutils.get_or_insert_function(builder.module, ir.FunctionType(lanes, kind), name)
    places = builder.call(compress, [lanes(list(range(LANES))), mask, lanes(ir.Undefined)])
    first = builder.zext(builder.shuffle_vector(places, places, wide(list(range(16)))), wide)
    one = builder.insert_element(wide(ir.Undefined), builder.trunc(base, index), index(0))
    moved = builder.add(first, builder.shuffle_vector(one, one, wide(None)))
    builder.store(moved, target.pointer(to, wide, 16), align=4)
    return cgutils.voidptr_t(None)


@_operation(types.none, types.uint32[::1], WORD, WORD, INT)
def _store_8_places(builder: Any, target: _Buffer, to: Any, byte: Any, base: Any) -> Any:
    """Store `base` plus the position of each bit of a byte, by a table. `byte` is 256 n more for a word's n-th."""
    index, lanes = ir.IntType(32), ir.VectorType(ir.IntType(8), 8)
    wide = ir.VectorType(index, 8)
    if not (table := builder.module.globals.get("places_of_bits")):
        rows = [sorted(range(8), key=lambda bit: ~bits >> bit & 1) for bits in range(256)]
        content = cgutils.make_bytearray(
            bytes(8 * n + bit for n in range(8) for row in rows for bit in row)
        )
        table = cgutils.global_constant(builder.module, "places_of_bits", content)
    row = builder.gep(builder.bitcast(table, lanes.as_pointer()), [byte])
    places = builder.zext(builder.load(row, align=1), wide)
    one = builder.insert_element(wide(ir.Undefined), builder.trunc(base, index), index(0))
    moved = builder.add(places, builder.shuffle_vector(one, one, wide(None)))
    builder.store(moved, target.pointer(to, wide, 8), align=4)
    return cgutils.voidptr_t(None)


@_operation(types.Tuple([INT, INT, types.boolean]), INT, INT, INT, INT)
def add_wide(builder: Any, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    """Add two 128-bit integers. Return the sum's low and high word, and whether it overflowed."""
    one, other = (
        builder.or_(builder.zext(a, I128), builder.shl(builder.sext(b, I128), I128(64)))
        for a, b in ((low, high), (other_low, other_high))
    )
    outcome = builder.sadd_with_overflow(one, other)
    total = builder.extract_value(outcome, 0)
    halves = builder.trunc(total, I64), builder.trunc(builder.ashr(total, I128(64)), I64)
    return (*halves, builder.extract_value(outcome, 1))


@_operation(types.Tuple([INT, INT]), INT, INT)
def multiply_wide(builder: Any, one: Any, other: Any) -> Any:
    """Multiply two signed words. Return the product's low and high word."""
    product = builder.mul(builder.sext(one, I128), builder.sext(other, I128))
    return builder.trunc(product, I64), builder.trunc(builder.ashr(product, I128(64)), I64)


@inlined
def bits_below(count: int) -> Any:
    """Return a word with its lowest `count` bits set, or all of them from 64 on."""
    return ~ZERO if count >= 64 else (ONE << U64(count)) - ONE


@inlined
def store_places(target: Any, to: int, bits: Word, base: int, few: int, is_dense: bool) -> None:
    """Write `base` plus the position of each set bit. `is_dense` expects more than a `few`.

    It may write a few too many, which is cheaper than a branch.
    """
    slot = U64(to)
    if CAN_COMPRESS and count_bits(bits) <= 16:
        _store_16_places(target, slot, bits, base)
    elif is_dense:
        for shift in range(0, LANES, 8):
            byte = (bits >> U64(shift)) & U64(0xFF)
            _store_8_places(target, slot, byte + U64(32 * shift), base)
            slot += U64(count_bits(byte))
    else:
        while True:
            for _ in range(few):
                target[slot] = base + first_bit(bits)
                bits, slot = bits & (bits - ONE), slot + ONE
            if not bits:
                return


@inlined
def load_up_to(data: Any, at: int, length: int) -> Any:
    """Load the word at `at`, with zeros in place of the bytes past `length`."""
    return load_word(data, at) & bits_below(8 * length)


@inlined
def copy_over(target: Any, to: int, source: Any, at: int, length: int) -> None:
    """Copy `length` bytes in steps of 16, which may write up to 16 too many."""
    copy_16(target, to, source, at)
    done = 16
    while done < length:
        copy_16(target, to + done, source, at + done)
        done += 16
