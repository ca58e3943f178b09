"""The examples of a table in parts: types from a sample, and levels and counts from every row."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.encoding import Encoder, Rows
from hedgerow.distributed.pieces import Pieces, open_pieces
from hedgerow.distributed.rarities import draw_rare_rows
from hedgerow.distributed.sampling import Drawn, chances, draw_sample, sample_share
from hedgerow.distributed.surveying import survey
from hedgerow.engine.boosting.leader import MAX_ROWS
from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.tables.learning import learn_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.labels import are_row_numbers
from hedgerow.tables.reading import Table, find_name, find_names
from hedgerow.tables.rereading import NEW_LEVEL
from hedgerow.trees.targets import Labels
from hedgerow.workflow.examples import MOST_CLASSES, Examples, Roles, group_numbers, load_examples


class Sampled(NamedTuple):
    table: Pieces
    encoder: Encoder
    rows: Rows
    rare: list[Rows]  # for the bins alone, since they are no fair sample
    n_rows: int  # of the whole table, that can be learned from


def load_sampled(
    cluster: Cluster,
    data: Any,
    options: ReadOptions,
    roles: Roles,
    task: str | None,
    export_to: str | None,
    seed: int,
) -> tuple[Examples, Sampled]:
    pieces = open_pieces(cluster, data, options)
    source, names = pieces.source, pieces.empty.columns
    if pieces.n_rows > MAX_ROWS:
        raise HedgerowError(f"{source.name} has over {MAX_ROWS:,} rows, which is the limit.")
    target = find_name(roles.target, names, source.name)
    drawn, firsts = draw_sample(cluster, pieces, target, MOST_CLASSES, seed)
    is_whole = len(drawn.numbers) == pieces.n_rows
    shown = drawn if firsts is None else drawn.plus(_lacking(firsts, drawn, target))
    unused = {target, *find_names(roles.ignore, names, source.name)}
    used = [] if is_whole else [name for name in names if name not in unused]
    if rare := draw_rare_rows(cluster, pieces, drawn, used, seed):
        shown = shown.plus(rare.where(~np.isin(rare.numbers, shown.numbers)))
    table = _as_table(
        pieces, shown, {find_name(own, names, source.name) for own in filter(None, roles[:4])}
    )
    examples = load_examples(table, roles, task, export_to, str if is_whole else _of_a_sample)
    encoder = _encoder(table, roles, examples)
    examples = examples._replace(data=examples.data.of_rows(np.arange(0)))  # frees its matrix

    found = survey(cluster, pieces, encoder)
    encoder = encoder._replace(schema=found.completed(encoder.schema))
    if is_whole:
        notify("A table this small trains sooner as one file, or without --scheduler.")
    elif n_left_out := pieces.n_rows - int(found.class_rows.sum()):
        lacking = " or ".join(f'"{name}"' for name in encoder.roles.names)
        examples.notices.append(f"Left out {counted(n_left_out, 'row')} with no {lacking}.")
        notify(examples.notices[-1])
    told = "\n".join(examples.notices)
    for notice in found.findings.notices(but=NEW_LEVEL):
        if notice.partition(" has ")[0] not in told:
            examples.notices.append(notice.replace(", scored as ", ", read as "))
            notify(examples.notices[-1])

    # Free text makes many columns, so fewer rows can be kept.
    is_kept = chances(drawn.numbers, seed) < sample_share(pieces.n_rows, encoder.schema.n_columns)
    kept = drawn.where(is_kept)
    if firsts is not None and encoder.outcome.classes:
        kept = kept.plus(_lacking(firsts, kept, target))
    reader = encoder.reader(replace(source))
    rows = _joined(list(encoder.rows([kept.batch], reader)))
    rare_rows = list(encoder.rows([rare.batch] if rare else [], reader))
    examples = examples._replace(
        data=rows.data,
        times=rows.times,
        groups=None if rows.groups is None else group_numbers(rows.groups),
        class_rows=found.class_rows,
    )
    needed = pieces.of_columns(encoder.names)
    return examples, Sampled(needed, encoder, rows, rare_rows, examples.n_rows)


def _lacking(firsts: Drawn, drawn: Drawn, target: str) -> Drawn:
    """So that a class is known, however rare it is."""
    both = drawn.plus(firsts).cells.get_column(target).alias("")
    return firsts.where(both.is_first_distinct()[len(drawn.numbers) :])


def _as_table(pieces: Pieces, drawn: Drawn, with_roles: set[str]) -> Table:
    """A column that counts the rows no longer looks so in a sample, and is named as one here."""
    source, places = pieces.source, pl.Series(np.arange(len(drawn.numbers)) - drawn.numbers)
    counters = [
        own.name
        for own in drawn.cells.iter_columns()
        if own.dtype.is_integer()
        and own.name not in with_roles
        and are_row_numbers(
            "" if own.has_nulls() else own.name, own.cast(pl.Int64, strict=False) + places
        )
        and (own.cast(pl.Int64, strict=False) - pl.Series(drawn.numbers)).n_unique() == 1
    ]
    given = {
        find_name(name, drawn.cells.columns, source.name): own
        for name, own in source.options.types.items()
    }
    options = replace(source.options, types=dict.fromkeys(counters, "identifier") | given)
    return Table(replace(source, options=options), drawn.cells, [drawn.batch.lines])


def _of_a_sample(words: str) -> str:
    """Rows that are left out are counted later, over the whole table."""
    if re.match(r"Left out [\d,]+ rows? with", words):
        return ""
    return re.sub(r"(?<=\d) (rows?)\b", r" sampled \1", words)


def _encoder(table: Table, roles: Roles, examples: Examples) -> Encoder:
    weight, time, group = (
        own and table.name(own) for own in (roles.weight, roles.time, roles.group)
    )
    typed = table.typed(leave_out=set(table.cells.columns) - {weight, time})
    columns = {own.name: own for own in learn_columns(typed)[0].columns}
    data = examples.data
    return Encoder(
        data.schema,
        data.labels.outcome,
        examples.target,
        columns.get(weight or ""),
        columns.get(time or ""),
        group,
    )


def _joined(parts: list[Rows]) -> Rows:
    def of_all(arrays: Any, join: Any = np.concatenate) -> Any:
        return None if (arrays := list(arrays))[0] is None else join(arrays)

    each, numbers, times, groups = zip(*parts, strict=True)
    labels = Labels(each[0].labels.outcome, np.hstack([own.labels.values for own in each]))
    matrix, weights = of_all(own.matrix for own in each), of_all(own.weights for own in each)
    data = each[0]._replace(matrix=matrix, labels=labels, weights=weights)
    return Rows(data, of_all(numbers), of_all(times), of_all(groups, pl.concat))
