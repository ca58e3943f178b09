"""The model file: what it holds, and what happens when it is not as it was written."""

import contextlib
import copy
import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import hedgerow
from hedgerow import HedgerowError
from hedgerow.models.archive import open_archive, write_archive
from hedgerow.models.combining import Combiner


@pytest.fixture
def rows(credit_csv):
    return hedgerow.read_table(credit_csv)[:120].select("duration", "purpose", "age", "class")


@pytest.fixture
def saved(rows, tmp_path):
    forest = hedgerow.RandomForestClassifier(3, random_state=0).fit(
        rows.drop("class"), rows["class"], rows["age"]
    )
    hedgerow.save(forest, path := tmp_path / "forest.hedgerow")
    return path


def test_holds_only_json_and_plain_arrays(saved):
    with zipfile.ZipFile(saved) as archive:
        assert json.loads(archive.read("model.json"))["version"] == 1
        for name in set(archive.namelist()) - {"model.json"}:
            assert np.load(archive.open(name), allow_pickle=False).dtype == np.uint8


def test_a_newer_file_says_to_upgrade(saved):
    write_archive(saved, {"version": 2, "anything": "else"})
    with pytest.raises(HedgerowError, match=r"newer hedgerow.*upgrade"):
        hedgerow.load(saved)


def test_truncated_and_foreign_files(saved):
    whole = saved.read_bytes()
    for content in (b"a,b\n1,2\n", *(whole[:size] for size in range(0, len(whole), 97))):
        saved.write_bytes(content)
        with pytest.raises(HedgerowError, match="damaged, or is not a hedgerow model"):
            hedgerow.load(saved)


def test_a_flipped_bit_is_refused_or_harmless(saved, rows, rng):
    whole, expected = saved.read_bytes(), hedgerow.load(saved).predict_proba(rows)
    for at in rng.integers(len(whole), size=400):
        damaged = bytearray(whole)
        damaged[at] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        with contextlib.suppress(HedgerowError):
            np.testing.assert_array_equal(hedgerow.load(saved).predict_proba(rows), expected)


def places(item):
    for key in (
        item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ()
    ):
        yield item, key
        yield from places(item[key])


def corruptions(value, rng):
    yield from (None, -1, 2**40, "text", [], {})
    if isinstance(value, np.ndarray) and value.size and value.dtype.kind in "uf":
        yield from (value[:-1], value[None], value[::-1], value.astype(float), np.zeros_like(value))
        for extreme in (0, 1, 200, 2**62, np.nan if value.dtype.kind == "f" else 7):
            changed = value.astype(np.uint64 if value.dtype.kind == "u" else value.dtype)
            changed.flat[rng.integers(value.size)] = extreme
            yield changed


def corrupt_in_turn(saved, rng, sections=None):
    """Rewrite the file with one wrong value after another, and pause after each."""
    with open_archive(saved) as original:
        document = copy.deepcopy(original)
    for holder, key in list(places([document[own] for own in sections] if sections else document)):
        value = holder[key]
        for holder[key] in corruptions(value, rng):
            write_archive(saved, document)
            yield
        holder[key] = value


def test_a_well_formed_file_with_wrong_contents_never_crashes(saved, rows, rng):
    n_refused = 0
    for _ in corrupt_in_turn(saved, rng):
        try:
            forest = hedgerow.load(saved)
            assert forest.predict_proba(rows).shape == (len(rows), 2)
        except HedgerowError:
            n_refused += 1
        else:
            assert all(tree.to_text() for tree in forest)
    assert n_refused > 500


@pytest.mark.parametrize(
    "model",
    [
        hedgerow.GradientBoostingClassifier(n_estimators=2, random_state=0),
        hedgerow.C50Classifier(costs=1 - np.eye(3), feature_costs=[1, 2, 3], confidence=None),
        hedgerow.RuleSetClassifier(),
    ],
)
def test_other_forms_with_wrong_contents_never_crash(model, rows, rng, tmp_path):
    X, y = rows.drop("age"), rows["age"] // 30
    hedgerow.save(model.fit(X, y), saved := tmp_path / "model")
    n_refused = 0
    for _ in corrupt_in_turn(saved, rng):
        try:
            model = hedgerow.load(saved)
            assert model.predict_proba(rows).shape == (len(rows), 3)
            assert str(hedgerow.explain(model))
            if hasattr(model, "shap_values"):
                assert model.shap_values(rows[:2]).shape == (2, 3, 3)
        except HedgerowError:
            n_refused += 1
    assert n_refused > 300


@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
@pytest.mark.parametrize("name", ["polynomial", "svm", "knn", "adaboost"])
def test_trained_models_with_wrong_contents_never_crash(name, rng, tmp_path):
    rows = pl.DataFrame({"x": rng.random(40), "kind": ["a", "b"] * 20, "y": rng.random(40)})
    fixed = {"n_estimators": 2} if name == "adaboost" else {}
    hedgerow.train(
        rows,
        "y",
        models=name,
        set=fixed,
        pca=2 * (name == "knn") or None,
        out=(saved := tmp_path / "model"),
    )
    n_refused = 0
    for _ in corrupt_in_turn(
        saved, rng, ("pipeline",) if name != "svm" else ("errors", "training")
    ):
        try:
            with np.errstate(all="ignore"):
                model = hedgerow.load(saved)
                assert model.predict_interval(rows).shape == (40, 2)
                assert str(model) + str(hedgerow.explain(model))
        except HedgerowError:
            n_refused += 1
    assert n_refused > 100


def test_an_array_that_claims_to_be_huge_is_refused(saved):
    with open_archive(saved) as document:
        entry = {"$array": "0.npy", "dtype": "<f8", "shape": [2**33]}
        write_archive(saved.with_suffix(".bad"), {**document, "a": entry})
    with pytest.raises(HedgerowError, match="damaged"):
        hedgerow.load(saved.with_suffix(".bad"))


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    before, forest = saved.read_bytes(), hedgerow.load(saved)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(HedgerowError, match="No space left"):
        hedgerow.save(forest.set_params(verbose=1), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_only_fitted_hedgerow_models_are_saved(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        hedgerow.save(hedgerow.RandomForestRegressor(), tmp_path / "model")
    with pytest.raises(HedgerowError, match="not a dict"):
        hedgerow.save({}, tmp_path / "model")


def test_every_stage_of_the_pipeline_is_stored(rows, tmp_path):
    tree, forest = (hedgerow.train(rows, "class", models=name) for name in ("cart", "forest"))
    predictors = tree.pipeline.predictors + forest.pipeline.predictors
    blend = replace(
        tree.pipeline, predictors=predictors, combiner=Combiner((0.25, 0.75)), threshold=0.8
    )
    replace(tree, pipeline=blend).save(tmp_path / "blend")
    loaded = hedgerow.load(tmp_path / "blend")
    matrix = blend.schema.encode(rows)
    expected = 0.25 * predictors[0].answers(matrix) + 0.75 * predictors[1].answers(matrix)
    np.testing.assert_allclose(loaded.predict_proba(rows), expected)
    np.testing.assert_array_equal(
        loaded.predict(rows), np.where(expected[:, 1] >= 0.8, "good", "bad")
    )


def test_infinite_thresholds_and_one_leaf_survive(tmp_path):
    X = pl.DataFrame({"x": [1.0, 2.0, np.inf, None, None, -np.inf]})
    for y in ([0, 0, 0, 1, 1, 2], [5] * 6):
        hedgerow.save(hedgerow.DecisionTreeRegressor().fit(X, y), tmp_path / "tree")
        assert hedgerow.load(tmp_path / "tree").predict(X).tolist() == y
