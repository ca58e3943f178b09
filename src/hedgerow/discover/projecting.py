"""The methods of `reduce`. Each is fitted on a sample of scaled rows, and can place any row."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import TSNE

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, counted
from hedgerow.models.distance_forms import Finder
from hedgerow.report.words import percent

_ENOUGH_VARIANCE, _MOST_CHOSEN, _SHOWN = 0.8, 10, 20
_PERPLEXITY, _MOST_TSNE_COLUMNS, _PLACED_AMONG = 30, 50, 5


class Projected(NamedTuple):
    place: Callable[[Floats], Floats]
    reason: str
    loadings: Floats | None = None  # by term and component
    shares: Floats | None = None  # of the variance: the components', and then some more


def pca(points: Floats, count: int | None, seed: int) -> Projected:
    most = _at_most(count, min(len(points) - 1, points.shape[1]))
    found = PCA(min(most, max(count or 0, _SHOWN)), random_state=seed).fit(points)
    shares = found.explained_variance_ratio_
    enough = int(np.searchsorted(shares.cumsum(), _ENOUGH_VARIANCE)) + 1
    kept = count or min(max(2, enough), _MOST_CHOSEN, most)
    reason = f"They hold {percent(shares[:kept].sum())} of the variance of the scaled columns."
    if not count:
        reason += f" The aim was {_ENOUGH_VARIANCE:.0%}, with 2 to {_MOST_CHOSEN} of them."
    axes = found.components_[:kept].T
    return Projected(lambda own: (own - found.mean_) @ axes, reason, axes, shares)


def lda(points: Floats, classes: Floats, count: int | None) -> Projected:
    try:
        found = LinearDiscriminantAnalysis().fit(points, classes)
        n_found = min(found.scalings_.shape[1], len(found.classes_) - 1)
    except (ValueError, IndexError):
        n_found = 0
    if not n_found:
        raise HedgerowError("lda needs columns that vary within the classes. Use --method pca.")
    kept = count or min(n_found, _MOST_CHOSEN)
    axes, shares = (
        found.scalings_[:, : min(kept, _at_most(count, n_found))],
        found.explained_variance_ratio_,
    )
    loadings = axes * points.std(axis=0)[:, None]  # or a rare level would seem to matter most
    axes, loadings = axes * _signs(loadings), loadings * _signs(loadings)
    reason = (
        f"They hold {percent(shares[:kept].sum())} of the variance between the "
        f"{len(found.classes_)} classes. New rows will part less well than these."
    )
    return Projected(lambda own: (own - found.xbar_) @ axes, reason, loadings, shares)


def factor(points: Floats, count: int | None) -> Projected:
    """By default, as many factors as stand above the eigenvalues of pure noise."""
    (n_rows, width), means, spreads = points.shape, points.mean(axis=0), points.std(axis=0)
    if width < 2:
        raise HedgerowError("Factors are what several columns share, and there is only one.")
    spreads[spreads == 0] = 1
    # Twice `width` rows with the same correlations, as every step of the fit passes over them all.
    root = np.asarray(np.linalg.qr((points - means) / spreads, "r")) / math.sqrt(n_rows)
    n_clear = _n_above_noise(np.linalg.svd(root, compute_uv=False), n_rows, width)
    most = _at_most(count, min(n_rows - 1, width))
    kept = count or min(max(1, n_clear), _MOST_CHOSEN, most)
    method = FactorAnalysis(kept, tol=1e-6 * width, svd_method="lapack", rotation="varimax")
    found = method.fit(np.vstack([root, -root]) * math.sqrt(len(root)))
    shares = np.square(found.components_).sum(axis=1) / width
    order = np.argsort(-shares, kind="stable")
    signs = _signs(found.components_[order].T)
    axes = found.transform(np.eye(width))[:, order] * signs / spreads[:, None]
    reason = f"After a varimax rotation, they explain {percent(shares.sum())} of the variance."
    if not count:
        reason += f" {counted(n_clear, 'factor').capitalize()} stood above what chance would give."
    loadings = found.components_[order].T * signs
    return Projected(lambda own: (own - means) @ axes, reason, loadings, shares[order])


def _n_above_noise(spreads: Floats, n_rows: int, width: int) -> int:
    """Horn's parallel analysis. Noise departs from 1 in proportion to the root of the rows."""
    n_drawn, rng = min(n_rows, max(1000, 2 * width)), np.random.default_rng(0)
    draws = (rng.normal(size=(n_drawn, width)) / math.sqrt(n_drawn) for _ in range(10))
    noise = np.max([np.linalg.svd(own, compute_uv=False) for own in draws], axis=0)
    return int(np.cumprod(spreads > 1 + (noise - 1) * math.sqrt(n_drawn / n_rows)).sum())


def tsne(points: Floats, count: int | None, seed: int) -> Projected:
    """A row that was not in the sample goes to the middle of its nearest that were."""
    points = np.unique(points, axis=0)
    n_rows, width = points.shape
    if n_rows < 5 or (count or 2) > 3:
        raise HedgerowError("tsne needs at least 5 different rows, and gives at most 3 components.")
    narrowing = PCA(min(_MOST_TSNE_COLUMNS, n_rows, width), random_state=seed).fit(points)
    narrow, perplexity = narrowing.transform(points), min(_PERPLEXITY, (n_rows - 1) // 3)
    start = "pca" if narrow.shape[1] >= (count or 2) else "random"
    method = TSNE(count or 2, perplexity=perplexity, max_iter=750, init=start, random_state=seed)
    places, finder = method.fit_transform(narrow).astype(float), Finder(narrow)

    def place(own: Floats) -> Floats:
        distances, nearest = finder.nearest(narrowing.transform(own), _PLACED_AMONG)
        around = np.median(places[nearest], axis=1)
        return np.where(distances[:, :1] < 1e-5, places[nearest[:, 0]], around)

    reason = (
        f"Near rows stay near, at a perplexity of {perplexity}. "
        "The axes, the sizes of groups and the distances between them mean little."
    )
    return Projected(place, reason)


def _at_most(count: int | None, most: int) -> int:
    if count and count > most:
        raise HedgerowError(f"--components can be at most {most} here.")
    return most


def _signs(axes: Floats) -> Floats:
    """That make each one's largest weight positive."""
    return np.where(axes.max(axis=0) >= -axes.min(axis=0), 1.0, -1.0)
