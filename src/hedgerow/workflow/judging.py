"""Scoring trials, their blends and the choice among them, so that no choice flatters a score."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow.catalogue.learner import Settings, Variant
from hedgerow.engine.arrays import Floats
from hedgerow.models.combining import Combiner
from hedgerow.workflow.blending import Mixture, fit_blend, fit_calibrator, fit_stack
from hedgerow.workflow.metrics import Decision, Judge, Results
from hedgerow.workflow.splitting import Held
from hedgerow.workflow.trials import Trial

_CLEAR_GAIN = 0.003  # in log loss, as a share, for a calibrator to be kept
_N_HALVES = 24


class Member(NamedTuple):
    trial: Trial
    option: int  # the variant that all the held-out rows prefer

    @property
    def variant(self) -> Variant:
        """As the first fold fitted it."""
        return self.trial.variant(0, self.option)

    @property
    def settings(self) -> Settings:
        return self.trial.settings | self.trial.options[self.option]


class Contender(NamedTuple):
    """A row of the leaderboard: how to build it, and how it did on the held-out rows."""

    name: str
    members: list[Member]
    mixture: Mixture
    decision: Decision
    results: Results
    score: float


class Bench:
    """Some folds' held-out rows, and a judge."""

    def __init__(self, held: Held, judge: Judge) -> None:
        self.held, self.judge, self.n_folds = held, judge, int(held.folds.max()) + 1
        self._options: dict[Trial, Floats] = {}

    @functools.cached_property
    def _advisers(self) -> Any:
        """For each part, those that choose for it: the others or, through time, the earlier ones.

        The earliest has to ask the later ones, and a lone part itself.
        """
        n_parts = self.held.parts.max() + 1
        advisers = ~np.eye(n_parts, dtype=bool) | (n_parts == 1)
        if self.held.is_forward:
            advisers[:-1] = np.triu(advisers)[:-1]
        return advisers

    def _parts(self) -> Iterator[tuple[Any, Any]]:
        """Each part's rows, and its advisers'."""
        for part, advisers in enumerate(self._advisers):
            yield self.held.parts == part, advisers[self.held.parts]

    def mean_loss(self, answers: Floats) -> float:
        return float(np.mean(self.judge.row_losses(self.held.truth, answers) * self.held.weights))

    def best_of(self, trials: Sequence[Trial]) -> tuple[Member, Floats]:
        """The best variant, and for each part the answers of the one that the others prefer."""
        members = [
            Member(trial, option) for trial in trials for option in range(len(trial.options))
        ]
        losses = np.concatenate(list(map(self._part_losses, trials)))
        totals = losses.sum(axis=1)
        chosen = np.einsum("mp,qp->mq", losses, self._advisers).argmin(axis=0)[self.held.parts]
        answers = np.empty((len(chosen), self.judge.outcome.width))
        for at in np.unique(chosen):
            trial, option = members[at]
            answers[chosen == at] = trial.answers(option, self.n_folds)[chosen == at]
        return members[totals.argmin()], answers

    def _part_losses(self, trial: Trial) -> Floats:
        if len(self._options.get(trial, ())) != len(trial.options):
            held = self.held
            answers = (trial.answers(own, self.n_folds) for own in range(len(trial.options)))
            losses = (self.judge.row_losses(held.truth, own) * held.weights for own in answers)
            self._options[trial] = np.array([np.bincount(held.parts, own) for own in losses])
        return self._options[trial]

    def single(self, name: str, trials: Sequence[Trial]) -> Contender:
        """A readable model is not calibrated, so that what it prints is what it predicts."""
        member, answers = self.best_of(trials)
        mixture = Mixture([0], Combiner())
        if not member.trial.learner.is_readable:
            mixture, answers = self._calibrated(mixture, answers)
        return self._contender(name, [member], mixture, answers)

    def combined(self, name: str, trials: Sequence[Trial]) -> Contender:
        members, answers = zip(*(self.best_of([trial]) for trial in trials), strict=True)
        fit = functools.partial(
            fit_blend if name == "blend" else fit_stack, row_losses=self.judge.row_losses
        )
        mixture, mixed = self._cross_fitted(answers, fit)
        if name == "blend":
            mixture, mixed = self._calibrated(mixture, mixed)
        kept = [members[at] for at in mixture.members]
        return self._contender(name, kept, mixture._replace(members=list(range(len(kept)))), mixed)

    def blend_weights(self, trials: Sequence[Trial]) -> dict[Trial, float]:
        answers = [self.best_of([trial])[1] for trial in trials]
        blend = fit_blend(answers, self.held.truth, self.held.weights, self.judge.row_losses)
        return {
            trials[at]: own for at, own in zip(blend.members, blend.combiner.weights, strict=True)
        }

    def _cross_fitted(
        self, answers: Sequence[Floats], fit: Callable[..., Mixture]
    ) -> tuple[Mixture, Floats]:
        truth, weights, mixed = self.held.truth, self.held.weights, np.empty_like(answers[0])
        for rows, others in self._parts():
            mixture = fit([own[others] for own in answers], truth[others], weights[others])
            mixed[rows] = mixture.apply([own[rows] for own in answers])
        return fit(answers, truth, weights), mixed

    def _calibrated(self, mixture: Mixture, answers: Floats) -> tuple[Mixture, Floats]:
        def fit(own: Sequence[Floats], truth: Any, weights: Floats) -> Mixture:
            return Mixture([0], Combiner(), fit_calibrator(own[0], truth, weights))

        if self.judge.outcome.classes:
            found, calibrated = self._cross_fitted([answers], fit)
            if self.mean_loss(calibrated) < (1 - _CLEAR_GAIN) * self.mean_loss(answers):
                return mixture._replace(calibrator=found.calibrator), calibrated
        return mixture, answers

    def _contender(
        self, name: str, members: list[Member], mixture: Mixture, answers: Floats
    ) -> Contender:
        judge, truth, weights = self.judge, self.held.truth, self.held.weights
        chosen = np.empty_like(truth)
        for rows, others in self._parts():
            decision = judge.fit_decision(truth[others], answers[others], weights[others])
            chosen[rows] = judge.choose(decision, answers[rows])
        results = Results(truth, answers, chosen, weights, self.held.parts)
        return Contender(
            name,
            members,
            mixture,
            judge.fit_decision(truth, answers, weights),
            results,
            judge.score(results),
        )

    def results_of_choosing(self, contenders: Sequence[Contender]) -> Results:
        """Each part is scored by the contender that its advisers prefer.

        Folds share their fitted rows, and so some luck, which a choice among many would collect.
        So the baseline stands until the advisers see a model clearly beat it.
        """
        first = contenders[0].results
        answers, chosen = first.answers.copy(), first.chosen.copy()
        plain = next((own.results for own in contenders if own.name == "baseline"), None)
        for rows, others in self._parts() if len(contenders) > 1 else ():
            best = min(
                (own.results for own in contenders),
                key=lambda own: self.judge.demerit(own.of_rows(others)),
            )
            if plain and not any(
                self.clearly_beats(own.results, plain, others) for own in contenders
            ):
                best = plain
            answers[rows], chosen[rows] = best.answers[rows], best.chosen[rows]
        return first._replace(answers=answers, chosen=chosen)

    def clearly_beats(self, ours: Results, theirs: Results, rows: Any = slice(None)) -> bool:
        """By two standard errors of the units' gains in loss."""
        held = self.held
        mine, other = (
            self.judge.row_losses(held.truth[rows], own.answers[rows]) for own in (ours, theirs)
        )
        units = np.unique(held.units[rows], return_inverse=True)[1]
        gains = np.bincount(units, (other - mine) * held.weights[rows])
        return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))

    def spread(self, results: Results) -> float:
        """The standard deviation over the folds, or over the parts of a lone one."""
        groups = self.held.folds if self.n_folds > 1 else self.held.parts
        scores = [self.judge.score(results.of_rows(groups == own)) for own in np.unique(groups)]
        known = [own for own in scores if not np.isnan(own)]
        return float(np.std(known, ddof=1)) if len(known) > 1 else np.nan


def interval(
    judge: Judge, results: Results, units: Any, least_error: float = 0.0
) -> tuple[float, float]:
    """About 95%. Scores on random halves of the units vary as much as the whole score would."""
    score, rng = judge.score(results), np.random.default_rng(len(units))
    halves = (rng.random(units.max() + 1)[units] < 0.5 for _ in range(_N_HALVES))
    scores = [
        judge.score(results.of_rows(own)) for half in halves for own in (half, ~half) if own.any()
    ]
    deviations = [own - score for own in scores if not np.isnan(own)]
    error = np.fmax(np.sqrt(np.mean(np.square(deviations))) if deviations else np.nan, least_error)
    low, high = judge.bounds
    return float(np.clip(score - 2 * error, low, high)), float(
        np.clip(score + 2 * error, low, high)
    )
