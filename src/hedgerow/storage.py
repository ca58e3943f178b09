"""`hedgerow.save` and `hedgerow.load`, for estimators and workflow models alike."""

from typing import Any

from hedgerow.files import PathLike
from hedgerow.models.archive import open_archive, write_archive
from hedgerow.models.model import Model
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


def load_pipeline(path: PathLike) -> Pipeline:
    """Only what scoring needs, which never includes scikit-learn."""
    with open_archive(path) as document:
        return unpack_pipeline(document["pipeline"])
