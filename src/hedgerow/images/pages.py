"""Pictures on pages and on a contact sheet."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from hedgerow.engine.arrays import Floats, Longs, Pixels
from hedgerow.images.model import ImageModel
from hedgerow.images.pictures import Loaded
from hedgerow.report.assessment import Chart, Confusion
from hedgerow.report.finding import Finding
from hedgerow.report.finding_page import Tile, finding_page
from hedgerow.report.words import percent

_SHOWN, _MOST_EXPLAINED, _MOST_IN_A_MATRIX, _SIDE = 18, 200, 20, 112
_GLOW = np.array([255, 140, 0])


def as_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def as_address(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def enlarged(pixels: Pixels) -> Image.Image:
    return as_image(pixels).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)


def _tiles(loaded: Loaded, rows: Longs, maps: Floats, captions: Sequence[str]) -> list[Tile]:
    """Each picture, and beside it the same with a glow where the evidence is."""
    tiles = []
    for row, caption, evidence in zip(rows.tolist(), captions, maps, strict=True):
        plain, lowest = enlarged(loaded.pixels[row]), np.median(evidence)
        shares = ((evidence - lowest) / (evidence.max() - lowest + 1e-12)).astype(np.float32)
        glow = np.asarray(Image.fromarray(shares).resize(plain.size, Image.Resampling.BICUBIC))
        glow = 0.7 * glow.clip(0, 1)[..., None]
        lit = (1 - glow) * np.asarray(plain.convert("L"))[..., None] + glow * _GLOW
        pair = (plain, Image.fromarray(lit.astype(np.uint8)))
        tiles.append(Tile(list(map(as_address, pair)), caption, loaded.names[row]))
    return tiles


def classifier_page(
    finding: Finding,
    model: ImageModel,
    loaded: Loaded,
    rows: Longs,
    truth: Longs,
    answers: Floats,
    curves: Sequence[Chart] = (),
) -> str:
    chosen, names = answers.argmax(axis=1), model.classes
    worst = np.argsort(answers[np.arange(len(rows)), truth], kind="stable")
    wrong, right = worst[(chosen != truth)[worst]], worst[(chosen == truth)[worst]][::-1]
    right = right[np.unique(truth[right], return_index=True)[1]]
    galleries = {}
    for title, places in (
        ("The worst mistakes, with the evidence in orange", wrong),
        ("Where it looked, when it was right", right),
    ):
        captions = [
            f"{names[truth[at]]}, taken for " * bool(chosen[at] != truth[at])
            + f"{names[chosen[at]]} ({percent(answers[at].max())})"
            for at in places[:_SHOWN]
        ]
        tiled = rows[places[:_SHOWN]]
        maps = model.net.explained(loaded.pixels[tiled])[1] if len(tiled) else np.empty(0)
        galleries[title] = _tiles(loaded, tiled, maps, captions)
    errors = np.bincount(np.append(truth[wrong], chosen[wrong]), minlength=len(names))
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_IN_A_MATRIX])
    counts = [
        np.bincount(chosen[truth == own], minlength=len(names))[shown].tolist() for own in shown
    ]
    confusion = Confusion([names[at] for at in shown], counts)
    return finding_page(
        "Classifying pictures", finding, {"Training": curves}, None, confusion, galleries
    )


def explanation_page(
    finding: Finding, model: ImageModel, loaded: Loaded, answers: Floats, evidence: Floats
) -> str:
    shown = answers[:_MOST_EXPLAINED]
    captions = [f"{model.classes[own.argmax()]} ({percent(own.max())})" for own in shown]
    tiles = _tiles(loaded, np.arange(len(shown)), evidence[: len(shown)], captions)
    gallery = {"Orange marks the evidence": tiles}
    return finding_page("Where the net looked", finding, {}, galleries=gallery)
