"""Gradient boosting, with scikit-learn's interface."""

import dataclasses
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils._param_validation import Interval, StrOptions

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.bins import MAX_BINS
from hedgerow.engine.boosting.state import MAX_LEAVES
from hedgerow.errors import HedgerowError
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.links import LINKS
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.threads import thread_count
from hedgerow.trees.base import (
    Classifies,
    Constraints,
    TreeEstimator,
    at_least,
)
from hedgerow.trees.boosting_defaults import AUTO, BoostingSettings, Recipe
from hedgerow.trees.boosting_run import Task
from hedgerow.trees.boosting_search import boost
from hedgerow.trees.growing import monotone_directions
from hedgerow.trees.inputs import checked_labels, checked_weights
from hedgerow.trees.losses import REGRESSION_LOSSES, Loss, choose_loss
from hedgerow.trees.training_data import TrainingData

_OR_AUTO = StrOptions({AUTO})


@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoosting(TreeEstimator, BoostingSettings):
    monotonic_cst: Any = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **TreeEstimator._parameter_constraints,
        "n_estimators": [at_least(1), _OR_AUTO],
        "learning_rate": [Interval(Real, 0.0, None, closed="neither"), _OR_AUTO],
        "max_leaf_nodes": [Interval(Integral, 2, MAX_LEAVES, closed="both"), None, _OR_AUTO],
        "min_samples_leaf": [at_least(1), _OR_AUTO],
        "l2_regularization": [Interval(Real, 0.0, None, closed="left"), _OR_AUTO],
        "subsample": [Interval(Real, 0.0, 1.0, closed="right"), _OR_AUTO],
        "max_features": [*TreeEstimator._parameter_constraints["max_features"], _OR_AUTO],
        "max_bins": [Interval(Integral, 2, MAX_BINS, closed="both")],
        "max_depth": [at_least(1), None, _OR_AUTO],
        "random_cuts": ["boolean", _OR_AUTO],
        "early_stopping": ["boolean", _OR_AUTO],
        "validation_fraction": [Interval(Real, 0.0, 1.0, closed="neither"), _OR_AUTO],
        "n_iter_no_change": [at_least(1), _OR_AUTO],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Boost on an array, a sparse matrix, or a pandas or polars frame.

        `eval_set` is `(X, y)` or `(X, y, sample_weight)`. It is never fitted: its loss goes in
        `history_`, and decides early stopping.
        """
        self._validate_params()
        earlier = self.pipeline if self.warm_start and self.__sklearn_is_fitted__() else None
        data = self._training_data(X, y, sample_weight, earlier).weighty()
        outcome = data.labels.outcome
        if outcome.n_outputs > 1:
            raise HedgerowError(
                f"y should be a 1d array, but has {outcome.n_outputs} columns. Boosting fits one "
                "target: use scikit-learn's MultiOutputClassifier or MultiOutputRegressor."
            )
        loss = self._loss(data).fitted_to(data.targets, data.weights)
        watched = None if eval_set is None else self._watched_data(eval_set, data, loss)
        directions = monotone_directions(self.monotonic_cst, data.schema, outcome)
        aim = [
            loss.formula,
            list(loss.shapes),
            *(np.flatnonzero(directions == way).tolist() for way in (1, -1)),
        ]
        if earlier and not self._can_continue(aim):
            return self
        task = Task(
            loss,
            directions,
            int(self._seeds(1)[0]),
            earlier.predictors[0] if earlier else None,
            self._report,
        )
        kept = self._recipe if earlier else None
        boosted = boost(self, task, data, watched, thread_count(self.n_jobs), kept)
        self.history_: dict[str, Floats] = {
            name: np.concatenate([self._earlier_history(name), own]) if earlier else own
            for name, own in boosted.history.items()
        }
        self._recipe: Recipe = boosted.recipe
        self._aim: list[Any] = aim
        return self._adopt(Pipeline(data.schema, boosted.outcome, (boosted.predictor,)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class or the number. Several quantiles give a column each."""
        return self._predict(X)

    def predict_raw(self, X: Any) -> Floats:
        """The sum of the trees, before the loss's link. `shap_values` add up to this."""
        return _flat_if_single(self._form.scores(self._transformed(X), self.n_jobs))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after each round."""
        return map(self.pipeline.decide, self._staged_answers(X))

    def apply(self, X: Any) -> Longs:
        """For each row and tree, the number of the node that it ends in."""
        return self._form.leaves(self._transformed(X), self.n_jobs)

    @property
    def n_estimators_(self) -> int:
        """The rounds kept. Each has a tree for each quantile, or class if there are over two."""
        return self._form.n_rounds

    @property
    def params_(self) -> dict[str, Any]:
        """The settings that the fit used, with each "auto" as it was chosen."""
        recipe = dataclasses.asdict(self._recipe) if self.pipeline else {}
        chosen = {name: recipe[name] for name in self.get_params() if name in recipe}
        return {"n_estimators": self.n_estimators_, **chosen}

    @property
    def _form(self) -> BoostedTrees:
        return cast(BoostedTrees, self.pipeline.predictors[0].form)

    def _loss(self, data: TrainingData) -> Loss:
        raise NotImplementedError

    def _target_of(self, pipeline: Pipeline) -> Outcome:
        return dataclasses.replace(pipeline.outcome, n_outputs=1)  # however many quantiles it has

    def _staged_answers(self, X: Any) -> Iterator[Floats]:
        stages = self._form.staged_scores(self._transformed(X), self.n_jobs)
        return map(LINKS[self._form.link], stages)

    def _watched_data(self, eval_set: Any, data: TrainingData, loss: Loss) -> TrainingData:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            (eval_set,) = eval_set
        is_whole = isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3)
        if not is_whole or isinstance(eval_set[0], tuple):
            raise HedgerowError("eval_set must be one set: (X, y) or (X, y, sample_weight).")
        X, y, weights = (*eval_set, None)[:3]
        try:
            matrix = self._encode(X, data.schema)
            labels = checked_labels(y, matrix.shape[0], is_classifier(self), type(self).__name__)
            labels = labels.recoded(data.labels.outcome, "Leave those rows out.")
            loss.check(labels.values[0])
            weights = checked_weights(weights, matrix)
            return self._weigh_classes(TrainingData(data.schema, matrix, labels, weights)).weighty()
        except ValueError as error:
            raise HedgerowError(f"In eval_set: {error}") from error

    def _can_continue(self, aim: list[Any]) -> bool:
        form, wanted = self._form, self.n_estimators
        if aim != self._aim:
            raise HedgerowError(
                "A warm start cannot change the loss or monotonic_cst. Turn off warm_start."
            )
        if not isinstance(wanted, str) and wanted < form.n_rounds:
            raise HedgerowError(
                f"n_estimators={wanted} must be larger or equal to n_estimators_={form.n_rounds} "
                "when warm_start==True"
            )
        if isinstance(wanted, str) or wanted == form.n_rounds:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=3)
            return False
        return True

    def _earlier_history(self, name: str) -> Floats:
        """Up to where a warm start begins. What the earlier fit did not measure is NaN."""
        return self.history_.get(name, np.full(self.n_estimators_, np.nan))[: self.n_estimators_]

    def _report(self, progress: str) -> None:
        if self.verbose:
            print(progress, file=sys.stderr)


def _flat_if_single(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoostingClassifier(Classifies, GradientBoosting):
    """Boosted trees for classes. Settings left at "auto" are chosen for the table.

    It takes frames with text, dates and gaps, and uses every CPU unless `n_jobs` is set.
    """

    loss: str = "log_loss"
    class_weight: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **GradientBoosting._parameter_constraints,
        "loss": [StrOptions({"log_loss"})],
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._answers(X)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or a score for each of more."""
        return self.predict_raw(X)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """What `predict_proba` would give after each round."""
        return self._staged_answers(X)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """What `decision_function` would give after each round."""
        return map(_flat_if_single, self._form.staged_scores(self._transformed(X), self.n_jobs))

    def _loss(self, data: TrainingData) -> Loss:
        return choose_loss(self.loss, data.labels.outcome)


@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoostingRegressor(RegressorMixin, GradientBoosting):
    """Boosted trees for numbers. Settings left at "auto" are chosen for the table.

    It takes frames with text, dates and gaps, and uses every CPU unless `n_jobs` is set.
    """

    loss: str = "squared_error"
    quantile: Any = 0.5
    tweedie_power: float = 1.5

    _parameter_constraints: ClassVar[Constraints] = {
        **GradientBoosting._parameter_constraints,
        "loss": [StrOptions(set(REGRESSION_LOSSES))],
        "quantile": [Interval(Real, 0.0, 1.0, closed="neither"), "array-like"],
        "tweedie_power": [Interval(Real, 1.0, 2.0, closed="both")],
    }

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². For several quantiles, the mean share of the pinball loss that the model removes."""
        if self.pipeline.outcome.n_outputs == 1:
            return float(super().score(X, y, sample_weight))
        from sklearn.metrics import d2_pinball_score

        pairs = zip(self._aim[1], self.predict(X).T, strict=True)
        shares = [
            d2_pinball_score(y, own, sample_weight=sample_weight, alpha=level)
            for level, own in pairs
        ]
        return float(np.mean(shares))

    def _loss(self, data: TrainingData) -> Loss:
        return choose_loss(self.loss, data.labels.outcome, self.quantile, self.tweedie_power)
