"""Boosting beside its peers: the fit, prediction, explanations and the default settings."""

import warnings
from collections import defaultdict
from statistics import median

import numpy as np

import hedgerow
from boosters import answers, build, catboost_basics, libraries_for, tables, test_loss
from costs import one_row_seconds
from measuring import median_seconds, print_header, print_means, print_row, seconds
from speed import against_fastest

_HOPELESS = 1.5  # a peer this many times slower than another is timed only once
_SHAP_ROWS, _SHAP_WALKS = 10_000, 400_000


def compare(splits, n_rounds, n_threads, as_frames):
    print_header(
        "Boosting on " + ("frames with categories and gaps" if as_frames else "clean arrays"),
        "Set",
        "Fit (s)",
        "Fastest peer",
        "Ratio",
        "Loss",
        "LightGBM's",
        "Predict (ms)",
        "LightGBM or XGBoost",
        "Ratio",
        "CatBoost",
        "Ratio",
    )
    ratios = defaultdict(list)
    for split in splits:
        fits, predictions, losses = _race(split, n_rounds, n_threads, as_frames)
        fit_peer, fit_ratio = against_fastest(fits)
        ours, catboost = predictions["hedgerow"], predictions["catboost"]
        walkers = min(predictions["lightgbm"], predictions["xgboost"])
        ratios["fit"].append(fit_ratio)
        ratios["loss"].append(losses["hedgerow"] / losses["lightgbm"])
        ratios["predict"].append(walkers / ours)
        ratios["predict_against_CatBoost"].append(catboost / ours)
        print_row(
            split.name,
            f"{median(fits['hedgerow']):.3f}",
            f"{fit_peer} {median(fits[fit_peer]):.3f}",
            f"{fit_ratio:.1f}",
            *(f"{losses[library]:.5g}" for library in ("hedgerow", "lightgbm")),
            f"{1e3 * ours:.1f}",
            *(
                text
                for own in (walkers, catboost)
                for text in (f"{1e3 * own:.1f}", f"{own / ours:.1f}")
            ),
        )
    print_means(**ratios)


def _race(split, n_rounds, n_threads, as_frames):
    fits, predictions, losses = defaultdict(list), {}, {}
    for number in range(n_rounds):
        for library in libraries_for(split, as_frames):
            is_optional = number > 0 and library != "hedgerow"
            if is_optional and min(fits[library]) > _HOPELESS * min(fits[against_fastest(fits)[0]]):
                continue
            train, test = tables(library, split, as_frames)
            model = build(library, split, n_threads, train)
            fits[library].append(seconds(model.fit, train, split.y_train))
            if number == 0:
                losses[library] = test_loss(model, split, test)
                predictions[library] = median_seconds(answers, model, split, test, repeats=5)
    return fits, predictions, losses


def one_row_and_shap(splits, n_threads):
    import shap

    warnings.filterwarnings("ignore", "LightGBM binary classifier")

    print_header(
        "Boosting: one row, and SHAP values for 10,000 rows",
        "Set",
        "One row (µs)",
        "`Booster.predict`",
        "Ratio",
        "SHAP (s)",
        "LightGBM",
        "shap",
        "Ratio",
    )
    row_ratios, shap_ratios = [], []
    for split in splits:
        ours, theirs = (
            build(library, split, n_threads).fit(split.X_train, split.y_train)
            for library in ("hedgerow", "lightgbm")
        )
        booster = theirs.booster_
        our_row = one_row_seconds(getattr(ours, "predict_proba", ours.predict), split.X_test)
        their_row = min(
            one_row_seconds(
                lambda row, n=n, own=booster: own.predict(row, num_threads=n), split.X_test
            )
            for n in (1, n_threads)
        )
        X = np.resize(split.X_test, (_SHAP_ROWS, split.X_test.shape[1]))
        our_time = seconds(ours.shap_values, X)
        # The peers would take minutes, and their time is in step with the rows.
        few = X[: _SHAP_WALKS // booster.num_trees()]
        explainer = shap.TreeExplainer(booster)
        their_times = [
            len(X) / len(few) * seconds(explain, few)
            for explain in (
                lambda rows, own=booster: own.predict(
                    rows, pred_contrib=True, num_threads=n_threads
                ),
                explainer.shap_values,
            )
        ]
        row_ratios.append(their_row / our_row)
        shap_ratios.append(min(their_times) / our_time)
        print_row(
            split.name,
            *(f"{1e6 * own:.0f}" for own in (our_row, their_row)),
            f"{row_ratios[-1]:.1f}",
            *(f"{own:.2f}" for own in (our_time, *their_times)),
            f"{shap_ratios[-1]:.0f}",
        )
    print_means(one_row=row_ratios, SHAP=shap_ratios)


def defaults(splits, n_threads):
    import catboost

    print_header(
        "Boosting with default settings", "Set", "Loss", "CatBoost's", "Fit (s)", "CatBoost's"
    )
    loss_ratios, time_ratios = [], []
    for split in splits:
        task, losses, times = "Regressor" if split.is_regression else "Classifier", [], []
        for library in ("hedgerow", "catboost"):
            train, test = tables(library, split, as_frames=True)
            if library == "hedgerow":
                model = getattr(hedgerow, f"GradientBoosting{task}")(
                    n_jobs=n_threads, random_state=0
                )
            else:
                model = getattr(catboost, f"CatBoost{task}")(**catboost_basics(train, n_threads))
            times.append(seconds(model.fit, train, split.y_train))
            losses.append(test_loss(model, split, test))
        loss_ratios.append(losses[0] / losses[1])
        time_ratios.append(times[0] / times[1])
        print_row(split.name, *(f"{own:.5g}" for own in losses), *(f"{own:.2f}" for own in times))
    print_means(loss=loss_ratios, time=time_ratios)
