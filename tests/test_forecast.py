import datetime as dt
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow
from hedgerow import HedgerowError

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

WEEK = np.array([0, 5, 10, 5, 20, 40, -30])


def sales(n_days, seed=0, slope=0.5, noise=3):
    rng, days = np.random.default_rng(seed), np.arange(n_days)
    values = 100 + slope * days + WEEK[days % 7] + rng.normal(0, noise, n_days)
    return pl.DataFrame({"day": np.datetime64("2022-01-03") + days, "sold": values})


def forecast(table, horizon=7, time="day", **options):
    options = {"models": "naive,seasonal-naive,linear", **options}
    return hedgerow.forecast(table, time=time, target="sold", horizon=horizon, **options)


@pytest.mark.parametrize("name", ["ets", "linear", "boosting", "rnn", "blend"])
def test_every_learner_follows_a_season_and_extrapolates_a_trend(name):
    if name == "rnn":
        pytest.importorskip("torch")
    table = sales(200, slope=2)
    found = forecast(table[:186], 14, models=name)
    assert (found.model, found.frequency, found.season) == (name, "day", 7)
    assert found.table["day"].equals(table["day"][186:])
    assert (found.table["forecast"] - table["sold"][186:]).abs().mean() < 5


@pytest.mark.parametrize("models", ["ets,linear,boosting,blend", "rnn"])
def test_no_forecast_sees_a_later_value(models, rng):
    if models == "rnn":
        pytest.importorskip("torch")
    table = sales(130).with_columns(heat=rng.normal(size=130))
    table = table.filter(pl.int_range(130) % 17 != 9)
    cut = table["day"][100]
    later = [
        pl.when(pl.col("day") > cut).then(-7 * pl.col(own)).otherwise(own).alias(own)
        for own in ("sold", "heat")
    ]
    first, second = (
        forecast(own, models=models).backtest.drop("actual")
        for own in (table, table.with_columns(later))
    )
    assert len(early := first.filter(pl.col("origin") <= cut)) > 100
    assert early.equals(second.filter(pl.col("origin") <= cut))
    assert not first.equals(second)


@settings(max_examples=12)
@given(seed=st.integers(0, 1000))
def test_a_random_walk_gets_the_naive_forecast_and_no_claim_of_skill(seed):
    prices = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, 600).cumsum())
    days = np.busday_offset("2020-01-01", np.arange(600))
    found = forecast(pl.DataFrame({"day": days, "sold": prices}), 5)
    assert (found.model, found.frequency, found.beats_naive) == ("naive", "trading day", False)
    assert (found.table["forecast"] == prices[-1]).all()
    assert found.table["day"].to_list() == np.busday_offset(days[-1], np.arange(1, 6)).tolist()
    assert "Nothing beats the naive" in str(found)
    assert abs(found.direction.right - 0.5) < 0.12


def test_a_blend_is_explained_on_a_page_with_no_heading_twice(tmp_path):
    found = forecast(sales(100), models="blend", report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    headings = re.findall("<h2>(.*)</h2>", page)
    assert len(set(headings)) == len(headings) == 4
    assert "The blend is the mean of linear and boosting" in page
    test = found._test
    for first, words in (("blend", "had the least error"), ("linear", "the lead of linear")):
        exact = replace(test, forecasts=test.forecasts | {first: test.truth})
        assert words in repr(replace(found, _test=exact))


def test_intervals_hold_their_share_and_widen():
    held = []
    for seed in range(30):
        table = sales(307, seed, noise=8)
        found = forecast(table[:300], level=0.8).table
        held += table["sold"][300:].is_between(found["lower"], found["upper"]).to_list()
    assert 0.72 < np.mean(held) < 0.88
    walk = forecast(
        sales(300).with_columns(
            sold=1e3 + pl.Series(np.random.default_rng(0).normal(size=300)).cum_sum()
        )
    ).table
    assert (walk["upper"] - walk["lower"]).is_sorted()


def stamps(start, every, count, zone=None):
    return pl.datetime_range(
        start,
        dt.datetime(2100, 1, 1) if every[-1] in "oyq" else start + dt.timedelta(900),
        every,
        time_zone=zone,
        eager=True,
    )[:count]


@pytest.mark.parametrize(
    ("times", "frequency"),
    [
        (stamps(dt.datetime(2020, 1, 1), "1mo", 60).dt.date(), "month"),
        (stamps(dt.datetime(2020, 1, 1), "1mo", 60).dt.month_end().dt.date(), "month"),
        (stamps(dt.datetime(2010, 1, 1), "1q", 40).dt.date(), "quarter"),
        (stamps(dt.datetime(1990, 1, 1), "1y", 30).dt.date(), "year"),
        (stamps(dt.datetime(2020, 1, 5), "1w", 120).dt.date(), "week"),
        (stamps(dt.datetime(2020, 1, 1), "15m", 400), "15 minutes"),
        (stamps(dt.datetime(2023, 10, 20), "1h", 222, "Europe/Paris"), "hour"),
        (stamps(dt.datetime(2023, 1, 1), "1d", 87, "Europe/Paris"), "day"),
        (pl.int_range(1990, 2020, eager=True), "step"),
        (
            pl.select(own := stamps(dt.datetime(2024, 1, 1), "1h", 800))
            .to_series()
            .filter(own.dt.hour().is_between(9, 16) & (own.dt.weekday() < 6)),
            "trading hour",
        ),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_the_next_times_whatever_the_order_and_the_gaps(times, frequency):
    table = pl.DataFrame({"day": times, "sold": np.arange(len(times)) * 2.0})
    past = (
        table[:-4]
        .filter(pl.int_range(len(table) - 4) != 11)
        .sample(fraction=1, shuffle=True, seed=0)
    )
    found = forecast(past, 4)
    assert found.frequency == frequency
    assert found.table["day"].to_list() == times[-4:].to_list()
    assert found.table["forecast"].to_list() == pytest.approx(table["sold"][-4:].to_list(), abs=1.5)


def test_clock_changes_pass_and_other_duplicates_are_named():
    times = stamps(dt.datetime(2023, 10, 20), "1h", 400, "Europe/Paris").dt.replace_time_zone(None)
    table = pl.DataFrame({"day": times, "sold": times.dt.hour()})
    assert forecast(table, 3).table["forecast"].to_list() == pytest.approx([15, 16, 17], abs=0.1)
    with pytest.raises(HedgerowError, match=r"duplicates: 2 rows are of 2023-10-20 05:00.*--group"):
        forecast(pl.concat([table, table[5]]))
    daily = forecast(table[:385], 2, frequency="day", combine="sum", models="naive")
    assert daily.table["forecast"].to_list() == [sum(range(24))] * 2


def test_many_series_share_one_model_whatever_their_sizes_and_spans():
    parts = {
        name: sales(150, at).with_columns(pl.col("sold") * 100**at) for at, name in enumerate("abc")
    }
    pasts = [
        own[30 * at : 143 - at].with_columns(shop=pl.lit(name))
        for at, (name, own) in enumerate(parts.items())
    ]
    found = forecast(pl.concat(pasts), group="shop", models="linear,boosting,blend").table
    for name, own in parts.items():
        both = found.filter(shop=name).join(own, on="day")
        assert len(both) == 7
        assert (both["forecast"] / both["sold"] - 1).abs().mean() < 0.04


def test_a_column_is_used_ahead_only_if_future_rows_have_it(rng):
    offers = rng.random(307) < 0.25
    offers[300:] = [0, 0, 1, 0, 0, 1, 0]
    table = sales(307).with_columns(pl.col("sold") + 60 * offers, offer=offers)
    future, truth = table[300:].drop("sold"), table["sold"][300:]
    blind, told = forecast(table[:300]), forecast(table[:300], future=future)
    assert (
        (told.table["forecast"] - truth).abs().max()
        < 20
        < (blind.table["forecast"] - truth).abs().max()
    )
    assert forecast(pl.concat([table[:300], future], how="diagonal")).table.equals(told.table)
    with pytest.raises(HedgerowError, match='no "offer" for 2022-11-04'):
        forecast(table[:300], future=future[:5])


@pytest.mark.parametrize("values", [[3, 4, 5, 6, 7, 9], [5] * 40, [0] * 30 + [1, 0, 0, 4, 0] * 8])
def test_short_flat_and_sparse_series(values, tmp_path):
    table = sales(len(values)).with_columns(sold=pl.Series(values))
    found = forecast(table, 10, models=None, report=tmp_path / "page.html").table
    assert (found["lower"] >= 0).all()
    assert found["forecast"].is_between(found["lower"], found["upper"]).all()
    assert found["upper"].max() < 10 * max(values)


def test_the_command_on_a_file_as_people_save_it(run):
    table = sales(120).with_columns(pl.col("sold").round(1))
    table.reverse().write_csv(
        "sales.csv", separator=";", date_format="%d.%m.%Y", decimal_comma=True
    )
    words = ("--time", "Day", "--target", "sold", "--horizon", 7)
    found = json.loads(
        run(
            "forecast", "sales.csv", *words, "--json", "--out", "out.csv", "--report", "page.html"
        ).stdout
    )
    written = pl.read_csv("out.csv", try_parse_dates=True)
    assert written.equals(forecast(table, models=None).table)
    assert written.columns == ["day", "forecast", "lower", "upper"]
    assert {own["model"] for own in found["leaderboard"]} >= {"naive", "ets", "boosting", "blend"}
    assert Path("page.html").read_text().count("<svg") == 3
    assert run("forecast", "sales.csv", *words[:-1], 0).exit_code == 2


@pytest.mark.parametrize(
    ("every", "spell"),
    [
        ("1q", lambda own: f"{own.year}-Q{own.month // 3 + 1}"),
        ("1q", lambda own: f"Q{own.month // 3 + 1} {own.year}"),
        ("1mo", lambda own: int(f"{own:%Y%m}")),
        ("1mo", lambda own: f"{own:%YM%m}"),
        ("1mo", lambda own: f"{own:%b-%y}"),
        ("1w", lambda own: f"{own:%G-W%V}"),
        ("1d", lambda own: int(f"{own:%Y%m%d}")),
    ],
)
def test_periods_as_people_write_them(every, spell):
    days = stamps(dt.datetime(2018, 1, 1), every, 61).dt.date()
    table = pl.DataFrame({"day": list(map(spell, days[:59])), "sold": range(59)})
    assert forecast(table, 2).table["day"].to_list() == days[59:].to_list()


def test_a_spreadsheets_day_numbers_are_dates():
    table = pl.DataFrame({"Date": range(44927, 44987), "sold": range(60)})
    assert forecast(table, 1, time="date").table["Date"][0] == dt.date(2023, 3, 2)


def test_pandas_keeps_its_zone():
    times = stamps(dt.datetime(2023, 1, 1), "1d", 121, "Europe/Berlin")
    table = pl.DataFrame({"day": times, "sold": range(121)})
    assert forecast(table[:-1].to_pandas(), 1).table["day"].equals(times[-1:])


def test_a_new_or_sparse_group_is_finite_and_spoils_no_other():
    main = sales(90).with_columns(shop=pl.lit("a"))
    others = [
        own.with_columns(shop=pl.lit(name)) for name, own in (("b", main[-1:]), ("c", main[-9::2]))
    ]
    found = forecast(pl.concat([main, *others]), group="shop").table
    assert np.isfinite(found["forecast", "lower", "upper"].to_numpy()).all()
    assert (found["forecast"][:7] - sales(97)["sold"][90:]).abs().mean() < 6


def test_a_sum_leaves_out_a_period_that_is_not_whole():
    table = sales(365).with_columns(sold=100.0)
    found = forecast(table, 1, frequency="month", combine="sum").table
    assert (found["day"][0], found["lower"][0] > 2500) == (dt.date(2023, 1, 1), True)


def test_short_smooth_series_are_not_taken_for_prices():
    months = np.arange(30)
    values = (
        100 + months + 20 * np.sin(np.pi * months / 6) + np.random.default_rng(0).normal(size=30)
    )
    table = pl.DataFrame({"day": stamps(dt.datetime(2020, 1, 1), "1mo", 30), "sold": values})
    assert np.abs(forecast(table[:24], 6, models=None).table["forecast"] - values[24:]).mean() < 13
    years = pl.DataFrame({"day": range(2010, 2018), "sold": range(100, 260, 20)})
    assert forecast(years, 2, models=None).table["forecast"].to_list() == pytest.approx([260, 280])
