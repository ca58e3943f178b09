"""The verbs that start from a table: `inspect` and `train`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import hedgerow
from hedgerow.cli.arguments import AsJson, Data, Jobs, Report, Scheduler, option, pairs
from hedgerow.cli.terminal import print_result, progress, reporting


def inspect(
    data: Data,
    report: Report = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Show how a file is read, and what each column holds."""
    with reporting(), progress(f"reading {data}") as show:
        inspection = hedgerow.inspect(data, report=report, on_progress=show, **overrides)
    print_result(inspection, as_json, report)


def train(
    data: Data,
    target: Annotated[
        str | None, option("COL", "The column to predict. Pictures need none.")
    ] = None,
    out: Annotated[Path | None, option("FILE", "Where to save the model.")] = None,
    report: Report = None,
    models: Annotated[
        str | None,
        option("NAMES", "Such as boosting,forest,logistic,blend.", "all but svm and knn"),
    ] = None,
    metric: Annotated[
        str | None, option("NAME", "Such as accuracy, f1, roc_auc, mae or r2.", "log_loss or rmse")
    ] = None,
    task: Annotated[
        str | None, option("NAME", "classification or regression.", "from the target")
    ] = None,
    effort: Annotated[str, option("NAME", "quick, normal or thorough.")] = "normal",
    budget: Annotated[
        float | None, option("SECONDS", "Stop by then, with the best model so far.")
    ] = None,
    folds: Annotated[int | None, option("N", "Folds of cross-validation.", "5")] = None,
    holdout: Annotated[
        float | None, option("FRACTION", "Hold out this share of the rows, once.")
    ] = None,
    time: Annotated[str | None, option("COL", "Score on rows later than those fitted.")] = None,
    group: Annotated[str | None, option("COL", "Keep each group's rows in one fold.")] = None,
    weight: Annotated[str | None, option("COL", "Each row's weight.")] = None,
    ignore: Annotated[
        list[str] | None, option("COL", "A column to leave out. May be repeated.")
    ] = None,
    set: Annotated[
        list[str] | None, option("NAME=VALUE", "Fix a parameter, as in forest.max_depth=8.")
    ] = None,
    select: Annotated[
        str | None, option("METHOD[:N]", "Keep columns by variance, univariate or recursive.")
    ] = None,
    pca: Annotated[
        float | None, option("N", "Principal components, or the share of variance.")
    ] = None,
    positive: Annotated[
        str | None, option("CLASS", "The class of precision and recall.", "yes, or the rarer")
    ] = None,
    cost: Annotated[
        list[str] | None, option("TRUE:PREDICTED=N", "An error's cost. Others cost 1.")
    ] = None,
    keep: Annotated[
        str | None, option("NAME", 'The row to save, or "readable".', "the best")
    ] = None,
    export_to: Annotated[
        str | None, option("TARGET", "onnx or sql: use only what can be exported to it.")
    ] = None,
    pretrained: Annotated[
        str | None, option("NAME", "For pictures: a Hugging Face model, or its folder.")
    ] = None,
    image_size: Annotated[
        int | None, option("N", "For cnn: the pixels along a side.", "the pictures', up to 64")
    ] = None,
    epochs: Annotated[
        int | None, option("N", "For cnn: passes over the pictures.", "from --effort")
    ] = None,
    seed: Annotated[int, option("N", "One seed gives one model.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Compare models by cross-validation, and save the best. DATA may be a folder of pictures."""
    settings, costs = pairs(set, "--set", "forest.max_depth=8"), pairs(cost, "--cost", "bad:good=5")
    with reporting(), progress(f"reading {data}") as show:
        model = hedgerow.train(
            data,
            target,
            out=out,
            report=report,
            models=models,
            metric=metric,
            task=task,
            effort=effort,
            budget=budget,
            folds=folds,
            holdout=holdout,
            time=time,
            group=group,
            weight=weight,
            ignore=ignore or (),
            set=settings,
            select=select,
            pca=pca,
            positive=positive,
            costs=costs or None,
            keep=keep,
            export_to=export_to,
            pretrained=pretrained,
            image_size=image_size,
            epochs=epochs,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            on_progress=show,
            **overrides,
        )
    print_result(model, as_json, report)
    saved = f"Saved {model.name} to {out}." if out else "Nothing was saved: add --out FILE."
    print(saved, file=sys.stderr)
