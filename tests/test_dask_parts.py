"""A table in parts: training, scoring, and the loss of a worker."""

import json
import os
import signal
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow
from clusters import QUIET, eventually, in_parts, is_clear, killing_at, started
from hedgerow import HedgerowError
from hedgerow.distributed import cluster
from hedgerow.distributed.sampling import chances
from hedgerow.errors import Notice

pytestmark = QUIET
BRIEF = {"n_estimators": 12, "learning_rate": 0.3, "max_leaf_nodes": 12, "max_depth": 5}
BOOSTING = {"models": "boosting", "set": BRIEF | {"max_features": 0.8, "random_cuts": False}}
FOREST = {"models": "forest", "set": {"n_estimators": 30, "min_samples_leaf": 10}}


@pytest.fixture(scope="module")
def client():
    with started() as client:
        yield client


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that most rows never reach the client."""
    monkeypatch.setattr("hedgerow.distributed.sampling._SAMPLE_ROWS", (3000, 3000))


def people(seed, n_rows):
    """Sorted by class. Only all the rows can tell the shops apart."""
    rng = np.random.default_rng(seed)
    x, shop, plan = (
        rng.normal(size=n_rows),
        rng.integers(600, size=n_rows),
        rng.integers(4, size=n_rows),
    )
    odds = x + 1.5 * np.random.default_rng(0).normal(size=600)[shop] + (plan == 2)
    return pl.DataFrame(
        {
            "x": pl.Series(np.where(rng.random(n_rows) < 0.05, np.nan, x), nan_to_null=True),
            "shop": [f"shop{own}" for own in shop],
            "plan": np.array(["basic", "plus", "pro", "trial"])[plan],
            "y": np.where(rng.random(n_rows) < 1 / (1 + np.exp(-odds)), "yes", "no"),
        }
    ).sort("y")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return in_parts(people(1, 40_000), tmp_path_factory.mktemp("people") / "parts")


@pytest.fixture(scope="module")
def model():
    return hedgerow.train(people(1, 5000), "y", **BOOSTING)


def file_of(*given, path, **options):
    hedgerow.train(*given, out=path, **options)
    return path.read_bytes()


@pytest.mark.parametrize("learner", [BOOSTING, FOREST], ids=["boosting", "forest"])
def test_a_file_sorted_by_class_does_as_well_as_on_one_machine(client, folder, learner):
    fresh = people(2, 20_000)
    ours, theirs = (hedgerow.train(folder, "y", scheduler=own, **learner) for own in (client, None))
    loss, best = (hedgerow.evaluate(own, fresh).score for own in (ours, theirs))
    assert loss < 1.02 * best
    assert ours.score_interval[0] < loss < ours.score_interval[1]
    assert ours.record.rows == 40_000
    assert ours.pipeline.schema == theirs.pipeline.schema
    assert eventually(lambda: is_clear(client))


@pytest.mark.parametrize("learner", [BOOSTING, FOREST], ids=["boosting", "forest"])
def test_any_workers_give_one_file_even_if_one_dies(client, folder, learner, tmp_path):
    expected = file_of(folder, "y", path=tmp_path / "m", scheduler=client, **learner)
    kill = killing_at(client, ": round" if learner is BOOSTING else ": shard")
    options = {"path": tmp_path / "m", "on_progress": kill, **learner}
    assert file_of(folder, "y", scheduler=client, **options) == expected
    assert not kill.victims


def test_one_worker_of_three_threads_that_keeps_its_shards_on_disk(client, folder, tmp_path):
    def leave_no_room():
        from hedgerow.distributed import paging

        paging._RESIDENT_SHARE, filed, paging.n_filed = 0, paging._filed, []
        paging._filed = lambda *given: paging.n_filed.append(1) or filed(*given)

    def n_filed():
        from hedgerow.distributed import paging

        return len(paging.n_filed)

    options = {"path": tmp_path / "m", "models": "boosting,forest,blend"}
    options["set"] = BRIEF | {"subsample": 0.8, "max_features": 0.7}
    with started(n_workers=1, threads=3) as other:
        other.run(leave_no_room)
        ours = file_of(folder, "y", scheduler=other, **options)
        assert min(other.run(n_filed).values()) >= 6
    assert ours == file_of(folder, "y", scheduler=client, **options)


def test_a_dask_frame_is_as_its_folder(client, folder, model, tmp_path):
    frame = pytest.importorskip("dask.dataframe").read_parquet(folder)
    ours, theirs = (
        hedgerow.train(own, "y", scheduler=client, **BOOSTING) for own in (frame, folder)
    )
    np.testing.assert_array_equal(*(own.predict_proba(people(3, 99)) for own in (ours, theirs)))
    some = frame[frame.plan == "pro"]
    n_rows = hedgerow.predict(model, some, out=tmp_path / "out", scheduler=client)
    assert (
        n_rows
        == len(hedgerow.read_table(tmp_path / "out"))
        == hedgerow.evaluate(model, some, scheduler=client).rows
    )
    with pytest.raises(HedgerowError, match="A Dask frame needs a cluster"):
        hedgerow.train(frame, "y")


def test_the_command_gives_a_leaderboard_and_a_report(client, folder, run):
    words = (
        "--effort=quick",
        "--set=boosting.n_estimators=9",
        "--scheduler",
        client.scheduler.address,
    )
    result = run("train", folder, "--target=y", "--report=r.html", "--out=m", *words)
    assert result.exit_code == 0, result.stderr
    notes = {own.model: own.note for own in hedgerow.load("m").record.leaderboard}
    assert notes["boosting"] == ""
    assert notes["forest"] == "each tree on about 20,000 rows"
    assert notes["logistic"].startswith("on a sample of 1,")
    page = Path("r.html").read_text()
    assert all(own in page for own in ("40,000 rows", "ROC curve", "sampled rows", "--scheduler"))


def test_what_a_sample_would_miss(client, rng, tmp_path):
    n_rows = 30_000
    table = pl.DataFrame(
        {
            "line": np.arange(n_rows) + 7,
            "x": [f"{own:.2f} €" for own in rng.normal(size=n_rows)],
            "town": rng.choice(["Aix", "Brest"], n_rows),
            "y": np.sort(rng.choice(["a", "b"], n_rows)),
        }
    )
    table[12_345, "y"], table[20_001, "town"], table[20_002, "town"] = "once", "Caen", "CAEN"
    table[4, "y"], table[777, "x"] = None, "ask Accounts"
    with pytest.warns(Notice) as caught:
        model = hedgerow.train(in_parts(table, tmp_path / "t"), "y", scheduler=client, **BOOSTING)
    notices = " ".join(str(own.message) for own in caught)
    assert '"line", an identifier' in notices
    assert '"ask Accounts" in row 778' in notices
    assert 'Left out 1 row with no "y"' in notices
    assert model.classes_.tolist() == ["a", "b", "once"]
    assert [own.lower() for own in model.pipeline.schema.columns[1].levels] == [
        "aix",
        "brest",
        "caen",
    ]
    assert model.record.rows == n_rows - 1
    assert any('score well: "once"' in own for own in model.cautions)


def test_columns_that_the_sample_sees_as_empty_or_constant_are_used(client, rng, tmp_path):
    n_rows = 30_000
    unsampled = np.flatnonzero(chances(np.arange(n_rows) + 1, 0) > 3000 / n_rows)
    table = pl.DataFrame({"x": rng.normal(size=n_rows)}).with_columns(
        fee=pl.lit(None, pl.Float64), fault=0, alarm=pl.lit("NA"), site=pl.lit("a"), same=1.5
    )
    table, y = table.with_columns(void=pl.lit(None, pl.Float64)), table["x"].to_numpy().copy()
    odd = {"fee": 2.5, "fault": 1, "alarm": "on", "site": "b"}
    groups = rng.choice(unsampled, (len(odd), 200), replace=False)
    for (name, value), rows in zip(odd.items(), groups, strict=True):
        table = table.with_columns(table[name].scatter(np.sort(rows), value))
        y[rows] += 30
    folder = in_parts(table.with_columns(y=y), tmp_path / "t")
    settings = {"models": "boosting", "set": BRIEF | {"max_features": 1.0}}
    model = hedgerow.train(folder, "y", scheduler=client, report=tmp_path / "r.html", **settings)
    for rows in groups:
        assert model.predict(table[rows]).mean() > 25
    model.save(tmp_path / "model")
    hedgerow.drift(tmp_path / "model", table[:500])


@pytest.mark.parametrize("apart", ["copies", "group", "time"])
@pytest.mark.parametrize("learner", ["boosting", "forest"])
def test_no_fit_sees_rows_that_give_the_held_out_ones_away(client, rng, tmp_path, apart, learner):
    """Each of 300 cases has its own random target, and comes 60 times."""
    case = np.arange(18_000) // 60
    cells = rng.normal(size=(300, 4))[case] + 1e-6 * (apart != "copies") * rng.normal(
        size=(18_000, 4)
    )
    table = pl.DataFrame(cells).with_columns(y=rng.normal(size=300)[case])
    options = {} if apart == "copies" else {apart: "case"}
    table = (table.with_columns(case=case) if options else table).sample(
        fraction=1, shuffle=True, seed=0
    )
    settings = {"n_estimators": 8, "max_depth": 12, "max_leaf_nodes": 250, "max_features": 1.0}
    if learner == "boosting":
        settings |= {"learning_rate": 0.5, "random_cuts": False}
    options |= {"models": learner, "set": settings, "metric": "r2", "scheduler": client}
    model = hedgerow.train(in_parts(table, tmp_path / "t"), "y", **options)
    assert model.score_estimate < 0.1
    assert hedgerow.evaluate(model, table).score > 0.7  # so it was fitted again, on every row


def test_weights_and_a_skewed_number(client, rng, tmp_path):
    x, is_heavy = rng.integers(2, size=20_000), rng.random(20_000) < 0.5
    table = pl.DataFrame(
        {"x": x, "w": np.where(is_heavy, 9e6, 1e6), "y": (1 + x) * (1.0 + is_heavy) + 0.25}
    )
    folder = in_parts(table, tmp_path / "t")
    for options in (FOREST, BOOSTING, BOOSTING | {"set": BOOSTING["set"] | {"loss": "gamma"}}):
        model = hedgerow.train(folder, "y", weight="w", scheduler=client, **options)
        np.testing.assert_allclose(
            model.predict(pl.DataFrame({"x": [0, 1]})), [2.15, 4.05], rtol=0.02
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pca": 2}, "no --pca"),
        ({"select": "variance"}, "no --select"),
        ({"target": "x", "set": {"loss": "huber"}}, "needs quantiles"),
        ({"target": "z"}, 'No column "z"'),
        ({"weight": "x"}, "must be a number of 0 or more"),
    ],
)
@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
def test_what_cannot_be_done_in_parts(client, folder, options, message):
    with pytest.raises(HedgerowError, match=message):
        hedgerow.train(folder, scheduler=client, **{"target": "y"} | options)


@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
def test_predict_writes_the_rows_in_order_as_parts(client, folder, model, run):
    model.save("m")
    words = "--out=scored", "--json", "--scheduler", client.scheduler.address
    for _ in range(2):  # its own earlier output is replaced
        result = run("predict", "m", folder, *words)
    assert json.loads(result.stdout) == {"rows": 40_000, "out": "scored"}
    assert sorted(own.name for own in Path().iterdir()) == ["m", "scored"]
    assert len(list(Path("scored").glob("part-*.parquet"))) == 6
    assert_frame_equal(pl.read_parquet("scored"), hedgerow.predict(model, folder))
    assert result.stderr.splitlines()[:-1] == run("predict", "m", folder).stderr.splitlines()


def test_predict_never_destroys_a_folder(client, folder, model, tmp_path):
    def predict(data=folder, **options):
        return hedgerow.predict(model, data, scheduler=client, **options)

    theirs, ours = in_parts(people(0, 60), tmp_path / "theirs"), tmp_path / "ours"
    for out, message in (
        (None, "Give --out"),
        (tmp_path / "one.csv", "writes Parquet parts"),
        (folder / "scored", "inside it"),
        (theirs, "Name a new folder"),
        (theirs / "part-0.parquet", "Name a new folder"),
    ):
        with pytest.raises(HedgerowError, match=message):
            predict(out=out)
    with warnings.catch_warnings(action="ignore"):
        predict(theirs, out=ours)
    before = {own: own.read_bytes() for own in ours.iterdir()}
    content = bytearray((theirs / "part-3.parquet").read_bytes())
    content[4:60] = bytes(56)
    (theirs / "part-3.parquet").write_bytes(content)
    with pytest.raises(HedgerowError, match=r"Cannot read .*part-3"):
        predict(theirs, out=ours)
    assert {own: own.read_bytes() for own in ours.iterdir()} == before
    assert sorted(own.name for own in tmp_path.iterdir()) == ["ours", "theirs"]


@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
def test_evaluate_gives_the_scores_of_every_row(client, model, tmp_path):
    table = people(5, 120_000).with_columns(w=pl.int_range(120_000) % 3)
    table[[1, 4, 7], "y"] = "maybe"
    folder, report = in_parts(table, tmp_path / "t"), tmp_path / "r.html"
    ours = hedgerow.evaluate(model, folder, weight="w", scheduler=client, report=report)
    theirs = hedgerow.evaluate(model, folder, weight="w")
    assert ours.rows == theirs.rows == 79_997
    assert ours.metrics == pytest.approx(theirs.metrics, rel=2e-4)
    assert ours.score == pytest.approx(theirs.score, rel=1e-12)
    assert np.ptp(ours.score_interval) == pytest.approx(np.ptp(theirs.score_interval), rel=0.5)
    assert all(own in report.read_text() for own in ("Left out 3 rows", "a sample of 50,000"))
    with pytest.raises(HedgerowError, match="No row of"):
        unknown = in_parts(table[:60].with_columns(y=pl.lit("?!")), tmp_path / "u")
        hedgerow.evaluate(model, unknown, scheduler=client)


def test_a_rare_class_has_an_interval(client, model, tmp_path):
    table = people(5, 400_000)
    table = pl.concat([table.filter(y="no"), table.filter(y="yes").sample(6, seed=0)])
    found = hedgerow.evaluate(
        model, in_parts(table, tmp_path / "t"), metric="roc_auc", scheduler=client
    )
    assert 0 < found.score_interval[0] < found.score < found.score_interval[1]


def test_predict_keeps_the_index_of_a_dask_frame(client, model, tmp_path):
    rows = people(1, 5000).to_pandas().rename_axis("customer")
    frame = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3)
    hedgerow.predict(model, frame, out=tmp_path / "out", scheduler=client)
    assert pl.read_parquet(tmp_path / "out")["customer"].to_list() == list(range(5000))
    with pytest.raises(HedgerowError, match="may be read from it"):
        hedgerow.predict(model, frame, out=tmp_path / "out", scheduler=client)


def test_a_forest_notices_a_worker_that_comes_back_empty(client, folder, tmp_path, monkeypatch):
    def forget(dask_worker):
        for name, locker in dask_worker.plugins.items():
            if name.startswith("hedgerow") and hasattr(locker.content, "dealt"):
                locker.content.dealt, locker.content.bounds = set(), {}

    def least_memory(cluster):
        if victims:
            client.run(forget, workers=[victims.pop()])
        return 1e10

    options = {"path": tmp_path / "m", "scheduler": client, **FOREST}
    expected, victims = file_of(folder, "y", **options), [min(client.nthreads())]
    monkeypatch.setattr("hedgerow.distributed.cluster.Cluster.least_memory", least_memory)
    assert file_of(folder, "y", **options) == expected


def test_a_stopped_fit_keeps_the_rounds_that_it_has(client, folder, monkeypatch):
    def say(workers, detail):
        workers.is_interrupted |= detail == "round 12"

    monkeypatch.setattr("hedgerow.workflow.workers.Workers.say", say)
    monkeypatch.setattr("hedgerow.workflow.workers._GRACE_SECONDS", 20)
    model = hedgerow.train(folder, "y", models="boosting", scheduler=client)
    assert model.name == "boosting"
    assert 5 < model.record.members[0]["settings"]["n_estimators"] < 30
    assert any("cut short" in own for own in model.cautions)


def test_one_file_is_scored_on_this_machine(model):
    with pytest.warns(Notice, match="Scored on this machine"):
        assert len(hedgerow.predict(model, people(1, 5000)[:5], scheduler="local")) == 5


def test_a_worker_that_dies_with_its_finished_result_is_not_awaited(client, monkeypatch):
    client.wait_for_workers(2)
    worker, process = client.run(os.getpid).popitem()

    def have_ended(futures):
        futures[0].exception()
        os.kill(process, signal.SIGKILL)
        return True

    monkeypatch.setattr(cluster, "_have_ended", have_ended)
    with pytest.raises(cluster.WorkerLostError):
        cluster.Cluster(client).gather([cluster.task("t", int, worker=worker)], needed=[worker])
    client.wait_for_workers(2)
