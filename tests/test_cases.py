"""Inputs that broke other libraries, through each family of models and each door."""

import html
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import by_hand
import hedgerow
from hedgerow import HedgerowError
from runtimes import exported_answers
from test_splits import assert_recount

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

READABLE = ["DecisionTreeClassifier", "ID3Classifier", "C45Classifier", "C50Classifier"]
ENSEMBLES = ["RandomForestClassifier", "ExtraTreesClassifier", "GradientBoostingClassifier"]


@pytest.fixture(params=[*READABLE, "RuleSetClassifier", *ENSEMBLES, "logistic"])
def fit(request, tmp_path):
    """Fit on many copies of some rows, and give the model as it is read back from its file."""

    def fit(X, y):
        X, y = X.loc[X.index.repeat(30)].reset_index(drop=True), np.repeat(y, 30)
        if request.param == "logistic":
            options = {"models": "logistic", "keep": "logistic", "set": {"C": 100}, "folds": 2}
            model = hedgerow.train(X.assign(y=y), "y", **options)
        else:
            few = {"n_estimators": 30} if request.param in ENSEMBLES else {}
            model = getattr(hedgerow, request.param)(random_state=0, **few).fit(X, y)
        hedgerow.save(model, tmp_path / "model")
        loaded = hedgerow.load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        return loaded

    return fit


def assert_same(model, rows, other):
    np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba(other), rtol=1e-12)


def test_a_row_scores_alike_in_any_batch_container_or_order_of_columns(fit):
    X = pd.DataFrame({"c": list("abc"), "code": pd.Categorical([10, 20, 30]), "p": [0.5, 0.5, 2]})
    model = fit(X, [0, 1, 2])
    assert model.predict(X).tolist() == [0, 1, 2]
    reordered = X[:0:-1].assign(c=pd.Categorical(["c", "b"], ["c", "b"]))
    for rows in (reordered, X[2:], X[["p", "code", "c"]]):
        expected = model.predict_proba(X)[rows.index]
        np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=1e-12)
    assert_same(model, X, X.to_numpy())


def test_a_new_level_is_a_gap_and_the_text_nan_is_not(fit):
    X = pd.DataFrame({"c": ["x", "y", None, "nan"]})
    model = fit(X, [0, 1, 2, 3])
    assert_same(model, pd.DataFrame({"c": ["z"]}), X[2:3])
    assert model.predict(X[3:]).tolist() == [3]
    assert model.predict_proba(X[2:3])[0, 3] < 0.5


def test_pandas_na_is_as_nan(fit):
    cells = {"Int64": [0, 5, None], "Float64": [None, 0.5, 1.5], "boolean": [True, None, False]}
    X = pd.DataFrame({dtype: pd.array(own, dtype) for dtype, own in cells.items()})
    assert_same(fit(X, [0, 1, 2]), X, X.astype(float))


def test_empty_columns_at_fit_and_in_a_batch(fit):
    X = pd.DataFrame({"text": [None, None], "number": np.nan, "c": ["a", "b"], "x": [0.5, 1.5]})
    model = fit(X, [0, 1])
    assert model.predict(X.assign(text="z", number=1.0)).tolist() == [0, 1]
    assert_same(model, X.assign(c=np.nan), X.assign(c="new"))


def test_polars_categories_are_as_those_of_pandas(fit):
    X = pd.DataFrame({"a": list("xyz"), "b": ["lo", "hi", "hi"]}, dtype="category")
    types = {"a": pl.Categorical, "b": pl.Enum(["lo", "unused", "hi"])}
    assert_same(fit(X, [0, 1, 2]), X, pl.DataFrame(X.to_dict("list"), types))


@pytest.mark.parametrize("name", [*READABLE, "RuleSetClassifier"])
def test_any_text_survives_in_rules_that_name_the_right_classes(name, tmp_path):
    X, y = pl.DataFrame({"c": ["x,1", "y:2", ""] * 20}), ["pear", "apple", "fig"] * 20
    hedgerow.save(getattr(hedgerow, name)().fit(X, y), tmp_path / "model")
    model = hedgerow.load(tmp_path / "model")
    assert model.predict(X).tolist() == y
    assert [by_hand.by_rules(str(model.to_rules()), row) for row in X.to_dicts()] == y
    if name in READABLE:
        assert [by_hand.by_tree(model.to_text(), row) for row in X.to_dicts()] == y


@pytest.mark.parametrize("n_levels", [300, 100_000])
def test_many_levels_can_be_boosted_and_checked_for_drift(n_levels, rng):
    codes = rng.permutation(max(n_levels, 3000)) % n_levels
    table = pl.DataFrame({"c": codes.astype(str), "x": (x := rng.random(len(codes))), "y": x > 0.5})
    options = {"set": {"n_estimators": 3}, "holdout": 0.2, "types": {"c": "category"}}
    model = hedgerow.train(table, "y", models="boosting", **options)
    assert len(model.pipeline.schema.columns[0].levels) == n_levels
    assert not hedgerow.drift(model, table[:2000]).drifted
    assert hedgerow.drift(model, table[:2000].with_columns(c=pl.lit("new"))).drifted


def test_a_category_that_is_empty_in_a_fold_fails_no_learner(rng):
    rare = ["a", *[None] * 59]
    table = pl.DataFrame({"x": (x := rng.random(60)), "rare": rare, "y": x + rng.random(60) > 1})
    names = "cart,c45,rules,forest,boosting,logistic,naive-bayes,knn,svm"
    model = hedgerow.train(table, "y", models=names, effort="quick", types={"rare": "category"})
    assert model.record.skipped == {}
    assert np.isfinite(model.predict_proba(table[1:])).all()


def test_gaps_in_one_search_do_not_leak_into_the_next():
    X, y = np.array([[np.nan, 2, np.nan, 4, 5, 6, 7, 8]]).T, np.arange(8.0)
    tree = hedgerow.DecisionTreeRegressor().fit(X, y)
    assert_recount(tree, X, y, np.ones(8), "squared_error")


def test_integers_that_would_merge_are_named_in_a_file_too(tmp_path):
    path = tmp_path / "rows.csv"
    pl.DataFrame({"n": [2**53, 2**53 + 1] * 20, "y": [0, 1] * 20}).write_csv(path)
    model = hedgerow.train(path, "y", models="cart")
    assert hedgerow.predict(model, path)["prediction"].to_list() == [0, 1] * 20
    with pytest.raises(HedgerowError, match=r"2\*\*53"):
        hedgerow.train(path, "y", models="cart", types={"n": "number"})


@pytest.mark.parametrize("name", ENSEMBLES)
def test_a_small_weighted_table_gives_one_model_on_any_threads(name, rng):
    X, y, weights = rng.random((200, 1)), rng.integers(2, size=200), rng.random(200)
    models = (getattr(hedgerow, name)(random_state=0, n_jobs=own) for own in (1, 2, 3, 10))
    assert len({own.fit(X, y, weights).predict_proba(X).tobytes() for own in models}) == 1


@pytest.mark.skipif(os.name != "posix", reason="uses fork")
def test_a_worker_forked_after_loading_and_predicting_answers_alike(python):
    code = """
import os, signal, polars as pl, hedgerow
os.chdir(os.environ["FIXTURES"])
rows = pl.concat([hedgerow.read_table("rows.csv")] * 500)
models = [hedgerow.load(f"{own}.hedgerow") for own in ("boosting", "svm")]
expected = [own.predict_proba(rows).tolist() for own in models]
if os.fork() == 0:
    signal.alarm(20)
    os._exit(int([own.predict_proba(rows).tolist() for own in models] != expected))
print(os.wait()[1])
"""
    assert python(code, FIXTURES=str(Path(__file__).parent / "fixtures")) == "0"


def test_punctuation_in_names_is_kept_from_file_to_report_and_sql(rng, tmp_path):
    names = ["a,b", "c[0]", "{d}", 'say "e"', "it's", "<f>", "цена", "価格"]
    table = pl.DataFrame({name: rng.random(80).round(3) for name in names})
    table.with_columns(y=pl.sum_horizontal(pl.all())).write_csv(path := tmp_path / "rows.csv")
    model = hedgerow.train(path, "y", models="linear", report=(page := tmp_path / "page.html"))
    scored, text = hedgerow.predict(model, path), page.read_text(encoding="utf-8")
    assert scored.columns[:8] == names
    assert "<f>" not in text
    assert all(name in html.unescape(text) for name in names)
    found = exported_answers("sqlite", model, table)
    np.testing.assert_allclose(found["prediction"], scored["prediction"])


@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "GradientBoosting"])
def test_a_constant_target_is_saved_and_exported(family, tmp_path):
    X = pl.DataFrame({"x": np.arange(40.0)})
    hedgerow.save(getattr(hedgerow, f"{family}Regressor")().fit(X, [2.5] * 40), tmp_path / "model")
    model = hedgerow.load(tmp_path / "model")
    for runtime in ("onnx", "duckdb", "sqlite"):
        np.testing.assert_allclose(exported_answers(runtime, model, X)["prediction"], [2.5] * 40)
