"""What errors and columns cost: from the user's parameters to arrays, and on to a bill."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.models.branching import Branching
from hedgerow.models.pipeline import Outcome
from hedgerow.tables.schema import Matrix, Schema


def error_costs(costs: Any, outcome: Outcome) -> Floats | None:
    """By true class and predicted class. A dict's unlisted errors cost 1."""
    if costs is None:
        return None
    classes = outcome.classes[0].tolist()
    if hasattr(costs, "loc"):  # a pandas frame says by its labels which cost is which
        costs = costs.stack().to_dict()
    if isinstance(costs, Mapping):
        given, costs = costs, 1 - np.eye(len(classes))
        for pair, cost in given.items():
            if not (isinstance(pair, tuple) and len(pair) == 2 and set(pair) <= set(classes)):
                raise HedgerowError(
                    f"costs has the key {pair!r}. Each must be a pair (true, predicted) "
                    f"of {listed(classes)}."
                )
            costs[classes.index(pair[0]), classes.index(pair[1])] = _amounts(cost, "costs")
    matrix = _amounts(costs, "costs")
    if matrix.shape != (len(classes),) * 2 or matrix.diagonal().any():
        raise HedgerowError(
            f"costs must have a row for each true class and a column for each predicted one, "
            f"in the order {listed(classes)}, with zeros on the diagonal."
        )
    if len(classes) > 1 and not matrix.any():
        raise HedgerowError("costs are all zero. Give some error a cost, or pass None.")
    return matrix


def column_costs(costs: Any, schema: Schema) -> Floats:
    """A dict's unlisted columns are free."""
    if costs is None:
        return np.zeros(schema.n_columns)
    if hasattr(costs, "items"):
        names, given = (
            [schema.column(at).name for at in range(schema.n_columns)],
            dict(costs.items()),
        )
        for name in given.keys() - set(names):
            hint = suggestion(str(name), names)
            raise HedgerowError(f'feature_costs names "{name}", which is not a column.{hint}')
        costs = [given.get(name, 0.0) for name in names]
    amounts = _amounts(costs, "feature_costs")
    if amounts.shape != (schema.n_columns,):
        raise HedgerowError(
            f"feature_costs needs a cost for each of the {schema.n_columns} columns."
        )
    return amounts


def bills(trees: list[Branching], matrix: Matrix, costs: Floats) -> Floats:
    """Each transformed row pays once for each column that any tree asks it for."""
    costly = np.flatnonzero(costs)
    is_asked = np.zeros((matrix.shape[0], len(costly)), bool)
    for tree in trees if len(costly) else ():
        table, parents = tree.table, tree.table.descent.parents
        asks = table.columns[parents, None] == costly  # on the way to each node
        asks[0] = False
        for depth in range(2, table.descent.depths.max() + 1):
            nodes = np.flatnonzero(table.descent.depths == depth)
            asks[nodes] |= asks[parents[nodes]]
        for rows, leaves, _ in tree.spread(matrix):
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            is_asked[rows[starts]] |= np.logical_or.reduceat(asks[leaves], starts)
    return np.asarray(np.einsum("rc,c->r", is_asked, costs[costly]))


def _amounts(given: Any, name: str) -> Floats:
    try:
        amounts = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise HedgerowError(f"{name} must hold numbers ({error}).") from error
    if not (np.isfinite(amounts) & (amounts >= 0)).all():
        raise HedgerowError(f"{name} must be finite, and not negative.")
    return amounts
