import datetime as dt
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import hedgerow
from hedgerow import HedgerowError
from hedgerow.errors import Notice
from hedgerow.workflow import shifts

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

MARKUP = "<script>alert(1)</script>"
NUMBERS = ("income", "age", "claims", "weekday", "even")


def people(n_rows, seed):
    rng = np.random.default_rng(seed)
    age, income = rng.normal(40, 10, n_rows), rng.lognormal(10, 1, n_rows)
    region = rng.choice(["north", "south", "east", MARKUP], n_rows, p=[0.5, 0.3, 0.19, 0.01])
    risk = (age - 40) / 5 + (region == "south") + rng.logistic(size=n_rows)
    return pl.DataFrame(
        {
            "income": pl.Series(np.where(rng.random(n_rows) < 0.1, np.nan, income)).fill_nan(None),
            "age": age,
            "claims": rng.exponential(900, n_rows) * (rng.random(n_rows) < 0.05),
            "weekday": rng.integers(1, 8, n_rows),
            "even": rng.random(n_rows),
            "region": region,
            "shop": [f"shop {own}" for own in rng.zipf(1.3, n_rows)],
            "member": rng.random(n_rows) < 0.3,
            "joined": np.datetime64("2020-01-01") + rng.integers(1000, size=n_rows),
            "y": np.where(risk > 0.8, "bad", "good"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return hedgerow.train(people(4000, 0), "y", models="logistic", keep="logistic", effort="quick")


@pytest.fixture
def rows():
    return people(1000, 1)


def column(found, name):
    return next(own for own in found.columns if own.column == name)


def test_unshifted_samples_seldom_raise_an_alarm(model):
    sizes = np.geomspace(20, 20_000, 60).astype(int)
    found = [hedgerow.drift(model, people(size, seed)) for seed, size in enumerate(sizes, 1)]
    assert sum(own.drifted for own in found) <= 2


def test_copies_are_no_evidence_but_a_stuck_feed_is_noticed(model):
    few = people(200, 2)
    assert not hedgerow.drift(model, pl.concat([few] * 100)).drifted
    assert "age" in hedgerow.drift(model, pl.concat([few[:1]] * 1000)).moved


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", NUMBERS)
def test_half_a_standard_deviation_names_the_column(model, rows, name, sign):
    moved = rows.with_columns(pl.col(name) + sign * pl.col(name).std() / 2)
    assert hedgerow.drift(model, moved).moved == [name]


def test_a_shift_reads_as_standard_deviations_and_moves_the_predictions(model):
    older = people(20_000, 3).with_columns(pl.col("age") + 5)
    found = hedgerow.drift(model, older)
    assert column(found, "age").shift == pytest.approx(0.5, abs=0.05)
    assert column(found, "age").psi == pytest.approx(0.25, abs=0.05)
    share, edge = re.match(r"(\d+)% are above (\S+),", found.columns[0].findings[0]).groups()
    assert int(share) == pytest.approx(100 * (older["age"] > float(edge)).mean(), abs=0.6)
    assert found.predictions.moved
    assert found.predictions.means["bad"] == pytest.approx(model.predict_proba(older)[:, 0].mean())
    assert not hedgerow.drift(model, older.drop("y"), threshold=1.5).drifted
    assert hedgerow.drift(model, older, ignore="AGE").moved == []


def test_gaps_new_levels_and_shares_are_told_apart_and_ranked(model, rows):
    place = pl.int_range(pl.len())
    changed = rows.with_columns(
        age=pl.when(place % 10 > 0).then("age"),
        region=pl.when(place % 20 == 0).then(pl.lit("west")).otherwise(pl.col("region")),
        shop="store " + pl.col("shop"),
        member=place % 3 > 0,
    )
    found = hedgerow.drift(model, changed.with_columns(pl.col("region").str.to_uppercase()))
    assert found.moved[:2] == ["age", "region"]
    assert set(found.moved[2:]) == {"shop", "member"}
    assert column(found, "age").findings == ["10% are gaps, against 0%"]
    assert column(found, "region").findings == ['5% have a new level: "WEST"']
    assert (column(found, "region").new_levels, column(found, "region").gaps) == ({"WEST": 50}, 0)
    assert column(found, "member").findings[0].startswith("67% are true, against")


def test_later_dates_are_expected_and_earlier_ones_are_not(model, rows):
    later, earlier = (pl.col("joined") + dt.timedelta(own) for own in (1000, -1000))
    assert hedgerow.drift(model, rows.with_columns(later)).moved == []
    assert hedgerow.drift(model, rows.with_columns(earlier)).moved == ["joined"]
    assert "joined" in hedgerow.drift(model, rows.with_columns(later, pl.col("age") + 9)).moved


def test_a_few_wild_values_and_a_new_class_are_noticed(model, rows):
    wild = pl.when(pl.col("even") > 0.96).then(1000 * pl.col("even")).otherwise("even")
    assert hedgerow.drift(model, rows.with_columns(even=wild)).moved == ["even"]
    strange = pl.when(pl.int_range(1000) < 50).then(pl.lit("fraud")).otherwise("y")
    found = hedgerow.drift(model, rows.with_columns(y=strange))
    assert (found.drifted, found.new_classes) == (True, 0.05)


def test_labels_show_a_change_that_the_columns_do_not(model, rows):
    assert hedgerow.drift(model, rows.drop("y")).score is None
    assert hedgerow.drift(model, rows.with_columns(y=None)).score is None
    shuffled = rows.with_columns(pl.col("y").shuffle(0))
    found = hedgerow.drift(model, shuffled.rename({"y": "truth"}), target="truth")
    assert (found.moved, found.score.worse, found.drifted) == ([], True, True)
    expected = hedgerow.evaluate(model, shuffled).score - model.score_estimate
    assert found.score.change == pytest.approx(expected)


def test_the_tests_agree_with_scipy(rng):
    table = rng.integers(20, 90, (2, 7)).astype(float)
    assert shifts.of_counts(table).chance == pytest.approx(stats.chi2_contingency(table).pvalue)
    one_sided = stats.binomtest(9, 9 + 11, 300 / 2300, alternative="greater").pvalue
    assert shifts.of_rates((11, 2000), (9, 300)).chance == pytest.approx(2 * one_sided)


def test_the_command_reads_a_file_in_batches_and_has_a_status(run, model, rows, small_blocks):
    model.save("model")
    rows.write_csv("steady.csv", separator=";")
    (moved := rows.with_columns(pl.col("age") * 12)).write_csv("moved.csv")
    assert run("drift", "model", "steady.csv").exit_code == 0
    result = run("drift", "model", "moved.csv", "--json", "--report", "page.html")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["moved"]) == (3, ["age"])
    assert found["columns"] == hedgerow.drift(model, moved).summary()["columns"]
    page = Path("page.html").read_text()
    assert "<svg" in page
    assert "<script" not in page
    assert "&lt;script" in page
    assert "MOVED: 99.9% are above" in run("drift", "model", "moved.csv").stdout
    rows[:0].write_csv("empty.csv")
    assert run("drift", "model", "empty.csv").exit_code == 2


@pytest.mark.parametrize("n_rows", [1, 300])
def test_columns_that_are_empty_constant_or_unbounded(n_rows, rng, tmp_path):
    table = pl.DataFrame({"x": rng.normal(size=300), "few": rng.choice([0, 1, np.inf], 300)})
    table = table.with_columns(y=pl.col("x") * 2 + rng.normal(size=300), label=pl.lit("a"))
    model = hedgerow.train(table, "y", models="cart", effort="quick")
    odd = table[:n_rows].with_columns(x=None, few=-np.inf)
    found = hedgerow.drift(model, odd, report=tmp_path / "page.html")
    assert column(found, "x").gaps == 1
    assert n_rows == 1 or found.moved == ["x", "few"]
    json.dumps(found.summary(), allow_nan=False)


def test_an_estimator_is_refused_and_stored_rows_are_announced(rows, tmp_path):
    with pytest.raises(HedgerowError, match="needs a model from train"):
        hedgerow.drift(hedgerow.DecisionTreeClassifier().fit(rows.drop("y"), rows["y"]), rows)
    model = hedgerow.train(rows, "y", models="knn", keep="knn", effort="quick")
    with pytest.warns(Notice, match="holds training rows"):
        model.save(tmp_path / "model")
