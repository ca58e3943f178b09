import json
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import FactorAnalysis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import scale

import hedgerow
from hedgerow import HedgerowError

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")


@pytest.fixture
def iris():
    own = load_iris()
    species = np.array(["<b>setosa", "versicolor", "virginica"])[own.target]
    return pl.DataFrame(own.data, own.feature_names).with_columns(species=species)


def test_components_are_the_eigenvectors_of_the_correlations(iris):
    found, cells = hedgerow.reduce(iris, target="species", components=3), iris[:, :4].to_numpy()
    values, vectors = (own[..., :0:-1] for own in np.linalg.eigh(np.corrcoef(cells.T)))
    np.testing.assert_allclose(found.explained_variance, values / 4)
    np.testing.assert_allclose(np.abs(found.loadings[:, 1:].to_numpy()), np.abs(vectors))
    np.testing.assert_allclose(np.abs(found.coordinates), np.abs(scale(cells) @ vectors))
    assert found.table.columns == [*iris.columns, "pc1", "pc2", "pc3"]


def test_discriminants_do_not_depend_on_the_scaling(iris):
    found = hedgerow.reduce(iris, method="lda", target="species")
    peer = LinearDiscriminantAnalysis().fit(iris[:, :4].to_numpy(), iris["species"])
    np.testing.assert_allclose(found.explained_variance, peer.explained_variance_ratio_)
    np.testing.assert_allclose(
        np.abs(found.coordinates), np.abs(peer.transform(iris[:, :4].to_numpy()))
    )
    with pytest.raises(HedgerowError, match="--target"):
        hedgerow.reduce(iris, method="lda")
    with pytest.raises(HedgerowError, match="at most 2"):
        hedgerow.reduce(iris, method="lda", target="species", components=3)


def test_factors_equal_a_fit_on_every_row():
    cells = load_wine().data
    found = hedgerow.reduce(pl.DataFrame(cells), method="factor")
    peer = FactorAnalysis(3, tol=1e-4, svd_method="lapack", rotation="varimax").fit(scale(cells))
    order = np.argsort(-np.square(peer.components_).sum(axis=1))
    np.testing.assert_allclose(
        np.abs(found.loadings[:, 1:].to_numpy()), np.abs(peer.components_[order].T), atol=0.01
    )
    np.testing.assert_allclose(
        np.abs(found.coordinates), np.abs(peer.transform(scale(cells))[:, order]), atol=0.05
    )


def test_tsne_keeps_neighbours_even_for_rows_outside_its_sample(iris, monkeypatch):
    monkeypatch.setattr("hedgerow.discover.reducing._TSNE_ROWS", 100)
    found = hedgerow.reduce(iris, method="t-SNE", ignore="species")
    assert trustworthiness(scale(iris[:, :4].to_numpy()), found.coordinates) > 0.95
    assert (found.loadings, found.fitted_rows) == (None, 100)


@pytest.mark.parametrize("method", ["pca", "lda", "factor", "tsne"])
def test_the_command_on_a_mixed_table(method, run, credit_csv):
    pl.read_csv(credit_csv)[:120].write_csv("credit.csv")
    words = ("--target", "class", "--out", "out.parquet", "--report", "page.html", "--json")
    found = json.loads(run("reduce", "credit.csv", "--method", method, *words).stdout)
    written = pl.read_parquet("out.parquet")
    assert np.isfinite(written[found["components"]].to_numpy()).all()
    assert "class" not in found["columns"]
    assert method == "tsne" or any("=" in own for own in found["loadings"][found["components"][0]])


def test_any_column_colours_the_plot_in_a_browser(iris, tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the path")
    hedgerow.reduce(iris, colour="species", report=tmp_path / "page.html")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page()
        page.goto((tmp_path / "page.html").as_uri())

        def n_dots_by_colour():
            fills = page.locator("circle").evaluate_all(
                "all => all.map(own => getComputedStyle(own).fill)"
            )
            return np.unique(fills, return_counts=True)[1].tolist()

        assert n_dots_by_colour() == [50, 50, 50]
        assert "<b>setosa" in page.locator("#keys0").inner_text()
        page.locator("label", has_text="petal length").click()
        assert len(n_dots_by_colour()) == 5
