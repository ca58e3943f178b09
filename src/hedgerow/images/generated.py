"""What `generate` returns, and its folder and page."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from hedgerow.engine.arrays import Longs, Pixels
from hedgerow.errors import counted, printable
from hedgerow.files import PathLike, draft_folder
from hedgerow.images.likeness import Likeness
from hedgerow.images.model import ImageGenerator
from hedgerow.images.pages import as_address, as_image, enlarged
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.finding_page import Tile, finding_page
from hedgerow.report.words import percent

SHEET = "contact_sheet.png"

_ACROSS, _MOST_LINES, _LABEL_WIDTH = 12, 30, 110


@dataclass(frozen=True, eq=False, repr=False)
class Generated(Finding):
    generator: ImageGenerator
    pixels: Pixels  # by picture, channel, row and column
    classes: Longs
    steps: int | None  # None for a saved generator
    is_cut_short: bool
    likeness: Likeness | None
    closest: list[tuple[Pixels, Pixels]]  # the made pictures nearest to a training one, with those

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


def write_folder(found: Generated, out: Path) -> None:
    """Whole or not at all."""
    names = [
        re.sub(r"^[. ]|[^\w .()+-]", "_", own)[:60] or "_" for own in found.generator.classes or ()
    ]
    out = out.resolve()
    with draft_folder(out) as draft:
        for number, (pixels, at) in enumerate(zip(found.pixels, found.classes, strict=True), 1):
            (own := draft / names[at] if names else draft).mkdir(exist_ok=True)
            as_image(pixels).save(own / f"{number:05}.png")
        found.sheet().save(draft / SHEET)
        if out.exists():  # it may be the working folder, so it is filled and not replaced
            for entry in list(draft.iterdir()):
                entry.rename(out / entry.name)
        else:
            draft.rename(out)


def generated_page(found: Generated) -> str:
    pairs = ([as_address(enlarged(own)) for own in pair] for pair in found.closest)
    galleries = {
        "New pictures": [Tile([as_address(found.sheet())], "", "", is_wide=True)],
        "The nearest to any training picture": [Tile(own, "made, and real", "") for own in pairs],
    }
    return finding_page("Generated pictures", found, {}, galleries=galleries)
