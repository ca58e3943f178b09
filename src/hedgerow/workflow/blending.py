"""Fitting combiners and calibrators to held-out answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from hedgerow.engine.arrays import Floats
from hedgerow.models.combining import Calibrator, Combiner, logs
from hedgerow.models.links import softmax

RowLosses = Callable[[Any, Floats], Floats]

_MOST_MEMBERS, _LEAST_WEIGHT = 7, 0.04
_GREEDY_STEPS = 16
_MOST_CELLS = 60_000  # of one member's answers, in the fit of a stack
_PULL = 12.0  # towards the blend's weights, in rows


class Mixture(NamedTuple):
    members: list[int]
    combiner: Combiner
    calibrator: Calibrator | None = None

    def apply(self, answers: Sequence[Floats]) -> Floats:
        combined = self.combiner.apply([answers[at] for at in self.members])
        return self.calibrator.apply(combined) if self.calibrator else combined


def greedy_weights(
    answers: Sequence[Floats], truth: Any, weights: Floats, row_losses: RowLosses
) -> Floats:
    """Caruana's ensemble selection: members are added to a mean one at a time, with repeats."""
    has_classes = answers[0].shape[1] > 1
    lines = np.array(
        [own[np.arange(len(truth)), truth] if has_classes else own[:, 0] for own in answers]
    )

    def losses(means: Floats) -> Floats:
        if has_classes:
            return -logs(means) @ weights
        return np.array([row_losses(truth, own[:, None]) @ weights for own in means])

    counts, total = np.zeros(len(lines)), np.zeros(len(truth))
    for step in range(1, _GREEDY_STEPS + 1):
        best = int(losses((total + lines) / step).argmin())
        counts[best] += 1
        total += lines[best]
    return counts / _GREEDY_STEPS


def fit_blend(
    answers: Sequence[Floats], truth: Any, weights: Floats, row_losses: RowLosses
) -> Mixture:
    """The mean of greedy selections on different shares of the rows, which steadies the weights."""
    shares = np.zeros(len(answers))
    for rows in _subsets(len(truth)):
        shares += greedy_weights(
            [own[rows] for own in answers], truth[rows], weights[rows], row_losses
        )
    return _pruned(shares / shares.sum())


def _subsets(n_rows: int) -> list[Any]:
    n_subsets = 8 if 20 <= n_rows < 4000 else 2 if 4000 <= n_rows < 20_000 else 0
    halves = [
        np.random.default_rng([n_rows, own]).permutation(n_rows) for own in range(n_subsets // 2)
    ]
    return [half for own in halves for half in np.array_split(own, 2)] or [slice(None)]


def fit_stack(
    answers: Sequence[Floats], truth: Any, weights: Floats, row_losses: RowLosses
) -> Mixture:
    """A linear model of numbers or log-probabilities, with no weight below 0.

    It is drawn towards the blend, and fitted again on the members that it gives most weight.
    """
    blend, usual = fit_blend(answers, truth, weights, row_losses), np.zeros(len(answers))
    usual[blend.members] = blend.combiner.weights
    slopes, _ = _fit_linear(answers, truth, weights, usual)
    members = _pruned(slopes / slopes.sum()).members if slopes.any() else blend.members
    slopes, offsets = _fit_linear([answers[at] for at in members], truth, weights, slopes[members])
    shares = slopes / slopes.sum() if slopes.any() else np.full(len(members), 1 / len(members))
    combiner = Combiner(tuple(shares.tolist()), len(offsets) > 1)
    return Mixture(members, combiner, Calibrator(float(slopes.sum()), offsets))


def fit_calibrator(answers: Floats, truth: Any, weights: Floats) -> Calibrator:
    slopes, offsets = _fit_linear([answers], truth, weights, np.ones(1))
    return Calibrator(float(slopes[0]), offsets)


def _pruned(shares: Floats) -> Mixture:
    order = np.argsort(-shares, kind="stable")[:_MOST_MEMBERS]
    kept = order[shares[order] >= min(_LEAST_WEIGHT, shares.max())]
    return Mixture(kept.tolist(), Combiner(tuple((shares[kept] / shares[kept].sum()).tolist())))


def _fit_linear(
    answers: Sequence[Floats], truth: Any, weights: Floats, usual: Floats
) -> tuple[Floats, Floats]:
    """The slopes, and an offset for each class. Few rows leave them near `usual` and zero."""
    width, n_members = answers[0].shape[1], len(answers)
    rows = slice(0, None, 1 + len(truth) * width // _MOST_CELLS)
    inputs, truth, weights = np.array([own[rows] for own in answers]), truth[rows], weights[rows]
    if width == 1:
        blended = usual @ inputs[..., 0]
        centre, spread = blended.mean(), np.sqrt(np.mean((truth - blended) ** 2)) or 1.0
        inputs, targets = (inputs - centre) / spread, (truth[:, None] - centre) / spread
    else:
        inputs, targets = logs(inputs), np.eye(width)[truth]
    flat, start = inputs.reshape(n_members, -1), np.append(usual, np.zeros(width))
    pull = _PULL * np.append(np.full(n_members, 1.0 + 2 * (width == 1)), np.full(width, 1.0))

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        scores = (point[:n_members] @ flat).reshape(-1, width) + point[n_members:]
        fitted = scores if width == 1 else softmax(scores)
        errors = (fitted - targets) * weights[:, None]
        losses = (
            np.square(fitted - targets)[:, 0] / 2
            if width == 1
            else -logs(fitted[np.arange(len(truth)), truth])
        )
        slope = np.append(flat @ errors.ravel(), errors.sum(axis=0)) + pull * (point - start)
        return float(losses @ weights + pull @ (point - start) ** 2 / 2) / len(truth), slope / len(
            truth
        )

    bounds = [(0, None)] * n_members + [(None, None)] * width
    found = scipy.optimize.minimize(
        loss_and_slope, start, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 1e-6}
    ).x
    slopes, offsets = found[:n_members], found[n_members:]
    return slopes, offsets * spread + centre * (1 - slopes.sum()) if width == 1 else offsets
