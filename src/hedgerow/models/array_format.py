"""Designs and array forms in a model file."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.array_forms import Kernel, Layers, Neighbours, Votes
from hedgerow.models.design import Curve, Design, Indicators, Projection
from hedgerow.models.distance_forms import NOISE, Centres, Exemplars, LocalOutliers
from hedgerow.models.links import LINKS
from hedgerow.models.pipeline import ArrayForm
from hedgerow.models.tree_format import pack_ensemble, unpack_ensemble
from hedgerow.tables.schema import Schema

_OF_POINTS = {Centres: "centres", Exemplars: "exemplars", LocalOutliers: "local_outliers"}
ARRAY_FORMS = ("layers", "kernel", "neighbours", "votes", *_OF_POINTS.values())


def finite(array: Any, *shape: int | None) -> Floats:
    numbers = checked(np.array(array) if isinstance(array, list | float) else array, "f", *shape)
    require(np.isfinite(numbers).all(), "a number is not finite")
    return numbers.astype(np.float64)


def pack_design(design: Design) -> Document:
    return {
        "curves": [
            own._replace(knots=own.knots.tolist(), heights=own.heights.tolist())._asdict()
            | ({"gap_height": None} if math.isnan(own.gap_height) else {})
            for own in design.curves
        ],
        "indicators": [
            {"column": own.column, "codes": own.codes.tolist()} for own in design.indicators
        ],
        "products": design.products,
        "projection": design.projection and design.projection._asdict(),
    }


def unpack_design(stored: Document, schema: Schema) -> Design:
    def curve(own: Document) -> Curve:
        knots, extends = finite(own["knots"], None), own["extends"] is True
        require(len(knots) > extends and (np.diff(knots) > 0).all(), "a curve's knots are wrong")
        column = whole(own["column"], 0, schema.n_columns - 1)
        heights = finite(own["heights"], len(knots))
        gap_height = math.nan if own["gap_height"] is None else float(finite(own["gap_height"]))
        return Curve(column, knots, heights, gap_height, extends)

    def indicators(own: Document) -> Indicators:
        column = whole(own["column"], 0, schema.n_columns - 1)
        n_levels = len(schema.column(column).levels)
        return Indicators(
            column,
            n_levels,
            np.array([whole(code, 0, n_levels) for code in own["codes"]], np.int64),
        )

    terms = tuple(map(curve, stored["curves"])), tuple(map(indicators, stored["indicators"]))
    design = Design(*terms, checked(stored["products"], "i", None, 2))
    require(
        ((design.products >= 0) & (design.products < design.n_terms)).all(), "a product is wrong"
    )
    if (own := stored["projection"]) is None:
        return design
    projection = Projection(
        finite(own["centre"], design.width), finite(own["axes"], design.width, None)
    )
    return Design(*terms, design.products, projection)


def pack_array_form(form: ArrayForm) -> Document:
    if isinstance(form, Layers):
        return {"form": "layers", **vars(form)}
    if isinstance(form, Kernel):
        return {"form": "kernel", "rows": form.rows, "gamma": form.gamma, "head": vars(form.head)}
    if isinstance(form, Neighbours):
        return {"form": "neighbours", **_fields(form)}
    if isinstance(form, Votes):
        return {"form": "votes", "tree_weights": form.weights, **pack_ensemble(form.ensemble)}
    return {"form": _OF_POINTS[type(form)], **_fields(form)}


def _fields(form: ArrayForm) -> Document:
    """Without what it has worked out since."""
    return {own.name: getattr(form, own.name) for own in fields(form)}


def unpack_array_form(stored: Document, n_inputs: int) -> ArrayForm:
    if stored["form"] == "layers":
        return _unpack_layers(stored, n_inputs)
    if stored["form"] == "votes":
        ensemble = unpack_ensemble(stored, n_inputs)
        return Votes(ensemble, _positive(stored["tree_weights"], ensemble.trees.n_trees))
    if stored["form"] in _OF_POINTS.values():
        return _unpack_points(stored, finite(stored["points"], None, n_inputs))
    rows = finite(stored["rows"], None, n_inputs)
    if stored["form"] == "kernel":
        return Kernel(
            rows, float(_positive(stored["gamma"])), _unpack_layers(stored["head"], len(rows))
        )
    targets = finite(stored["targets"], len(rows), None)
    weights = _positive(stored["weights"], len(rows))
    return Neighbours(rows, targets, weights, whole(stored["count"], 1, len(rows)))


def _unpack_points(stored: Document, points: Floats) -> ArrayForm:
    require(size := len(points), "there are no points")
    if stored["form"] == "centres":
        fuzziness = stored["fuzziness"]
        require(fuzziness is None or float(finite(fuzziness)) > 1, "the fuzziness is wrong")
        return Centres(points, fuzziness)
    if stored["form"] == "local_outliers":
        figures = finite(stored["radii"], size), _positive(stored["densities"], size)
        return LocalOutliers(points, whole(stored["count"], 1, size - 1), *figures)
    labels = checked(stored["labels"], "i", size).astype(np.int64)
    reaches = None if stored["reaches"] is None else finite(stored["reaches"], size)
    require(labels.min() >= (0 if reaches is None else NOISE), "a cluster is out of range")
    return Exemplars(points, labels, reaches)


def _unpack_layers(stored: Document, n_inputs: int) -> Layers:
    weights, offsets = [], []
    for own_weights, own_offsets in zip(stored["weights"], stored["offsets"], strict=True):
        weights.append(finite(own_weights, n_inputs, None))
        n_inputs = weights[-1].shape[1]
        offsets.append(finite(own_offsets, n_inputs))
    require(stored["link"] in LINKS and weights and n_inputs, "the layers are wrong")
    require(stored["link"] != "logistic" or n_inputs == 1, "the layers are wrong")
    ceiling = None if stored["ceiling"] is None else float(finite(stored["ceiling"]))
    return Layers(tuple(weights), tuple(offsets), stored["link"], ceiling)


def _positive(array: Any, *shape: int) -> Floats:
    numbers = finite(array, *shape)
    require((numbers > 0).all(), "a weight is not positive")
    return numbers
