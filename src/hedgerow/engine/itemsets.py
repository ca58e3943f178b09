"""Frequent itemsets, by intersecting sets of bits (Zaki's Eclat).

Items are numbered from the commonest. Each itemset is found from its rarest item, its *head*, among
only the baskets that have the head. So the sets of bits are short even where the baskets are many.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Ints, Longs, Records, Words
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.intrinsics import count_bits

# An itemset is its parent, which comes before it, and one more item.
ITEMSET = np.dtype([(name, np.int32) for name in ("parent", "item", "size", "count")])
FULL = -1


class _Stack(NamedTuple):
    """A line for each item that may extend an itemset. At level `d`, that has `d` items."""

    bits: Words
    items: Ints
    counts: Ints
    nexts: Longs  # for each level: the line to take next, the end of its lines, and its itemset
    stops: Longs
    owners: Longs


def mine(
    starts: Longs, items: Ints, head: int, baskets: Ints, least: int, longest: int, found: Records
) -> int:
    """Write the itemsets whose head is in `baskets`, and return their number, or `FULL`."""
    counts = np.zeros(head, np.int32)
    _count_commoner(starts, items, baskets, counts)
    frequent = np.flatnonzero(counts >= least)
    frequent = frequent[np.argsort(counts[frequent], kind="stable")]  # the rarest prune the most
    size, depth = len(frequent), min(longest, len(frequent) + 1, len(found).bit_length() + 1)
    n_lines = size * depth + 1
    stack = _Stack(
        np.zeros((n_lines, -(-len(baskets) // 64)), np.uint64),
        *np.empty((2, n_lines), np.int32),
        *np.zeros((3, depth + 2), np.int64),
    )
    stack.items[:size], stack.counts[:size], stack.stops[1] = frequent, counts[frequent], size
    lines = np.full(head, -1, np.int32)
    lines[frequent] = np.arange(size)
    _set_bits(starts, items, baskets, lines, stack.bits)
    found[0] = -1, head, 1, len(baskets)
    return _extend(stack, least, longest, depth, found) if longest > 1 else 1


@kernel
def _count_commoner(starts: Longs, items: Ints, baskets: Ints, counts: Ints) -> None:
    """Each basket has the head, whose number is `len(counts)`."""
    for basket in baskets:
        at = starts[basket]
        while items[at] < len(counts):
            counts[items[at]] += 1
            at += 1


@kernel
def _set_bits(starts: Longs, items: Ints, baskets: Ints, lines: Ints, bits: Words) -> None:
    for place in range(len(baskets)):
        at = starts[baskets[place]]
        while items[at] < len(lines):
            line, bit = lines[items[at]], np.uint64(1) << np.uint64(place & 63)
            if line >= 0:
                bits[line, place >> 6] |= bit
            at += 1


@kernel
def _extend(stack: _Stack, least: int, longest: int, deepest: int, found: Records) -> int:
    """Depth first. An itemset beyond `deepest` would have more subsets than `found` can hold."""
    n_found, level = 1, 1
    while level:
        line, stop = stack.nexts[level], stack.stops[level]
        if line == stop:
            level -= 1
            continue
        if n_found == len(found) or level == deepest:
            return FULL
        stack.nexts[level] += 1
        own = found[n_found]
        own["parent"], own["item"] = stack.owners[level], stack.items[line]
        own["size"], own["count"] = level + 1, stack.counts[line]
        n_found += 1
        if level + 1 < longest:
            level += 1
            stack.nexts[level], stack.owners[level] = stop, n_found - 1
            stack.stops[level] = _intersect_later(stack, line, stop, least)
    return n_found


@inline
def _intersect_later(stack: _Stack, line: int, stop: int, least: int) -> int:
    """From `stop`, add those after `line` that stay frequent beside it. Returns their end."""
    bits, top = stack.bits, stop
    for other in range(line + 1, stop):
        count = 0
        for word in range(bits.shape[1]):
            bits[top, word] = both = bits[line, word] & bits[other, word]
            count += count_bits(both)
        stack.items[top], stack.counts[top] = stack.items[other], count
        top += count >= least
    return top
