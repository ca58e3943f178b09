"""One column's new rows against its training rows: what moved, and the words for it."""

import collections
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Longs
from hedgerow.errors import listed
from hedgerow.models.reference import Tally
from hedgerow.report.drift import ColumnDrift
from hedgerow.report.words import cell_text, percent
from hedgerow.tables.schema import Column
from hedgerow.workflow import shifts
from hedgerow.workflow.shifts import Shift

_MOST_LEVELS_NAMED = 10


class Alarm(NamedTuple):
    """A shift must be both large and beyond chance."""

    least_size: float
    most_chance: float
    worth: float  # of a new row, which is less than 1 where many are copies

    def sounds(self, shift: Shift) -> bool:
        return shift.size >= self.least_size and shift.chance <= self.most_chance


def compare(
    column: Column,
    importance: float,
    before: Tally,
    after: Tally,
    new_levels: collections.Counter[str],
    alarm: Alarm,
    may_be_later: bool,
) -> ColumnDrift:
    """`after` counts new levels among its gaps, as the model takes them."""
    n_new, n_rows, worth = new_levels.total(), after.n_rows, alarm.worth
    after = after._replace(n_gaps=after.n_gaps - n_new)
    gap_rates = before.n_gaps / before.n_rows, after.n_gaps / n_rows
    gaps = shifts.of_rates((before.n_gaps, before.n_rows), (worth * after.n_gaps, worth * n_rows))
    old = np.append(before.counts, np.zeros(len(new_levels), np.int64))
    new = np.append(after.counts, np.fromiter(new_levels.values(), np.int64))
    values, novelty, index = Shift(), Shift(), 0.0
    if old.any() and new.any():
        table = shifts.pooled(np.array([old, worth * new], float), before.edges is not None)
        values, index = shifts.of_counts(table), shifts.stability_index(table)
        # A new row's level is unseen about as often as a training row's was its only one.
        if n_new / new.sum() > (n_lone := (old == 1).sum()) / old.sum():
            novelty = shifts.of_rates((n_lone, old.sum()), (worth * n_new, worth * new.sum()))
    is_dated = may_be_later and column.kind in ("date", "datetime") and old.any()
    is_later = (
        is_dated and 2 * new[np.flatnonzero(old)[-1] :].sum() > new.sum() and alarm.sounds(values)
    )

    findings = []
    if alarm.sounds(values) and not is_later and (text := _change(column, before, old, new)):
        findings.append(text)
    if alarm.sounds(novelty) or (alarm.sounds(values) and n_new and not findings):
        named = listed((own[:60] for own, _ in new_levels.most_common()), 3)
        findings.append(f"{percent(n_new / n_rows)} have a new level: {named}")
    if alarm.sounds(gaps):
        findings.append(f"{percent(gap_rates[1])} are gaps, against {percent(gap_rates[0])}")
    largest = max((values, gaps, novelty), key=lambda own: (alarm.sounds(own), own.size))
    return ColumnDrift(
        column=column.name,
        importance=importance,
        moved=bool(findings),
        shift=largest.size,
        p_value=largest.chance,
        psi=index,
        gaps_in_training=gap_rates[0],
        gaps=gap_rates[1],
        new_level_share=n_new / n_rows,
        new_levels=dict(new_levels.most_common(_MOST_LEVELS_NAMED)),
        findings=findings or ["later than in training, which is to be expected"] * bool(is_later),
    )


def _change(column: Column, before: Tally, old: Longs, new: Longs) -> str:
    """The one statement that differs most. Empty where that is of a new level."""
    was, now = old / old.sum(), new / new.sum()
    if before.edges is None:
        at = int(np.argmax(np.abs(np.sqrt(now) - np.sqrt(was))))
        if at >= len(column.levels):
            return ""
        return f'{percent(now[at])} are "{column.levels[at][:60]}", against {percent(was[at])}'
    was, now = was.cumsum()[:-1], now.cumsum()[:-1]
    at = int(
        np.argmax(np.abs(np.arccos(2 * now.clip(0, 1) - 1) - np.arccos(2 * was.clip(0, 1) - 1)))
    )
    is_lower = bool(now[at] > was[at])
    is_open = bool(before.open_edges[at])
    value = cell_text(column, float(before.edges[at + is_open]))
    if column.kind == "boolean":
        words = "false" if is_lower else "true"
    elif is_open:
        words = f"below {value}" if is_lower else f"{value} or above"
    else:
        words = f"{value} or below" if is_lower else f"above {value}"
    share, usual = (percent(own[at] if is_lower else 1 - own[at]) for own in (now, was))
    return f"{share} are {words}, against {usual}"
