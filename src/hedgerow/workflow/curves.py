"""Learning and complexity curves, which show bias against variance. They use quick stand-ins."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hedgerow.catalogue.learner import Settings, row_losses
from hedgerow.catalogue.learners import LEARNERS
from hedgerow.engine.arrays import Ints
from hedgerow.report.assessment import Chart, Line
from hedgerow.workflow.search import Search

_MOST_CELLS, _MOST_HELD = 1_500_000, 3000
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_LEAVES = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_BOOSTING = {"learning_rate": 0.15, "max_depth": 5, "max_leaf_nodes": 16}
_STILL_FALLING = 0.98


def bias_and_variance(search: Search) -> Iterator[Chart]:
    shape, (fitted, held) = search.plan.shape, search.splits.splits[0]
    rng = np.random.default_rng(len(fitted))
    rows = rng.permutation(fitted)[
        : max(200, _MOST_CELLS // ((shape.n_columns + 10) * shape.n_scores))
    ]
    held, name = rng.permutation(held)[:_MOST_HELD], "log loss" if shape.n_classes else "RMSE"

    sizes = sorted({max(min(10, len(rows)), int(share * len(rows))) for share in _SHARES})
    rounds = [int(np.clip(size**0.5, 15, 100)) for size in sizes]
    fits = [
        (rows[:size], _BOOSTING | {"n_estimators": own})
        for size, own in zip(sizes, rounds, strict=True)
    ]
    if len(sizes) > 1 and (lines := _losses(search, "boosting", sizes, fits, held)):
        is_falling = lines[1].y[-1] < _STILL_FALLING * lines[1].y[-2]
        finding = (
            "still falling, so more rows should help"
            if is_falling
            else "level, so new columns may help more than rows"
        )
        caption = f"A quick boosted model. The gap is variance. The held-out loss is {finding}."
        yield Chart("Learning curve", caption, "training rows", name, lines, is_log=True)

    leaves = [own for own in _LEAVES if own <= max(4, len(rows) // 4)]
    fits = [(rows, {"max_leaf_nodes": own, "min_samples_leaf": 2}) for own in leaves]
    if lines := _losses(search, "cart", leaves, fits, held):
        best = leaves[int(np.argmin(lines[1].y))]
        caption = (
            "One tree. Too few leaves miss the pattern (bias), and too many learn noise "
            f"(variance). Here {best} do best."
        )
        yield Chart("Complexity curve", caption, "leaves", name, lines, is_log=True)


def _losses(
    search: Search,
    name: str,
    steps: Sequence[int],
    fits: Sequence[tuple[Ints, Settings]],
    held: Ints,
) -> list[Line]:
    data = search.fitter.data

    def measure(rows: Ints, settings: Settings, check: Callable[[], None]) -> list[float]:
        fit = functools.partial(search.fitter.variants, LEARNERS[name], selects=False)
        predictor = fit(settings, np.sort(rows), None, 1, check)[0].predictor()
        parts = (rows[:_MOST_HELD], held)
        means = [
            row_losses(data.targets[own], predictor.answers(data.matrix[own], 1)).mean()
            for own in parts
        ]
        return [float(own if data.labels.outcome.classes else own**0.5) for own in means]

    found = search.workers.run(
        [("drawing the curves", functools.partial(measure, *own)) for own in fits]
    )
    if any(isinstance(own, Exception) for own in found):
        return []
    return [
        Line(steps, own, label, "marked")
        for own, label in zip(np.array(found).T, ("training", "held out"), strict=True)
    ]
