"""Boosting on 100 million rows, beside a twin that sums exactly."""

import numpy as np
from scipy.special import expit

import hedgerow
from measuring import print_header, print_row, seconds

N_ROWS, N_VALUES, N_ROUNDS, RATE, L2 = 100_000_000, 64, 30, 0.5, 1.0


def compare(n_threads):
    """Stumps on one column, whose twin needs only each value's count and total. Takes 7 GB."""
    rng = np.random.default_rng(0)
    x = np.minimum(rng.geometric(0.12, N_ROWS) - 1, N_VALUES - 1).astype(np.uint8)
    effects = rng.normal(size=N_VALUES).cumsum() / 2
    targets = {
        "Regressor": lambda: effects[x] + rng.standard_t(1.5, N_ROWS),
        "Classifier": lambda: rng.random(N_ROWS) < expit(effects - effects.max() - 3)[x],
    }
    print_header("100 million rows", "Task", "Fit (s)", "Largest difference from the twin's scores")
    for task, draw in targets.items():
        model = getattr(hedgerow, f"GradientBoosting{task}")(
            n_estimators=N_ROUNDS,
            learning_rate=RATE,
            max_depth=1,
            l2_regularization=L2,
            n_jobs=n_threads,
        )
        y = draw()
        time = seconds(model.fit, x[:, None], y)
        expected = _twin(np.bincount(x), np.bincount(x, y), task == "Classifier")
        found = model.predict_raw(np.arange(N_VALUES)[:, None])
        print_row(task, f"{time:.0f}", f"{np.abs(found - expected).max():.1e}")


def _twin(counts, totals, has_classes):
    mean = totals.sum() / counts.sum()
    scores = np.full(len(counts), np.log(mean / (1 - mean)) if has_classes else mean)
    for _ in range(N_ROUNDS):
        means = expit(scores) if has_classes else scores
        sums = np.array(
            [counts * means - totals, counts * (means * (1 - means) if has_classes else 1)]
        )
        left = sums.cumsum(axis=1)[:, :-1]
        sides = left, sums.sum(axis=1, keepdims=True) - left
        cut = sum(gradient**2 / (hessian + L2) for gradient, hessian in sides).argmax()
        steps = [-RATE * gradient[cut] / (hessian[cut] + L2) for gradient, hessian in sides]
        steps = np.clip(steps, -2, 2) if has_classes else steps
        scores += np.where(np.arange(len(counts)) <= cut, *steps)
    return scores
