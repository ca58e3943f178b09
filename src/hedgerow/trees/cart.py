"""What the estimators of single trees and forests share."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

from sklearn.base import MultiOutputMixin
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from hedgerow.models.pipeline import Pipeline
from hedgerow.trees.base import Constraints, TreeEstimator, at_least
from hedgerow.trees.growing import TreeSettings

CLASSIFIER_CRITERIA = [StrOptions({"gini", "entropy", "log_loss"})]
REGRESSOR_CRITERIA = [StrOptions({"squared_error", "friedman_mse", "absolute_error", "poisson"})]


@dataclass(kw_only=True, repr=False, eq=False)
class CartEstimator(MultiOutputMixin, TreeEstimator, TreeSettings):
    _parameter_constraints: ClassVar[Constraints] = {
        **TreeEstimator._parameter_constraints,
        "min_samples_split": [at_least(2), Interval(RealNotInt, 0.0, 1.0, closed="right")],
        "min_samples_leaf": [at_least(1), Interval(RealNotInt, 0.0, 1.0, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
        "max_leaf_nodes": [at_least(2), None],
        "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
        "ccp_alpha": [Interval(Real, 0.0, None, closed="left")],
    }

    def _adopt(self, pipeline: Pipeline) -> Self:
        # scikit-learn numbers nodes depth first, unless it grew them best first and kept them all.
        self._numbers_in_preorder = self.max_leaf_nodes is None or self.ccp_alpha != 0
        return super()._adopt(pipeline)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags
