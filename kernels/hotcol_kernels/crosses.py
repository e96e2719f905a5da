"""Two columns of codes or of hashes as one."""

from hotcol_kernels.jit import Array, kernel, u32, u64
from hotcol_kernels.murmur3 import mix


@kernel
def join_codes(left: Array, right: Array, out: Array) -> None:
    for row in range(len(out)):
        out[row] = (u64(left[row]) << u64(32)) | u64(right[row])


@kernel
def mix_sums(left: Array, right: Array, buckets: int, out: Array) -> None:
    """Needs at most 2^31 buckets."""
    for row in range(len(out)):
        out[row] = (u64(mix(u32(left[row] + right[row]))) * u64(u32(buckets))) >> u64(32)
