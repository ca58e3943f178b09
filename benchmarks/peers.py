"""Each library's forests behind one interface, with the same trees and threads."""

import importlib.util
import logging
import math

import numpy as np
import sklearn.ensemble
import sklearn.tree

import hedgerow

N_TREES = 100


def build(library, family, split, seed, n_threads):
    """An unfitted model, or None where the library lacks this family or is not installed."""
    name = family + ("Regressor" if split.is_regression else "Classifier")
    if family == "DecisionTree":
        home = {"hedgerow": hedgerow, "scikit-learn": sklearn.tree}.get(library)
        return home and getattr(home, name)(random_state=seed)
    n_columns = split.X_train.shape[1]
    max_features = max(1, n_columns // 3 if split.is_regression else math.isqrt(n_columns))
    if library == "ydf":
        is_possible = family == "RandomForest" and importlib.util.find_spec("ydf")
        return Ydf(split.is_regression, max_features, seed, n_threads) if is_possible else None
    home = (
        _intelex()
        if library == "intelex"
        else hedgerow
        if library == "hedgerow"
        else sklearn.ensemble
    )
    return home and getattr(home, name)(
        N_TREES, max_features=max_features, random_state=seed, n_jobs=n_threads
    )


def _intelex():
    if not importlib.util.find_spec("sklearnex"):
        return None
    import sklearnex.ensemble

    logging.getLogger("sklearnex").setLevel(logging.WARNING)
    return sklearnex.ensemble


def check_accelerated(library, model):
    """scikit-learn-intelex silently hands what it cannot do to scikit-learn."""
    if library == "intelex" and not hasattr(model, "_onedal_estimator"):
        raise RuntimeError("scikit-learn-intelex fell back to scikit-learn")


class Ydf:
    def __init__(self, is_regression, max_features, seed, n_threads):
        import ydf

        ydf.verbose(0)
        self.is_regression, self.n_threads = is_regression, n_threads
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION,
            num_trees=N_TREES,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=max_features,
            compute_oob_performances=False,
            random_seed=seed,
            num_threads=n_threads,
        )

    def fit(self, X, y):
        self.model = self.learner.train({"x": X, "y": y})
        return self

    def predict(self, X):
        try:
            answers = self.model.predict({"x": X}, num_threads=self.n_threads)
        except ValueError:  # its fast engines refuse the largest trees
            answers = self.model.predict({"x": X}, use_slow_engine=True)
        if self.is_regression:
            return answers
        classes = np.array(self.model.label_classes(), dtype=int)
        return classes[answers.argmax(axis=1) if answers.ndim == 2 else (answers > 0.5) * 1]
