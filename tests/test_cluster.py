import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import adjusted_rand_score

import hedgerow
from hedgerow import FuzzyCMeans, HedgerowError
from hedgerow.discover.clustering import METHODS
from runtimes import in_onnx, in_sql

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")


def groups(n_rows, k, seed):
    """In columns of very different units, beside an identifier and two columns of noise."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 20)))
    corners = rng.permutation(np.indices((3, 2, 2)).reshape(3, -1).T)[:k]
    cells = (12 * corners[truth] + rng.normal(size=(n_rows, 3))) * [5000, 1, 0.001] + [9e4, 40, 1]
    columns = dict(zip(("income", "age", "rate"), cells.T, strict=True))
    noise = {"shade": rng.choice(["<i>red", "blue", "tan"], n_rows), "luck": rng.random(n_rows)}
    return pl.DataFrame({"id": np.arange(n_rows), **columns, **noise}), truth


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=5)
@given(n_rows=st.integers(150, 600), k=st.integers(2, 6), seed=st.integers(0, 1000))
def test_every_method_finds_well_separated_groups(method, n_rows, k, seed):
    table, truth = groups(n_rows, k, seed)
    found = hedgerow.cluster(table, method=method)
    assert (found.k, found.has_real_clusters) == (k, True)
    assert adjusted_rand_score(truth, found.labels) > 0.97
    sizes = [own.size for own in found.clusters]
    assert sizes == sorted(sizes, reverse=True) == np.bincount(found.labels + 1)[1:].tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["round", "flat", "slanted", "skewed"])
def test_one_cloud_is_said_to_have_no_real_clusters(method, shape, rng):
    cells = rng.random((500, 3)) if shape == "flat" else rng.normal(size=(500, 3))
    cells = cells if shape == "round" else cells + 2 * cells[:, :1]
    found = hedgerow.cluster(
        pl.DataFrame(np.exp(cells / 2) if shape == "skewed" else cells), method=method
    )
    assert not found.has_real_clusters
    assert "no real clusters" in str(found)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_clustering_assigns_rows_with_gaps_as_it_did(method, tmp_path, rng):
    table, truth = groups(400, 3, 1)
    table = table.with_columns(
        age=pl.when(pl.col("luck") > 0.1).then("age"), tier=pl.Series(list("abc")).gather(truth)
    )
    found = hedgerow.cluster(table, method=method, save=tmp_path / "model")
    assert adjusted_rand_score(truth, found.labels) > 0.97
    assert hedgerow.predict(tmp_path / "model", table).equals(found.table)
    np.testing.assert_array_equal(hedgerow.load(tmp_path / "model").predict(table), found.labels)
    far = found.predict(table[:1].with_columns(income=1e9, age=-1e3, rate=9.0, tier=pl.lit("z")))
    assert (far[0] == -1) == ("dbscan" in method)


@pytest.mark.parametrize("method", ["dbscan", "hdbscan"])
def test_dense_shapes_and_noise(method):
    cells, truth = make_moons(600, noise=0.04, random_state=0)
    found = hedgerow.cluster(pl.DataFrame(np.vstack([cells, [[2.2, 1.5]]])), method=method)
    assert adjusted_rand_score(truth, found.labels[:-1]) > 0.97
    assert found.labels[-1] == -1


def test_one_wild_value_is_not_a_cluster():
    table, truth = groups(500, 3, 2)
    table[0, "income"] = 1e12
    assert adjusted_rand_score(truth, hedgerow.cluster(table).labels) > 0.97


def test_a_rule_has_the_precision_and_coverage_that_it_states():
    table = pl.DataFrame(load_iris().data, ["a", "b", "c", "d"])
    found = hedgerow.cluster(table, k=4)
    for own in found.clusters:
        meets = np.array([eval(own.rule, {}, row) for row in table.to_dicts()])
        is_own = found.labels == own.cluster
        assert (own.precision, own.coverage) == (is_own[meets].mean(), meets[is_own].mean())
        assert min(own.precision, own.coverage) > 0.7
        trait = own.traits[0]
        assert (table[trait.column].filter(is_own).mean() > table[trait.column].mean()) == (
            "high" in trait.text
        )


def test_a_large_table_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setitem(METHODS, "hierarchical", (METHODS["hierarchical"][0], 300))
    table, truth = groups(30_000, 4, 3)
    found = hedgerow.cluster(table, method="hierarchical")
    assert adjusted_rand_score(truth, found.labels) > 0.99
    assert "a sample of 300 of the 30,000 rows" in str(found)


@pytest.mark.parametrize("method", ["kmeans", "cmeans"])
def test_centres_can_be_exported(method):
    table = groups(200, 3, 4)[0].with_columns(age=pl.when(pl.col("luck") > 0.1).then("age"))
    found = hedgerow.cluster(table, method=method, all_columns=True)
    in_sqlite = in_sql("sqlite", hedgerow.export(found, "sql", dialect="sqlite"), table)
    np.testing.assert_allclose(in_sqlite, found.table[:, table.width :])
    np.testing.assert_array_equal(
        in_onnx(hedgerow.export(found, "onnx"), table)[:, 0], found.labels
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cells", [[1, 2, 4], [0, 0, 0, 1], [0, 1] * 40, ["a", "b", "a", None]])
def test_tiny_and_flat_tables(method, cells, tmp_path):
    table = pl.DataFrame({"x": cells, "same": 1, "none": None})
    found = hedgerow.cluster(table, method=method, report=tmp_path / "page.html")
    assert len(found.labels) == len(cells)
    assert len(set(zip(cells, found.labels, strict=True))) == len(set(cells))


def test_the_command(run):
    groups(300, 3, 5)[0].rename({"luck": "cluster"}).write_csv("people.csv", separator=";")
    words = ("--out", "out.csv", "--report", "page.html", "--save", "model", "--json")
    found = json.loads(run("cluster", "people.csv", "--method", "hierarchical", *words).stdout)
    assert (found["k"], found["unused_columns"][-2:]) == (3, ["shade", "cluster"])
    assert run("predict", "model", "people.csv").stdout == Path("out.csv").read_text()
    page = Path("page.html").read_text()
    assert "Dendrogram" in page
    assert "<i>red" not in page
    assert "needs a model of a target" in run("explain", "model").stderr
    assert "--radius is for dbscan" in run("cluster", "people.csv", "--radius", 1).stderr
    with pytest.raises(HedgerowError, match="only 2 different rows"):
        hedgerow.cluster(pl.DataFrame({"x": [0, 1] * 9}), k=3)


@pytest.mark.parametrize("seed", range(4))
def test_fuzzy_c_means_on_iris_agrees_with_e1071(seed):
    found = FuzzyCMeans(3, m=2, random_state=seed).fit(load_iris().data)
    expected = [
        [5.003966, 3.414089, 1.482816, 0.253546],
        [5.888932, 2.761069, 4.363952, 1.397315],
        [6.775011, 3.052382, 5.646782, 2.053547],
    ]
    np.testing.assert_allclose(found.cluster_centers_, expected, atol=2e-6)
    assert found.objective_ == pytest.approx(60.505711, abs=1e-6)
    shares = found.predict_proba(load_iris().data)
    assert np.square(shares).sum() / 150 == pytest.approx(0.783397, abs=1e-6)


def test_fuzzy_c_means_takes_frames_and_is_saved_whole(make_frame, tmp_path):
    table = make_frame({"x": [1e9, 1e9 + 1, None, 1e9 + 50, 1e9 + 51], "kind": list("aaabb")})
    found = FuzzyCMeans(2, m=1.5, random_state=0).fit(table)
    assert found.labels_.tolist() == [0, 0, 0, 1, 1]
    hedgerow.save(found, tmp_path / "model")
    loaded = hedgerow.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(table), found.predict_proba(table))
    assert loaded.objective_ == found.objective_


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("twist", ["rounded", "cities", "uneven", "few"])
def test_groups_are_found_in_awkward_tables(method, twist, rng):
    truth = np.repeat([0, 1, 2], {"uneven": [900, 50, 50], "few": 10}.get(twist, 100))
    cells = np.array([[0, 0], [10, 20], [20, 10]])[truth] + rng.normal(0, 0.6, (len(truth), 2))
    table = pl.DataFrame(cells.round() if twist == "rounded" else cells)
    if twist == "cities":
        city = rng.integers(6, size=len(truth))
        table = table.with_columns(
            city=np.array(list("abcdef"))[city], land=np.array(list("xxyyzz"))[city]
        )
    found = hedgerow.cluster(table, method=method)
    assert (found.k, found.has_real_clusters) == (3, True)
    assert adjusted_rand_score(truth, found.labels) > 0.9


@pytest.mark.parametrize("method", ["kmeans", "dbscan"])
@pytest.mark.parametrize(
    ("levels", "shift", "all_columns"),
    [(["f", "m"], 1, False), ([0, 1], 1, False), (["f", "m"], 0, True), (["f", "m"], 12, False)],
)
def test_a_label_beside_one_cloud_makes_no_clusters(method, levels, shift, all_columns, rng):
    codes = rng.integers(2, size=300)
    cells = rng.normal(size=(300, 2)) + rng.normal(size=(300, 1)) + shift * codes[:, None]
    table = pl.DataFrame(cells).with_columns(sex=np.array(levels)[codes])
    found = hedgerow.cluster(table, method=method, all_columns=all_columns)
    assert found.has_real_clusters == (shift == 12)


@pytest.mark.parametrize("method", METHODS)
def test_the_spacing_of_ratings_makes_no_clusters(method, rng):
    ratings = (3 + rng.normal(size=(600, 1)) + rng.normal(0, 0.6, (600, 2))).round().clip(1, 5)
    assert not hedgerow.cluster(pl.DataFrame(ratings), method=method).has_real_clusters
