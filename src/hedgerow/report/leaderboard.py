"""The result of `train`, as text for a terminal."""

import math

from hedgerow.errors import counted, printable
from hedgerow.models.model import Model


def leaderboard_text(model: Model) -> str:
    largest = max(abs(standing.score) for standing in model.standings)
    decimals = max(0, 4 - math.floor(math.log10(largest))) if largest else 0
    decimals -= 0.1 <= largest < 1
    cells = [("model", model.metric, "std", "seconds")]
    for own in model.standings:
        seconds = "" if own.seconds is None else f"{own.seconds:.2f}"
        cells.append((own.model, f"{own.score:.{decimals}f}", f"{own.std:.{decimals}f}", seconds))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in cells
    ]
    task = f"{len(model.classes_)} classes" if model.task == "classification" else "regression"
    shape = f"{counted(model.n_rows, 'row')}, {counted(model.pipeline.schema.n_inputs, 'column')}"
    return "\n".join(
        [
            f'Predicting "{printable(str(model.target))}" ({task}): {shape}, {model.n_folds} folds',
            "",
            *table,
            "",
            f"Best: {model.name}. Expected {model.metric} on new rows: "
            f"{model.score_estimate:.{decimals}f}",
        ]
    )
