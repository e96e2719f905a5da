"""Eight floats at an address, handled at once. A mask has a bit for each."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8
_MASK = ir.VectorType(ir.IntType(1), LANES)


def _spread(builder: Any, value: Any) -> Any:
    int32 = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, int32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32, LANES)(None))


def _pointer(builder: Any, address: Any, value: Any) -> Any:
    return builder.inttoptr(address, ir.VectorType(value.type, LANES).as_pointer())


def _as_integer(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@intrinsic
def compare_lanes(typing: Any, address: Any, limit: Any) -> Any:
    """The mask of the lanes that are at most `limit`, whose type they have, and that of NaNs."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_pointer(builder, *args), align=1)
        below = builder.fcmp_ordered("<=", lanes, _spread(builder, args[1]))
        missing = builder.fcmp_unordered("uno", lanes, lanes)
        masks = [_as_integer(builder, flags) for flags in (below, missing)]
        return context.make_tuple(builder, signature.return_type, masks)

    return types.UniTuple(types.int64, 2)(types.int64, limit), build


@intrinsic
def add_to_lanes(typing: Any, address: Any, value: Any, mask: Any) -> Any:
    """Add a value to the lanes of a mask."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(builder, *args[:2])
        lanes = builder.load(pointer, align=1)
        flags = builder.bitcast(builder.trunc(args[2], ir.IntType(LANES)), _MASK)
        sums = builder.fadd(lanes, _spread(builder, args[1]))
        builder.store(builder.select(flags, sums, lanes), pointer, align=1)

    return types.void(types.int64, value, types.int64), build
