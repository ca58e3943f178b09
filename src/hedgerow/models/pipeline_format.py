"""The pipeline in a model file. Loading checks that each stage fits the next."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.nodes import MAX_COLUMNS
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.array_format import (
    ARRAY_FORMS,
    finite,
    pack_array_form,
    pack_design,
    unpack_array_form,
    unpack_design,
)
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.combining import Calibrator, Combiner
from hedgerow.models.distance_forms import LocalOutliers
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.level_scores import LevelScores
from hedgerow.models.links import CLASS_LINKS, LINKS
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import KINDS, ArrayForm, Outcome, Pipeline, Predictor
from hedgerow.models.rule_format import pack_rules, unpack_rules
from hedgerow.models.rule_list import RuleList
from hedgerow.models.schema_format import pack_schema, unpack_schema
from hedgerow.models.tree_format import pack_ensemble, unpack_ensemble
from hedgerow.tables.schema import Schema


def pack_pipeline(pipeline: Pipeline) -> Document:
    schema, outcome, calibrator = pipeline.schema, pipeline.outcome, pipeline.calibrator
    return {
        "schema": pack_schema(schema),
        "outcome": {
            "name": outcome.name,
            "kind": outcome.kind,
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
                "design": predictor.design and pack_design(predictor.design),
                "smoothing": predictor.smoothing,
                **_pack_form(predictor.form),
            }
            for predictor in pipeline.predictors
        ],
        "combiner": vars(pipeline.combiner),
        "calibrator": calibrator and vars(calibrator),
        "threshold": pipeline.threshold,
        "costs": pipeline.costs,
    }


def _pack_form(form: Ensemble | RuleList | ArrayForm) -> Document:
    if isinstance(form, ArrayForm):
        return pack_array_form(form)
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
    weights = finite(stored["combiner"]["weights"], len(predictors))
    combiner = Combiner(tuple(map(_share, weights)), stored["combiner"]["is_geometric"] is True)
    has_one_set = len(outcome.classes) == 1
    require(
        np.isclose(sum(weights), 1) and has_one_set >= combiner.is_geometric,
        "the combiner is wrong",
    )
    calibrator = threshold = costs = None
    if (own := stored["calibrator"]) is not None:
        require(outcome.n_outputs == 1, "only one output can be calibrated")
        calibrator = Calibrator(float(finite(own["scale"])), finite(own["offsets"], outcome.width))
    if outcome.kind == "outlier_score":
        threshold, form = float(finite(stored["threshold"])), predictors[0].form
        is_sound = isinstance(form, LocalOutliers) or not (
            predictors[0].design or isinstance(form, RuleList)
        )
        require(is_sound and outcome.width == 1 and not outcome.classes, "the form is wrong")
    elif stored["threshold"] is not None:
        require([len(own) for own in outcome.classes] == [2], "a threshold needs two classes")
        threshold = _share(stored["threshold"])
    if stored["costs"] is not None:
        costs = checked(stored["costs"], "f", outcome.width, outcome.width).astype(np.float64)
        require(len(outcome.classes) == 1 and np.isfinite(costs).all(), "the costs are wrong")
    return Pipeline(schema, outcome, predictors, combiner, calibrator, threshold, costs)


def _unpack_outcome(stored: Document) -> Outcome:
    classes = tuple(map(_unpack_classes, stored["classes"]))
    n_outputs = whole(stored["n_outputs"], 1, MAX_COLUMNS)
    require(len(classes) in (0, n_outputs) and all(map(len, classes)), "classes are missing")
    require(isinstance(stored["name"], str | None), "a name is not text")
    require(stored["kind"] in KINDS, "the kind of answer is unknown")
    return Outcome(n_outputs, classes, stored["name"], stored["kind"])


def _unpack_classes(stored: Any) -> NDArray[Any]:
    if not isinstance(stored, list):
        return checked(stored, "biufMmUS", None)
    kinds = set(map(type, stored))
    require(kinds <= {str} or kinds <= {bool, int, float}, "a class is not a label")
    return np.array(stored, dtype=object)


def _unpack_predictor(stored: Document, schema: Schema, outcome: Outcome) -> Predictor:
    design = None if stored["design"] is None else unpack_design(stored["design"], schema)
    transforms = tuple(_unpack_level_scores(own, schema, outcome) for own in stored["transforms"])
    n_added = sum(len(transform.by_class) for transform in transforms)
    form: Ensemble | RuleList | ArrayForm
    if stored["form"] == "rules":
        require(not (design or transforms), "rules have a transform")
        form = unpack_rules(stored, schema)
    elif stored["form"] in ARRAY_FORMS:
        require(design and not transforms, "a form has no design")
        form = unpack_array_form(stored, design.width if design else 0)
    else:
        require(
            len(transforms) == bool(schema.categories and not design),
            "the categories have no scores",
        )
        form = _unpack_trees(stored, design.width if design else schema.n_columns + n_added)
    link = getattr(getattr(form, "head", form), "link", None)
    if link is None:
        fits = getattr(form, "n_outputs", 1) == outcome.n_outputs and not n_added
    else:
        fits = len(outcome.classes) == (link in CLASS_LINKS)
    require(fits and form.width == outcome.width, "the answers do not fit the target")
    smoothing = _share(stored["smoothing"])
    require(len(outcome.classes) == 1 or not smoothing, "only one set of classes can be smoothed")
    return Predictor(transforms, form, design, smoothing)


def _unpack_trees(stored: Document, n_columns: int) -> Ensemble:
    form = unpack_ensemble(stored, n_columns)
    if stored["form"] == "multiway_trees":
        return MultiwayTrees(form.trees, form.criterion, form.n_outputs)
    return (
        form
        if stored["form"] == "trees"
        else _unpack_boosted(_of_form(stored, "boosted_trees"), form)
    )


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
