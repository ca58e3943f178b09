"""Frequent itemsets and their rules, counted exactly."""

import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.discover.baskets import Baskets
from hedgerow.engine.arrays import Ints, Longs
from hedgerow.engine.itemsets import FULL, ITEMSET, mine


class Level(NamedTuple):
    """The frequent itemsets of one size."""

    items: Ints  # by itemset and place
    counts: Longs


class Rules(NamedTuple):
    """Those with one size of left side and one of right."""

    lefts: Ints
    rights: Ints
    counts: Longs
    left_counts: Longs
    right_counts: Longs


def exactly(share: float) -> Fraction:
    """0.1 is a tenth and 5 / 6 is five sixths, though as floats both are a little more."""
    return Fraction(share).limit_denominator(10**9)


def least_count(support: float, n_baskets: int) -> int:
    return max(1, math.ceil(exactly(support) * n_baskets))


class Miner:
    def __init__(self, baskets: Baskets, longest: int, on_progress: Callable[[str], None]) -> None:
        self._baskets, self._longest, self._on_progress = baskets, longest, on_progress
        owners = np.arange(baskets.n_baskets).repeat(np.diff(baskets.starts))
        self._holders = np.sort(baskets.items.astype(np.int64) << 32 | owners).astype(np.int32)
        self.counts = np.bincount(baskets.items)
        self._ends = self.counts.cumsum()

    def itemsets(self, least: int, most: int) -> list[Level] | None:
        """By size, from 1. None as soon as there prove to be more than `most`."""
        found, n_found = np.empty(most + 1, ITEMSET), 0
        starts, items = self._baskets.starts, self._baskets.items
        heads = np.flatnonzero(self.counts >= least).tolist()
        for number, head in enumerate(heads):
            self._on_progress(f"item {number + 1:,} of {len(heads):,}: {n_found:,} itemsets")
            holders = self._holders[self._ends[head] - self.counts[head] : self._ends[head]]
            n_new = mine(starts, items, head, holders, least, self._longest, found[n_found:])
            if n_new == FULL or n_found + n_new > most:
                return None
            found["parent"][n_found + 1 : n_found + n_new] += n_found
            n_found += n_new
        return _by_size(found[:n_found])


def _by_size(found: NDArray[np.void]) -> list[Level]:
    levels: list[Level] = []
    sizes, places = found["size"].copy(), np.empty(len(found), np.int64)
    for size in range(1, sizes.max(initial=0) + 1):
        own = found[at := np.flatnonzero(sizes == size)]
        places[at] = np.arange(len(at))
        earlier = [levels[-1].items[places[own["parent"]]]] if levels else []
        levels.append(
            Level(np.column_stack([*earlier, own["item"]]), own["count"].astype(np.int64))
        )
    return levels


def rules(levels: list[Level], confidence: float, widest: int) -> Iterator[Rules]:
    """With up to `widest` items on the right, a batch at a time."""
    index, least = _Index(levels), exactly(confidence)
    for size, level in enumerate(levels[1:], 2):
        words = index.words[level.items.T]
        wholes, everyone = words.sum(axis=0), np.arange(len(level.counts))
        # Moving an item to the right never raises the confidence, so only rules are widened.
        waiting: list[tuple[tuple[int, ...], Longs]] = [
            ((place,), everyone) for place in range(size)
        ]
        while waiting:
            right, sets = waiting.pop()
            right_keys = words[list(right)][:, sets].sum(axis=0)
            left_counts = index.counts(size - len(right), wholes[sets] - right_keys)
            holds = level.counts[sets] * least.denominator >= left_counts * least.numerator
            if len(sets := sets[holds]):
                items = level.items[sets]
                yield Rules(
                    np.delete(items, right, axis=1),
                    items[:, right],
                    level.counts[sets],
                    left_counts[holds],
                    index.counts(len(right), right_keys[holds]),
                )
                if len(right) < min(widest, size - 1):
                    waiting += [((*right, place), sets) for place in range(right[-1] + 1, size)]


class _Index:
    """An itemset's key is the sum of a random word for each item. No two keys are let be equal."""

    def __init__(self, levels: list[Level]) -> None:
        n_items = max((int(own.items.max()) + 1 for own in levels[:1]), default=0)
        for seed in itertools.count():
            self.words = np.random.default_rng(seed).integers(2**64, size=n_items, dtype=np.uint64)
            keys = [self.words[own.items].sum(axis=1) for own in levels]
            orders = list(map(np.argsort, keys))
            self._keys = [own[order] for own, order in zip(keys, orders, strict=True)]
            if all(np.diff(own).all() for own in self._keys):
                break
        self._counts = [own.counts[order] for own, order in zip(levels, orders, strict=True)]

    def counts(self, size: int, keys: NDArray[np.uint64]) -> Longs:
        return self._counts[size - 1][np.searchsorted(self._keys[size - 1], keys)]


def _merged(batches: list[Rules]) -> list[Rules]:
    """Wide right sides come in thousands of batches, of a few shapes."""
    by_shape: dict[tuple[int, int], list[Rules]] = {}
    for own in batches:
        by_shape.setdefault((own.lefts.shape[1], own.rights.shape[1]), []).append(own)
    return [Rules(*map(np.concatenate, zip(*own, strict=True))) for own in by_shape.values()]


def rule_table(batches: list[Rules], baskets: Baskets) -> pl.DataFrame:
    """By lift, and then by count. The items of a side are in the order of their names."""
    names = baskets.names.sort()
    ranks, n_baskets = baskets.names.rank("ordinal").to_numpy() - 1, baskets.n_baskets

    def side(items: Ints) -> pl.Series:
        return pl.Series(np.sort(ranks[items])).arr.to_list()

    none = np.empty((0, 1), np.int32), np.empty(0, np.int64)
    parts = [
        pl.DataFrame(
            {
                "antecedent": side(own.lefts),
                "consequent": side(own.rights),
                "support": own.counts / n_baskets,
                "confidence": own.counts / own.left_counts,
                "lift": own.counts * n_baskets / (own.left_counts * own.right_counts),
                "count": own.counts,
            }
        )
        for own in _merged(batches) or [Rules(none[0], none[0], none[1], none[1], none[1])]
    ]
    sides = pl.col("antecedent", "consequent")
    table = pl.concat(parts).sort("lift", "count", descending=True, maintain_order=True)
    named = pl.element().replace_strict(pl.Series(np.arange(len(names), dtype=np.uint32)), names)
    return table.with_columns(sides.list.eval(named))
