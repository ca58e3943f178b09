"""Folds, metrics, decisions and intervals: the score must be what new rows will give."""

import gc
import signal
import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import hedgerow
from hedgerow import HedgerowError
from hedgerow.errors import Notice
from hedgerow.models.pipeline import Outcome
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import read_cells
from hedgerow.workflow.examples import Roles, load_examples
from hedgerow.workflow.metrics import Judge, Results
from hedgerow.workflow.splitting import split_rows


def splits_of(table, n_folds=5, holdout=None, **roles):
    examples = load_examples(read_cells(table, ReadOptions()), Roles("y", **roles), None)
    return split_rows(examples, n_folds, holdout, 0).splits


def noise(rng, n_rows, n_columns=5):
    return pl.DataFrame(rng.normal(size=(n_rows, n_columns))).with_columns(
        y=rng.integers(2, size=n_rows)
    )


def imbalanced(rng, n_rows=3000):
    x = rng.normal(size=(n_rows, 2))
    is_ill = rng.random(n_rows) < 1 / (1 + np.exp(3 - 1.5 * x[:, 0]))
    return pl.DataFrame(x).with_columns(y=np.where(is_ill, "ill", "well"))


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.integers(2, 6))
def test_folds_share_out_every_class(counts, n_folds):
    y = np.repeat(np.arange(len(counts)), np.add(counts, [12] + [0] * (len(counts) - 1)))
    splits = splits_of(pl.DataFrame({"x": np.arange(len(y)) / 2, "y": y}), n_folds)
    assert sorted(np.concatenate([own.held for own in splits])) == list(range(len(y)))
    table = np.array([np.bincount(y[own.held], minlength=len(counts)) for own in splits])
    assert np.ptp(table, axis=0).max() <= 1
    assert np.ptp(table.sum(axis=1)) <= 1


def test_groups_and_times_are_never_parted(rng):
    group, time = rng.integers(40, size=600), rng.integers(50, size=600)
    table = noise(rng, 600).with_columns(g=group, t=time)
    for fitted, held in splits_of(table, group="g"):
        assert not set(group[fitted]) & set(group[held])
        assert 90 < len(held) < 150
    assert all(time[fitted].max() < time[held].min() for fitted, held in splits_of(table, time="t"))
    ((fitted, held),) = splits_of(table, holdout=0.25, time="t")
    assert (time[held].max(), round(len(held) / 600, 1)) in ((49, 0.2), (49, 0.3))
    assert len(splits_of(table, holdout=0.25)[0].held) == pytest.approx(150, abs=1)


def test_equal_rows_of_few_values_split_normally(rng):
    x = rng.integers(2, size=(400, 2))
    model = hedgerow.train(
        pl.DataFrame(x).with_columns(y=x[:, 0] ^ x[:, 1]), "y", models="forest", metric="accuracy"
    )
    assert model.score_estimate == 1


@pytest.mark.parametrize("roles", [{}, {"group": "person"}])
def test_copies_and_groups_cannot_be_memorised(roles, rng):
    table = pl.concat([noise(rng, 300).with_columns(person=rng.permutation(300) / 2)] * 3)
    if roles:
        table = table.with_columns(pl.col("column_0") + rng.normal(0, 0.001, 900))
    model = hedgerow.train(table, "y", models="extra-trees,knn", metric="accuracy", **roles)
    assert model.score_estimate < 0.6
    assert "not clearly better than the baseline" in model.cautions[0]


def test_a_trend_is_not_interpolated_through_time(rng):
    table = pl.DataFrame({"day": np.arange(500.0), "y": rng.normal(size=500).cumsum()})
    shuffled, forward = (
        hedgerow.train(table, "y", models="forest", time=own) for own in (None, "day")
    )
    assert forward.score_estimate > 2 * shuffled.score_estimate


def test_choices_flatter_nothing_on_random_targets():
    models = [
        hedgerow.train(
            noise(np.random.default_rng(seed), 200),
            "y",
            metric="accuracy",
            models="baseline,cart,boosting,logistic,extra-trees,knn,blend",
        )
        for seed in range(1, 13)
    ]
    estimate = np.mean([own.score_estimate for own in models])
    assert estimate == pytest.approx(
        np.mean([own.record.baseline_score for own in models]), abs=0.01
    )
    assert estimate < np.mean([own.leaderboard["score"][0] for own in models])


def test_selection_is_inside_the_fold(rng):
    model = hedgerow.train(
        noise(rng, 100, 1000), "y", models="logistic", select="univariate:10", metric="accuracy"
    )
    assert model.score_estimate < 0.65


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_metrics_match_scikit_learn(n_classes, rng):
    weights = rng.random(300)
    if n_classes:
        truth, answers = rng.integers(n_classes, size=300), rng.dirichlet(np.ones(n_classes), 300)
        chosen, average = answers.argmax(axis=1), "binary" if n_classes == 2 else "macro"
        ranked = (truth, answers[:, 1]) if n_classes == 2 else (np.eye(n_classes)[truth], answers)
        judge = Judge(
            "log_loss", Outcome(1, (np.arange(n_classes),)), 1 if n_classes == 2 else None
        )
        expected = {
            "log_loss": metrics.log_loss(truth, answers, sample_weight=weights),
            **{
                name: getattr(metrics, f"{name}_score")(truth, chosen, sample_weight=weights)
                for name in ("accuracy", "balanced_accuracy")
            },
            **{
                name: getattr(metrics, f"{name}_score")(
                    truth, chosen, average=average, sample_weight=weights
                )
                for name in ("precision", "recall", "f1")
            },
            **{
                name: getattr(metrics, f"{name}_score")(*ranked, sample_weight=weights)
                for name in ("roc_auc", "average_precision")
            },
        }
    else:
        truth, chosen = rng.normal(size=(2, 300))
        answers, judge = chosen[:, None], Judge("rmse", Outcome())
        names = {
            "rmse": "root_mean_squared_error",
            "mse": "mean_squared_error",
            "mae": "mean_absolute_error",
        }
        names |= {"median_absolute_error": "median_absolute_error", "r2": "r2_score"}
        expected = {
            name: getattr(metrics, own)(truth, chosen, sample_weight=weights)
            for name, own in names.items()
        }
    results = Results(truth, answers, chosen, weights, np.zeros(300, int))
    assert {name: judge.score(results, name) for name in judge.names} == pytest.approx(expected)


def test_recall_is_not_won_by_calling_everything_positive(credit_csv):
    model = hedgerow.train(credit_csv, "class", metric="recall", effort="quick")
    assert 0.35 < (hedgerow.predict(model, credit_csv)["prediction"] == "bad").mean() < 0.85
    assert not any("not clearly better" in own for own in model.cautions)


@pytest.mark.parametrize("options", [{}, {"holdout": 0.3}])
def test_a_drifting_rate_is_not_taken_for_skill(options, rng):
    table = noise(rng, 1500).with_columns(
        y=rng.random(1500) < np.linspace(0.02, 0.98, 1500) ** 2, t=np.arange(1500.0)
    )
    model = hedgerow.train(
        table, "y", time="t", ignore="t", metric="roc_auc", models="cart,logistic,stack", **options
    )
    assert model.record.baseline_score == pytest.approx(0.5)
    assert model.score_estimate < 0.62


def test_absolute_errors_are_set_beside_the_median(rng):
    y = rng.lognormal(0, 1.5, 1000)
    model = hedgerow.train(noise(rng, 1000).with_columns(y=y), "y", metric="mae", effort="quick")
    assert model.record.baseline_score == pytest.approx(np.abs(y - np.median(y)).mean(), rel=0.005)
    assert model.score_estimate == pytest.approx(model.record.baseline_score, rel=0.02)


def test_groups_that_go_on_through_time_are_split_by_time(rng):
    table = noise(rng, 300).with_columns(t=np.arange(300.0), g=np.arange(300) % 10)
    with pytest.warns(Notice, match="by time alone"):
        assert len(splits_of(table, time="t", group="g")) == 5
    for fitted, held in splits_of(table.with_columns(g=np.arange(300) // 7), time="t", group="g"):
        assert fitted.max() // 7 < held.min() // 7


def test_a_search_is_freed(rng):
    hedgerow.train(noise(rng, 50), "y", models="cart")
    gc.collect()
    assert not any(
        type(own).__name__ == "Search" and own.fitter.data.n_rows == 50 for own in gc.get_objects()
    )


def test_two_positives_in_forty_rows(rng):
    table = noise(rng, 40).with_columns(y=np.arange(40) < 2)
    model = hedgerow.train(table, "y", metric="roc_auc")
    assert 0 <= model.score_estimate <= 1
    assert model.record.skipped == {}
    assert all(words in " ".join(model.cautions) for words in ("Rare classes", "imbalanced"))
    evaluation = hedgerow.evaluate(model, table[2:])
    assert evaluation.summary()["metrics"]["roc_auc"] is None
    assert "undefined" in repr(evaluation)


def test_the_threshold_follows_the_metric_or_the_costs(rng, tmp_path):
    table, new = imbalanced(rng), imbalanced(rng, 20_000)
    found = {}
    for metric in ("accuracy", "f1", "recall", "precision", "balanced_accuracy"):
        hedgerow.train(table, "y", models="logistic", metric=metric, out=tmp_path / "model")
        found[metric] = (evaluation := hedgerow.evaluate(tmp_path / "model", new)).metrics
        assert evaluation.score == pytest.approx(evaluation.score_estimate, abs=0.08)
    assert found["f1"]["f1"] > found["accuracy"]["f1"] + 0.05
    assert found["recall"]["recall"] > found["f1"]["recall"] > found["precision"]["recall"]
    assert found["balanced_accuracy"]["balanced_accuracy"] > 0.72
    model = hedgerow.train(table, "y", models="logistic", costs={("ill", "well"): 9}, metric="cost")
    np.testing.assert_array_equal(
        model.predict(new) == "ill", model.predict_proba(new)[:, 0] >= 0.1
    )
    assert hedgerow.evaluate(model, new).score == pytest.approx(model.score_estimate, rel=0.15)


def test_an_overconfident_learner_is_calibrated(rng):
    table = imbalanced(rng).with_columns(pl.col("column_0").alias(str(copy)) for copy in range(6))
    model = hedgerow.train(table, "y", models="naive-bayes")
    assert model.pipeline.calibrator.scale < 0.4
    assert model.predict_proba(table)[:, 0].mean() == pytest.approx(
        (table["y"] == "ill").mean(), abs=0.01
    )


def test_intervals_cover_and_widen_with_the_noise(rng, run):
    x = rng.uniform(1, 10, 24_000)
    table = pl.DataFrame({"x": x, "y": x * rng.gamma(8, size=len(x))})
    model = hedgerow.train(table[:4000], "y", models="boosting", out="model")
    for level in (0.5, 0.9):
        (lower, upper) = model.predict_interval(table[4000:], level).T
        y = table["y"][4000:].to_numpy()
        is_in = (lower <= y) & (y <= upper)
        for is_own in (x[4000:] < 5, x[4000:] > 5):
            assert is_in[is_own].mean() == pytest.approx(level, abs=0.035)
    table[4000:4005].write_csv("new.csv")
    scored = pl.read_csv(run("predict", "model", "new.csv", "--level", "0.9").stdout.encode())
    np.testing.assert_allclose(scored["upper"], upper[:5])


def test_weights_count_in_fits_and_scores(rng):
    table = noise(rng, 400).with_columns(w=pl.col("y") * 8.0 + 1)
    model = hedgerow.train(table, "y", weight="w", effort="quick", metric="accuracy")
    assert "w" not in model.pipeline.schema.names
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(0.9, abs=0.05)
    assert model.score_estimate == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("kind", ["label", "gap", "text", "number", "rank"])
def test_a_column_that_gives_the_target_away_is_named(kind, rng):
    table = (
        noise(rng, 400)
        if kind in ("label", "gap", "text")
        else noise(rng, 400).with_columns(y=rng.lognormal(0, 2, 400))
    )
    y = pl.col("y")
    leak = {
        "label": y.cast(pl.String) + "x",
        "gap": pl.when(y == 1).then("column_0"),
        "text": pl.format(
            "note {} on one who {} in May",
            pl.int_range(400),
            pl.when(y == 1).then(pl.lit("left")).otherwise(pl.lit("stayed")),
        ),
        "number": 3 * y + 1,
        "rank": y.log(),
    }[kind]
    with pytest.warns(Notice, match='"oops" alone predicts'):
        model = hedgerow.train(table.with_columns(oops=leak), "y", models="cart")
    assert 'CAUTION: Column "oops"' in str(model)
    assert sum("leak" in own for own in model.cautions) == 1


def test_weak_learners_are_dropped_and_slow_ones_skipped(rng, monkeypatch):
    monkeypatch.setitem(hedgerow.workflow.planning.EFFORTS, "normal", 8)
    x = rng.normal(size=(6000, 3))
    model = hedgerow.train(pl.DataFrame(x).with_columns(y=np.sin(3 * x[:, 0]) * x[:, 1]), "y")
    assert "too slow" in model.record.skipped["adaboost"]
    assert {own.model: own.note for own in model.record.leaderboard}[
        "ridge"
    ] == "dropped after 2 folds"
    assert model.leaderboard["score"].is_sorted()


def test_tuning_repeats_on_any_number_of_threads(rng, monkeypatch):
    monkeypatch.setattr("hedgerow.workflow.tuning._MOST_TRIALS", 12)
    table = imbalanced(rng, 300)
    first, second = (
        hedgerow.train(table, "y", effort="thorough", models="boosting,forest,stack", jobs=own)
        for own in (1, 3)
    )
    np.testing.assert_array_equal(first.predict_proba(table), second.predict_proba(table))


@pytest.mark.parametrize("how", ["budget", "Ctrl-C"])
def test_a_run_that_is_cut_short_gives_the_best_so_far(how, rng, monkeypatch):
    is_over = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def hang(*_, **__):
        if how == "Ctrl-C":
            signal.raise_signal(signal.SIGINT)
        is_over.wait(20)

    monkeypatch.setattr("sklearn.svm.SVC.fit", hang)
    table = imbalanced(rng, 1000)
    hedgerow.train(table, "y", models="cart")  # compiles
    model = hedgerow.train(
        table, "y", models="cart,logistic,svm", jobs=1, budget=4 if how == "budget" else None
    )
    is_over.set()
    assert (model.name, model.record.skipped) == ("logistic", {"svm": "not finished in time"})
    assert any(how in own for own in model.cautions)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": 1}, "between 0 and 1"),
        ({"holdout": 0.2, "folds": 3}, "not both"),
        ({"effort": "quik"}, 'Did you mean "quick"'),
        ({"group": "y"}, "is the target"),
        ({"weight": "column_0"}, "0 or more"),
        ({"time": "name"}, "no dates or numbers"),
        ({"group": "name"}, "one group"),
        ({"positive": "sick"}, 'no class "sick"'),
        ({"costs": {"ill:well": -1}}, "costs"),
        ({"metric": "cost"}, "needs the costs"),
        ({"set": {"steps": "abc"}}, "whole number"),
        ({"select": "best"}, "--select"),
        ({"keep": "forrest"}, 'Did you mean "forest"'),
        ({"out": "a", "report": "a"}, "Two outputs"),
    ],
    ids=str,
)
def test_bad_options(options, message, rng):
    with pytest.raises(HedgerowError, match=message):
        hedgerow.train(imbalanced(rng, 200).with_columns(name=pl.lit("a")), "y", **options)


@pytest.mark.parametrize("ignore", [[], ["patient_id"]])
def test_rows_of_one_patient_bring_advice_to_group_them(ignore, rng):
    patients = np.repeat(np.arange(100), 4)
    table = pl.DataFrame({"patient_id": patients, "x": patients % 10 + rng.random(400)})
    alike = table.with_columns(y=rng.normal(size=100)[patients] + rng.normal(size=400))
    with pytest.warns(Notice, match='--group "patient_id"'):
        model = hedgerow.train(alike, "y", models="cart", ignore=ignore)
    assert "--group" in " ".join(model.cautions)
    for rows, group in ((alike, "patient_id"), (table.with_columns(y=rng.random(400)), None)):
        model = hedgerow.train(rows, "y", models="cart", group=group)
        assert "--group" not in " ".join(model.cautions)


def test_the_commonest_class_is_that_of_all_the_rows_by_weight(rng):
    y, weights = rng.choice(["a", "b"], 200), rng.integers(1, 9, 200)
    table = pl.DataFrame({"x": rng.random(200), "y": y, "w": weights})
    share = np.average(y == "a", weights=weights)
    text = str(hedgerow.train(table, "y", weight="w", models="cart"))
    assert f"by weight. Guessing the commonest class gets {max(share, 1 - share):.1%}" in text
