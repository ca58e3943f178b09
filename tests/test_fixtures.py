"""Model files that earlier releases wrote. If one fails, mend the reader and keep the file."""

import json
import typing

import pytest

import hedgerow
from fixtures.make import FOLDER, NETS, RECIPES, ROWS, answers
from hedgerow.models.links import LINKS
from hedgerow.models.pipeline import KINDS, Predictor
from hedgerow.tables.features import Feature

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")


@pytest.mark.parametrize("name", RECIPES | NETS)
def test_a_kept_file_opens_and_predicts_as_it_did(name):
    if name in NETS:
        pytest.importorskip("transformers" if name == "pretrained" else "torch")
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    found = answers(FOLDER / f"{name}.hedgerow")
    # Sums differ in their last digits between CPUs, and a drawn pixel may round the other way.
    error = {"gan": 0.5, "cnn": 1e-4, "pretrained": 1e-4}.get(name, 1e-9)
    assert list(found) == list(expected)
    for column, values in expected.items():
        assert found[column] == pytest.approx(values, abs=error), column


def test_a_kept_file_serves_the_other_verbs():
    path = FOLDER / "boosting.hedgerow"
    assert "size" in str(hedgerow.explain(path, ROWS))
    assert "size" in hedgerow.load(path).readable.to_text()
    assert "size" in hedgerow.export(path, "sql")
    assert hedgerow.evaluate(path, ROWS).summary()["rows"] == 16
    assert not hedgerow.drift(path, ROWS).drifted


def with_subclasses(kinds):
    return {own for kind in kinds for own in (kind, *with_subclasses(kind.__subclasses__()))}


def test_every_stored_form_has_a_kept_file():
    models = [hedgerow.load(FOLDER / f"{name}.hedgerow") for name in RECIPES]
    pipelines = [own.pipeline for own in models]
    predictors = [own for pipeline in pipelines for own in pipeline.predictors]
    forms = typing.get_args(typing.get_type_hints(Predictor)["form"])
    assert {type(own.form) for own in predictors} == with_subclasses(forms)
    assert {getattr(own.form, "link", None) for own in predictors} == {None, *LINKS}
    assert {own.outcome.kind for own in pipelines} == set(KINDS)
    features = {type(own) for pipeline in pipelines for own in pipeline.schema.features}
    assert features == set(typing.get_args(Feature))
    classes = {name for name in hedgerow.__all__ if name[0].isupper()} - {"HedgerowError"}
    assert classes <= {type(own).__name__ for own in models}
    designs = [own.design for own in predictors if own.design]
    for stages in (pipelines, predictors, designs):
        for name in stages[0].__dataclass_fields__:
            values = (getattr(own, name) for own in stages)
            assert any(own.size if hasattr(own, "size") else own for own in values), name
