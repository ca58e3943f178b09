"""The readable model, reasons, `evaluate`, and the pages in a real browser."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import hedgerow
from hedgerow.errors import Notice

HOSTILE = "<img src=x onerror=alert(1)> $\\frac$ {{ 7 }} " + "long" * 40
SECTIONS = [
    "The data",
    "Leaderboard",
    "How well",
    "Bias and variance",
    "What drives",
    "readable model",
    "does worst",
    "To repeat",
]
MEASURE = """<iframe src="page.html" width="%d" onload="
  const page = contentDocument.documentElement;
  document.title = [page.scrollWidth - page.clientWidth, page.querySelectorAll('svg').length,
    page.querySelectorAll('img, script').length].join(' ')"></iframe>"""


def hostile_table(rng, n_classes):
    x, kind = rng.normal(size=400), rng.choice([HOSTILE, "b", "c"], 400)
    y = x + (kind == "b") + rng.normal(size=400) * np.where(kind == "c", 3, 0.3)
    if n_classes:
        y = np.array(
            [
                f"{HOSTILE}{own}"
                for own in np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
            ]
        )
    day = np.datetime64("2020-01-01") + rng.integers(900, size=400)
    return pl.DataFrame({HOSTILE: x, f"{HOSTILE} kind": kind, "day": day, f"y {HOSTILE}": y})


@pytest.fixture
def browser(tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the path")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    words = [
        program,
        "--headless",
        "--no-first-run",
        "--allow-file-access-from-files",
        *(f"--disable-{own}" for own in quiet),
    ]
    words += [
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (getattr(os, "geteuid", lambda: 1)() == 0),
    ]
    return lambda *more: (
        subprocess.run(
            [*words, *more], capture_output=True, text=True, timeout=90, check=True
        ).stdout
    )


@pytest.mark.parametrize("n_classes", [0, 2, 15])
def test_the_report_is_whole_and_text_stays_text(n_classes, rng, tmp_path):
    table, page = hostile_table(rng, n_classes), tmp_path / "page.html"
    model = hedgerow.train(table, table.columns[-1], models="ridge,cart", keep="ridge", report=page)
    text = page.read_text(encoding="utf-8")
    places = [text.index(own, text.index("<h2")) for own in SECTIONS]
    assert places[:3] == sorted(places[:3])
    assert all(
        own in text
        for own in (["ROC", "Lift", "Calibration", "Confusion"] if n_classes else ["Residuals"])
    )
    assert ("kind is c</td>" in text) or n_classes
    for markup in (text, model._repr_html_()):
        assert "&lt;img" in markup
        assert not re.search(r"<img|<script|https?://", markup)
    hedgerow.evaluate(model, hostile_table(rng, n_classes), report=page)
    assert "On 400 new rows" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("width", [360, 1280])
def test_pages_fit_a_phone_and_a_desktop(width, browser, rng, tmp_path):
    table, page = hostile_table(rng, 3), tmp_path / "page.html"
    (tmp_path / "frame.html").write_text(MEASURE % width)
    for write, n_charts in (
        (lambda: hedgerow.train(table, table.columns[-1], models="logistic", report=page), 8),
        (lambda: hedgerow.inspect(table, report=page), 0),
    ):
        write()
        assert f"<title>0 {n_charts} 0</title>" in browser(
            "--dump-dom", (tmp_path / "frame.html").as_uri()
        )


def test_the_report_prints(browser, credit_csv, tmp_path):
    hedgerow.train(credit_csv, "class", effort="quick", report=tmp_path / "page.html")
    browser(f"--print-to-pdf={tmp_path / 'page.pdf'}", (tmp_path / "page.html").as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 8


def test_the_reports_command_repeats_the_run(run, credit_csv):
    words = [
        "--models",
        "cart,logistic",
        "--ignore",
        "job",
        "--set",
        "max_depth=3",
        "--cost",
        "bad:good=5",
    ]
    words += ["--type", "age=category", "--holdout", "0.3", "--seed", "4", "--positive", "good"]
    run("train", credit_csv, "--target", "class", "--out", "first", "--report", "page.html", *words)
    (command,) = re.findall(r"<pre>hedgerow (.*)", Path("page.html").read_text(encoding="utf-8"))
    run(*shlex.split(command.replace("&#39;", "'")), "--out", "second")
    assert Path("first").read_bytes() == Path("second").read_bytes()


def test_the_readable_model_is_kept_and_can_be_chosen(run, credit_csv):
    table = hedgerow.read_table(credit_csv)
    hedgerow.train(table, "class", models="forest", out="model")
    model = hedgerow.load("model")
    assert model.leaderboard["model"].to_list() == ["forest"]
    assert model.readable.gives_up == pytest.approx(
        model.readable.score - model.leaderboard["score"][0]
    )
    assert model.readable.gives_up > 0
    assert repr(model.readable) in run("explain", "model").stdout
    kept = hedgerow.train(table, "class", models="forest", keep="readable")
    assert kept.score_estimate == model.readable.score
    np.testing.assert_array_equal(kept.predict_proba(table), model.readable.predict_proba(table))


def test_a_readable_model_that_is_better_is_said_to_be(rng):
    x = rng.normal(size=200)
    table = pl.DataFrame({"x": x, "y": 10 * (np.abs(x) > 0.7) + rng.normal(size=200)})
    model = hedgerow.train(table, "y", models="linear")
    gain = model.leaderboard["score"][0] - model.readable.score
    assert gain > 2
    assert f"for linear, and so is better by {gain:.3f}." in str(model)


@pytest.mark.parametrize(
    "options", [{"metric": "balanced_accuracy"}, {"metric": "recall"}, {"costs": {("a", "b"): 5}}]
)
def test_the_summary_speaks_of_costs_only_if_they_were_given(options, rng):
    table = pl.DataFrame({"x": rng.normal(size=120), "y": rng.choice(list("abbc"), 120)})
    text = str(hedgerow.train(table, "y", models="cart", **options))
    assert ("cheap errors" in text) == ("expected cost" in text) == ("costs" in options)
    assert ("favours the rarer classes" in text) == ("metric" in options)


def test_the_made_up_rows_hold_no_real_text(rng):
    words = [first + second + "ing" for first in "bcdfgh" for second in ("al", "or", "ut", "im")]
    texts = [" ".join(rng.choice(words, 12, replace=False)) for _ in range(100)]
    table = pl.DataFrame({"note": texts, "y": rng.normal(size=100)})
    model = hedgerow.train(table, "y", models="cart", types={"note": "text"})
    (terms,) = (own.terms for own in model.pipeline.schema.features)
    real = np.array([[term in f" {text} " for term in terms] for text in texts])
    stored = model.typical[:, 1:]
    assert stored.mean() == pytest.approx(real.mean(), rel=0.2)
    assert not (stored[:, None] == real).all(axis=2).any()


def test_reasons_of_a_linear_model_are_its_terms(rng):
    x = rng.normal(size=(300, 3))
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(y=x @ [3, -1, 0.5])
    model = hedgerow.train(table, "y", models="linear")
    expected = (x[:20] - model.typical.mean(axis=0)) * [3, -1, 0.5]
    for row, terms in zip(hedgerow.explain(model, table[:20]).rows, expected, strict=True):
        assert {own.column: own.effect for own in row.reasons} == pytest.approx(
            dict(zip("abc", terms, strict=True)), abs=1e-5
        )


def test_reasons_of_a_blend_add_up(run, credit_csv, monkeypatch):
    monkeypatch.setattr("hedgerow.workflow.explaining._MOST_PLAYERS", 8)
    run(
        "train",
        credit_csv,
        "--target",
        "class",
        "--models",
        "boosting,svm,logistic",
        "--keep",
        "blend",
        "--out",
        "model",
    )
    Path("new.csv").write_text("\n".join(credit_csv.read_text().splitlines()[:31]))
    rows = json.loads(run("explain", "model", "new.csv", "--json", "--out", "reasons.csv").stdout)[
        "rows"
    ]
    scored = hedgerow.predict("model", "new.csv")
    totals = [
        row["usual"] + row["others"] + sum(own["effect"] for own in row["reasons"]) for row in rows
    ]
    np.testing.assert_allclose(totals, scored[:, -2:].max_horizontal())
    assert pl.read_csv("reasons.csv")["prediction"].equals(scored["prediction"])
    assert run("explain", "model", "new.csv").stdout.count("checking_status: ") > 20


def test_evaluate_scores_the_rows_that_it_can(run, credit_csv):
    table = hedgerow.read_table(credit_csv)
    model = hedgerow.train(table[:700], "class", models="logistic", out="model")
    new = table[700:].with_columns(pl.col("class").str.to_uppercase())
    pl.concat([new, new[:2].with_columns(pl.Series("class", [None, "odd"]))]).write_csv(
        "new.csv", separator=";"
    )
    result = run("evaluate", "model", "new.csv", "--json")
    summary, truth = json.loads(result.stdout), table["class"][700:].to_list()
    assert 'Left out 2 rows where "class"' in result.stderr
    assert summary["score"] == pytest.approx(metrics.log_loss(truth, model.predict_proba(new)))
    assert summary["metrics"]["recall"] == metrics.recall_score(
        truth, model.predict(new), pos_label="bad"
    )
    assert summary["score_interval"][0] < summary["score"] < summary["score_interval"][1]
    new.drop("class").write_csv("bare.csv")
    assert 'no column "class" in bare.csv' in run("evaluate", "model", "bare.csv").stderr


def test_evaluate_weighs_the_rows_as_training_did(rng):
    table = pl.DataFrame(rng.random((100, 3)), ["x", "y", "w"])
    model = hedgerow.train(table, "y", weight="w", models="linear", metric="mae")
    with pytest.warns(Notice, match="These are the training rows"):
        hedgerow.evaluate(model, table)
    table = pl.DataFrame(rng.random((200, 3)), ["x", "y", "w"])
    pair, found = (table["y"], model.predict(table)), hedgerow.evaluate(model, table)
    assert 'On 200 new rows weighted by "w"' in repr(found)
    assert found.score == pytest.approx(
        metrics.mean_absolute_error(*pair, sample_weight=table["w"])
    )
    assert found.score_estimate == model.score_estimate
    with pytest.warns(Notice, match='weighted by "w", which these rows lack'):
        found = hedgerow.evaluate(model, table.drop("w"))
    assert found.score == pytest.approx(metrics.mean_absolute_error(*pair))
    assert found.score_estimate is None
    assert hedgerow.evaluate(model, table, weight="").score == found.score

    blank = pl.concat([table, table[:2].with_columns(w=None)], how="vertical_relaxed")
    with pytest.warns(Notice, match='Left out 2 rows .* the weight "w" is blank'):
        scores = hedgerow.evaluate(model, blank), hedgerow.drift(model, blank).score.evaluation
    assert {own.score for own in scores} == {hedgerow.evaluate(model, table).score}


def test_evaluate_takes_an_estimator(rng):
    table = pl.DataFrame({"x": rng.random(100), "y": rng.choice([3, 7, 9], 100)})
    tree = hedgerow.DecisionTreeClassifier(max_depth=2).fit(table.select("x"), table["y"])
    with pytest.warns(Notice, match="1 row"):
        found = hedgerow.evaluate(
            tree, table.vstack(pl.DataFrame({"x": 0.5, "y": 4})), target="y", metric="accuracy"
        )
    assert found.score == tree.score(table.select("x"), table["y"])
