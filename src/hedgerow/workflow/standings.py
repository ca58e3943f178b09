"""From a finished search to the leaderboard, the model to keep, and the readable one beside it."""

from typing import NamedTuple

import numpy as np

from hedgerow.catalogue.learners import SMALL_TREE
from hedgerow.errors import HedgerowError, counted, listed
from hedgerow.models.record import Standing
from hedgerow.models.rule_list import RuleList
from hedgerow.workflow.judging import Contender
from hedgerow.workflow.metrics import Results
from hedgerow.workflow.search import Search
from hedgerow.workflow.trials import Trial

_MOST_CONDITIONS = 40  # in a rule set that counts as readable


class Verdict(NamedTuple):
    standings: list[Standing]
    kept: Contender
    results: Results  # that the headline score is from
    readable: Contender
    baseline: Contender


def judge_search(search: Search, keep: str | None) -> Verdict:
    plan, judge, bench = search.plan, search.judge, search.bench(search.n_folds)
    families = _by_name(search.finished(search.n_folds))
    early = _by_name(search.finished(plan.n_first_folds))
    singles = {name: bench.single(name, trials) for name, trials in families.items()}
    contenders = [
        own
        for name, own in singles.items()
        if name != SMALL_TREE.name and name in (plan.named or singles)
    ]
    members = search.blendable(search.n_folds)
    contenders += [bench.combined(name, members) for name in plan.combinations]
    contenders = sorted(
        contenders or [singles[SMALL_TREE.name]], key=lambda own: judge.demerit(own.results)
    )

    def seconds(name: str) -> float:
        trials = (own for own in search.trials if own.learner.name == name)
        return sum(fold.seconds for trial in trials for fold in trial.folds)

    standings = []
    for own in contenders:
        names = dict.fromkeys(member.trial.learner.name for member in own.members)
        is_combined = own.name in plan.combinations
        note = f"of {', '.join(names)}" if is_combined else search.fitter.note(own.name)
        standings.append(
            Standing(own.name, own.score, bench.spread(own.results), sum(map(seconds, names)), note)
        )
    # A dropped learner's score is the leader's, plus its shortfall on the folds that it had.
    first, leader = search.bench(plan.n_first_folds), contenders[0]
    shift = leader.score - judge.score(leader.results.of_rows(bench.held.folds < first.n_folds))
    for name in sorted(early.keys() - families.keys()):
        own = first.single(name, early[name])
        score = float(np.clip(max(own.score + shift, leader.score, key=judge.loss), *judge.bounds))
        note = f"dropped after {counted(first.n_folds, 'fold')}"
        standings.append(Standing(name, score, first.spread(own.results), seconds(name), note))
    if not judge.leans:
        standings[1:] = sorted(standings[1:], key=lambda own: (judge.loss(own.score), own.model))

    readables = [singles[SMALL_TREE.name], *filter(_is_short, [singles.get("rules")])]
    readable = min(filter(None, readables), key=lambda own: judge.demerit(own.results))
    choices = {own.name: own for own in contenders} | {"readable": readable}
    if keep is None or (keep not in choices and search.workers.was_cut_short):
        return Verdict(
            standings, leader, bench.results_of_choosing(contenders), readable, singles["baseline"]
        )
    if keep not in choices:
        reason = search.skipped.get(keep, "not finished")
        raise HedgerowError(f'Cannot keep "{keep}": {reason}. Choose from {listed(choices)}.')
    return Verdict(standings, choices[keep], choices[keep].results, readable, singles["baseline"])


def _by_name(trials: list[Trial]) -> dict[str, list[Trial]]:
    families: dict[str, list[Trial]] = {}
    for trial in trials:
        families.setdefault(trial.learner.name, []).append(trial)
    return families


def _is_short(rules: Contender | None) -> bool:
    form = rules and rules.members[0].variant.predictor().form
    if not isinstance(form, RuleList):
        return False
    sizes = [1 + len(own.levels or ()) // 8 for rule in form.conditions for own in rule]
    return sum(sizes) <= _MOST_CONDITIONS
