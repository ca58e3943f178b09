"""The figures behind a report: errors, partial dependence, and where the model does worst."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.stats
from sklearn import metrics

from hedgerow.engine.arrays import Floats
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.probing import mean_answers
from hedgerow.report.assessment import Assessment, Chart, Confusion, Line, Segment
from hedgerow.report.words import cell_text
from hedgerow.tables.schema import Column
from hedgerow.tables.values import level_text
from hedgerow.workflow.metrics import Judge, Results

_MOST_CLASSES, _MOST_POINTS, _MOST_DOTS = 12, 150, 600
_N_DEPENDENCES, _DEPENDENCE_ROWS, _GRID, _MOST_LEVELS = 6, 150, 12, 8
_N_SEGMENTS, _LEAST_SEGMENT_ROWS, _SURE = 6, 20, 3.0  # standard errors
_DIAGONAL = Line([0, 1], [0, 1], style="guide")


def assess(
    pipeline: Pipeline, judge: Judge, matrix: Floats, results: Results, by_importance: Sequence[str]
) -> Assessment:
    outcome, schema = pipeline.outcome, pipeline.schema
    place = {schema.column(index).name: index for index in range(schema.n_inputs)}
    sources = [
        place[name]
        for name in by_importance
        if schema.column(place[name]).kind not in ("text", "empty")
    ]
    shown = (
        judge.positive
        if judge.positive is not None
        else int(np.bincount(results.truth).argmax())
        if outcome.classes
        else 0
    )
    segment_metric = "log_loss" if outcome.classes else "rmse"
    return Assessment(
        rows=len(matrix),
        metrics={name: judge.score(results, name) for name in judge.names},
        confusion=confusion(judge, results) if outcome.classes else None,
        charts=list(_class_charts(judge, results) if outcome.classes else _number_charts(results)),
        dependence=[
            chart
            for own in sources[:_N_DEPENDENCES]
            if (chart := _dependence(pipeline, matrix, own, shown))
        ],
        segments=_segments(pipeline, judge, matrix, results, sources[:100], segment_metric),
        segment_metric=segment_metric,
    )


def confusion(judge: Judge, results: Results) -> Confusion:
    """Of many classes, the rarer ones are shown as one."""
    counts, labels = results.confusion(), list(map(level_text, judge.outcome.classes[0]))
    if len(labels) <= _MOST_CLASSES:
        return Confusion(labels, counts.tolist())
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: _MOST_CLASSES - 1])
    merge = np.arange(len(labels))[:, None] == kept
    merge = np.column_stack([merge, ~merge.any(axis=1)]) * 1.0
    return Confusion(
        [*(labels[at] for at in kept), "(the others)"], (merge.T @ counts @ merge).tolist()
    )


def _thinned(x: Floats, y: Floats) -> Line:
    kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).astype(int))
    return Line(x[kept], y[kept])


def _class_charts(judge: Judge, results: Results) -> Iterator[Chart]:
    """With over two classes, every pair of a row and a class is one case."""
    if judge.positive is None:
        rows = results.of_rows(slice(0, None, 1 + results.answers.size // 300_000))
        is_case = (rows.truth[:, None] == np.arange(judge.outcome.width)).ravel()
        scores = rows.answers.ravel()
        weights = rows.weights.repeat(judge.outcome.width)
        what = "true classes"
        parts = rows.parts.repeat(judge.outcome.width)
    else:
        parts = results.parts
        is_case = results.truth == judge.positive
        scores = results.answers[:, judge.positive]
        weights = results.weights
        what = f'"{level_text(judge.outcome.classes[0][judge.positive])}" rows'
    if is_case.all() or not is_case.any():
        return
    share = np.average(is_case, weights=weights)
    ranks = np.empty(len(scores))  # within each part, as the metrics take them
    for is_own in (parts == own for own in np.unique(parts)):
        ranks[is_own] = (scipy.stats.rankdata(scores[is_own]) - 0.5) / is_own.sum()
    false, found, _ = metrics.roc_curve(
        is_case, ranks, sample_weight=weights, drop_intermediate=False
    )
    called = share * found + (1 - share) * false
    yield Chart(
        "ROC curve",
        f"How many {what} are found, for how many false alarms. Higher is better.",
        "false positive rate",
        "true positive rate",
        [_DIAGONAL, _thinned(false, found)],
    )
    yield Chart(
        "Precision and recall",
        f"As more {what} are found, the share of the alarms that are right.",
        "recall",
        "precision",
        [
            Line([0, 1], [share] * 2, style="guide"),
            _thinned(found[1:], share * found[1:] / called[1:]),
        ],
    )
    tops = np.linspace(0.02, 1, 50)
    yield Chart(
        "Lift",
        f"How many times as common {what} are among the highest scores as overall.",
        "share taken, from the highest score",
        "lift",
        [Line([0, 1], [1, 1], style="guide"), Line(tops, np.interp(tops, called, found) / tops)],
    )
    bins = np.minimum((scores * 10).astype(int), 9)
    is_shown = np.bincount(bins) >= min(10, len(bins) // 10)
    totals, stated, seen = (
        np.bincount(bins, weights * own)[is_shown] for own in (1, scores, is_case)
    )
    line = Line(
        stated[totals > 0] / totals[totals > 0],
        seen[totals > 0] / totals[totals > 0],
        style="marked",
    )
    yield Chart(
        "Calibration",
        "On the diagonal, a stated probability is how often it comes true.",
        "stated probability",
        "share that came true",
        [_DIAGONAL, line],
    )


def _number_charts(results: Results) -> Iterator[Chart]:
    some = results.of_rows(np.random.default_rng(1).permutation(len(results.truth))[:_MOST_DOTS])
    ends, errors = [some.chosen.min(), some.chosen.max()], results.truth - results.chosen
    yield Chart(
        "Actual and predicted",
        "A perfect model would lie on the line.",
        "predicted",
        "actual",
        [Line(ends, ends, style="guide"), Line(some.chosen, some.truth, style="dots")],
    )
    yield Chart(
        "Residuals",
        "A curve is a pattern that the model misses. A funnel means errors that grow.",
        "predicted",
        "actual less predicted",
        [
            Line(ends, [0, 0], style="guide"),
            Line(some.chosen, some.truth - some.chosen, style="dots"),
        ],
    )
    low, high = np.quantile(errors, [0.005, 0.995])
    counts, edges = np.histogram((errors - low) / ((high - low) or 1), 30, (0, 1))
    line = Line(low + edges * ((high - low) or 1), counts, style="steps")
    yield Chart(
        "Spread of the errors",
        "The middle 99% of the rows.",
        "actual less predicted",
        "rows",
        [line],
    )


def _dependence(pipeline: Pipeline, matrix: Floats, source: int, output: int) -> Chart | None:
    column, cells = pipeline.schema.column(source), matrix[:, source]
    values, firsts, counts = np.unique(
        cells[np.isfinite(cells)], return_index=True, return_counts=True
    )
    if len(values) < 2:
        return None
    has_bars = column.kind in ("category", "boolean")
    if has_bars:
        chosen = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    else:
        chosen = np.unique(
            np.searchsorted(counts.cumsum(), np.linspace(0.02, 0.98, _GRID) * counts.sum())
        )
        chosen = np.array([0, len(values) - 1]) if len(chosen) < 2 else chosen
    donors = matrix[np.flatnonzero(np.isfinite(cells))[firsts[chosen]]]
    rows = matrix[np.random.default_rng(1).permutation(len(matrix))[:_DEPENDENCE_ROWS]]
    means, outcome = mean_answers(pipeline, rows, source, donors)[:, output], pipeline.outcome
    caption = (
        f'Mean probability of "{level_text(outcome.classes[0][output])}"'
        if outcome.classes
        else "Mean prediction"
    )
    if has_bars:
        bars = [
            (cell_text(column, values[at]), float(mean))
            for at, mean in zip(chosen, means, strict=True)
        ]
        return Chart(column.name, caption, bars=sorted(bars, key=lambda own: -own[1]))
    x: Any = values[chosen]
    is_date = column.kind in ("date", "datetime") and x[0] > -3e10 and x[-1] < 2e11
    return Chart(
        column.name,
        caption,
        lines=[Line(x.astype(np.int64).astype("M8[s]") if is_date else x, means, style="marked")],
    )


def _segments(
    pipeline: Pipeline,
    judge: Judge,
    matrix: Floats,
    results: Results,
    sources: Sequence[int],
    metric: str,
) -> list[Segment]:
    """Each column's worst level or fifth, where chance cannot explain it."""
    losses = judge.row_losses(results.truth, results.answers) * results.weights
    least, found = max(_LEAST_SEGMENT_ROWS, len(losses) // 100), []
    for source in sources:
        column = pipeline.schema.column(source)
        codes, edges = _bands(column, matrix[:, source])
        counts = np.bincount(codes)
        excess = np.bincount(codes, losses) / np.maximum(counts, 1) - losses.mean()
        is_sure = (counts >= least) & (excess * np.sqrt(counts) > _SURE * losses.std())
        if is_sure.any():
            code = int(np.argmax(excess * is_sure))
            is_own = codes == code
            score = judge.score(results.of_rows(is_own), metric)
            share = losses[is_own].sum() / losses.sum()
            found.append(
                Segment(_condition(column, edges, code), int(counts[code]), score, float(share))
            )
    return sorted(found, key=lambda own: -own.score)[:_N_SEGMENTS]


def _bands(column: Column, cells: Floats) -> tuple[Any, Floats | None]:
    """A code for each row, with 0 for a gap, and a number's upper edges."""
    is_gap = np.isnan(cells)
    if column.kind in ("category", "boolean") or is_gap.all():
        return np.where(is_gap, 0, cells + 1).astype(np.intp), None
    edges = np.unique(np.quantile(cells[~is_gap], [0.2, 0.4, 0.6, 0.8], method="lower"))
    return np.where(is_gap, 0, np.searchsorted(edges, cells) + 1), edges


def _condition(column: Column, edges: Floats | None, code: int) -> str:
    if not code or edges is None:
        return f"{column.name} is {cell_text(column, code - 1 if code else np.nan)}"
    above = [f"above {cell_text(column, edges[code - 2])}"] if code > 1 else []
    below = [f"at most {cell_text(column, edges[code - 1])}"] if code <= len(edges) else []
    return f"{column.name} is {' and '.join(above + below)}"
