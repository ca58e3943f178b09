import sys

import pytest

from hedgerow.engine.compiling import awaits_cache, kernel
from hedgerow.errors import StoppedError
from hedgerow.workflow import precompiling


@pytest.fixture
def started(monkeypatch):
    """The processes that a first run starts, by grower."""
    processes, start = {}, precompiling._start
    monkeypatch.setattr(precompiling, "awaits_cache", lambda own: True)
    monkeypatch.setattr(precompiling, "_start", lambda own: processes.setdefault(own, start(own)))
    return processes


def test_each_grower_that_is_needed_gets_a_process_that_succeeds(started, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # which import passes over
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")  # the user's files are not imported
    with precompiling.compiling_ahead(["cart", "c45", "rules", "boosting"], 2) as wait:
        for learner in ("cart", "boosting", "rules"):
            wait(learner, lambda: None)
    assert {name: own.returncode for name, own in started.items()} == {"boosting": 0, "multiway": 0}


def test_a_stopped_run_ends_them(started):
    def stop():
        raise StoppedError

    with pytest.raises(StoppedError), precompiling.compiling_ahead(["boosting"], 2) as wait:
        wait("boosting", stop)
    assert started["boosting"].returncode not in (None, 0)


@pytest.mark.parametrize(("n_threads", "program"), [(1, sys.executable), (2, "/opt/frozen-app")])
def test_none_starts_on_one_thread_or_inside_another_program(
    n_threads, program, started, monkeypatch
):
    monkeypatch.setattr(sys, "executable", program)
    with precompiling.compiling_ahead(["boosting"], n_threads):
        assert not started


def test_a_kernel_awaits_the_cache_until_it_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def double(number):
        return 2 * number

    assert awaits_cache(first := kernel(double))
    assert first(2) == 4
    assert not awaits_cache(kernel(double))
