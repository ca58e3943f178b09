"""A slow, obvious twin of boosting: float64 sums, and every cut tried on the rows themselves."""

from fractions import Fraction

import numpy as np
from scipy.special import expit, softmax


def derivatives(loss, y, scores):
    """Gradients and hessians, by row and score."""
    if loss == "squared_error":
        return scores - y[:, None], np.ones_like(scores)
    if loss == "log_loss" and scores.shape[1] == 1:
        gradients = np.where(y[:, None], -expit(-scores), expit(scores))
        return gradients, expit(scores) * expit(-scores)
    if loss == "log_loss":
        chances, k = softmax(scores, axis=1), scores.shape[1]
        return chances - np.eye(k)[y], chances * (1 - chances) * k / (k - 1)
    power = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}[loss]
    means, y = np.exp(scores), y[:, None]
    hessians = means ** (1 - power) * ((2 - power) * means + (power - 1) * y)
    return means ** (1 - power) * (means - y), hessians


def best_split(X, rows, gradients, hessians, settings, min_hessian):
    """The greatest gain, and the rows on each side."""

    def gain_of(left, right):
        """The fall in Newton's estimate of the loss, in exact arithmetic."""
        (g, h), (other_g, other_h) = map(Fraction, left[:2]), map(Fraction, right[:2])
        l2 = Fraction(settings["l2_regularization"])
        apart = g**2 / (h + l2) + other_g**2 / (other_h + l2)
        return float(apart - (g + other_g) ** 2 / (h + other_h + l2))

    best, sums = (0.0, rows, rows), np.column_stack([gradients, hessians, np.ones(len(X))])[rows]
    for cells in X[rows].T:
        for gaps_go_left in (False, True):
            values = np.unique(cells[~np.isnan(cells)])
            is_left = (cells <= values[:, None]) | (np.isnan(cells) & gaps_go_left)
            for own, left, right in zip(is_left, is_left @ sums, ~is_left @ sums, strict=True):
                _, hessian, n_rows = np.minimum(left, right)
                if n_rows >= settings["min_samples_leaf"] and hessian >= min_hessian:
                    gain = gain_of(left, right)
                    if gain > best[0] * (1 + 1e-9):
                        best = gain, rows[own], rows[~own]
    return best


def boost(X, y, weights, baseline, loss, settings):
    """The training rows' scores. Columns must have few enough values to need no binning."""
    scores, rate = np.tile(baseline, (len(X), 1)), settings["learning_rate"]
    most = np.inf if loss == "squared_error" else 2.0
    min_hessian = (
        0.0 if loss == "squared_error" else 1e-3 * np.quantile(weights, 0.1, method="lower")
    )
    for _ in range(settings["n_estimators"]):
        all_gradients, all_hessians = (own.T * weights for own in derivatives(loss, y, scores))
        for own, gradients, hessians in zip(scores.T, all_gradients, all_hessians, strict=True):
            known = gradients, hessians, settings, min_hessian
            leaves = [np.arange(len(X))]
            splits = [best_split(X, leaves[0], *known)]
            while len(leaves) < settings["max_leaf_nodes"]:
                chosen = np.argmax([gain for gain, *_ in splits])
                if splits[chosen][0] == 0:
                    break
                del leaves[chosen]
                for rows in splits.pop(chosen)[1:]:
                    leaves.append(rows)
                    splits.append(best_split(X, rows, *known))
            for rows in leaves:
                step = -gradients[rows].sum() / (
                    hessians[rows].sum() + settings["l2_regularization"]
                )
                own[rows] += np.clip(rate * step, -most, most)
    return scores
