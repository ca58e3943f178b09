"""What the learners that scikit-learn fits have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.catalogue.learner import Fit, Settings, Variant
from hedgerow.catalogue.preparing import fit_design
from hedgerow.engine.arrays import Floats
from hedgerow.models.array_forms import Layers
from hedgerow.models.pipeline import ArrayForm, Predictor

_ABSENT_SCORE = -1e3  # of a class that a fold lacks


class Designed:
    """A fit's rows as a design. Numbers to predict are scaled, and perhaps their logarithms."""

    def __init__(self, job: Fit, bends: bool) -> None:
        data = job.data
        self.job = job
        self._watched: Floats | None = None
        self.design, self.X = fit_design(data, bends, job.settings.get("pca"))
        self.weights = None if data.weights is None else data.weights / data.weights.mean()
        self.y, self.centre, self.spread = data.targets, 0.0, 1.0
        self.is_log = bool(job.settings.get("log_target")) and not job.has_classes
        if self.is_log and self.y.min() <= 0:
            raise ValueError("log_target needs a target above 0")
        if not job.has_classes:
            numbers = np.log(self.y) if self.is_log else self.y
            self.centre, self.spread = float(numbers.mean()), float(numbers.std()) or 1.0
            self.y = (numbers - self.centre) / self.spread

    def given(self, *names: str) -> Settings:
        return {name: own for name, own in self.job.settings.items() if name in names}

    def path(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """The values to try of a setting that has not been fixed."""
        return [self.job.settings[name]] if name in self.job.settings else values

    def layers(
        self, weights: Sequence[Floats], offsets: Sequence[Floats], link: str = "softmax"
    ) -> Layers:
        """With the last layer in the target's own units, or with a score for every class."""
        *inner, last = (np.array(own, np.float64) for own in weights)
        *inner_offsets, shift = (np.array(own, np.float64).reshape(-1) for own in offsets)
        n_classes = self.job.data.labels.outcome.width
        if not self.job.has_classes:
            link, last, shift = "identity", last * self.spread, shift * self.spread + self.centre
            link = "exp" if self.is_log else link
        elif n_classes == 2 and len(shift) == 1:
            link = "logistic"
        elif len(shift) < n_classes:
            present = np.unique(self.y)[-len(shift) :] if len(shift) > 1 else np.unique(self.y)[1:]
            wide, wide_shift = np.zeros((len(last), n_classes)), np.full(n_classes, _ABSENT_SCORE)
            wide_shift[self.y.min()] = 0.0  # of two classes, the first has no score of its own
            wide[:, present], wide_shift[present] = last, shift
            link, last, shift = link if len(shift) > 1 else "softmax", wide, wide_shift
        ceiling = float(np.log(self.job.data.targets.max())) if self.is_log else None
        return Layers((*inner, last), (*inner_offsets, shift), link, ceiling)

    def variant(self, settings: Settings, form: ArrayForm, least_smoothing: float = 0.0) -> Variant:
        self.job.check()
        predictor = Predictor((), form, self.design, self.job.smoothing(least_smoothing))
        if self.job.watched is None:
            return Variant(settings, lambda: predictor)
        if self._watched is None:
            self._watched = self.design.apply(self.job.watched.matrix)
        return Variant(
            settings, lambda: predictor, predictor.smoothed(form.predict(self._watched, 1))
        )
