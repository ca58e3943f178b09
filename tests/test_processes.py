"""Threads, forks, Ctrl-C, the kernel cache and other CPUs."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hedgerow
from hedgerow.threads import thread_count

SETUP = """
import os, signal, sys, threading, numpy as np, hedgerow
rng = np.random.default_rng(0)
X = rng.random((3000, 50))
y = X[:, 0] + rng.random(3000)
forest = hedgerow.RandomForestRegressor(20, max_features=5, random_state=0, n_jobs=2)
booster = hedgerow.GradientBoostingRegressor(n_estimators=20, random_state=0, n_jobs=2)
"""
needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses fork and signals")


@pytest.mark.parametrize("name", ["ExtraTreesRegressor", "GradientBoostingRegressor"])
def test_concurrent_callers(name, rng):
    X, y = rng.random((3000, 50)), rng.random(3000)

    def fit_and_predict(seed):
        return (
            getattr(hedgerow, name)(n_estimators=10, max_features=3, random_state=seed % 2)
            .fit(X, y)
            .predict(X[::-1] / 2)
        )

    with ThreadPoolExecutor(6) as callers:
        for seed, answer in enumerate(callers.map(fit_and_predict, range(12))):
            np.testing.assert_array_equal(answer, fit_and_predict(seed))


@needs_posix
@pytest.mark.parametrize("model", ["forest", "booster"])
def test_a_forked_child_loads_fits_and_predicts(python, model, tmp_path):
    code = f"""{SETUP}
model = {model}
import pandas as pd
X = pd.DataFrame(X).rename(columns=str).assign(c=rng.choice(list("abc"), 3000))
expected = model.fit(X, y).predict(X)
hedgerow.save(model, {str(tmp_path / "forest")!r})
if os.fork() == 0:
    signal.alarm(60)
    answers = hedgerow.load({str(tmp_path / "forest")!r}).predict(X), model.fit(X, y).predict(X)
    os._exit(int(not (answers == expected).all()))
print(os.wait()[1])
"""
    assert python(code) == "0"


@needs_posix
@pytest.mark.parametrize(
    "slow",
    [
        "ExtraTreesRegressor(10**6)",
        "DecisionTreeClassifier()",
        "ID3Classifier()",
        "GradientBoostingClassifier(n_estimators=10**6)",
    ],
)
def test_ctrl_c_stops_a_fit_that_would_take_hours(python, slow):
    code = f"""{SETUP}
before = forest.fit(X, y).predict(X)
slow, rows = hedgerow.{slow}, np.arange(2_000_000)
threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    slow.fit(rows[:, None], rows % 2)
except KeyboardInterrupt:
    print(hasattr(slow, "n_features_in_"), (forest.fit(X, y).predict(X) == before).all())
"""
    assert python(code) == "False True"


def test_threads_follow_the_containers_quota(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 16)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 4)] == [1, 1, 1, 4]


def test_a_second_process_compiles_nothing(python):
    code = f"""{SETUP}
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    forest.fit(X, y).predict(X.astype(np.float32, order="F"))
    booster.fit(X, y).predict(X.astype(np.float32, order="F"))
print(len(compiles.buffer))
"""
    assert python(code) == "0"


@needs_posix
def test_with_no_cache_it_says_that_it_compiles(python, tmp_path):
    code = """
import io, sys, numba.core.caching, numpy as np
class Terminal(io.StringIO):
    isatty = lambda self: True
sys.stderr = Terminal()
from hedgerow.engine.ranks import rank_table
print(rank_table(np.eye(2), 1).values, sys.stderr.getvalue())
"""
    assert "[0. 1. 0. 1.] hedgerow is compiling" in python(code, NUMBA_CACHE_DIR=str(tmp_path))
    nowhere = "numba.core.caching.IPythonCacheLocator"  # as if no folder were writable
    assert "[0. 1. 0. 1.]" in python(code, NUMBA_CACHE_LOCATOR_CLASSES=nowhere)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_a_cpu_without_avx512_gives_the_same_models(python, tmp_path):
    code = f"""{SETUP}
import hashlib
X[X < 0.1] = np.nan
models = forest, hedgerow.ExtraTreesClassifier(5, criterion="entropy", random_state=0)
answers = [model.fit(X, (4 * y).astype(int)).apply(X) for model in models]
boosted = hedgerow.GradientBoostingClassifier(n_estimators=5, random_state=0)
answers.append(boosted.fit(X, (2 * y).astype(int)).predict_raw(X))
print(hashlib.sha256(np.hstack(answers).tobytes()).hexdigest())
"""
    older = {
        "NUMBA_CPU_NAME": "x86-64-v2",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    assert python(code, **older) == python(code)


def test_help_and_scoring_skip_the_heavy_imports(python, credit_csv, tmp_path):
    hedgerow.train(credit_csv, "class", models="cart", out=tmp_path / "model")
    code = f"""
import sys, hedgerow.cli.main
print(sorted({{"numpy", "numba", "polars"}} & set(sys.modules)))
hedgerow.predict({str(tmp_path / "model")!r}, {str(credit_csv)!r})
print(sorted({{"sklearn", "matplotlib", "pandas"}} & set(sys.modules)))
"""
    assert python(code).split() == ["[]", "[]"]
