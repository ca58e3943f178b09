"""Cutting a tree back to its cheapest subtree: by cost-complexity (Breiman et al., 1984)."""

import heapq
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import LEAF_TAG, Summaries, Trees, join_trees
from hedgerow.engine.shape import mark_worthwhile
from hedgerow.models.branching import Branching
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Predictor


def prune_by_cost(predictor: Predictor, alpha: float) -> Predictor:
    """Cut each tree to the smallest subtree that minimises its risk plus `alpha` for each leaf."""
    trees = (Branching(predictor, index) for index in range(predictor.ensemble.trees.n_trees))
    return with_trees(predictor, [cheapest(tree, tree.table.risks + alpha) for tree in trees])


def cheapest(tree: Branching, costs: Floats) -> Trees:
    """The smallest of the subtrees of least cost, given each node's cost as a leaf."""
    is_split = np.empty(len(costs), bool)
    mark_worthwhile(tree.table.jumps, np.where(tree.is_inner, np.inf, costs), is_split)
    return _subtree(tree.table, is_split)


def with_trees(predictor: Predictor, trees: list[Trees]) -> Predictor:
    return replace(predictor, form=replace(predictor.ensemble, trees=join_trees(trees)))


def pruning_path(tree: Branching) -> tuple[Floats, Floats, Floats]:
    """The alpha at which each weakest link is cut, and the tree's risk after that cut.

    Lastly, for each node, the alpha from which it is no split.
    """
    table = tree.table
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
    links = [(strength(node), node) for node in splits if not tree.is_inner[node]]
    cut_at = np.where(table.is_leaf, -np.inf, np.inf).tolist()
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
        cut_at[node] = alphas[-1]
    for node in splits[1:]:
        cut_at[node] = min(cut_at[node], cut_at[parents[node]])
    return np.array(alphas), np.array(tree_risks), np.array(cut_at)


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
