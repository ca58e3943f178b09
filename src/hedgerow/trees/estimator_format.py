"""An estimator in a model file: its pipeline, and the little that scikit-learn adds to that."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.engine.ranks import MAX_ROWS
from hedgerow.errors import HedgerowError
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.distance_forms import Centres
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.rule_list import RuleList
from hedgerow.trees.bagging import MAX_DRAWS, Bag
from hedgerow.trees.base import Classifies, Estimator
from hedgerow.trees.boosting import (
    GradientBoosting,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from hedgerow.trees.boosting_defaults import Recipe
from hedgerow.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from hedgerow.trees.forest import (
    OOB_ATTRIBUTES,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    Forest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from hedgerow.trees.fuzzy_c_means import FuzzyCMeans
from hedgerow.trees.multiway import (
    C45Classifier,
    C50Classifier,
    ID3Classifier,
    MultiwayTree,
    RuleSetClassifier,
)
from hedgerow.trees.single_tree import SingleTree

_ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.__name__: estimator
    for estimator in (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        ID3Classifier,
        C50Classifier,  # before the class that it extends
        C45Classifier,
        RuleSetClassifier,
        FuzzyCMeans,
    )
}
_FORMS = (
    (GradientBoosting, BoostedTrees),
    (MultiwayTree, MultiwayTrees),
    (RuleSetClassifier, RuleList),
    (FuzzyCMeans, Centres),
    (Estimator, Ensemble),
)
_TREE_ATTRIBUTES = ("ccp_alpha_", "pruning_curve_", "expected_cost_", "winnowed_")


def pack_estimator(estimator: Any) -> Document:
    name = next((name for name, own in _ESTIMATORS.items() if isinstance(estimator, own)), None)
    if name is None:
        raise HedgerowError(
            f"Only hedgerow's own estimators and models can be saved, "
            f"not a {type(estimator).__name__}."
        )
    estimator._validate_params()  # or the file would be refused on loading
    names = _ESTIMATORS[name]().get_params()
    stored: Document = {
        "class": name,
        "parameters": {own: _pack_value(getattr(estimator, own)) for own in names},
    }
    if isinstance(estimator, Forest):
        bags = getattr(estimator, "_bags", [])
        chances = {id(bag.chances): bag.chances for bag in bags}
        stored["chances"] = list(chances.values())
        stored["bags"] = [[*bag[:3], list(chances).index(id(bag.chances))] for bag in bags]
        stored["out_of_bag"] = {
            own: vars(estimator)[own] for own in OOB_ATTRIBUTES if own in vars(estimator)
        }
    if isinstance(estimator, GradientBoosting) and estimator.__sklearn_is_fitted__():
        stored["recipe"] = dataclasses.asdict(estimator._recipe)
        stored["history"], stored["aim"] = estimator.history_, estimator._aim
    if isinstance(estimator, SingleTree):
        stored["found"] = {
            own: vars(estimator)[own] for own in _TREE_ATTRIBUTES if own in vars(estimator)
        }
        stored["prices"] = vars(estimator).get("_prices")
    if isinstance(estimator, FuzzyCMeans) and estimator.__sklearn_is_fitted__():
        stored["found"] = [estimator.objective_, estimator.n_iter_]
    return stored


def unpack_estimator(stored: Document, pipeline: Pipeline) -> Estimator:
    parameters = {name: _unpack_value(value) for name, value in stored["parameters"].items()}
    estimator = _ESTIMATORS[stored["class"]](**parameters)
    estimator._validate_params()
    has_classes = isinstance(estimator, Classifies | FuzzyCMeans)
    require(has_classes == bool(pipeline.outcome.classes), "the task is wrong")
    (predictor,) = pipeline.predictors
    form = next(form for kind, form in _FORMS if isinstance(estimator, kind))
    require(type(predictor.form) is form, "the form is wrong")
    if isinstance(estimator, GradientBoosting):
        estimator._recipe, estimator._aim = Recipe(**stored["recipe"]), stored["aim"]
        type(estimator)(**stored["recipe"])._validate_params()  # a warm start would trust it
        estimator.history_ = {
            name: checked(own, "f", None) for name, own in stored["history"].items()
        }
    if isinstance(estimator, Forest):
        estimator._bags = [_unpack_bag(bag, stored["chances"]) for bag in stored["bags"]]
        require(
            predictor.ensemble.trees.n_trees == len(estimator._bags), "the number of trees is wrong"
        )
        for name in stored["out_of_bag"].keys() & OOB_ATTRIBUTES:
            setattr(estimator, name, stored["out_of_bag"][name])
    if isinstance(estimator, SingleTree):
        is_one = predictor.ensemble.trees.n_trees == 1
        require(is_one or isinstance(estimator, C50Classifier), "the number of trees is wrong")
        for name in stored["found"].keys() & _TREE_ATTRIBUTES:
            setattr(estimator, name, stored["found"][name])
    if isinstance(estimator, MultiwayTree):
        estimator._prices = checked(stored["prices"], "f", pipeline.schema.n_columns)
    if isinstance(estimator, FuzzyCMeans):
        estimator.objective_, estimator.n_iter_ = float(stored["found"][0]), int(stored["found"][1])
    return estimator._adopt(pipeline)


def _unpack_bag(stored: list[Any], all_chances: list[Any]) -> Bag:
    seed, n_rows, n_draws, which = stored
    n_rows, chances = whole(n_rows, 1, MAX_ROWS), all_chances[which]
    if chances is not None:
        chances = checked(chances, "f", n_rows).astype(np.float64, copy=False)
        require(chances.min() >= 0 and 0 < chances.sum() < np.inf, "the weights are wrong")
    return Bag(whole(seed, 0, 2**63), n_rows, whole(n_draws, 0, MAX_DRAWS), chances)


def _pack_value(value: Any) -> Any:
    """Code cannot be stored: a random generator becomes None, and a scoring function True."""
    if hasattr(value, "loc"):  # pandas' labels say which cost is which
        value = (value.stack() if value.ndim == 2 else value).to_dict()
    if isinstance(value, Mapping):
        return {"pairs": list(value.items())}  # JSON would make text of the keys
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, list | tuple):
        return [_pack_value(item) for item in value]
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    return True if callable(value) else value


def _unpack_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack_value(item) for item in value]
    if isinstance(value, dict):
        return {tuple(key) if isinstance(key, list) else key: own for key, own in value["pairs"]}
    return value
