"""Pictures with their classes as numbers, and dealt into folds."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Longs
from hedgerow.errors import counted, listed, notify
from hedgerow.images.model import in_order_of_labels
from hedgerow.images.pictures import Frame, Loaded, Pictures


class Labelled(NamedTuple):
    loaded: Loaded
    names: list[str]
    classes: Longs  # -1 for a picture that has none


def labelled(
    pictures: Pictures, frame: Frame, jobs: int | None, on_progress: Callable[[str], None]
) -> Labelled:
    loaded = pictures.load(frame, jobs, on_progress)
    names = in_order_of_labels({own for own in loaded.labels if own is not None})
    rows, codes = known_classes(loaded, names) if names else (np.arange(len(loaded.names)), 0)
    classes = np.full(len(loaded.names), -1)
    classes[rows] = codes
    return Labelled(loaded, names, classes)


def known_classes(loaded: Loaded, names: list[str]) -> tuple[Longs, Longs]:
    """The pictures of these classes, and their numbers."""
    numbers = {own.casefold(): at for at, own in enumerate(names)} | {
        own: at for at, own in enumerate(names)
    }
    codes = np.array(
        [numbers.get(own or "", numbers.get((own or "").casefold(), -1)) for own in loaded.labels]
    )
    if len(others := np.flatnonzero(codes < 0)):
        named = listed(loaded.names[at] for at in others)
        notify(f"Left out {counted(len(others), 'picture')} with no class that is known: {named}.")
    return np.flatnonzero(codes >= 0), codes[codes >= 0]


def folds(examples: Labelled, n_folds: int, seed: int) -> Longs:
    """Each class is dealt out evenly, and copies of a picture stay together. -1 for no class."""
    digests = [hashlib.sha1(own, usedforsecurity=False).digest() for own in examples.loaded.pixels]
    _, firsts, copies = np.unique(digests, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    order = order[np.argsort(examples.classes[firsts[order]], kind="stable")]
    return np.where(examples.classes < 0, -1, (order.argsort() % n_folds)[copies])
