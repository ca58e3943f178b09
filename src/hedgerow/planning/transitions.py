"""Reading a process from a table of transitions or a log of steps."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted, listed, notify, suggestion
from hedgerow.planning.process import Process
from hedgerow.tables.parsing.conventions import settle
from hedgerow.tables.parsing.labels import as_labels
from hedgerow.tables.parsing.numbers import Numbers, is_currency
from hedgerow.tables.parsing.small_types import truth_values
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.reading import Table
from hedgerow.tables.spellings import name_key

_HEADERS = {
    "state": ("state", "from state", "current state"),
    "action": ("action",),
    "next_state": ("next state", "nextstate", "next-state", "to state", "next"),
    "probability": ("probability", "prob", "p"),
    "reward": ("reward",),
    "done": ("done", "terminated", "terminal"),
}
_OF_A_LOG = re.compile(r"(?i)episode|step|time|date|trunc|note|comment|^t$|id$|^$|unnamed")
_ROUNDING, _EXACT = 1.001e-3, 1e-9  # three times 0.333 is 1


def read_process(table: Table, terminal: Sequence[str], is_log: bool) -> Process:
    names = _headers(table, is_log)
    if not len(table.cells):
        raise HedgerowError(f"There are no rows in {table.source.name}, only a header. Add some.")
    cells = {role: table.cells[name] for role, name in names.items()}
    for notice in table.source.all_notices():
        notify(notice)
    states, places = _coded("state", *_alike(cells["state"], cells["next_state"]))
    actions, (action_codes,) = _coded("action", cells["action"])
    sources, targets = places
    _refuse(table, sources < 0, "has no state")
    is_step = ~np.isin(sources, _ends(states, terminal)) & ((action_codes >= 0) | (targets >= 0))
    if "done" in names:
        is_done = truth_values(as_text(cells["done"].alias("")), True).fill_null(False)
        targets = np.where(is_done.to_numpy(), -1, targets)
    is_unearned = action_codes < 0
    idle_rewards = as_text(cells["reward"].alias("").filter(is_unearned))
    is_unearned[is_unearned] = idle_rewards.str.contains("[1-9]").fill_null(False).to_numpy()
    _refuse(table, is_unearned, "has a reward, and no action that earns it")
    _refuse(table, is_step & (action_codes < 0), "has no action")
    rewards = _numbers(table, names["reward"], is_step)
    weights = np.ones(len(sources))
    if "probability" in names:
        weights = _numbers(table, names["probability"], is_step)
        _refuse(table, is_step & (weights < 0), "has a negative probability")
    if not is_step.any():
        raise HedgerowError("Every state is terminal, so there is nothing to decide.")

    keys, choices = np.unique((sources * len(actions) + action_codes)[is_step], return_inverse=True)
    owners, chosen = np.divmod(keys, len(actions))
    weights, targets = weights[is_step], targets[is_step]
    totals = np.bincount(choices, weights).astype(float)
    if "probability" in names:
        _check_totals(totals, states.gather(owners), actions.gather(chosen))
    weights = weights / totals[choices]
    # A blank next state is an end with no name, in one more column.
    entries = choices, np.where(targets < 0, len(states), targets)
    moves = sparse.csr_array((weights, entries), (len(keys), len(states) + 1))
    moves.eliminate_zeros()
    expected = np.bincount(choices, weights * rewards[is_step]).astype(float)
    expected[np.abs(expected) <= 1e-14 * np.bincount(choices, weights * abs(rewards[is_step]))] = 0
    observations = None if "probability" in names else totals.astype(np.int64)
    return Process(states, actions.gather(chosen), owners, moves, expected, observations)


def _headers(table: Table, is_log: bool) -> dict[str, str]:
    by_key, names = {name_key(own): own for own in table.cells.columns}, {}
    for role, keys in _HEADERS.items():
        if (found := next(filter(by_key.__contains__, keys), None)) is not None:
            names[role] = by_key[found]
    others = [own for own in table.cells.columns if own not in names.values()]
    for role in [own for own in ("state", "action", "next_state", "reward") if own not in names]:
        raise HedgerowError(
            f'There is no column "{role}" in {table.source.name}.{suggestion(role, others)} It '
            "needs state, action, next_state, reward and, unless it is a log, probability."
        )
    if is_log:
        names.pop("probability", None)
    elif "probability" not in names and (
        unknown := [own for own in others if not _OF_A_LOG.search(own)]
    ):
        raise HedgerowError(
            f'There is no column "probability" in {table.source.name}. If {listed(unknown, 3)} is '
            "that, rename it. If each row is one observed step, give --log."
        )
    return names


def _alike(*columns: pl.Series) -> Sequence[pl.Series]:
    """A blank makes whole numbers into floats in some frames."""
    if all(own.dtype.is_numeric() for own in columns):
        whole = [own.cast(pl.Int64, strict=False) for own in columns]
        plain = (own.fill_nan(None) if own.dtype.is_float() else own for own in columns)
        if all(map(pl.Series.equals, whole, plain)):
            return whole
    return list(map(as_text, columns))


def _coded(name: str, *columns: pl.Series) -> tuple[pl.Series, list[Longs]]:
    """The labels in order of first mention, and each column's codes, with -1 for a blank."""
    cells = pl.concat([own.alias(name) for own in columns])
    if not cells.dtype.is_integer():
        cells, notices = as_labels(None, as_text(cells))
        for notice in notices:
            notify(f'Column "{name}" {notice}')
        if cells.str.contains(r"^(0|-?[1-9][0-9]{0,17})(\.0)?$").all():
            cells = cells.str.strip_suffix(".0").cast(pl.Int64)
    labels = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.replace_strict(labels, pl.arange(len(labels), eager=True), default=-1)
    return labels, np.split(codes.to_numpy().astype(np.int64), len(columns))


def _ends(states: pl.Series, given: Sequence[str]) -> list[int]:
    places = {str(own): at for at, own in enumerate(states)} if given else {}
    names = [own for entry in given for own in ([entry] if entry in places else entry.split(","))]
    for name in names:
        if name.strip() not in places:
            raise HedgerowError(f'--terminal names no state: "{name}".{suggestion(name, places)}')
    return [places[name.strip()] for name in names]


def _numbers(table: Table, name: str, is_needed: Any) -> Floats:
    """A fraction such as 1/3 is a number too."""
    cells = table.cells[name].alias("")
    if not cells.dtype.is_numeric():
        parsed = Numbers(cells := as_text(cells))
        mark = settle(name, parsed, table.source) or parsed.evidence.suited[0]
        values = parsed.values(mark, {"%", *filter(is_currency, parsed.units)}).cast(pl.Float64)
        if values.has_nulls():
            parts = cells.str.extract_groups(r"^\s*(-?\d+)\s*/\s*(\d+)\s*$").struct.unnest()
            values = values.fill_null(parts["1"].cast(pl.Float64) / parts["2"].cast(pl.Float64))
        cells = values
    numbers = cells.cast(pl.Float64).to_numpy()
    _refuse(table, is_needed & ~(np.abs(numbers) < 1e100), f'has no finite number in "{name}"')
    return np.asarray(numbers)


def _refuse(table: Table, is_wrong: Any, problem: str) -> None:
    if is_wrong.any():
        place = table.place(int(is_wrong.argmax())).capitalize()
        raise HedgerowError(f"{place} of {table.source.name} {problem}. Correct it.")


def _check_totals(totals: Floats, states: pl.Series, actions: pl.Series) -> None:
    errors = np.abs(totals - 1)
    if len(wrong := np.flatnonzero(errors > _ROUNDING)):
        first = int(wrong[0])
        others = states.gather(wrong).unique(maintain_order=True)[1:]
        raise HedgerowError(
            f'The probabilities of action "{actions[first]}" in state "{states[first]}" add up to '
            f"{totals[first]:.6g}, and must add up to 1. "
            + f"So it is in {listed(others[:3])}{' and others' * (len(others) > 3)} too. "
            * bool(len(others))
            + "Correct them, or give --log if each row is an observed step."
        )
    if n_rounded := int((errors > _EXACT).sum()):
        notify(f"The rounded probabilities of {counted(n_rounded, 'action')} were scaled to 1.")
