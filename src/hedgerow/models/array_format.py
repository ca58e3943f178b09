"""Designs and array forms in a model file."""

from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.array_forms import Kernel, Layers, Neighbours, Votes
from hedgerow.models.design import Curve, Design, Indicators, Projection
from hedgerow.models.links import LINKS
from hedgerow.models.tree_format import pack_ensemble, unpack_ensemble
from hedgerow.tables.schema import Schema

ArrayForm = Layers | Kernel | Neighbours | Votes
ARRAY_FORMS = ("layers", "kernel", "neighbours", "votes")


def finite(array: Any, *shape: int | None) -> Floats:
    numbers = checked(np.array(array) if isinstance(array, list | float) else array, "f", *shape)
    require(np.isfinite(numbers).all(), "a number is not finite")
    return numbers.astype(np.float64)


def pack_design(design: Design) -> Document:
    return {
        "curves": [
            own._replace(knots=own.knots.tolist(), heights=own.heights.tolist())._asdict()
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
        return Curve(column, knots, heights, float(finite(own["gap_height"])), extends)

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
        return {"form": "neighbours", **vars(form)}
    return {"form": "votes", "tree_weights": form.weights, **pack_ensemble(form.ensemble)}


def unpack_array_form(stored: Document, n_inputs: int) -> ArrayForm:
    if stored["form"] == "layers":
        return _unpack_layers(stored, n_inputs)
    if stored["form"] == "votes":
        ensemble = unpack_ensemble(stored, n_inputs)
        return Votes(ensemble, _positive(stored["tree_weights"], ensemble.trees.n_trees))
    rows = finite(stored["rows"], None, n_inputs)
    if stored["form"] == "kernel":
        return Kernel(
            rows, float(_positive(stored["gamma"])), _unpack_layers(stored["head"], len(rows))
        )
    targets = finite(stored["targets"], len(rows), None)
    weights = _positive(stored["weights"], len(rows))
    return Neighbours(rows, targets, weights, whole(stored["count"], 1, len(rows)))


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
