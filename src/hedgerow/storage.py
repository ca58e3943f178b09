"""`hedgerow.save` and `hedgerow.load`, for estimators and workflow models alike."""

import os
from typing import Any

from hedgerow.files import PathLike
from hedgerow.model import Model
from hedgerow.models.archive import open_archive, write_archive
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.pipeline_format import pack_pipeline, unpack_pipeline


def save(fitted: Any, path: PathLike) -> None:
    """Write a fitted estimator or a `Model` to a model file, whole or not at all."""
    if isinstance(fitted, Model):
        fitted.save(path)
        return
    from hedgerow.trees.estimator_format import pack_estimator

    write_archive(
        path, {"estimator": pack_estimator(fitted), "pipeline": pack_pipeline(fitted.pipeline)}
    )


def load(path: PathLike) -> Any:
    """Read back what `save` wrote. The file holds no code, and is checked before it is used."""
    with open_archive(path) as document:
        pipeline = unpack_pipeline(document["pipeline"])
        if "estimator" not in document:
            return Model.unpack(document, pipeline)
        from hedgerow.trees.estimator_format import unpack_estimator  # imports scikit-learn

        return unpack_estimator(document["estimator"], pipeline)


def open_model(model: Any) -> tuple[Pipeline, Model | None]:
    """From a path, a `Model` or an estimator. Reading a file never imports scikit-learn."""
    if not isinstance(model, str | os.PathLike):
        return model.pipeline, model if isinstance(model, Model) else None
    with open_archive(model) as document:
        pipeline = unpack_pipeline(document["pipeline"])
        return pipeline, None if "estimator" in document else Model.unpack(document, pipeline)
