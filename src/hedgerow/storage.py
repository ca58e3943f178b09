"""`hedgerow.save` and `hedgerow.load`, for estimators and workflow models alike."""

import os
from typing import TYPE_CHECKING, Any, cast

from hedgerow.errors import HedgerowError, needs_extra
from hedgerow.files import PathLike
from hedgerow.model import Discovered, Model
from hedgerow.models.archive import SoundFileError, open_archive, require, write_archive
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.pipeline_format import pack_pipeline, unpack_pipeline

if TYPE_CHECKING:
    from hedgerow.images.model import ImageModel

_OF_PICTURES = "This is a model of pictures. Give predict, evaluate or explain a folder of them."


class OfPicturesError(SoundFileError):
    pass


def _is_of_pictures(model: Any) -> bool:
    return type(model).__module__.startswith("hedgerow.images")


def open_image_model(model: Any) -> "ImageModel":
    found = load(model) if isinstance(model, str | os.PathLike) else model
    if not (_is_of_pictures(found) and hasattr(found, "predict")):
        raise HedgerowError("This model does not classify pictures. Train one on a folder of them.")
    return cast("ImageModel", found)


def save(fitted: Any, path: PathLike) -> None:
    """Write a fitted estimator or a `Model` to a model file, whole or not at all."""
    if isinstance(fitted, Model | Discovered) or _is_of_pictures(fitted):
        fitted.save(path)
        return
    from hedgerow.trees.estimator_format import pack_estimator

    write_archive(
        path, {"estimator": pack_estimator(fitted), "pipeline": pack_pipeline(fitted.pipeline)}
    )


def load(path: PathLike) -> Any:
    """Read back what `save` wrote. The file holds no code, and is checked before it is used."""
    with open_archive(path) as document:
        if "images" in document:
            with needs_extra("neural"):
                from hedgerow.images.model import unpack_images
            return unpack_images(document["images"])
        pipeline = unpack_pipeline(document["pipeline"])
        if "training" in document:
            return Model.unpack(document, pipeline)
        if "estimator" not in document:
            require(pipeline.outcome.kind != "prediction", "its training is missing")
            return Discovered(pipeline)
        from hedgerow.trees.estimator_format import unpack_estimator  # imports scikit-learn

        return unpack_estimator(document["estimator"], pipeline)


def open_model(model: Any, verb_of_targets: str | None = None) -> tuple[Pipeline, Model | None]:
    """From a path, a `Model` or an estimator. Reading a file never imports scikit-learn."""
    if isinstance(model, str | os.PathLike):
        with open_archive(model) as document:
            if "images" in document:
                raise OfPicturesError(_OF_PICTURES)
            pipeline = unpack_pipeline(document["pipeline"])
            trained = Model.unpack(document, pipeline) if "training" in document else None
    elif _is_of_pictures(model):
        raise OfPicturesError(_OF_PICTURES)
    else:
        pipeline, trained = model.pipeline, model if isinstance(model, Model) else None
    if verb_of_targets and pipeline.outcome.kind != "prediction":
        raise HedgerowError(
            f"{verb_of_targets} needs a model of a target. For this one, use predict."
        )
    return pipeline, trained
