"""What all the scikit-learn estimators share: fitting a pipeline, and answering from it."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from hedgerow.engine.arrays import Floats, Ints, Words
from hedgerow.errors import HedgerowError
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.trees.growing import TreeSettings
from hedgerow.trees.inputs import checked_table
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_table import Fold, TrainingTable

Constraints = dict[str, list[Any]]

CLASSIFIER_CRITERIA = [StrOptions({"gini", "entropy", "log_loss"})]
REGRESSOR_CRITERIA = [StrOptions({"squared_error", "friedman_mse", "absolute_error", "poisson"})]


def at_least(least: int) -> Interval:
    return Interval(Integral, least, None, closed="left")


@dataclass(kw_only=True, repr=False, eq=False)
class TreeEstimator(MultiOutputMixin, BaseEstimator, TreeSettings):
    """Parameters are dataclass fields, which gives scikit-learn the signature that it reads."""

    random_state: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        "max_depth": [at_least(1), None],
        "min_samples_split": [at_least(2), Interval(RealNotInt, 0.0, 1.0, closed="right")],
        "min_samples_leaf": [at_least(1), Interval(RealNotInt, 0.0, 1.0, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
        "max_features": [
            at_least(1),
            Interval(RealNotInt, 0.0, 1.0, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "max_leaf_nodes": [at_least(2), None],
        "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
        "ccp_alpha": [Interval(Real, 0.0, None, closed="left")],
        "monotonic_cst": ["array-like", dict, None],
        "random_state": ["random_state"],
    }
    # Worked out from the pipeline on demand, and so dropped by a new fit and by pickling.
    _views: ClassVar[tuple[str, ...]] = ()

    @property
    def pipeline(self) -> Pipeline:
        try:
            return self._pipeline
        except AttributeError:
            message = f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            raise NotFittedError(message) from None

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity, averaged over the trees."""
        ensemble = self.pipeline.predictors[0].form
        total = np.zeros(self.n_features_in_)
        for index in range(ensemble.trees.n_trees):
            falls = NodeTable(ensemble, index).importances(self.n_features_in_)
            total += falls / (falls.sum() or 1.0)
        return total / (total.sum() or 1.0)

    def _adopt(self, pipeline: Pipeline) -> Self:
        """Become the fitted estimator that this pipeline describes."""
        self._forget("feature_names_in_", *self._views)
        self._pipeline = pipeline
        # scikit-learn numbers nodes depth first, unless it grew them best first and kept them all.
        self._numbers_in_preorder = self.max_leaf_nodes is None or self.ccp_alpha > 0
        schema, classes = pipeline.schema, pipeline.outcome.classes
        self.n_features_in_, self.n_outputs_ = schema.n_columns, pipeline.outcome.n_outputs
        if schema.has_names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        if classes:
            self.classes_: Any = classes[0] if len(classes) == 1 else list(classes)
            self.n_classes_: Any = len(classes[0]) if len(classes) == 1 else list(map(len, classes))
        return self

    def _forget(self, *attributes: str) -> None:
        for name in vars(self).keys() & attributes:
            delattr(self, name)

    def _encode(self, X: Any) -> Matrix:
        return self.pipeline.schema.encode(checked_table(X), type(self).__name__)

    def _answers(self, X: Any) -> Floats:
        return self.pipeline.answers(self._encode(X), getattr(self, "n_jobs", 1))

    def _predict(self, X: Any) -> NDArray[Any]:
        return self.pipeline.decide(self._answers(X))

    def _seeds(self, count: int) -> Words:
        """The first seeds do not depend on `count`, so a warm start continues the same forest."""
        return np.asarray(
            check_random_state(self.random_state).randint(2**31 - 1, size=count), np.uint64
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_pipeline")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in self._views}


class Classifies(ClassifierMixin):
    def predict_log_proba(self, X: Any) -> Floats | list[Floats]:
        probabilities = self.predict_proba(X)
        if isinstance(probabilities, list):
            return [np.log(output) for output in probabilities]
        return np.asarray(np.log(probabilities))

    def _predict_proba(self, X: Any) -> Floats | list[Floats]:
        outputs: list[Floats] = self.pipeline.outcome.by_output(self._answers(X))
        return outputs[0] if len(outputs) == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
