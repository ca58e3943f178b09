"""A table that fits on a worker, and the faults of a cluster."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

import hedgerow
from clusters import QUIET, eventually, in_parts, is_clear, killing_at, started
from hedgerow import HedgerowError

pytestmark = QUIET
MODELS = "boosting,forest,logistic,rules,mlp,blend"
ENDLESS = ["--models=boosting", "--set=n_estimators=10000000", "--set=learning_rate=0.0001"]


@pytest.fixture(scope="module")
def client():
    with started() as client:
        yield client


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    path, credit = tmp_path_factory.mktemp("alone") / "m", Path(__file__).parent.parent / "demo"
    hedgerow.train(credit / "credit.csv", "class", models=MODELS, out=path)
    return path.read_bytes()


def test_the_model_is_that_of_one_process_and_the_table_is_sent_once(
    client, alone, run, credit_csv
):
    def count_lockers(dask_worker):
        add, dask_worker.received = dask_worker.handlers["plugin-add"], []

        async def counting(plugin, name):
            dask_worker.received.append(len(plugin))
            return await add(plugin, name)

        dask_worker.handlers["plugin-add"] = counting

    client.run(count_lockers)
    words = "--models", MODELS, "--scheduler", client.scheduler.address
    result = run("train", credit_csv, "--target=class", "--out=m", "--report=r.html", *words)
    assert result.exit_code == 0, result.stderr
    assert Path("m").read_bytes() == alone
    assert "Learning curve" in Path("r.html").read_text()
    for sizes in client.run(lambda dask_worker: dask_worker.received).values():
        assert len(sizes) == 1 and sizes[0] > 980 * 20 * 8
    assert eventually(lambda: is_clear(client))


def test_tuning_selection_and_groups_are_the_same_too(client, rng, tmp_path):
    x = rng.normal(size=(300, 4))
    table = pl.DataFrame(x).with_columns(y=x[:, 0] + rng.normal(size=300), g=np.arange(300) // 6)
    options = {"models": "ridge,extra-trees", "select": "univariate:2", "group": "g", "folds": 3}
    options |= {"effort": "thorough", "set": {"n_estimators": 3, "max_features": 1.0}, "seed": 4}
    hedgerow.train(table, "y", out=tmp_path / "a", **options)
    hedgerow.train(table, "y", out=tmp_path / "b", scheduler=client, **options)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_worker_killed_midway_changes_nothing(client, alone, credit_csv, tmp_path):
    kill = killing_at(client, "forest")
    options = {"models": MODELS, "out": tmp_path / "m", "on_progress": kill}
    hedgerow.train(credit_csv, "class", scheduler=client, **options)
    assert not kill.victims
    assert (tmp_path / "m").read_bytes() == alone


def test_an_unreachable_scheduler(run, credit_csv):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        for given, cause in ((address, "refused"), (f"tls://{address}", "TLS"), ("", "empty")):
            result = run("train", credit_csv, "--target=class", "--scheduler", given)
            assert result.exit_code == 2
            assert f'Cannot reach a Dask scheduler at "{given}"' in result.stderr
            assert cause in result.stderr


def test_a_worker_with_another_version(client, credit_csv):
    def pretend(version):
        import hedgerow

        hedgerow.__version__ = version

    client.wait_for_workers(2)
    worker = min(client.nthreads())
    client.run(pretend, "9.9", workers=[worker])
    try:
        with pytest.raises(HedgerowError, match=rf"{worker} has hedgerow 9\.9, and this is 0\."):
            hedgerow.train(credit_csv, "class", scheduler=client)
    finally:
        client.run(pretend, hedgerow.__version__)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs for each process")
def test_a_path_that_workers_cannot_see(client, credit_csv, tmp_path, monkeypatch):
    in_parts(pl.read_csv(credit_csv), tmp_path / "parts")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(
        HedgerowError, match=r"worker at tcp://127.* cannot see /proc/self/cwd/parts"
    ):
        hedgerow.train("/proc/self/cwd/parts", "class", scheduler=client)


def test_a_worker_that_does_not_answer(client, credit_csv, monkeypatch):
    monkeypatch.setattr("hedgerow.distributed.connecting._SECONDS_TO_ANSWER", 3)
    address, process_id = min(client.run(os.getpid).items())
    os.kill(process_id, signal.SIGSTOP)
    try:
        with pytest.raises(HedgerowError, match=f"{address} has not answered"):
            hedgerow.train(credit_csv, "class", scheduler=client)
    finally:
        os.kill(process_id, signal.SIGCONT)


def test_a_cluster_with_no_workers(credit_csv, monkeypatch):
    monkeypatch.setattr("hedgerow.distributed.cluster._SECONDS_FOR_A_WORKER", 0)
    with started(n_workers=0) as empty, pytest.raises(HedgerowError, match="no workers"):
        hedgerow.train(credit_csv, "class", scheduler=empty)


def test_a_table_too_large_for_a_worker(client, credit_csv, monkeypatch):
    monkeypatch.setattr("hedgerow.distributed.cluster.Cluster.least_memory", lambda _: 1e5)
    with pytest.raises(HedgerowError, match="as a folder of Parquet parts"):
        hedgerow.train(credit_csv, "class", scheduler=client)


def command(*words, **options):
    """In a group of its own, and with Ctrl-C as a terminal would have it."""
    return subprocess.Popen(
        [sys.executable, "-m", "hedgerow", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # noqa: PLW1509
        **options,
    )


def is_boosting(client):
    keys = client.run(lambda dask_worker: [own.key for own in dask_worker.state.executing])
    return any("boosting" in key for own in keys.values() for key in own)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_killed_client_ends_the_work_of_the_cluster(client, credit_csv, how):
    words = "--target=class", *ENDLESS, "--scheduler", client.scheduler.address
    with command("train", credit_csv, *words) as process:
        was_boosting = eventually(lambda: is_boosting(client), 90)
        process.send_signal(how)
        out, _ = process.communicate(timeout=60)
    assert was_boosting
    assert eventually(lambda: is_clear(client))
    assert how == signal.SIGKILL or (process.returncode == 0 and "cut short by Ctrl-C" in out)


def test_a_local_cluster_is_on_loopback_and_stops_and_needs_no_main_guard(credit_csv, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""
import hedgerow, psutil
print("ran")
hosts, children = set(), set()
def look(step):
    children.update(own for own in psutil.Process().children() if "spawn" in str(own.cmdline()))
    for process in (psutil.Process(), *children):
        hosts.update(own.laddr.ip for own in process.net_connections() if own.status == "LISTEN")
options = dict(models="cart", scheduler="local", jobs=2, on_progress=look)
hedgerow.train({str(credit_csv)!r}, "class", **options)
print(hosts, len(children), any(own.is_running() for own in children))
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("ran\n{'127.0.0.1'} 2 False\n", "")


def test_ctrl_c_at_a_terminal_spares_local_workers_until_the_model_is_saved(credit_csv, tmp_path):
    def has_busy_workers():
        spent = [own.cpu_times().user for own in psutil.Process(process.pid).children()]
        return sum(own > 7 for own in spent) == 2

    words = "--target=class", *ENDLESS, "--scheduler=local", "--jobs=2", "--out", tmp_path / "m"
    with command("train", credit_csv, *words) as process:
        eventually(has_busy_workers, 90)
        children = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        out, errors = process.communicate(timeout=60)
    assert "cut short by Ctrl-C" in out
    assert errors.startswith("Saved") and errors.count("\n") == 1
    assert not psutil.wait_procs(children, 10)[1]


def test_tls_follows_the_settings_of_dask(credit_csv):
    import dask
    from distributed import Security

    pytest.importorskip("cryptography")
    keys = Security.temporary()
    settings = {"ca-file": keys.tls_ca_file, "client.cert": keys.tls_client_cert}
    settings["client.key"] = keys.tls_client_key
    with (
        started(n_workers=1, security=keys, protocol="tls") as secure,
        dask.config.set({f"distributed.comm.tls.{name}": own for name, own in settings.items()}),
    ):
        assert secure.scheduler.address.startswith("tls://")
        model = hedgerow.train(
            credit_csv, "class", models="cart", scheduler=secure.scheduler.address
        )
    assert model.score_estimate == hedgerow.train(credit_csv, "class", models="cart").score_estimate
