"""Other libraries, held to one result and kept quiet."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import threadpoolctl
from sklearn.exceptions import ConvergenceWarning

# The settings are the whole process's, so the first thread in makes them and the last undoes them.
_lock, _settings, _users = threading.Lock(), contextlib.ExitStack(), list[None]()


@contextlib.contextmanager
def steady_libraries() -> Iterator[None]:
    """BLAS rounds differently on more threads. And a fit that has not converged is still scored."""
    with _lock:
        if not _users:
            _settings.enter_context(threadpoolctl.threadpool_limits(1))
            _settings.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", module=r"(sklearn|scipy)\.")
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _settings.close()
