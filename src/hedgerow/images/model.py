"""A fitted classifier of pictures, and a fitted generator."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Pixels
from hedgerow.errors import counted, needs_extra
from hedgerow.files import PathLike
from hedgerow.images.pictures import Frame, Loaded, find_pictures
from hedgerow.models.archive import Document, require, whole, write_archive
from hedgerow.neural.adversarial import Generator
from hedgerow.neural.classifiers import Classifier, probabilities_of, small_net
from hedgerow.neural.looping import session
from hedgerow.neural.weights import onnx_model, pack_weights, with_weights
from hedgerow.report.finding import Finding, Grid

MOST_SIDE, MOST_CLASSES = 512, 10_000


def in_order_of_labels(labels: set[str]) -> list[str]:
    """2 comes before 10."""
    are_whole = all(own.isdecimal() and own.isascii() and len(own) < 18 for own in labels)
    return sorted(labels, key=(lambda own: (int(own), own)) if are_whole else None)


def accuracy_interval(accuracy: float, count: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    spread = 1.96 * math.sqrt(accuracy * (1 - accuracy) / count + 0.96 / count**2)
    low, high = ((accuracy + 1.92 / count + own) / (1 + 3.84 / count) for own in (-spread, spread))
    return max(0.0, low), min(1.0, high)


@dataclass(frozen=True, eq=False, repr=False)
class ImageModel(Finding):
    net: Classifier
    frame: Frame
    classes: list[str]
    body: dict[str, Any] | None  # the settings of a pretrained one
    name: str
    pictures: int
    score_estimate: float  # accuracy
    scored_on: int
    validation: str
    cautions: list[str]

    metric = "accuracy"

    @property
    def classes_(self) -> NDArray[Any]:
        """Whole numbers where every label is one."""
        are_whole = all(
            own.isdecimal() and len(own) < 18 and str(int(own)) == own for own in self.classes
        )
        return np.array(self.classes).astype(np.int64 if are_whole else object)

    def read(
        self,
        data: Any,
        jobs: int | None = None,
        on_progress: Callable[[str], None] = lambda step: None,
    ) -> Loaded:
        """Of a folder or file that sets some pictures apart for testing, those."""
        main, testing = find_pictures(data)
        return (testing or main).load(self.frame, jobs, on_progress)

    def answers(self, pixels: Pixels, jobs: int | None = None) -> Floats:
        with session(jobs=jobs):
            return probabilities_of(self.net, pixels, np.arange(len(pixels)))

    def explained(self, pixels: Pixels, jobs: int | None = None) -> tuple[Floats, Floats]:
        """The answers, and for each picture a coarse map of the evidence."""
        with session(jobs=jobs):
            return self.net.explained(pixels)

    def predict_proba(self, data: Any) -> Floats:
        """For the pictures of a folder, in order of their names, or of an .npz file."""
        return self.answers(self.read(data).pixels)

    def predict(self, data: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(data).argmax(axis=1)])

    @property
    def verdicts(self) -> list[str]:
        low, high = accuracy_interval(self.score_estimate, self.scored_on)
        colour = "grey" if self.frame.n_channels == 1 else "colour"
        return [
            f"Trained {self.name} on {counted(self.pictures, 'picture')} of {len(self.classes):,} "
            f"classes, in {colour} at {self.frame.side} pixels square.",
            f"Expected accuracy on new pictures: {self.score_estimate:.1%} (95% interval "
            f"{low:.1%} to {high:.1%}), from {self.validation}.",
            *self.cautions,
        ]

    def grids(self, most_lines: int) -> list[Grid]:
        return []

    def summary(self) -> dict[str, Any]:
        facts = (
            "classes",
            "pictures",
            "metric",
            "score_estimate",
            "scored_on",
            "validation",
            "cautions",
        )
        own = {name: getattr(self, name) for name in facts}
        return {"model": self.name, **self.frame._asdict(), **own}

    def save(self, path: PathLike) -> None:
        stored = self.summary() | {"body": self.body, "n_features": self.net.head.in_features}
        write_archive(path, {"images": stored | {"weights": pack_weights(self.net)}})

    def to_onnx(self) -> bytes:
        with needs_extra("onnx"):
            import onnx
            import onnxscript  # noqa: F401  (PyTorch's exporter needs it)
        model = onnx_model(self.net, self.frame.n_channels, self.frame.side)
        for node in model.graph.node:  # their notes have the paths of source files
            del node.metadata_props[:]
        onnx.helper.set_model_props(model, {"classes": json.dumps(self.classes_.tolist())})
        return bytes(model.SerializeToString())


@dataclass(frozen=True, eq=False)
class ImageGenerator:
    net: Generator
    frame: Frame
    classes: list[str] | None

    def sample(self, count: int, seed: int = 0) -> tuple[Pixels, NDArray[np.int64]]:
        """Pictures, by channel, row and column, and their class numbers, taken in turn."""
        classes = np.arange(count) % len(self.classes or [None])
        with session(seed):
            return self.net.draw(classes), classes

    def save(self, path: PathLike) -> None:
        stored = {"model": "gan", **self.frame._asdict(), "classes": self.classes}
        write_archive(path, {"images": stored | {"weights": pack_weights(self.net)}})


def unpack_images(stored: Document) -> ImageModel | ImageGenerator:
    frame = Frame(whole(stored["side"], 8, MOST_SIDE), whole(stored["n_channels"], 1, 3))
    classes = list(map(str, stored["classes"] or ()))
    require(frame.n_channels != 2 and len(classes) <= MOST_CLASSES, "the pictures are wrong")
    if "score_estimate" not in stored:
        shape = frame.n_channels, frame.side, len(classes) or 1
        return ImageGenerator(
            with_weights(lambda: Generator(*shape), stored["weights"]), frame, classes or None
        )

    def build() -> Classifier:
        if stored["body"] is None:
            return small_net(frame.n_channels, frame.side, len(classes))
        with needs_extra("neural"):
            from hedgerow.neural.pretrained import rebuilt
        return rebuilt(stored["body"], whole(stored["n_features"], 1, 2**20), len(classes))

    require(classes and 0 <= stored["score_estimate"] <= 1, "the classes are wrong")
    return ImageModel(
        with_weights(build, stored["weights"]),
        frame,
        classes,
        stored["body"],
        str(stored["model"]),
        whole(stored["pictures"], 1, 2**62),
        float(stored["score_estimate"]),
        whole(stored["scored_on"], 1, 2**62),
        str(stored["validation"]),
        list(map(str, stored["cautions"])),
    )
