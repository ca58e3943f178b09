"""The whole commands for pictures, on Fashion-MNIST."""

import functools
import subprocess
import tempfile
from pathlib import Path

import hedgerow
from commands import COMMAND
from measuring import print_header, print_row, seconds


def compare(data):
    """The net from `train` judges the made pictures. It is not the one inside `generate`."""
    run = functools.partial(subprocess.run, check=True, capture_output=True)
    images = data / "fashion_mnist_12k.npz"
    print_header("Pictures", "Verb", "Seconds", "Accuracy or agreement", "Classes found")
    with tempfile.TemporaryDirectory() as folder:
        model, made = Path(folder, "model"), Path(folder, "made")
        for words, judged in (
            (("train", images, "--out", model), images),
            (("generate", images, "--out", made, "--count", "1000"), made),
        ):
            taken, score = seconds(run, [COMMAND, *words]), hedgerow.evaluate(model, judged).score
            n_found = hedgerow.predict(model, judged)["prediction"].n_unique()
            print_row(words[0], f"{taken:.0f}", f"{score:.3f}", n_found)
