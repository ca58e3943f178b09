"""The `generate` verb: new pictures like the given ones."""

import math
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Longs
from hedgerow.errors import HedgerowError, check_jobs, check_rules, counted, needs_extra, printable
from hedgerow.files import PathLike, check_outputs, write_page
from hedgerow.images import likeness
from hedgerow.images.finding import are_pictures
from hedgerow.images.likeness import Likeness
from hedgerow.images.pictures import Pixels, find_pictures
from hedgerow.models.archive import open_archive
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.words import percent

with needs_extra("neural"):
    from hedgerow.images.model import ImageGenerator, unpack_images
    from hedgerow.images.pages import as_address, as_image, enlarged
    from hedgerow.images.training import Labelled, folds, labelled
    from hedgerow.neural.adversarial import fit_generator
    from hedgerow.neural.classifiers import fit_small_net
    from hedgerow.neural.looping import session

MOST_MADE, SHEET = 100_000, "contact_sheet.png"

_LONGEST_SIDE, _FEWEST_PICTURES, _JUDGED = 32, 20, 1000
_MOST_STEPS, _FEWEST_STEPS, _JUDGE_PICTURES = 6000, 1500, 50_000
_ACROSS, _MOST_LINES, _LABEL_WIDTH = 12, 30, 110


@dataclass(frozen=True, eq=False, repr=False)
class Generated(Finding):
    generator: ImageGenerator
    pixels: Pixels  # by picture, channel, row and column
    classes: Longs
    steps: int | None  # None for a saved generator
    is_cut_short: bool
    likeness: Likeness | None

    @property
    def verdicts(self) -> list[str]:
        names, own = self.generator.classes, self.likeness
        lines = [
            f"Made {counted(len(self.pixels), 'picture')}, {self.generator.frame.side} pixels wide"
            + (f", of {len(names)} classes" if names else "")
            + (f", after {counted(self.steps, 'step')} of training" if self.steps else "")
            + ", which was cut short" * self.is_cut_short
            + "."
        ]
        if own is None:
            return lines
        lines.append(
            f"Their Fréchet distance from held-out real pictures is {own.distance:.3f}. Real ones "
            f"score {own.distance_of_real:.3f}, and noise {own.distance_of_noise:.3f}."
        )
        if names and own.agreement is not None and own.agreement_on_real is not None:
            lines.append(
                f"A classifier of real pictures finds {own.classes_found} of the {len(names)} "
                f"classes, and agrees with the intended one on {percent(own.agreement)}, against "
                f"{percent(own.agreement_on_real)} on real ones."
            )
        verdict = (
            f"Beware: {percent(own.copies)} are near copies" if own.copies else "None is a copy"
        )
        return [
            *lines,
            f"{verdict} of a training picture. They lie {own.nearness:.2f} times as far from the "
            "nearest as held-out pictures do.",
        ]

    def grids(self, most_lines: int) -> list[Grid]:
        return []

    def summary(self) -> dict[str, Any]:
        facts = {
            "pictures": len(self.pixels),
            "classes": self.generator.classes,
            "steps": self.steps,
        }
        return (
            facts
            | self.generator.frame._asdict()
            | (self.likeness._asdict() if self.likeness else {})
        )

    def save(self, path: PathLike) -> None:
        self.generator.save(path)

    def sheet(self) -> Image.Image:
        """A line for each class."""
        names, side = self.generator.classes, self.generator.frame.side
        side *= math.ceil(56 / side)
        if names:
            lines = [
                np.flatnonzero(self.classes == at)
                for at in range(min(len(names), len(self.classes)))
            ]
        else:
            lines = np.split(
                np.arange(len(self.classes)), range(_ACROSS, len(self.classes), _ACROSS)
            )
        lines, left, step = lines[:_MOST_LINES], _LABEL_WIDTH * bool(names), side + 4
        sheet = Image.new(
            "RGB", (left + step * min(_ACROSS, len(lines[0])), step * len(lines)), "white"
        )
        for row, line in enumerate(lines):
            if names:
                ImageDraw.Draw(sheet).text(
                    (4, row * step + side // 2 - 6), printable(names[row])[:17], "black"
                )
            for column, at in enumerate(line[:_ACROSS]):
                picture = as_image(self.pixels[at]).resize((side, side), Image.Resampling.NEAREST)
                sheet.paste(picture, (left + column * step + 2, row * step + 2))
        return sheet


def generate(
    images: Any,
    *,
    out: PathLike | None = None,
    count: int = 100,
    save: PathLike | None = None,
    report: PathLike | None = None,
    image_size: int | None = None,
    steps: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
) -> Generated:
    """`images` is a folder or an .npz file to learn from, or a saved generator.

    `out` is a new folder, which gets a PNG file for each picture and a contact sheet.
    """
    check_rules(
        (1 <= count <= MOST_MADE, f"--count must be from 1 to {MOST_MADE:,}"),
        (image_size is None or 8 <= image_size <= 128, "--image-size must be from 8 to 128"),
        (steps is None or steps >= 1, "--steps must be 1 or more"),
        (seed >= 0, "--seed must be 0 or more"),
    )
    check_jobs(jobs)
    check_outputs([save, report], images)
    _check_folder(out)
    clock, judged, pairs = Clock(budget, on_progress), None, list[tuple[Pixels, Pixels]]()
    if isinstance(images, ImageGenerator) or (Path(images).is_file() and not are_pictures(images)):
        generator, steps = images if isinstance(images, ImageGenerator) else _load(images), None
    else:
        pictures, _ = find_pictures(images)
        frame = pictures.usual_frame(_LONGEST_SIDE)
        frame = frame._replace(side=image_size or frame.side)
        examples = labelled(pictures, frame, jobs, on_progress)
        places = folds(examples, 10 if len(examples.classes) > 200 else 4, seed)
        fitted, held = np.flatnonzero(places > 0), np.flatnonzero(places == 0)[:_JUDGED]
        if len(fitted) + len(held) < _FEWEST_PICTURES or len(held) < 2:
            raise HedgerowError(f"generate needs at least {_FEWEST_PICTURES} different pictures.")
        wanted = steps or int(np.clip(2 * len(fitted), _FEWEST_STEPS, _MOST_STEPS))
        with session(seed, jobs), clock.catching_ctrl_c():
            clock.start_part("training", 0.85)
            net, steps = fit_generator(
                examples.loaded.pixels, examples.classes.clip(0), fitted, wanted, clock
            )
            generator = ImageGenerator(
                net, frame, examples.names if len(examples.names) > 1 else None
            )
            if save is not None:  # before anything else can fail
                generator.save(save)
            clock.start_part("judging the pictures", 0.6)
            judged, pairs = _judge(generator, examples, fitted, held, steps, clock)
    is_cut_short = steps is not None and steps < wanted
    found = Generated(generator, *generator.sample(count, seed), steps, is_cut_short, judged)
    if save is not None and steps is None:
        generator.save(save)
    if out is not None:
        _write(found, Path(out))
    if report is not None:
        from hedgerow.report.finding_page import Tile, finding_page  # imports matplotlib

        closest = [
            Tile([as_address(enlarged(own)) for own in pair], "made, and real", "")
            for pair in pairs
        ]
        galleries = {"New pictures": [Tile([as_address(found.sheet())], "", "", is_wide=True)]}
        galleries["The nearest to any training picture"] = closest
        write_page(report, finding_page("Generated pictures", found, {}, galleries=galleries))
    return found


def _load(path: PathLike) -> ImageGenerator:
    with open_archive(path) as document:
        found = unpack_images(document["images"]) if "images" in document else None
    if not isinstance(found, ImageGenerator):
        raise HedgerowError(
            f"{path} is a model, and no generator. Give pictures, or a file from --save."
        )
    return found


def _judge(
    generator: ImageGenerator,
    examples: Labelled,
    fitted: Longs,
    held: Longs,
    n_steps: int,
    clock: Clock,
) -> tuple[Likeness, list[tuple[Pixels, Pixels]]]:
    """Also the made pictures that are nearest to a training picture, with those."""
    pixels, classes, rng = examples.loaded.pixels, examples.classes, np.random.default_rng(0)
    meant = np.resize(classes[held].clip(0), max(len(held), min(_JUDGED, 10 * len(held))))
    made, real = generator.net.draw(meant), pixels[np.sort(rng.permutation(fitted)[: len(meant)])]
    noise = rng.permuted(real.reshape(len(real), -1), axis=1).reshape(real.shape)
    agreements: tuple[float | None, float | None, int | None] = None, None, None
    describe = likeness.flat
    if generator.classes and not clock.is_interrupted:
        n_epochs = int(np.clip(min(_JUDGE_PICTURES, 30 * n_steps) // len(fitted), 1, 40))
        judge, _ = fit_small_net(pixels, classes, fitted, held, n_epochs, clock)
        named, on_real = (judge.probabilities(own).argmax(axis=1) for own in (made, pixels[held]))
        agreements = (
            float((named == meant).mean()),
            float((on_real == classes[held]).mean()),
            len(set(named)),
        )
        describe = judge.summaries
    distance, of_real, of_noise = likeness.frechet(
        *map(describe, (pixels[held], made, real, noise))
    )
    of_made, places = likeness.nearest(made, pixels, fitted)
    nearness, copies = likeness.copying(of_made, likeness.nearest(pixels[held], pixels, fitted)[0])
    pairs = [(made[at], pixels[places[at]]) for at in np.argsort(of_made)[:_ACROSS]]
    return Likeness(distance, of_real, of_noise, nearness, copies, *agreements), pairs


def _check_folder(out: PathLike | None) -> None:
    if out is None:
        return
    if not (path := Path(out)).resolve().parent.is_dir():
        raise HedgerowError(
            f"Cannot write {out}: there is no folder {path.parent}. Create it first."
        )
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise HedgerowError(f"{out} is already there. Give --out a new or an empty folder.")


def _write(found: Generated, out: Path) -> None:
    """Whole or not at all."""
    names = [
        re.sub(r"^[. ]|[^\w .()+-]", "_", own)[:60] or "_" for own in found.generator.classes or ()
    ]
    out = out.resolve()
    with tempfile.TemporaryDirectory(prefix=".hedgerow-", dir=out.parent) as folder:
        (draft := Path(folder, "pictures")).mkdir()
        for number, (pixels, at) in enumerate(zip(found.pixels, found.classes, strict=True), 1):
            (own := draft / names[at] if names else draft).mkdir(exist_ok=True)
            as_image(pixels).save(own / f"{number:05}.png")
        found.sheet().save(draft / SHEET)
        for entry in list(draft.iterdir()) if out.exists() else ():
            entry.rename(out / entry.name)
        if not out.exists():
            draft.rename(out)
