import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

import hedgerow
from hedgerow.discover import isolation
from runtimes import exported_answers

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

METHODS = ["forest", "lof"]


def people(n_rows, rng):
    columns = {f"x{at}": rng.normal(size=n_rows) * 10**at for at in range(8)}
    columns["x0"][rng.random(n_rows) < 0.1] = np.nan
    return pl.DataFrame(columns | {"town": rng.choice(["Ely", "Rye", "<Looe>"], n_rows)})


@pytest.mark.parametrize("method", METHODS)
def test_planted_rows_come_first_and_name_their_columns(method, rng):
    table = people(5000, rng)
    table[7, "x3"], table[90, "x1"], table[90, "x6"] = 4e4, -200, 2e7
    found = hedgerow.outliers(table, method=method)
    assert set(found.flagged[:2]) == {7, 90}
    assert len(found.flagged) < 30
    assert found.table["odd_columns"][7] == "x3"
    assert set(found.table["odd_columns"][90].split(", ")) == {"x1", "x6"}
    assert found.table["odd_columns"].is_not_null().equals(found.table["is_outlier"])


def test_a_rare_level_or_gap_is_odd_and_a_common_gap_is_not(rng):
    table = people(5000, rng)
    table[3, "town"] = "Atlantis"
    found = hedgerow.outliers(table)
    assert found.table["odd_columns"][3] == "town"
    assert found.scores[table["x0"].is_nan()].mean() == pytest.approx(found.scores.mean(), abs=0.02)
    rows = table[10:60]
    for change in ({"x5": None}, {"town": pl.lit("Nowhere")}, {"x2": 1e6}):
        assert (found.predict(rows.with_columns(**change)) > found.predict(rows)).all()


def test_the_random_trees_score_as_scikit_learns_do(rng, monkeypatch):
    monkeypatch.setattr(isolation, "_STEP", 0.0)
    monkeypatch.setattr(isolation, "N_TREES", 500)
    cells = rng.standard_t(4, (2000, 4))
    expected = -IsolationForest(n_estimators=500, random_state=0).fit(cells).score_samples(cells)
    assert np.abs(hedgerow.outliers(pl.DataFrame(cells)).scores - expected).mean() < 0.006


@pytest.mark.parametrize("width", [3, 14])
def test_the_local_factor_equals_scikit_learns(width, rng):
    cells = rng.random((400, width))
    expected = LocalOutlierFactor(20).fit(cells / cells.std(axis=0)).negative_outlier_factor_
    np.testing.assert_allclose(
        hedgerow.outliers(pl.DataFrame(cells), method="lof").scores, -expected
    )


@pytest.mark.parametrize("method", METHODS)
def test_the_command_and_a_saved_model(method, run, rng):
    people(400, rng).write_csv("people.csv")
    words = ("--out", "out.csv", "--report", "page.html", "--save", "model", "--json")
    found = json.loads(
        run("outliers", "people.csv", "--method", method, "--share", 0.05, *words).stdout
    )
    written = pl.read_csv("out.csv")
    assert len(found["flagged"]) == written["is_outlier"].sum() == 20
    assert found["flagged"][0]["row"] == written["outlier_score"].arg_max() + 1
    assert run("predict", "model", "people.csv").stdout == Path("out.csv").read_text()
    assert "<Looe>" not in Path("page.html").read_text()


def test_one_result_at_any_thread_count_and_in_an_export(rng):
    table = people(3000, rng).fill_nan(None)
    one, three = (hedgerow.outliers(table, jobs=own) for own in (1, 3))
    assert one.table.equals(three.table)
    for runtime in ("onnx", "sqlite"):
        np.testing.assert_allclose(
            exported_answers(runtime, one, table[:200])[:, 0], one.scores[:200]
        )


@pytest.mark.parametrize("method", METHODS)
def test_copies_and_infinities(method, tmp_path):
    table = pl.DataFrame({"x": [1.0, 2.0, 3.0, 4.0] * 50 + [np.inf, 1e300, 60], "same": 1})
    found = hedgerow.outliers(table, method=method, report=tmp_path / "page.html")
    assert np.isfinite(found.scores).all()
    assert set(found.flagged) == {200, 201, 202}


@pytest.mark.parametrize("method", METHODS)
def test_a_far_value_that_recurs_is_still_flagged(method, rng):
    cells = rng.normal(size=(1000, 30))
    cells[:15, 3] = 9999
    assert set(hedgerow.outliers(pl.DataFrame(cells), method=method).flagged) >= set(range(15))
