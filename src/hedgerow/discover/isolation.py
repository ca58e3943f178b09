"""An isolation forest, as a sum of trees whose exponential is the score.

Random trees see only a few hundred rows, so they cannot tell a value far beyond those from the
largest of them. Each column therefore has one more tree, a *fence*, that raises the score with
each doubling of a value's distance beyond the column's usual range.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow.discover.rows import Rows
from hedgerow.discover.scaling import core_range, known_values, without_far
from hedgerow.engine.arrays import Floats, Records, for_kernel
from hedgerow.engine.isolating import SPAN, grow_isolating
from hedgerow.engine.nodes import COLUMN_SHIFT, LEAF_TAG, MISSING_RIGHT, NODE, Summaries, Trees
from hedgerow.engine.walker import as_cells
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.models.pipeline import Predictor

N_TREES, SAMPLE_ROWS = 100, 256

_FENCE_ROWS, _RARE = 20_000, 0.005
_FEW_BEYOND, _FEWEST_BEYOND = 0.003, 10
_DISTANCES = np.array([0.25, 0.5, 1, 2, 4])  # in widths of the usual range
_STEP, _WIDTH_OF_LEVELS, _UNSEEN = 0.1, 2.0, 1e-6

Tree = tuple[Records, Floats, Floats]  # nodes, and their values and weights


def fit_forest(rows: Rows) -> Predictor:
    transforms = (LevelScores(_rarities(rows)),) if rows.schema.categories else ()

    def seen(places: Any) -> Floats:
        matrix = rows.take(places)
        return transforms[0].apply(matrix) if transforms else matrix

    rng, size = np.random.default_rng(rows.seed), min(SAMPLE_ROWS, rows.n_rows)
    samples = np.concatenate([rng.choice(rows.n_rows, size, False) for _ in range(N_TREES)])
    state = rng.integers(2**64, size=1, dtype=np.uint64)
    trees = [_isolating(own, state) for own in np.split(seen(samples), N_TREES)]
    sample = seen(np.sort(rows.sample(_FENCE_ROWS)))
    fences: list[Tree] = []
    for at, cells in enumerate(sample.T):
        if len(known := known_values(cells)):
            is_category = at in rows.schema.categories
            near = known if is_category else without_far(known)
            has_far_group = len(known) - len(near) > _RARE * len(known)
            own = _fences(at, near, 1 - len(known) / len(cells), is_category)
            (trees if has_far_group else fences).extend(own)
    if fences:  # where many rows are beyond some fence, that says less
        beyond = int(np.count_nonzero(_summed(fences).scores(sample, 1)))
        weight = min(1.0, max(_FEW_BEYOND * len(sample), _FEWEST_BEYOND) / max(1, beyond))
        trees += [(nodes, weight * values, weights) for nodes, values, weights in fences]
    return Predictor(transforms, _summed(trees))


def _rarities(rows: Rows) -> dict[int, Floats]:
    """Trees see a level as the logarithm of its count, with ties just broken."""
    scores = {}
    for at in rows.schema.categories:
        size = len(rows.schema.column(at).levels) + 1
        counts = np.bincount(level_codes(rows.columns[at], size - 1), minlength=size)
        scores[at] = np.log(np.maximum(counts, 0.5) + np.arange(size) / size / 10)
    return scores


def _path_length(n_rows: Any) -> Any:
    """The mean depth that a tree of this many rows would add."""
    harmonic = np.append([0, 0], np.cumsum(1 / np.arange(1, SAMPLE_ROWS)))[n_rows]
    return 2 * harmonic - 2 * (n_rows - 1) / n_rows


def _isolating(sample: Floats, state: Any) -> Tree:
    size, n_columns = sample.shape
    nodes, spans = np.zeros(2 * size, NODE), np.empty(2 * size, SPAN)
    rows, order = np.arange(size, dtype=np.int32), np.arange(n_columns, dtype=np.int32)
    deepest = math.ceil(math.log2(size))
    n_nodes = grow_isolating(for_kernel(sample.T, float), deepest, state, rows, order, nodes, spans)
    counts = (spans["stop"] - spans["start"])[:n_nodes]
    lengths = spans["depth"][:n_nodes] + _path_length(counts)
    return nodes[:n_nodes], -math.log(2) * lengths / _path_length(size) / N_TREES, counts


def _fences(column: int, ascending: Floats, gap_share: float, is_category: bool) -> Iterator[Tree]:
    if gap_share < _RARE and not is_category:
        yield _ladder(column, np.array([np.inf]), np.array([0, 2 * _STEP]), gap_rung=1)
    low, high = core_range(ascending)
    rises: Floats = _STEP * np.arange(len(_DISTANCES) + 1.0)
    if is_category:
        edges, values = low - _WIDTH_OF_LEVELS * _DISTANCES[::-1], rises[::-1]
    elif low == high:
        edges, values = np.array([np.nextafter(low, -np.inf), high]), rises[[3, 0, 3]]
    else:
        beyond = (high - low) * _DISTANCES
        edges, values = np.append(low - beyond[::-1], high + beyond), np.append(rises[:0:-1], rises)
    yield _ladder(column, edges, values, gap_rung=int(values.argmin()))


def _ladder(column: int, edges: Floats, values: Floats, gap_rung: int) -> Tree:
    """A tree with a leaf for each span between the edges."""
    nodes, rungs = np.zeros(2 * len(edges) + 1, NODE), np.arange(len(edges))
    nodes["word"][:-1:2], nodes["jump"][:-1:2] = as_cells(edges[None]).ravel(), 1
    nodes["test"][:-1:2] = column << COLUMN_SHIFT | MISSING_RIGHT * (rungs < gap_rung)
    at_nodes = np.zeros(len(nodes))
    at_nodes[nodes["jump"] == 0] = values
    return nodes, at_nodes, np.where(at_nodes == 0, 1, _UNSEEN)


def _summed(trees: list[Tree]) -> BoostedTrees:
    nodes = np.concatenate([own[0] for own in trees], dtype=NODE)
    is_leaf = nodes["jump"] == 0
    values, weights = (np.concatenate([own[at] for own in trees])[is_leaf] for at in (1, 2))
    nodes["word"][is_leaf] = LEAF_TAG | np.arange(len(values), dtype=np.uint64)
    summaries = Summaries(
        weights.astype(np.int32), weights, np.zeros(len(values)), np.empty(0, int)
    )
    starts = np.cumsum([0, *(len(own[0]) for own in trees)])
    joined = Trees(starts, nodes, values[:, None], summaries, has_subsets=False)
    return BoostedTrees(joined, "squared_error", 1, np.zeros(1), "exp")
