"""scikit-learn as a second opinion, and as a host."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hedgerow

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
FORESTS = [
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
]


COUNT_CASES = ["C45Classifier", "C50Classifier", "RuleSetClassifier"]


def theirs(name):
    return getattr(sklearn.tree if name in TREES else sklearn.ensemble, name)


def excused(estimator):
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    if isinstance(estimator, hedgerow.FuzzyCMeans):
        sparse = ("check_estimator_sparse_array", "check_estimator_sparse_matrix")
        return dict.fromkeys(sparse, "they take whatever has predict_proba for a classifier")
    if type(estimator).__name__ in COUNT_CASES:
        return dict.fromkeys(checks, "it counts cases")
    return dict.fromkeys(checks, "forests resample") if hasattr(estimator, "bootstrap") else {}


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@parametrize_with_checks(
    [getattr(hedgerow, name)() for name in TREES]
    + [getattr(hedgerow, name)(10) for name in FORESTS]
    + [hedgerow.GradientBoostingClassifier(), hedgerow.GradientBoostingRegressor()]
    + [getattr(hedgerow, name)() for name in ("ID3Classifier", *COUNT_CASES)]
    + [hedgerow.C50Classifier(trials=3, winnow=True), hedgerow.FuzzyCMeans()],
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_same_parameters_and_defaults(name):
    def described(estimator):
        return {
            own.name: (own.default, own.kind)
            for own in inspect.signature(estimator).parameters.values()
        }

    expected = described(theirs(name))
    expected.pop("categorical_features", None)  # new in 1.10; here a column's type decides
    assert described(getattr(hedgerow, name)) == expected


@pytest.fixture
def problem(rng):
    """Weights make ties all but impossible, and float32 values are the same in both libraries."""
    X = rng.normal(size=(1500, 5)).astype(np.float32).astype(float)
    signal = X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(size=1500)
    return X, signal, rng.uniform(0.5, 2, 1500)


def assert_same_tree(ours, other):
    ours, other = ours.tree_, other.tree_
    for name in (
        "children_left",
        "children_right",
        "feature",
        "n_node_samples",
        "max_depth",
        "n_leaves",
    ):
        np.testing.assert_array_equal(getattr(ours, name), getattr(other, name), name)
    for name in ("threshold", "impurity", "weighted_n_node_samples", "value"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(other, name), atol=1e-9, err_msg=name
        )


TARGETS = {
    "gini": lambda signal: (signal > 0) * 1,
    "entropy": lambda signal: np.digitize(signal, [-1, 0, 1]),
    "squared_error": lambda signal: signal,
    "absolute_error": lambda signal: signal,
    "poisson": lambda signal: np.exp(signal / 3),
}


def fit_both(criterion, X, y, weights, **parameters):
    name = TREES[criterion not in ("gini", "entropy")]
    return [
        make(criterion=criterion, random_state=0, **parameters).fit(X, y, sample_weight=weights)
        for make in (getattr(hedgerow, name), theirs(name))
    ]


@pytest.mark.parametrize("criterion", TARGETS)
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 30},
        {"min_samples_leaf": 0.02, "min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.03},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.004, "min_samples_leaf": 20},
        {"ccp_alpha": 0.003, "min_samples_leaf": 20},
        {"ccp_alpha": 0.004, "max_leaf_nodes": 20, "min_samples_leaf": 20},
    ],
    ids=str,
)
def test_same_tree(problem, criterion, parameters):
    X, signal, weights = problem
    ours, other = fit_both(criterion, X, TARGETS[criterion](signal), weights, **parameters)
    assert_same_tree(ours, other)
    np.testing.assert_allclose(ours.predict(X), other.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, other.feature_importances_, atol=1e-9)
    np.testing.assert_array_equal(ours.apply(X), other.apply(X))
    assert (ours.decision_path(X) != other.decision_path(X)).nnz == 0


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error", "poisson"])
def test_same_tree_under_monotone_constraints(problem, criterion):
    X, signal, weights = problem
    parameters = {"monotonic_cst": [1, -1, 1, 0, 0], "min_samples_leaf": 30}
    assert_same_tree(*fit_both(criterion, X, TARGETS[criterion](signal), weights, **parameters))


@pytest.mark.parametrize("criterion", TARGETS)
def test_same_tree_with_two_outputs(problem, criterion):
    X, signal, weights = problem
    y = np.column_stack([TARGETS[criterion](signal), TARGETS[criterion](X[:, 3] + signal[::-1])])
    assert_same_tree(*fit_both(criterion, X, y, weights, min_samples_leaf=30))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_same_tree_with_class_weights(problem, class_weight):
    X, signal, weights = problem
    y = TARGETS["entropy"](signal)
    assert_same_tree(*fit_both("gini", X, y, weights, class_weight=class_weight, max_depth=3))


def test_same_tree_with_gaps(problem, rng):
    X, signal, weights = problem
    X[rng.random(X.shape) < 0.2] = np.nan
    ours, other = fit_both("squared_error", X, signal, weights, min_samples_leaf=30)
    assert_same_tree(ours, other)
    np.testing.assert_allclose(ours.predict(X), other.predict(X))


def test_same_tree_from_a_sparse_matrix(problem, rng):
    X, signal, weights = problem
    X = scipy.sparse.csr_matrix(X * (rng.random(X.shape) < [0.05, 0.05, 0.3, 0.02, 1]))
    assert_same_tree(*fit_both("squared_error", X, signal, weights, min_samples_leaf=20))


def test_same_pruning_path(problem):
    X, signal, weights = problem
    models = fit_both("squared_error", X, signal, weights, min_samples_leaf=5)
    ours, other = (model.cost_complexity_pruning_path(X, signal, weights) for model in models)
    np.testing.assert_allclose(ours.ccp_alphas, other.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, other.impurities)
    for alpha, impurity in zip(ours.ccp_alphas[::-20], ours.impurities[::-20], strict=True):
        errors = models[0].set_params(ccp_alpha=alpha).fit(X, signal, weights).predict(X) - signal
        assert np.average(errors**2, weights=weights) == pytest.approx(impurity)


def test_scikit_learns_tools_take_our_trees(problem):
    X, signal, weights = problem
    for criterion in ("gini", "squared_error"):
        ours, other = fit_both(criterion, X, TARGETS[criterion](signal), weights, max_depth=3)
        assert sklearn.tree.export_text(ours) == sklearn.tree.export_text(other)
        assert sklearn.tree.export_graphviz(ours) == sklearn.tree.export_graphviz(other)
        curves = [
            partial_dependence(model, X, [0, 2], grid_resolution=8).average
            for model in (ours, other)
        ]
        np.testing.assert_allclose(*curves)


@pytest.mark.parametrize("name", FORESTS)
def test_forests_are_as_accurate(name):
    X, y = (load_digits if "Classifier" in name else load_diabetes)(return_X_y=True)
    ours, other = (
        cross_val_score(make(150, random_state=0), X, y, cv=3).mean()
        for make in (getattr(hedgerow, name), theirs(name))
    )
    assert ours > other - 0.012


def test_works_inside_meta_estimators():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    forest = hedgerow.RandomForestClassifier(20, random_state=0)
    for model in (
        make_pipeline(StandardScaler(), forest),
        GridSearchCV(forest, {"max_depth": [1, 5]}, cv=3, n_jobs=2),
        RFE(forest, n_features_to_select=5, step=5),
        CalibratedClassifierCV(forest, cv=3),
        sklearn.ensemble.AdaBoostClassifier(hedgerow.DecisionTreeClassifier(max_depth=1)),
        sklearn.ensemble.BaggingClassifier(hedgerow.DecisionTreeClassifier(), random_state=0),
    ):
        fitted = pickle.loads(pickle.dumps(clone(model).fit(X[::2], y[::2])))
        assert fitted.score(X[1::2], y[1::2]) > 0.9


def test_forest_is_the_mean_of_its_trees(problem):
    X, signal, _ = problem
    y = pd.Series(np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])])
    forest = hedgerow.RandomForestClassifier(7, max_depth=6, random_state=0).fit(X, y)
    trees = forest.estimators_
    np.testing.assert_allclose(
        forest.predict_proba(X), np.mean([own.predict_proba(X) for own in trees], 0)
    )
    np.testing.assert_allclose(
        forest.feature_importances_, np.mean([own.feature_importances_ for own in trees], 0)
    )
    np.testing.assert_array_equal(forest.apply(X), np.column_stack([own.apply(X) for own in trees]))
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[2] : starts[3]] != trees[2].decision_path(X)).nnz == 0
    assert set(trees[0].predict(X)) == {0, 1, 2}
    assert "high" in trees[0].to_text()

    forest.estimators_ = trees[2:4]
    np.testing.assert_allclose(
        forest.predict_proba(X), np.mean([own.predict_proba(X) for own in trees[2:4]], 0)
    )


@pytest.mark.parametrize("is_weighted", [False, True])
def test_out_of_bag_matches_a_recount(problem, is_weighted):
    X, signal, weights = problem
    weights[:10] = 0
    forest = hedgerow.RandomForestClassifier(
        40, max_samples=900, oob_score=balanced_accuracy_score, random_state=0
    )
    forest.fit(X, signal > 1, weights if is_weighted else None)
    unseen = np.array([~np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_])
    shares = np.array([tree.predict_proba(X) for tree in forest])
    expected = (shares * unseen[..., None]).sum(axis=0) / unseen.sum(axis=0)[:, None]
    assert {len(rows) for rows in forest.estimators_samples_} == {900}
    assert unseen[:, :10].all() == is_weighted
    np.testing.assert_allclose(forest.oob_decision_function_, expected)
    assert forest.oob_score_ == pytest.approx(
        balanced_accuracy_score(signal > 1, expected.argmax(axis=1)), abs=0.003
    )


def test_out_of_bag_shapes_with_two_outputs(problem):
    X, signal, _ = problem
    y = np.column_stack([signal > 0, X[:, 0] > 0]) * 1
    for name, attribute in zip(
        FORESTS, ("oob_decision_function_", "oob_prediction_"), strict=False
    ):
        ours, other = (
            make(40, oob_score=True, random_state=0).fit(X, y)
            for make in (getattr(hedgerow, name), theirs(name))
        )
        assert getattr(ours, attribute).shape == getattr(other, attribute).shape
        assert ours.oob_score_ == pytest.approx(other.oob_score_, abs=0.03)


def test_balanced_subsample_evens_out_each_tree(problem):
    X, signal, _ = problem
    forest = hedgerow.RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0)
    for tree in forest.fit(X, np.digitize(signal, [1, 3])):
        np.testing.assert_allclose(tree.tree_.value[0, 0], 1 / 3)
        assert tree.tree_.weighted_n_node_samples[0] == pytest.approx(len(X))


@pytest.mark.parametrize("name", FORESTS)
def test_warm_start_continues_the_same_forest(problem, name):
    X, signal, _ = problem
    frame, y = (
        pd.DataFrame(X).assign(c=X[:, 2].round().astype(str), d=X[:, 0].round(2).astype(str)),
        signal > 0,
    )
    frame.columns = frame.columns.astype(str)
    whole = getattr(hedgerow, name)(9, random_state=1).fit(frame, y)
    parts = getattr(hedgerow, name)(4, random_state=1, warm_start=True).fit(frame, y)
    np.testing.assert_array_equal(
        parts.set_params(n_estimators=9).fit(frame, y).apply(frame), whole.apply(frame)
    )
    np.testing.assert_array_equal(parts.predict(frame), whole.predict(frame))
    with pytest.warns(UserWarning, match="does not fit new trees"):
        parts.fit(frame, y)
    with pytest.raises(ValueError, match="must be larger"):
        parts.set_params(n_estimators=3).fit(frame, y)


@pytest.mark.parametrize("name", FORESTS)
def test_forests_are_monotone(problem, rng, name):
    X, signal, _ = problem
    X[rng.random(X.shape) < 0.05] = np.nan
    forest = getattr(hedgerow, name)(10, monotonic_cst=[0, 0, -1, 1, 0], random_state=0).fit(
        X, signal > 0
    )
    answer = (
        (lambda rows: forest.predict_proba(rows)[:, 1]) if "Classifier" in name else forest.predict
    )
    for column, direction in ((2, -1), (3, 1)):
        curves = [
            answer(np.where(np.arange(5) == column, value, X[:200]))
            for value in np.linspace(-3, 3, 25)
        ]
        assert (direction * np.diff(curves, axis=0)).min() >= -1e-12
        assert np.ptp(curves, axis=0).max() > 0


@pytest.mark.parametrize("name", FORESTS)
def test_forest_limits_hold_in_every_tree(problem, name):
    X, signal, _ = problem

    def trees(**parameters):
        return [
            own.tree_
            for own in getattr(hedgerow, name)(4, random_state=0, **parameters).fit(X, signal > 0)
        ]

    assert {tree.max_depth for tree in trees(max_depth=5)} == {5}
    assert {tree.n_leaves for tree in trees(max_leaf_nodes=17)} == {17}
    assert min(tree.n_node_samples.min() for tree in trees(min_samples_leaf=9)) == 9
    assert (
        min(tree.n_node_samples[tree.feature >= 0].min() for tree in trees(min_samples_split=9))
        == 9
    )
    assert (
        min(tree.weighted_n_node_samples.min() for tree in trees(min_weight_fraction_leaf=0.01))
        == 15
    )
    assert (
        max(tree.n_leaves for tree in trees(ccp_alpha=0.003) + trees(min_impurity_decrease=0.003))
        < 40
    )
    assert len({tree.feature[0] for tree in trees(max_features=1)}) > 1


def test_a_wide_sparse_matrix_is_never_made_dense(rng):
    X = scipy.sparse.random_array((20_000, 2_000_000), density=1e-6, rng=rng, format="lil")
    y = rng.random(20_000) < 0.05
    X[np.flatnonzero(y), 1_234_567] = 1.0
    tree = hedgerow.DecisionTreeClassifier().fit(X.tocsr(), y)  # 320 GB if dense
    assert tree.tree_.feature[0] == 1_234_567
    np.testing.assert_array_equal(tree.predict(X.tocsr()[:300]), y[:300])


def test_verbose_reports_progress(problem, capsys):
    hedgerow.ExtraTreesRegressor(3, verbose=1).fit(*problem[:2])
    assert "Grown 3 of 3 trees" in capsys.readouterr().err


def test_fractions_count_rows_of_no_weight(problem):
    X, signal, weights = problem
    weights[::3] = 0
    assert_same_tree(*fit_both("squared_error", X, signal, weights, min_samples_leaf=0.05))
