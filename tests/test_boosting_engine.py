"""The leaf-wise grower against a float64 twin and LightGBM, and its parts against plain NumPy."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import log_loss

import naive_boosting
from hedgerow import GradientBoostingClassifier, GradientBoostingRegressor
from hedgerow.engine import bins
from hedgerow.engine.boosting import rounds, state
from hedgerow.engine.boosting.crews import crew_count
from hedgerow.models.node_table import NodeTable

PLAIN = {
    "n_estimators": 6,
    "learning_rate": 0.3,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 5,
    "l2_regularization": 0.5,
    "subsample": 1.0,
    "max_features": 1.0,
    "random_cuts": False,
}


def plain(loss="squared_error", **settings):
    kind = GradientBoostingClassifier if loss == "log_loss" else GradientBoostingRegressor
    return kind(loss=loss, random_state=0, **PLAIN | settings)


def coarse_table(rng, n_rows=1500):
    """Columns of 2 to 40 values, some with gaps, of which several share a bundle."""
    X = rng.integers([2, 3, 2, 12, 40, 25], size=(n_rows, 6)).astype(float)
    signal = X[:, 0] * X[:, 3] / 8 + np.sin(X[:, 4] / 6) - X[:, 1] / 2
    X[:, [1, 4]] += np.where(rng.random((n_rows, 2)) < 0.15, np.nan, 0)
    return X, signal + rng.normal(size=n_rows) / 2


def assert_like_twin(X, y, weights=None, loss="squared_error", tolerance=1e-8, **settings):
    model = plain(loss, **settings).fit(X, y, weights)
    weights = np.ones(len(X)) if weights is None else weights
    expected = naive_boosting.boost(X, y, weights, model._form.baseline, loss, PLAIN | settings)
    np.testing.assert_allclose(model.predict_raw(X), expected.squeeze(), tolerance, tolerance)
    return model


TARGETS = {
    "squared_error": lambda y: y,
    "log_loss": lambda y: (y > 0).astype(int),
    "log_loss, 3 classes": lambda y: np.digitize(y, [-0.5, 0.5]),
    "poisson": lambda y: np.floor(np.exp(y)),
    "tweedie": lambda y: np.maximum(y, 0),
    "gamma": np.exp,
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", TARGETS)
def test_every_newton_loss_equals_the_twin(name, is_weighted, rng):
    X, y = coarse_table(rng)
    weights = rng.random(len(y)) + 0.1 if is_weighted else None
    assert_like_twin(X, TARGETS[name](y), weights, name.split(",")[0])


@given(st.integers(0, 10**6), st.integers(2, 200), st.integers(1, 9), st.integers(2, 20))
def test_any_small_fit_equals_the_twin(seed, n_rows, leaf_rows, n_leaves):
    X, y = coarse_table(np.random.default_rng(seed), n_rows)
    assert_like_twin(X, y, n_estimators=2, min_samples_leaf=leaf_rows, max_leaf_nodes=n_leaves)


def test_heavy_tails_leave_the_small_residuals_their_precision(rng):
    X, y = coarse_table(rng)
    X[:, 2] = np.arange(len(X)) < 20
    y[:20] = 1e9 * rng.pareto(1.0, 20)
    assert_like_twin(
        X,
        y,
        tolerance=1e-4,  # beside targets of 1e10
        learning_rate=1.0,
        l2_regularization=0.0,
        min_samples_leaf=1,
        max_leaf_nodes=40,
    )


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_weights_that_span_nine_orders_of_magnitude(loss, rng):
    X, y = coarse_table(rng)
    weights = np.where(X[:, 0] == 0, 1e9, 1.0) * (0.5 + rng.random(len(y)))
    X = X[:, [0, 3]]  # few cells, so that the light rows get leaves too
    model = assert_like_twin(X, TARGETS[loss](y), weights, loss, 1e-6, max_leaf_nodes=24)
    assert len(np.unique(model.predict_raw(X[X[:, 0] == 1]))) == 12


def test_late_rounds_go_on_as_the_gradients_vanish(rng):
    X = rng.integers(6, size=(300, 2)).astype(float)
    y = rng.normal(size=6)[X[:, 0].astype(int)] + rng.normal(size=6)[X[:, 1].astype(int)]
    model = assert_like_twin(
        X, y, tolerance=1e-12, n_estimators=150, learning_rate=1.0, l2_regularization=0.0
    )
    assert model.history_["train"][-1] < 1e-18


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_the_precision_that_a_row_has_among_100_million(loss, rng, monkeypatch):
    """Each row gets the few hundred units of hessian that it would have in so large a table."""
    X, y = coarse_table(rng)
    spare_bits = (10**8 // len(y)).bit_length()
    new_rows = state.new_rows
    monkeypatch.setattr(
        "hedgerow.trees.boosting_run.new_rows",
        lambda *given: new_rows(*given)._replace(count_bits=(10**8).bit_length() + spare_bits),
    )
    # The first trees are the twin's. Later a near tie may go the other way, which costs nothing.
    assert_like_twin(X, TARGETS[loss](y), loss=loss, n_estimators=2)
    coarse = plain(loss, n_estimators=30).fit(X, TARGETS[loss](y)).history_["train"]
    monkeypatch.undo()
    fine = plain(loss, n_estimators=30).fit(X, TARGETS[loss](y)).history_["train"]
    np.testing.assert_allclose(coarse, fine, rtol=0.03)


@pytest.mark.parametrize("name", ["squared_error", "log_loss", "log_loss, 3 classes"])
def test_lightgbm_makes_the_same_model(name, rng):
    X, y = coarse_table(rng)
    y, loss = TARGETS[name](y), name.split(",")[0]
    kind = lightgbm.LGBMClassifier if loss == "log_loss" else lightgbm.LGBMRegressor
    theirs = kind(n_estimators=6, learning_rate=0.3, num_leaves=8, reg_lambda=0.5, verbose=-1)
    theirs.set_params(min_child_samples=1, n_jobs=1).fit(X, y)
    ours, method = (
        plain(loss, min_samples_leaf=1).fit(X, y),
        "predict_proba" if loss == "log_loss" else "predict",
    )
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.75])
def test_a_leaf_moves_to_the_weighted_quantile_of_its_rows(level, rng):
    X, y = coarse_table(rng)
    weights = rng.integers(1, 4, len(y))
    model = plain(
        "quantile", quantile=level, n_estimators=1, learning_rate=1.0, l2_regularization=0
    )
    leaves, answers = model.fit(X, y.round(1), weights).apply(X)[:, 0], model.predict(X)
    for leaf in np.unique(leaves):
        repeated = np.repeat(y.round(1), weights * (leaves == leaf))
        expected = np.quantile(repeated, level, method="averaged_inverted_cdf")
        np.testing.assert_allclose(answers[leaves == leaf], expected, atol=1e-12)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_a_sparse_matrix_gives_the_model_of_its_dense_form(layout, rng):
    X = rng.normal(size=(9000, 40)) * (rng.random((9000, 40)) < np.geomspace(0.001, 0.5, 40))
    y = X[:, 5:].sum(axis=1) + rng.normal(size=9000)
    X[rng.random(X.shape) < 0.003] = np.nan
    sparse = scipy.sparse.coo_array(X).asformat(layout)
    one, other = (
        plain(max_leaf_nodes=60).fit(own, y, eval_set=(held, y))
        for own, held in ((X, sparse), (sparse, X))
    )
    np.testing.assert_array_equal(one.predict(sparse), other.predict(X))
    np.testing.assert_array_equal(one.history_["validation"], other.history_["validation"])
    np.testing.assert_allclose(other.history_["validation"], other.history_["train"])


def test_a_tree_with_no_room_for_its_histograms_is_the_same(rng, monkeypatch):
    X, y = coarse_table(rng)
    expected = plain(max_leaf_nodes=50).fit(X, y).predict(X)
    for room in (0, 20_000):
        monkeypatch.setattr(state, "_HISTOGRAM_BYTES", room)
        np.testing.assert_array_equal(plain(max_leaf_nodes=50).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("loss", ["log_loss", "huber"])
def test_any_number_of_threads_gives_one_model(loss, rng, monkeypatch, make_frame):
    monkeypatch.setattr("hedgerow.trees.boosting_search.usable_cpus", lambda: 16)
    X, y = coarse_table(rng, 90_000)
    frame = make_frame(
        {"c": rng.choice(list("abcdefg"), len(y))} | dict(zip("uvwxyz", X.T, strict=True))
    )
    y, weights = np.digitize(y, [-0.5, 0.5]) if loss == "log_loss" else y, rng.random(len(y))
    chancy = {"n_estimators": 3, "subsample": 0.8, "max_features": 4, "random_cuts": True}
    first, *others = (plain(loss, **chancy, n_jobs=n).fit(frame, y, weights) for n in (1, 2, 3, 10))
    for other in others:
        np.testing.assert_array_equal(other.predict_raw(frame), first.predict_raw(frame))
        np.testing.assert_array_equal(other.history_["train"], first.history_["train"])


@pytest.mark.parametrize("table", ["levels", "sparse", "quantiles"])
def test_any_number_of_crews_gives_one_model(table, rng, monkeypatch, make_frame):
    """Each table has something that a tree overwrites: stand-ins, a spare line, or residuals."""
    monkeypatch.setattr("hedgerow.trees.boosting_search.usable_cpus", lambda: 16)
    X, y = coarse_table(rng, 12_000)
    model = plain("log_loss", n_estimators=6)
    if table == "quantiles":
        model = plain("quantile", quantile=[0.1, 0.5, 0.9], n_estimators=6)
    else:
        y = y.argsort().argsort() * 5 // len(y)
    if table == "levels":
        levels = (rng.integers(4, size=len(y)) + 3 * y).astype(str)
        X = make_frame({"c": np.char.add("c", levels)} | dict(zip("uvwxyz", X.T, strict=True)))
    elif table == "sparse":
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.05))
    found = []
    for n_crews, n_threads in ((1, 1), (2, 2), (3, 3), (2, 4)):
        monkeypatch.setattr("hedgerow.trees.boosting_run.crew_count", lambda *_, n=n_crews: n)
        model.set_params(n_jobs=n_threads).fit(X, y)
        found.append(np.append(model.predict_raw(X), model.history_["train"]))
        np.testing.assert_array_equal(found[-1], found[0])


@pytest.mark.parametrize("n_threads", [1, 2, 3])
def test_groups_that_reuse_a_tally_give_the_same_model(n_threads, rng, monkeypatch, make_frame):
    """The table has bundles, columns alone, and stand-ins for a category."""
    monkeypatch.setattr("hedgerow.trees.boosting_search.usable_cpus", lambda: 16)
    monkeypatch.setattr("hedgerow.trees.boosting_run.crew_count", lambda *_: 1)
    X, y = coarse_table(rng, 30_000)
    X = np.column_stack([X, y[:, None] + 3 * rng.normal(size=(len(y), 12))])
    y = y.argsort().argsort() * 5 // len(y)
    levels = np.char.add("c", (rng.integers(4, size=len(y)) + 3 * y).astype(str))
    frame = make_frame({f"x{at}": own for at, own in enumerate(X.T)} | {"c": levels})
    model = plain("log_loss", n_estimators=3, max_leaf_nodes=20, n_jobs=n_threads)
    expected = model.fit(frame, y).predict_raw(frame)
    monkeypatch.setattr("hedgerow.engine.boosting.table._CACHED_BUNDLES", 2)
    np.testing.assert_array_equal(model.fit(frame, y).predict_raw(frame), expected)


def test_crews_are_for_small_tables_and_for_outputs_that_share_out_evenly():
    assert crew_count(2, 26, 16_000, 16, 31) == crew_count(2, 3, 5000, 10, 31) == 2
    assert crew_count(2, 3, 10**7, 20, 31) == crew_count(64, 1, 5000, 10, 31) == 1
    assert crew_count(64, 26, 16_000, 16, 31) == 26
    assert crew_count(64, 26, 1000, 10_000, 31) == 1  # their histograms would fill the memory


@pytest.mark.parametrize("n_fitted", [999, 1024, 1030, 20_000])
def test_the_history_is_the_log_loss_on_either_side_of_the_last_fitted_row(n_fitted, rng):
    X, y = coarse_table(rng, n_fitted + 45)
    parts = [(X[rows], y[rows] > 0) for rows in (slice(n_fitted), slice(n_fitted, None))]
    model = plain("log_loss", n_estimators=3, early_stopping=False)
    model.fit(*parts[0], eval_set=parts[1])
    for name, (rows, truth) in zip(("train", "validation"), parts, strict=True):
        expected = [log_loss(truth, own) for own in model.staged_predict_proba(rows)]
        np.testing.assert_allclose(model.history_[name], expected, rtol=1e-10)


def test_the_leader_does_the_work_of_helpers_that_never_come(rng, monkeypatch):
    X, y = coarse_table(rng, 20_000)
    expected = plain(n_jobs=1).fit(X, y).predict(X)
    beside = rounds.beside
    monkeypatch.setattr(rounds, "beside", lambda jobs, stop: beside([], stop))
    np.testing.assert_array_equal(plain(n_jobs=2).fit(X, y).predict(X), expected)


def test_leaves_hold_true_counts_when_there_are_over_100(rng):
    X, y = rng.normal(size=(1000, 4)), rng.normal(size=1000)
    model = plain(n_estimators=60, max_leaf_nodes=127, min_samples_leaf=3).fit(X, y > 0)
    for index, leaves in enumerate(model.apply(X).T):
        table = NodeTable(model._form, index)
        counts = np.bincount(leaves, minlength=len(table.jumps))[table.is_leaf]
        np.testing.assert_array_equal(counts, table.n_rows[table.is_leaf])
        assert len(counts) == 127
        assert counts.min() >= 3


def test_a_subset_split_finds_levels_that_no_one_order_keeps_together(rng, make_frame):
    side, level = rng.integers(2, size=8000), rng.integers(8, size=8000)
    effects = np.array([[0, 1, 0, 1, 0, 1, 0, 1], [10, 10, 11, 11, 10, 10, 11, 11]])
    frame = make_frame({"side": side, "level": np.array(list("abcdefgh"))[level]})
    model = plain(n_estimators=1, learning_rate=1.0, max_leaf_nodes=4, l2_regularization=0)
    np.testing.assert_allclose(
        model.fit(frame, effects[side, level]).predict(frame), effects[side, level], atol=1e-9
    )


@pytest.mark.parametrize("max_bins", [5, 255])
@pytest.mark.parametrize("n_leaves", [3, 33, 70, 256, 257])
def test_replay_the_walker_and_the_fit_agree(n_leaves, max_bins, rng, make_frame):
    def table(n_rows, levels):
        number = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
        number[:4] = np.inf, -np.inf, 0.0, -0.0
        return make_frame(
            {"n": number, "m": rng.normal(size=n_rows), "c": rng.choice(levels, n_rows)}
        )

    X, new = table(6000, list("abcdefghijkl")), table(700, list("abcdefghijklz"))
    y, new_y = rng.normal(size=6000), rng.normal(size=700)
    model = plain(max_leaf_nodes=n_leaves, max_bins=max_bins, min_samples_leaf=1, warm_start=True)
    model.fit(X, y)
    # New rows bring new thresholds: more than fit one byte.
    model.set_params(n_estimators=30).fit(
        table(6000, list("abcdefghijkl")), y, eval_set=(new, new_y)
    )
    *_, walked = model.staged_predict(new)
    np.testing.assert_array_equal(model.predict(new), walked)
    np.testing.assert_array_equal(model.predict(new[:5]), walked[:5])
    assert model.history_["validation"][-1] == pytest.approx(np.mean((walked - new_y) ** 2))


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 600), st.just(2)),
        fill=st.nothing() | st.just(0.0),
        elements=st.floats(),
    ),
    st.integers(2, 255),
)
def test_a_bin_counts_the_edges_below_its_value(X, max_bins):
    edges, found = bins.find_edges(X, max_bins, 1), np.empty(X.shape[::-1], np.uint8)
    bins.bin_dense(X, np.arange(2), edges, found, 0, 1)
    for cells, own, start, stop in zip(X.T, found, edges.starts, edges.starts[1:], strict=False):
        np.testing.assert_array_equal(own, np.searchsorted(edges.values[start:stop], cells))
        assert stop - start <= max_bins
        if len(values := np.unique(cells[~np.isnan(cells)])) <= max_bins:
            assert (
                stop - start
                == max(1, len(values))
                >= len(set(own[~np.isnan(cells)]))
                == len(values)
            )


def test_bins_are_even_and_a_common_value_takes_only_one(rng):
    cells = np.where(rng.random(50_000) < 0.8, 0.0, rng.normal(size=50_000))
    edges = bins.find_edges(cells[:, None], 100, 1)
    counts = np.sort(np.bincount(np.searchsorted(edges.values[: edges.starts[1]], cells)))
    assert counts[-1] == (cells == 0).sum()
    assert len(counts) >= 98
    assert counts[-2] < 2 * 10_000 / 99


def test_scattered_values_among_zeros_share_bins_and_repeated_ones_do_not(rng):
    X = np.zeros((5000, 3))
    X[:150, 0], X[:400, 1], X[:60, 2] = rng.random(150), np.arange(400) % 100 + 1, rng.random(60)
    for table in (X, scipy.sparse.csr_array(X)):
        assert np.diff(bins.find_edges(table, 255, 1).starts).tolist() == [1 + 50, 101, 61]
