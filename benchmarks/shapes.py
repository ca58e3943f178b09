"""Odd shapes of table, through arrays and frames, beside the fastest peer on each."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
import sklearn.ensemble
from sklearn.base import clone

import hedgerow
from measuring import print_header, print_row, seconds

_ENOUGH_SECONDS = 0.6  # a quicker call is repeated, and its least time is kept


class Shape(NamedTuple):
    n_rows: int
    n_columns: int
    n_classes: int = 2
    n_trees: int = 50  # or rounds
    depth: int | None = None
    n_leaves: int = 31  # of boosted trees
    kind: str = "numbers"


SHAPES = {
    "150 rows": Shape(150, 5, 3, 100),
    "5 million rows": Shape(5_000_000, 5, n_trees=4),
    "10,000 columns": Shape(1000, 10_000, n_trees=20),
    "200 classes": Shape(20_000, 20, 200, 6),
    "99% zeros, sparse": Shape(20_000, 2000, n_trees=20, kind="sparse"),
    "97% zeros, dense": Shape(30_000, 300, n_trees=20, kind="zeros"),
    "half missing": Shape(60_000, 20, n_trees=30, kind="gaps"),
    "100,000 levels": Shape(300_000, 6, n_trees=10, kind="levels"),
    "stumps": Shape(200_000, 20, n_trees=100, depth=1, n_leaves=2),
    "very deep": Shape(60_000, 10, n_trees=10, n_leaves=4000, kind="noise"),
}


def generated(shape):
    """The table through each door that can hold it, and the classes."""
    rng, size = np.random.default_rng(shape.n_rows), shape[:2]
    if shape.kind == "sparse":
        X = scipy.sparse.random_array(size, density=0.01, format="csr", rng=rng)
    else:
        X = rng.normal(size=size) * (rng.random(size) < 0.03 if shape.kind == "zeros" else 1)
    signal = X @ (rng.normal(size=size[1]) / np.arange(1, size[1] + 1) ** 0.5)
    if shape.kind == "levels":
        X[:, 0] = rng.integers(100_000, size=size[0])
        signal += rng.normal(size=100_000)[X[:, 0].astype(int)]
    signal += signal.std() * (5 if shape.kind == "noise" else 0.3) * rng.normal(size=size[0])
    y = signal.argsort().argsort() * shape.n_classes // size[0]
    if shape.kind == "sparse":
        return {"sparse": scipy.sparse.csr_matrix(X)}, y
    if shape.kind == "gaps":
        X[rng.random(size) < 0.5] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    if shape.kind == "levels":
        frame["x0"] = frame["x0"].astype(int).astype(str).astype("category")
        return {"pandas": frame, "polars": pl.from_pandas(frame)}, y
    return {"array": X, "pandas": frame, "polars": pl.from_pandas(frame)}, y


def forests(shape, n_threads):
    import sklearnex.ensemble

    homes = {"hedgerow": hedgerow, "scikit-learn": sklearn.ensemble}
    if shape.kind not in ("sparse", "gaps"):  # intelex hands those to scikit-learn
        homes["intelex"] = sklearnex.ensemble
    settings = {"max_depth": shape.depth, "n_jobs": n_threads, "random_state": 0}
    return {
        name: home.RandomForestClassifier(shape.n_trees, **settings) for name, home in homes.items()
    }


def boosters(shape, n_threads):
    import catboost
    import lightgbm
    import xgboost

    common: dict[str, Any] = {"n_estimators": shape.n_trees, "learning_rate": 0.1}
    leaves, rows = shape.n_leaves, 1 if shape.kind == "noise" else 20
    models = {
        "hedgerow": hedgerow.GradientBoostingClassifier(
            **common,
            **{"max_leaf_nodes": leaves, "min_samples_leaf": rows, "max_features": 1.0},
            **{"subsample": 1.0, "l2_regularization": 0.0, "n_jobs": n_threads},
        ),
        "lightgbm": lightgbm.LGBMClassifier(
            **common, num_leaves=leaves, min_child_samples=rows, n_jobs=n_threads, verbose=-1
        ),
        "xgboost": xgboost.XGBClassifier(
            **common,
            **{"grow_policy": "lossguide", "max_leaves": leaves, "max_depth": 0},
            **{"enable_categorical": True, "n_jobs": n_threads},
        ),
    }
    models["lightgbm-quantized"] = clone(models["lightgbm"]).set_params(use_quantized_grad=True)
    if shape.kind not in ("sparse", "levels"):  # which it refuses
        models["scikit-learn"] = sklearn.ensemble.HistGradientBoostingClassifier(
            max_iter=shape.n_trees,
            max_leaf_nodes=leaves,
            min_samples_leaf=rows,
            early_stopping=False,
        )
    if shape.kind != "noise":  # its symmetric trees are nothing like these
        models["catboost"] = catboost.CatBoostClassifier(
            **common,
            depth=math.ceil(math.log2(leaves)),
            cat_features=["x0"] if shape.kind == "levels" else None,
            **{"thread_count": n_threads, "verbose": False, "allow_writing_files": False},
        )
    return models


def least_seconds(call, *arguments):
    times = [seconds(call, *arguments)]
    while sum(times) < _ENOUGH_SECONDS and len(times) < 4:
        times.append(seconds(call, *arguments))
    return min(times)


def fit_and_predict(model, X, y):
    return least_seconds(model.fit, X, y), least_seconds(model.predict_proba, X)


def race(build, shape, doors, y, n_threads):
    """Every peer takes the first door. The quickest at each job also takes the others."""

    @functools.cache
    def timed(library, door):
        X = doors[door]
        if library != "hedgerow" and door == "polars" and shape.kind == "levels":
            return timed(library, "pandas")
        if library in ("scikit-learn", "intelex") and shape.kind == "levels":
            X = X.assign(x0=X["x0"].cat.codes)
        return fit_and_predict(build(shape, n_threads)[library], X, y)

    peers = [name for name in build(shape, n_threads) if name != "hedgerow"]
    for job, name in enumerate(("fit", "predict")):
        peer = min(peers, key=lambda own: timed(own, next(iter(doors)))[job])
        ratios = {door: timed(peer, door)[job] / timed("hedgerow", door)[job] for door in doors}
        worst = min(ratios, key=ratios.get)
        times = timed("hedgerow", worst)[job], timed(peer, worst)[job]
        yield ratios[worst], name, worst, peer, *times, max(ratios.values())


def compare(names, n_threads):
    for kind in ("numbers", "sparse"):  # compiling is measured apart
        small = Shape(2000, 200, n_trees=2, kind=kind)
        doors, y = generated(small)
        for build in (forests, boosters):
            fit_and_predict(build(small, n_threads)["hedgerow"], next(iter(doors.values())), y)
    rows = []
    for name in names or SHAPES:
        doors, y = generated(SHAPES[name])
        for family, build in (("forest", forests), ("boosting", boosters)):
            rows += [
                (*own, f"{family}, {name}")
                for own in race(build, SHAPES[name], doors, y, n_threads)
            ]
    print_header(
        "Odd shapes",
        "Table",
        "Job",
        "Worst door",
        "Ours (ms)",
        "Fastest peer",
        "Ratio",
        "Best door's",
    )
    for ratio, job, door, peer, ours, theirs, best, table in sorted(rows):
        times = f"{1e3 * ours:,.1f}", f"{peer} {1e3 * theirs:,.1f}"
        print_row(table, job, door, *times, f"{ratio:.2f}", f"{best:.2f}")
