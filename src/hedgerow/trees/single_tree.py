"""What every single tree can do: be read, drawn, pruned and turned into rules."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils._param_validation import Interval, StrOptions

from hedgerow.errors import HedgerowError
from hedgerow.models.branching import Branching
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.report.rule_set import RuleSet
from hedgerow.report.tree_text import graphviz_source, tree_text
from hedgerow.report.tree_words import TreeWords
from hedgerow.trees import validating
from hedgerow.trees.base import TreeEstimator
from hedgerow.trees.inputs import checked_labels, checked_weights
from hedgerow.trees.pruning import cheapest, prune_by_cost, with_trees
from hedgerow.trees.rule_learning import at_stake, measured, path_rules, pruned_rules
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNKNOWN = -1
CCP_ALPHA = [Interval(Real, 0.0, None, closed="left"), StrOptions({"cv"})]


class SingleTree(TreeEstimator):
    def get_depth(self) -> int:
        """The most splits on the way from the root to a leaf."""
        return max(int(tree.depths.max()) for tree in self._trees())

    def get_n_leaves(self) -> int:
        """The number of leaves, counting branches that no training row took."""
        return int((self.pipeline.predictors[0].ensemble.trees.nodes["jump"] == 0).sum())

    def to_text(self, max_depth: int | None = None, feature_names: Any = None) -> str:
        """The tree as indented text. Thresholds are exact, so the text agrees with `predict`."""
        return tree_text(self._named_pipeline, max_depth, feature_names)

    def to_graphviz(self, max_depth: int | None = None, feature_names: Any = None) -> str:
        """The tree as source for Graphviz's `dot`."""
        return graphviz_source(TreeWords(self._of_one_tree(), feature_names), max_depth)

    def plot(
        self, max_depth: int | None = None, feature_names: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the tree, or the top of a large one, on `ax` or on a new figure that fits it."""
        from hedgerow.report.tree_plot import plot_tree  # matplotlib is slow to import

        return plot_tree(TreeWords(self._of_one_tree(), feature_names), max_depth, ax)

    def to_rules(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, feature_names: Any = None
    ) -> RuleSet:
        """A rule for each leaf, which agree with the tree on complete rows.

        Given rows, a classifier's rules are pruned and ordered on them.
        """
        pipeline = self._of_one_tree()
        if pipeline.outcome.n_outputs > 1:
            raise HedgerowError("Rules predict one target, and this tree has several.")
        tree = Branching(pipeline.predictors[0])
        if X is None:
            rules = path_rules(tree)
        else:
            data = self._labelled(X, y, sample_weight)
            if is_classifier(self):
                rules = pruned_rules([tree], data, at_stake(data, pipeline.costs), pipeline.costs)
            else:
                rules = path_rules(tree)
                rules = measured(rules.conditions, data, rules.values)
        return RuleSet(replace(pipeline, predictors=(Predictor((), rules),)), feature_names)

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Become the smallest of the subtrees that are most accurate on these held-out rows."""
        (predictor,), pipeline = self._of_one_tree().predictors, self.pipeline
        tree = Branching(predictor)
        errors, _ = validating.node_errors(pipeline, tree, self._labelled(X, y, sample_weight))
        self._forget(*self._views, "ccp_alpha_", "pruning_curve_")
        self._pipeline = replace(
            pipeline, predictors=(with_trees(predictor, [cheapest(tree, errors)]),)
        )
        return self

    def plot_pruning(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Error against size: on these held-out rows, or else as `ccp_alpha="cv"` found it."""
        from hedgerow.report.pruning_plot import plot_curve

        self._of_one_tree()
        if X is not None:
            curve = validating.validation_curve(self.pipeline, self._labelled(X, y, sample_weight))
        elif (curve := vars(self).get("pruning_curve_", {})) == {}:
            raise HedgerowError('Pass held-out rows as X and y, or fit with ccp_alpha="cv".')
        return plot_curve(
            curve, validating.one_standard_error(curve), validating.error_name(self.pipeline), ax
        )

    @property
    def _named_pipeline(self) -> Pipeline:
        """With the names of the classes, which a forest's tree knows only as numbers."""
        return replace(
            self.pipeline, outcome=getattr(self, "_named_outcome", self.pipeline.outcome)
        )

    def _trees(self) -> list[Branching]:
        predictor = self.pipeline.predictors[0]
        return [Branching(predictor, index) for index in range(predictor.ensemble.trees.n_trees)]

    def _of_one_tree(self) -> Pipeline:
        if (n_trees := self.pipeline.predictors[0].ensemble.trees.n_trees) > 1:
            raise HedgerowError(f"This model has {n_trees} trees. Use one of its estimators_.")
        return self._named_pipeline

    def _adopt_grown(
        self,
        pipeline: Pipeline,
        data: TrainingData,
        grow: Callable[[TrainingData], Predictor],
        alpha: float | str,
    ) -> Self:
        """Become this tree, pruned by cross-validation if that is asked for."""
        curve = None
        if alpha == "cv":
            curve = validating.cross_validation_curve(
                pipeline, data.weighty(), grow, int(self._seeds(1)[0])
            )
            alpha = float(curve["alpha"][validating.one_standard_error(curve)])
            pipeline = replace(pipeline, predictors=(prune_by_cost(pipeline.predictors[0], alpha),))
        self._forget("ccp_alpha_", "pruning_curve_")
        if curve:
            self.ccp_alpha_, self.pruning_curve_ = alpha, curve
        return self._adopt(pipeline)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """Further rows in the terms of the fit. No subtree gets a new class right: those go."""
        matrix, outcome = self._encode(X), self._named_pipeline.outcome
        labels = checked_labels(y, matrix.shape[0], is_classifier(self), type(self).__name__)
        if labels.outcome.n_outputs != outcome.n_outputs:
            raise HedgerowError(f"y needs {outcome.n_outputs} columns, as in training.")
        values = labels.values.copy()
        for codes, own, fitted in zip(
            values, labels.outcome.classes, outcome.classes, strict=False
        ):
            known = {label: code for code, label in enumerate(fitted.tolist())}
            codes[:] = np.array([known.get(label, _UNKNOWN) for label in own.tolist()])[codes]
        data = TrainingData(
            self.pipeline.schema,
            matrix,
            Labels(outcome, values),
            checked_weights(sample_weight, matrix),
        )
        if outcome.classes:
            known_rows = np.flatnonzero((values != _UNKNOWN).all(axis=0))
            if not len(known_rows):
                raise HedgerowError("y has none of the classes that the tree was fitted to.")
            data = self._weigh_classes(data.of_rows(known_rows))
        return data.weighty()
