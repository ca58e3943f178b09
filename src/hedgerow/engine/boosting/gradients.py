"""The losses, and the passes over all rows that begin and end each tree."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Record, signed
from hedgerow.engine.boosting.state import HUBER, LOGISTIC, QUANTILE, SOFTMAX, SQUARED, Rows, Rules
from hedgerow.engine.compiling import inline
from hedgerow.engine.elementary import clip, exp, log, magnitude, rounded
from hedgerow.engine.lanes import WIDTH, Lanes, load, store, where
from hedgerow.engine.replay import add_by_leaf

# With more rows, each hessian is only a few units, and rounding to the nearest would be biased.
_BITS_BEFORE_DITHER = 26
_PRODUCT_ROWS = 512 * WIDTH  # each lane then stays below 2 ** 513


@inline
def find_gradients(rules: Rules, rows: Rows, orders: Record, block: int, as_floats: bool) -> None:
    """Draw the block's part of the bag, and overwrite its rows' sums and its own record."""
    per_gradient, per_hessian = 1 / orders["gradient_unit"], 1 / orders["hessian_unit"]
    output, shape, salt = orders["output"], orders["shape"], orders["salt"]
    magnitudes = hessians = fitted_loss = held_loss = lanes.repeat(0.0)
    gradient_total = mass_total = lanes.repeat(np.int64(0))
    factors = lanes.repeat(1.0)
    for at in range(rows.bounds[block], rows.bounds[block + 1], WIDTH):
        gradient, hessian, loss, factor = _derivatives(rules, rows, output, shape, at)
        if rules.loss == LOGISTIC:
            # Like rows share one logarithm, since it would cost as much as all the rest.
            factors *= factor
            if _ends_product(rows, at, rows.bounds[block + 1]):
                loss, factors = loss + log(factors), lanes.repeat(1.0)
        if len(rows.weights):
            weight = load(rows.weights, at)
            gradient, hessian, loss = gradient * weight, hessian * weight, loss * weight
        in_bag = is_fitted = lanes.first(rows.n_fitted - at)
        if rules.subsample < 1:
            in_bag = is_fitted & (_row_hashes(at, salt) < signed(rules.subsample * 2.0**32))
        gradient, hessian = where(in_bag, gradient, 0.0), where(in_bag, hessian, 0.0)
        if as_floats:
            store(rows.pairs, 2 * at, lanes.interleave(gradient, hessian))
            continue
        fitted_loss = lanes.add_where(is_fitted, fitted_loss, loss)
        held_loss = lanes.add_where(lanes.first(rows.n_rows - at) & ~is_fitted, held_loss, loss)
        magnitudes, hessians = magnitudes + magnitude(gradient), hessians + hessian
        whole = rounded(gradient * per_gradient)
        hessian *= per_hessian
        if rows.count_bits > _BITS_BEFORE_DITHER:
            hessian += lanes.convert(_row_hashes(at, ~salt), np.float64) * 2.0**-32 - 0.5
        mass = where(in_bag, rounded(hessian) << rows.count_bits | 1, 0)
        gradient_total, mass_total = gradient_total + whole, mass_total + mass
        store(rows.sums, 2 * at, lanes.interleave(whole, mass))
        store(rows.leaf_of, at, 0)
        rows.bag_parts[at // WIDTH] = lanes.bits(in_bag)
    record = rows.blocks[block]
    record["gradient"], record["mass"] = lanes.total(gradient_total), lanes.total(mass_total)
    record["magnitudes"], record["hessians"] = lanes.total(magnitudes), lanes.total(hessians)
    record["fitted_loss"], record["held_loss"] = lanes.total(fitted_loss), lanes.total(held_loss)


@inline
def _ends_product(rows: Rows, at: int, stop: int) -> bool:
    """Whether the next sixteen rows count otherwise than these, or the product grows too large."""
    following = at + WIDTH
    is_by_edge = abs(following - rows.n_fitted) <= WIDTH or following + WIDTH > rows.n_rows
    return (
        len(rows.weights) > 0 or is_by_edge or following == stop or following % _PRODUCT_ROWS == 0
    )


@inline
def _derivatives(
    rules: Rules, rows: Rows, output: int, shape: float, at: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The gradient, hessian and loss of sixteen rows, unweighted, and a factor from 1 to 2.

    The factor's logarithm is the rest of the loss.
    """
    target, score, one = load(rows.targets, at), load(rows.scores, (output, at)), lanes.repeat(1.0)
    error = score - target
    if rules.loss == SQUARED:
        return error, one, 0.5 * error * error, one
    if rules.loss == LOGISTIC:
        # In terms of the less likely class, whose chance keeps its precision however small.
        odds = exp(-1.0 * magnitude(score))
        likelier = 1.0 / (1.0 + odds)
        is_wrong, sign = (score > 0.0) ^ (target > 0.5), 1.0 - 2.0 * target
        slope = sign * where(is_wrong, likelier, odds * likelier)
        return slope, odds * likelier * likelier, where(is_wrong, magnitude(score), 0.0), 1.0 + odds
    if rules.loss == SOFTMAX:
        surprise, is_class = load(rows.normalisers, at) - score, target == output
        chance, n_classes = exp(-1.0 * surprise), len(rows.scores)
        hessian = chance * magnitude(1.0 - chance) * (n_classes / (n_classes - 1))
        return where(is_class, chance - 1.0, chance), hessian, where(is_class, surprise, 0.0), one
    if rules.loss == QUANTILE:
        slope = where(error > 0.0, 1.0 - shape, where(error < 0.0, -shape, 0.0))
        return slope, one, slope * error, one
    if rules.loss == HUBER:
        slope = clip(error, -rules.reported_width, rules.reported_width)
        return clip(error, -shape, shape), one, slope * (error - 0.5 * slope), one
    # Tweedie's family, from Poisson at power 1 to gamma at 2.
    rising, falling = exp((2 - shape) * score), target * exp((1 - shape) * score)
    loss = score if shape == 2 else rising * (1 / (2 - shape))
    loss -= target * score if shape == 1 else falling * (1 / (1 - shape))
    return rising - falling, (2 - shape) * rising + (shape - 1) * falling, loss, one


@inline
def _row_hashes(at: int, salt: np.uint64) -> Lanes:
    """32 random bits from the row and the round, with no state that threads would share."""
    word = (lanes.reinterpret(lanes.numbers(), np.uint32) + at) * 0x9E3779B9 + salt
    word = (word ^ (word >> 16)) * 0x85EBCA6B + (salt >> np.uint64(32))
    word = (word ^ (word >> 13)) * 0xC2B2AE35
    return word ^ (word >> 16)


@inline
def normalise(rows: Rows, block: int) -> None:
    """The logarithm of the softmax's denominator, which all the trees of a round share."""
    for at in range(rows.bounds[block], rows.bounds[block + 1], WIDTH):
        largest, total = lanes.repeat(-np.inf), lanes.repeat(0.0)
        for output in range(len(rows.scores)):
            largest = lanes.maximum(largest, load(rows.scores, (output, at)))
        for output in range(len(rows.scores)):
            total += exp(load(rows.scores, (output, at)) - largest)
        store(rows.normalisers, at, largest + log(total))


@inline
def add_tree(rows: Rows, orders: Record, values: Floats, block: int) -> None:
    own = slice(rows.bounds[block], rows.bounds[block + 1])
    scores = rows.scores[orders["output"]]
    add_by_leaf(values, orders["n_leaves"], rows.leaf_of[own], scores[own])
