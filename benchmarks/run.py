"""Run the benchmarks, and print their tables in Markdown."""

import argparse
from pathlib import Path

import numpy as np

import costs
import speed
from datasets import FOREST_SETS, load
from hedgerow.engine.threads import usable_cpus
from peers import build

FAMILIES = {"forest": "RandomForest", "extra-trees": "ExtraTrees", "tree": "DecisionTree"}
PARTS = (*FAMILIES, "row-and-file", "frames", "memory", "first-use")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of tables, with their datasets.json")
    parser.add_argument("--sets", nargs="+", default=FOREST_SETS)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=usable_cpus())
    options = parser.parse_args()

    splits = [load(options.data, name) for name in options.sets]
    _warm_up(splits[0], options.threads)
    for part in options.parts:
        if part in FAMILIES:
            speed.compare(FAMILIES[part], splits, options.rounds, options.threads)
        elif part == "row-and-file":
            costs.one_row_and_file(splits, options.threads)
        elif part == "frames":
            costs.frames(splits, max(5, options.rounds), options.threads)
        elif part == "memory":
            name = "flights" if "flights" in options.sets else options.sets[0]
            costs.memory(options.data, name, options.threads)
        else:
            costs.first_use()


def _warm_up(split, n_threads):
    """Compiling and importing are measured apart, by the first-use part."""
    X, y = split.X_train[:500], split.y_train[:500]
    for library in speed.LIBRARIES:
        if (model := build(library, "RandomForest", split, 0, n_threads)) is not None:
            model.fit(X, y).predict(X)
    build("hedgerow", "RandomForest", split, 0, n_threads).fit(X, y).predict(X[:1] * np.nan)


if __name__ == "__main__":
    main()
