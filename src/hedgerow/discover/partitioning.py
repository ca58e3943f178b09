"""The methods that cut the rows into `k` clusters, and the choice of `k`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from hedgerow.discover.structure import blurred, n_apart
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.distance_forms import Centres, Exemplars
from hedgerow.report.assessment import Chart, Line
from hedgerow.trees.fuzzy_c_means import settle

MOST_TRIED, FEW_ROWS = 20, 50

_ROWS_TO_CHOOSE_ON, _USUALLY_TRIED = 2500, 10
_WELL_APART, _NEARLY_AS_GOOD, _ABOVE_CHANCE = 0.5, 0.7, 0.02  # silhouettes
_FUZZINESSES, _LEAST_CRISPNESS, _LEAVES_DRAWN = (2.0, 1.5, 1.2, 1.1), 0.3, 40


class Request(NamedTuple):
    k: int | None
    radius: float | None
    min_size: int | None
    linkage: str
    fuzziness: float | None
    seed: int
    on_progress: Callable[[str], None]


class Grouping(NamedTuple):
    form: Centres | Exemplars
    settings: dict[str, Any]
    is_real: bool
    reason: str  # for the choice, in words
    evidence: list[dict[str, Any]]
    charts: list[Chart]


class _Trial(NamedTuple):
    k: int
    silhouette: float
    groups_apart: int


def kmeans(points: Floats, request: Request) -> Grouping:
    """`points` are in a random order, so the first are a sample."""
    sample = points[:_ROWS_TO_CHOOSE_ON]
    k, is_real, reason, evidence, charts = _choose(
        sample, lambda k: _means(sample, k, request.seed).labels_, request
    )
    start = _means(points[: max(len(sample), 100 * k)], k, request.seed, 10).cluster_centers_
    centres = KMeans(k, init=start, n_init=1, tol=1e-6).fit(points).cluster_centers_
    return Grouping(Centres(centres), {"k": k}, is_real, reason, evidence, charts)


def cmeans(points: Floats, request: Request) -> Grouping:
    """Among many columns, a fuzziness of 2 draws every centre to the middle. Then less is used."""
    hard = kmeans(points, request)
    centres, k = hard.form.points, len(hard.form.points)
    sample = points[:_ROWS_TO_CHOOSE_ON]
    for fuzziness in [request.fuzziness] if request.fuzziness else _FUZZINESSES:
        form = Centres(settle(sample, centres, fuzziness, None, 300, 1e-4).centres, fuzziness)
        if k * np.square(form.predict(sample)).sum(axis=1).mean() - 1 >= _LEAST_CRISPNESS * (k - 1):
            break
    request.on_progress("finding the memberships")
    form = Centres(settle(points, form.points, fuzziness, None, 300, 1e-5).centres, fuzziness)
    return hard._replace(form=form, settings=hard.settings | {"fuzziness": fuzziness})


def hierarchical(points: Floats, request: Request) -> Grouping:
    tree = hierarchy.linkage(points, request.linkage)

    def cut(k: int) -> Longs:
        """By the order of the joins, since their heights may tie."""
        ordered = np.column_stack([tree[:, :2], np.arange(len(tree)), tree[:, 3]])
        return np.asarray(hierarchy.fcluster(ordered, k, "maxclust") - 1, np.int64)

    sample = points[:_ROWS_TO_CHOOSE_ON]
    k, is_real, reason, evidence, charts = _choose(sample, lambda k: cut(k)[: len(sample)], request)
    settings, charts = {"k": k, "linkage": request.linkage}, [_dendrogram(tree, k), *charts]
    return Grouping(Exemplars(points, cut(k)), settings, is_real, reason, evidence, charts)


def _means(points: Floats, k: int, seed: int, n_starts: int = 4) -> Any:
    return KMeans(k, n_init=n_starts, random_state=seed).fit(points)


def _choose(
    points: Floats, labels_of: Callable[[int], Longs], request: Request
) -> tuple[int, bool, str, list[dict[str, Any]], list[Chart]]:
    """The best silhouette, unless more clusters are nearly as good and all lie apart."""
    most = min(MOST_TRIED, len(np.unique(points, axis=0)), max(2, len(points) // 3))
    points = blurred(points)
    distances, trials = pairwise_distances(points), list[_Trial]()
    for k in range(2, most + 1):
        best = max(trials, key=lambda own: own.silhouette, default=None)
        if best and k > max(_USUALLY_TRIED, best.k + 2, trials[-1].groups_apart + 2):
            break
        request.on_progress(f"trying {k} clusters")
        if len(set(labels := labels_of(k))) > 1:
            fit = float(silhouette_score(distances, labels, metric="precomputed"))
            trials.append(_Trial(k, fit, n_apart(points, labels)))
    if not trials:
        return request.k or 2, False, "Nearly all the rows are alike.", [], []

    best = pick = max(trials, key=lambda own: own.silhouette)
    for own in trials[trials.index(best) :]:
        is_good = own.silhouette >= max(_WELL_APART, _NEARLY_AS_GOOD * best.silhouette)
        pick = own if is_good and own.groups_apart == own.k else pick
    by_chance = _chance_silhouette(points, pick.k, request.seed)
    is_plain = len(points) < FEW_ROWS and pick.silhouette > _NEARLY_AS_GOOD  # too few for a valley
    is_apart = is_plain or any(own.groups_apart > 1 for own in trials)
    reason = (
        f"Of 2 to {trials[-1].k} clusters, {pick.k} "
        + ("have the best silhouette" if pick is best else "are the most that all lie apart")
        + f": {pick.silhouette:.2f}, against {by_chance:.2f} for one cloud of the same spread."
    )
    is_real = is_apart and pick.silhouette > by_chance + _ABOVE_CHANCE
    ks, fits, _ = zip(*trials, strict=True)
    caption = "Higher is better: rows are nearer to their own cluster than to the next."
    k = request.k or pick.k
    lines = [Line([k, k], [min(fits), max(fits)], style="guide"), Line(ks, fits, style="marked")]
    chart = Chart("The number of clusters", caption, "clusters", "silhouette", lines)
    return k, is_real, reason, [own._asdict() for own in trials], [chart]


def _chance_silhouette(points: Floats, k: int, seed: int) -> float:
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    # Few rows exaggerate the spreads' differences, which errs towards finding nothing.
    cloud = np.random.default_rng(seed).normal(size=(len(points), len(spreads))) * spreads
    return float(silhouette_score(cloud, _means(cloud, k, seed).labels_))


def _dendrogram(tree: Floats, k: int) -> Chart:
    drawn = hierarchy.dendrogram(tree, _LEAVES_DRAWN, "lastp", no_plot=True)
    lines = list(map(Line, drawn["icoord"], drawn["dcoord"]))
    if k < len(tree):
        height = tree[[-k, -k + 1], 2].mean()
        lines.insert(0, Line([0, 10 * len(drawn["ivl"])], [height, height], style="guide"))
    caption = "The last joins, by the distance at which each is made. The dashed line is the cut."
    return Chart("Dendrogram", caption, "", "distance", lines, has_x_axis=False)
