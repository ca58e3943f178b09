"""Compiling the growers side by side, in a machine's first run.

Numba compiles one kernel at a time in a process. So other processes fill the cache with the later
growers, while this one compiles the first.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np

from hedgerow.engine.boosting.rounds import boost_trees
from hedgerow.engine.compiling import awaits_cache
from hedgerow.engine.multiway.tree import build_nodes
from hedgerow.trees.boosting import GradientBoostingClassifier
from hedgerow.trees.multiway import RuleSetClassifier

Wait = Callable[[str, Callable[[], None]], None]

# By learner. The kernel is the one that takes longest.
_GROWERS = {"boosting": "boosting", **dict.fromkeys(("rules", "c45", "c50", "id3"), "multiway")}
_KERNELS = {"boosting": boost_trees, "multiway": build_nodes}
_POLL_SECONDS = 0.1


@contextlib.contextmanager
def compiling_ahead(learners: Collection[str], n_threads: int) -> Iterator[Wait]:
    """Gives a function that waits for a learner's kernels. What fails is compiled here later."""
    # In a frozen or embedding program, the executable is that program.
    may_start = n_threads > 1 and Path(sys.executable or "").name.lower().startswith("python")
    growers = {_GROWERS[name] for name in learners if name in _GROWERS and may_start}
    started: dict[str, subprocess.Popen[bytes]] = {}

    def wait(learner: str, check: Callable[[], None]) -> None:
        process = started.get(_GROWERS.get(learner, ""))
        while process and process.poll() is None:
            check()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)

    try:
        for grower in growers:
            if awaits_cache(_KERNELS[grower]):
                with contextlib.suppress(OSError):
                    started[grower] = _start(grower)
        yield wait
    finally:
        for process in started.values():
            process.kill()
            process.wait()


def _start(grower: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, grower],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(own for own in sys.path if own and isinstance(own, str))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _fit_a_little(grower: str) -> None:
    X = np.arange(64.0)[:, None]
    if grower == "boosting":
        GradientBoostingClassifier(n_estimators=1).fit(X, X[:, 0] > 31).predict(X)
    else:
        RuleSetClassifier().fit(X, X[:, 0] > 31)


if __name__ == "__main__":
    _fit_a_little(sys.argv[1])
