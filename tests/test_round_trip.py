"""One harness for every estimator: fit, predict, save, load, pickle and thread counts."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier

import hedgerow
import naive
from hedgerow.engine import grower, shapley, walker
from hedgerow.engine.boosting import rounds

NAMES = [name for name in hedgerow.__all__ if name.endswith(("Classifier", "Regressor"))]
N_ROWS = 700


def frame(rng):
    table = {
        "amount": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.normal(size=N_ROWS)),
        "colour": rng.choice(["red", "green", "blue", "grey", ""], N_ROWS),
        "shop": rng.integers(150, size=N_ROWS).astype(str),
        "day": [
            dt.date(2024, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(300, size=N_ROWS)
        ],
        "paid": rng.random(N_ROWS) < 0.5,
    }
    return pl.DataFrame(table).with_columns(pl.col("colour").replace("grey", None))


TABLES = {
    "array": lambda rng: rng.normal(size=(N_ROWS, 5)).astype(np.float32),
    "sparse": lambda rng: scipy.sparse.random_array(
        (N_ROWS, 5), density=0.06, rng=rng, format="csr"
    ),
    "polars": frame,
    "pandas": lambda rng: frame(rng).to_pandas(),
}


def boosting_variants(estimator):
    yield {"n_estimators": "auto"}, 1
    yield {"subsample": 0.5, "max_features": 2, "monotonic_cst": np.array([1, 0, 0, 0, 0])}, 1
    yield {"max_leaf_nodes": None, "min_samples_leaf": 1, "max_bins": 40}, 1
    if is_classifier(estimator):
        yield {"class_weight": {"no": 2.0}, "early_stopping": True}, 1
    else:
        yield {"loss": "quantile", "quantile": [0.1, 0.5, 0.9]}, 1
        yield {"loss": "huber"}, 1


def readable_variants(estimator):
    yield {}, 1
    if hasattr(estimator, "class_weight"):
        yield {"class_weight": {"no": 2.0}, "max_depth": 3}, 1
    if hasattr(estimator, "ccp_alpha"):
        yield {"ccp_alpha": "cv", "feature_costs": [5, 0, 1, 0, 2]}, 1
    if hasattr(estimator, "costs"):
        yield {"costs": {("yes", "no"): 1.5}}, 1
    if hasattr(estimator, "trials"):
        yield {"trials": 4, "winnow": True}, 1


def variants(estimator):
    if not hasattr(estimator, "max_features"):
        yield from readable_variants(estimator)
        return
    if hasattr(estimator, "learning_rate"):
        yield from boosting_variants(estimator)
        return
    other_criterion = "entropy" if is_classifier(estimator) else "absolute_error"
    yield {}, 1
    yield {"criterion": other_criterion, "ccp_alpha": 0.002}, 1
    yield {"max_leaf_nodes": 20, "monotonic_cst": np.array([1, 0, 0, 0, 0])}, 1
    yield {"min_samples_leaf": 3}, 2
    if is_classifier(estimator):
        yield {"class_weight": {"no": 2.0}}, 1
    if hasattr(estimator, "oob_score"):
        yield {"bootstrap": True, "oob_score": True, "max_samples": 300}, 1


def answers(model, X):
    return np.array(model.predict_proba(X) if is_classifier(model) else model.predict(X))


def assert_alike(one, other, X):
    for view in (answers, lambda model, X: model.predict(X), lambda model, X: model.apply(X)):
        np.testing.assert_array_equal(view(one, X), view(other, X), strict=True)
    np.testing.assert_array_equal(one.feature_importances_, other.feature_importances_)
    if hasattr(one, "shap_values"):
        np.testing.assert_array_equal(one.shap_values(X[:3]), other.shap_values(X[:3]))
    if hasattr(one, "to_text"):
        assert one.to_text() == other.to_text()
    fitted = (
        "feature_names_in_",
        "classes_",
        "expected_value_",
        "history_",
        "params_",
        "expected_cost_",
        "pruning_curve_",
        "winnowed_",
    )
    for name in (*fitted, "oob_score_", "estimators_samples_"):
        np.testing.assert_equal(getattr(one, name, None), getattr(other, name, None))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", NAMES)
def test_round_trip(name, table, rng, tmp_path):
    X, plain = TABLES[table](rng), getattr(hedgerow, name)(random_state=3)
    has_many = hasattr(plain, "n_jobs")
    for parameters, n_outputs in variants(plain):
        y = rng.normal(size=(N_ROWS, n_outputs)).squeeze()
        y = np.where(y > 0, "yes", "no").astype(object) if is_classifier(plain) else y
        weights = rng.integers(0, 3, N_ROWS)
        model = clone(plain).set_params(**({"n_estimators": 40} if has_many else {}) | parameters)
        hedgerow.save(model.fit(X, y, weights), path := tmp_path / "model.hedgerow")

        loaded = hedgerow.load(path)
        assert type(loaded) is type(model)
        assert_alike(model, loaded, X)
        assert_alike(model, clone(loaded).fit(X, y, weights), X)
        assert_alike(model, pickle.loads(pickle.dumps(model)), X)
        np.testing.assert_array_equal(model.predict(X[-1:]), model.predict(X)[-1:])
        for n_jobs in (1, 3, 10) if has_many else ():
            assert_alike(model, clone(model).set_params(n_jobs=n_jobs).fit(X, y, weights), X)
    kernels = grower.grow_batch, walker._walk_trees, rounds.boost_trees, shapley._add_passes
    assert [len(kernel.signatures) for kernel in kernels] == [1] * len(kernels)


@pytest.mark.parametrize("name", [name for name in NAMES if "Tree" in name or "Forest" in name])
def test_the_walker_agrees_with_a_plain_walk(name, rng):
    X = frame(rng).drop("day", "paid").with_columns(other=rng.normal(size=N_ROWS))
    model = getattr(hedgerow, name)(random_state=0).fit(X, rng.integers(3, size=N_ROWS))
    new = frame(rng).with_columns(other=pl.col("amount").reverse()).select(X.columns)
    new = new.filter(pl.col("shop").is_in(X["shop"].to_list()))
    for tree in getattr(model, "estimators_", [model])[:3]:
        expected = [naive.leaf_of(tree.tree_, row) for row in new.rows()]
        np.testing.assert_array_equal(tree.apply(new), expected)
