"""Learners that are stored as one layer of coefficients."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import linear_model, naive_bayes

from hedgerow.catalogue.designed import Designed
from hedgerow.catalogue.learner import Fit, Variant
from hedgerow.catalogue.preparing import with_products
from hedgerow.models.array_forms import Layers

_MOST_MULTIPLIED = 24  # terms, which give 300 products
_RIDGE_PATH = (1000.0, 200.0, 40.0, 8.0, 1.5, 0.1)
_LASSO_PATH = (0.03, 0.01, 0.003, 0.001)
_UNPENALISED = 1e-6


def least_squares(job: Fit) -> Iterator[Variant]:
    """For classes, logistic regression with next to no penalty."""
    rows = Designed(job, bends=False)
    if job.has_classes:
        return _ridge_path(rows, (1e-3,))
    model = linear_model.Ridge(_UNPENALISED).fit(rows.X, rows.y, rows.weights)
    return iter([rows.variant({}, _coefficients(rows, model))])


def ridge(job: Fit) -> Iterator[Variant]:
    """For classes, logistic regression with C = 1 / alpha."""
    rows = Designed(job, job.settings.get("bends", False))
    fixed = [1 / job.settings["C"]] if "C" in job.settings else _RIDGE_PATH
    return _ridge_path(rows, rows.path("alpha", fixed))


def polynomial(job: Fit) -> Iterator[Variant]:
    """Squares and products of the terms that go most with the target, under a ridge penalty."""
    rows = Designed(job, bends=True)
    centred = rows.X - rows.X.mean(axis=0)
    targets = job.data.labels.channels() if job.has_classes else rows.y[None]
    merits = np.square(targets @ centred).sum(axis=0) / (np.square(centred).sum(axis=0) + 1e-9)
    best = np.sort(np.argsort(-merits, kind="stable")[:_MOST_MULTIPLIED])
    pairs = best[np.transpose(np.triu_indices(len(best)))]
    rows.design, rows.X = with_products(rows.design, rows.X, pairs)
    return _ridge_path(rows, rows.path("alpha", _RIDGE_PATH[:-1]))


def _ridge_path(rows: Designed, alphas: Any) -> Iterator[Variant]:
    model = linear_model.LogisticRegression(warm_start=True, max_iter=200, tol=3e-4)
    for alpha in alphas:
        model = model.set_params(C=1 / alpha) if rows.job.has_classes else linear_model.Ridge(alpha)
        model.fit(rows.X, rows.y, rows.weights)
        yield rows.variant({"alpha": alpha}, _coefficients(rows, model))


def lasso(job: Fit) -> Iterator[Variant]:
    """`alpha` is for the mean loss, on a target and columns of unit spread."""
    rows = Designed(job, bends=False)
    model: Any = linear_model.Lasso(warm_start=True, precompute=rows.X.shape[0] > rows.X.shape[1])
    if job.has_classes:
        model = linear_model.LogisticRegression(
            l1_ratio=1, solver="saga", warm_start=True, max_iter=30, tol=1e-2, random_state=job.seed
        )
    for alpha in rows.path("alpha", _LASSO_PATH):
        model.set_params(
            **{"C": 1 / (alpha * len(rows.y))} if job.has_classes else {"alpha": alpha}
        )
        yield rows.variant(
            {"alpha": alpha}, _coefficients(rows, model.fit(rows.X, rows.y, rows.weights))
        )


def sgd(job: Fit) -> Iterator[Variant]:
    rows = Designed(job, bends=False)
    settings = {"alpha": 1e-3, "max_iter": 50} | rows.given(
        "alpha", "max_iter", "penalty", "l1_ratio"
    )
    settings |= {
        "learning_rate": "adaptive",
        "eta0": 0.3 / np.square(rows.X).sum(axis=1).mean().clip(10),
    }
    model = (
        linear_model.SGDClassifier("log_loss")
        if job.has_classes
        else linear_model.SGDRegressor("huber", epsilon=3)
    )
    model.set_params(random_state=job.seed, **settings).fit(
        rows.X, rows.y, sample_weight=rows.weights
    )
    yield rows.variant({}, _coefficients(rows, model, "one_against_rest"))


def perceptron(job: Fit) -> Iterator[Variant]:
    """Its scores have no scale of their own, so they are given a spread of one."""
    rows = Designed(job, bends=False)
    model = linear_model.Perceptron(
        random_state=job.seed, **{"max_iter": 30} | rows.given("max_iter", "penalty", "alpha")
    )
    model.fit(rows.X, rows.y, sample_weight=rows.weights)
    spread = model.decision_function(rows.X).std() or 1.0
    yield rows.variant({}, rows.layers([model.coef_.T / spread], [model.intercept_ / spread]))


def bayes(job: Fit) -> Iterator[Variant]:
    """Bernoulli for indicators, and Gaussian for the rest. Both are linear in x and x²."""
    rows = Designed(job._replace(settings=job.settings | {"pca": None}), bends=True)
    X, y, width = rows.X, rows.y, rows.X.shape[1]
    is_flag = ((X == 0) | (X == 1)).all(axis=0)
    numeric = np.flatnonzero(~is_flag)
    rows.design, _ = with_products(rows.design, X, np.column_stack([numeric, numeric]))
    counts = np.bincount(y, rows.weights)[np.unique(y)]
    weights, offsets = np.zeros((width + len(numeric), len(counts))), np.log(counts / counts.sum())
    if is_flag.any():
        ones = (
            naive_bayes.BernoulliNB(**rows.given("alpha"))
            .fit(X[:, is_flag], y, rows.weights)
            .feature_log_prob_
        )
        zeros = np.log1p(-np.exp(ones))
        weights[np.flatnonzero(is_flag)] = (ones - zeros).T
        offsets += zeros.sum(axis=1)
    if len(numeric):
        smoothing = job.settings.get("var_smoothing", 0.01)
        model = naive_bayes.GaussianNB(var_smoothing=smoothing).fit(X[:, numeric], y, rows.weights)
        weights[numeric], weights[width:] = (model.theta_ / model.var_).T, -0.5 / model.var_.T
        offsets -= 0.5 * (model.theta_**2 / model.var_ + np.log(model.var_)).sum(axis=1)
    yield rows.variant({}, rows.layers([weights], [offsets]), 0.01)


def _coefficients(rows: Designed, model: Any, link: str = "softmax") -> Layers:
    return rows.layers([np.atleast_2d(model.coef_).T], [model.intercept_], link)
