"""Training a generator on some pictures, and judging it on the others."""

from typing import Any

import numpy as np

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Longs, Pixels
from hedgerow.errors import HedgerowError
from hedgerow.images import likeness
from hedgerow.images.generated import Generated
from hedgerow.images.labelling import Labelled, folds, labelled
from hedgerow.images.likeness import Likeness
from hedgerow.images.model import ImageGenerator, unpack_images
from hedgerow.images.pictures import find_pictures
from hedgerow.models.archive import open_archive
from hedgerow.neural.adversarial import fit_generator
from hedgerow.neural.classifiers import fit_small_net
from hedgerow.neural.looping import session

_LONGEST_SIDE, _FEWEST_PICTURES, _JUDGED, _CLOSEST = 32, 20, 1000, 12
_MOST_STEPS, _FEWEST_STEPS, _JUDGE_PICTURES = 6000, 1500, 50_000


def imitate(
    images: Any,
    count: int,
    side: int | None,
    steps: int | None,
    seed: int,
    jobs: int | None,
    clock: Clock,
) -> Generated:
    pictures, _ = find_pictures(images)
    frame = pictures.usual_frame(_LONGEST_SIDE)
    frame = frame._replace(side=side or frame.side)
    clock.start_part("pictures", 1.0)
    examples = labelled(pictures, frame, jobs, clock.say)
    places = folds(examples, 10 if len(examples.classes) > 200 else 4, seed)
    fitted, held = np.flatnonzero(places > 0), np.flatnonzero(places == 0)[:_JUDGED]
    if len(fitted) + len(held) < _FEWEST_PICTURES or len(held) < 2:
        raise HedgerowError(f"generate needs at least {_FEWEST_PICTURES} different pictures.")
    wanted = steps or int(np.clip(2 * len(fitted), _FEWEST_STEPS, _MOST_STEPS))
    with session(seed, jobs), clock.catching_ctrl_c():
        clock.start_part("training", 0.85)
        net, taken = fit_generator(
            examples.loaded.pixels, examples.classes.clip(0), fitted, wanted, clock
        )
        generator = ImageGenerator(net, frame, examples.names if len(examples.names) > 1 else None)
        clock.start_part("judging the pictures", 0.6)
        judged = _judge(generator, examples, fitted, held, taken, clock)
    return Generated(generator, *generator.sample(count, seed), taken, taken < wanted, *judged)


def sample_again(saved: Any, count: int, seed: int) -> Generated:
    generator = saved
    if not isinstance(saved, ImageGenerator):
        with open_archive(saved) as document:
            generator = unpack_images(document["images"]) if "images" in document else None
    if not isinstance(generator, ImageGenerator):
        raise HedgerowError(f"{saved} is no generator. Give pictures, or a file from --save.")
    return Generated(generator, *generator.sample(count, seed), None, False, None, [])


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
    pairs = [(made[at], pixels[places[at]]) for at in np.argsort(of_made)[:_CLOSEST]]
    return Likeness(distance, of_real, of_noise, nearness, copies, *agreements), pairs
