"""The page of `inspect`: each column's distribution, and which columns go together."""

import itertools
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from hedgerow.report.inspection import Inspection, shown
from hedgerow.report.pages import render

_MOST_CARDS, _MOST_IN_GRID, _MOST_PAIRS = 500, 20, 12
_WEAKEST = 0.1


def inspection_page(
    inspection: Inspection, names: Sequence[str], strengths: NDArray[np.float64]
) -> str:
    pairs = sorted(itertools.combinations(range(len(names)), 2), key=lambda own: -strengths[own])
    in_grid = sorted(list(dict.fromkeys(itertools.chain.from_iterable(pairs)))[:_MOST_IN_GRID])
    return render(
        "inspection.html",
        title=PurePath(inspection.source).name,
        inspection=inspection,
        cards=inspection.columns[:_MOST_CARDS],
        shown=shown,
        n_paired=len(names),
        pairs=[
            (names[first], names[second], float(strengths[first, second]))
            for first, second in pairs[:_MOST_PAIRS]
            if strengths[first, second] >= _WEAKEST
        ],
        grid=[(names[row], strengths[row, in_grid].tolist()) for row in in_grid],
    )
