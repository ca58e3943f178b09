"""Each learner, as it is stored, against scikit-learn's own predictions."""

import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm

import hedgerow
from hedgerow.catalogue.learner import Fit
from hedgerow.catalogue.learners import LEARNERS
from hedgerow.catalogue.preparing import fit_design
from hedgerow.tables.schema import fit_schema
from hedgerow.trees.targets import class_labels, number_labels
from hedgerow.trees.training_data import TrainingData

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(n_classes, n_rows=240, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    z = rng.exponential(1000, n_rows)
    kind = rng.choice(list("abc"), n_rows)
    y = 20 + 2 * x + z / 1000 + (kind == "b") + rng.normal(size=n_rows)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    z[::9] = np.nan
    return pl.DataFrame({"x": x, "z": z, "kind": kind, "flag": rng.random(n_rows) < 0.3, "y": y})


def encoded(n_classes):
    rows = table(n_classes)
    labels = (class_labels if n_classes else number_labels)(rows.select("y").to_numpy())
    return TrainingData(*fit_schema(rows.drop("y")), labels, None)


def answers(name, data, **settings):
    *_, variant = LEARNERS[name].fit(Fit(data, settings, 7))
    predictor = variant.predictor()
    return predictor.form.predict(predictor.transform(data.matrix))


def spy_on(monkeypatch, kind, method="fit"):
    """The instances that get fitted."""
    seen, real = [], getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda own, *a, **k: seen.append(own) or real(own, *a, **k))
    return seen


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "kind", "bends"),
    [
        ("logistic", linear_model.LogisticRegression, False),
        ("lasso", linear_model.LogisticRegression, False),
        ("sgd", linear_model.SGDClassifier, False),
        ("adaboost", ensemble.AdaBoostClassifier, False),
    ],
)
def test_probabilities_are_the_librarys(name, kind, bends, n_classes, monkeypatch):
    data, seen = encoded(n_classes), spy_on(monkeypatch, kind)
    found = answers(name, data)
    np.testing.assert_allclose(found, seen[-1].predict_proba(fit_design(data, bends)[1]), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("linear", linear_model.Ridge),
        ("ridge", linear_model.Ridge),
        ("lasso", linear_model.Lasso),
        ("sgd", linear_model.SGDRegressor),
    ],
)
def test_numbers_are_the_librarys(name, kind, monkeypatch):
    data, seen = encoded(0), spy_on(monkeypatch, kind)
    found, y = answers(name, data)[:, 0], data.targets
    np.testing.assert_allclose(
        found, seen[-1].predict(fit_design(data, False)[1]) * y.std() + y.mean()
    )


def test_adaboosts_median_and_the_perceptrons_classes(monkeypatch):
    for n_classes, name, kind in (
        (0, "adaboost", ensemble.AdaBoostRegressor),
        (3, "perceptron", linear_model.Perceptron),
    ):
        data, seen = encoded(n_classes), spy_on(monkeypatch, kind)
        found = answers(name, data)
        expected = seen[-1].predict(fit_design(data, False)[1])
        np.testing.assert_allclose(found.argmax(axis=1) if n_classes else found[:, 0], expected)


def test_support_vectors_neighbours_and_bayes():
    data, numbers = encoded(2), encoded(0)
    X, y = fit_design(data, True)[1], data.targets
    gamma = 0.5 / X.var(axis=0).sum()
    margins = svm.SVC(C=2, gamma=gamma, tol=0.01).fit(X, y).decision_function(X)
    np.testing.assert_allclose(
        answers("svm", data, C=2)[:, 1], 1 / (1 + np.exp(-2 * margins)), atol=0.02
    )
    z = numbers.targets
    fitted = svm.SVR(C=2, gamma=gamma, tol=0.01).fit(X, (z - z.mean()) / z.std()).predict(X)
    np.testing.assert_allclose(
        answers("svm", numbers, C=2)[:, 0], fitted * z.std() + z.mean(), atol=0.05
    )
    nearest = neighbors.KNeighborsClassifier(7).fit(X, y)
    np.testing.assert_allclose(answers("knn", data, n_neighbors=7), nearest.predict_proba(X))
    is_flag = np.isin(X, (0, 1)).all(axis=0)
    both = naive_bayes.BernoulliNB().fit(X[:, is_flag], y).predict_proba(X[:, is_flag])
    both *= (
        naive_bayes.GaussianNB(var_smoothing=0.01)
        .fit(X[:, ~is_flag], y)
        .predict_proba(X[:, ~is_flag])
    )
    both /= np.bincount(y)
    np.testing.assert_allclose(answers("naive-bayes", data), both / both.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_net_is_the_librarys(n_classes, monkeypatch):
    monkeypatch.setattr("hedgerow.catalogue.other_learners._MEMORY", 1e-9)  # no averaging
    data, seen = encoded(n_classes), spy_on(monkeypatch, neural_network.MLPClassifier, "_fit")
    found = answers("mlp", data, steps=60)
    np.testing.assert_allclose(found, seen[-1].predict_proba(fit_design(data, True)[1]), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*holds training rows")
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    "name", [*(own for own in LEARNERS if own != "baseline"), "blend", "stack"]
)
def test_every_learner_learns_and_is_saved_whole(name, n_classes, tmp_path):
    if name in LEARNERS and not (n_classes or LEARNERS[name].takes_numbers):
        return
    rows, new = table(n_classes), table(n_classes, seed=2)
    if n_classes == 4:  # a class that one fold lacks
        rows = rows.with_columns(y=pl.when(pl.int_range(240) == 0).then(9).otherwise("y"))
    named = name if name in LEARNERS else f"{name},cart,ridge,svm"
    fixed = {"steps": 100} if name == "mlp" else {"n_estimators": 10} if name == "adaboost" else {}
    model = hedgerow.train(
        rows, "y", models=named, keep=name, folds=2, set=fixed, out=tmp_path / "model"
    )
    loaded = hedgerow.load(tmp_path / "model")
    assert (model.name, model.record.skipped) == (name, {})
    np.testing.assert_array_equal(loaded._answers(new), model._answers(new))
    if n_classes:
        assert (loaded.predict(new) == new["y"].to_numpy()).mean() > 1 / n_classes + 0.1
    else:
        assert np.std(loaded.predict(new) - new["y"].to_numpy()) < 0.7 * new["y"].std()
    odd = pl.DataFrame({"x": [np.inf, None], "z": [-np.inf, 1e9], "kind": None, "flag": None})
    assert np.isfinite(loaded._answers(odd)).all()


def test_coefficients_are_in_the_users_units():
    rows = (
        table(0)
        .drop_nans()
        .with_columns(y=3 + 2 * pl.col("x") - pl.col("z") / 500 + 7 * (pl.col("kind") == "b"))
    )
    rows = pl.concat([rows, rows.filter(kind="a")])
    lines = hedgerow.explain(hedgerow.train(rows, "y", models="linear")).text.splitlines()[2:]
    found = {line.rsplit(maxsplit=1)[0]: float(line.split()[-1]) for line in lines}
    expected = {"(intercept)": 3, "x": 2, "z": -0.002, "flag": 0, "kind = b": 7, "kind = c": 0}
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("select", ["univariate:2", "recursive:2"])
@pytest.mark.parametrize("name", ["ridge", "forest"])
def test_selection_keeps_the_columns_that_matter(select, name, rng):
    noise = pl.DataFrame(rng.normal(size=(240, 10)))
    model = hedgerow.train(table(0).hstack(noise), "y", models=name, select=select)
    assert {name for name, share in model.record.importances.items() if share} == {"x", "z"}


def test_variance_selection_drops_a_nearly_constant_column():
    rows = table(0).with_columns(rare=pl.int_range(240) == 5)
    assert (
        "rare"
        not in hedgerow.explain(hedgerow.train(rows, "y", models="linear", select="variance")).text
    )


@pytest.mark.parametrize("name", ["logistic", "boosting", "forest", "polynomial"])
def test_pca_is_stored(name, tmp_path):
    model = hedgerow.train(table(2), "y", models=name, pca=3, out=tmp_path / "model")
    loaded = hedgerow.load(tmp_path / "model")
    assert loaded.pipeline.predictors[0].design.width == 3
    np.testing.assert_array_equal(loaded.predict_proba(table(2)), model.predict_proba(table(2)))


def test_set_fixes_parameters(run):
    table(0).write_csv("rows.csv")
    words = ["train", "rows.csv", "--target", "y", "--out", "model", "--models"]
    run(*words, "forest", "--set", "forest.n_estimators=7", "--set", "max_depth=2")
    trees = hedgerow.load("model").pipeline.predictors[0].form.trees
    assert (trees.n_trees, len(trees.nodes)) == (7, 49)
    run(*words, "boosting", "--set", "n_estimators=9", "--set", "random_cuts=false")
    assert hedgerow.load("model").pipeline.predictors[0].form.n_rounds == 9
    for setting, message in (
        ("max_dept=2", 'Did you mean "max_depth"'),
        ("forest.max_depth=-1", "max_depth"),
        ("svm.C=1", "not among this run's models"),
    ):
        result = run(*words, "forest", "--set", setting)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_learner_that_fails_is_reported(run):
    table(0).write_csv("rows.csv")
    words = ["train", "rows.csv", "--target", "y", "--set", "svm.C=-1", "--models"]
    assert "svm: failed: The 'C' parameter" in run(*words, "svm,cart").stdout
    assert "No model could be fitted. svm failed" in run(*words, "svm").stderr
