"""How close made pictures are to real ones that training never saw, and whether they are copies."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from hedgerow.engine.arrays import Floats, Longs, Pixels
from hedgerow.models.array_forms import squared_distances

_AT_ONCE, _N_DIRECTIONS, _COPY = 2000, 32, 0.5


class Likeness(NamedTuple):
    distance: float  # Fréchet's, from the held-out pictures
    distance_of_real: float  # the same for as many training pictures: the best that there can be
    distance_of_noise: float  # and for those with their pixels shuffled
    nearness: float  # to the nearest training picture, as a multiple of a held-out one's
    copies: float  # the share that lie far nearer to one than held-out pictures do
    agreement: float | None  # of a classifier of real pictures, with the class that was meant
    agreement_on_real: float | None
    classes_found: int | None


def frechet(reference: Floats, *others: Floats) -> list[float]:
    """Between Gaussians, along the reference's main directions and in units of its variance."""
    centre = reference.mean(axis=0)
    n_directions = max(1, min(_N_DIRECTIONS, len(reference) // 4))
    axes = np.linalg.svd(reference - centre, full_matrices=False)[2][:n_directions].T
    spread = np.atleast_2d(np.cov((reference @ axes).T))
    distances = []
    for own in others:
        places = (own - centre) @ axes
        other = np.atleast_2d(np.cov(places.T))
        shared = np.sqrt(scipy.linalg.eigvals(spread @ other).real.clip(0)).sum()
        whole = np.square(places.mean(axis=0)).sum() + np.trace(spread + other) - 2 * shared
        distances.append(float(max(0, whole) / (np.trace(spread) or 1)))
    return distances


def flat(pixels: Pixels) -> Floats:
    return pixels.reshape(len(pixels), -1).astype(np.float32)


def nearest(pixels: Pixels, everyone: Pixels, fitted: Longs) -> tuple[Floats, Longs]:
    """For each picture, the distance to the nearest that was fitted, and its place."""
    least, places, own = np.full(len(pixels), np.inf), np.zeros(len(pixels), np.int64), flat(pixels)
    for part in np.array_split(fitted, 1 + len(fitted) // _AT_ONCE):
        distances = squared_distances(own, flat(everyone[part]))
        places = np.where(distances.min(axis=1) < least, part[distances.argmin(axis=1)], places)
        least = np.minimum(least, distances.min(axis=1))
    return np.sqrt(least), places


def copying(of_made: Floats, of_held: Floats) -> tuple[float, float]:
    """From the distances to the nearest training picture: the nearness, and the share of copies."""
    nearness = np.median(of_made) / (np.median(of_held) or 1)
    return float(nearness), float((of_made <= _COPY * np.quantile(of_held, 0.1)).mean())
