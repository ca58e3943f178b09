"""A whole pipeline as one SELECT."""

import csv
from collections.abc import Iterable, Sequence

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, listed
from hedgerow.exports.lowering import Lowering
from hedgerow.exports.sql.dialects import Dialect
from hedgerow.exports.sql.duckdb_target import DuckDbTarget
from hedgerow.exports.sql.query import Part
from hedgerow.exports.sql.target import SqlTarget
from hedgerow.exports.sql.trees import TreeWriter
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.pipeline import Pipeline, plain_labels
from hedgerow.models.rule_list import RuleList

MOST_TREE_VALUES = 5_000_000  # nodes times classes, which is some 100 MB of SQL

_MOST_READABLE_NODES = 2000


def sql_text(pipeline: Pipeline, dialect: Dialect, table: str, carry: Sequence[str]) -> str:
    """`carry` names the table's columns that the result repeats."""
    schema, names = pipeline.schema, list(pipeline.columns(np.empty((0, pipeline.outcome.width))))
    _refuse_alike(
        dialect, (schema.column(index).name for index in range(schema.n_inputs)), "Rename one"
    )
    _refuse_alike(dialect, names, "Rename one class")
    _refuse_huge(pipeline)
    if clashes := set(carry) & set(names):
        raise HedgerowError(f"The result has its own column {listed(clashes)}. Carry another.")
    kind = DuckDbTarget if dialect.name == "duckdb" else SqlTarget
    target = kind(schema, dialect, _is_readable(pipeline))
    lowering = Lowering(pipeline, target)
    answers = _readable(lowering, target) if target.is_readable else _computed(lowering, target)
    carried = {name: target.query.add([target.cell(name)], True, name) for name in carry}
    return target.query.text({**carried, **dict(zip(names, answers, strict=True))}, _path(table))


def _path(table: str) -> list[str]:
    """A period parts a schema from its table, unless it is inside double quotes."""
    (parts,) = csv.reader([table], delimiter=".") if table.isprintable() else ([table],)
    if not (parts and all(parts)):
        raise HedgerowError(f'--table cannot be "{table}". Write it as table or schema.table.')
    return parts


def _refuse_alike(dialect: Dialect, names: Iterable[str], remedy: str) -> None:
    seen: dict[object, str] = {}
    for name in names:
        if (other := seen.setdefault(dialect.name_key(name), name)) != name:
            raise HedgerowError(
                f'{dialect.name} cannot tell the columns "{other}" and "{name}" apart. '
                f"{remedy}, and train again."
            )


def _refuse_huge(pipeline: Pipeline) -> None:
    forests = [own.form.trees for own in pipeline.predictors if isinstance(own.form, Ensemble)]
    if sum(len(own.nodes) * own.values.shape[1] for own in forests) > MOST_TREE_VALUES:
        raise HedgerowError(
            f"This model's trees hold over {MOST_TREE_VALUES:,} values, the limit for one query. "
            "Train it again with --export-to sql, or with fewer trees, or use --to onnx."
        )


def _is_readable(pipeline: Pipeline) -> bool:
    predictor, *others = pipeline.predictors
    if others or predictor.design or pipeline.calibrator:
        return False
    form = predictor.form
    is_tree = isinstance(form, Ensemble) and not isinstance(form, BoostedTrees)
    if is_tree:
        trees = predictor.ensemble.trees
        return trees.n_trees == 1 and len(trees.nodes) <= _MOST_READABLE_NODES
    return isinstance(form, RuleList)


def _computed(lowering: Lowering, target: SqlTarget) -> list[Part]:
    parts, classes = [], lowering.pipeline.outcome.classes
    for index, (answers, chosen) in enumerate(lowering.outputs()):
        if chosen is not None:
            labels = list(map(target.dialect.literal, plain_labels(classes[index])))
            parts.append(target.choice(chosen.handle[0], labels))
        parts += answers.handle * (lowering.pipeline.outcome.kind != "cluster")
    return parts


def _readable(lowering: Lowering, target: SqlTarget) -> list[Part]:
    """Each result is the tree or the rules, with the final values at the leaves."""
    pipeline, predictor = lowering.pipeline, lowering.pipeline.predictors[0]

    def results(values: Floats) -> list[list[str]]:
        columns = pipeline.columns(predictor.smoothed(values)).values()
        return [list(map(target.dialect.literal, plain_labels(own))) for own in columns]

    if isinstance(form := predictor.form, RuleList):
        tests = [own.handle[0].parts for own in lowering.rules(form)]
        return [target.cases(tests, own) for own in results(form.values)]
    forest = lowering.forest(predictor, predictor.ensemble)
    writer = TreeWriter(target, forest)
    trees = [target.query.add(writer.parts(0, own)) for own in results(forest.table.values)]
    if not (isinstance(form, MultiwayTrees) and forest.columns):
        return list(trees)
    gaps = (own.numbers.map("IsNaN").then(1, 0) for own in forest.columns.values())
    has_gap = target.named(target.join(list(gaps)).max() > 0, "has a gap")
    return [
        target.cases([has_gap.handle], [target.query.add([shared], is_kept=True), tree])
        for shared, tree in zip(_computed(lowering, target), trees, strict=True)
    ]
