"""From contenders to pipelines, fitted on every row."""

import functools
from collections.abc import Sequence

from hedgerow.catalogue.learner import Settings
from hedgerow.errors import StoppedError
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.workflow.judging import Contender, Member
from hedgerow.workflow.search import Search

_LONG_SHARE = 0.3  # of the work. Such a fit of ours runs alone, on every thread.
_MOST_ROUNDS = 6000  # of all the members. Shorter strides past this slow scoring, and gain little.
_THREADED = ("boosting", "forest", "extra-trees", "bagging")


def assemble(search: Search, contender: Contender, predictors: Sequence[Predictor]) -> Pipeline:
    data, mixture = search.fitter.data, contender.mixture
    stages = (tuple(predictors), mixture.combiner, mixture.calibrator, *contender.decision)
    return Pipeline(data.schema, data.labels.outcome, *stages)


def of_first_fold(search: Search, contender: Contender) -> Pipeline:
    """As fitted without the first fold's held-out rows."""
    return assemble(
        search,
        contender,
        [own.variant.predictor() for own in contender.members],
    )


def refit(
    search: Search, contenders: Sequence[Contender]
) -> tuple[list[Pipeline], dict[Member, Settings]]:
    """A member that is stopped, or fails, stays as its first fold left it."""
    members = list(dict.fromkeys(member for own in contenders for member in own.members))
    if not search.fitter.refits:
        pipelines = [of_first_fold(search, own) for own in contenders]
        return pipelines, {own: own.settings for own in members}
    growth = search.fitter.n_rows / search.plan.shape.n_rows
    costs = {own: growth**1.5 * (own.variant.seconds or own.trial.cost) for own in members}
    boosted = sum(cost for own, cost in costs.items() if _is_boosted(own))
    spare = (search.plan.seconds - search.spent - sum(costs.values()) + boosted) / (boosted or 1)
    n_rounds = growth * sum(own.settings["n_estimators"] for own in members if _is_boosted(own))
    spare = min(spare, _MOST_ROUNDS / (n_rounds or 1))
    settings = {own: _settings(search, own, growth, spare) for own in members}

    members.sort(key=lambda own: -costs[own])
    workers, least_long = search.workers, _LONG_SHARE * sum(costs.values())
    long = [
        own for own in members if own.trial.learner.name in _THREADED and costs[own] > least_long
    ]
    batches = [(workers.n_threads, long), (1, [own for own in members if own not in long])]
    if workers.most_each < workers.n_threads:  # no one fit could keep a cluster busy
        batches = [(workers.threads_for(len(members)), members)]
    predictors: dict[Member, Predictor] = {}
    for n_each, batch in batches:
        jobs = [
            (
                f"{own.trial.learner.name}, all rows",
                functools.partial(search.fitter.whole, own.trial.learner, settings[own], n_each),
            )
            for own in batch
        ]
        for own, result in zip(batch, workers.run(jobs, n_each), strict=True):
            if isinstance(result, Exception):
                predictors[own], settings[own] = own.variant.predictor(), own.settings
                search.unrefitted += [own.trial.learner.name] * (
                    not isinstance(result, StoppedError)
                )
            else:
                predictors[own] = result
    pipelines = [
        assemble(search, own, [predictors[one] for one in own.members]) for own in contenders
    ]
    return pipelines, settings


def _is_boosted(member: Member) -> bool:
    return member.trial.learner.name == "boosting"


def _settings(search: Search, member: Member, growth: float, spare: float) -> Settings:
    learner = member.trial.learner
    fixed = search.plan.fixed.get(learner.name, {})
    is_pace_fixed = search.plan.is_compact or "n_estimators" in fixed or "learning_rate" in fixed
    return learner.for_refit(member.settings, growth, 1 if is_pace_fixed else spare) | fixed
