"""Frames as they are: categories, gaps and dates, including inputs that broke other libraries."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow
from hedgerow import DecisionTreeClassifier, HedgerowError, RandomForestClassifier
from hedgerow.tables.frames import numbers_of
from hedgerow.tables.schema import fit_schema


def test_categories_match_by_value_in_any_batch(make_frame, tmp_path):
    fitted = DecisionTreeClassifier().fit(make_frame({"c": list("abc") * 30}), [0, 1, 2] * 30)
    hedgerow.save(fitted, tmp_path / "tree")
    for tree in (fitted, hedgerow.load(tmp_path / "tree")):
        assert tree.predict(
            pd.DataFrame({"c": pd.Categorical(["c", "b"], ["c", "b"])})
        ).tolist() == [2, 1]
        assert tree.predict(make_frame({"c": ["c"]})).tolist() == [2]
        assert tree.predict(make_frame({"c": ["b"] * 100})).tolist() == [1] * 100


def test_integer_categories_from_any_container():
    tree = DecisionTreeClassifier().fit(
        pd.DataFrame({"c": pd.Categorical([10, 20, 30])}), [1, 0, 1]
    )
    assert tree.get_n_leaves() == 2
    for rows in (
        np.array([[10], [20]]),
        [[10.0], [20.0]],
        pl.DataFrame({"c": [10, 20]}),
        pl.DataFrame({"c": ["10", "20"]}),
    ):
        assert tree.predict(rows).tolist() == [1, 0]


def test_columns_match_by_name(make_frame):
    tree = DecisionTreeClassifier().fit(
        make_frame({"price": [0, 1, 0, 1], "q": [0, 0, 1, 1]}), [0, 1, 0, 1]
    )
    assert tree.predict(
        make_frame({"extra": ["x", "y"], "q": [0, 1], "price": [1, 0]})
    ).tolist() == [1, 0]
    assert tree.predict(make_frame({"q": [0], "price": [1]})).tolist() == [1]
    with pytest.raises(HedgerowError, match=r'no column "price".*Did you mean "prise"'):
        tree.predict(make_frame({"q": [0], "prise": [1]}))


@pytest.mark.parametrize("n_copies", [1, 40])
def test_a_gap_is_not_the_text_nan_and_a_new_level_is_a_gap(make_frame, n_copies):
    values = ["x", "nan", None, ""]
    tree = DecisionTreeClassifier().fit(
        make_frame({"c": values * n_copies}), [0, 1, 2, 3] * n_copies
    )
    assert (
        tree.predict(make_frame({"c": [*values, "new"] * n_copies})).tolist()
        == [0, 1, 2, 3, 2] * n_copies
    )


@pytest.mark.parametrize("larger", ["a", "b", "c"])
def test_a_gap_that_training_never_saw_takes_the_larger_side(make_frame, larger):
    levels = ["a", "b", "c"] + [larger] * 5
    tree = DecisionTreeClassifier().fit(make_frame({"c": levels}), levels)
    assert tree.predict(make_frame({"c": [None, "new"]})).tolist() == [larger] * 2


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float64", "boolean", "int64[pyarrow]", "bool[pyarrow]", object]
)
def test_pandas_na_is_a_gap(dtype):
    values = [False, True, pd.NA] if "bool" in str(dtype) else [0, 1, pd.NA]
    frame = pd.DataFrame({"x": pd.array(values, dtype=dtype)})
    tree = DecisionTreeClassifier().fit(frame, [0, 1, 2])
    assert tree.predict(frame).tolist() == tree.predict([[0], [1], [np.nan]]).tolist() == [0, 1, 2]
    assert tree.predict(frame[2:]).tolist() == [2]


def test_empty_columns(make_frame):
    frame = make_frame({"none": [None] * 4, "nan": [np.nan] * 4, "c": ["a", "a", None, None]})
    forest = RandomForestClassifier(bootstrap=False).fit(frame, [1, 1, 0, 0])
    assert forest.feature_importances_.tolist() == [0, 0, 1]
    assert forest.predict(frame).tolist() == [1, 1, 0, 0]
    for gap in (None, np.nan):
        assert forest.predict(make_frame({"none": ["z"], "nan": [None], "c": [gap]})).tolist() == [
            0
        ]


def test_polars_and_pandas_give_one_model(rng):
    levels = rng.choice(list("abcde"), 600)
    frame = pl.DataFrame(
        {
            "categorical": pl.Series(levels, dtype=pl.Categorical),
            "enum": pl.Series(levels[::-1], dtype=pl.Enum(list("zedcba"))),
            "time": rng.integers(10**15, size=600).astype("M8[us]"),
            "span": rng.integers(10**9, size=600).astype("m8[us]"),
            "count": rng.integers(9, size=600),
        }
    ).with_columns(pl.when(pl.lit(pl.Series(rng.random(600) < 0.9))).then(pl.all()).name.keep())
    y, tables = (
        rng.integers(3, size=600),
        [frame, frame.to_pandas(), frame.to_pandas().astype(object)],
    )
    answers = [
        RandomForestClassifier(5, random_state=0).fit(table, y).predict_proba(other)
        for table in tables
        for other in tables
    ]
    assert all(np.array_equal(own, answers[0]) for own in answers)


def test_near_dates_and_seconds_stay_distinct(make_frame):
    noon = dt.datetime(2024, 1, 1, 12)
    for values in (
        [20240101, 20240102],
        [1_700_000_000, 1_700_000_001],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        [noon, noon + dt.timedelta(microseconds=1)],
        [dt.time(9), dt.time(9, 0, 1)],
    ):
        frame = make_frame({"when": values})
        assert DecisionTreeClassifier().fit(frame, [0, 1]).predict(frame).tolist() == [0, 1]


def test_times_are_compared_in_utc(make_frame):
    tree = DecisionTreeClassifier().fit(
        make_frame({"t": [dt.datetime(2024, 1, 1, hour) for hour in (10, 12)]}), [0, 1]
    )
    in_tokyo = pd.DataFrame(
        {"t": pd.to_datetime(["2024-01-01 19:30", "2024-01-01 20:30"]).tz_localize("Asia/Tokyo")}
    )
    as_text = make_frame({"t": ["2024-01-01T12:30+02:00", "2024-01-01 11:30"]})
    for rows in (
        in_tokyo,
        pl.from_pandas(in_tokyo),
        in_tokyo.convert_dtypes(dtype_backend="pyarrow"),
        as_text,
    ):
        assert tree.predict(rows).tolist() == [0, 1]
    with pytest.raises(HedgerowError, match='Column "t" held a time'):
        tree.predict(make_frame({"t": [5]}))


def test_integers_that_would_merge_are_refused(make_frame):
    pair = [2**53, 2**53 + 1]
    tables = (
        make_frame({"x0": pair}),
        np.array(pair)[:, None],
        pl.DataFrame({"x0": [*pair, None]}),
        pd.DataFrame({"x0": pd.array([*pair, None])}),
        [[2**70], [2**70 + 1]],
    )
    for table in tables:
        with pytest.raises(HedgerowError, match=r'"x0" has integers beyond 2\*\*53'):
            DecisionTreeClassifier().fit(table, range(len(table)))


def test_text_in_a_number_column_names_the_cell(make_frame):
    tree = DecisionTreeClassifier().fit(make_frame({"x": [1, 2]}), [0, 1])
    with pytest.raises(HedgerowError, match='"x" has "ten" in row 2'):
        tree.predict(make_frame({"x": ["1", "ten"]}))


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(min_samples_leaf=20),
        RandomForestClassifier(40),
        hedgerow.ExtraTreesClassifier(40),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_levels", [300, 5000, 100_000])
def test_a_noise_column_of_many_levels_does_not_crowd_out_the_others(estimator, n_levels, rng):
    x = rng.normal(size=(16_000, 3))
    y = x[:, 0] + x[:, 1] + rng.normal(size=16_000) > 0
    frame = pl.from_numpy(x).with_columns(noise=rng.integers(n_levels, size=16_000).astype(str))
    model = estimator.set_params(random_state=0).fit(frame[:8000], y[:8000])
    assert model.feature_importances_[3] < model.feature_importances_[2] + 0.03
    assert model.score(frame[8000:], y[8000:]) > 0.765  # the best possible is 0.80


@pytest.mark.parametrize("n_classes", [2, 7])
def test_a_telling_column_of_many_levels_is_learned(n_classes, rng):
    codes = rng.integers(3000, size=40_000)
    frame, y = (
        pl.DataFrame({"c": codes.astype(str), "x": rng.random(40_000)}),
        rng.integers(n_classes, size=3000)[codes],
    )
    forest = RandomForestClassifier(20, random_state=0).fit(frame[:30_000], y[:30_000])
    assert forest.score(frame[30_000:], y[30_000:]) > 0.99


@pytest.mark.parametrize("n_levels", [50, 500])
def test_out_of_bag_is_at_chance_on_a_random_target(n_levels, rng):
    frame = pl.DataFrame(
        {"c": rng.integers(n_levels, size=2000).astype(str), "x": rng.random(2000)}
    )
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(
        frame, rng.integers(2, size=2000)
    )
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.04)


def test_forests_search_subsets_afresh_below_the_root(rng):
    levels, is_large = rng.choice(list("abcdef"), 4000), rng.random(4000) < 0.5
    y = 10.0 * is_large + np.where(
        is_large, np.isin(levels, list("abc")), np.isin(levels, list("ade"))
    )
    frame = pl.DataFrame({"c": levels, "large": is_large})
    np.testing.assert_allclose(
        hedgerow.RandomForestRegressor(5, max_depth=2).fit(frame, y).predict(frame), y
    )


def test_monotone_constraints_by_name(make_frame):
    frame, y = make_frame({"x": [1, 2, 3, 4], "c": list("aaaa")}), [4, 3, 2, 1]
    assert hedgerow.DecisionTreeRegressor(monotonic_cst={"x": 1}).fit(frame, y).get_n_leaves() == 1
    with pytest.raises(HedgerowError, match='"c" is a category'):
        hedgerow.DecisionTreeRegressor(monotonic_cst={"c": 1}).fit(frame, y)


@pytest.mark.parametrize(("n_levels", "n_rows"), [(20, 1000), (100, 20_000)])
def test_levels_that_matter_only_together(n_levels, n_rows, rng):
    codes = rng.integers(n_levels, size=(2 * n_rows, 2))
    is_odd = rng.permutation(n_levels) % 2 == 1
    frame, y = pl.from_numpy(codes).cast(pl.String), is_odd[codes[:, 0]] ^ is_odd[codes[:, 1]]
    forest = RandomForestClassifier(50, random_state=0).fit(frame[:n_rows], y[:n_rows])
    assert forest.score(frame[n_rows:], y[n_rows:]) > 0.85


@pytest.mark.parametrize("estimator", [RandomForestClassifier, hedgerow.ExtraTreesClassifier])
def test_many_category_columns_do_not_leak_out_of_bag(estimator, rng):
    frame = pl.from_numpy(rng.integers(30, size=(2000, 20))).cast(pl.String)
    forest = estimator(bootstrap=True, oob_score=True, random_state=0)
    assert forest.fit(frame, rng.integers(2, size=2000)).oob_score_ < 0.54


def test_fractions_held_as_text_are_numbers(make_frame):
    tree = DecisionTreeClassifier().fit(make_frame({"x": ["0.5", "10.5", "", "2"]}), [0, 1, 2, 0])
    assert tree.predict(make_frame({"x": ["0.7", "99", None]})).tolist() == [0, 1, 2]


def test_one_numbered_column_does_not_stop_matching_by_name():
    frame = pd.DataFrame({"a": [0, 1], 0: [1, 0]})
    assert DecisionTreeClassifier().fit(frame, [0, 1]).predict(frame[[0, "a"]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "values", [np.array(["2024-01-01", "2024-01-02T09"], "M8[us]"), np.array([0.1, 0.2])]
)
def test_levels_that_are_not_text_match_their_plain_column(values):
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"c": pd.Categorical(values)}), [0, 1])
    plain = values.astype(np.float32) if values.dtype == float else values
    assert tree.predict(pl.DataFrame({"c": plain})).tolist() == [0, 1]


def test_changes_that_a_forest_cannot_honour_are_refused(make_frame):
    forest = RandomForestClassifier(2, warm_start=True).fit(make_frame({"c": ["x", "y"]}), [0, 1])
    with pytest.raises(TypeError, match="Assign a new list"):
        forest.estimators_.pop()
    forest.estimators_ += forest.estimators_
    assert forest.apply(make_frame({"c": ["x"]})).shape == (1, 4)
    with pytest.raises(HedgerowError, match='"c" has a level that the first fit lacked'):
        forest.set_params(n_estimators=9).fit(make_frame({"c": ["u", "v"]}), [0, 1])


def test_a_polars_category_shares_its_codes_with_other_columns(rng):
    pl.Series([f"other{own}" for own in range(300)], dtype=pl.Categorical)
    levels = [None if own == 0 else f"level{own}" for own in rng.integers(9, size=500)]
    y = [own in ("level2", "level7", None) for own in levels]
    model = hedgerow.DecisionTreeClassifier().fit(pl.DataFrame({"a": levels}), y)
    for dtype in (pl.Categorical, pl.Enum([f"level{own}" for own in range(20, 0, -1)])):
        assert model.predict(pl.DataFrame({"a": pl.Series(levels, dtype=dtype)})).tolist() == y
        gaps = pl.DataFrame({"a": pl.Series([None] * 99, dtype=dtype)})
        assert model.predict(gaps).all()


def test_many_rows_of_polars_with_gaps_are_read_as_a_few_are():
    kinds = {"^a$": pl.Int64, "*": pl.Float32, "b": pl.Int32, "c": pl.Float64}
    frame = pl.DataFrame({name: [2**24, None, 3] * 3000 for name in kinds}, schema=kinds)
    np.testing.assert_array_equal(numbers_of(frame), np.tile([[2**24], [np.nan], [3]], (3000, 4)))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_thousands_of_levels_in_polars_are_found_as_in_a_dict(dtype, rng):
    known = [f"level {own}" for own in range(0, 9000, 2)]
    schema, _ = fit_schema(pl.DataFrame({"a": known}))
    given = [None if own < 50 else f"level {own}" for own in rng.integers(9000, size=20_000)]
    places = {level: place for place, level in enumerate(sorted(known))}
    found = schema.encode(pl.DataFrame({"a": given}, {"a": dtype}))
    np.testing.assert_array_equal(found[:, 0], [places.get(own, np.nan) for own in given])
