"""From rows and settings to one multiway tree or a boosted committee, perhaps after winnowing."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, for_kernel
from hedgerow.engine.multiway.state import GROUPS, LEVELS, NUMBER, UNUSED, Rules
from hedgerow.engine.multiway.tree import grow_multiway
from hedgerow.engine.nodes import (
    COLUMN_SHIFT,
    FIRST_LEVEL,
    LEAF_TAG,
    MAX_LEVELS,
    SUBSET,
    Summaries,
    Trees,
    join_trees,
)
from hedgerow.engine.ranks import rank_table
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.models.multiway_trees import EMPTY_WEIGHT, MultiwayTrees
from hedgerow.models.pipeline import Predictor
from hedgerow.tables.schema import Matrix
from hedgerow.threads import thread_count
from hedgerow.trees.categories import LevelOrdering
from hedgerow.trees.training_data import TrainingData

_NO_LIMIT = 2**31
_LEAST_STAKE = 1e-3
_LEAST_CASE = 0.25  # of the mean row. Less would let slivers of rows with gaps split on and on.
_FEWEST_LEVEL_ROWS = 5
_COMMITTEE_BITS, _COMMITTEE_PRIOR_CASES = 1.0, 4.0
_NOISE, _POWERS = np.array([0.1, 0.4]), (2.0, 1.0)  # by errors, as a share of one leaf's
_ROWS_TO_CHARGE = 40  # fewer hardly hold that many bits


@dataclass(frozen=True, eq=False)
class MultiwaySettings:
    """The defaults are C4.5's."""

    criterion: str = "gain_ratio"
    is_cautious: bool = True
    min_cases: float = 2.0
    max_depth: int | None = None
    confidence: float | None = 0.25
    raises: bool = True
    groups_levels: bool = False
    discounts: Floats | None = None  # by column
    costs: Floats | None = None  # by true class and predicted class


ID3 = MultiwaySettings(criterion="entropy", is_cautious=False, min_cases=1.0, confidence=None)


def class_stakes(costs: Floats | None, n_classes: int) -> Floats:
    """In learning, a class counts as much as it costs to miss (Ting, 2002)."""
    if costs is None or not costs.any():
        return np.ones(n_classes)
    return np.asarray(np.maximum(costs.sum(axis=1), _LEAST_STAKE * costs.max()))


def without_rare_levels(data: TrainingData) -> TrainingData:
    """In a column of many levels, those of a few rows become gaps. Sets of them memorise rows."""
    matrix = data.matrix
    for index in data.schema.categories:
        n_levels = len(data.schema.columns[index].levels)
        codes = level_codes(matrix[:, index], n_levels)
        counts = np.bincount(codes, minlength=n_levels + 1)
        if np.count_nonzero(counts[:-1]) > MAX_LEVELS:
            matrix = matrix.copy() if matrix is data.matrix else matrix
            matrix[counts[codes] < _FEWEST_LEVEL_ROWS, index] = np.nan
    return data._replace(matrix=matrix)


class MultiwayLearner:
    """Ranks the rows once, for any number of trees."""

    def __init__(
        self, settings: MultiwaySettings, data: TrainingData, n_jobs: int | None = None
    ) -> None:
        schema, n_classes = data.schema, data.labels.outcome.width
        self._settings, self._n_classes = settings, n_classes
        self._classes = for_kernel(data.targets, np.int32)
        self.cases = data.cases
        if not settings.is_cautious:  # ID3 may split off the lightest row, within reason
            self.cases = self.cases / max(self.cases.min(), _LEAST_CASE * self.cases.mean())
        stakes = class_stakes(settings.costs, n_classes)
        self._stakes = stakes * self._worth(stakes[self._classes])

        self.kinds = np.full(schema.n_columns, NUMBER, np.int8)
        self.kinds[[at for at, own in enumerate(schema.columns) if own.kind == "boolean"]] = LEVELS
        self.matrix, self.transforms = self._place_levels(data)
        self._ranks = rank_table(self.matrix, thread_count(n_jobs))

    def fit(self, n_trials: int = 1) -> Predictor:
        return Predictor(self.transforms, self._form(join_trees(self._committee(n_trials))))

    def tree(self, cases: Floats, is_in_committee: bool = False) -> Trees:
        """In a committee a split must gain more, and a small leaf votes with less conviction."""
        settings, prior_cases = self._settings, _COMMITTEE_PRIOR_CASES * is_in_committee
        rules = Rules(
            is_gini=settings.criterion == "gini",
            by_ratio=settings.criterion == "gain_ratio",
            is_cautious=settings.is_cautious,
            column_bits=_COMMITTEE_BITS * is_in_committee * (len(cases) >= _ROWS_TO_CHARGE),
            min_cases=float(settings.min_cases),
            max_depth=min(int(settings.max_depth or _NO_LIMIT), _NO_LIMIT),
            confidence=float(settings.confidence or 0.0),
            deviate=NormalDist().inv_cdf(1 - (settings.confidence or 0.5)),
            raises=bool(settings.raises),
            kinds=self.kinds,
            discounts=np.ones(len(self.kinds))
            if settings.discounts is None
            else settings.discounts,
        )
        at_stake = cases * self._stakes[self._classes]
        nodes, sums, is_empty = grow_multiway(
            rules, self._ranks, self._classes, self._n_classes, at_stake
        )
        sums /= self._stakes
        weights = sums.sum(axis=1)
        prior = prior_cases * np.bincount(self._classes, cases, self._n_classes) / cases.sum()
        shares = (sums + prior) / (weights + prior_cases)[:, None]
        impurities = 1 - (shares**2).sum(axis=1)
        if not rules.is_gini:
            impurities = -(shares * np.log2(np.where(shares > 0, shares, 1.0))).sum(axis=1)
        weights[is_empty] *= EMPTY_WEIGHT
        nodes["word"][nodes["jump"] == 0] = LEAF_TAG | np.arange(len(sums), dtype=np.uint64)
        n_rows = np.minimum(weights.round(), len(cases)).astype(np.int32)
        summaries = Summaries(n_rows, weights, np.maximum(impurities, 0.0), np.empty(0, np.int64))
        has_subsets = bool((nodes["test"] & SUBSET).any())
        return Trees(np.array([0, len(nodes)]), nodes, shares, summaries, has_subsets)

    def _committee(self, n_trials: int) -> list[Trees]:
        """Boosting by Breiman's arcing (1998): a row counts 1 plus a power of its misses so far.

        The power is low where the first tree errs a lot, or the weights would chase noisy labels.
        """
        if n_trials == 1:
            return [self.tree(self.cases)]
        trees, misses, power = [], np.zeros(len(self.cases)), 1.0
        while True:
            emphasis = 1 + misses**power
            trees.append(
                self.tree(self.cases * emphasis * self._worth(emphasis), is_in_committee=True)
            )
            if len(trees) == n_trials:
                return trees
            misses += self._is_wrong(trees[-1], self.matrix)
            if not misses.any():
                return trees
            if len(trees) == 1:
                leaf_errors = self.cases.sum() - np.bincount(self._classes, self.cases).max()
                power = float(np.interp(np.sum(self.cases * misses), leaf_errors * _NOISE, _POWERS))

    def winnow(self, seed: int) -> NDArray[np.bool_]:
        """Leave out of later trees the columns whose loss would not hurt. Returns which they are.

        A tree from each half of the rows is scored on the other half, with each column blanked.
        """
        order = np.random.default_rng(seed).permutation(len(self.cases))
        order = order[np.argsort(self._classes[order], kind="stable")]
        halves, kinds = [own for own in (order[::2], order[1::2]) if len(order) > 1], self.kinds

        def errors(blanks: bool) -> tuple[float, Floats]:
            total, harms = 0.0, np.zeros(len(kinds))
            for held in halves:
                cases = self.cases.copy()
                cases[held] = 0.0
                tree, part = self.tree(cases), self._dense_rows(held)
                own = float(self.cases[held][self._is_wrong(tree, part, held)].sum())
                total += own
                used = np.unique(tree.nodes["test"][tree.nodes["jump"] > 0] >> COLUMN_SHIFT)
                for column in used if blanks else ():
                    kept, part[:, column] = part[:, column].copy(), np.nan
                    harms[column] += self.cases[held][self._is_wrong(tree, part, held)].sum() - own
                    part[:, column] = kept
            return total, harms

        before, harms = errors(blanks=True)
        self.kinds = np.where(harms > 0, kinds, UNUSED).astype(np.int8)
        if not (harms > 0).any() or errors(blanks=False)[0] > before + np.sqrt(before) / 2:
            self.kinds = kinds
        return np.asarray(self.kinds == UNUSED)

    def _worth(self, emphasis: Floats) -> float:
        """Uneven cases are worth fewer, by this factor. Or one heavy row would escape pruning."""
        return float(np.sum(self.cases * emphasis) / np.sum(self.cases * emphasis**2))

    def _dense_rows(self, rows: NDArray[np.int64]) -> Floats:
        is_dense = isinstance(self.matrix, np.ndarray)
        return np.asarray(
            self.matrix[rows] if is_dense else self.matrix.tocsr()[rows].toarray(), float
        )

    def _is_wrong(
        self, tree: Trees, matrix: Floats, rows: NDArray[np.int64] | slice = slice(None)
    ) -> NDArray[np.bool_]:
        answers = self._form(tree).predict(matrix, 1) * self._stakes
        return np.asarray(answers.argmax(axis=1) != self._classes[rows])

    def _form(self, trees: Trees) -> MultiwayTrees:
        return MultiwayTrees(trees, "gini" if self._settings.criterion == "gini" else "entropy", 1)

    def _place_levels(self, data: TrainingData) -> tuple[Matrix, tuple[LevelScores, ...]]:
        """Levels keep their own order. Too many to group are scored, and cut as numbers."""
        if not data.schema.categories:
            return data.matrix, ()
        groups = self._settings.groups_levels
        data = without_rare_levels(data) if groups else data
        matrix, scores = np.array(data.matrix, np.float64, order="F"), {}
        for index in data.schema.categories:
            n_levels = len(data.schema.columns[index].levels)
            codes = level_codes(matrix[:, index], n_levels)
            present = np.flatnonzero(np.bincount(codes, minlength=n_levels + 1)[:-1])
            if groups and len(present) > MAX_LEVELS:
                ordering = LevelOrdering(data.labels, self.cases, 0)
                scores[index], matrix[:, index], _ = ordering.order(codes, n_levels)
                scores[index][np.setdiff1d(np.arange(n_levels + 1), present)] = np.nan
                matrix[codes == n_levels, index] = np.nan
                continue
            scores[index] = np.full(n_levels + 1, np.nan)
            scores[index][present] = FIRST_LEVEL + np.arange(len(present))
            matrix[:, index], self.kinds[index] = (
                scores[index].take(codes),
                GROUPS if groups else LEVELS,
            )
        return matrix, (LevelScores(scores),)
