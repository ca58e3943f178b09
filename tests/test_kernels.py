"""The small kernels against NumPy."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

import hedgerow
import naive
from hedgerow.engine import lanes
from hedgerow.engine.elementary import exp, log
from hedgerow.engine.ranks import DENSE, rank_table
from hedgerow.engine.resampling import drawn_rows, new_bootstrap
from hedgerow.engine.sorting import float_key, floats_of, new_sorter, sort


def unpack(ranks, index, n_rows):
    column = ranks.columns[index]
    size = n_rows if column["n_entries"] == DENSE else column["n_entries"]
    start = column["first_byte"]
    cells = ranks.cells[start : start + (size << column["shift"])].view(f"u{1 << column['shift']}")
    if column["n_entries"] != DENSE:
        stored, cells = cells, np.full(n_rows, column["zero_rank"])
        cells[ranks.entry_rows[column["first_entry"] :][:size]] = stored
    return cells, ranks.values[column["first_value"] :][: column["n_values"]]


def assert_ranked(table, dense):
    ranks = rank_table(table, n_threads=2)
    for index, column in enumerate(dense.T):
        for found, expected in zip(
            unpack(ranks, index, len(dense)), naive.ranks(column), strict=True
        ):
            np.testing.assert_array_equal(found, expected)


@given(arrays(float, st.tuples(st.integers(1, 70), st.integers(1, 4))))
def test_ranks_of_any_floats(table):
    assert_ranked(table, table)


@pytest.mark.parametrize("n_values", [255, 256, 257, 65_535, 65_536, 70_000])
def test_ranks_at_each_width_with_a_gap(rng, n_values):
    column = rng.permutation(np.append(rng.normal(size=n_values), np.nan))
    table = np.column_stack([column, np.sign(column), column[::-1]])
    assert_ranked(table, table)


def test_sparse_ranks(rng):
    dense = rng.normal(size=(400, 6)) * (rng.random((400, 6)) < [0, 0.01, 0.05, 0.5, 1, 0.02])
    dense[3, 1] = np.nan
    assert_ranked(scipy.sparse.csr_array(dense), dense)


@njit
def sort_floats(values, sorter):
    for at, value in enumerate(values):
        sorter.keys[0, at] = float_key(value)
    return sort(sorter, len(values))


@given(arrays(float, st.integers(0, 200), elements=st.floats(allow_nan=False)))
def test_sort_is_stable_and_keys_reverse(values):
    sorter = new_sorter(len(values))
    line = sort_floats(values, sorter)
    np.testing.assert_array_equal(sorter.positions[line], np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(floats_of(sorter.keys[line]), np.sort(values))


def test_sort_of_values_that_differ_only_in_late_digits(rng):
    values = np.append(1 + rng.integers(500, size=2000) * 1e-13, -7.0)
    sorter = new_sorter(len(values))
    order = sorter.positions[sort_floats(values, sorter)]
    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))


@njit
def use_exp(values, powers):
    lanes.store(powers, 0, exp(lanes.load(values, 0)))


@given(arrays(float, 16, elements=st.floats(-1000, 1000) | st.floats(-2, 2)))
def test_exp_equals_numpys(values):
    use_exp(values, powers := np.empty(16))
    np.testing.assert_allclose(powers, np.exp(np.clip(values, -300, 300)), rtol=1e-11)


@njit
def use_lanes(values, picks, size, packed, gathered, logs):
    own, inside = lanes.load(values, 0), lanes.first(size)
    is_large = inside & (own > 1.0)
    lanes.compress(packed, 1, own, is_large)
    lanes.store(
        gathered, 0, lanes.gather(values, 0, lanes.load(picks, 0), inside, lanes.repeat(-1.0))
    )
    lanes.store(logs, 0, log(own))
    kept = lanes.where(inside, own, 0.0)
    return (
        lanes.total(kept),
        lanes.smallest(own),
        lanes.largest(own),
        lanes.count(is_large),
        lanes.first_set(is_large),
    )


@given(
    arrays(float, 16, elements=st.floats(1e-200, 1e200) | st.floats(0.5, 2)),
    arrays(np.int32, 16, elements=st.integers(0, 15)),
    st.integers(0, 20),
)
def test_lanes(values, picks, size):
    packed, gathered, logs = np.zeros(18), np.zeros(16), np.zeros(16)
    total, *exact = use_lanes(values, picks, size, packed, gathered, logs)
    large = np.flatnonzero(values[:size] > 1)
    assert total == pytest.approx(values[:size].sum(), rel=1e-14)
    assert exact == [values.min(), values.max(), len(large), min(large, default=16)]
    np.testing.assert_array_equal(packed, np.pad(values[large], (1, 17 - len(large))))
    np.testing.assert_array_equal(gathered, np.where(np.arange(16) < size, values[picks], -1))
    np.testing.assert_allclose(logs, np.log(values), rtol=2e-15)


@pytest.mark.parametrize(
    "chances", [np.ones(50), np.arange(1.0, 51), np.r_[np.ones(49), 500], np.r_[500, 1, 1, 60]]
)
def test_bootstrap_follows_the_chances(chances):
    counts = np.bincount(drawn_rows(new_bootstrap(200_000, chances), 7, len(chances)))
    assert scipy.stats.chisquare(counts, 200_000 * chances / chances.sum()).pvalue > 0.001


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingClassifier"])
@given(seed=st.integers(0, 1000), n_classes=st.integers(2, 4), has_gaps=st.booleans())
@settings(max_examples=15)
def test_skipping_zeros_gives_the_answers_of_walking(name, seed, n_classes, has_gaps):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 80)) * (rng.random((600, 80)) < 0.04)
    X[(X > 1) & has_gaps] = np.nan
    y = (np.nan_to_num(X, nan=3) @ rng.normal(size=80)).argsort().argsort() * n_classes // 600
    model = getattr(hedgerow, name)(n_estimators=5, min_samples_leaf=2, random_state=0).fit(X, y)
    with mock.patch("hedgerow.models.ensemble.pays", return_value=True) as asked:
        skipped = model.predict_proba(scipy.sparse.csr_array(X))
    assert asked.called
    np.testing.assert_array_equal(skipped, model.predict_proba(X))
