"""Each stage of a pipeline, in the operations of `algebra`."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from hedgerow.errors import HedgerowError
from hedgerow.exports.algebra import Block, Target
from hedgerow.exports.columns import Columns, refusal
from hedgerow.exports.forest import Forest, Tested
from hedgerow.models.array_forms import TIE, Kernel, Layers, Neighbours, Votes
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.combining import LEAST_PROBABILITY
from hedgerow.models.conditions import Condition
from hedgerow.models.design import Curve, Design, Tracer
from hedgerow.models.distance_forms import LEAST_SQUARE, Centres, Exemplars, LocalOutliers
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.links import LARGEST_EXPONENT
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.models.rule_list import RuleList


class Lowering:
    def __init__(self, pipeline: Pipeline, target: Target) -> None:
        self.pipeline, self.target, self.columns = pipeline, target, Columns(target)

    def answers(self) -> Block:
        pipeline, combiner = self.pipeline, self.pipeline.combiner
        answers, *others = members = list(map(self._predictor, pipeline.predictors))
        if others:
            terms = map(_logs, members) if combiner.is_geometric else members
            answers = functools.reduce(operator.add, map(operator.mul, terms, combiner.weights))
            answers = _softmax(answers) if combiner.is_geometric else answers
        if (calibrator := pipeline.calibrator) is None:
            return answers
        if answers.width == 1:
            return answers * calibrator.scale + calibrator.offsets
        return _softmax(_logs(answers) * calibrator.scale + calibrator.offsets)

    def outputs(self) -> list[tuple[Block, Block | None]]:
        """For each output its answers and, where it has classes, the number of the chosen one."""
        answers, outcome = self.answers(), self.pipeline.outcome
        parts = [answers[own] for own in outcome.by_output(np.arange(outcome.width))]
        return [(own, self._choice(own) if outcome.classes else None) for own in parts]

    def _choice(self, shares: Block) -> Block:
        threshold, costs = self.pipeline.threshold, self.pipeline.costs
        if threshold is not None:
            return (shares[1] >= threshold).then(1, 0)
        merits = shares if costs is None else shares @ -costs
        best = merits.max()
        return self.target.first([best <= merits[at] for at in range(merits.width - 1)])

    def _predictor(self, predictor: Predictor) -> Block:
        answers, share = self._form(predictor), predictor.smoothing
        return (1 - share) * answers + share / answers.width if share else answers

    def _form(self, predictor: Predictor) -> Block:
        form = predictor.form
        if isinstance(form, RuleList):
            return self.target.lookup(self.target.first(self.rules(form)), form.values)
        if isinstance(form, Ensemble):
            return _ensemble(self.target, form, self.forest(predictor, form))
        if isinstance(form, Votes):
            return _votes(self.target, form, self.forest(predictor, form.ensemble))
        assert predictor.design
        matrix = self._design(predictor.design)
        if isinstance(form, Layers):
            return _layers(form, matrix)
        if isinstance(form, Centres):
            return _centres(form, matrix)
        if isinstance(form, Exemplars | LocalOutliers):
            raise HedgerowError(
                "A model that is made of stored rows cannot be exported. "
                "Use --method kmeans or cmeans for clusters, and forest for outliers."
            )
        if not self.target.takes_rows:  # a term for every cell of every stored row
            stage = "support vectors (svm)" if isinstance(form, Kernel) else "neighbours (knn)"
            raise refusal(self.target.name, stage)
        squares = (matrix * matrix).sum() + np.square(form.rows).sum(axis=1)
        distances = (matrix @ (-2 * form.rows.T) + squares).at_least(0)
        if isinstance(form, Kernel):
            return _layers(form.head, _exp(distances * -form.gamma))
        return _neighbours(form, distances)

    def rules(self, form: RuleList) -> list[Block]:
        """Whether each one's conditions hold."""
        always = self.target.constant(np.ones(1)) > 0
        return [
            functools.reduce(operator.and_, map(self._holds, rule)) if rule else always
            for rule in form.conditions
        ]

    def _holds(self, condition: Condition) -> Block:
        index, low, high, levels, takes_gaps = condition
        if levels is not None:
            return self.target.among(index, condition.holds(self._all_codes(index)))
        cells = self.columns[index]
        holds = cells <= (np.inf if high is None else high)
        if low is not None:
            holds = cells > low if high is None else (cells > low) & holds
        return holds | cells.map("IsNaN") if takes_gaps else holds

    def _all_codes(self, index: int) -> np.ndarray:
        return np.append(np.arange(len(self.target.schema.column(index).levels)), np.nan)

    def forest(self, predictor: Predictor, ensemble: Ensemble) -> Forest:
        if predictor.design:
            matrix = self._design(predictor.design)
            return Forest(ensemble, lambda column: Tested(matrix[column]))
        n_columns = self.target.schema.n_columns
        sources, scores = predictor.sources(n_columns).tolist(), dict(predictor.level_scores)
        for transform in predictor.transforms:
            scores.update(enumerate(transform.by_class.values(), n_columns))
        return Forest(
            ensemble, lambda at: Tested(self.columns[sources[at]], sources[at], scores.get(at))
        )

    def _design(self, design: Design) -> Block:
        blocks = list(map(self._curve, design.curves))
        for column, _, codes in design.indicators:
            if len(codes):
                blocks.append(self.columns[column].equals(codes.astype(float)).then(1, 0))
        terms = self.target.join(blocks)
        if len(design.products):
            first, second = design.products.T
            terms = self.target.join([terms, terms[first] * terms[second]])
        if design.projection:
            return (terms - design.projection.centre) @ design.projection.axes
        return terms

    def _curve(self, curve: Curve) -> Block:
        knots, heights = curve.knots, curve.heights
        if len(knots) == 1 and heights[0] == curve.gap_height:
            return self.target.constant(heights)
        cells = self.columns[curve.column]
        if self.target.schema.column(curve.column).kind == "category":
            return self.target.lookup(
                cells, Tracer([curve]).heights(self._all_codes(curve.column)[None]).T
            )
        known = self.target.constant(heights[:1])
        if len(knots) > 1:
            runs = cells.at_least(knots[:-1]).at_most(knots[1:]) - knots[:-1]
            known += runs @ (np.diff(heights) / np.diff(knots))[:, None]
        if curve.extends:
            line = (cells - knots[0]) * curve.slope + heights[0]
            known = line.map("Abs").equals(np.inf).then(known, line)
        return cells.map("IsNaN").then(curve.gap_height, known)


def _ensemble(target: Target, form: Ensemble, forest: Forest) -> Block:
    if isinstance(form, BoostedTrees):
        sums = target.sum_trees(forest, forest.table.values, len(form.baseline))
        return _LINKS[form.link](sums + form.baseline)
    if isinstance(form, MultiwayTrees):
        trees = [forest.spread(target, tree) for tree in range(forest.n_trees)]
        sums = functools.reduce(operator.add, trees)
    else:
        sums = target.sum_trees(forest, forest.table.values)
    return sums / forest.n_trees if forest.n_trees > 1 else sums


def _votes(target: Target, form: Votes, forest: Forest) -> Block:
    shares, values, width = form.weights / form.weights.sum(), forest.table.values, form.width
    if width > 1:
        votes = (
            np.eye(width)[values.argmax(axis=1)] * shares.repeat(np.diff(forest.starts))[:, None]
        )
        return _softmax(target.sum_trees(forest, votes) * (width / (width - 1) ** 2))
    # The median is the least answer that has half of the weight at or below it.
    answers = target.sum_trees(forest, values, forest.n_trees)
    below = [(answers <= answers[at]).then(shares, 0).sum() for at in range(forest.n_trees)]
    return 0 - (target.join(below) >= 0.5).then(0 - answers, -np.inf).max()


def _layers(form: Layers, matrix: Block) -> Block:
    for depth, (weights, offsets) in enumerate(zip(form.weights, form.offsets, strict=True)):
        matrix = (matrix.at_least(0) if depth else matrix) @ weights + offsets
    return _LINKS[form.link](matrix if form.ceiling is None else matrix.at_most(form.ceiling))


def _neighbours(form: Neighbours, distances: Block) -> Block:
    farthest = distances.target.nth_least(distances, form.count)
    votes = (distances <= farthest * (1 + TIE) + TIE).then(form.weights, 0)
    return votes @ form.targets / votes.sum()


def _centres(form: Centres, matrix: Block) -> Block:
    is_gap, target = matrix.map("IsNaN"), matrix.target
    squares = [(is_gap.then(0, (matrix - own) * (matrix - own))).sum() for own in form.points]
    if form.fuzziness is not None:
        return _softmax(
            target.join(squares).at_least(LEAST_SQUARE).map("Log") / (1 - form.fuzziness)
        )
    least = 0 - (0 - target.join(squares)).max()
    return target.lookup(target.first([own <= least for own in squares[:-1]]), np.eye(form.width))


def _exp(scores: Block) -> Block:
    """PostgreSQL raises an error where the others would round to 0."""
    return scores.at_least(-LARGEST_EXPONENT).at_most(LARGEST_EXPONENT).map("Exp")


def _logs(probabilities: Block) -> Block:
    return probabilities.at_least(LEAST_PROBABILITY).map("Log")


def _softmax(scores: Block) -> Block:
    powers = _exp(scores - scores.max())
    return powers / powers.sum()


def _one_against_rest(scores: Block) -> Block:
    return _softmax(scores.at_most(0) - (1 + _exp(0 - scores.map("Abs"))).map("Log"))


def _sorted(scores: Block) -> Block:
    """By insertion. Only a few quantiles are ever sorted."""
    done: list[Block] = []
    for at in range(scores.width):
        new = scores[at]
        for place, own in enumerate(done):
            done[place], new = own.at_most(new), own.at_least(new)
        done.append(new)
    return scores.target.join(done)


_LINKS: dict[str, Callable[[Block], Block]] = {
    "identity": lambda scores: scores,
    "sorted": _sorted,
    "exp": _exp,
    "logistic": lambda scores: 1 / (1 + _exp(scores * np.array([1.0, -1.0]))),
    "softmax": _softmax,
    "one_against_rest": _one_against_rest,
}
