"""Sending sparse rows down trees, past all the splits that they would take as zeros do.

From any node, a row of zeros follows one *chain* of splits, which is known by the leaf at its end.
A sparse row leaves a chain only at a split on one of its few stored cells. So those splits are
looked up by column, and the row jumps from chain to chain.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs, Records, Words, for_kernel
from hedgerow.engine.compiling import kernel
from hedgerow.engine.nodes import COLUMN_SHIFT, MISSING_RIGHT, Trees
from hedgerow.engine.walker import add_leaf_values, as_cells, goes_right

_SPLIT = np.dtype(
    [
        ("word", np.uint64),
        ("test", np.uint32),
        ("zero_side", np.uint32),
        ("chain", np.uint32),
        ("exit", np.uint32),  # the child that zeros do not take. Along a chain, these rise.
    ]
)
MAX_CHAINED_NODES = _NO_EXIT = np.uint32(2**32 - 1)
_STEPS_FOR_A_LOOK_UP = 6  # of the walker, in the same time, and rows seldom go as deep as zeros


class Chains(NamedTuple):
    ends: Words  # by node
    splits: Records  # by column
    starts: Longs  # of each column's splits
    n_steps: int  # that a row of zeros takes, in all the trees


def find_chains(trees: Trees, n_columns: int) -> Chains:
    is_split = trees.nodes["jump"] != 0
    columns = trees.nodes["test"][is_split] >> COLUMN_SHIFT
    ends, splits = np.empty(len(is_split), np.uint64), np.empty(len(columns), _SPLIT)
    _follow_zeros(trees.nodes, as_cells(np.zeros((1, 1)))[0, 0, 0], ends, splits)
    n_steps = int(np.isin(splits["chain"], ends[trees.starts[:-1]]).sum())
    starts = np.append(0, np.bincount(columns, minlength=n_columns).cumsum())
    return Chains(ends, splits[np.argsort(columns, kind="stable")], starts, n_steps)


def pays(chains: Chains, matrix: Any) -> bool:
    """Not where rows have so many cells that looking them up is more work than walking."""
    n_looked_up = np.diff(chains.starts)[matrix.indices].sum()
    return bool(_STEPS_FOR_A_LOOK_UP * n_looked_up < chains.n_steps * matrix.shape[0])


def sum_sparse_values(trees: Trees, chains: Chains, matrix: Any, sums: Floats) -> None:
    """As `sum_values`, for a CSR matrix with no repeated cell."""
    bounds, columns = for_kernel(matrix.indptr, np.int64), for_kernel(matrix.indices, np.int64)
    keys = as_cells(matrix.data[None])[0]
    exits = np.full(len(chains.ends), _NO_EXIT)
    left = np.empty(len(chains.splits) + 1, np.uint32)
    forest = trees.starts, trees.nodes, trees.values, trees.n_pure
    _jump_chains(*forest, chains, bounds, columns, keys, exits, left, sums)


@kernel
def _follow_zeros(nodes: Records, zero: np.uint64, ends: Words, splits: Records) -> None:
    n_splits = len(splits)
    for at in range(len(nodes) - 1, -1, -1):
        node, ends[at] = nodes[at], at
        if node["jump"]:
            n_splits -= 1
            split, test, children = splits[n_splits], np.uint64(node["test"]), at + node["jump"]
            side = goes_right(test, node["word"], zero, True)
            split["word"], split["test"], split["zero_side"] = node["word"], test, side
            ends[at] = split["chain"] = ends[children + (side != 0)]
            split["exit"] = children + (side == 0)


@kernel
def _jump_chains(
    roots: Longs,
    nodes: Records,
    values: Floats,
    n_pure: int,
    chains: Chains,
    bounds: Longs,
    columns: Longs,
    keys: Words,
    exits: NDArray[np.uint32],
    left: NDArray[np.uint32],
    sums: Floats,
) -> None:
    """`exits` has the row's first exit from each chain, and `left` lists those chains."""
    ends, splits, starts, _ = chains
    for row in range(len(sums)):
        n_left = np.uint64(0)
        for entry in range(bounds[row], bounds[row + 1]):
            gap_left, gap_right = keys[entry, 0], keys[entry, keys.shape[1] - 1]
            for split in splits[starts[columns[entry]] : starts[columns[entry] + 1]]:
                test, chain = np.uint64(split["test"]), split["chain"]
                cell = gap_right if test & np.uint64(MISSING_RIGHT) else gap_left
                side = goes_right(test, split["word"], cell, True)
                leaves_chain = side ^ split["zero_side"]  # with no branch: it is a toss-up
                way_out = np.uint32(split["exit"] | (leaves_chain - np.uint64(1)))
                exits[chain] = min(exits[chain], way_out)
                left[n_left], n_left = chain, n_left + leaves_chain
        for tree in range(len(roots) - 1):
            chain = ends[roots[tree]]
            while exits[chain] != _NO_EXIT:
                chain = ends[exits[chain]]
            add_leaf_values(nodes, ends[chain:], values, n_pure, tree, sums[row : row + 1])
        for chain in left[:n_left]:
            exits[chain] = _NO_EXIT
