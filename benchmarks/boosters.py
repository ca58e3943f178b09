"""Each library's boosting behind one interface, with the same trees and threads."""

import numpy as np
import sklearn.ensemble
from sklearn.metrics import log_loss, root_mean_squared_error

import hedgerow

LIBRARIES = ("hedgerow", "lightgbm", "lightgbm-quantized", "xgboost", "catboost", "scikit-learn")
N_ROUNDS, N_LEAVES, RATE, LEAF_ROWS = 200, 31, 0.1, 20


def libraries_for(split, as_frames):
    """scikit-learn refuses a category of more than 255 levels."""
    X = tables("hedgerow", split, as_frames)[0]
    has_many = any(len(X[name].cat.categories) > 255 for name in _categories(X))
    return [own for own in LIBRARIES if not (has_many and own == "scikit-learn")]


def build(library, split, n_threads, X=None):
    """An unfitted model for the table `X`. Whatever is not set here is the library's default."""
    task = "Regressor" if split.is_regression else "Classifier"
    common = {"n_estimators": N_ROUNDS, "learning_rate": RATE, "random_state": 0}
    like_lightgbm = {"max_leaf_nodes": N_LEAVES, "min_samples_leaf": LEAF_ROWS, "max_features": 1.0}
    if library == "hedgerow":
        return getattr(hedgerow, f"GradientBoosting{task}")(
            **common, **like_lightgbm, l2_regularization=0.0, subsample=1.0, n_jobs=n_threads
        )
    if library == "scikit-learn":  # it takes its threads from OpenMP
        return getattr(sklearn.ensemble, f"HistGradientBoosting{task}")(
            max_iter=N_ROUNDS, learning_rate=RATE, early_stopping=False, **like_lightgbm
        )
    if library == "xgboost":
        import xgboost

        return getattr(xgboost, f"XGB{task}")(
            **common,
            grow_policy="lossguide",
            max_leaves=N_LEAVES,
            max_depth=0,
            enable_categorical=True,
            n_jobs=n_threads,
        )
    if library == "catboost":
        import catboost

        # Symmetric trees of 32 leaves, and one-hot levels, are its quickest.
        return getattr(catboost, f"CatBoost{task}")(
            **common, depth=5, one_hot_max_size=255, **catboost_basics(X, n_threads)
        )
    import lightgbm

    return getattr(lightgbm, f"LGBM{task}")(
        **common,
        num_leaves=N_LEAVES,
        use_quantized_grad=library.endswith("quantized"),
        n_jobs=n_threads,
        verbose=-1,
    )


def catboost_basics(X, n_threads):
    return {
        "cat_features": _categories(X),
        "thread_count": n_threads,
        "verbose": False,
        "allow_writing_files": False,
    }


def tables(library, split, as_frames):
    """The training and test tables: pandas frames with category columns, or else clean arrays."""
    if not as_frames:
        return split.X_train, split.X_test
    frames = split.pandas_frames
    if library != "catboost":
        return frames
    return [  # it refuses a gap in a category
        frame.assign(
            **{name: frame[name].cat.add_categories("").fillna("") for name in _categories(frame)}
        )
        for frame in frames
    ]


def answers(model, split, X):
    return model.predict(X) if split.is_regression else model.predict_proba(X)


def test_loss(model, split, X):
    """Root mean squared error, or log loss."""
    found = np.asarray(answers(model, split, X), float)
    if split.is_regression:
        return root_mean_squared_error(split.y_test, found)
    return log_loss(split.y_test, found / found.sum(axis=1, keepdims=True), labels=model.classes_)


def _categories(X):
    return list(X.select_dtypes("category")) if hasattr(X, "select_dtypes") else []
