"""The values of a grown tree's leaves."""

import numpy as np

from hedgerow.engine.arrays import Records
from hedgerow.engine.boosting.cuts import step_of
from hedgerow.engine.boosting.growing import fence_off
from hedgerow.engine.boosting.quantiles import gather_residuals
from hedgerow.engine.boosting.state import HUBER, QUANTILE, Work, rows_in
from hedgerow.engine.boosting.steps import CENTRE_LEAVES, SUM_EXACTLY, run
from hedgerow.engine.compiling import inline

# In units a row. Integer sums of fewer give way to sums of floats.
_FINE_GRADIENT, _FINE_HESSIAN = 1 << 16, 1 << 10


@inline
def value_leaves(work: Work, n_leaves: int, nodes: Records, figures: Records) -> None:
    """Overwrite the leaves' nodes and figures, and `tree.values`."""
    orders = work.tree.orders[0]
    orders["n_leaves"], sums_floats = n_leaves, needs_floats(work, n_leaves)
    if sums_floats:
        run(SUM_EXACTLY, work)
    if not is_by_newton(work.rules.loss):
        gather_residuals(work.rows, orders["output"], work.tree.leaves[:n_leaves])
        run(CENTRE_LEAVES, work)
    write_values(work, n_leaves, sums_floats, nodes, figures)


@inline
def is_by_newton(loss: int) -> bool:
    return loss not in (QUANTILE, HUBER)


@inline
def needs_floats(work: Work, n_leaves: int) -> bool:
    count_bits, is_coarse = work.rows.count_bits, False
    for leaf in work.tree.leaves[:n_leaves]:
        n_rows = rows_in(leaf["mass"], count_bits)
        is_coarse |= abs(leaf["gradient"]) < _FINE_GRADIENT * n_rows
        is_coarse |= leaf["mass"] >> count_bits < _FINE_HESSIAN * n_rows
    return len(work.rows.weights) > 0 or (is_coarse and is_by_newton(work.rules.loss))


@inline
def write_values(
    work: Work, n_leaves: int, sums_floats: bool, nodes: Records, figures: Records
) -> None:
    """From the leaves' own sums, or else from those in `tree.exact`."""
    rules, rows, tree = work.rules, work.rows, work.tree
    orders, leaves = tree.orders[0], tree.leaves[:n_leaves]
    for number, leaf in enumerate(leaves):
        own, n_rows = figures[leaf["node"]], rows_in(leaf["mass"], rows.count_bits)
        gradient = leaf["gradient"] * orders["gradient_unit"]
        hessian, weight = (leaf["mass"] >> rows.count_bits) * orders["hessian_unit"], float(n_rows)
        if sums_floats:
            gradient = hessian = weight = 0.0
            for sums in tree.exact[:, number]:
                gradient, hessian, weight = gradient + sums[0], hessian + sums[1], weight + sums[2]
        if not is_by_newton(rules.loss):
            gradient = -tree.values[number] * hessian
        step = step_of(gradient, hessian + rules.l2, -rules.max_step, rules.max_step)
        own["value"], own["hessian"] = rules.learning_rate * step, hessian
        own["n_rows"], own["weight"] = n_rows, weight or 1.0  # the bag of a tiny table may be empty
        nodes[leaf["node"]]["jump"] = nodes[leaf["node"]]["test"] = 0
    if rules.is_monotone:
        _keep_directions(nodes[: 2 * n_leaves - 1], figures)
    for number, leaf in enumerate(leaves):
        tree.values[number] = figures[leaf["node"]]["value"]


@inline
def _keep_directions(nodes: Records, figures: Records) -> None:
    """Pool the values up the tree, then clip them on the way down. This holds under any loss."""
    for node in range(len(nodes) - 1, -1, -1):
        jump = nodes[node]["jump"]
        if jump:
            own, left, right = figures[node], figures[node + jump], figures[node + jump + 1]
            own["hessian"] = left["hessian"] + right["hessian"]
            right_share = right["hessian"] / own["hessian"]
            own["value"] = left["value"] + right_share * (right["value"] - left["value"])
    figures[0]["low"], figures[0]["high"] = -np.inf, np.inf
    for node in range(len(nodes)):
        own = figures[node]
        own["value"] = min(max(own["value"], own["low"]), own["high"])
        jump = nodes[node]["jump"]
        if jump:
            left, right, fence = figures[node + jump], figures[node + jump + 1], 0.0
            for child in (left, right):
                child["low"], child["high"] = own["low"], own["high"]
                fence += min(max(child["value"], own["low"]), own["high"]) / 2
            fence_off(own["direction"], fence, left, right)
