"""Which of the portfolio's candidates the plan can afford on its first folds."""

from collections.abc import Sequence

from hedgerow.workflow.planning import Plan
from hedgerow.workflow.trials import Trial

# All of these are shares of the plan's seconds.
_FIRST_FOLDS = 0.6
_AFTER_SCOUTS = 0.24  # is left for other learners, however costly boosting has proved
_MOST = {"forest": 0.25, "extra-trees": 0.25, "mlp": 0.2, "svm": 0.12}
_MOST_FOR_A_LONG_SHOT = 0.04
_TRIFLE = 0.008


def admit(
    plan: Plan, waiting: Sequence[Trial], tried: Sequence[Trial], spent: float
) -> tuple[list[Trial], dict[str, str]]:
    """Those to try, and the reason for each learner that gets no trial."""
    left = max(_FIRST_FOLDS * plan.seconds - spent, _AFTER_SCOUTS * plan.seconds)
    if plan.effort == "thorough":  # the rest is for tuning
        left /= 2
    overspent = max(0, spent - (_FIRST_FOLDS - _AFTER_SCOUTS) * plan.seconds)
    chosen, skipped, seen = [], {}, {own.learner.name for own in tried}
    for trial in waiting:
        name, cost = trial.learner.name, trial.cost * plan.n_first_folds
        if name == "boosting":
            most = left - overspent
        elif plan.effort == "quick" or (name in ("logistic", "ridge") and name not in seen):
            most = left
        else:
            most = min(left, _MOST.get(name, _MOST_FOR_A_LONG_SHOT) * plan.seconds)
        if cost <= max(most, _TRIFLE * plan.seconds) or (name in plan.owed and name not in seen):
            chosen.append(trial)
            seen.add(name)
            left -= cost
        elif name not in seen:
            skipped[name] = f"skipped as too slow for this table {plan.limit}"
    return chosen, skipped
