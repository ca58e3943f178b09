import os
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

import hedgerow
import hedgerow.errors
from hedgerow.cli.main import app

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


@pytest.fixture
def messy():
    folder = PROJECT.parent / "shared" / "messy"
    if not folder.is_dir():
        pytest.skip("the messy files are not beside this checkout")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=None):
        return CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)

    return run


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Read text, bytes or a path. `read.notices` then holds the notices, a line each."""
    monkeypatch.chdir(tmp_path)

    def read(content, name="table[1].csv", **options):
        path = content if isinstance(content, Path) else Path(name)
        if path is not content:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", hedgerow.errors.Notice)
            table = hedgerow.read_table(path, **options)
        read.notices = "\n".join(str(own.message) for own in caught)
        return table

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """A file of a few hundred rows is then read in many batches."""
    monkeypatch.setattr("hedgerow.tables.sources.opening._BLOCK_BYTES", 700)
    monkeypatch.setattr("hedgerow.tables.sources.delimited._BYTES_FOR_A_COLUMN", 1)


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
