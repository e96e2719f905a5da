"""Machine operations that Numba lacks: raw loads, stack arrays, prefetch and wide products."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, stage, u64

CACHED_BYTES = 1 << 19  # a table up to this size needs no prefetch
AHEAD = 64  # rows between a prefetch and its use
SCRATCH = BLOCK + AHEAD  # room for a block, and for loops that reach just past it


@intrinsic
def load(typing: Any, address: Any, dtype: Any, index: Any) -> Any:
    """Read item `index` of the `dtype` values at an address, which need not be aligned.

    A loop vectorises if it moves the index, and not if it moves the address.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.inttoptr(args[0], context.get_data_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(first, [args[2]]), align=1)

    return dtype.instance_type(types.int64, dtype, types.int64), build


@intrinsic
def store_word(typing: Any, address: Any, word: Any) -> Any:
    """Write eight bytes at an address, which need not be aligned."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return types.void(types.int64, types.uint64), build


@intrinsic
def scratch(typing: Any, dtype: Any) -> Any:
    """An uninitialised array of SCRATCH items on the calling function's stack."""
    array_type = types.Array(getattr(dtype, "instance_type", None) or dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        size = context.get_abi_sizeof(item)
        with builder.goto_entry_block():
            data = builder.alloca(item, size=SCRATCH)
            data.align = 64
        array = context.make_array(array_type)(context, builder)
        shape, strides = ([context.get_constant(types.intp, n)] for n in (SCRATCH, size))
        populate_array(array, data, shape, strides, itemsize=size, meminfo=None)
        return array._getvalue()

    return array_type(dtype), build


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start loading a cache line. Any address is safe."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])

    return types.void(types.int64), build


@intrinsic
def multiply_wide(typing: Any, left: Any, right: Any) -> Any:
    """The low and high words of a 128-bit product."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, wide = ir.IntType(64), ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        halves = [builder.trunc(part, word) for part in (product, builder.lshr(product, wide(64)))]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), build


@intrinsic
def swap_bytes(typing: Any, word: Any) -> Any:
    """A word with its bytes in reverse order."""
    return types.uint64(types.uint64), lambda context, builder, _, args: builder.bswap(args[0])


@intrinsic
def choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, in the type of `yes`, without a branch to mispredict."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    yes = types.unliteral(yes)
    return yes(types.boolean, yes, yes), build


@intrinsic
def stay_scalar(typing: Any) -> Any:
    """Keep a loop from being vectorised: gather instructions wait for one cache miss at a time."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), build


@intrinsic
def address_of_bytes(typing: Any, data: Any) -> Any:
    """Where a Python bytes object keeps them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        return builder.ptrtoint(array.data, ir.IntType(64))

    return types.int64(data), build


@inline
def address_of(array: Array) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inline
def word_at(address: int) -> Word:
    return load(address, np.uint64, 0)


@inline
def fold_product(left: Word, right: Word) -> Word:
    low, high = multiply_wide(left, right)
    return low ^ high


@inline
def has_bit(bitmap: int, bit: int) -> bool:
    """No bitmap, address 0, has every bit set."""
    return bitmap == 0 or bool(load(bitmap, np.uint8, bit >> 3) >> (bit & 7) & 1)


_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int8)  # of each byte
_MASKS = (-_BITS).view(np.uint64).reshape(-1)
_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.uint8)  # their positions come first


@stage
def unpack_bits(bitmap: int, first_bit: int, n_bits: int, masks: Array) -> None:
    """Fill the int8 scratch `masks` with -1 for each bit that is set, and 0 for the others.

    No bitmap, address 0, has every bit set.
    """
    if not bitmap:
        for bit in range(n_bits):
            masks[bit] = -1
        return
    skipped, first_byte, out = first_bit & 7, bitmap + (first_bit >> 3), address_of(masks)
    last = (skipped + n_bits - 1) >> 3
    for byte in range(last):
        bits = load(first_byte + byte, np.uint16, 0) >> skipped
        store_word(out + 8 * byte, _MASKS[np.uint8(bits)])
    store_word(out + 8 * last, _MASKS[np.uint8(load(first_byte, np.uint8, last) >> skipped)])


@intrinsic
def _flag_bits(typing: Any, flags: Any) -> Any:
    """A bit for each of the 32 bytes at an address, set unless the byte is zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = ir.VectorType(ir.IntType(8), 32)
        loaded = builder.load(builder.inttoptr(args[0], flags.as_pointer()), align=1)
        bits = builder.bitcast(builder.icmp_unsigned("!=", loaded, flags(None)), ir.IntType(32))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(types.int64), build


@intrinsic
def _store_rows(typing: Any, out: Any, offsets: Any, first: Any) -> Any:
    """Write, as uint32, `first` plus each of the eight bytes at the address `offsets`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        offsets, rows = ir.VectorType(ir.IntType(8), 8), ir.VectorType(int32, 8)
        loaded = builder.load(builder.inttoptr(args[1], offsets.as_pointer()), align=1)
        first = builder.insert_element(rows(None), builder.trunc(args[2], int32), int32(0))
        firsts = builder.shuffle_vector(first, first, rows(None))
        numbers = builder.add(firsts, builder.zext(loaded, rows))
        builder.store(numbers, builder.inttoptr(args[0], rows.as_pointer()), align=1)

    return types.void(types.int64, types.int64, types.int64), build


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@stage
def list_flagged(flags: Array, n_rows: int, rows: Array) -> int:
    """List the rows whose flag is set, and return their number. Both arrays are scratch."""
    for word in range(4):
        store_word(address_of(flags) + n_rows + 8 * word, u64(0))
    out = address_of(rows)
    for first in range(0, n_rows, 32):
        bits = _flag_bits(address_of(flags) + first)
        for eighth in range(0, 32, 8):
            byte = (bits >> u64(eighth)) & u64(0xFF)
            _store_rows(out, address_of(_SET_BITS) + 8 * i64(byte), first + eighth)
            out += 4 * _count_bits(byte)
    return (out - address_of(rows)) >> 2
