"""The `drift` verb: new rows against the counts that a model keeps of its training rows."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from hedgerow.engine.arrays import Floats, Words
from hedgerow.engine.hashing import row_keys
from hedgerow.errors import HedgerowError, check_jobs, notify
from hedgerow.files import PathLike, check_outputs, write_page
from hedgerow.model import Model
from hedgerow.models.reference import Reference, likeness
from hedgerow.report.drift import Drift, PredictionDrift, ScoreChange
from hedgerow.storage import open_model
from hedgerow.tables.frames import column_names
from hedgerow.tables.options import Overrides, ReadOptions, read_options
from hedgerow.tables.reading import find_name, find_names, open_rows
from hedgerow.tables.rereading import NEW_LEVEL, Rereader
from hedgerow.tables.spellings import name_key
from hedgerow.tables.values import level_text
from hedgerow.workflow import shifts
from hedgerow.workflow.comparing import Alarm, compare

_FALSE_ALARMS = 0.01  # the chance of any, over all of a run's tests
_FEW_ROWS = 200
_MOST_LIKENESS = 0.01  # above this, equal rows are usual and say nothing of copying
_LEAST_WORSENING = 0.05  # of the error


def drift(
    model: Any,
    data: Any,
    *,
    report: PathLike | None = None,
    threshold: float = 0.2,
    ignore: str | Sequence[str] = (),
    target: str | None = None,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Drift:
    """`model` is a `Model` or its file, and `data` a file or a frame, with or without the target.

    A column has moved if its shift is beyond chance, and at least `threshold`.
    """
    check_jobs(jobs)
    check_outputs([report], model, data)
    if not 0 <= threshold < math.pi:
        raise HedgerowError("--threshold must be from 0 to 3, such as 0.2.")
    pipeline, trained = open_model(model, "drift")
    if trained is None:
        raise HedgerowError("drift needs a model from train: an estimator keeps no summaries.")
    names, reference = pipeline.schema.names, trained.reference
    ignored = find_names(ignore, names, "the model")
    rows = _NewRows(trained, data, read_options(**overrides), target)
    rows.read(jobs, on_progress)

    watched = [
        at
        for at, name in enumerate(names)
        if name not in ignored and pipeline.schema.column(at).kind != "empty"
    ]
    keys, answers = np.concatenate(rows.keys), np.concatenate(rows.answers)
    alarm = Alarm(threshold, _FALSE_ALARMS / (2 * len(watched) + 1), _worth(reference, keys))
    predictions = _predictions(trained, answers, alarm)
    columns = [
        compare(
            pipeline.schema.column(at),
            trained.record.importances.get(names[at], 0.0),
            reference.columns[at],
            rows.tallies[at],
            rows.new_levels[names[at]],
            alarm,
            may_be_later=not predictions.moved,
        )
        for at in watched
    ]
    columns.sort(key=lambda own: (not own.moved, -own.importance, -own.shift))
    if len(keys) < _FEW_ROWS:
        notify(f"With fewer than {_FEW_ROWS} rows, only a large move can be told from chance.")
    score, n_strangers = _score(rows, answers, keys), rows.n_of_new_classes
    is_strange = alarm.sounds(shifts.of_rates((0, trained.record.rows), (n_strangers, len(keys))))
    new_classes = n_strangers / len(keys) if is_strange else 0.0
    found = Drift(len(keys), trained.record.rows, columns, predictions, score, new_classes)
    if report is not None:
        from hedgerow.report.drift_page import drift_page  # imports matplotlib

        predicted = reference.predictions.of(answers[:, -1])
        page = drift_page(found, pipeline, reference, rows.tallies, predicted, rows.source.name)
        write_page(report, page)
    return found


class _NewRows:
    """Only counts, answers and labels are kept, so the file may be larger than memory."""

    def __init__(self, model: Model, data: Any, options: ReadOptions, target: str | None) -> None:
        self.model, self.target = model, target
        self.source, self._batches = open_rows(data, options)
        self.tallies = [own.of(np.empty(0)) for own in model.reference.columns]
        self.new_levels = collections.defaultdict[str, collections.Counter[str]](
            collections.Counter
        )
        self._new_classes = collections.Counter[str]()
        self.keys: list[Words] = []
        self.answers: list[Floats] = []
        self.labels: list[Floats] = []
        self.label_reader: Rereader | None = None

    def read(self, jobs: int | None, on_progress: Callable[[str], None]) -> None:
        pipeline, n_rows = self.model.pipeline, 0
        reader = Rereader(pipeline.schema, self.source)
        reader.on_new_levels = lambda name, counts: self.new_levels[name].update(counts)
        for cells, lines in self._batches:
            if not self.keys:
                self._find_labels(column_names(cells) or [])
            for matrix in reader.matrices(cells, lines):
                pairs = zip(self.tallies, matrix.T, strict=False)
                self.tallies = [own.plus(own.of(column)) for own, column in pairs]
                self.keys.append(row_keys(matrix[:, : len(self.tallies)]))
                self.answers.append(pipeline.answers(matrix, jobs))
            if self.label_reader:
                self.labels.extend(self.label_reader.matrices(cells, lines))
            n_rows += len(lines)
            on_progress(f"compared {n_rows:,} rows{self.source.progress}")
        for notice in (*self.source.all_notices(), *reader.findings.notices(but=NEW_LEVEL)):
            notify(notice)
        if not n_rows:
            raise HedgerowError(
                f"There are no rows in {self.source.name}, only a header. Add some."
            )

    def _find_labels(self, names: list[str]) -> None:
        model, present = self.model, set(map(name_key, names))
        name = find_name(self.target, names, self.source.name) if self.target else model.target
        if name and name_key(name) in present:
            from hedgerow.workflow.labelled import label_schema, training_weight  # imports sklearn

            weight = training_weight(model, names)
            schema = label_schema(name, weight, model.pipeline.outcome, model)
            self.label_reader = Rereader(schema, self.source)
            self.label_reader.on_new_levels = lambda name, counts: self._new_classes.update(counts)

    @property
    def n_of_new_classes(self) -> int:
        classes = self.model.pipeline.outcome.classes
        if not (classes and self.labels) or self.model.target_column.kind == "category":
            return self._new_classes.total()
        cells = np.concatenate(self.labels)[:, 0]
        return int((~np.isnan(cells) & ~np.isin(cells, classes[0])).sum())


def _worth(reference: Reference, keys: Words) -> float:
    """Copies of a row are not new evidence. But a feed that is stuck on one row must be noticed."""
    if reference.likeness > _MOST_LIKENESS:
        return 1.0
    n_copies = 1 + len(keys) * max(0.0, likeness(keys) - reference.likeness)
    return min(1.0, max(1 / n_copies, _FEW_ROWS / len(keys)))


def _predictions(model: Model, answers: Floats, alarm: Alarm) -> PredictionDrift:
    """Only means are compared: a model is surer of its training rows than of any others."""
    reference, classes = model.reference, model.pipeline.outcome.classes
    answers = answers[np.isfinite(answers).all(axis=1)]
    means = np.array([reference.means, answers.mean(axis=0) if len(answers) else reference.means])
    spread = reference.target_deviation or 1.0
    size = shifts.angle(means) if classes else abs(means[1, 0] - means[0, 0]) / spread
    n_new = max(1.0, alarm.worth * len(answers))
    variances = np.maximum(reference.deviations**2, answers.var(axis=0) if len(answers) else 0)
    errors = np.sqrt(variances / n_new + reference.deviations**2 / reference.n_scored)
    shift = shifts.of_means(means, errors, float(size))
    labels = list(map(level_text, classes[0])) if classes else ["prediction"]
    before, after = (dict(zip(labels, own, strict=True)) for own in means.tolist())
    has_moved = alarm._replace(least_size=alarm.least_size / 2).sounds(shift)
    return PredictionDrift(has_moved, shift.size, shift.chance, bool(classes), before, after)


def _score(rows: _NewRows, answers: Floats, keys: Words) -> ScoreChange | None:
    if rows.label_reader is None:
        return None
    from hedgerow.workflow.labelled import NoLabelsError, judged, needed

    model, labels = rows.model, np.concatenate(rows.labels)
    is_copied = _worth(model.reference, keys) < 1
    units = np.unique(keys, return_inverse=True)[1] if is_copied else None
    schema, source = rows.label_reader.schema, rows.source.name
    try:
        found, judge, *_ = judged(
            model.pipeline, model, answers, schema, labels, source, None, units
        )
    except NoLabelsError:
        notify(f"No row has {needed(schema)}, so there is no score.")
        return None
    if (expected := found.score_estimate) is None:
        return ScoreChange(False, None, found)
    best = min(judge.bounds, key=judge.loss)
    is_apart = min(map(judge.loss, found.score_interval)) > max(
        map(judge.loss, model.score_interval)
    )
    is_large = abs(found.score - best) > (1 + _LEAST_WORSENING) * abs(expected - best)
    return ScoreChange(is_apart and is_large, found.score - expected, found)
