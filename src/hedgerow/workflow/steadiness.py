"""Other libraries, held to one result and kept quiet."""

import contextlib
import warnings
from collections.abc import Iterator

import threadpoolctl
from sklearn.exceptions import ConvergenceWarning


@contextlib.contextmanager
def steady_libraries() -> Iterator[None]:
    """BLAS rounds differently on more threads. And a fit that has not converged is still scored."""
    with threadpoolctl.threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", module=r"(sklearn|scipy)\.")
        yield
