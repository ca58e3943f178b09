"""Fit and batch prediction, beside the fastest peer on each set."""

from collections import defaultdict
from statistics import mean, median

from sklearn.metrics import accuracy_score, r2_score

from measuring import median_seconds, print_header, print_means, print_row, seconds
from peers import build, check_accelerated

LIBRARIES = ("hedgerow", "scikit-learn", "intelex", "ydf")
_HOPELESS = 2  # a peer this many times slower than another, at both jobs, is timed only once


def compare(family, splits, n_rounds, n_threads):
    print_header(
        family,
        "Set",
        "Fit (s)",
        "Fastest peer",
        "Ratio",
        "Predict (ms)",
        "Fastest peer",
        "Ratio",
        "Score",
        "scikit-learn's",
    )
    fit_ratios, predict_ratios = [], []
    for split in splits:
        fits, predictions, scores = _race(family, split, n_rounds, n_threads)
        fit_peer, fit_ratio = against_fastest(fits)
        predict_peer, predict_ratio = against_fastest(predictions)
        fit_ratios.append(fit_ratio)
        predict_ratios.append(predict_ratio)
        print_row(
            split.name,
            f"{median(fits['hedgerow']):.3f}",
            f"{fit_peer} {median(fits[fit_peer]):.3f}",
            f"{fit_ratio:.1f}",
            f"{1e3 * median(predictions['hedgerow']):.1f}",
            f"{predict_peer} {1e3 * median(predictions[predict_peer]):.1f}",
            f"{predict_ratio:.1f}",
            f"{mean(scores['hedgerow']):.4f}",
            f"{mean(scores['scikit-learn']):.4f}",
        )
    print_means(fit=fit_ratios, predict=predict_ratios)


def _race(family, split, n_rounds, n_threads):
    """The libraries take turns, with a new seed in each round and nothing kept between fits."""
    fits, predictions, scores = defaultdict(list), defaultdict(list), defaultdict(list)
    score = r2_score if split.is_regression else accuracy_score
    for seed in range(n_rounds):
        for library in LIBRARIES:
            model = build(library, family, split, seed, n_threads)
            is_optional = seed > 0 and library not in LIBRARIES[:2]
            if model is None or (is_optional and _is_hopeless(library, fits, predictions)):
                continue
            fits[library].append(seconds(model.fit, split.X_train, split.y_train))
            check_accelerated(library, model)
            scores[library].append(score(split.y_test, model.predict(split.X_test)))
            predictions[library].append(median_seconds(model.predict, split.X_test, repeats=3))
    return fits, predictions, scores


def _is_hopeless(library, *timings):
    return all(
        times[library][0] > _HOPELESS * times[against_fastest(times)[0]][0] for times in timings
    )


def against_fastest(times):
    peer = min(
        (library for library in times if library != "hedgerow"), key=lambda own: median(times[own])
    )
    return peer, median(
        theirs / ours for theirs, ours in zip(times[peer], times["hedgerow"], strict=False)
    )
