"""Reduced-error pruning against every subtree, and cross-validated pruning against refits."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier

import hedgerow
from hedgerow import HedgerowError
from hedgerow.models.branching import Branching
from hedgerow.trees.inner_splits import holders

NAMES = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "C45Classifier",
    "C50Classifier",
]


def noisy(rng, n_rows):
    X = pl.DataFrame(
        {"x": rng.random(n_rows), "c": rng.choice(list("abc"), n_rows), "z": rng.random(n_rows)}
    )
    return X, (
        X["x"].to_numpy() + (X["c"] == "a").to_numpy() / 2 + rng.normal(size=n_rows) / 3 > 0.7
    ) * 1


def unpruned(name, **settings):
    model = getattr(hedgerow, name)(random_state=0, **settings)
    return model.set_params(confidence=None) if hasattr(model, "confidence") else model


def mean_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def subtrees(tree, node, cells, y, has_classes):
    """The errors and the leaves of every way to prune this branch."""
    values = tree.table.values[node]
    found = {(round(((y - (values.argmax() if has_classes else values[0])) ** 2).sum(), 9), 1)}
    if not tree.table.is_leaf[node]:
        sides = [(child, own.holds(cells[:, own.column])) for child, own in tree.branches(node)]
        below = (subtrees(tree, child, cells[rows], y[rows], has_classes) for child, rows in sides)
        found |= {tuple(np.round(np.sum(own, axis=0), 9)) for own in itertools.product(*below)}
    return found


@given(st.integers(0, 10**6), st.sampled_from(NAMES))
def test_prune_gives_the_smallest_of_the_most_accurate_subtrees(seed, name):
    rng = np.random.default_rng(seed)
    model, (X, y) = unpruned(name, max_depth=3).fit(*noisy(rng, 150)), noisy(rng, 40)
    tree = Branching(model.pipeline.predictors[0])
    errors, n_leaves = min(
        subtrees(tree, 0, model.pipeline.schema.encode(X), y, is_classifier(model))
    )
    assert model.prune(X, y) is model
    assert 40 * mean_error(model, X, y) == pytest.approx(errors)
    assert model.get_n_leaves() == n_leaves == len(model.to_rules()) + (n_leaves == 1)


def test_a_pruned_tree_is_whole_and_leaves_its_forest_alone(rng, tmp_path):
    (X, y), (held, held_y) = noisy(rng, 500), noisy(rng, 300)
    tree = hedgerow.DecisionTreeClassifier().fit(X, y)
    before = tree.tree_.node_count, tree.expected_value_
    hedgerow.save(tree.prune(held, np.where(np.arange(300) < 5, 7, held_y)), tmp_path / "tree")
    assert tree.tree_.node_count < before[0] / 2
    np.testing.assert_allclose(
        tree.shap_values(held).sum(axis=1) + before[1], tree.predict_proba(held), atol=1e-12
    )
    assert hedgerow.load(tmp_path / "tree").to_text() == tree.to_text()
    forest = hedgerow.RandomForestClassifier(3).fit(X, y)
    expected = forest.predict_proba(held)
    forest.estimators_[0].prune(held, held_y)
    np.testing.assert_array_equal(forest.predict_proba(held), expected)
    with pytest.raises(HedgerowError, match="none of the classes"):
        tree.prune(held, ["other"] * 300)


@pytest.mark.parametrize("name", NAMES)
def test_cross_validation_equals_refits_and_takes_the_one_standard_error_tree(name, rng):
    X, y = noisy(rng, 300)
    model = unpruned(name, max_depth=4, ccp_alpha="cv").fit(X, y)
    curve = model.pruning_curve_
    folds = holders(model._labelled(X, y, None), 0.1, int(model._seeds(1)[0]))
    for at in range(0, len(curve["alpha"]), 3):
        fixed = clone(model).set_params(ccp_alpha=curve["alpha"][at]).fit(X, y)
        assert fixed.get_n_leaves() == curve["n_leaves"][at]
        assert mean_error(fixed, X, y) == pytest.approx(curve["train_error"][at])
        errors = np.concatenate(
            [
                (
                    fixed.fit(X.filter(folds != own), y[folds != own]).predict(
                        X.filter(folds == own)
                    )
                    - y[folds == own]
                )
                ** 2
                for own in range(10)
            ]
        )
        if is_classifier(model):  # a tie between two columns may go either way in a refit
            assert errors.mean() == pytest.approx(curve["validation_error"][at], abs=0.004)
        assert errors.std() / 300**0.5 == pytest.approx(curve["standard_error"][at], rel=0.05)
    best = curve["validation_error"].argmin()
    is_near = (
        curve["validation_error"] <= curve["validation_error"][best] + curve["standard_error"][best]
    )
    assert model.get_n_leaves() == curve["n_leaves"][is_near].min()
    assert model.ccp_alpha_ == curve["alpha"][is_near].max()


def test_the_plot_shows_both_errors_against_size(rng):
    (X, y), held = noisy(rng, 400), noisy(rng, 400)
    tree = hedgerow.DecisionTreeClassifier(random_state=0).fit(X, y)
    with pytest.raises(HedgerowError, match="Pass held-out rows"):
        tree.plot_pruning()
    ax = tree.plot_pruning(*held)
    (sizes, training), (_, validation) = (line.get_data() for line in ax.lines[:2])
    plt.close(ax.figure)
    assert (sizes[0], sizes[-1]) == (tree.get_n_leaves(), 1)
    assert training[0] == pytest.approx(0)
    assert validation[0] == pytest.approx(mean_error(tree, *held))
