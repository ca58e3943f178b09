"""The pipeline in a model file. Loading checks that each stage fits the next."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.nodes import MAX_COLUMNS
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.boosted_trees import LINKS, BoostedTrees
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.level_scores import LevelScores
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Outcome, Pipeline, Predictor, Smoothing
from hedgerow.models.rule_list import RuleList, pack_rules, unpack_rules
from hedgerow.models.schema_format import pack_schema, unpack_schema
from hedgerow.models.tree_format import pack_ensemble, unpack_ensemble
from hedgerow.tables.schema import Schema


def pack_pipeline(pipeline: Pipeline) -> Document:
    schema, outcome, calibrator = pipeline.schema, pipeline.outcome, pipeline.calibrator
    return {
        "schema": pack_schema(schema),
        "outcome": {
            "name": outcome.name,
            "n_outputs": outcome.n_outputs,
            "classes": [own.tolist() if own.dtype == object else own for own in outcome.classes],
        },
        "predictors": [
            {
                "transforms": [
                    {
                        "form": "level_scores",
                        "scores": list(transform.scores.items()),
                        "by_class": [[*key, own] for key, own in transform.by_class.items()],
                    }
                    for transform in predictor.transforms
                ],
                **_pack_form(predictor.form),
            }
            for predictor in pipeline.predictors
        ],
        "combiner": {"form": "weights", "weights": pipeline.combiner},
        "calibrator": calibrator and {"form": "smoothing", "share": calibrator.share},
        "threshold": pipeline.threshold,
        "costs": pipeline.costs,
    }


def _pack_form(form: Ensemble | RuleList) -> Document:
    if isinstance(form, RuleList):
        return {"form": "rules", **pack_rules(form)}
    if isinstance(form, MultiwayTrees):
        return {"form": "multiway_trees", **pack_ensemble(form)}
    if isinstance(form, BoostedTrees):
        link = {"baseline": form.baseline, "link": form.link}
        return {"form": "boosted_trees", **link, **pack_ensemble(form)}
    return {"form": "trees", **pack_ensemble(form)}


def unpack_pipeline(stored: Document) -> Pipeline:
    schema, outcome = unpack_schema(stored["schema"]), _unpack_outcome(stored["outcome"])
    predictors = tuple(_unpack_predictor(own, schema, outcome) for own in stored["predictors"])
    weights = tuple(map(_share, _of_form(stored["combiner"], "weights")["weights"]))
    require(
        len(weights) == len(predictors) and np.isclose(sum(weights), 1), "the combiner is wrong"
    )
    calibrator = threshold = costs = None
    if stored["calibrator"] is not None:
        require(len(outcome.classes) == 1, "only one set of classes can be calibrated")
        calibrator = Smoothing(_share(_of_form(stored["calibrator"], "smoothing")["share"]))
    if stored["threshold"] is not None:
        require([len(own) for own in outcome.classes] == [2], "a threshold needs two classes")
        threshold = _share(stored["threshold"])
    if stored["costs"] is not None:
        costs = checked(stored["costs"], "f", outcome.width, outcome.width).astype(np.float64)
        require(len(outcome.classes) == 1 and np.isfinite(costs).all(), "the costs are wrong")
    return Pipeline(schema, outcome, predictors, weights, calibrator, threshold, costs)


def _unpack_outcome(stored: Document) -> Outcome:
    classes = tuple(map(_unpack_classes, stored["classes"]))
    n_outputs = whole(stored["n_outputs"], 1, MAX_COLUMNS)
    require(len(classes) in (0, n_outputs) and all(map(len, classes)), "classes are missing")
    require(isinstance(stored["name"], str | None), "a name is not text")
    return Outcome(n_outputs, classes, stored["name"])


def _unpack_classes(stored: Any) -> NDArray[Any]:
    if not isinstance(stored, list):
        return checked(stored, "biufMmUS", None)
    require(all(isinstance(label, str | int | float) for label in stored), "a class is not a label")
    return np.array(stored, dtype=object)


def _unpack_predictor(stored: Document, schema: Schema, outcome: Outcome) -> Predictor:
    if stored["form"] == "rules":
        rules = unpack_rules(stored, schema)
        require(
            (rules.width, 1) == (outcome.width, outcome.n_outputs),
            "the answers do not fit the target",
        )
        return Predictor((), rules)
    transforms = tuple(_unpack_level_scores(own, schema, outcome) for own in stored["transforms"])
    require(len(transforms) == bool(schema.categories), "the categories have no scores")
    n_added = sum(len(transform.by_class) for transform in transforms)
    form = unpack_ensemble(stored, schema.n_columns + n_added)
    if stored["form"] == "multiway_trees":
        form = MultiwayTrees(form.trees, form.criterion, form.n_outputs)
    if stored["form"] in ("trees", "multiway_trees"):
        fits = form.n_outputs == outcome.n_outputs and not n_added
    else:
        form = _unpack_boosted(_of_form(stored, "boosted_trees"), form)
        fits = len(outcome.classes) == (form.link in ("logistic", "softmax"))
    require(fits and form.width == outcome.width, "the answers do not fit the target")
    return Predictor(transforms, form)


def _unpack_boosted(stored: Document, plain: Ensemble) -> BoostedTrees:
    trees, link = plain.trees, stored["link"]
    require(link in LINKS, "the link is unknown")
    baseline = checked(stored["baseline"], "f", 1 if link == "logistic" else None)
    require(len(baseline) and np.isfinite(baseline).all(), "the baseline is wrong")
    is_whole = plain.width == 1 and not trees.n_pure and trees.n_trees % len(baseline) == 0
    require(is_whole, "the trees do not form rounds")
    return BoostedTrees(trees, plain.criterion, 1, baseline.astype(np.float64), link)


def _unpack_level_scores(stored: Document, schema: Schema, outcome: Outcome) -> LevelScores:
    def of_column(index: int, scores: Any) -> NDArray[Any]:
        require(type(index) is int and index in schema.categories, "a scored column is no category")
        return checked(scores, "f", len(schema.columns[index].levels) + 1)

    scores = {
        index: of_column(index, own) for index, own in _of_form(stored, "level_scores")["scores"]
    }
    require(list(scores) == schema.categories, "the categories have no scores")
    by_class = {
        (index, whole(own_class, 0, outcome.width - 1)): of_column(index, own)
        for index, own_class, own in stored["by_class"]
    }
    return LevelScores(scores, by_class)


def _of_form(stage: Document, form: str) -> Document:
    require(stage["form"] == form, "a stage has an unknown form")
    return stage


def _share(number: Any) -> float:
    require(0 <= number <= 1, "a share is out of range")
    return float(number)
