"""ID3, C4.5, C5.0 and rule sets, with scikit-learn's interface."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils._param_validation import Interval, StrOptions

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.models.rule_list import RuleList, first_rules
from hedgerow.report.rule_set import Rule, RuleSet
from hedgerow.trees.base import Classifies, Constraints, Estimator, at_least
from hedgerow.trees.costs import bills, column_costs, error_costs
from hedgerow.trees.multiway_fit import ID3, MultiwayLearner, MultiwaySettings
from hedgerow.trees.pruning import prune_by_cost
from hedgerow.trees.rule_learning import learn_rules, measured
from hedgerow.trees.single_tree import CCP_ALPHA, SingleTree
from hedgerow.trees.training_data import TrainingData

Grower = Callable[[TrainingData], Predictor]

_AMOUNT = Interval(Real, 0.0, None, closed="left")


@dataclass(kw_only=True, repr=False, eq=False)
class ReadableClassifier(Classifies, Estimator):
    max_depth: int | None = None
    random_state: Any = 0  # what people will read should not change from one fit to the next

    _parameter_constraints: ClassVar[Constraints] = {
        **Estimator._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "min_cases": [Interval(Real, 0.0, None, closed="neither")],
        "confidence": [Interval(Real, 0.0, 0.5, closed="right"), None],
        "costs": ["array-like", dict, None],
    }

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class or, with `costs`, the one of least expected cost."""
        return self._predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._answers(X)

    def _checked_data(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        self._validate_params()
        data = self._training_data(X, y, sample_weight, None).weighty()
        if data.labels.outcome.n_outputs > 1:
            raise HedgerowError(
                f"y should be a 1d array, but has {data.labels.outcome.n_outputs} columns. "
                "Use scikit-learn's MultiOutputClassifier."
            )
        return data


@dataclass(kw_only=True, repr=False, eq=False)
class MultiwayTree(ReadableClassifier, SingleTree):
    ccp_alpha: float | str = 0.0
    feature_costs: Any = None
    cost_exponent: float = 1.0

    _parameter_constraints: ClassVar[Constraints] = {
        **ReadableClassifier._parameter_constraints,
        "ccp_alpha": CCP_ALPHA,
        "feature_costs": ["array-like", dict, None],
        "cost_exponent": [_AMOUNT],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on an array, a sparse matrix, or a pandas or polars frame."""
        data = self._checked_data(X, y, sample_weight)
        prices = column_costs(self.feature_costs, data.schema)
        # As in Núñez's EG2 (1991). The floor keeps their ratios finite.
        discounts = np.maximum((1 + prices) ** -float(self.cost_exponent), 1e-100)
        settings = replace(self._settings(data), max_depth=self.max_depth, discounts=discounts)
        grow_on, alpha = self._grower(settings, data), self.ccp_alpha
        predictor = grow_on(data)
        if alpha and not isinstance(alpha, str):
            predictor = prune_by_cost(predictor, alpha)
        pipeline = Pipeline(data.schema, data.labels.outcome, (predictor,), costs=settings.costs)
        self._prices = prices
        return self._adopt_grown(pipeline, data, grow_on, alpha)._bill(data)

    def apply(self, X: Any) -> Longs:
        """Each row's leaf, or the one that gets most of it. Several trials give a matrix."""
        matrix, trees = self._transformed(X), self._trees()
        found = np.empty((len(trees), matrix.shape[0]), np.int64)
        for own, tree in zip(found, trees, strict=True):
            for rows, leaves, shares in tree.spread(matrix):
                order = np.lexsort((-shares, rows))
                firsts = order[np.flatnonzero(np.diff(rows, prepend=-1))]
                own[rows[firsts]] = leaves[firsts]
        return found[0] if len(trees) == 1 else found.T

    def prediction_costs(self, X: Any) -> Floats:
        """For each row, the `feature_costs` of the columns that its prediction asks for."""
        return bills(self._trees(), self._transformed(X), self._prices)

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Become the smallest of the subtrees that are most accurate on these held-out rows.

        `expected_cost_` is then measured on them.
        """
        return super().prune(X, y, sample_weight)._bill(self._labelled(X, y, sample_weight))

    def _settings(self, data: TrainingData) -> MultiwaySettings:
        raise NotImplementedError

    def _grower(self, settings: MultiwaySettings, data: TrainingData) -> Grower:
        return lambda rows: MultiwayLearner(settings, rows).fit()

    def _bill(self, data: TrainingData) -> Self:
        self.expected_cost_ = 0.0
        if self._prices.any():
            amounts = bills(
                self._trees(), self.pipeline.predictors[0].transform(data.matrix), self._prices
            )
            self.expected_cost_ = float(np.average(amounts, weights=data.weights))
        return self


@dataclass(kw_only=True, repr=False, eq=False)
class ID3Classifier(MultiwayTree):
    """Quinlan's ID3: a branch for each level, chosen by information gain, and no pruning.

    A numeric column is cut in two, midway between the neighbouring values that gain most, and may
    be cut again further down. A row with a gap is shared among the branches, as in C4.5.
    """

    criterion: str = "entropy"

    _parameter_constraints: ClassVar[Constraints] = {
        **MultiwayTree._parameter_constraints,
        "criterion": [StrOptions({"entropy", "information_gain", "gain_ratio", "gini"})],
    }

    def _settings(self, data: TrainingData) -> MultiwaySettings:
        return replace(ID3, criterion=self.criterion)


@dataclass(kw_only=True, repr=False, eq=False)
class C45Classifier(MultiwayTree):
    """Quinlan's C4.5, release 8, with the defaults of Weka's J48.

    A lower `confidence` prunes more, and None not at all. Two branches of a split must each hold
    `min_cases`.
    """

    confidence: float | None = 0.25
    min_cases: float = 2
    subtree_raising: bool = True
    class_weight: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **MultiwayTree._parameter_constraints,
        "subtree_raising": ["boolean"],
    }

    def _settings(self, data: TrainingData) -> MultiwaySettings:
        return MultiwaySettings(
            min_cases=self.min_cases, confidence=self.confidence, raises=self.subtree_raising
        )


@dataclass(kw_only=True, repr=False, eq=False)
class C50Classifier(C45Classifier):
    """C4.5 with the additions of C5.0: grouped levels, boosting, winnowing and costs of errors.

    `costs` has a row for each true class and a column for each predicted one, or is a dict such as
    `{("bad", "good"): 5}`.
    """

    trials: int = 1
    group_levels: bool = True
    winnow: bool = False
    costs: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **C45Classifier._parameter_constraints,
        "trials": [at_least(1)],
        "group_levels": ["boolean"],
        "winnow": ["boolean"],
    }

    @property
    def estimators_(self) -> list["C50Classifier"]:
        """Each trial's tree, as a model of its own."""
        pipeline, members = self.pipeline, []
        (predictor,) = pipeline.predictors
        for index in range(predictor.ensemble.trees.n_trees):
            own = replace(predictor, form=predictor.ensemble.one(index))
            members.append(
                clone(self).set_params(trials=1)._adopt(replace(pipeline, predictors=(own,)))
            )
            members[-1]._prices = self._prices
        return members

    def _settings(self, data: TrainingData) -> MultiwaySettings:
        if self.trials > 1 and self.ccp_alpha == "cv":
            raise HedgerowError('ccp_alpha="cv" chooses the size of one tree. Use trials=1.')
        costs = error_costs(self.costs, data.labels.outcome)
        return replace(super()._settings(data), groups_levels=self.group_levels, costs=costs)

    def _grower(self, settings: MultiwaySettings, data: TrainingData) -> Grower:
        seed = int(self._seeds(1)[0])

        def grow_on(rows: TrainingData) -> Predictor:
            learner = MultiwayLearner(settings, rows)
            left_out = np.flatnonzero(learner.winnow(seed)).tolist() if self.winnow else []
            if rows is data:
                self.winnowed_ = [data.schema.column(index).name for index in left_out]
            return learner.fit(self.trials)

        return grow_on


@dataclass(kw_only=True, repr=False, eq=False)
class RuleSetClassifier(ReadableClassifier):
    """An ordered list of pruned rules, and a default class.

    A higher `condition_price`, in training errors, gives fewer and shorter rules.
    """

    confidence: float | None = 0.25
    min_cases: float = 2
    condition_price: float | str = "auto"
    denoise: bool = True
    class_weight: Any = None
    costs: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **ReadableClassifier._parameter_constraints,
        "condition_price": [_AMOUNT, StrOptions({"auto"})],
        "denoise": ["boolean"],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules from an array, a sparse matrix, or a pandas or polars frame."""
        plain = self._checked_data(X, y, sample_weight)
        data = super()._weigh_classes(plain).weighty()
        settings = MultiwaySettings(
            min_cases=self.min_cases,
            max_depth=self.max_depth,
            confidence=self.confidence,
            groups_levels=True,
            costs=error_costs(self.costs, data.labels.outcome),
        )
        price = None if isinstance(self.condition_price, str) else self.condition_price
        rules = learn_rules(data, settings, price, self.denoise, int(self._seeds(1)[0]))
        if self.class_weight is not None:  # the figures that people read count real rows
            rules = measured(rules.conditions, plain, rules.values)
        predictors = (Predictor((), rules),)
        return self._adopt(
            Pipeline(data.schema, data.labels.outcome, predictors, costs=settings.costs)
        )

    @property
    def rules_(self) -> list[Rule]:
        """The rules in order, without the default."""
        return list(self.to_rules())

    @property
    def default_class_(self) -> Any:
        """The class of a row that no rule covers."""
        return self.to_rules().default.prediction

    def to_rules(self, feature_names: Any = None) -> RuleSet:
        """The rules and the default. `feature_names` names the columns of a plain array."""
        return RuleSet(self.pipeline, feature_names)

    def to_text(self, feature_names: Any = None) -> str:
        """The rules, which give this model's predictions if they are applied by hand."""
        return str(self.to_rules(feature_names))

    def apply(self, X: Any) -> Longs:
        """The place in `rules_` of the rule that decides each row. The default follows the last."""
        form = self.pipeline.predictors[0].form
        assert isinstance(form, RuleList)
        return first_rules(form.conditions, self._encode(X))

    def _weigh_classes(self, data: TrainingData) -> TrainingData:
        return data  # `fit` needs the rows both with and without
