"""Support vectors, nearest neighbours, a neural net and AdaBoost."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.catalogue.designed import Designed
from hedgerow.catalogue.learner import Fit, Settings, Shape, Variant, row_losses, stages
from hedgerow.engine.nodes import join_trees
from hedgerow.models.array_forms import Kernel, Neighbours, Votes, squared_distances
from hedgerow.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

_MOST_KERNEL_ROWS = 6000  # whose likenesses are worked out at once, and shared by all the classes
_SHARPNESS = 2.0  # a margin of 1 is then a probability of 0.88, until it is calibrated
_LEAST_EPOCHS = 8
_STEPS_FOR_A_CALL, _MEMORY = 100, 0.2  # weights are averaged over about this share of the steps


def svm(job: Fit) -> Iterator[Variant]:
    """A Gaussian kernel, one class against the rest. `gamma` is over the design's variance."""
    from sklearn.svm import SVC, SVR

    rows = Designed(job, bends=True)
    gamma = job.settings.get("gamma", 0.5) / (rows.X.var(axis=0).sum() or 1.0)
    matrix, kernel = rows.X, {"gamma": gamma}
    if len(matrix) <= _MOST_KERNEL_ROWS:
        matrix, kernel = squared_distances(matrix, matrix), {"kernel": "precomputed"}
        np.exp(np.multiply(matrix, -gamma, out=matrix), out=matrix)
    classes = np.unique(rows.y).tolist() if job.has_classes else []
    targets = [rows.y == own for own in classes[len(classes) == 2 :]] or [rows.y]
    for C in rows.path("C", (0.7, 3.0, 12.0)):
        weights, offsets = np.zeros((len(matrix), len(targets))), np.zeros(len(targets))
        for at, target in enumerate(targets):
            job.check()
            model = (
                SVC(C=C, **kernel)
                if job.has_classes
                else SVR(C=C, epsilon=job.settings.get("epsilon", 0.1), **kernel)
            )
            model.set_params(tol=0.01).fit(matrix, target, rows.weights)
            weights[model.support_, at], offsets[at] = model.dual_coef_[0], model.intercept_[0]
        is_used, scale = weights.any(axis=1), _SHARPNESS if job.has_classes else 1.0
        head = rows.layers([scale * weights[is_used]], [scale * offsets])
        yield rows.variant({"C": C}, Kernel(rows.X[is_used], gamma, head))


def knn(job: Fit) -> Iterator[Variant]:
    rows = Designed(job, bends=True)
    targets, weights = job.data.labels.channels().T, job.data.weights_or_ones
    for count in rows.path("n_neighbors", (5, 25)):
        form = Neighbours(rows.X, targets, weights, min(count, len(weights)))
        yield rows.variant({"n_neighbors": count}, form, 0.3 / count)


def _mlp_steps(shape: Shape, settings: Settings) -> tuple[int, int]:
    """The rows in a batch, and the most steps."""
    batch = int(np.clip(2 ** round(math.log2(max(shape.n_rows, 1)) / 2 + 0.5), 32, 256))
    return batch, int(settings.get("steps", np.clip(30 * shape.n_rows / batch, 1200, 3500)))


def mlp_cost(shape: Shape, settings: Settings) -> float:
    batch, n_steps = _mlp_steps(shape, settings)
    return n_steps * (4.5e-4 + (batch + 100) * (shape.n_terms + 3 * shape.n_scores + 60) * 1e-8)


def mlp(job: Fit) -> Iterator[Variant]:
    """Adam, with a running mean of the weights, which steadies them as a falling rate would."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    rows, rng = Designed(job, bends=True), np.random.default_rng(job.seed)
    shape = Shape(len(rows.y), 0, rows.design.width, job.data.labels.outcome.width, False)
    batch, most_steps = _mlp_steps(shape, job.settings)
    settings = {
        "hidden_layer_sizes": (96, 48),
        "alpha": (3 if len(rows.y) < 5000 else 1) * batch / len(rows.y),
        "learning_rate_init": 0.004,
    }
    model: Any = (MLPClassifier if job.has_classes else MLPRegressor)(
        **settings | rows.given(*settings), batch_size=batch, shuffle=False, random_state=job.seed
    )
    X = np.ascontiguousarray(rows.X, np.float32)
    y = rows.y if job.has_classes else rows.y.astype(np.float32)
    classes = {"classes": np.unique(y)} if job.has_classes else {}
    n_done, means, losses = 0, None, []
    for n_steps in stages(25, most_steps, 1.4):
        while (count := min(_STEPS_FOR_A_CALL, n_steps - n_done)) > 0:
            job.check()
            drawn = rng.integers(len(y), size=count * batch)
            model.partial_fit(
                X[drawn], y[drawn], None if rows.weights is None else rows.weights[drawn], **classes
            )
            n_done += count
            share, now = min(1.0, count / (_MEMORY * n_done)), [*model.coefs_, *model.intercepts_]
            means = [
                mean + share * (own - mean) for mean, own in zip(means or now, now, strict=True)
            ]
        assert means
        form = rows.layers(means[: len(means) // 2], means[len(means) // 2 :])
        if "steps" not in job.settings or n_steps == most_steps:
            variant = rows.variant({"steps": n_steps}, form)
            yield variant._replace(seconds=mlp_cost(shape, {"steps": n_steps}))
            if job.watched and variant.answers is not None:
                errors = row_losses(job.watched.targets, variant.answers)
                losses.append(np.average(errors, weights=job.watched.weights))
                if len(losses) - np.argmin(losses) > 2 and n_steps * batch > _LEAST_EPOCHS * len(y):
                    return


def adaboost(job: Fit) -> Iterator[Variant]:
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

    rows = Designed(job, bends=False)
    kind, tree = (
        (AdaBoostClassifier, DecisionTreeClassifier)
        if job.has_classes
        else (AdaBoostRegressor, DecisionTreeRegressor)
    )
    model = kind(tree(max_depth=job.settings.get("max_depth", 3)), random_state=job.seed)
    model.set_params(**rows.given("n_estimators", "learning_rate"))
    model.fit(rows.X, job.data.targets, rows.weights)
    members = [own.pipeline.predictors[0].ensemble for own in model.estimators_]
    trees = join_trees([own.trees for own in members])
    if job.has_classes:  # a fold may lack a class
        values = np.zeros((len(trees.values), job.data.labels.outcome.width))
        values[:, model.classes_] = trees.values
        trees = trees._replace(values=values, n_pure=0)
    weights = np.maximum(model.estimator_weights_[: len(members)], 1e-12)
    yield rows.variant({}, Votes(replace(members[0], trees=trees), weights))
