"""The `plan` verb: the best action in each state, and what that state is then worth."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from hedgerow.errors import HedgerowError, check_rules, chosen, notify
from hedgerow.files import PathLike, write_page
from hedgerow.planning import solving
from hedgerow.planning.endings import ending_policy, with_rests
from hedgerow.planning.process import Process
from hedgerow.planning.solving import Solution
from hedgerow.planning.transitions import read_process
from hedgerow.report.plan import Plan
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.reading import read_cells
from hedgerow.tables.writing import check_table_outputs, write_table

METHODS = ("policy", "value")
USUAL_DISCOUNT, MOST_STEPS, MOST_ROWS = 0.95, 1_000_000, 50_000_000

_FEW_OBSERVATIONS = 5


def plan(
    transitions: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    method: str = "policy",
    terminal: Any = (),
    log: bool = False,
    all_steps: bool = False,
    out: PathLike | None = None,
    report: PathLike | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Plan:
    """`transitions` is a file or a frame of state, action, next_state, probability and reward.

    With `log`, or with no probabilities, each row is one observed step. A state is terminal if it
    has no action, or if `terminal` names it. With a `horizon` the plan is for the first step, or
    with `all_steps` for each.
    """
    method = chosen("--method", method.lower().removesuffix("iteration").strip("-_ "), METHODS)
    discount = (1.0 if horizon else USUAL_DISCOUNT) if discount is None else float(discount)
    check_rules(
        (0 <= discount <= 1, "--discount must be from 0 to 1, such as 0.95"),
        (horizon is None or 1 <= horizon <= MOST_STEPS, f"--horizon must be 1 to {MOST_STEPS:,}"),
        (bool(horizon) or not all_steps, "--all-steps needs a --horizon"),
    )
    check_table_outputs(out, [report], transitions)
    table = read_cells(transitions, read_options(**overrides), on_progress)
    ends = [terminal] if np.isscalar(terminal) else terminal
    process = read_process(table, list(map(str, ends)), log)

    if horizon is None:
        solutions = [_solve(process, discount, method, on_progress)]
    elif all_steps and horizon * len(process.states) > MOST_ROWS:
        raise HedgerowError(f"--all-steps would give over {MOST_ROWS:,} rows. Leave it out.")
    else:
        steps = solving.backward_induction(process, discount, horizon, on_progress)
        solutions = list(collections.deque(steps, None if all_steps else 1))[::-1]
    first = solutions[0]
    _notify_of_thin_evidence(process, first)
    found = Plan(
        _table(process, solutions, all_steps),
        len(process.states),
        len(process.states) - len(process.deciding),
        discount,
        horizon,
        first.method,
        first.n_rounds,
        None if process.observations is None else int(process.observations.sum()),
    )
    if out is not None:
        write_table(found.table, out)
    if report is not None:
        from hedgerow.report.finding_page import finding_page  # imports matplotlib

        write_page(report, finding_page(f"A plan for {table.source.title}", found, found.charts()))
    return found


def _solve(
    process: Process, discount: float, method: str, on_progress: solving.Progress
) -> Solution:
    if discount == 1:  # where value iteration cannot tell when to stop
        resting, real = with_rests(process)
        found = solving.policy_iteration(resting, 1.0, ending_policy(resting), on_progress)
        return found._replace(policy=real[found.policy])
    if method == "value":
        return solving.value_iteration(process, discount, on_progress)
    greedy = solving.best_choices(process, process.rewards)
    return solving.policy_iteration(process, discount, greedy, on_progress)


def _table(process: Process, solutions: Sequence[Solution], has_steps: bool) -> pl.DataFrame:
    n_states, actions = len(process.states), process.actions.clone().extend_constant(None, 1)
    choices = np.full((len(solutions), n_states), len(process.actions))
    choices[:, process.deciding] = [own.policy for own in solutions]
    steps, states = np.divmod(np.arange(choices.size), n_states)
    columns = {
        "state": process.states.gather(states),
        "action": actions.gather(choices.ravel()),
        "value": np.concatenate([own.values[:n_states] for own in solutions]) + 0.0,
    }
    return pl.DataFrame({"step": steps + 1, **columns} if has_steps else columns)


def _notify_of_thin_evidence(process: Process, solution: Solution) -> None:
    if process.observations is None:
        return
    is_thin = process.observations[solution.policy] < _FEW_OBSERVATIONS
    if is_thin.any():
        notify(
            f"In {is_thin.sum():,} of the states, such as "
            f"{process.name(process.deciding[is_thin.argmax()])}, the best action was observed "
            f"fewer than {_FEW_OBSERVATIONS} times, and may have been lucky."
        )
