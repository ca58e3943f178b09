"""Numeric inputs that broke other tree libraries."""

import numpy as np
import pytest

import hedgerow
from hedgerow import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("low", [0.0, np.nan])
def test_a_split_at_exactly_the_least_gain_is_made(low):
    X, y = [[low], [low], [1], [1]], [0, 0, 1, 1]
    for seed in range(20):
        assert (
            DecisionTreeRegressor(min_impurity_decrease=0.25, random_state=seed)
            .fit(X, y)
            .predict(X)
            .tolist()
            == y
        )


def test_poisson_impurity_with_gaps():
    X, y = [[1], [2], [np.nan], [np.nan], [5], [6]], [30, 2, 3, 4, 5, 6]
    tree = DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X, y).tree_
    assert tree.impurity.min() >= 0
    assert tree.impurity[tree.n_node_samples == 1].tolist() == [0]


def test_poisson_never_predicts_zero(rng):
    X, y = rng.random((300, 2)), rng.poisson(0.3, 300) * 0.1
    assert DecisionTreeRegressor(criterion="poisson").fit(X, y).predict(X).min() > 0


@pytest.mark.parametrize(
    "pair",
    [(0.1, 0.2), (1.0, np.nextafter(1.0, 2)), (-5e-324, 0.0), (1e308, 1.7e308), (-np.inf, 0.0)],
)
def test_prediction_path_and_text_agree_at_the_threshold(pair):
    tree = DecisionTreeClassifier().fit(np.array(pair)[:, None], ["left", "right"])
    printed = float(tree.to_text().split()[2].rstrip(":"))
    values = np.array([np.nextafter(printed, -np.inf), printed, np.nextafter(printed, np.inf)])[
        :, None
    ]
    assert printed == tree.tree_.threshold[0]
    assert tree.predict(values).tolist() == ["left", "left", "right"]
    assert tree.decision_path(values).toarray()[:, 1].tolist() == [1, 1, 0]


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_infinity_sorts_last_and_is_not_missing(splitter):
    X, y = [[-np.inf], [1], [2], [np.inf], [np.nan]], [2, 0, 0, 0, 1]
    assert DecisionTreeClassifier(splitter=splitter).fit(X, y).predict(X).tolist() == y


def test_negative_zero_is_zero():
    tree = DecisionTreeClassifier().fit([[-0.0], [0.0], [5e-324]], [0, 0, 1])
    assert tree.predict([[0.0], [-0.0], [5e-324]]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "estimator", [hedgerow.RandomForestRegressor, hedgerow.ExtraTreesRegressor]
)
def test_a_row_of_no_weight_is_as_if_removed(estimator, rng):
    X, y, weights = rng.random((50, 3)), rng.random(50), np.r_[0.0, np.ones(49)]
    forest = estimator(10, bootstrap=False, random_state=0)
    np.testing.assert_array_equal(
        forest.fit(X, y, weights).predict(X), forest.fit(X[1:], y[1:]).predict(X)
    )


def test_labels_come_back_as_given():
    X, y = [[0], [1], [2]], [7, 1, 3]
    tree = DecisionTreeClassifier().fit(X, y, sample_weight=[1, 1, 0])
    assert tree.classes_.tolist() == [1, 3, 7]
    assert tree.predict_proba(X).tolist() == [[0, 0, 1], [1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("y", [[1, np.nan], [1, None], ["a", None]])
def test_a_blank_target_is_refused(estimator, y):
    with pytest.raises(ValueError, match="contains NaN"):
        estimator().fit([[0], [1]], y)


def test_a_tree_1499_levels_deep(tmp_path):
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    hedgerow.save(DecisionTreeClassifier().fit(X, y), tmp_path / "deep")
    tree = hedgerow.load(tmp_path / "deep")
    assert tree.get_depth() == 1499
    assert len(tree.to_text().splitlines()) == 2 * 1499
    assert tree.decision_path(X).sum(axis=1).max() == 1500
    np.testing.assert_array_equal(tree.predict(X), y)


def test_room_for_leaf_values_grows_as_needed(rng, monkeypatch):
    X, y = rng.random((300, 2)), rng.random(300)
    monkeypatch.setattr("hedgerow.engine.forest._FIRST_VALUES", 4)
    np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_forest_that_outgrows_its_first_room_is_the_same(criterion, rng, monkeypatch):
    X, y = rng.random((300, 2)), rng.random(300)
    forest = hedgerow.RandomForestRegressor(30, criterion=criterion, random_state=0, n_jobs=3)
    expected = forest.fit(X, y).predict(X), forest.estimators_[-1].tree_.value
    for name in ("_FIRST_GUESS_BYTES", "_LEAST_BATCH_CELLS", "_BRIEF_CELLS"):
        monkeypatch.setattr(f"hedgerow.engine.forest.{name}", 1)
    np.testing.assert_array_equal(forest.fit(X, y).predict(X), expected[0])
    np.testing.assert_array_equal(forest.estimators_[-1].tree_.value, expected[1])


def test_inputs_are_left_as_they_were(rng):
    X, y, weights = rng.random((3, 100)).T, rng.random(100), rng.random(100)
    for array in (X, y, weights):
        array.flags.writeable = False
    np.testing.assert_allclose(hedgerow.ExtraTreesRegressor(3).fit(X, y, weights).predict(X), y)
