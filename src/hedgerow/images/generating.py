"""The `generate` verb: new pictures like the given ones."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.clock import Clock
from hedgerow.errors import HedgerowError, check_jobs, check_rules, check_seed, needs_extra
from hedgerow.files import PathLike, check_outputs, write_page
from hedgerow.images.finding import are_pictures

if TYPE_CHECKING:
    from hedgerow.images.generated import Generated

MOST_MADE = 100_000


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
) -> "Generated":
    """Make `count` new pictures like the given ones, with a convolutional GAN.

    `images` is a folder or an .npz file to learn from, by class if it has classes, or else a
    generator that `save` wrote, which is sampled without training. Training takes `steps` steps
    or `budget` seconds, on pictures `image_size` pixels square.

    `out` is a new or empty folder, which gets a PNG file for each picture and a contact sheet.
    `report` takes an HTML page. The result has the `pixels`, their `classes` and, after training,
    their `likeness` to held-out real pictures, which also tells of near copies.
    """
    check_rules(
        (1 <= count <= MOST_MADE, f"--count must be from 1 to {MOST_MADE:,}"),
        (image_size is None or 8 <= image_size <= 128, "--image-size must be from 8 to 128"),
        (steps is None or steps >= 1, "--steps must be 1 or more"),
    )
    check_seed(seed)
    check_jobs(jobs)
    check_outputs([save, report], images)
    _check_folder(out)
    clock = Clock(budget, on_progress)
    with needs_extra("neural"):
        from hedgerow.images.generated import generated_page, write_folder
        from hedgerow.images.imitating import imitate, sample_again
    if isinstance(images, str | os.PathLike) and (
        are_pictures(images) or not Path(images).is_file()
    ):
        found = imitate(images, count, image_size, steps, seed, jobs, clock)
    else:
        found = sample_again(images, count, seed)
    if save is not None:
        found.save(save)
    if out is not None:
        write_folder(found, Path(out))
    if report is not None:
        write_page(report, generated_page(found))
    return found


def _check_folder(out: PathLike | None) -> None:
    if out is None:
        return
    if not (path := Path(out)).resolve().parent.is_dir():
        raise HedgerowError(
            f"Cannot write {out}: there is no folder {path.parent}. Create it first."
        )
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise HedgerowError(f"{out} is already there. Give --out a new or an empty folder.")
