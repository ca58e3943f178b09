"""The `explain` verb: a model's tree or rules, and how much each column matters to it."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.errors import counted
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.importances import importances
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.rule_list import RuleList
from hedgerow.report.importance_text import importance_text
from hedgerow.report.rule_set import RuleSet
from hedgerow.report.tree_text import tree_text
from hedgerow.storage import load_pipeline


@dataclass(frozen=True, repr=False)
class Explanation:
    text: str
    importances: dict[str, float]  # the largest first. They add up to 1, unless no column is used.

    def __repr__(self) -> str:
        return f"{self.text}\n\n{importance_text(self.importances)}"


def explain(model: Any, *, max_depth: int | None = None) -> Explanation:
    """`model` is a model file, a `Model` or a fitted estimator."""
    pipeline = load_pipeline(model) if isinstance(model, str | os.PathLike) else model.pipeline
    schema = pipeline.schema
    shares = np.bincount(schema.sources, importances(pipeline.predictors[0], schema.n_columns))
    order = (-shares).argsort(kind="stable").tolist()
    by_name = {schema.column(index).name: float(shares[index]) for index in order}
    return Explanation(_text(pipeline, max_depth), by_name)


def _text(pipeline: Pipeline, max_depth: int | None) -> str:
    form = pipeline.predictors[0].form
    if isinstance(form, RuleList):
        return str(RuleSet(pipeline))
    if isinstance(form, MultiwayTrees) or (
        form.trees.n_trees == 1 and not isinstance(form, BoostedTrees)
    ):
        return tree_text(pipeline, max_depth)
    readable = "cart,c45,rules" if pipeline.outcome.classes else "cart"
    return (
        f"This model combines {counted(form.trees.n_trees, 'tree')}, and is not made to be read. "
        f"For one that is, train with --models {readable}."
    )
