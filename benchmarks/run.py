"""Run the benchmarks, and print their tables in Markdown."""

import argparse
import functools
from pathlib import Path

import numpy as np

import boosters
import boosting
import costs
import discovery
import doors
import forecasts
import growth
import pictures
import precision
import production
import readable
import scaling
import serving
import shapes
import speed
import tables
import workflow
from datasets import BOOSTING_SETS, DEFAULTS_SETS, FOREST_SETS, load
from hedgerow.threads import usable_cpus
from peers import build

FAMILIES = {"forest": "RandomForest", "extra-trees": "ExtraTrees", "tree": "DecisionTree"}
BOOSTING_PARTS = ("boosting", "boosting-arrays", "row-and-shap", "defaults", "precision")
PARTS = (
    *FAMILIES,
    "row-and-file",
    "frames",
    *BOOSTING_PARTS,
    "shapes",
    "doors",
    "growth",
    "scaling",
    "readable",
    "tables",
    "train",
    "train-checks",
    "train-thorough",
    "serve",
    "routes",
    "drift",
    "associate",
    "outliers",
    "cluster",
    "plan",
    "forecast",
    "pictures",
    "memory",
    "first-use",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of tables, with their datasets.json")
    parser.add_argument("--sets", nargs="+", help="in place of each part's own")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=usable_cpus())
    options = parser.parse_args()
    n_rounds, n_threads = options.rounds, options.threads
    load_once = functools.cache(functools.partial(load, options.data))

    def splits(usual, warm_up):
        """Compiling and importing are measured apart, by the first-use part."""
        loaded = [load_once(name) for name in options.sets or usual]
        warm_up(loaded[0], n_threads)
        return loaded

    for part in options.parts:
        if part in FAMILIES:
            speed.compare(FAMILIES[part], splits(FOREST_SETS, _warm_forests), n_rounds, n_threads)
        elif part == "row-and-file":
            costs.one_row_and_file(splits(FOREST_SETS, _warm_forests), n_threads)
        elif part == "frames":
            costs.frames(splits(FOREST_SETS, _warm_forests), max(5, n_rounds), n_threads)
        elif part in ("boosting", "boosting-arrays"):
            own = splits(BOOSTING_SETS, _warm_boosters)
            boosting.compare(own, n_rounds, n_threads, as_frames=part == "boosting")
        elif part == "row-and-shap":
            boosting.one_row_and_shap(splits(BOOSTING_SETS, _warm_boosters), n_threads)
        elif part == "defaults":
            boosting.defaults(splits(DEFAULTS_SETS, _warm_boosters), n_threads)
        elif part == "shapes":
            shapes.compare(options.sets, n_threads)
        elif part == "doors":
            doors.compare(options.sets, n_threads)
        elif part == "growth":
            growth.compare(options.sets)
        elif part == "scaling":
            scaling.compare()
        elif part == "precision":
            precision.compare(n_threads)
        elif part == "readable":
            readable.accuracy(options.data)
            readable.speed(options.data)
        elif part == "tables":
            tables.compare(options.data, n_rounds)
        elif part in ("train", "train-thorough"):
            effort = "normal" if part == "train" else "thorough"
            workflow.beside_peers(options.data, options.sets, effort)
        elif part == "train-checks":
            workflow.checks(options.data)
        elif part == "serve":
            serving.speed(options.data, options.sets, n_rounds)
            serving.long_run(options.data)
        elif part == "routes":
            production.agreement(options.data, options.sets)
        elif part == "drift":
            production.drift(options.data, options.sets)
        elif part in ("associate", "outliers", "cluster", "plan"):
            getattr(discovery, part)(options.data, n_rounds)
        elif part == "forecast":
            forecasts.compare(options.data, options.sets)
        elif part == "pictures":
            pictures.compare(options.data)
        elif part == "memory":
            costs.memory(options.data, n_threads)
        else:
            costs.first_use()


def _warm_forests(split, n_threads):
    X, y = split.X_train[:500], split.y_train[:500]
    for library in speed.LIBRARIES:
        if (model := build(library, "RandomForest", split, 0, n_threads)) is not None:
            model.fit(X, y).predict(X)
    build("hedgerow", "RandomForest", split, 0, n_threads).fit(X, y).predict(X[:1] * np.nan)


def _warm_boosters(split, n_threads):
    X, y = split.X_train[:2000].round(), np.arange(len(split.y_train[:2000])) % 2
    for library in reversed(boosters.LIBRARIES):
        model = boosters.build(library, split, n_threads).fit(X, y)
        model.predict(X), model.predict(X[:1])
    model.shap_values(X[:1] * np.nan)


if __name__ == "__main__":
    main()
