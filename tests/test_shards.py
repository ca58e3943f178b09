"""Boosting on shards against boosting in memory, and sums of parts against the whole. No Dask."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.engine.bins import find_edges
from hedgerow.engine.boosting import shards, state
from hedgerow.engine.boosting.leader import Leader
from hedgerow.engine.boosting.rounds import Booster
from hedgerow.engine.boosting.table import Roles, bin_matrix, bin_table
from hedgerow.engine.nodes import FIRST_LEVEL
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.pipeline import Outcome
from hedgerow.trees.categories import N_FOLDS, LevelSums
from hedgerow.workflow.metrics import Judge, Results
from hedgerow.workflow.totals import Totals

RULES = state.Rules(
    state.SQUARED, 0.0, 0.3, 7.0, 0.5, 1e-3, 5, 12, 20, 6, 1.0, False, False, np.uint64(3)
)
ROLES = Roles(np.zeros(7, np.int8), np.arange(7) == 4, {})


def table(rng, n_rows):
    """Sorted, so that shards differ, with gaps, columns that bundle, levels and a constant."""
    X = rng.normal(size=(n_rows, 7))
    X[:, 0].sort()
    X[:, 2], X[:, 3], X[:, 6] = X[:, 0] > 0.5, rng.integers(3, size=n_rows), 1.0
    levels = rng.integers(6, size=n_rows)
    signal = X[:, 0] * X[:, 1] + X[:, 2] - X[:, 3] + levels % 2 + rng.normal(size=n_rows)
    X[:, 4], X[rng.random(n_rows) < 0.2, 1] = FIRST_LEVEL + levels, np.nan
    return X, signal


def targets(signal, loss):
    classes = {state.LOGISTIC: [0], state.SOFTMAX: [-1, 0.5]}
    if loss in classes:
        return np.digitize(signal, classes[loss]) * 1.0, np.zeros(2 * len(classes[loss]) - 1)
    return (np.exp(signal / 3), np.array([1.5])) if loss == state.TWEEDIE else (signal, np.zeros(1))


def both_ways(X, y, weights, rules, shapes, cuts, n_rounds=4, most_histograms=100, n_rows=None):
    whole, baseline = bin_table([X], 64, rules.min_rows, ROLES, 1), np.full(len(shapes), 0.1)
    rows = state.new_rows(len(y), y, weights, baseline[:, None], rules.loss)
    booster = Booster(rules, whole, rows, shapes, 0)
    booster.advance(n_rounds)

    requests, edges = [], find_edges(X, 64, 1)

    def ask(request):
        requests.append(request)
        return shards.joined([shards.answer(layout, request, [own]) for own in held])

    given = rules, whole, shapes, n_rows or len(y), weights is not None
    leader = Leader(*given, ask, lambda: most_histograms)
    layout = leader.layout(edges, ROLES)
    held = [
        shards.new_shard(
            layout, [bin_matrix(X[own], edges)], y[own], None if weights is None else weights[own]
        )
        for own in np.split(np.arange(len(y)), cuts)
    ]
    leader.start_from(baseline)
    leader.advance(n_rounds)
    return booster.trees(n_rounds), leader.trees(n_rounds), requests


@settings(max_examples=40)
@given(
    st.integers(0, 1000),
    st.sampled_from([state.SQUARED, state.LOGISTIC, state.SOFTMAX, state.TWEEDIE]),
    st.sets(st.integers(1, 2999), max_size=4),
    st.integers(1, 40),
    st.sampled_from([3, 20]),
    st.booleans(),
    st.sampled_from([1, 3, 100]),
)
def test_any_shards_give_the_trees_of_one_machine(
    seed, loss, cuts, n_leaves, depth, by_chance, most
):
    X, signal = table(np.random.default_rng(seed), 3000)
    y, shapes = targets(signal, loss)
    rules = RULES._replace(loss=loss, max_leaves=n_leaves, max_depth=depth, random_cuts=by_chance)
    rules = rules._replace(max_columns=3 if by_chance else 6)
    theirs, ours, _ = both_ways(X, y, None, rules, shapes, sorted(cuts), most_histograms=most)
    np.testing.assert_array_equal(ours.nodes, theirs.nodes)
    np.testing.assert_array_equal(ours.summaries.n_rows, theirs.summaries.n_rows)
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-11, atol=1e-15)


def test_weights_give_the_trees_of_one_machine(rng):
    X, y = table(rng, 3000)
    theirs, ours, _ = both_ways(X, y, rng.exponential(size=3000), RULES, np.zeros(1), [700, 2000])
    np.testing.assert_array_equal(ours.nodes, theirs.nodes)
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-11)
    np.testing.assert_allclose(ours.summaries.weights, theirs.summaries.weights)


def test_round_trips_follow_the_depth_and_not_the_leaves(rng):
    X, y = table(rng, 20_000)
    rules = RULES._replace(max_leaves=200, max_depth=9)
    _, ours, requests = both_ways(X, y, None, rules, np.zeros(1), [9000], n_rounds=10)
    assert len(ours.values) > 10 * 150
    assert len(requests) < 10 * 14


def test_a_few_units_of_hessian_for_each_row_still_learn(rng):
    """As among two billion rows. Rounded to the nearest, most of these hessians would vanish."""
    X, signal = table(rng, 30_000)
    rules, y = RULES._replace(loss=state.LOGISTIC, min_rows=200), (signal > 1) * 1.0
    theirs, ours, _ = both_ways(X, y, None, rules, np.zeros(1), [9000], 20, n_rows=2**45)

    def loss(trees):
        form = BoostedTrees(trees, "squared_error", 1, np.full(1, 0.1), "logistic")
        return -np.log(form.predict(X)[np.arange(len(y)), y.astype(int)]).mean()

    assert loss(ours) == pytest.approx(loss(theirs), rel=0.02)


def test_level_sums_of_parts_are_those_of_the_whole(rng):
    codes, folds = rng.integers(200, size=5000), rng.integers(N_FOLDS, size=5000)
    weights, response = rng.random(5000), rng.normal(size=200)[codes] + rng.normal(size=5000)
    whole, first, rest = (
        LevelSums.of(codes[own], folds[own], 200, weights[own], response[own])
        for own in (slice(None), slice(900), slice(900, None))
    )
    for ours, theirs in zip(first.plus(rest).scores(), whole.scores(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@given(st.integers(0, 1000), st.sampled_from([1, 2, 5]), st.integers(0, 3000))
@settings(max_examples=20)
def test_totals_of_parts_give_every_metric(seed, width, cut):
    rng = np.random.default_rng(seed)
    if width == 1:
        truth = 1e6 + rng.normal(size=3000)
        answers = truth[:, None] + rng.standard_t(3, size=(3000, 1))
        judge, chosen = Judge("rmse", Outcome()), answers[:, 0]
    else:
        answers = rng.dirichlet(np.full(width, 0.5), 3000)
        truth, chosen = (
            (answers.cumsum(axis=1) < rng.random((3000, 1))).sum(axis=1),
            answers.argmax(1),
        )
        outcome = Outcome(1, (np.arange(width),))
        judge = Judge("log_loss", outcome, 1 if width == 2 else None, rng.random((width, width)))
    results = Results(truth, answers, chosen, rng.random(3000), np.zeros(3000, int))
    first, rest = (Totals.of(results.of_rows(own)) for own in (slice(cut), slice(cut, None)))
    for name, score in first.plus(rest).scores(judge, judge.names).items():
        is_rounded = name in ("roc_auc", "average_precision", "median_absolute_error")
        assert score == pytest.approx(judge.score(results, name), rel=5e-4 if is_rounded else 1e-9)
