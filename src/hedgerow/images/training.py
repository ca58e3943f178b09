"""`train` for pictures: a small net from nothing, or a linear layer on a pretrained one."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, check_rules, counted, listed, needs_extra, notify
from hedgerow.files import PathLike, write_page
from hedgerow.images.labelling import Labelled, folds, known_classes, labelled
from hedgerow.images.model import MOST_CLASSES, MOST_SIDE, ImageModel
from hedgerow.images.pictures import Frame, find_pictures
from hedgerow.neural.classifiers import Classifier, fit_small_net
from hedgerow.neural.looping import device, session
from hedgerow.report.assessment import Chart, Line

# Pixels seen in all, for each effort: the usual is 15 epochs of 10,000 pictures 28 pixels square.
_WORK = {"quick": 2e7, "normal": 1.2e8, "thorough": 6e8}
_LONGEST_SIDE, _N_FOLDS, _MOST_HELD, _FEWEST_OF_A_CLASS = 64, 5, 5000, 2
_STRENGTHS = (0.003, 0.03, 0.3, 3)


class _Fitted(NamedTuple):
    net: Classifier
    rows: Longs  # held out
    answers: Floats
    validation: str
    curve: Chart


class Recipe(NamedTuple):
    pretrained: str | None
    image_size: int | None
    epochs: int | None
    effort: str
    budget: float | None
    seed: int
    jobs: int | None


def train_images(
    data: Any,
    recipe: Recipe,
    out: PathLike | None,
    report: PathLike | None,
    on_progress: Callable[[str], None],
) -> ImageModel:
    pretrained, image_size, epochs, effort, budget, seed, jobs = recipe
    check_rules(
        (
            image_size is None or 8 <= image_size <= MOST_SIDE,
            f"--image-size must be 8 to {MOST_SIDE}",
        ),
        (epochs is None or epochs >= 1, "--epochs must be 1 or more"),
        (
            not (pretrained and (epochs or image_size)),
            "--epochs and --image-size are for cnn alone",
        ),
    )
    clock, (pictures, testing), body = Clock(budget, on_progress), find_pictures(data), None
    _check_classes(pictures.source, set(pictures.labels) - {None})
    with session(seed, jobs):
        if pretrained:
            with needs_extra("neural"):
                from hedgerow.neural.pretrained import fetch
            on_progress(f"loading {pretrained}")
            net, body, side = fetch(pretrained)
            frame = Frame(side, 3)
        else:
            frame = pictures.usual_frame(_LONGEST_SIDE)
            frame = frame._replace(side=image_size or frame.side)
        examples = labelled(pictures, frame, jobs, on_progress)
        _check_classes(pictures.source, set(examples.names))
        with clock.catching_ctrl_c():
            clock.start_part("training", 0.93)
            if pretrained:
                fitted = _fit_head(net.to(device()), examples, seed, clock)
            else:
                n_pixels = len(examples.classes) * frame.side**2
                fitted = _fit_cnn(
                    examples,
                    epochs or int(np.clip(_WORK[effort] / n_pixels, 3, _WORK[effort] / 2e6)),
                    seed,
                    clock,
                )
    shown, truth, answers = examples.loaded, examples.classes[fitted.rows], fitted.answers
    cause = "Ctrl-C" if clock.is_interrupted else "the budget"
    cautions = [f"The run was cut short by {cause}. These are its best weights."] * (
        clock.used >= 1
    )
    model = ImageModel(
        fitted.net,
        frame,
        examples.names,
        body,
        pretrained or "cnn",
        pictures=int((examples.classes >= 0).sum()),
        score_estimate=float((answers.argmax(axis=1) == truth).mean()),
        scored_on=len(truth),
        validation=fitted.validation,
        cautions=cautions,
    )
    rows = fitted.rows
    if testing and set(testing.labels).isdisjoint(model.classes):
        notify(f"{testing.source} has none of the classes, and so does not give the score.")
    elif testing and not clock.is_interrupted:
        shown = testing.load(frame, jobs, on_progress)
        rows, truth = known_classes(shown, model.classes)
        answers = model.answers(shown.pixels, jobs)[rows]
        accuracy = float((answers.argmax(axis=1) == truth).mean())
        validation = counted(len(rows), "test picture")
        model = replace(model, score_estimate=accuracy, scored_on=len(rows), validation=validation)
    if out is not None:
        model.save(out)
    if report is not None:
        from hedgerow.images.pages import classifier_page  # imports matplotlib

        on_progress("writing the report")
        write_page(
            report, classifier_page(model, model, shown, rows, truth, answers, [fitted.curve])
        )
    return model


def _check_classes(source: str, names: set[Any]) -> None:
    if not 2 <= len(names) <= MOST_CLASSES:
        raise HedgerowError(
            f"{source} has pictures of {len(names):,} classes, and needs 2 to {MOST_CLASSES:,}. "
            "Give a folder one subfolder for each, or an .npz file their labels as y."
        )


def _check_sizes(examples: Labelled, places: Longs) -> None:
    pairs = np.unique(np.column_stack([examples.classes, places])[places >= 0], axis=0)
    counts = np.bincount(pairs[:, 0], minlength=len(examples.names))
    if few := [
        own for own, count in zip(examples.names, counts, strict=True) if count < _FEWEST_OF_A_CLASS
    ]:
        raise HedgerowError(
            f"There is only one picture, or copies of it, of {listed(few)}. Add more."
        )


def _fit_cnn(examples: Labelled, n_epochs: int, seed: int, clock: Clock) -> _Fitted:
    n_pictures = int((examples.classes >= 0).sum())
    places = folds(
        examples,
        min(n_pictures, 5 if n_pictures < 2000 else max(12, n_pictures // _MOST_HELD)),
        seed,
    )
    _check_sizes(examples, places)
    last, pixels = places == places.max(), examples.loaded.pixels
    fitted, held = np.flatnonzero((places >= 0) & ~last), np.flatnonzero(last)
    net, epochs = fit_small_net(pixels, examples.classes, fitted, held, n_epochs, clock)
    numbers, (training, held_out) = np.arange(1, len(epochs) + 1), np.transpose(epochs)
    lines = [
        Line(numbers, training, "training", "marked"),
        Line(numbers, held_out, "held out", "marked"),
    ]
    caption = "Training pictures are moved and blotted, and so are harder. The best epoch is kept."
    validation = f"{counted(len(held), 'held-out picture')}, which also chose the epoch"
    return _Fitted(
        net,
        held,
        net.probabilities(pixels[held]),
        validation,
        Chart("Learning curves", caption, "epoch", "log loss", lines),
    )


def _fit_head(net: Classifier, examples: Labelled, seed: int, clock: Clock) -> _Fitted:
    """If cut short, it learns from the pictures that it has seen, which are of every class."""
    _check_sizes(examples, places := folds(examples, _N_FOLDS, seed))
    rows = np.flatnonzero(places >= 0)
    turns = np.argsort(np.argsort(examples.classes[rows], kind="stable"))
    turns -= np.searchsorted(np.sort(examples.classes[rows]), examples.classes[rows])
    rows, parts = rows[np.argsort(turns, kind="stable")], []
    for start in range(0, len(rows), 8):
        clock.say(f"picture {start + 1:,} of {len(rows):,}")
        parts.append(net.summaries(examples.loaded.pixels[rows[start : start + 8]]))
        if clock.used >= 1 and start >= _N_FOLDS * len(examples.names):
            break
    features = np.concatenate(parts).astype(float)
    rows, means, spread = (
        rows[: len(features)],
        features.mean(axis=0),
        features.std(axis=0).mean() or 1,
    )
    features, classes, places = (features - means) / spread, examples.classes[rows], places[rows]
    width = len(examples.names)

    @functools.cache
    def held_out(strength: float, share: float) -> Floats:
        answers = np.full((len(rows), width), 1 / width)
        is_early = np.arange(len(rows)) < max(2 * width, share * len(rows))
        for fold in np.unique(places):
            if len(set(classes[is_fitted := is_early & (places != fold)])) > 1:
                line = LogisticRegression(C=strength, max_iter=500).fit(
                    features[is_fitted], classes[is_fitted]
                )
                answers[places == fold] = 0
                answers[np.ix_(places == fold, line.classes_)] = line.predict_proba(
                    features[places == fold]
                )
        return answers

    strength = min(_STRENGTHS, key=lambda own: log_loss(classes, held_out(own, 1.0)))
    line = LogisticRegression(C=strength, max_iter=500).fit(features, classes)
    weights = np.pad(line.coef_, ((int(width == 2), 0), (0, 0))) / spread
    offsets = np.pad(line.intercept_, (int(width == 2), 0)) - weights @ means
    net.head = torch.nn.Linear(len(means), width, device=device())
    net.head.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(offsets)})
    shares = (0.125, 0.25, 0.5, 1.0)
    rights = [100 * (held_out(strength, own).argmax(axis=1) == classes).mean() for own in shares]
    sizes = [int(max(2 * width, own * len(rows)) * (1 - 1 / _N_FOLDS)) for own in shares]
    caption = "If it still rises, more pictures would help."
    curve = Chart(
        "Learning curve",
        caption,
        "training pictures",
        "accuracy, %",
        [Line(sizes, rights, "held out", "marked")],
    )
    validation = f"{_N_FOLDS} folds of {counted(len(rows), 'picture')}"
    return _Fitted(net, rows, held_out(strength, 1.0), validation, curve)
