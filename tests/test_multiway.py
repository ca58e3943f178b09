"""ID3, C4.5 and C5.0, against textbook figures, a plain twin and Weka's recorded results."""

import json
import math
import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import hedgerow
from hedgerow import C45Classifier, C50Classifier, HedgerowError, ID3Classifier, RuleSetClassifier
from hedgerow.engine.multiway.pruning import pessimistic_errors

WEATHER = pl.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rainy"}[own] for own in "ssorrrossrsoor"],
        "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
        "windy": [own == "t" for own in "ftfffttfffttft"],
    }
)
PLAY = [{"y": "yes", "n": "no"}[own] for own in "nnyyynynyyyyyn"]


def shared_table(folder, name):
    entry = next(
        own for own in json.loads((folder / "datasets.json").read_text()) if own["name"] == name
    )
    path = folder / entry["file"]
    table = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
    unused = ["PassengerId", "Name", "Ticket", "Cabin"] * (name == "titanic")
    return table.drop(entry["target"], *unused), table[entry["target"]].to_numpy()


def reference(folder, name):
    return json.loads((folder.parent / "reference" / f"{name}.json").read_text())["results"]


def ten_fold(model, X, y, folds):
    return np.mean(cross_val_predict(model, X, y, cv=PredefinedSplit(list(map(int, folds)))) == y)


def test_c45_equals_j48(shared_data):
    folds = reference(shared_data, "folds")
    for name, recorded in reference(shared_data, "j48").items():
        X, y = shared_table(shared_data, name)
        for kind in recorded.keys() - {"rows"}:
            model = C45Classifier(confidence=0.25 if kind == "pruned" else None).fit(X, y)
            assert model.get_n_leaves() == recorded[kind]["leaves"]
            assert model.score(X, y) == pytest.approx(recorded[kind]["train_accuracy"], abs=1e-5)
            assert ten_fold(model, X, y, folds[name]) == pytest.approx(
                recorded[kind]["cv_accuracy"], abs=1e-5
            )
        if name in ("weather_nominal", "weather_numeric", "iris", "vote"):
            ours = C45Classifier().fit(X, y).to_text().split("\n\n")[0]
            theirs = (
                recorded["pruned"]["tree"]
                .replace("= FALSE", "is false")
                .replace("= TRUE", "is true")
            )
            assert re.sub(r" \(.*", "", ours) == re.sub(r" \(.*", "", theirs)


def test_rules_and_boosting_keep_up_with_c50(shared_data):
    folds, margins, n_conditions = reference(shared_data, "folds"), [], 0
    for name, recorded in reference(shared_data, "c50").items():
        X, y = shared_table(shared_data, name)
        rules, boosted = (
            ten_fold(own, X, y, folds[name])
            for own in (RuleSetClassifier(), C50Classifier(trials=10))
        )
        margins.append(
            [rules - recorded["rules_cv_accuracy"], boosted - recorded["boosted10_cv_accuracy"]]
        )
        n_conditions += (
            sum(len(rule.conditions) for rule in RuleSetClassifier().fit(X, y).rules_)
            - recorded["total_conditions"]
        )
    assert (np.mean(margins, axis=0) >= [0, -0.005]).all()
    assert n_conditions < 0


def test_the_weather_tree_and_a_gap_in_it():
    model = C45Classifier().fit(WEATHER, PLAY)
    assert model.to_text().split("\n\n")[0].splitlines() == [
        "outlook = overcast: yes (100%), 4 rows",
        "outlook = rainy",
        "|   windy is false: yes (100%), 3 rows",
        "|   windy is true: no (100%), 2 rows",
        "outlook = sunny",
        "|   humidity <= 75: yes (100%), 2 rows",
        "|   humidity > 75: no (100%), 3 rows",
    ]
    assert (model.get_n_leaves(), model.get_depth()) == (5, 2)
    assert "humidity <= 77.5" in ID3Classifier().fit(WEATHER, PLAY).to_text()
    gaps = pl.DataFrame(
        {
            "outlook": [None, "hail", "sunny"],
            "humidity": [90, None, None],
            "windy": [False, None, True],
        }
    )
    np.testing.assert_allclose(model.predict_proba(gaps)[:, 1], [9 / 14, 9 / 14, 2 / 5])


def test_pessimistic_errors_are_near_the_exact_binomial_limit():
    deviate = scipy.stats.norm.ppf(0.75)
    assert pessimistic_errors(6, 0, 0.25, deviate) / 6 == pytest.approx(
        0.206, abs=5e-4
    )  # Quinlan's
    for cases, errors in ((16, 1), (100, 20), (1000, 3)):
        exact = cases * scipy.stats.beta.ppf(0.75, errors + 1, cases - errors)
        assert pessimistic_errors(cases, errors, 0.25, deviate) == pytest.approx(exact, rel=0.04)


def plain_id3(rows, labels, criterion, row):
    """The class shares that the textbook's recursion gives this row."""

    def impurity(items):
        shares = [count / len(items) for count in Counter(items).values()]
        return (
            1 - sum(own**2 for own in shares)
            if criterion == "gini"
            else -sum(own * math.log2(own) for own in shares)
        )

    gains = {}
    for column, cells in enumerate(rows.T):
        parts = [labels[cells == level] for level in set(cells)]
        if len(parts) > 1:
            gains[column] = impurity(labels) - sum(len(own) * impurity(own) for own in parts) / len(
                labels
            )
    if gains and criterion == "gain_ratio":
        least = np.mean(list(gains.values())) - 1e-3
        gains = {at: gain / impurity(rows[:, at]) for at, gain in gains.items() if gain >= least}
    if gains and len(set(labels)) > 1:
        column = next(at for at, gain in gains.items() if gain >= max(gains.values()) - 1e-9)
        if (is_same := rows[:, column] == row[column]).any():
            return plain_id3(rows[is_same], labels[is_same], criterion, row)
    return np.bincount(labels, minlength=3) / len(labels)


@given(st.integers(0, 10**6), st.sampled_from(["entropy", "gain_ratio", "gini"]))
def test_id3_equals_the_textbooks_recursion(seed, criterion):
    rng = np.random.default_rng(seed)
    rows, new = (np.array(list("abcd"))[rng.integers([2, 3, 4, 3], size=(n, 4))] for n in (80, 12))
    labels = np.append(rng.integers(3, size=77), [0, 1, 2])
    model = ID3Classifier(criterion=criterion).fit(pl.DataFrame(rows, orient="row"), labels)
    expected = [plain_id3(rows, labels, criterion, row) for row in new]
    np.testing.assert_allclose(
        model.predict_proba(pl.DataFrame(new, orient="row")), expected, atol=1e-9
    )


def test_a_sparse_matrix_gives_the_tree_of_its_dense_form(rng):
    X = rng.normal(size=(1500, 12)) * (rng.random((1500, 12)) < np.geomspace(0.02, 0.5, 12))
    y = X.sum(axis=1) > 0
    X[rng.random(X.shape) < 0.01] = np.nan
    sparse = scipy.sparse.csr_array(X)
    one, other = C45Classifier().fit(X, y), C45Classifier().fit(sparse, y)
    assert one.to_text() == other.to_text()
    np.testing.assert_array_equal(one.predict_proba(sparse), other.predict_proba(X))


def test_mostly_gaps_outgrow_the_first_buffers_and_keep_every_case(rng):
    X = np.where(rng.random((3000, 30)) < 0.9, np.nan, rng.normal(size=(3000, 30)))
    model = ID3Classifier().fit(X, y := np.nansum(X, axis=1) > 0)
    assert model.pipeline.predictors[0].form.trees.summaries.weights.sum() == pytest.approx(3000)
    np.testing.assert_allclose(model.predict_proba(np.full((1, 30), np.nan))[0, 1], y.mean())


def test_thousands_of_levels(rng):
    shops, sides = rng.integers(2000, size=20_000), rng.integers(2, size=20_000)
    X, y = pl.DataFrame({"side": sides, "shop": shops.astype(str)}), (shops % 2 == 0) & (sides == 1)
    for model in (ID3Classifier(), C45Classifier(), C50Classifier(), RuleSetClassifier()):
        assert model.fit(X[:16_000], y[:16_000]).score(X[16_000:], y[16_000:]) > 0.93


def test_levels_that_behave_alike_share_a_branch(rng):
    levels = rng.choice(list("abcdefghi"), 2000)
    y = np.select([np.isin(levels, list("adg")), np.isin(levels, list("be"))], [0, 1], 2)
    y = np.where(rng.random(2000) < 0.1, rng.integers(3, size=2000), y)
    X = pl.DataFrame({"l": levels})
    branches = {line.split(":")[0] for line in C50Classifier().fit(X, y).to_text().splitlines()[:3]}
    assert branches == {"l in {a, d, g}", "l in {b, e}", "l in {c, f, h, i}"}
    assert C50Classifier(group_levels=False).fit(X, y).get_n_leaves() == 9


def test_boosting_helps_and_is_the_mean_of_its_trees(rng):
    X = rng.normal(size=(3000, 6))
    y = X.sum(axis=1) > 0
    one, ten = (C50Classifier(trials=n).fit(X[:1000], y[:1000]) for n in (1, 10))
    assert ten.score(X[1000:], y[1000:]) > one.score(X[1000:], y[1000:]) + 0.03
    np.testing.assert_allclose(
        ten.predict_proba(X), np.mean([own.predict_proba(X) for own in ten.estimators_], axis=0)
    )
    assert "Tree 10 of 10" in ten.to_text(max_depth=1)
    with pytest.raises(HedgerowError, match="one of its estimators_"):
        ten.to_rules()


def test_winnowing_leaves_out_noise(rng):
    X = rng.normal(size=(1500, 30))
    y = (X[:, 3] > 0) & (X[:, 7] > -0.5) ^ (rng.random(1500) < 0.15)
    model = C50Classifier(winnow=True).fit(X, y)
    assert len(model.winnowed_) >= 18
    assert not {"x3", "x7"} & set(model.winnowed_)
    assert not model.feature_importances_[[int(name[1:]) for name in model.winnowed_]].any()


def test_costly_errors_are_avoided(credit_csv):
    table = hedgerow.read_table(credit_csv)
    X, y, costs = table.drop("class"), table["class"].to_numpy(), np.array([[0, 5], [1, 0]])
    forms = (
        costs,
        {("bad", "good"): 5},
        pd.DataFrame([[0, 1], [5, 0]], ["good", "bad"], ["good", "bad"]),
    )
    blind, *minded = (cross_val_predict(C50Classifier(costs=own), X, y) for own in (None, *forms))
    assert (minded[0] == minded[1]).all() and (minded[0] == minded[2]).all()
    bills = [costs[1 * (y == "good"), 1 * (own == "good")].mean() for own in (blind, minded[0])]
    assert bills[1] < 0.8 * bills[0]


def test_costly_columns_are_asked_for_only_when_needed(rng):
    risk = rng.random(4000)
    y = rng.random(4000) < np.select([risk < 0.4, risk < 0.8], [0.0, 1.0], 0.5)
    X = pl.DataFrame({"scan": y + rng.normal(size=4000) / 10, "interview": risk})
    plain = C45Classifier(feature_costs={"scan": 400, "interview": 5}, cost_exponent=0).fit(X, y)
    thrifty = C45Classifier(feature_costs=[400, 5]).fit(X, y)
    assert plain.expected_cost_ == 400
    assert thrifty.expected_cost_ == pytest.approx(5 + 400 * 0.2, rel=0.1)
    assert thrifty.score(X, y) > 0.99
    new = pl.DataFrame({"scan": [1.0] * 3, "interview": [0.1, 0.9, None]})
    assert thrifty.prediction_costs(new).tolist() == [5, 405, 405]


def test_weights_count_in_any_unit(rng):
    X, weights = rng.normal(size=(400, 3)), 0.3 * rng.integers(3, size=400)
    y = X[:, 0] + rng.normal(size=400) > 0
    for model in (ID3Classifier(), C45Classifier(), C50Classifier(trials=3), RuleSetClassifier()):
        kept = weights > 0
        expected = model.fit(X[kept], y[kept], weights[kept]).predict_proba(X)
        for scale in (2.0**-40, 2.0**40):
            np.testing.assert_allclose(model.fit(X, y, scale * weights).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": [[0, 1, 1], [1, 0, 1]]}, 'in the order "no", "yes"'),
        ({"costs": {("no", "maybe"): 2}}, "Each must be a pair"),
        ({"costs": [[0, -1], [1, 0]]}, "not negative"),
        ({"feature_costs": {"humidty": 3}}, 'Did you mean "humidity"'),
        ({"feature_costs": [1, 2]}, "each of the 3 columns"),
        ({"trials": 3, "ccp_alpha": "cv"}, "trials=1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(HedgerowError, match=message):
        C50Classifier(**settings).fit(WEATHER, PLAY)


def test_a_table_of_counts_gives_the_tree_of_its_rows():
    counts = np.arange(1, 15) * 3 - 2
    rows = np.repeat(np.arange(14), counts)
    for model in (C45Classifier(), C50Classifier()):
        assert (
            model.fit(WEATHER, PLAY, counts).to_text()
            == model.fit(WEATHER[rows], np.array(PLAY)[rows]).to_text()
        )


def test_one_light_row_does_not_let_id3_split_slivers(rng):
    X, y = (
        np.where(rng.random((1000, 10)) < 0.4, np.nan, rng.normal(size=(1000, 10))),
        rng.random(1000) < 0.5,
    )
    weights = np.where(np.arange(1000) == 0, 1e-3, 1.0)
    assert (
        ID3Classifier().fit(X, y, weights).get_n_leaves()
        < 4 * ID3Classifier().fit(X, y).get_n_leaves()
    )


def test_ticket_numbers_are_not_memorised(shared_data):
    table = pl.read_csv(shared_data / "titanic.csv")
    X, y = table.drop("Survived"), table["Survived"].to_numpy()
    for model in (RuleSetClassifier(), C50Classifier()):
        assert np.mean(cross_val_predict(model, X, y) == y) > 0.78
        assert max(map(len, model.fit(X, y).to_text().splitlines())) < 250


def test_class_weights_reach_pruning_but_not_the_rules_figures(rng):
    X = rng.normal(size=(6000, 2))
    y = rng.random(6000) < 1 / (1 + np.exp(4 - 1.5 * X[:, 0]))
    tree = C45Classifier(class_weight="balanced", max_depth=3).fit(X[:3000], y[:3000])
    for model in (tree.to_rules(X[:3000], y[:3000]), tree.prune(X[3000:], y[3000:])):
        assert model.predict(X[y]).mean() > 0.5
    model = RuleSetClassifier(class_weight="balanced").fit(X, y)
    assert model.rules_[0].coverage == np.sum(model.apply(X) == 0)


@pytest.mark.parametrize("name", ["ID3", "C45", "C50", "RuleSet"])
def test_readable_models_have_a_seed_by_default(name):
    assert getattr(hedgerow, f"{name}Classifier")().random_state == 0
