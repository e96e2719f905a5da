"""Machine operations that Numba lacks: raw loads, stack arrays, prefetch and wide products."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from hotcol_kernels.jit import BLOCK, Array, Word, inline, stage, u64

CACHED_BYTES = 1 << 19  # a table up to this size needs no prefetch
SCRATCH = BLOCK + 32  # room for a block, and for loops that write just past it


@intrinsic
def load(typing: Any, address: Any, dtype: Any) -> Any:
    """Read one `dtype` at an address, which need not be aligned."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.get_data_type(signature.return_type)
        return builder.load(builder.inttoptr(args[0], value.as_pointer()), align=1)

    return dtype.instance_type(types.int64, dtype), build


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
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), build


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


@inline
def address_of(array: Array) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inline
def word_at(address: int) -> Word:
    return load(address, np.uint64)


@inline
def fold_product(left: Word, right: Word) -> Word:
    low, high = multiply_wide(left, right)
    return low ^ high


@inline
def _spread(byte: Word) -> Word:
    return ((byte & u64(0xFF)) * u64(0x0101010101010101)) & u64(0x8040201008040201)


@stage
def unpack_bits(bitmap: int, first_bit: int, n_bits: int, flags: Array) -> None:
    """Fill the uint8 scratch `flags` with a byte per bit, zero where the bit is clear.

    No bitmap, address 0, has every bit set.
    """
    if not bitmap:
        for bit in range(n_bits):
            flags[bit] = 1
        return
    skipped, first_byte, out = first_bit & 7, bitmap + (first_bit >> 3), address_of(flags)
    last = (skipped + n_bits - 1) >> 3
    for byte in range(last):
        store_word(out + 8 * byte, _spread(u64(load(first_byte + byte, np.uint16)) >> u64(skipped)))
    store_word(out + 8 * last, _spread(u64(load(first_byte + last, np.uint8)) >> u64(skipped)))


@intrinsic
def _list_16(typing: Any, flags: Any, first: Any, out: Any) -> Any:
    """Write `first` + i, as uint32, for each of 16 flags that is set. Returns how many."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32, int16 = ir.IntType(32), ir.IntType(16)
        flags, rows = ir.VectorType(ir.IntType(8), 16), ir.VectorType(int32, 16)
        loaded = builder.load(builder.inttoptr(args[0], flags.as_pointer()), align=1)
        mask = builder.icmp_unsigned("!=", loaded, flags(None))
        first = builder.insert_element(rows(None), builder.trunc(args[1], int32), int32(0))
        numbers = builder.add(
            builder.shuffle_vector(first, first, rows(None)), rows(list(range(16)))
        )
        kind = ir.FunctionType(rows, [rows, mask.type, rows])
        name = "llvm.experimental.vector.compress.v16i32"
        compress = cgutils.get_or_insert_function(builder.module, kind, name)
        packed = builder.call(compress, [numbers, mask, rows(ir.Undefined)])
        builder.store(packed, builder.inttoptr(args[2], rows.as_pointer()), align=1)
        return builder.zext(builder.ctpop(builder.bitcast(mask, int16)), ir.IntType(64))

    return types.int64(types.int64, types.int64, types.int64), build


@stage
def list_flagged(flags: Array, n_rows: int, rows: Array) -> int:
    """List the rows whose flag is set, and return their number. Both arrays are scratch."""
    store_word(address_of(flags) + n_rows, u64(0))
    store_word(address_of(flags) + n_rows + 8, u64(0))
    found = 0
    for group in range((n_rows + 15) >> 4):
        found += _list_16(address_of(flags) + 16 * group, 16 * group, address_of(rows) + 4 * found)
    return found
