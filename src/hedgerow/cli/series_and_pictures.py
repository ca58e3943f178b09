"""The verbs `forecast` and `generate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hedgerow.cli.arguments import AsJson, Data, Jobs, Report, option
from hedgerow.cli.findings import Ignore, Out, Seed, run

Budget = Annotated[float | None, option("SECONDS", "Stop by then, with the best so far.")]


def forecast(
    data: Data,
    time: Annotated[str, option("COL", "Dates, times or whole numbers.")],
    target: Annotated[str, option("COL", "The column to forecast.")],
    horizon: Annotated[int, option("N", "Periods ahead.")],
    out: Out = None,
    report: Report = None,
    group: Annotated[list[str] | None, option("COL", "Names each series. Repeatable.")] = None,
    future: Annotated[
        str | None, option("FILE", "Future rows of the columns known in advance.")
    ] = None,
    level: Annotated[float, option("SHARE", "Of true values that the bounds hold.")] = 0.8,
    models: Annotated[
        str | None,
        option(
            "NAMES",
            "Of naive, seasonal-naive, ets, linear, boosting, rnn and blend.",
            "all but rnn",
        ),
    ] = None,
    frequency: Annotated[
        str | None, option("PERIOD", 'Such as day or "15 minutes".', "found")
    ] = None,
    combine: Annotated[
        str | None, option("HOW", "sum or mean, for the rows of one period.")
    ] = None,
    season: Annotated[int | None, option("N", "Periods in a season.", "found")] = None,
    ignore: Ignore = None,
    budget: Budget = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Forecast a series, or many, by the model that a backtest chooses."""
    run("forecast", locals())


def generate(
    data: Annotated[
        str, typer.Argument(metavar="IMAGES", help="A folder, an .npz file, or a saved generator.")
    ],
    out: Annotated[Path, option("FOLDER", "A new folder for the pictures and their sheet.")] = Path(
        "generated"
    ),
    count: Annotated[int, option("N", "Pictures to make.")] = 100,
    save: Annotated[Path | None, option("FILE", "Keep the generator, to make more.")] = None,
    report: Report = None,
    image_size: Annotated[
        int | None, option("N", "Pixels along a side.", "the pictures', up to 32")
    ] = None,
    steps: Annotated[int | None, option("N", "Of training.", "1,500 to 6,000")] = None,
    budget: Budget = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Train a GAN on some pictures, and make new ones like them."""
    run("generate", locals(), "pictures")
