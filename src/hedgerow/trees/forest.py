"""Random forests and extra trees, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from hedgerow.engine.arrays import Floats, Ints, Longs
from hedgerow.engine.nodes import join_trees
from hedgerow.engine.problem import LADDER, RANDOM
from hedgerow.engine.resampling import new_bootstrap
from hedgerow.errors import HedgerowError
from hedgerow.models.node_table import Descent
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.threads import thread_count
from hedgerow.trees.bagging import Bag, draws_per_tree, out_of_bag_answers
from hedgerow.trees.base import (
    Classifies,
    Constraints,
    at_least,
)
from hedgerow.trees.cart import CLASSIFIER_CRITERIA, REGRESSOR_CRITERIA, CartEstimator
from hedgerow.trees.growing import TreeSettings, grow
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import Fold
from hedgerow.trees.tree_view import paths_to

if TYPE_CHECKING:
    from hedgerow.trees.decision_tree import DecisionTree

OOB_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class _Members(list[Any]):
    """The forest predicts from its own arrays, so it could not notice a change to this list."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("estimators_ cannot be changed in place. Assign a new list to it.")

    append = extend = insert = pop = remove = clear = __setitem__ = __delitem__ = _refuse

    def __iadd__(self, others: Any) -> Any:  # type: ignore[misc]
        return [*self, *others]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


@dataclass(kw_only=True, repr=False, eq=False)
class Forest(CartEstimator):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: Any = False
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **CartEstimator._parameter_constraints,
        "n_estimators": [at_least(1)],
        "bootstrap": ["boolean"],
        "max_samples": [at_least(1), Interval(RealNotInt, 0.0, None, closed="neither"), None],
        "oob_score": ["boolean", callable],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }
    _views: ClassVar[tuple[str, ...]] = (
        *CartEstimator._views,
        "_members",
    )
    _search: ClassVar[int] = LADDER

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on an array, a sparse matrix, or a pandas or polars frame.

        With `bootstrap`, weights are each row's chance of being drawn, as in scikit-learn.
        """
        self._check_settings()
        earlier = self.pipeline if self.warm_start and self.__sklearn_is_fitted__() else None
        data = self._training_data(X, y, sample_weight, earlier)
        n_earlier = earlier.predictors[0].ensemble.trees.n_trees if earlier else 0
        if self.n_estimators < n_earlier:
            raise HedgerowError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={n_earlier} when warm_start==True"
            )
        level_scores = earlier.predictors[0].level_scores if earlier else None
        fold = data.fold(self._search, self.bootstrap, thread_count(self.n_jobs), level_scores)
        if self.n_estimators == n_earlier:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=2)
        else:
            self._add_trees(data, fold, earlier, n_earlier)
        self._forget(*OOB_ATTRIBUTES)
        if self.oob_score:
            self._score_out_of_bag(data, fold)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the greatest mean share over the trees, or the mean of their numbers."""
        return self._predict(X)

    def apply(self, X: Any) -> Longs:
        """For each row and tree, the number of its leaf in that tree's `tree_`."""
        return np.column_stack([numbers[leaves] for _, numbers, leaves in self._descend(X)])

    def decision_path(self, X: Any) -> tuple[Any, Longs]:
        """A sparse matrix of the nodes that each row passes through, and where each tree starts."""
        paths = scipy.sparse.hstack([paths_to(*walk) for walk in self._descend(X)], "csr")
        return paths, self.pipeline.predictors[0].ensemble.trees.starts.copy()

    @property
    def estimator_(self) -> DecisionTree:
        """An unfitted tree with this forest's settings."""
        from hedgerow.trees import decision_tree  # this imports much more of scikit-learn

        task = "Classifier" if is_classifier(self) else "Regressor"
        member_type = getattr(decision_tree, f"DecisionTree{task}")
        shared = {own.name: getattr(self, own.name) for own in dataclasses.fields(TreeSettings)}
        return member_type(**shared, splitter="random" if self._search == RANDOM else "best")

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees, which share the forest's arrays. Assign a list to keep or merge some."""
        if "_members" not in vars(self):
            pipeline, members = self.pipeline, []
            predictor = pipeline.predictors[0]
            for index, bag in enumerate(self._bags):
                own = replace(predictor, form=predictor.ensemble.one(index))
                own_pipeline = replace(pipeline, predictors=(own,))
                members.append(self.estimator_._adopt_as_member(own_pipeline, bag))
            self._members = _Members(members)
        return self._members

    @estimators_.setter
    def estimators_(self, members: Sequence[DecisionTree]) -> None:
        if not members or not all(self._could_hold(member) for member in members):
            raise HedgerowError(
                "estimators_ takes one or more trees from hedgerow forests with the same columns, "
                "classes, criterion and order of category levels."
            )
        joined = _joined([member.pipeline.predictors[0] for member in members])
        self._bags: list[Bag] = [member._bag for member in members]
        self._adopt(replace(self.pipeline, predictors=(joined,)))

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows drawn for each tree, with repeats, in row order."""
        return [bag.rows() for bag in self._bags]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: int) -> DecisionTree:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[DecisionTree]:
        return iter(self.estimators_)

    def _check_settings(self) -> None:
        self._validate_params()
        if not self.bootstrap and self.max_samples is not None:
            raise HedgerowError(
                "`max_sample` cannot be set if `bootstrap=False`. Set one or the other."
            )
        if not self.bootstrap and self.oob_score:
            raise HedgerowError("Out of bag estimation only available if bootstrap=True")

    @property
    def _balances_each_tree(self) -> bool:
        return self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"

    def _weigh_classes(self, data: TrainingData) -> TrainingData:
        return data if self._balances_each_tree else super()._weigh_classes(data)

    def _add_trees(
        self, data: TrainingData, fold: Fold, earlier: Pipeline | None, n_earlier: int
    ) -> None:
        n_threads, n_rows = thread_count(self.n_jobs), data.matrix.shape[0]
        n_draws = draws_per_tree(self.max_samples, n_rows, data.weights) if self.bootstrap else 0
        balanced_classes = fold.labels.values if self._balances_each_tree else None
        bootstrap = new_bootstrap(n_draws, fold.weights, balanced_classes)
        seeds = self._seeds(self.n_estimators)[n_earlier:]

        def report(n_grown: int) -> None:
            if self.verbose:
                print(f"Grown {n_earlier + n_grown} of {self.n_estimators} trees", file=sys.stderr)

        predictor = grow(
            self, self._search, data.schema, fold, bootstrap, seeds, n_threads, n_rows, report
        )
        chances = data.weights.copy() if n_draws and data.weights is not None else None
        bags = [Bag(seed, n_rows, n_draws, chances) for seed in seeds.tolist()]
        if earlier:
            predictor, bags = _joined([earlier.predictors[0], predictor]), self._bags + bags
        self._bags = bags
        self._adopt(Pipeline(data.schema, data.labels.outcome, (predictor,)))

    def _score_out_of_bag(self, data: TrainingData, fold: Fold) -> None:
        from sklearn.metrics import accuracy_score, r2_score

        outcome, truth = data.labels.outcome, data.labels.values.T
        if (
            len({len(classes) for classes in outcome.classes}) > 1
            or outcome.width > 2 * outcome.n_outputs > 2
        ):
            raise HedgerowError("With several outputs, OOB estimates need two classes in each.")
        predictor = self.pipeline.predictors[0]
        matrix = predictor.transform(data.matrix)
        for index, scores in fold.row_scores.items():  # a level's own score has seen these targets
            matrix[data.weighty_rows(), index] = scores
        answers, is_scored = out_of_bag_answers(
            predictor.ensemble, self._bags, matrix, thread_count(self.n_jobs)
        )
        if not is_scored.all():
            message = "Some inputs do not have OOB scores, and oob_score_ omits them. Add trees."
            warnings.warn(message, stacklevel=3)
        is_single = outcome.n_outputs == 1
        if outcome.classes:
            shares = answers if is_single else np.stack(outcome.by_output(answers), axis=-1)
            self.oob_decision_function_, predicted = shares, shares.argmax(axis=1)
        else:
            self.oob_prediction_ = predicted = self.pipeline.decide(answers)
        usual = accuracy_score if outcome.classes else r2_score
        score = self.oob_score if callable(self.oob_score) else usual
        truth = truth[:, 0] if is_single else truth
        self.oob_score_ = (
            score(truth[is_scored], predicted[is_scored]) if is_scored.any() else np.nan
        )

    def _descend(self, X: Any) -> Iterator[tuple[Descent, Longs, Longs]]:
        """For each tree: its shape, its nodes' numbers in `tree_`, and each row's leaf."""
        predictor = self.pipeline.predictors[0]
        leaves = predictor.ensemble.leaves(self._transformed(X), self.n_jobs)
        for index, own in enumerate(leaves.T):
            descent = Descent(predictor.ensemble.trees.one(index).nodes["jump"].astype(np.int64))
            yield descent, descent.numbers(self._numbers_in_preorder), own

    def _could_hold(self, member: Any) -> bool:
        if not hasattr(member, "_named_outcome"):
            return False
        own, other = self.pipeline, member.pipeline
        pairs = zip(
            own.predictors[0].level_scores.values(),
            other.predictors[0].level_scores.values(),
            strict=False,
        )
        return (
            own.schema == other.schema
            and own.outcome.matches(member._named_outcome)
            and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)
        )


def _joined(predictors: Sequence[Predictor]) -> Predictor:
    forms = [predictor.ensemble for predictor in predictors]
    if len({(form.criterion, form.trees.summarises_splits) for form in forms}) > 1:
        raise HedgerowError(
            "A forest's trees must share one criterion and its constraints. Fit it afresh."
        )
    trees = join_trees([form.trees for form in forms])
    return replace(predictors[0], form=replace(forms[0], trees=trees))


@dataclass(kw_only=True, repr=False, eq=False)
class ForestClassifier(Classifies, Forest):
    max_features: int | float | str | None = "sqrt"
    class_weight: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **Forest._parameter_constraints,
        "criterion": CLASSIFIER_CRITERIA,
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """The trees' mean class shares. Several outputs give a list of arrays."""
        return self._predict_proba(X)


@dataclass(kw_only=True, repr=False, eq=False)
class ForestRegressor(RegressorMixin, Forest):
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0

    _parameter_constraints: ClassVar[Constraints] = {
        **Forest._parameter_constraints,
        "criterion": REGRESSOR_CRITERIA,
    }


class RandomForestClassifier(ForestClassifier):
    """A random forest for classes, with the parameters of scikit-learn's.

    It also takes frames with text, dates and gaps, and uses every CPU unless `n_jobs` is set.
    """


class RandomForestRegressor(ForestRegressor):
    """A random forest for numbers, with the parameters of scikit-learn's.

    It also takes frames with text, dates and gaps, and uses every CPU unless `n_jobs` is set.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesClassifier(ForestClassifier):
    """Like `RandomForestClassifier`, with one random cut for each column and no bootstrap."""

    bootstrap: bool = False
    _search = RANDOM


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesRegressor(ForestRegressor):
    """Like `RandomForestRegressor`, with one random cut for each column and no bootstrap."""

    bootstrap: bool = False
    _search = RANDOM
