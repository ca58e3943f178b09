"""The methods that find dense regions of any shape, and the choice of DBSCAN's radius."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import pairwise_distances

from hedgerow.discover.partitioning import MOST_TRIED, Grouping, Request
from hedgerow.discover.structure import blurred
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError
from hedgerow.models.distance_forms import NOISE, Exemplars
from hedgerow.report.assessment import Chart, Line

MOST_CLUSTERS = 200

_STEP, _MOST_RADII, _MOST_NOISE, _SAME_NOISE = 1.03, 250, 0.25, 0.05


class _Trial(NamedTuple):
    radius: float
    clusters: int
    noise: float


class _Survey:
    """DBSCAN's clusters at every radius, from one tree of mutual reachabilities."""

    def __init__(self, points: Floats, request: Request) -> None:
        request.on_progress("measuring the density")
        n_rows, self.distances = len(points), pairwise_distances(points)
        self.min_size = min(request.min_size or max(min(10, n_rows // 8), 3, n_rows // 100), n_rows)
        self.n_neighbours = min(self.min_size, int(np.clip(n_rows // 50, 4, 15)))
        nearest = np.partition(self.distances, self.n_neighbours - 1)
        self.cores = nearest[:, self.n_neighbours - 1].copy()
        np.maximum(self.distances, self.cores, out=nearest)
        np.maximum(nearest, self.cores[:, None], out=nearest)
        self._tree = hierarchy.linkage(squareform(nearest, checks=False), "single")
        heights = np.append(self._tree[self._tree[:, 2] > 1e-6, 2], max(1e-6, self._tree[-1, 2]))
        low, high = min(np.quantile(heights, 0.1), heights[-1] / 2), heights[-1] * _STEP
        n_radii = min(_MOST_RADII, math.ceil(math.log(high / low, _STEP)) + 1)
        self.trials = list(map(self._trial, np.geomspace(low, high, n_radii).tolist()))
        spreads = (
            np.linalg.svd(points.clip(-10, 10) - points.clip(-10, 10).mean(0), compute_uv=False)
            ** 2
        )
        n_directions = spreads.sum() ** 2 / (spreads @ spreads)
        self._least_ratio = max(1.1, 2 ** (1 / n_directions))  # which doubles a ball's volume

    def regions(self, radius: float) -> Longs:
        return np.asarray(hierarchy.fcluster(self._tree, radius, "distance"))

    def _trial(self, radius: float) -> _Trial:
        sizes = np.bincount(self.regions(radius))
        kept = sizes[sizes >= self.min_size]
        return _Trial(radius, len(kept), float(1 - kept.sum() / sizes.sum()))

    def plateau(self, k: int | None) -> tuple[list[_Trial], bool]:
        """The radii that give the best clusters, and whether they are enough for real ones."""
        runs = [list(own) for _, own in itertools.groupby(self.trials, lambda own: own.clusters)]
        runs = [
            own
            for own in runs
            if own[0].clusters == k or (not k and 1 < own[0].clusters <= MOST_TRIED)
        ]
        quiet = ([one for one in own if one.noise <= _MOST_NOISE] for own in runs)
        if lasting := [own for own in quiet if own and _ratio(own) >= self._least_ratio]:
            most_noise = min(own[-1].noise for own in lasting) + _SAME_NOISE
            whole = [own for own in lasting if own[-1].noise <= most_noise]
            return max(whole, key=lambda own: (own[0].clusters, _ratio(own))), True
        if k and not runs:
            raise HedgerowError(
                f"No radius gives {k} clusters. Leave out --k, or use --method kmeans."
            )
        if k:
            return min(runs, key=lambda own: own[-1].noise), False
        return [next(own for own in self.trials if own.clusters == 1 and own.noise < 0.03)], False

    def grouping(
        self, form: Exemplars, settings: dict[str, float], plateau: list[_Trial], is_real: bool
    ) -> Grouping:
        reason = "No set of two or more dense regions lasts as the radius grows."
        if is_real:
            reason = (
                f"There are {plateau[0].clusters} dense regions at every radius from "
                f"{plateau[0].radius:.2g} to {plateau[-1].radius:.2g} standard deviations."
            )
        radii, counts, noises = zip(*self.trials, strict=True)
        charts = []
        for title, caption, label, heights in (
            ("Clusters by radius", "Real clusters make a long, flat step.", "clusters", counts),
            (
                "Noise by radius",
                "The rows in no dense region.",
                "noise, %",
                np.multiply(noises, 100),
            ),
        ):
            marks = [settings["radius"]] if "radius" in settings else []
            guides = [Line([own, own], [0, max(heights)], style="guide") for own in marks]
            charts.append(Chart(title, caption, "radius", label, [*guides, Line(radii, heights)]))
        settings |= {"neighbours": self.n_neighbours, "min_size": self.min_size}
        steps = (list(own) for _, own in itertools.groupby(self.trials, lambda own: own.clusters))
        evidence = [own[-1]._asdict() for own in steps]
        return Grouping(form, settings, is_real, reason, evidence, charts)


def _ratio(trials: list[_Trial]) -> float:
    return trials[-1].radius / trials[0].radius


def dbscan(points: Floats, request: Request) -> Grouping:
    points = points if request.radius else blurred(points)
    survey = _Survey(points, request)
    plateau, is_real = survey.plateau(request.k)
    radius = request.radius or plateau[3 * len(plateau) // 4].radius
    found = DBSCAN(radius, min_samples=survey.n_neighbours, metric="precomputed").fit(
        survey.distances
    )
    cores = found.core_sample_indices_
    # With a radius from the user, small clusters are kept, as DBSCAN itself keeps them.
    least = survey.min_size if request.min_size or not request.radius else 1
    labels = _largest(found.labels_[cores], least)
    if not (is_kept := labels != NOISE).any():
        raise HedgerowError(
            f"At a radius of {radius:g} every row is noise. Give a larger one, or none."
        )
    form = Exemplars(points[cores[is_kept]], labels[is_kept], np.full(is_kept.sum(), float(radius)))
    return survey.grouping(form, {"radius": radius}, plateau, is_real)


def hdbscan(points: Floats, request: Request) -> Grouping:
    """Lasting regions are not split. Where it finds none, all the rows are one cluster."""
    survey = _Survey(points := blurred(points), request)
    plateau, is_real = survey.plateau(None)
    method = HDBSCAN(survey.min_size, survey.n_neighbours, metric="precomputed", copy=False)
    labels = method.fit(survey.distances).labels_
    if is_real and not request.min_size:
        regions = survey.regions(plateau[0].radius)
        for region in np.flatnonzero(np.bincount(regions) >= survey.min_size):
            if len(parts := np.setdiff1d(labels[regions == region], NOISE)) > 1:
                labels[np.isin(labels, parts) | (regions == region)] = parts[0]
    labels = _largest(labels, 1)
    labels = labels if labels.max() > NOISE else np.zeros_like(labels)
    reaches = np.zeros(labels.max() + 2)
    np.maximum.at(reaches, labels, 2 * survey.cores)
    return survey.grouping(Exemplars(points, labels, reaches[labels]), {}, plateau, is_real)


def _largest(labels: Longs, least: int) -> Longs:
    """The others become noise."""
    sizes = np.bincount(labels[labels != NOISE])
    kept = np.argsort(-sizes, kind="stable")[: min(MOST_CLUSTERS, (sizes >= least).sum())]
    numbers = np.full(len(sizes) + 1, NOISE)
    numbers[kept] = np.arange(len(kept))
    return numbers[labels]
