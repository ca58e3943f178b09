"""Our own trees, forests and rules, as learners."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from hedgerow.catalogue.learner import Fit, Settings, Variant
from hedgerow.catalogue.preparing import fit_design
from hedgerow.engine.resampling import new_bootstrap
from hedgerow.models.level_scores import level_codes
from hedgerow.models.pipeline import Predictor
from hedgerow.tables.schema import Schema
from hedgerow.trees.growing import TreeSettings, grow
from hedgerow.trees.multiway_fit import MultiwayLearner, MultiwaySettings
from hedgerow.trees.rule_learning import learn_rules
from hedgerow.trees.training_table import Fold

_TREE_SETTINGS = {own.name for own in fields(TreeSettings)}
_LEAST_VOTE = 0.5  # of one tree, for a class that none chose
_READABLE_LEVELS = 25
_SMALL_TREES = (2, 4, 7, 12)  # leaves


def on_components(
    fit_on_columns: Callable[[Fit], Iterator[Variant]],
) -> Callable[[Fit], Iterator[Variant]]:
    """Trees need no design, unless PCA is asked for."""

    def fit(job: Fit) -> Iterator[Variant]:
        if not job.settings.get("pca"):
            yield from fit_on_columns(job)
            return
        design, matrix = fit_design(job.data, True, job.settings["pca"])
        data = job.data._replace(schema=Schema(design.width), matrix=matrix)
        watched = job.watched and job.watched._replace(
            schema=data.schema, matrix=design.apply(job.watched.matrix)
        )
        for own in fit_on_columns(job._replace(data=data, watched=watched, ranked=None)):
            yield own._replace(predictor=lambda own=own: replace(own.predictor(), design=design))  # type: ignore[misc]

    return fit


def vote_smoothing(job: Fit) -> float:
    n_trees = job.settings.get("n_estimators", 1)
    return job.smoothing(_LEAST_VOTE / n_trees if n_trees > 20 else 0)


@dataclass(frozen=True)
class Trees:
    """One tree or a forest, from the depth-first grower."""

    search: int
    bootstraps: bool = False

    def __call__(self, job: Fit) -> Iterator[Variant]:
        predictor = self.grow(job)
        yield Variant({}, lambda: predictor)

    def grow(self, job: Fit, **fixed: Any) -> Predictor:
        data = job.data
        if job.ranked:
            table, rows = job.ranked
            fold = table.fold(rows, data.labels, data.weights_or_ones, self.search, self.bootstraps)
        else:
            fold = data.fold(self.search, self.bootstraps, job.n_threads)
        return replace(self.grow_on(fold, job, data.n_rows, **fixed), smoothing=vote_smoothing(job))

    def grow_on(self, fold: Fold, job: Fit, n_draws: int, **fixed: Any) -> Predictor:
        data, n_trees = job.data, job.settings.get("n_estimators", 1)
        given = {name: own for name, own in job.settings.items() if name in _TREE_SETTINGS}
        settings = TreeSettings(
            **{"criterion": "gini" if job.has_classes else "squared_error", **given, **fixed}
        )
        bootstrap = new_bootstrap(n_draws, data.weights) if self.bootstraps else new_bootstrap(0)
        seeds = np.random.SeedSequence(job.seed).generate_state(n_trees).astype(np.uint64)
        return grow(
            settings,
            self.search,
            data.schema,
            fold,
            bootstrap,
            seeds,
            job.n_threads,
            data.n_rows,
            lambda _: job.check(),
        )

    def one_leaf(self, job: Fit) -> Iterator[Variant]:
        predictor = self.grow(job, min_samples_split=job.data.n_rows + 1)
        yield Variant({}, lambda: predictor)

    def small(self, job: Fit) -> Iterator[Variant]:
        """A tree that fits on half a page."""
        schema = job.data.schema
        if many := [
            at for at in schema.categories if len(schema.columns[at].levels) > _READABLE_LEVELS
        ]:
            matrix = job.data.matrix.copy()
            for at in many:  # only the commonest levels, so that a condition stays short
                codes = level_codes(matrix[:, at], len(schema.columns[at].levels))
                counts = np.bincount(codes)
                matrix[
                    counts[codes]
                    <= np.sort(counts)[::-1][min(len(counts) - 1, _READABLE_LEVELS // 2)],
                    at,
                ] = np.nan
            job = job._replace(data=job.data._replace(matrix=matrix), ranked=None)
        least = max(1, math.isqrt(job.data.n_rows) // 2)
        for n_leaves in (
            [job.settings["max_leaf_nodes"]] if "max_leaf_nodes" in job.settings else _SMALL_TREES
        ):
            predictor = self.grow(job, max_leaf_nodes=n_leaves, min_samples_leaf=least)
            yield Variant({"max_leaf_nodes": n_leaves}, lambda own=predictor: own)  # type: ignore[misc]


@dataclass(frozen=True)
class Multiway:
    defaults: MultiwaySettings

    def __call__(self, job: Fit) -> Iterator[Variant]:
        learner = MultiwayLearner(self._settings(job.settings), job.data, job.n_threads)
        predictor = replace(learner.fit(job.settings.get("trials", 1)), smoothing=job.smoothing())
        yield Variant({}, lambda: predictor)

    def rules(self, job: Fit) -> Iterator[Variant]:
        settings = replace(self._settings(job.settings), costs=job.costs)
        form = learn_rules(job.data, settings, None, True, job.seed, job.n_threads)
        yield Variant({}, lambda: Predictor((), form, smoothing=job.smoothing()))

    def _settings(self, given: Settings) -> MultiwaySettings:
        names = ("max_depth", "min_cases", "confidence")
        return replace(self.defaults, **{name: given[name] for name in names if name in given})
