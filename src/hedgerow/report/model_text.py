"""A model in full, where its form can be read: a tree, rules, or coefficients."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.array_forms import Layers
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.rule_list import RuleList
from hedgerow.report.finding import Grid
from hedgerow.report.rule_set import RuleSet
from hedgerow.report.tree_text import tree_text
from hedgerow.report.words import Words, level
from hedgerow.tables.values import level_text

_DAY = 86_400


class Coefficients(NamedTuple):
    meaning: str
    outputs: list[str]
    terms: dict[str, Floats]


def model_text(pipeline: Pipeline, max_depth: int | None = None) -> str | None:
    predictor = pipeline.predictors[0]
    if found := coefficients(pipeline):
        return _coefficient_text(found)
    if len(pipeline.predictors) > 1 or predictor.design:
        return None
    if isinstance(form := predictor.form, RuleList):
        return str(RuleSet(pipeline))
    is_one_tree = (
        isinstance(form, Ensemble)
        and form.trees.n_trees == 1
        and not isinstance(form, BoostedTrees)
    )
    return (
        tree_text(pipeline, max_depth) if is_one_tree or isinstance(form, MultiwayTrees) else None
    )


def coefficients(pipeline: Pipeline) -> Coefficients | None:
    """In the user's units, for a linear model. Each level is set against the commonest."""
    predictor, schema, words = pipeline.predictors[0], pipeline.schema, Words(pipeline)
    form, design = predictor.form, predictor.design
    if len(pipeline.predictors) > 1 or not isinstance(form, Layers) or len(form.weights) > 1:
        return None
    if design is None or design.projection or len(design.products):
        return None
    weights, intercept, terms = iter(form.weights[0]), form.offsets[0].copy(), {}
    for curve, weight in zip(design.curves, weights, strict=False):
        name, kind = words.column(curve.column), schema.column(curve.column).kind
        if len(curve.knots) == 1:
            if curve.gap_height:
                terms[f"{name} is missing"] = weight
        elif kind == "category":
            terms[f"{name}, by its levels' mean target"] = weight
        elif not curve.extends:
            return None
        else:
            is_time = kind in ("date", "datetime")
            terms[f"{name}, a day since 1970" if is_time else name] = (
                weight * curve.slope * (_DAY if is_time else 1)
            )
            intercept += weight * (curve.heights[0] - curve.slope * curve.knots[0])
    for column, _, codes in design.indicators:
        labels = [*(f"= {level(own)}" for own in schema.column(column).levels), "is missing"]
        usual, *others = (next(weights) for _ in codes) if len(codes) else [0.0]
        intercept += usual
        terms |= {
            f"{words.column(column)} {labels[code]}": own - usual
            for code, own in zip(codes[1:], others, strict=True)
        }
    if pipeline.calibrator and form.link != "one_against_rest":
        scale, offsets = pipeline.calibrator.scale, pipeline.calibrator.offsets
        intercept = scale * intercept + (np.diff(offsets) if form.link == "logistic" else offsets)
        terms = {name: scale * own for name, own in terms.items()}
    return Coefficients(*_meaning(pipeline, form.link), {"(intercept)": intercept, **terms})


def _meaning(pipeline: Pipeline, link: str) -> tuple[str, list[str]]:
    outcome = pipeline.outcome
    if not outcome.classes:
        return f'{"the logarithm of " * (link == "exp")}"{outcome.name}"', ["coefficient"]
    labels = list(map(level_text, outcome.classes[0]))
    return (
        (f'the log odds of "{labels[1]}"', ["coefficient"])
        if link == "logistic"
        else ("each class's score", labels)
    )


def _coefficient_text(found: Coefficients) -> str:
    lines = [[name, *(f"{own:.6g}" for own in values)] for name, values in found.terms.items()]
    title = (
        f"What each unit adds to {found.meaning}. A level is set against the commonest, and a gap "
        "takes the median."
    )
    return Grid(title, ["", *found.outputs], "l" + "r" * len(found.outputs), lines).text()
