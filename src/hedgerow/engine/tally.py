"""Summing each run on the left of each cut. There are three ways, for three numbers of cuts."""

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Record, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.keys import Keys
from hedgerow.engine.lanes import WIDTH, Lanes, add_where, item, load, store, where
from hedgerow.engine.workspace import Sample


@inline
def sum_up_to(terms: Floats, run: Record, keys: Keys, cut: int) -> float:
    """One cut, with a row in each lane."""
    sums, stop = lanes.repeat(0.0), run["stop"]
    for at in range(run["start"], stop, WIDTH):
        lefts = (load(keys.ranks, keys.at + at) <= cut) & lanes.first(stop - at)
        sums += where(lefts, load(terms, run["offset"] + at), 0.0)
    return float(lanes.total(sums))


@inline
def tally_lanes(
    sample: Sample, n_runs: int, keys: Keys, cuts: Lanes, left: Floats, place: int
) -> None:
    """Sixteen cuts, one in each lane, into `left[:, place:]`.

    Sums stay in registers, so unlike a histogram this never waits for its own last store.
    """
    terms, ranks, runs = sample.terms, keys.ranks, sample.runs
    limits = cuts + 1  # LLVM turns `>`, but not `>=`, into a masked addition
    n_paired = 0 if sample.n_classes or keys.runs_at else n_runs & -2
    for index in range(0, n_paired, 2):  # runs over the same keys share their comparisons
        offset, next_offset = runs[index]["offset"], runs[index + 1]["offset"]
        sums, next_sums = lanes.repeat(0.0), lanes.repeat(0.0)
        for at in range(keys.size):
            lefts = limits > item(ranks, keys.at + at)
            sums = add_where(lefts, sums, item(terms, offset + at))
            next_sums = add_where(lefts, next_sums, item(terms, next_offset + at))
        store(left, (index, place), sums)
        store(left, (index + 1, place), next_sums)
    for index in range(n_paired, n_runs):
        run = runs[unsigned(keys.runs_at + index)]
        at, stop, offset = signed(run["start"]), signed(run["stop"]), run["offset"]
        even, odd = lanes.repeat(0.0), lanes.repeat(0.0)  # two chains of additions overlap
        while at + 1 < stop:
            even = add_where(limits > item(ranks, keys.at + at), even, item(terms, offset + at))
            at += 1
            odd = add_where(limits > item(ranks, keys.at + at), odd, item(terms, offset + at))
            at += 1
        last = (limits > item(ranks, keys.at + at)) & lanes.first(WIDTH * (stop - at))
        store(left, (index, place), add_where(last, even, item(terms, offset + at)) + odd)


@helper
def tally_histogram(
    sample: Sample, n_runs: int, codes: Keys, first_code: int, n_cuts: int, left: Floats, place: int
) -> None:
    """A cut after each of `n_cuts` codes from `first_code`, into `left[:, place:]`."""
    terms = sample.terms
    for index in range(n_runs):
        run, sums = sample.runs[codes.runs_at + index], left[index, place:]
        for at in range(0, n_cuts + 1, WIDTH):
            store(left, (index, place + at), 0.0)
        offset = run["offset"]
        for at in range(run["start"], run["stop"]):
            bucket = min(max(item(codes.ranks, codes.at + at) - first_code, 0), n_cuts)
            sums[unsigned(bucket)] += item(terms, offset + at)
        running = 0.0
        for at in range(n_cuts):
            running += sums[at]
            sums[at] = running
