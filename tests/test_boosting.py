"""The boosting estimators, as their users meet them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.special
from sklearn import metrics
from sklearn.base import clone

import hedgerow
from hedgerow import GradientBoostingClassifier, GradientBoostingRegressor, HedgerowError
from hedgerow.models.node_table import NodeTable
from hedgerow.trees.losses import REGRESSION_LOSSES


def classifier(**settings):
    return GradientBoostingClassifier(**{"random_state": 0} | settings)


def regressor(**settings):
    return GradientBoostingRegressor(**{"random_state": 0} | settings)


def wavy(rng, n_rows=1000):
    X = rng.random((n_rows, 3))
    return X, np.exp(X[:, 0] + np.sin(12 * X[:, 0]) / 2 - X[:, 1] + rng.normal(size=n_rows) / 4)


def tables_of(model):
    return [NodeTable(model._form, index) for index in range(model._form.trees.n_trees)]


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_the_history_is_the_usual_metric_after_each_round(loss, rng):
    (X, y), (held, held_y) = wavy(rng), wavy(rng, 300)
    weights = rng.random(300)
    model = regressor(loss=loss, quantile=0.8, n_estimators=30)
    model.fit(X, y, eval_set=(held, held_y, weights))
    middle = np.quantile(y, 0.5, method="inverted_cdf")
    width = np.quantile(np.abs(y - middle), 0.9, method="inverted_cdf")
    metric = {
        "squared_error": metrics.mean_squared_error,
        "absolute_error": metrics.mean_absolute_error,
        "huber": lambda a, b, sample_weight: np.average(
            scipy.special.huber(width, a - b), weights=sample_weight
        ),
        "quantile": lambda *pair, **own: metrics.mean_pinball_loss(*pair, alpha=0.8, **own),
        "poisson": metrics.mean_poisson_deviance,
        "gamma": metrics.mean_gamma_deviance,
        "tweedie": lambda *pair, **own: metrics.mean_tweedie_deviance(*pair, power=1.5, **own),
    }[loss]
    for name, rows, truth, own in (("train", X, y, None), ("validation", held, held_y, weights)):
        expected = [metric(truth, stage, sample_weight=own) for stage in model.staged_predict(rows)]
        np.testing.assert_allclose(model.history_[name], expected, rtol=1e-7)
        assert expected[-1] < 0.8 * expected[0]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_staged_probabilities_and_their_history(n_classes, rng):
    X, y = wavy(rng)
    y = np.array(list("dcba"))[np.argsort(np.argsort(y)) * n_classes // len(y)]
    model = classifier(n_estimators=40, learning_rate=0.1).fit(X, y)
    stages = list(model.staged_predict_proba(X))
    np.testing.assert_allclose(
        model.history_["train"], [metrics.log_loss(y, own) for own in stages]
    )
    shorter = clone(model).set_params(n_estimators=11).fit(X, y)
    np.testing.assert_array_equal(stages[10], shorter.predict_proba(X))
    np.testing.assert_array_equal(list(model.staged_predict(X))[10], shorter.predict(X))
    np.testing.assert_array_equal(
        list(model.staged_decision_function(X))[10], shorter.decision_function(X)
    )


@pytest.mark.parametrize("loss", [*REGRESSION_LOSSES, "log_loss"])
def test_monotone_constraints_hold_under_every_loss(loss, rng):
    X, y = wavy(rng)
    X[rng.random(len(X)) < 0.05, 0] = np.nan
    settings = {"monotonic_cst": [1, -1, 0], "n_estimators": 60, "max_leaf_nodes": 30}
    if loss == "log_loss":
        model = classifier(**settings).fit(X, y > 1)
    else:
        model = regressor(loss=loss, quantile=0.9, **settings).fit(X, y)
    grid = np.stack(
        np.meshgrid(*[np.linspace(0, 1, 40)] * 2, np.linspace(0, 1, 6), indexing="ij"), -1
    )
    answers = model.predict_raw(grid.reshape(-1, 3)).reshape(40, 40, 6)
    assert np.diff(answers, axis=0).min() >= 0 >= np.diff(answers, axis=1).max()
    assert (answers[-1] - answers[0]).mean() > 0.3


def test_nine_deciles_never_cross_and_are_calibrated(rng):
    levels = np.arange(1, 10) / 10
    for n_rows, error in ((200, 0.12), (5000, 0.04)):
        model = regressor(loss="quantile", quantile=levels).fit(*wavy(rng, n_rows))
        X, y = wavy(rng, 5000)
        answers = model.predict(X)
        assert (np.diff(answers, axis=1) >= 0).all()
        np.testing.assert_allclose((y[:, None] <= answers).mean(axis=0), levels, atol=error)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_shrug_off_outliers(loss, rng):
    X = rng.random((2000, 2))
    y = X[:, 0] + np.where(rng.random(2000) < 0.04, 1e12, rng.normal(size=2000) / 20)
    assert np.median(np.abs(regressor(loss=loss).fit(X, y).predict(X) - X[:, 0])) < 0.03


def test_what_the_user_sets_is_obeyed(rng):
    X, y = wavy(rng, 3000)
    settings = {
        "n_estimators": 25,
        "learning_rate": 0.07,
        "max_leaf_nodes": 50,
        "min_samples_leaf": 13,
        "l2_regularization": 0.0,
    }
    model = regressor(**settings, max_bins=20, subsample=0.6, random_cuts=False).fit(
        X, y, eval_set=(X, -y)
    )
    assert model.params_.items() >= settings.items()
    tables = tables_of(model)
    assert [table.is_leaf.sum() for table in tables] == [50] * 25
    assert min(table.n_rows.min() for table in tables) == 13
    assert np.mean([table.n_rows[0] for table in tables]) == pytest.approx(1800, rel=0.02)
    whole = NodeTable(model._form, None)
    assert len(set(whole.thresholds[~whole.is_leaf & (whole.columns == 0)])) <= 19

    deep = regressor(max_depth=7, n_estimators=5).fit(X, y)
    assert {table.descent.depths.max() for table in tables_of(deep)} == {7}
    stumps = regressor(max_depth=1, max_features=1, n_estimators=300).fit(X, y)
    shares = np.bincount([table.columns[0] for table in tables_of(stumps)]) / 300
    np.testing.assert_allclose(shares, 1 / 3, atol=0.1)


def test_the_chosen_parameters_repeat_the_model(rng):
    X, y = wavy(rng)
    model = regressor().fit(X, y)
    np.testing.assert_array_equal(
        clone(model).set_params(**model.params_).fit(X, y).predict(X), model.predict(X)
    )


def test_early_stopping_keeps_the_best_round(rng):
    (X, y), held = wavy(rng, 300), wavy(rng, 300)
    settings = {"learning_rate": 0.3, "max_leaf_nodes": 30}
    model = regressor(**settings, n_estimators=500, early_stopping=True, n_iter_no_change=7)
    losses = model.fit(X, y, eval_set=[held]).history_["validation"]
    assert model.n_estimators_ == losses.argmin() + 1 < 50
    assert len(losses) - model.n_estimators_ in (7, 8)
    assert metrics.mean_squared_error(held[1], model.predict(held[0])) == pytest.approx(
        losses.min()
    )
    model.set_params(validation_fraction=0.3).fit(X, y)
    assert model.n_estimators_ < 50
    assert model.history_.keys() == {"train", "inner_validation"}


def test_defaults_learn_nothing_from_noise_and_a_lot_from_signal(rng):
    X = rng.normal(size=(4000, 10))
    noise, signal = rng.random(4000) < 0.5, X[:, 0] * X[:, 1] > 0
    for y, most in ((noise, 0.70), (signal, 0.1)):
        model = classifier().fit(X[:2000], y[:2000])
        assert metrics.log_loss(y[2000:], model.predict_proba(X[2000:])) < most


def test_the_evaluation_set_goes_through_the_schema(rng, make_frame):
    X, y = wavy(rng)
    columns = {
        "p": X[:, 0],
        "c": rng.choice(list("abc"), 1000),
        "q": X[:, 1],
        "d": np.where(y > 1, "hi", "lo"),
    }
    held = {name: own[columns["c"] != "a"] for name, own in reversed(columns.items())}
    held, held_y = make_frame(held), y[columns["c"] != "a"]
    model = regressor(n_estimators=20).fit(make_frame(columns), y, eval_set=(held, held_y))
    expected = metrics.mean_squared_error(held_y, model.predict(held))
    assert model.history_["validation"][-1] == pytest.approx(expected)
    assert expected < y.var() / 2


def test_a_warm_start_continues_the_same_model(rng, tmp_path):
    X, y = wavy(rng)
    frame = pl.DataFrame(
        {
            "x": X[:, 0],
            "few": rng.choice(list("abcd"), 1000),
            "many": (X[:, 1] * 99).astype(int).astype(str),
        }
    )
    y = np.digitize(y, [0.8, 1.3])
    whole = classifier(n_estimators=30, learning_rate=0.1, warm_start=True)
    hedgerow.save(clone(whole).set_params(n_estimators=12).fit(frame, y), tmp_path / "model")
    resumed = hedgerow.load(tmp_path / "model").set_params(n_estimators=30).fit(frame, y)
    np.testing.assert_allclose(
        resumed.predict_proba(frame), whole.fit(frame, y).predict_proba(frame)
    )
    np.testing.assert_allclose(resumed.history_["train"], whole.history_["train"])
    with pytest.warns(UserWarning, match="does not fit new trees"):
        resumed.fit(frame, y)
    with pytest.raises(HedgerowError, match="must be larger"):
        resumed.set_params(n_estimators=5).fit(frame, y)


@pytest.mark.parametrize("n_levels", [50, 300, 100_000])
def test_levels_of_noise_do_no_harm(n_levels, rng):
    n_rows = max(3000, 2 * n_levels)
    frame = pl.DataFrame(
        {"x": rng.normal(size=n_rows), "id": rng.integers(n_levels, size=n_rows).astype(str)}
    )
    y, half = frame["x"].to_numpy() + rng.normal(size=n_rows) > 0, n_rows // 2
    with_id, without = (
        metrics.log_loss(y[half:], classifier().fit(own[:half], y[:half]).predict_proba(own[half:]))
        for own in (frame, frame.drop("id"))
    )
    assert with_id < 1.02 * without


def test_many_rare_levels_still_teach(rng):
    levels, effects = rng.integers(1000, size=12_000), rng.normal(size=1000)
    frame, y = pl.DataFrame({"shop": levels.astype(str)}), effects[levels] + rng.normal(size=12_000)
    answers = regressor().fit(frame[:8000], y[:8000]).predict(frame[8000:])
    assert np.mean((answers - effects[levels[8000:]]) ** 2) < 0.18  # the best possible is 0.12


@pytest.mark.parametrize(
    "settings", [{}, {"learning_rate": 1.0, "l2_regularization": 0.0, "n_estimators": 60}]
)
def test_tiny_classes_do_not_make_a_fit_diverge(settings, rng):
    X = rng.normal(size=(5000, 4))
    y = np.where(X[:, 0] > 0, 7, 1)
    y[:3], y[3] = 3, 9
    model = classifier(**settings).fit(X, y)
    assert model.classes_.tolist() == [1, 3, 7, 9]
    assert model.history_["train"][-1] < 0.02
    X = rng.normal(size=(2000, 4))
    assert (
        metrics.log_loss(np.where(X[:, 0] > 0, 7, 1), model.predict_proba(X), labels=model.classes_)
        < 0.05
    )


def test_weights(rng):
    X, y = wavy(rng, 400)
    weights, y = rng.integers(3, size=400).astype(float), y > 1.5
    expected = (
        classifier().fit(X[weights > 0], y[weights > 0], weights[weights > 0]).predict_proba(X)
    )
    for scale in (1.0, 2.0**-900, 2.0**900):
        np.testing.assert_allclose(
            classifier().fit(X, y, scale * weights).predict_proba(X), expected
        )
    by_class = classifier(class_weight={True: 5}).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(by_class, classifier().fit(X, y, 1 + 4 * y).predict_proba(X))
    balanced = classifier(class_weight="balanced").fit(np.zeros((400, 1)), y)
    np.testing.assert_allclose(balanced.predict_proba([[0]]), 0.5, atol=0.02)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_the_targets_unit_makes_no_difference(loss, scale, rng):
    X, y = wavy(rng, 300)
    expected, scaled = (regressor(loss=loss).fit(X, y * own).predict(X) / own for own in (1, scale))
    assert np.abs(scaled / expected - 1).mean() < 0.02


def test_gaps_infinity_and_empty_columns(make_frame, tmp_path):
    y = np.arange(120) % 2
    for cells in (
        np.where(y, None, "only"),
        np.where(y, np.nan, np.resize([1.0, 2.0, np.inf], 120)),
    ):
        frame = make_frame({"empty": np.full(120, np.nan), "x": cells.tolist()})
        hedgerow.save(
            classifier(n_estimators=1, max_features=1.0).fit(frame, y), tmp_path / "model"
        )
        model = hedgerow.load(tmp_path / "model")
        np.testing.assert_array_equal(model.predict(frame), y)
        assert model.feature_importances_.tolist() == [0, 1]


def test_a_constant_target_and_a_single_class(rng, tmp_path):
    X = rng.normal(size=(300, 2))
    hedgerow.save(regressor().fit(X, np.full(300, 0.1)), tmp_path / "model")
    assert set(hedgerow.load(tmp_path / "model").predict(X)) == {0.1}
    hedgerow.save(classifier().fit(X, ["only"] * 300), tmp_path / "model")
    model = hedgerow.load(tmp_path / "model")
    assert set(model.predict(X)) == {"only"}
    np.testing.assert_array_equal(model.predict_proba(X), np.ones((300, 1)))


def test_polars_and_pandas_categories_give_one_model(rng):
    X, y = wavy(rng)
    columns = {
        "a": np.array(list("zyxw"))[(4 * X[:, 0]).astype(int)],
        "b": np.where(X[:, 1] > 0.5, "hi", "lo"),
    }
    frames = (
        pd.DataFrame(columns, dtype="category"),
        pl.DataFrame(columns, {"a": pl.Categorical, "b": pl.Enum(["lo", "unused", "hi"])}),
    )
    np.testing.assert_array_equal(*(regressor().fit(frame, y).predict(frame) for frame in frames))


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"loss": "gamma"}, lambda y: {"y": 0 * y}, "needs y above 0"),
        ({"loss": "poisson"}, lambda y: {"y": -y}, "0 or more"),
        ({"loss": "tweedie"}, lambda y: {"y": 0 * y}, "some y above 0"),
        ({"loss": "quantile", "quantile": [0.9, 0.1]}, lambda y: {}, "rising list"),
        ({"max_bins": 256}, lambda y: {}, "max_bins"),
        ({}, lambda y: {"y": np.column_stack([y, y])}, "fits one target"),
        ({}, lambda y: {"eval_set": (np.ones((50, 2)), y)}, "In eval_set: X has 2 features"),
        ({}, lambda y: {"eval_set": [(y, y), (y, y)]}, "must be one set"),
        ({"early_stopping": True, "validation_fraction": 0.001}, lambda y: {}, "cannot hold out"),
    ],
)
def test_bad_input_is_named(settings, change, message, rng):
    X, y = wavy(rng, 50)
    with pytest.raises(ValueError, match=message):
        regressor(**settings).fit(X, **{"y": y} | change(y))


def test_defaults_beat_catboosts_on_german_credit(shared_data):
    table = pl.read_csv(shared_data / "german_credit.csv")[
        np.random.default_rng(0).permutation(1000)
    ]
    X, y = table.drop("class"), table["class"]
    reference = json.loads((shared_data.parent / "reference" / "peer_scores.json").read_text())
    loss = metrics.log_loss(y[800:], classifier().fit(X[:800], y[:800]).predict_proba(X[800:]))
    assert loss < reference["sets"]["german_credit"]["catboost"]["loss"]


@pytest.mark.parametrize("n_levels", [40, 200])
def test_each_class_learns_its_own_levels(n_levels, rng, tmp_path):
    levels = rng.integers(n_levels, size=6000)
    y = np.where(
        rng.random(6000) < 0.2, rng.integers(10, size=6000), rng.integers(10, size=n_levels)[levels]
    )
    frame = pl.DataFrame(
        {
            "x": rng.normal(size=6000),
            "shop": levels.astype(str),
            "noise": rng.integers(12, size=6000).astype(str),
        }
    )
    hedgerow.save(classifier().fit(frame[:4000], y[:4000]), tmp_path / "model")
    model = hedgerow.load(tmp_path / "model")
    assert model.score(frame[4000:], y[4000:]) > 0.79  # the best possible is 0.82
    assert model.feature_importances_.argmax() == 1
    totals = model.shap_values(frame[:70]).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(totals, model.predict_raw(frame[:70]))
    watched = classifier(n_estimators=5, n_jobs=1).fit(frame, y, eval_set=(frame[:500], y[:500]))
    assert watched.history_["validation"][-1] == pytest.approx(
        metrics.log_loss(y[:500], watched.predict_proba(frame[:500]))
    )


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_copies_of_rows_do_not_fool_early_stopping(layout, rng):
    X = rng.normal(size=(5000, 6)).round(1)
    y = X[:, 0] + rng.normal(size=5000) > 0
    once, thrice = (
        metrics.log_loss(
            y[1000:], classifier().fit(layout(X[rows]), y[rows]).predict_proba(X[1000:])
        )
        for rows in (np.arange(1000), np.arange(3000) % 1000)
    )
    assert thrice < 1.04 * once


def test_rows_that_repeat_by_chance_are_not_taken_for_copies(rng):
    X = rng.integers(2, size=(1000, 3))
    assert classifier().fit(X, X[:, 0] ^ X[:, 1]).history_["train"][-1] < 0.05
    shops = rng.integers(300, size=3000)
    frame, y = (
        pl.DataFrame({"shop": shops.astype(str), "same": shops}),
        rng.random(300)[shops] < 0.5,
    )
    assert classifier().fit(frame, y).score(frame, y) > 0.99


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_huge_outliers_do_not_stop_a_robust_fit_early(loss, rng):
    X, y = wavy(rng, 3000)
    clean = regressor(loss=loss).fit(X, y).predict(X)
    y[:20] = 1e9
    assert np.abs(regressor(loss=loss).fit(X, y).predict(X) - clean).mean() < 0.06


def test_a_warm_start_keeps_to_its_aim(rng):
    X, y = wavy(rng)
    model = regressor(loss="quantile", quantile=[0.1, 0.9], n_estimators=5, warm_start=True)
    early = model.fit(X, y).score(X, y)
    whole = clone(model).set_params(n_estimators=60).fit(X, y)
    np.testing.assert_allclose(
        model.set_params(n_estimators=60).fit(X, y).predict(X), whole.predict(X)
    )
    assert 0 < early < model.score(X, y) < 1
    for change in ({"quantile": [0.2, 0.9]}, {"quantile": [0.1, 0.9], "monotonic_cst": [1, 0, 0]}):
        with pytest.raises(HedgerowError, match="cannot change"):
            model.set_params(n_estimators=70, **change).fit(X, y)


def test_asking_for_patience_turns_early_stopping_on(rng):
    X, y = rng.normal(size=(300, 2)), rng.normal(size=300)
    assert regressor(n_estimators=500, n_iter_no_change=5).fit(X, y).n_estimators_ < 50
