"""The forecasters. Each learns up to a cut, and answers for origins from there on."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import needs_extra
from hedgerow.forecasting.features import History, Questions
from hedgerow.trees.boosting import GradientBoostingRegressor

_MOST_EXAMPLES, _FEWEST_EXAMPLES, _ASKED_AT_ONCE = 80_000, 8, 100_000
_HUBER, _SHRINKAGE, _FARTHEST = 0.8, 0.01, 6


@dataclass(eq=False)
class Fit:
    """The learners share their examples, and the later ones start from the linear answer."""

    history: History
    season: int | None
    horizon: int
    cut: int
    asked: Questions
    seed: int
    jobs: int | None
    clock: Clock

    def naive(self) -> Floats:
        return self.history.at(self.asked.series, self.asked.origins)

    def seasonal_naive(self) -> Floats:
        aligned = self.history.aligned(self.asked, self.season or 1)
        return np.where(np.isnan(aligned), self.naive(), aligned)

    def ets(self) -> Floats:
        with needs_extra("forecast"):
            from hedgerow.forecasting.smoothing import smoothed_forecasts
        found = smoothed_forecasts(self.history, self.cut, self.asked)
        return np.where(np.isfinite(found), found, self.history.drift(self.asked))

    def linear(self) -> Floats:
        return self._answers(self._line)

    def boosting(self) -> Floats:
        """Of what the linear model leaves, since trees cannot extrapolate."""
        if len(self._examples.steps) < 20 * _FEWEST_EXAMPLES:
            return self.linear()
        fitted = self._line(self._examples, self._features[0])
        n_origins = len(
            np.unique(self._examples.origins * len(self.history.starts) + self._examples.series)
        )
        trees = GradientBoostingRegressor(
            loss="absolute_error",
            n_estimators=int(np.clip(n_origins / 10, 60, 400)),
            learning_rate=0.06,
            max_leaf_nodes=int(np.clip(n_origins / 100, 8, 48)),
            min_samples_leaf=max(20, 10 * len(fitted) // n_origins),
            max_features=0.4,
            early_stopping=False,
            n_jobs=self.jobs,
            random_state=self.seed,
        ).fit(np.column_stack([self._features[0], fitted]), self._targets - fitted)

        def answers(asked: Questions, features: Floats) -> Floats:
            line = self._line(asked, features)
            return np.asarray(line + trees.predict(np.column_stack([features, line])))

        return self._answers(answers)

    def rnn(self) -> Floats:
        with needs_extra("neural"):
            from hedgerow.neural.recurrent import Inputs, fit_recurrent
        if len(self._examples.steps) < 20 * _FEWEST_EXAMPLES:
            return self.linear()
        length = int(np.clip(2 * (self.history.seasons or [1])[0], 16, 48))

        def inputs(asked: Questions, features: Floats) -> Inputs:
            keys, owners = np.unique(
                asked.origins * len(self.history.starts) + asked.series, return_inverse=True
            )
            origins, series = np.divmod(keys, len(self.history.starts))
            windows = self.history.windows(series, origins, length)
            return Inputs(windows, owners, features, self._line(asked, features))

        net = fit_recurrent(
            inputs(self._examples, self._features[0]),
            self._targets,
            self.seed,
            self.jobs,
            self.clock,
        )
        return self._answers(lambda asked, features: net(inputs(asked, features)))

    def _answers(self, scaled: Callable[[Questions, Floats], Floats]) -> Floats:
        if len(self._examples.steps) < 2 * _FEWEST_EXAMPLES:
            return self.history.drift(self.asked)
        history, parts = self.history, []
        for start in range(0, len(self.asked.steps), _ASKED_AT_ONCE):
            own = self.asked.only(slice(start, start + _ASKED_AT_ONCE))
            parts.append(
                history.level(own) + history.scale(own) * scaled(own, history.features(own)[0])
            )
        return np.concatenate(parts)

    @functools.cached_property
    def _examples(self) -> Questions:
        return self.history.examples(self.cut, self.horizon, _MOST_EXAMPLES, self.seed)

    @functools.cached_property
    def _features(self) -> tuple[Floats, int]:
        return self.history.features(self._examples)

    @functools.cached_property
    def _targets(self) -> Floats:
        history, asked = self.history, self._examples
        return np.asarray(
            (history.truth(asked) - history.level(asked)) / history.scale(asked)
        ).clip(-1e3, 1e3)

    @functools.cached_property
    def _lines(self) -> list[Callable[[Floats], Floats]]:
        """One for each band of steps. A band with too few examples uses the one before it."""
        (features, n_linear), bands = self._features, _bands(self._examples)
        lines: list[Callable[[Floats], Floats]] = []
        for band in range(self.horizon.bit_length() + 1):
            is_own = bands == band
            if lines and is_own.sum() < _FEWEST_EXAMPLES:
                lines.append(lines[-1])
            else:
                is_own |= is_own.sum() < _FEWEST_EXAMPLES
                width = len(np.unique(self._examples.steps[is_own]))
                lines.append(
                    _robust_ridge(features[is_own, :n_linear], self._targets[is_own], width)
                )
        return lines

    def _line(self, asked: Questions, features: Floats) -> Floats:
        answers, bands = np.empty(len(features)), _bands(asked)
        for band in np.unique(bands).tolist():
            answers[bands == band] = self._lines[band](features[bands == band, : self._features[1]])
        return answers


def _bands(asked: Questions) -> Longs:
    """1, 2, 3 to 4, 5 to 8, and so on."""
    return np.asarray(np.ceil(np.log2(asked.steps)).astype(np.int64))


def _robust_ridge(features: Floats, targets: Floats, n_steps: int) -> Callable[[Floats], Floats]:
    """Huber's loss, by reweighting. One origin's steps count as little more than one example."""
    low, high = features.min(axis=0), features.max(axis=0)
    means, spreads = features.mean(axis=0), features.std(axis=0)
    spreads = np.where(spreads > 1e-6 * np.abs(means), spreads, np.inf)
    reach = _FARTHEST * (high - low)

    def design(cells: Floats) -> Floats:
        scaled = (cells.clip(low - reach, high + reach) - means) / np.where(spreads > 0, spreads, 1)
        return np.column_stack([np.ones(len(cells)), scaled])

    cells, weights = design(features), np.ones(len(targets))
    strength = _SHRINKAGE * len(targets) + n_steps * features.shape[1]
    for _ in range(6):
        penalty = strength * np.diag([0.0] + [1.0] * features.shape[1])
        weighted = cells.T * (weights / weights.mean())
        coefficients = np.linalg.solve(weighted @ cells + penalty, weighted @ targets)
        errors = np.abs(targets - cells @ coefficients)
        weights = 1 / np.maximum(errors, _HUBER * np.median(errors) + 1e-9)
        # Where little is left unexplained, there is little noise to be held back from.
        unexplained = min(1.0, 3 * np.square(errors).mean() / (targets.var() + 1e-12))
        is_ample = len(targets) > 2 * n_steps * features.shape[1]
        strength = (_SHRINKAGE * len(targets) + n_steps * features.shape[1]) * max(
            unexplained, 1e-4 if is_ample else 0.05
        )
    return lambda own: np.asarray(design(own) @ coefficients)


CANDIDATES: dict[str, Callable[[Fit], Floats]] = {
    "naive": Fit.naive,
    "seasonal-naive": Fit.seasonal_naive,
    "linear": Fit.linear,
    "boosting": Fit.boosting,
    "ets": Fit.ets,
    "rnn": Fit.rnn,
}
