"""The schema's columns in a target: those of the table, and the features that are made of them."""

import functools
from collections.abc import Callable

import numpy as np

from hedgerow.errors import HedgerowError
from hedgerow.exports.algebra import Block, Target
from hedgerow.tables.features import CalendarParts, ElapsedDays, Feature

DAY = 86_400.0

# Years that start in March end on their leap day, and 400 of them have a fixed length.
_DAYS_TO_1970, _DAYS_IN_400_YEARS = 719_468.0, 146_097.0


def refusal(target: str, stage: str) -> HedgerowError:
    return HedgerowError(
        f"{target.upper()} has no equivalent of this model's {stage}. "
        f"Train it again with --export-to {target}."
    )


class Columns:
    """A column is read only when it is first used, so an unused one is no obstacle."""

    def __init__(self, target: Target) -> None:
        self.target, self.schema = target, target.schema
        self._made: dict[int, Block] = {}

    def __getitem__(self, index: int) -> Block:
        if index not in self._made:
            self._made[index] = self._make(index)
        return self._made[index]

    def _make(self, index: int) -> Block:
        schema, target = self.schema, self.target
        source = schema.column(index if index < schema.n_inputs else schema.sources[index])
        if source.kind == "text":
            raise refusal(target.name, f'features of the free text "{source.name}"')
        if source.kind == "empty":
            return target.constant(np.array([np.nan]))
        if index < schema.n_inputs:
            return target.read(index)
        return target.named(self._recipes[index - schema.n_inputs](), schema.column(index).name)

    @functools.cached_property
    def _recipes(self) -> list[Callable[[], Block]]:
        recipes: list[Callable[[], Block]] = []
        for feature in self.schema.features:
            width = len(feature.columns(self.schema.names))
            recipes += [functools.partial(self._feature, feature, at) for at in range(width)]
        return recipes

    def _feature(self, feature: Feature, at: int) -> Block:
        if isinstance(feature, ElapsedDays):
            return (self[feature.end] - self[feature.source]) / DAY
        assert isinstance(feature, CalendarParts)
        return calendar_parts(self[feature.source])[feature.parts[at]]


def calendar_parts(seconds: Block) -> dict[str, Block]:
    days = seconds // DAY
    since_era = days + _DAYS_TO_1970
    century = (4 * since_era + 3) // _DAYS_IN_400_YEARS
    in_century = since_era - (century * _DAYS_IN_400_YEARS) // 4
    year_in_century = (4 * in_century + 3) // 1461
    since_march = in_century - (year_in_century * 1461) // 4
    months = (5 * since_march + 2) // 153
    is_next_year = months > 9
    year = 100 * century + year_in_century + is_next_year.then(1, 0)
    return {
        "month": months + is_next_year.then(-9, 3),
        "day": since_march - (153 * months + 2) // 5 + 1,
        "weekday": days + 4 - 7 * ((days + 3) // 7),
        "day of year": days - _march_first(year - 1) - 305,
        "hour": (seconds - days * DAY) / 3600,
    }


def days_since_1970(year: Block, month: Block, day: Block) -> Block:
    is_early = month <= 2
    months = month + is_early.then(9, -3)
    return _march_first(year - is_early.then(1, 0)) + (153 * months + 2) // 5 + day - 1


def _march_first(year: Block) -> Block:
    return 365 * year + year // 4 - year // 100 + year // 400 - _DAYS_TO_1970
