"""Every node of a grown tree against an exhaustive search and a recount of its rows."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import hedgerow
import naive

CLASS_CRITERIA, NUMBER_CRITERIA = (
    ("gini", "entropy"),
    ("squared_error", "absolute_error", "poisson"),
)
CRITERIA = CLASS_CRITERIA + NUMBER_CRITERIA


def estimator(family, criterion, **parameters):
    task = "Classifier" if criterion in CLASS_CRITERIA else "Regressor"
    return getattr(hedgerow, family + task)(criterion=criterion, random_state=0, **parameters)


def random_problem(seed, n_rows, criterion, n_outputs=1, gaps=0.0):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(2, size=n_rows),
            rng.integers(40, size=n_rows) ** 2,
            rng.normal(size=n_rows) * (rng.random(n_rows) < 0.06),
        ]
    )
    X[rng.random(X.shape) < gaps * np.array([1, 1, 1, 0.05])] = np.nan
    shape = (n_rows, n_outputs) if n_outputs > 1 else n_rows
    y = (
        rng.integers(3, size=shape)
        if criterion in CLASS_CRITERIA
        else rng.gamma(1, size=shape).round(1) + 0.1
    )
    return X, y, rng.uniform(0.2, 3, n_rows)


def nodes_with_rows(model, X):
    return enumerate(model.decision_path(X).toarray().T.astype(bool))


def assert_recount(model, X, y, weights, criterion):
    tree = model.tree_
    for node, rows in nodes_with_rows(model, X):
        assert tree.n_node_samples[node] == (rows & (weights > 0)).sum()
        rows &= weights > 0  # noqa: PLW2901
        assert tree.weighted_n_node_samples[node] == pytest.approx(weights[rows].sum())
        expected = naive.cost(criterion, y[rows], weights[rows]) / weights[rows].sum()
        assert tree.impurity[node] == pytest.approx(expected, abs=1e-9)
        assert tree.impurity[node] >= 0


def children_cost(tree, node):
    children = [tree.children_left[node], tree.children_right[node]]
    return np.sum(tree.impurity[children] * tree.weighted_n_node_samples[children])


def assert_best_splits(model, X, y, weights, criterion, min_rows=1):
    for node, rows in nodes_with_rows(model, X):
        splits = (left for column in X[rows].T for left in naive.numeric_splits(column))
        best = naive.least_cost(splits, criterion, y[rows], weights[rows], min_rows)
        if model.tree_.children_left[node] >= 0:
            assert children_cost(model.tree_, node) == pytest.approx(best, abs=1e-9)
        elif model.tree_.compute_node_depths()[node] <= (model.max_depth or np.inf):
            assert best == np.inf or model.tree_.impurity[node] == 0


@given(
    st.integers(0, 10**6),
    st.integers(1, 130),
    st.sampled_from(CRITERIA),
    st.integers(1, 2),
    st.sampled_from([0.0, 0.2]),
    st.sampled_from([1, 4]),
    st.booleans(),
)
def test_single_tree_makes_the_best_split(
    seed, n_rows, criterion, n_outputs, gaps, min_rows, is_sparse
):
    X, y, weights = random_problem(seed, n_rows, criterion, n_outputs, gaps)
    model = estimator("DecisionTree", criterion, min_samples_leaf=min_rows, max_depth=4)
    model.fit(scipy.sparse.csr_array(X) if is_sparse else X, y, weights)
    assert_recount(model, X, y, weights, criterion)
    assert_best_splits(model, X, y, weights, criterion, min_rows)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_forest_is_exact_in_small_nodes(criterion):
    X, y, weights = random_problem(1, 32, criterion, gaps=0.1)
    forest = estimator(
        "RandomForest", criterion, n_estimators=2, bootstrap=False, max_features=None
    )
    for tree in forest.fit(X, y, weights):
        assert_best_splits(tree, X, y, weights, criterion)


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csc_array])
def test_forest_nodes_hold_the_rows_that_reach_them(family, criterion, container):
    X, y, _ = random_problem(2, 500, criterion, gaps=0.1)
    forest = estimator(family, criterion, n_estimators=2, max_features=2).fit(container(X), y)
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        assert_recount(tree, X, y, np.bincount(drawn, minlength=len(X)) * 1.0, criterion)


def test_ladder_is_refined_to_the_exact_step(rng):
    x = rng.random((20_000, 1))
    forest = hedgerow.RandomForestClassifier(5, bootstrap=False, random_state=0).fit(
        x, x[:, 0] > 0.3137
    )
    assert [tree.get_n_leaves() for tree in forest] == [2] * 5


def test_many_classes_are_scored_a_window_at_a_time(rng):
    x, y = rng.random(6000), rng.integers(100, size=6000)
    y[x > 0.9] //= 10
    tree = hedgerow.DecisionTreeClassifier(max_depth=1).fit(x[:, None], y).tree_
    counts = np.eye(100)[y[np.argsort(x)]].cumsum(axis=0)
    sides = (counts[:-1], counts[-1] - counts[:-1])
    purity = sum((side**2).sum(axis=1) / side.sum(axis=1) for side in sides)
    assert tree.n_node_samples[1] == purity.argmax() + 1


@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [("gini", 2), ("entropy", 2), ("gini", 4), ("squared_error", 9), ("poisson", 9)]
    ),
)
def test_category_split_is_the_best_subset(seed, case):
    (criterion, n_values), rng = case, np.random.default_rng(seed)
    levels, y = rng.choice(list("abcdefg"), 80), rng.integers(1, n_values + 1, size=80)
    weights, frame = (
        rng.uniform(0.5, 2, 80),
        pl.DataFrame({"c": levels}).with_columns(pl.col("c").replace("g", None)),
    )
    model = estimator("DecisionTree", criterion, max_depth=2).fit(frame, y, weights)
    assert_recount(model, frame, y, weights, criterion)
    for node, rows in nodes_with_rows(model, frame):
        if model.tree_.children_left[node] >= 0:
            best = naive.least_cost(
                naive.subset_splits(levels[rows]), criterion, y[rows], weights[rows]
            )
            assert children_cost(model.tree_, node) == pytest.approx(best)


def test_random_thresholds_are_even_in_value_not_in_rank():
    x = np.linspace(0, 1, 500)[:, None] ** 4
    forest = hedgerow.ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(x, x[:, 0])
    assert scipy.stats.kstest([tree.tree_.threshold[0] for tree in forest], "uniform").pvalue > 0.01


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_weights_does_not_matter(scale):
    X, y, weights = random_problem(3, 200, "squared_error")
    plain, scaled = (
        estimator("DecisionTree", "squared_error", max_depth=4).fit(X, y, own)
        for own in (weights, weights * scale)
    )
    np.testing.assert_allclose(scaled.predict(X), plain.predict(X))


def test_a_large_offset_in_the_target_costs_no_precision():
    X, y, _ = random_problem(4, 200, "squared_error")
    plain, moved = (
        estimator("DecisionTree", "squared_error").fit(X, np.round(10 * y) + offset)
        for offset in (0, 1e15)
    )
    np.testing.assert_array_equal(moved.tree_.threshold, plain.tree_.threshold)
