"""SHAP values against their definition, and against the answers that they must add up to."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import hedgerow
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.node_table import NodeTable

NAMES = [name for name in hedgerow.__all__ if hasattr(getattr(hedgerow, name), "shap_values")]


def worth(table, row, known, node=0):
    """The tree's mean answer, if only the known columns decide where the row goes."""
    if table.is_leaf[node]:
        return table.values[node]
    left, column = table.lefts[node], table.columns[node]
    if column in known and not (table.shares_gaps and np.isnan(row[column])):
        return worth(table, row, known, left + table.goes_right(node, row[[column]])[0])
    both = (table.weights[child] * worth(table, row, known, child) for child in (left, left + 1))
    return sum(both) / table.weights[node]


def brute_force(form, index, row):
    table = NodeTable(form, index)
    table.shares_gaps = isinstance(form, MultiwayTrees)
    n = len(row)
    subsets = [set(own) for size in range(n + 1) for own in itertools.combinations(range(n), size)]
    values = np.zeros((n, table.values.shape[1]))
    for known in subsets:
        own = worth(table, row, known)
        for column in range(n):
            sign, n_others = (1, len(known) - 1) if column in known else (-1, len(known))
            values[column] += sign * own / (n * math.comb(n - 1, n_others))
    return values


def raw(model, X):
    if hasattr(model, "predict_raw"):
        return model.predict_raw(X)
    answers = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return np.hstack(answers) if isinstance(answers, list) else answers


def assert_adds_up(model, X):
    totals = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(totals, raw(model, X), atol=1e-10)


def mixed_frame(rng, n_rows):
    return pl.DataFrame(
        {
            "amount": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "colour": rng.choice(list("rgby"), n_rows),
            "shop": rng.integers(90, size=n_rows).astype(str),
            "count": rng.integers(5, size=n_rows),
        }
    )


@given(st.sampled_from(NAMES), st.integers(0, 10**6), st.integers(2, 3))
def test_they_equal_brute_force(name, seed, n_classes):
    rng = np.random.default_rng(seed)
    X, model = mixed_frame(rng, 600), getattr(hedgerow, name)(max_depth=4, random_state=seed)
    if hasattr(model, "confidence"):
        model.set_params(confidence=None)
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=2)
    model.fit(X, rng.integers(n_classes, size=600), rng.random(600))
    new, form = mixed_frame(rng, 2), model.pipeline.predictors[0].form
    for row, values in zip(model._transformed(new), model.shap_values(new), strict=True):
        by_tree = np.array([brute_force(form, at, row) for at in range(form.trees.n_trees)])
        expected = by_tree.mean(axis=0)
        if "Boosting" in name:
            sources = model.pipeline.predictors[0].sources(4)
            by_score = by_tree.reshape(2, -1, len(sources)).sum(axis=0)
            expected = np.column_stack([np.bincount(sources, own) for own in by_score])
        np.testing.assert_allclose(values, expected.squeeze(), atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_they_add_up_with_one_value_for_each_column(name, rng):
    X, new = mixed_frame(rng, 500), mixed_frame(rng, 150)
    y = (X["colour"] == "r").to_numpy() * 1 + (rng.random(500) < 0.1)
    model = getattr(hedgerow, name)(random_state=0).fit(X, y)
    assert_adds_up(model, new)
    values = model.shap_values(new.select(reversed(new.columns)))
    assert values.shape == ((150, 4, 3) if is_classifier(model) else (150, 4))
    assert (
        model.feature_names_in_[np.abs(values).reshape(150, 4, -1).sum(axis=(0, 2)).argmax()]
        == "colour"
    )
    with pytest.raises(NotFittedError):
        type(model)().shap_values(new)


@pytest.mark.parametrize(
    ("name", "settings", "n_outputs"),
    [
        ("DecisionTreeRegressor", {"criterion": "absolute_error", "max_depth": 4}, 1),
        ("RandomForestClassifier", {"monotonic_cst": [1, -1, 0]}, 1),
        ("RandomForestClassifier", {}, 2),
        ("ExtraTreesRegressor", {}, 2),
        ("GradientBoostingRegressor", {"loss": "poisson"}, 1),
        ("GradientBoostingRegressor", {"loss": "quantile", "quantile": [0.2, 0.8]}, 1),
        ("DecisionTreeRegressor", {"min_samples_split": 999}, 1),
    ],
)
def test_they_add_up_for_every_kind_of_answer(name, settings, n_outputs, rng):
    X = scipy.sparse.random_array((300, 3), density=0.5, rng=rng, format="csc")
    y = rng.integers(2, size=(300, n_outputs)).squeeze()
    assert_adds_up(getattr(hedgerow, name)(random_state=0, **settings).fit(X, y), X)


def test_they_add_up_hundreds_of_levels_down(rng):
    for X in (np.arange(1500.0)[:, None], np.eye(400)):  # one column again and again, and all new
        y = np.arange(len(X)) % 2 * (1 + rng.random(len(X)) * (X.shape[1] > 1))
        tree = hedgerow.DecisionTreeRegressor(random_state=0).fit(X, y)
        assert tree.get_depth() >= 200
        assert_adds_up(tree, X)


def test_the_expected_value_is_the_weighted_mean_and_follows_a_refit(rng):
    X, weights = rng.normal(size=(400, 3)), rng.random(400)
    for model in (
        hedgerow.DecisionTreeRegressor(),
        hedgerow.GradientBoostingRegressor(subsample=1.0),
    ):
        for y in X.T[:2]:
            model.fit(X, y, weights)
            assert model.expected_value_ == pytest.approx(
                np.average(model.predict(X), weights=weights)
            )
