"""How much each column matters to a model, as shares that add up to 1."""

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Predictor
from hedgerow.models.rule_list import RuleList


def importances(predictor: Predictor, n_columns: int) -> Floats:
    """Trees count the fall in impurity or variance, and rules the cases that they decide."""
    form, total = predictor.form, np.zeros(n_columns)
    if isinstance(form, RuleList):
        for rule, cases in zip(form.conditions, form.coverages, strict=False):
            total[[condition.column for condition in rule]] += cases / max(len(rule), 1)
    elif isinstance(form, BoostedTrees):
        sources = predictor.sources(n_columns)
        total += np.bincount(sources, NodeTable(form, None).importances(len(sources)))
    else:
        for index in range(predictor.ensemble.trees.n_trees):
            falls = NodeTable(predictor.ensemble, index).importances(n_columns)
            total += falls / (falls.sum() or 1.0)
    return total / (total.sum() or 1.0)
