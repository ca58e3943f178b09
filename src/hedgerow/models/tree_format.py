"""The tree form in a model file: packed small on saving, and checked in full on loading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Longs
from hedgerow.engine.nodes import COLUMN_SHIFT, LEAF_TAG, LINE_BITS, NODE, SUBSET, Summaries, Trees
from hedgerow.engine.ranks import MAX_ROWS
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.ensemble import CRITERIA, Ensemble


def pack_ensemble(ensemble: Ensemble) -> Document:
    trees = ensemble.trees
    is_leaf = trees.nodes["jump"] == 0
    splits, leaf_lines = trees.nodes[~is_leaf], trees.nodes["word"][is_leaf] & LINE_BITS
    summaries = trees.summaries
    used_lines = summaries.lines if trees.summarises_splits else leaf_lines
    answers, line_codes = _distinct_lines(trees.values[trees.n_pure :])
    line_codes = np.concatenate([np.arange(trees.n_pure), trees.n_pure + line_codes])
    return {
        "criterion": ensemble.criterion,
        "n_outputs": ensemble.n_outputs,
        "tree_sizes": _narrow(np.diff(trees.starts)),
        "is_leaf": np.packbits(is_leaf),
        "jumps": _narrow(splits["jump"]),
        "tests": _narrow(splits["test"]),
        "words": _pack_repeats(splits["word"]),
        "n_pure": trees.n_pure,
        "answers": np.concatenate([trees.values[: trees.n_pure], answers]),
        "summarises_splits": trees.summarises_splits,
        "lines": _narrow(line_codes[used_lines]),
        "n_rows": _narrow(summaries.n_rows),
        "weights": _pack_repeats(summaries.weights),
        "impurities": _pack_repeats(summaries.impurities),
    }


def unpack_ensemble(stored: Document, n_columns: int) -> Ensemble:
    """Kernels trust their indices, so every one is checked here."""
    require(stored["criterion"] in CRITERIA, "the criterion is unknown")
    sizes = _indices(stored["tree_sizes"], None, 2 * MAX_ROWS)
    require(len(sizes) and sizes.all(), "a tree is empty")
    starts = np.concatenate([[0], np.cumsum(sizes)])
    n_nodes = int(starts[-1])
    leaf_bits = checked(stored["is_leaf"], "u", (n_nodes + 7) // 8)
    is_leaf = np.unpackbits(leaf_bits, count=n_nodes).view(bool)
    splits = np.flatnonzero(~is_leaf)

    jumps = _indices(stored["jumps"], len(splits), n_nodes)
    _check_shape(starts, splits, jumps)
    values = checked(stored["answers"], "f", None, None).astype(np.float64)
    require(np.isfinite(values).all(), "an answer is not finite")
    n_pure = whole(stored["n_pure"], 0, min(values.shape))
    with_splits = stored["summarises_splits"] is True
    n_summaries = n_nodes if with_splits else n_nodes - len(splits)
    lines = _indices(stored["lines"], n_summaries, len(values))

    nodes = np.zeros(n_nodes, NODE)
    nodes["jump"][splits] = jumps
    nodes["test"][splits] = _indices(stored["tests"], len(splits), n_columns << COLUMN_SHIFT)
    nodes["word"][splits] = _unpack_repeats(stored["words"], "u", len(splits))
    nodes["word"][is_leaf] = LEAF_TAG | (lines[is_leaf] if with_splits else lines).view(np.uint64)
    summaries = Summaries(
        _indices(stored["n_rows"], n_summaries, MAX_ROWS + 1).astype(np.int32),
        _unpack_repeats(stored["weights"], "f", n_summaries).astype(np.float64, copy=False),
        _unpack_repeats(stored["impurities"], "f", n_summaries).astype(np.float64, copy=False),
        lines if with_splits else np.empty(0, np.int64),
    )
    require(
        (summaries.weights > 0).all() and (summaries.impurities >= 0).all(),
        "a node's figures are wrong",
    )
    n_outputs = whole(stored["n_outputs"], 1, values.shape[1])
    has_subsets = bool((nodes["test"] & SUBSET).any())
    trees = Trees(starts, nodes, values, summaries, has_subsets, n_pure)
    return Ensemble(trees, stored["criterion"], n_outputs)


def _check_shape(starts: Longs, splits: Longs, jumps: Longs) -> None:
    """Children lie after their parent and inside its tree, and only roots lack one parent."""
    lefts = splits + jumps
    tree_ends = np.repeat(starts[1:], np.diff(np.searchsorted(splits, starts)))
    require((jumps > 0).all() and (lefts + 1 < tree_ends).all(), "a child is outside its tree")
    is_reached = np.zeros(starts[-1], bool)
    is_reached[starts[:-1]] = is_reached[lefts] = is_reached[lefts + 1] = True
    n_links = len(starts) - 1 + 2 * len(splits)
    require(n_links == len(is_reached) and is_reached.all(), "the nodes do not form trees")


def _indices(stored: Any, size: int | None, bound: int) -> Longs:
    indices = checked(stored, "u", size)
    require(indices.size == 0 or int(indices.max()) < bound, "an index is out of range")
    return indices.astype(np.int64)


def _narrow(counts: NDArray[Any]) -> NDArray[Any]:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _pack_repeats(items: NDArray[Any]) -> Document:
    """Items that repeat a good deal are stored once each, with a code for every use."""
    ascending = np.sort(items)
    distinct = np.concatenate([ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]])
    if 2 * len(distinct) > len(items):
        return {"items": items}
    return {"items": distinct, "codes": _narrow(np.searchsorted(distinct, items))}


def _unpack_repeats(stored: Document, kinds: str, size: int) -> NDArray[Any]:
    if "codes" not in stored:
        return checked(stored["items"], kinds, size)
    items = checked(stored["items"], kinds, None)
    return items[_indices(stored["codes"], size, len(items))]


def _distinct_lines(values: NDArray[Any]) -> tuple[NDArray[Any], Longs]:
    width = values.shape[1]
    as_items = values.view(np.uint64 if width == 1 else f"V{8 * width}").ravel()
    distinct, codes = np.unique(as_items, return_inverse=True)
    return distinct.view(np.float64).reshape(-1, width), codes
