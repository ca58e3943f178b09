"""The result of `train` in plain sentences, for the terminal, the notebook and the page."""

import math
from dataclasses import dataclass

from hedgerow.errors import counted, printable
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.record import Record, Standing
from hedgerow.report.figures import LOWER_IS_BETTER, figure, joined, metric_words
from hedgerow.report.finding import Grid
from hedgerow.tables.values import level_text

_LEANINGS = {"precision": "F0.5", "recall": "F2"}
_N_DRIVERS, _LEAST_SHARE = 3, 0.05


@dataclass(frozen=True)
class Summary:
    record: Record
    pipeline: Pipeline

    @property
    def metric(self) -> str:
        return metric_words(self.record.metric)

    def figure(self, value: float) -> str:
        return figure(value, self.record.score_estimate)

    @property
    def _rival(self) -> Standing:
        """That the readable model is set against: the kept row, or else the best."""
        rows = self.record.leaderboard
        return next((own for own in rows if own.model == self.record.model), rows[0])

    @property
    def gives_up(self) -> float:
        gap = self.record.readable_score - self._rival.score
        return gap if self.record.metric in LOWER_IS_BETTER else -gap

    @property
    def _has_costs(self) -> bool:
        """The user's own. A pipeline also has costs where it evens out the classes."""
        return "costs" in self.record.options

    @property
    def aim(self) -> str:
        outcome, record = self.pipeline.outcome, self.record
        what = "a number"
        if outcome.classes:
            labels = [f'"{level_text(own)}"' for own in outcome.classes[0]]
            what = " or ".join(labels) if len(labels) <= 3 else f"one of {len(labels):,} classes"
        columns = counted(self.pipeline.schema.n_inputs, "column")
        rows = counted(record.rows, "row")
        return f'The model predicts "{outcome.name}" ({what}) from {columns}, learned from {rows}.'

    @property
    def verdict(self) -> str:
        record, (low, high) = self.record, self.record.score_interval
        way = "lower" if record.metric in LOWER_IS_BETTER else "higher"
        constant = "the median" if record.metric in ("mae", "median_absolute_error") else "the mean"
        guess = "the class shares" if self.pipeline.outcome.classes else constant
        return (
            f"Expected {self.metric} on new rows: {self.figure(record.score_estimate)} "
            f"(95% interval {self.figure(low)} to {self.figure(high)}; {way} is better). "
            f"A baseline that knows only {guess} scores {self.figure(record.baseline_score)}."
        )

    @property
    def plainly(self) -> str:
        ours, plain = self.record.plain_score, self.record.plain_baseline
        rows = "rows by weight" if "weight" in self.record.options else "rows"
        right = f"It is right in {ours:.1%} of {rows}"
        if self._has_costs:
            return f"{right}, as it accepts cheap errors to avoid dear ones."
        if self.pipeline.outcome.classes:
            return f"{right}. Guessing the commonest class gets {plain:.1%}."
        return f"It is off by {figure(ours)} on average. A fixed guess is off by {figure(plain)}."

    @property
    def drivers(self) -> str:
        shares = list(self.record.importances.items())[:_N_DRIVERS]
        names = [f'"{name}"' for name, share in shares if share >= _LEAST_SHARE]
        return f"It relies most on {joined(names)}." if names else ""

    @property
    def decision(self) -> str:
        pipeline, positive = self.pipeline, self.record.positive
        if pipeline.threshold is not None and positive is not None:
            least = pipeline.threshold if positive else 1 - pipeline.threshold
            label = level_text(pipeline.outcome.classes[0][positive])
            return f'It predicts "{label}" from a probability of {least:.3f}, for {self.metric}.'
        if self._has_costs:
            return "It predicts the class of least expected cost."
        return "" if pipeline.costs is None else f"It favours the rarer classes, for {self.metric}."

    @property
    def readable(self) -> str:
        record, gap = self.record, self.gives_up
        kind = "rule set" if record.readable_model == "rules" else record.readable_model
        ours, theirs = self.figure(record.readable_score), self.figure(self._rival.score)
        start = f"A readable {kind} scores {ours}"
        if math.isnan(gap):
            return f"{start}."
        if ours == theirs:
            return f"{start}, and so gives up nothing."
        result = f"{'gives up' if gap > 0 else 'is better by'} {self.figure(abs(gap))}"
        return f"{start}, against {theirs} for {self._rival.model}, and so {result}."

    @property
    def skipped(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.record.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        return [
            f"{joined(names)}: {reason}".rstrip(".") + "." for reason, names in by_reason.items()
        ]

    def table(self) -> list[tuple[str, ...]]:
        return [
            (
                own.model,
                self.figure(own.score),
                self.figure(own.std),
                "" if own.seconds is None else f"{own.seconds:.2f}",
                own.note,
            )
            for own in self.record.leaderboard
        ]

    def text(self) -> str:
        record = self.record
        header = ("model", record.metric, "std", "seconds", "")
        table = Grid("", header, "lrrrl", self.table()).text().splitlines()
        is_best = record.model == record.leaderboard[0].model
        findings = [
            f"{'Best' if is_best else 'Kept'}: {record.model}. {self.verdict}",
            self.plainly,
            self.decision,
            self.drivers,
            self.readable,
        ]
        if record.metric in _LEANINGS and record.positive is not None:
            table.append(f"Ranked by {_LEANINGS[record.metric]}, which leans to {record.metric}.")
        lines = [
            self.aim,
            f"Scores are from {record.validation}.",
            "",
            *table,
            *self.skipped,
            "",
            *filter(None, findings),
        ]
        return "\n".join(map(printable, [*lines, *(f"CAUTION: {own}" for own in record.cautions)]))
