"""Exact Shapley values of trees, in which an absent column sends a row down both sides by weight.

A leaf of value `v` gives column `i` the amount `v (o_i - z_i) ∫ ∏ f_j(t) dt` over `t` from 0 to 1
and the path's other columns `j`, where `f_j(t) = z_j (1 - t) + o_j t`. Here `o_j` is 1 if the row
follows the path's splits on `j`, and `z_j` is the share of the weight that does. The integrand is a
polynomial, so Gauss-Legendre quadrature is exact. Its factors lie between 0 and 1, which keeps
deep trees accurate. One pass down multiplies them and one pass up sums over leaves, as in Linear
TreeShap (Yu and others, 2022).
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Record, Records, Words, aligned
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.lanes import WIDTH, Lanes, load, store, where
from hedgerow.engine.nodes import COLUMN_SHIFT
from hedgerow.engine.walker import goes_right, is_gap

BLOCK = 64
MAX_POINTS = 8  # in one pass

# One walk of one tree, for one of its outputs and some of its quadrature's points.
PASS = np.dtype(
    [(name, np.int64) for name in ("root", "line", "output", "first_point", "n_points")], align=True
)
_STAGE = np.dtype(
    [("node", np.int64), ("n_visited", np.int64), ("earlier", np.int64), ("share", np.float64)],
    align=True,
)


class Game(NamedTuple):
    nodes: Records
    weights: Floats
    values: Floats  # (line, node). NaN marks a branch that is 0 throughout.
    passes: Records
    points: Floats
    point_weights: Floats
    max_depth: int
    shares_gaps: bool  # a gap goes down both sides, as if its column were absent


class _Path(NamedTuple):
    """By depth, for the step that leads there. A stage's `earlier` is the last on its column."""

    stages: Records
    follows: Floats  # (depth, row): `o`, or -1 for a gap that is shared
    products: Floats  # (depth, point, row)
    sums: Floats  # of the products at the leaves below, times their values
    latest: Longs  # by column: the depth of its last step, or 0


def shapley_values(game: Game, cells: Words, values: Floats) -> None:
    """Overwrite `values[row, column, output]`, for rows as the walker takes them."""
    n_rows, n_columns, n_copies = cells.shape
    n_stages = game.max_depth + 1
    path = _Path(
        np.ones(n_stages, _STAGE),
        np.ones((n_stages, BLOCK)),
        aligned((n_stages, MAX_POINTS, BLOCK), np.float64),
        aligned((n_stages, MAX_POINTS, BLOCK), np.float64),
        np.zeros(n_columns, np.int64),
    )
    for start in range(0, n_rows, BLOCK):
        block = np.ascontiguousarray(
            cells[start : start + BLOCK].reshape(-1, n_columns * n_copies).T
        )
        height = block.shape[1]
        totals = aligned((values.shape[2], n_columns, -(-height // WIDTH) * WIDTH), np.float64)
        _add_passes(game, block, COLUMN_SHIFT + 1 - n_copies, path, totals)
        values[start : start + height] = totals[..., :height].T


@kernel
def _add_passes(game: Game, cells: Words, test_shift: int, path: _Path, totals: Floats) -> None:
    stages, n_rows = path.stages, totals.shape[2]
    for walk in game.passes:
        points = game.points[walk["first_point"] : walk["first_point"] + walk["n_points"]]
        values, depth = game.values[walk["line"]], 0
        for point in range(len(points)):
            for at in range(0, n_rows, WIDTH):
                store(
                    path.products, (0, point, at), game.point_weights[walk["first_point"] + point]
                )
                store(path.sums, (0, point, at), 0.0)
        stages[0]["node"], stages[0]["n_visited"] = walk["root"], 0
        while True:
            stage = stages[depth]
            node, side = game.nodes[stage["node"]], stage["n_visited"]
            if node["jump"] and side < 2:
                child, stage["n_visited"] = stage["node"] + node["jump"] + side, side + 1
                if np.isnan(values[child]):
                    continue
                depth, column = depth + 1, node["test"] >> COLUMN_SHIFT
                below, earlier = stages[depth], path.latest[column]
                below["node"], below["n_visited"], below["earlier"] = child, 0, earlier
                kept = game.weights[child] / game.weights[stage["node"]]
                below["share"], path.latest[column] = stages[earlier]["share"] * kept, depth
                _follow(node, side, cells[node["test"] >> test_shift], path.follows, earlier, depth)
                for row in range(cells.shape[1] * game.shares_gaps):
                    if is_gap(cells[node["test"] >> test_shift, row]):
                        path.follows[depth, row] = -1.0
                value = 0.0 if game.nodes[child]["jump"] else values[child]
                _descend(path, depth, points, kept, value, n_rows)
            elif depth:
                column = game.nodes[stages[depth - 1]["node"]]["test"] >> COLUMN_SHIFT
                _ascend(path, depth, points, totals[walk["output"], column])
                depth, path.latest[column] = depth - 1, stage["earlier"]
            else:
                break


@inline
def _follow(
    node: Record, side: int, cells: Words, follows: Floats, earlier: int, depth: int
) -> None:
    test, word, before, now = (
        np.uint64(node["test"]),
        node["word"],
        follows[earlier],
        follows[depth],
    )
    for row in range(len(cells)):
        now[row] = (
            before[row] if goes_right(test, word, cells[row], True) == np.uint64(side) else 0.0
        )


@inline
def _by_case(path: _Path, depth: int, at: int, stays: float, leaves: float, left: float) -> Lanes:
    """For each row, whether it stays on the path at this step, leaves it, or left it earlier."""
    before = load(path.follows, (path.stages[depth]["earlier"], at)) > 0.0
    now = load(path.follows, (depth, at))
    return where(now > 0.0, stays, where(before & (now == 0.0), leaves, left))


@inline
def _descend(
    path: _Path, depth: int, points: Floats, kept: float, value: float, n_rows: int
) -> None:
    """Replace the column's factor in the products."""
    share, old_share = (
        path.stages[depth]["share"],
        path.stages[path.stages[depth]["earlier"]]["share"],
    )
    for point, t in enumerate(points):
        per_old = 1 / (old_share * (1 - t) + t)
        stays, leaves = (share * (1 - t) + t) * per_old, share * (1 - t) * per_old
        for at in range(0, n_rows, WIDTH):
            product = load(path.products, (depth - 1, point, at))
            product *= _by_case(path, depth, at, stays, leaves, kept)
            store(path.products, (depth, point, at), product)
            store(path.sums, (depth, point, at), product * value)


@inline
def _ascend(path: _Path, depth: int, points: Floats, totals: Floats) -> None:
    """Credit the column, less what its earlier step will credit it for the same leaves."""
    share, old_share = (
        path.stages[depth]["share"],
        path.stages[path.stages[depth]["earlier"]]["share"],
    )
    for point, t in enumerate(points):
        old = (1 - old_share) / (old_share * (1 - t) + t)
        stays, leaves = (1 - share) / (share * (1 - t) + t) - old, -1 / (1 - t) - old
        for at in range(0, len(totals), WIDTH):
            sums, above = load(path.sums, (depth, point, at)), (depth - 1, point, at)
            store(path.sums, above, load(path.sums, above) + sums)
            store(
                totals, at, load(totals, at) + sums * _by_case(path, depth, at, stays, leaves, 0.0)
            )
