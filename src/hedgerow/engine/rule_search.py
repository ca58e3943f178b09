"""Pruning and choosing rules. A set of rows is a line of bits, so a condition costs one pass.

A rule is a run of *atoms*, each of which names the line of one condition. A dropped atom is -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs, Words
from hedgerow.engine.compiling import helper, inline, kernel
from hedgerow.engine.intrinsics import count_bits, lowest_bit
from hedgerow.engine.multiway.pruning import pessimistic_errors

DROPPED = -1
_ROUNDING = 1e-9


class Rows(NamedTuple):
    meets: Words  # by condition
    of_class: Words
    everyone: Words
    weights: Floats  # empty if all are one


class Candidates(NamedTuple):
    starts: Longs  # of each one's atoms
    atoms: Longs
    classes: Longs
    covers: Words


@helper
def _cases(one: Words, other: Words, weights: Floats) -> float:
    """Of the rows in both sets."""
    count, total = 0, 0.0
    if not len(weights):
        for at in range(len(one)):
            count += count_bits(one[at] & other[at])
        return float(count)
    for at in range(len(one)):
        word = one[at] & other[at]
        while word:
            total += weights[64 * at + lowest_bit(word)]
            word &= word - np.uint64(1)
    return total


@helper
def _cover(rows: Rows, atoms: Longs, among: Words, cover: Words, near: Words) -> None:
    """Overwrite `cover` with the rows that meet every atom, and `near` with those that fail one."""
    for at in range(len(cover)):
        cover[at], near[at] = among[at], 0
    for atom in atoms:
        if atom != DROPPED:
            meets = rows.meets[atom]
            for at in range(len(cover)):
                near[at] = near[at] & meets[at] | cover[at] & ~meets[at]
                cover[at] &= meets[at]


@inline
def _without(one: Words, other: Words, difference: Words) -> None:
    for at in range(len(one)):
        difference[at] = one[at] & ~other[at]


@kernel
def generalise(
    rows: Rows, rules: Candidates, confidence: float, deviate: float, spare: Words, rates: Floats
) -> None:
    """Drop each rule's least useful atom while its pessimistic error rate does not rise.

    Overwrites the atoms, the covers, and `rates` with those rates.
    """
    near, added = spare[0], spare[1]
    for rule, cover in enumerate(rules.covers):
        atoms, own = (
            rules.atoms[rules.starts[rule] : rules.starts[rule + 1]],
            rows.of_class[rules.classes[rule]],
        )
        while True:
            _cover(rows, atoms, rows.everyone, cover, near)
            cases, right = _cases(cover, cover, rows.weights), _cases(cover, own, rows.weights)
            errors = pessimistic_errors(cases, cases - right, confidence, deviate)
            rates[rule] = best_rate = errors / cases if cases else 1.0
            best = DROPPED
            for place, atom in enumerate(atoms):
                if atom != DROPPED:
                    _without(near, rows.meets[atom], added)
                    wider = cases + _cases(added, added, rows.weights)
                    wrong = wider - right - _cases(added, own, rows.weights)
                    rate = pessimistic_errors(wider, wrong, confidence, deviate) / wider
                    if rate <= best_rate + _ROUNDING:
                        best, best_rate = place, rate
            if best == DROPPED:
                break
            atoms[best] = DROPPED


@kernel
def revise(
    rows: Rows,
    rules: Candidates,
    default: int,
    price: float,
    least_gain: float,
    trims: bool,
    is_chosen: NDArray[np.bool_],
    right_below: Words,
    spare: Words,
) -> tuple[float, float]:
    """Go down the list once, keeping the rules that save more errors than their atoms cost.

    A new rule must save `least_gain` more. With `trims`, chosen rules also lose the atoms that are
    not worth their price where they stand. Returns the best saving refused, and the total made.
    """
    free, caught, near, added = spare[0], spare[1], spare[2], spare[3]
    n_below = _mark_right(rows, rules, default, is_chosen, right_below)
    for at in range(len(free)):
        free[at] = rows.everyone[at]
    best_refused = made = 0.0
    for rule, cover in enumerate(rules.covers):
        n_below -= is_chosen[rule]
        atoms, own = (
            rules.atoms[rules.starts[rule] : rules.starts[rule + 1]],
            rows.of_class[rules.classes[rule]],
        )
        otherwise = right_below[n_below]
        while trims and is_chosen[rule]:
            _cover(rows, atoms, free, cover, near)
            best, best_saving = DROPPED, -_ROUNDING
            for place, atom in enumerate(atoms):
                if atom != DROPPED:
                    _without(near, rows.meets[atom], added)
                    saving = (
                        price
                        + _cases(added, own, rows.weights)
                        - _cases(added, otherwise, rows.weights)
                    )
                    if saving > best_saving:
                        best, best_saving = place, saving
            if best == DROPPED:
                _cover(rows, atoms, rows.everyone, cover, near)
                break
            atoms[best], made = DROPPED, made + best_saving

        for at in range(len(free)):
            caught[at] = free[at] & cover[at]
        saving = _cases(caught, own, rows.weights) - _cases(caught, otherwise, rows.weights) - price
        for atom in atoms:
            saving -= price * (atom != DROPPED)
        was_chosen = is_chosen[rule]
        is_chosen[rule] = saving > (0.0 if was_chosen else least_gain + _ROUNDING)
        made += abs(saving) * (is_chosen[rule] != was_chosen)
        if is_chosen[rule]:
            _without(free, cover, free)
        else:
            best_refused = max(best_refused, saving)
    return best_refused, made


@inline
def _mark_right(
    rows: Rows, rules: Candidates, default: int, is_chosen: NDArray[np.bool_], right_below: Words
) -> int:
    """Line `k` gets the rows that the last `k` chosen rules and the default get right."""
    count = 0
    for at in range(right_below.shape[1]):
        right_below[0, at] = rows.of_class[default, at]
    for rule in range(len(is_chosen) - 1, -1, -1):
        if is_chosen[rule]:
            cover, own, count = rules.covers[rule], rows.of_class[rules.classes[rule]], count + 1
            below, right = right_below[count - 1], right_below[count]
            for at in range(len(cover)):
                right[at] = cover[at] & own[at] | below[at] & ~cover[at]
    return count
