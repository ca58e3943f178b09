"""The `train` verb: from a table to the best model, an honest score and a report."""

import contextlib
import math
import time as clock
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from hedgerow.catalogue.preparing import SELECTIONS
from hedgerow.errors import (
    HedgerowError,
    check_budget,
    check_jobs,
    check_rules,
    check_seed,
    chosen,
    listed,
    needs_extra,
    notify,
)
from hedgerow.files import PathLike, check_outputs
from hedgerow.images.finding import are_pictures
from hedgerow.model import Model
from hedgerow.tables.options import Overrides, read_options
from hedgerow.workflow import cautions
from hedgerow.workflow.concluding import conclude
from hedgerow.workflow.examples import Roles
from hedgerow.workflow.exporting import TARGETS
from hedgerow.workflow.metrics import choose_judge
from hedgerow.workflow.planning import (
    EFFORTS,
    for_export,
    make_plan,
    model_name,
    model_names,
    shape_of,
)
from hedgerow.workflow.search import Search
from hedgerow.workflow.standings import judge_search
from hedgerow.workflow.steadiness import steady_libraries
from hedgerow.workflow.trials import Fitter
from hedgerow.workflow.venues import venue_for

if TYPE_CHECKING:
    from hedgerow.images.model import ImageModel

_SEARCH_SHARE, _REFIT_SHARE = 0.65, 0.92  # of the budget, by which each must end


class _Options(Overrides, total=False):
    """For the overloads. The type checker holds these against the keywords of `train`."""

    out: PathLike | None
    report: PathLike | None
    models: str | Sequence[str] | None
    metric: str | None
    task: str | None
    effort: str
    budget: float | None
    folds: int | None
    holdout: float | None
    time: str | None
    group: str | None
    weight: str | None
    ignore: str | Sequence[str]
    set: Mapping[str, Any] | None
    select: str | None
    pca: float | None
    positive: Any
    costs: Any
    keep: str | None
    export_to: str | None
    pretrained: str | None
    image_size: int | None
    epochs: int | None
    seed: int
    jobs: int | None
    scheduler: Any
    on_progress: Callable[[str], None]


@overload
def train(data: Any, target: str, **options: Unpack[_Options]) -> Model: ...
@overload
def train(data: Any, target: None = None, **options: Unpack[_Options]) -> "ImageModel": ...
def train(
    data: Any,
    target: str | None = None,
    *,
    out: PathLike | None = None,
    report: PathLike | None = None,
    models: str | Sequence[str] | None = None,
    metric: str | None = None,
    task: str | None = None,
    effort: str = "normal",
    budget: float | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    time: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    ignore: str | Sequence[str] = (),
    set: Mapping[str, Any] | None = None,
    select: str | None = None,
    pca: float | None = None,
    positive: Any = None,
    costs: Any = None,
    keep: str | None = None,
    export_to: str | None = None,
    pretrained: str | None = None,
    image_size: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> "Model | ImageModel":
    """Compare learners on a file or a frame, and return the best, fitted on every row.

    The options are those of the command. `budget` is in seconds, `set` maps names such as
    "forest.max_depth" to values, and `costs` maps (true, predicted) pairs to amounts.
    `scheduler` is a Dask `Client`, an address or "local", and then `data` may be a Dask frame.
    A table gives a `Model`. A folder of pictures, or an .npz file, needs no target and gives an
    `ImageModel`.
    """
    started, ignore = clock.monotonic(), [ignore] if isinstance(ignore, str) else list(ignore)
    _check_numbers(folds, holdout, pca)
    check_budget(budget)
    check_seed(seed)
    check_jobs(jobs)
    check_outputs([out, report], data)
    effort = chosen("--effort", effort, EFFORTS)
    of_tables = {
        **{"metric": metric, "task": task, "folds": folds, "holdout": holdout, "time": time},
        **{"group": group, "weight": weight, "ignore": ignore, "set": set, "select": select},
        **{"pca": pca, "positive": positive, "costs": costs, "keep": keep, "export_to": export_to},
    }
    if are_pictures(data):
        check_rules(
            (
                not any(of_tables.values()) and scheduler is None,
                "Pictures take only --pretrained, --image-size, --epochs, --effort and --budget",
            ),
            (
                models in (None, "cnn", ["cnn"]),
                "The only model for pictures is cnn, or --pretrained",
            ),
        )
        with needs_extra("neural"):
            from hedgerow.images.training import Recipe, train_images
        recipe = Recipe(pretrained, image_size, epochs, effort, budget, seed, jobs)
        return train_images(data, recipe, out, report, on_progress)
    if pretrained or image_size or epochs or models == "cnn" or target is None:
        raise HedgerowError(
            "Give --target, with the column to predict, and no option for pictures. For pictures, "
            "give a folder with a subfolder for each class, or an .npz file."
        )
    named = model_names(models)
    keep, export_to = (
        keep and model_name(keep),
        export_to and chosen("--export-to", export_to, TARGETS),
    )
    if keep and keep != "readable":
        model_names([keep])
    options = {"models": named, "effort": effort, "budget": budget, **of_tables}
    options |= {"keep": keep, "export_to": export_to, "seed": seed, **overrides}
    selection, reading = _selection(select), read_options(**overrides)
    with contextlib.ExitStack() as stack:
        venue = stack.enter_context(venue_for(data, scheduler, jobs, on_progress))
        roles = Roles(target, time, group, weight, ignore)
        examples = venue.load(data, reading, roles, task, export_to, seed)
        rows = examples.data
        judge = choose_judge(metric, rows.labels.outcome, rows.targets, positive, costs)
        splits, n_fitted = venue.split(examples, folds, holdout, seed)
        shape = shape_of(rows, n_fitted, judge.is_absolute)
        n_held = [len(own.held) for own in splits.splits]
        plan = make_plan(shape, n_held, effort, named, keep, set or {}, pca, budget, bool(folds))
        plan = venue.suited(for_export(plan, export_to))
        leaks = [*cautions.leaks(rows, splits.units), *cautions.ungrouped(examples, splits.units)]
        for leak in leaks:
            notify(leak)

        fit_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        local = Fitter(rows, splits.splits, fit_seed, selection, judge.costs, venue.n_threads)
        fitter, workers = stack.enter_context(venue.fitting(local))
        search = Search(plan, fitter, splits, judge, workers)
        stack.enter_context(steady_libraries())
        before_kernels = clock.monotonic()
        search.warm_up()
        started += clock.monotonic() - before_kernels  # or a short budget would never see them
        workers.deadline = started + _SEARCH_SHARE * (budget or math.inf)
        with workers.catching_ctrl_c():
            search.run()
            on_progress("blending and judging")
            verdict = judge_search(search, keep)
            workers.deadline = started + _REFIT_SHARE * (budget or math.inf)
            model = conclude(search, verdict, examples, leaks, options | venue.options)
        if out is not None:
            model.save(out)
        if report is not None:
            from hedgerow.workflow.reporting import report_training  # imports matplotlib

            on_progress("writing the report")
            report_training(report, model, search, verdict, examples.notices, examples.source)
    return model


def _check_numbers(folds: int | None, holdout: float | None, pca: float | None) -> None:
    check_rules(
        (folds is None or folds >= 2, "--folds must be 2 or more"),
        (holdout is None or 0 < holdout < 1, "--holdout must be between 0 and 1"),
        (folds is None or holdout is None, "Give --folds or --holdout, and not both"),
        (
            pca is None or 0 < pca < math.inf,
            "--pca must be a count of components, or a share below 1",
        ),
    )


def _selection(given: str | None) -> tuple[str, int | None] | None:
    if given is None:
        return None
    method, _, count = given.strip().lower().replace("rfe", "recursive").partition(":")
    if method not in SELECTIONS or not (count == "" or (count.isdecimal() and int(count))):
        raise HedgerowError(
            f'--select cannot be "{given}". Choose from {listed(SELECTIONS)}, with a count of '
            "columns after a colon if you wish, as in univariate:20."
        )
    return method, int(count) if count else None
