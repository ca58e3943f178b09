"""Minimal cost-complexity pruning (Breiman et al., 1984, chapter 3)."""

import heapq
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import LEAF_TAG, Summaries, Trees, join_trees
from hedgerow.engine.shape import mark_worthwhile
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.node_table import NodeTable


def prune_by_cost(ensemble: Ensemble, alpha: float) -> Ensemble:
    """Cut each tree to the smallest subtree that minimises its risk plus `alpha` for each leaf."""
    pruned = []
    for index in range(ensemble.trees.n_trees):
        table = NodeTable(ensemble, index)
        is_split = np.empty(len(table.jumps), bool)
        mark_worthwhile(table.jumps, table.risks + alpha, is_split)
        pruned.append(_subtree(table, is_split))
    return replace(ensemble, trees=join_trees(pruned))


def pruning_path(table: NodeTable) -> tuple[Floats, Floats]:
    """The alpha at which each weakest link is cut, and the tree's risk after that cut."""
    parents, lefts, risks = (
        table.descent.parents.tolist(),
        table.lefts.tolist(),
        table.risks.tolist(),
    )
    n_leaves = ((table.descent.sizes + 1) // 2).tolist()
    splits = np.flatnonzero(~table.is_leaf).tolist()
    branch_risks = risks.copy()
    for node in reversed(splits):
        branch_risks[node] = branch_risks[lefts[node]] + branch_risks[lefts[node] + 1]

    def strength(node: int) -> float:
        return float((risks[node] - branch_risks[node]) / (n_leaves[node] - 1))

    # Cutting the weakest link only strengthens its ancestors, so a stale entry can wait its turn.
    links = [(strength(node), node) for node in splits]
    heapq.heapify(links)
    alphas, tree_risks = [0.0], [branch_risks[0]]
    while n_leaves[0] > 1:
        alpha, node = heapq.heappop(links)
        line = [node]
        while line[-1] and n_leaves[line[-1]] > 1:
            line.append(parents[line[-1]])
        if n_leaves[line[-1]] == 1:
            continue
        if strength(node) > alpha:
            heapq.heappush(links, (strength(node), node))
            continue
        n_leaves[node], branch_risks[node] = 1, risks[node]
        for above in line[1:]:
            left = lefts[above]
            n_leaves[above] = n_leaves[left] + n_leaves[left + 1]
            branch_risks[above] = branch_risks[left] + branch_risks[left + 1]
        alphas.append(max(alpha, alphas[-1]))
        tree_risks.append(branch_risks[0])
    return np.array(alphas), np.array(tree_risks)


def _subtree(table: NodeTable, is_split: NDArray[np.bool_]) -> Trees:
    is_kept = np.zeros_like(is_split)
    is_kept[0] = is_kept[table.lefts[is_split]] = is_kept[table.lefts[is_split] + 1] = True
    moved_to = np.cumsum(is_kept) - 1
    nodes, is_leaf = table.tree.nodes[is_kept], ~is_split[is_kept]
    nodes["jump"] = (moved_to[table.lefts] - moved_to)[is_kept]
    lines = np.arange(len(nodes))
    nodes["word"][is_leaf] = LEAF_TAG | lines[is_leaf].astype(np.uint64)
    nodes["jump"][is_leaf] = nodes["test"][is_leaf] = 0
    with_splits = table.tree.summarises_splits
    summarised = is_kept if with_splits else is_kept & ~is_split
    summaries = Summaries(
        table.n_rows[summarised].astype(np.int32),
        table.weights[summarised],
        table.impurities[summarised],
        lines if with_splits else lines[:0],
    )
    return Trees(
        np.array([0, len(nodes)]), nodes, table.values[is_kept], summaries, table.tree.has_subsets
    )
