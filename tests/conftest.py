import os
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings

import hedgerow

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

PROJECT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Fill the kernel cache before any test starts a process that would also compile."""
    X = np.array([[0.0], [np.nan]])
    hedgerow.DecisionTreeClassifier().fit(X, [0, 0]).predict(X)
    hedgerow.C45Classifier().fit(X, [0, 0])
    hedgerow.GradientBoostingRegressor().fit(X, [0, 1]).predict(X.repeat(50, axis=0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def credit_csv():
    return PROJECT / "demo" / "credit.csv"


@pytest.fixture
def shared_data():
    folder = PROJECT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the larger data sets are not beside this checkout")
    return folder


@pytest.fixture(params=["pandas", "polars"])
def make_frame(request):
    return pytest.importorskip(request.param).DataFrame


@pytest.fixture
def python():
    """Run code in a fresh process, and return what it printed."""

    def run(code, **environment):
        command = [sys.executable, "-c", code]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            timeout=240,
            env=os.environ | environment,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
