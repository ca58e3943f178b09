"""scikit-learn's rules for X, y and weights, skipping its slower checks where they cannot fail."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_array

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.tables.frames import is_frame, is_gap
from hedgerow.tables.schema import as_table
from hedgerow.trees.targets import Labels, class_labels, number_labels


def checked_table(X: Any) -> Any:
    """Unlike scikit-learn, this keeps frames and float64, and lets infinity through."""
    if is_frame(X) or (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    elif isinstance(X, list | tuple) and np.ndim(X) == 2:
        X = as_table(X)
    return check_array(
        X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False, input_name="X"
    )


def checked_labels(y: Any, n_rows: int, is_classifier: bool, owner: str) -> Labels:
    if y is None:
        raise HedgerowError(f"{owner} requires y to be passed, but the target y is None.")
    if scipy.sparse.issparse(y):
        raise HedgerowError("A sparse y is not supported. Pass y.toarray().")
    name = getattr(y, "name", None)
    name = name if name and isinstance(name, str) else None
    y = np.asarray(y)
    if y.dtype == object and any(map(is_gap, set(y.ravel().tolist()))):
        raise HedgerowError("Input y contains NaN or None. Remove the rows that have no target.")
    if y.ndim not in (1, 2) or y.dtype.kind not in "iubUO":
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if len(y) != n_rows:
        raise HedgerowError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {len(y)}]."
        )
    columns = y.reshape(n_rows, -1)
    if not is_classifier:
        return number_labels(columns, name)
    try:
        labels = class_labels(columns, name)
    except TypeError as error:
        raise HedgerowError(
            f"Unknown label type: y mixes types ({error}). Use one type."
        ) from error
    for classes in labels.outcome.classes:
        is_plain = classes.dtype.kind in "iubU" or isinstance(classes[0], str | bool)
        if not is_plain or 2 * len(classes) > n_rows:
            check_classification_targets(y)
    return labels


def checked_weights(sample_weight: Any, table: Any) -> Floats | None:
    if sample_weight is None:
        return None
    return np.asarray(
        _check_sample_weight(sample_weight, table, dtype=np.float64, ensure_non_negative=True)
    )


def class_weights(class_weight: Any, labels: Labels, balance_by: Floats | None) -> Floats:
    """Each row's weight from its classes. "balanced" evens out the total of `balance_by`."""
    pairs = list(zip(labels.outcome.classes, labels.values, strict=True))
    if not isinstance(class_weight, str):
        y: NDArray[Any] = np.column_stack([classes[codes] for classes, codes in pairs])
        return np.asarray(compute_sample_weight(class_weight, y))
    weights = np.ones(labels.values.shape[1])
    for _, codes in pairs:
        totals = np.bincount(codes, balance_by)
        weights *= totals.sum() / (
            np.count_nonzero(totals) * np.where(totals > 0, totals, 1)[codes]
        )
    return weights
