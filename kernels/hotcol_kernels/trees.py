"""The sums of decision trees, for rows as they are and with groups of features shuffled.

Each feature of a row has eight lanes: its own value, then those that seven shuffles give it. A tree
is walked once for lane 0. Where other lanes turn the other way they start a detour, together. The
walks of a block advance one node at a time, so no branch depends on the way that a row takes.
"""

from typing import Any, NamedTuple

import numpy as np

from hotcol_kernels.jit import Array, i64, inline, kernel, stage, u64
from hotcol_kernels.lanes import LANES, add_to_lanes, compare_lanes
from hotcol_kernels.machine import address_of, choose, prefetch

MISSING_LEFT, BY_SET = 1, 2  # a split's flags, in the bits below its feature
FLAG_BITS = 2
MAX_ROWS, MAX_GROUPS = 2**12, 2**12  # in a block: a walk holds both beside its node and lanes


class Trees(NamedTuple):
    """A node is a split's index or, if negative, the complement of a leaf's."""

    splits: Array  # records of threshold, test (feature and flags), left and right
    leaves: Array  # leaves x the outputs that a tree adds to
    roots: Array
    first_outputs: Array
    set_starts: Array  # a split BY_SET has a set's number as its threshold
    members: Array  # whether each category of each set goes left; any other goes right


class Room(NamedTuple):
    lanes: Array  # rows x features x LANES
    away: Array  # rows x groups, zero between trees: the lanes that are on a detour
    walks: Array  # these three need room for rows x groups x LANES
    detours: Array
    ended: Array


@kernel
def fill_lanes(values: Array, features: Array, lanes: Array) -> None:
    """Give all lanes of these features the row's own value."""
    for row in range(len(values)):
        for feature in features:
            for lane in range(LANES):
                lanes[row, u64(feature), lane] = values[row, u64(feature)]


@kernel
def shuffle_lanes(
    source: Array, orders: Array, first: int, columns: Array, features: Array, lanes: Array
) -> None:
    """Give these features, from lane 1, `columns` of the source's rows that each order names."""
    for lane in range(len(orders)):
        for row in range(len(lanes)):
            other = source[u64(orders[lane, first + row])]
            for at in range(len(features)):
                lanes[row, u64(features[at]), lane + 1] = other[u64(columns[at])]


@inline
def _walk(node: int, row: int, group: int, mask: int) -> int:
    return (i64(node) << 32) | (row << 20) | (group << 8) | mask


@inline
def _parts(walk: int) -> tuple[int, int, int, int]:
    return walk >> 32, (walk >> 20) & (MAX_ROWS - 1), (walk >> 8) & (MAX_GROUPS - 1), walk & 0xFF


@stage
def _lanes_in_set(trees: Trees, number: int, values: Array) -> int:
    start, stop, mask = trees.set_starts[number], trees.set_starts[number + 1], 0
    for lane in range(LANES):
        known = (values[lane] > -1) & (values[lane] < stop - start)
        mask |= i64(known & trees.members[u64(choose(known, start + i64(values[lane]), 0))]) << lane
    return mask


@inline
def _going_left(trees: Trees, split: Any, lanes: Array, row: int) -> int:
    feature = u64(split.test >> FLAG_BITS)
    at = address_of(lanes) + row * lanes.strides[0] + i64(feature) * LANES * lanes.itemsize
    left, missing = compare_lanes(at, split.threshold)
    if split.test & BY_SET:
        left = _lanes_in_set(trees, i64(split.threshold), lanes[row, feature])
    return left | (missing & -i64(split.test & MISSING_LEFT))


@stage
def _walk_rows(trees: Trees, root: int, groups: Array, n_rows: int, room: Room) -> int:
    """Leave each row's last node in `ended`. Returns the number of detours."""
    walks, detours, away, n_detours = room.walks, room.detours, room.away, u64(0)
    for row in range(n_rows):
        walks[row], room.ended[row] = _walk(root, row, 0, 0), root
    n_walks = u64(n_rows if root >= 0 else 0)
    while n_walks:
        n_going = u64(0)
        for at in range(n_walks):
            node, row, _, _ = _parts(walks[at])
            split = trees.splits[u64(node)]
            left = _going_left(trees, split, room.lanes, row)
            group = i64(groups[u64(split.test >> FLAG_BITS)])
            turning = (left ^ -(left & 1)) & 0xFF & ~i64(away[u64(row), u64(group)])
            away[u64(row), u64(group)] |= turning
            own = choose(left & 1 != 0, split.left, split.right)
            detours[n_detours] = _walk(split.left ^ split.right ^ own, row, group, turning)
            n_detours += u64(turning != 0)
            prefetch(address_of(trees.splits) + own * trees.splits.itemsize)
            walks[n_going], room.ended[u64(row)] = _walk(own, row, 0, 0), own
            n_going += u64(own >= 0)
        n_walks = n_going
    return i64(n_detours)


@stage
def _walk_detours(trees: Trees, groups: Array, n_detours: int, room: Room) -> int:
    """Leave the detours, at their leaves, in `walks`. Returns their number, which forks raise."""
    detours, done, n_done, n_left = room.detours, room.walks, u64(0), u64(0)
    for at in range(n_detours):
        done[n_done] = detours[n_left] = walk = detours[at]
        n_done, n_left = n_done + u64(walk < 0), n_left + u64(walk >= 0)
    while n_left:
        at, n_going = u64(0), u64(0)
        while at < n_left:
            walk = detours[at]
            node, row, group, mask = _parts(walk)
            split = trees.splits[u64(node)]
            left = _going_left(trees, split, room.lanes, row)
            shuffled = groups[u64(split.test >> FLAG_BITS)] == group
            left = choose(shuffled, left, -(left & 1)) & mask
            if (left != 0) & (left != mask):
                fork = _walk(split.right, row, group, mask ^ left)
                done[n_done] = detours[n_left] = fork
                n_done, n_left = n_done + u64(fork < 0), n_left + u64(fork >= 0)
                walk ^= mask ^ left
            own = choose(left != 0, split.left, split.right)
            prefetch(address_of(trees.splits) + own * trees.splits.itemsize)
            done[n_done] = detours[n_going] = (i64(own) << 32) | (walk & 0xFFFFFFFF)
            n_done, n_going, at = n_done + u64(own < 0), n_going + u64(own >= 0), at + u64(1)
        n_left = n_going
    return i64(n_done)


@stage
def _add_leaves(leaves: Array, output: int, n_detours: int, room: Room, sums: Array) -> None:
    n_rows, n_groups, _ = sums.shape
    first, size, away = address_of(sums), LANES * sums.itemsize, room.away
    for at in range(n_detours):
        node, row, group, mask = _parts(room.walks[at])
        add_to_lanes(first + (row * n_groups + group) * size, leaves[u64(~node), output], mask)
    for row in range(n_rows):
        value, own = leaves[u64(~room.ended[row]), output], first + row * n_groups * size
        for group in range(n_groups):
            add_to_lanes(own + group * size, value, ~i64(away[row, group]))


@kernel
def add_trees(trees: Trees, groups: Array, room: Room, sums: Array) -> None:
    """Add to (outputs x rows x groups x LANES) sums. `groups` has each feature's; one that is in
    none may name any, as its lanes are equal.

    Every lane gets every tree's leaf in turn, so the sums are the model's own to the last bit.
    """
    away = room.away.reshape(-1)[: sums.shape[1] * sums.shape[2]]
    for tree in range(len(trees.roots)):
        n_detours = _walk_rows(trees, trees.roots[tree], groups, sums.shape[1], room)
        n_detours = _walk_detours(trees, groups, n_detours, room)
        for output in range(trees.leaves.shape[1]):
            own = sums[trees.first_outputs[tree] + output]
            _add_leaves(trees.leaves, output, n_detours, room, own)
        for at in range(len(away)):
            away[at] = np.uint8(0)
