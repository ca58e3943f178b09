"""What all the scikit-learn estimators share: fitting a pipeline, and answering from it."""

import functools
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from hedgerow.engine.arrays import Floats, Words
from hedgerow.errors import HedgerowError, listed
from hedgerow.models.explainer import Explainer
from hedgerow.models.importances import importances
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.tables.schema import Matrix, Schema, fit_schema
from hedgerow.trees.inputs import checked_labels, checked_table, checked_weights, class_weights
from hedgerow.trees.training_data import TrainingData

Constraints = dict[str, list[Any]]


def at_least(least: int) -> Interval:
    return Interval(Integral, least, None, closed="left")


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):
    """Parameters are dataclass fields, which gives scikit-learn the signature that it reads."""

    random_state: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        "max_depth": [at_least(1), None],
        "max_features": [
            at_least(1),
            Interval(RealNotInt, 0.0, 1.0, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "monotonic_cst": ["array-like", dict, None],
        "random_state": ["random_state"],
    }
    # Worked out from the pipeline on demand, and so dropped by a new fit and by pickling.
    _views: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """Reading the signature afresh is a tenth of a small fit."""
        return super()._get_param_names()

    @property
    def pipeline(self) -> Pipeline:
        try:
            return self._pipeline
        except AttributeError:
            message = f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            raise NotFittedError(message) from None

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity, or of the variance of boosted trees."""
        return importances(self.pipeline.predictors[0], self.n_features_in_)

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, earlier: Pipeline | None
    ) -> TrainingData:
        """The rows of a fit, in the terms of any `earlier` fit that it continues."""
        schema, matrix = (
            (earlier.schema, self._encode(X)) if earlier else fit_schema(checked_table(X))
        )
        labels = checked_labels(y, matrix.shape[0], is_classifier(self), type(self).__name__)
        if labels.outcome.n_outputs == 1 and np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        if earlier:
            labels = labels.recoded(self._target_of(earlier), "Turn off warm_start.")
            if new_levels := schema.with_new_levels(checked_table(X)):
                raise HedgerowError(
                    f"Column {listed(new_levels)} has a level that the first fit lacked. "
                    "Turn off warm_start."
                )
        weights = checked_weights(sample_weight, matrix)
        return self._weigh_classes(TrainingData(schema, matrix, labels, weights))

    def _target_of(self, pipeline: Pipeline) -> Outcome:
        return pipeline.outcome

    def _weigh_classes(self, data: TrainingData) -> TrainingData:
        class_weight = getattr(self, "class_weight", None)
        if class_weight is None:
            return data
        by_class = class_weights(class_weight, data.labels, balance_by=data.weights)
        return data.reweighted(by_class)

    def _adopt(self, pipeline: Pipeline) -> Self:
        """Become the fitted estimator that this pipeline describes."""
        self._forget("feature_names_in_", *self._views)
        self._pipeline = pipeline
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

    def _encode(self, X: Any, schema: Schema | None = None) -> Matrix:
        return (schema or self.pipeline.schema).encode(checked_table(X), type(self).__name__)

    def _transformed(self, X: Any) -> Matrix:
        return self.pipeline.predictors[0].transform(self._encode(X))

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


class TreeEstimator(Estimator):
    _views: ClassVar[tuple[str, ...]] = ("_built_explainer",)

    def shap_values(self, X: Any) -> Floats:
        """Each column's exact Shapley value in each row's answer, counted from `expected_value_`.

        The shape is (rows, columns), with a third axis if the answer is several numbers.
        """
        values = self._explainer.values(self._transformed(X), getattr(self, "n_jobs", 1))
        return values[..., 0] if values.shape[2] == 1 else values

    @property
    def expected_value_(self) -> float | Floats:
        """The trees' mean answer over the rows that they were fitted to."""
        expected = self._explainer.expected
        return float(expected[0]) if len(expected) == 1 else expected.copy()

    @property
    def _explainer(self) -> Explainer:
        if "_built_explainer" not in vars(self):
            predictor, outcome = self.pipeline.predictors[0], self.pipeline.outcome
            sources = predictor.sources(self.n_features_in_)
            self._built_explainer = Explainer(
                predictor.ensemble, sources, len(outcome.classes) == 1
            )
        return self._built_explainer


class Classifies(ClassifierMixin):
    def predict_log_proba(self, X: Any) -> Floats | list[Floats]:
        """The natural logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        if isinstance(probabilities, list):
            return [np.log(output) for output in probabilities]
        return np.asarray(np.log(probabilities))

    def _predict_proba(self, X: Any) -> Floats | list[Floats]:
        outputs: list[Floats] = self.pipeline.outcome.by_output(self._answers(X))
        return outputs[0] if len(outputs) == 1 else outputs
