"""Rule sets, and the promise that what is printed is what predicts."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import by_hand
import hedgerow
from hedgerow import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, RuleSetClassifier

LEVELS = ["x,1", "y: 2", "", "plain", 'say "hi"', "or missing", "two words"]
TREES = ["DecisionTreeClassifier", "ID3Classifier", "C45Classifier", "C50Classifier"]


def awkward_table(seed, n_rows=260):
    rng = np.random.default_rng(seed)
    days, moments = rng.integers(12, size=n_rows), rng.integers(9, size=n_rows)
    table = pl.DataFrame(
        {
            "amount": rng.integers(20, size=n_rows) / 10 + 0.1,
            "kind": rng.choice(LEVELS, n_rows),
            "shop": [f"s{own}" for own in rng.integers(80, size=n_rows)],
            "day": [dt.date(2024, 2, 25) + dt.timedelta(int(own)) for own in days],
            "moment": [
                dt.datetime(2024, 1, 1) + dt.timedelta(microseconds=333_333 * int(own))
                for own in moments
            ],
            "paid": rng.random(n_rows) < 0.5,
        }
    )
    signal = (
        (abs(table["amount"].to_numpy() - 1) < 0.5) * 2
        + table["kind"].is_in(LEVELS[:3]).to_numpy() * table["paid"].to_numpy() * 2
        + (days > 5)
        + (moments > 3)
    )
    y = np.array(["low", "mid", "top"])[
        np.digitize(signal + rng.normal(size=n_rows) / 2, [1.5, 3.5])
    ]
    has_value = pl.DataFrame(rng.random(table.shape) > 0.1, table.columns, orient="row")
    return table.select(
        pl.when(has_value[name]).then(name).alias(name) for name in table.columns
    ), y


def on_thresholds(model, table, rng):
    """The table's rows, and again with amounts on each threshold and just to either side."""
    rules = model.to_rules()
    bounds = {
        bound
        for rule in rules
        for own in rule.conditions
        if own.column == "amount"
        for bound in (own.low, own.high)
        if bound is not None
    }
    amounts = [
        math.nextafter(own, way) for own in sorted(bounds) for way in (-math.inf, own, math.inf)
    ]
    return pl.concat([table, table.with_columns(amount=rng.choice(amounts or [0.0], len(table)))])


@given(st.integers(0, 10**6), st.sampled_from([*TREES, "RuleSetClassifier"]), st.booleans())
def test_printed_rules_applied_by_hand_give_their_predictions(seed, name, is_pruned):
    X, y = awkward_table(seed)
    model = getattr(hedgerow, name)(max_depth=4, random_state=0).fit(X, y)
    rules = model.to_rules(X, y) if is_pruned and name in TREES else model.to_rules()
    new = on_thresholds(
        model, X[:40].with_columns(pl.col("kind").shuffle(seed)), np.random.default_rng(seed)
    )
    text = str(rules)
    assert [by_hand.by_rules(text, row) for row in new.iter_rows(named=True)] == rules.predict(
        new
    ).tolist()
    assert all(
        len({own.column for own in rule.conditions}) == len(rule.conditions) for rule in rules
    )
    if name not in TREES:
        np.testing.assert_array_equal(rules.predict(new), model.predict(new))


@given(st.integers(0, 10**6), st.sampled_from(TREES))
def test_a_printed_tree_and_its_paths_give_its_predictions_for_complete_rows(seed, name):
    X, y = awkward_table(seed)
    X = X.drop("shop") if name == "C50Classifier" else X  # it takes rare levels for gaps
    model = getattr(hedgerow, name)(max_depth=5, random_state=0).fit(X, y)
    new, text = (
        on_thresholds(model, X.drop_nulls()[:40], np.random.default_rng(seed)),
        model.to_text(),
    )
    assert [by_hand.by_tree(text, row) for row in new.iter_rows(named=True)] == model.predict(
        new
    ).tolist()
    np.testing.assert_array_equal(model.to_rules().predict(new), model.predict(new))
    assert ("takes every branch" in text) == (name != TREES[0] and model.get_n_leaves() > 1)


def test_a_regression_trees_rules_follow_it_gaps_and_all():
    X, y = awkward_table(1)
    y = np.unique(y, return_inverse=True)[1] + 1.0
    tree = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X.drop("shop"), y)
    rules = tree.to_rules()
    np.testing.assert_array_equal(rules.predict(X), tree.predict(X))
    assert len(rules) == tree.get_n_leaves()
    assert rules[0].lift == pytest.approx(rules[0].prediction / y.mean())
    assert sum(rule.coverage for rule in tree.to_rules(X[:50], y[:50])) == 50


def test_each_rules_figures_equal_a_recount(rng):
    X, y = awkward_table(2, 900)
    weights = rng.integers(1, 4, 900)
    model = RuleSetClassifier().fit(X, y, weights)
    numbers, rules = model.apply(X), model.to_rules()
    for number, rule in enumerate([*rules, rules.default]):
        own, is_right = weights * (numbers == number), y == rule.prediction
        assert rule.coverage == pytest.approx(own.sum())
        assert rule.confidence == pytest.approx(np.average(is_right, weights=own))
        assert rule.lift == pytest.approx(rule.confidence / np.average(is_right, weights=weights))
    assert rules.default.prediction == model.default_class_


@pytest.mark.parametrize(
    "learn",
    [
        lambda X, y: RuleSetClassifier().fit(X, y).to_rules(),
        lambda X, y: RuleSetClassifier(denoise=False).fit(X, y).to_rules(),
        lambda X, y: C45Classifier().fit(X, y).to_rules(X, y),
        lambda X, y: (
            DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(X, y).to_rules(X, y)
        ),
    ],
)
def test_a_planted_concept_comes_back_from_a_tree_that_repeats_itself(learn, rng):
    X = pl.DataFrame(
        {
            "age": rng.integers(60, size=3000),
            "a": rng.random(3000) < 0.4,
            "c": rng.choice(list("pqrst"), 3000),
            "z": rng.random(3000),
        }
    )
    truth = (
        X.select(pl.col("age").is_between(20, 29) | (pl.col("a") & pl.col("c").is_in(["p", "s"])))
        .to_series()
        .to_numpy()
    )
    rules = learn(X, truth ^ (rng.random(3000) < 0.03))
    np.testing.assert_array_equal(rules.predict(X), truth)
    assert sum(len(rule.conditions) for rule in rules) <= 6


def test_a_higher_price_gives_fewer_conditions_and_noise_gives_none(rng):
    X, y = awkward_table(3, 1500)
    counts = [
        sum(
            len(rule.conditions)
            for rule in RuleSetClassifier(condition_price=price).fit(X, y).rules_
        )
        for price in (0.5, 5, 1000)
    ]
    assert counts[0] > counts[1] > counts[2] == 0
    model = RuleSetClassifier().fit(rng.random((2000, 3)), rng.random(2000) < 0.2)
    assert model.to_text().endswith("predict False")
    assert not model.rules_


def test_rules_mind_the_costs_of_errors(rng):
    X = rng.random((4000, 2))
    y = rng.random(4000) < 0.4 * (X[:, 0] > 0.7)
    for denoise in (True, False):
        model = RuleSetClassifier(costs=[[0, 1], [5, 0]], denoise=denoise).fit(X, y)
        assert np.mean(model.predict(X) == (X[:, 0] > 0.7)) > 0.97
