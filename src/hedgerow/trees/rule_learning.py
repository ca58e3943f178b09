"""From a tree's paths to a rule list: as they are, or pruned, chosen and ordered on some rows."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Words
from hedgerow.engine.rule_search import DROPPED, Candidates, Rows, generalise, revise
from hedgerow.models.branching import Branching, Path
from hedgerow.models.conditions import Condition, merged
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.rule_list import RuleList, first_rules, tested_columns
from hedgerow.threads import thread_count
from hedgerow.trees.boosting_defaults import BoostingSettings
from hedgerow.trees.boosting_run import Task
from hedgerow.trees.boosting_search import boost
from hedgerow.trees.losses import choose_loss
from hedgerow.trees.multiway_fit import (
    MultiwayLearner,
    MultiwaySettings,
    class_stakes,
    without_rare_levels,
)
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData

_MOST_CANDIDATES = 3000
_MOST_PASSES = 40
_PRICE_OF_A_BIT = 0.07  # errors, for each bit that it takes to name a condition
_MOST_TREES, _SMALL_TABLE, _MOST_ROWS = 4, 4000, 100_000
_FEWEST_ROWS_TO_DENOISE, _DENOISING_ROUNDS = 100, 100


def path_rules(tree: Branching) -> RuleList:
    """A rule for each leaf, the largest first. No row meets two, so their order is free."""
    table = tree.table
    paths = {node: path for node, _, _, path in tree.walk() if table.is_leaf[node] and path}
    leaves = sorted(paths, key=lambda leaf: -table.weights[leaf])
    values = table.values[[*leaves, 0]]
    coverages = np.where(tree.is_empty, 0.0, table.weights)[leaves]
    coverages = np.append(coverages, 0.0 if leaves else table.weights[0])
    return RuleList(tuple(paths[leaf] for leaf in leaves), values, coverages, values)


def measured(rules: tuple[Path, ...], data: TrainingData, values: Floats | None = None) -> RuleList:
    """The rules with their figures on these rows. Without `values`, so are the answers."""
    numbers, cases = first_rules(rules, data.matrix), data.cases
    coverages = np.bincount(numbers, cases, len(rules) + 1).astype(float)
    n_classes = data.labels.outcome.width
    if data.labels.outcome.classes:
        sums = np.bincount(numbers * n_classes + data.targets, cases, len(coverages) * n_classes)
    else:
        sums = np.bincount(numbers, cases * data.targets, len(coverages))
    sums = sums.reshape(len(coverages), -1)
    overall = sums.sum(axis=0) / coverages.sum()
    means = np.divide(
        sums, coverages[:, None], np.tile(overall, (len(sums), 1)), where=coverages[:, None] > 0
    )
    if values is None:  # as if each rule had one more case, of the table's usual mix
        values = (sums + overall) / (coverages[:, None] + 1)
    return RuleList(rules, values, coverages, means)


def learn_rules(
    data: TrainingData,
    settings: MultiwaySettings,
    price: float | None,
    denoises: bool,
    seed: int,
    n_jobs: int | None = None,
) -> RuleList:
    """Candidates come from a few trees, or from one if the table is large."""
    guide = data
    if data.n_rows > _MOST_ROWS:  # a list that a person can read needs no more
        guide = data.of_rows(
            np.sort(np.random.default_rng(seed).choice(data.n_rows, _MOST_ROWS, False))
        )
    n_trees = int(np.clip(_MOST_TREES * _SMALL_TABLE // data.n_rows, 1, _MOST_TREES))
    predictor = MultiwayLearner(settings, guide, n_jobs).fit(n_trees)
    trees = [Branching(predictor, index) for index in range(predictor.ensemble.trees.n_trees)]
    denoises = denoises and data.n_rows >= _FEWEST_ROWS_TO_DENOISE
    guide = (
        _denoised(without_rare_levels(guide), settings.costs, seed, n_jobs)
        if denoises
        else at_stake(guide, settings.costs)
    )
    return pruned_rules(
        trees, data, guide, settings.costs, settings.confidence or 0.5, price, denoises
    )


def at_stake(data: TrainingData, costs: Floats | None) -> TrainingData:
    """The rows, weighted by what it costs to miss their class."""
    if costs is None:
        return data
    return data.reweighted(class_stakes(costs, len(costs))[data.targets])


def _denoised(
    data: TrainingData, costs: Floats | None, seed: int, n_jobs: int | None
) -> TrainingData:
    """The rows with the classes that a short boosted fit gives them.

    Rules that are chosen to match these spend no conditions on the noise in the labels.
    """
    outcome = data.labels.outcome
    task = Task(choose_loss("log_loss", outcome), np.zeros(data.schema.n_columns, np.int8), seed)
    settings = BoostingSettings(n_estimators=_DENOISING_ROUNDS)
    teacher = boost(settings, task, data, None, thread_count(n_jobs)).predictor
    classes = Pipeline(data.schema, outcome, (), costs=costs).choose(teacher.answers(data.matrix))
    return data._replace(labels=Labels(outcome, np.array(classes, np.int32)))


def pruned_rules(
    trees: list[Branching],
    data: TrainingData,
    guide: TrainingData,
    costs: Floats | None,
    confidence: float = 0.25,
    price: float | None = None,
    is_denoised: bool = False,
) -> RuleList:
    """Rule post-pruning on the `guide`, with figures from `data`.

    A condition must save `price` errors, which by default is more if the labels have their noise.
    """
    choose = Pipeline(data.schema, data.labels.outcome, (), costs=costs).choose
    found = []
    for tree in trees:
        classes, weights = choose(tree.table.values)[0].tolist(), tree.table.weights.tolist()
        found += [
            (weights[node], path, classes[node])
            for node, _, _, path in tree.walk()
            if path and not tree.is_empty[node]
        ]
    found = sorted(found, key=lambda own: -own[0])[:_MOST_CANDIDATES]
    numbers: dict[Condition, int] = {}
    drafts = [
        (
            own_class,
            tuple(numbers.setdefault(part, len(numbers)) for own in path for part in own.parts()),
        )
        for _, path, own_class in found
    ]
    conditions = list(numbers)
    rows = _rows(conditions, guide)
    spare = np.empty((4, len(rows.everyone)), np.uint64)
    rules, rates = _candidates(drafts, spare), np.empty(len(drafts))
    generalise(rows, rules, float(confidence), NormalDist().inv_cdf(1 - confidence), spare, rates)

    # The most accurate first, and each only once.
    order, drafts = np.argsort(rates, kind="stable"), _drafts(rules)
    firsts = {(drafts[at][0], frozenset(drafts[at][1])): at for at in order[::-1] if drafts[at][1]}
    kept = order[np.isin(order, list(firsts.values()))]
    rules = _candidates([drafts[at] for at in kept], spare)._replace(covers=rules.covers[kept])
    if price is None:
        price = _PRICE_OF_A_BIT * math.log2(2 + len(conditions)) * (1 if is_denoised else 2)
    chosen = _choose(rows, rules, guide, float(price), spare)
    paths = tuple(merged([conditions[atom] for atom in atoms]) for _, atoms in chosen)
    if () in paths:  # a rule that lost every condition has become the default
        paths = paths[: paths.index(())]
    return _without_idle_rules(paths, data, choose)


def _choose(
    rows: Rows, rules: Candidates, data: TrainingData, price: float, spare: Words
) -> list[tuple[int, tuple[int, ...]]]:
    """Hill climbing on errors plus the price of the conditions. Large savings are taken first."""
    cases, is_chosen = data.cases, np.zeros(len(rules.classes), bool)
    right_below = np.empty((len(is_chosen) + 1, len(rows.everyone)), np.uint64)
    default, least_gain = int(np.bincount(data.targets, cases).argmax()), np.inf
    for trims in (False, True):
        for _ in range(_MOST_PASSES):
            refused, made = revise(
                rows, rules, default, price, least_gain, trims, is_chosen, right_below, spare
            )
            if not made and refused < 1e-6:
                break
            least_gain = refused / 2 if refused > 1 else 0.0
    return [draft for draft, own in zip(_drafts(rules), is_chosen, strict=True) if own]


def _without_idle_rules(
    paths: tuple[Path, ...], data: TrainingData, choose: Callable[[Floats], list[Longs]]
) -> RuleList:
    """Those that decide no row change nothing, and nor do last ones that agree with the default."""
    while True:
        rules = measured(paths, data)
        (classes,) = choose(rules.values)
        is_needed = np.logical_or.accumulate((classes != classes[-1])[::-1])[::-1] & (
            rules.coverages > 0
        )
        if is_needed[:-1].all():
            return rules
        paths = tuple(path for path, own in zip(paths, is_needed, strict=False) if own)


def _rows(conditions: list[Condition], data: TrainingData) -> Rows:
    n_words = -(-data.n_rows // 64)

    def lines(count: int) -> Words:
        return np.zeros((count, n_words), "<u8")

    def write(line: Words, is_in: np.ndarray) -> None:
        packed = np.packbits(is_in, bitorder="little")
        line.view(np.uint8)[: len(packed)] = packed

    columns = tested_columns(data.matrix, conditions)
    meets, of_class = lines(len(conditions)), lines(data.labels.outcome.width)
    for line, condition in zip(meets, conditions, strict=True):
        write(line, condition.holds(columns[condition.column]))
    for own, line in enumerate(of_class):
        write(line, data.targets == own)
    weights = np.empty(0) if data.weights is None else data.cases
    return Rows(meets, of_class, np.bitwise_or.reduce(of_class), weights)


def _candidates(drafts: list[tuple[int, tuple[int, ...]]], spare: Words) -> Candidates:
    return Candidates(
        np.cumsum([0, *(len(atoms) for _, atoms in drafts)]),
        np.array([atom for _, atoms in drafts for atom in atoms], np.int64),
        np.array([own_class for own_class, _ in drafts], np.int64),
        np.empty((len(drafts), spare.shape[1]), np.uint64),
    )


def _drafts(rules: Candidates) -> list[tuple[int, tuple[int, ...]]]:
    atoms, starts = rules.atoms.tolist(), rules.starts.tolist()
    return [
        (own_class, tuple(atom for atom in atoms[start:stop] if atom != DROPPED))
        for own_class, start, stop in zip(rules.classes.tolist(), starts, starts[1:], strict=False)
    ]
