"""Baskets of items, from one basket a line, a long table, or an ordinary table."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Ints, Longs
from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.report.words import cell_text
from hedgerow.tables.frames import is_frame, is_gap, nameless_columns, polars_cells
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.labels import as_labels
from hedgerow.tables.parsing.small_types import TRUTH_MEANINGS
from hedgerow.tables.parsing.typed_column import TypedColumn, as_text
from hedgerow.tables.reading import Table, is_path, read_cells
from hedgerow.tables.schema import Column
from hedgerow.tables.sources.lists import LISTS
from hedgerow.tables.values import level_text

LAYOUTS = ("baskets", "long", "table")

_BASKET = re.compile(r"(?i)basket|order|trans|invoice|receipt|cart|ticket|bill|session|^t?id$")
_ITEM = re.compile(r"(?i)item|product|sku|description|article|goods")
_BUYER = re.compile(r"(?i)customer|member|client|user")
_KEY = re.compile(r"(?i)(id|no|number|code|key)$")
_DETAIL = re.compile(
    r"(?i)price|cost|count|qty|quant|amount|total|categ|type|group|date|time|status"
)
_NUMBERED = re.compile(r"(?i)(item|product|column|col)?[ _]?\(?s?\)?\d*")
_ROWS_SEEN, _FEW_VALUES, _N_RANGES = 2000, 10, 4


class Baskets(NamedTuple):
    """Basket `b` has `items[starts[b] : starts[b + 1]]`, each once and in rising order."""

    names: pl.Series  # of the items, the commonest first
    starts: Longs
    items: Ints
    reading: str  # how the input was taken, in words
    source: str

    @property
    def n_baskets(self) -> int:
        return len(self.starts) - 1


class Layout(NamedTuple):
    name: str | None = None
    basket: str | None = None
    item: str | None = None
    ignore: Sequence[str] = ()


def read_baskets(data: Any, options: ReadOptions, layout: Layout) -> Baskets:
    if isinstance(data, np.ndarray) and data.ndim == 2 and np.isin(data, (0, 1)).all():
        data = pl.DataFrame(data, list(map(str, range(data.shape[1]))), orient="row")
    if not (is_path(data) or is_frame(data)):
        return _of_lists(_given_lists(data), "the lists", "one basket a list")
    if (
        is_path(data)
        and layout.name in (None, "baskets")
        and not (layout.basket or layout.item or layout.ignore)
    ):
        is_sure = layout.name or ".txt" in Path(str(data).lower()).suffixes[-2:]
        options = replace(
            options, lists=lambda lines: bool(is_sure or _are_baskets(lines.to_list()))
        )
    table = read_cells(data, options)
    if table.source.format != LISTS:
        return _of_table(table, layout)
    lines = _without_header(table.cells[LISTS], options.header_row)
    return _of_listing(table, lines, "one basket a line")


def _given_lists(data: Any) -> list[list[str]]:
    try:
        baskets = list(data)
        if not any(isinstance(own, str) for own in baskets):
            return [[level_text(item) for item in own if not is_gap(item)] for own in baskets]
    except TypeError:
        pass
    raise HedgerowError("Give a path, a frame, or a list with a list of items for each basket.")


def _are_baskets(lines: Sequence[Sequence[str | None]]) -> bool:
    """Their lengths vary, with no holes or repeats, and an item may stand in any place."""
    lines = lines[:_ROWS_SEEN]
    filled = [[own for own in line if own and own.strip()] for line in lines]
    n_unfit = sum(
        len(set(own)) < len(own) or list(line[: len(own)]) != own
        for own, line in zip(filled, lines, strict=True)
    )
    firsts, seconds = ({own[at] for own in filled if len(own) > at} for at in (0, 1))
    is_mixed = 3 * len(firsts & seconds) >= min(len(firsts), len(seconds)) > 0
    lengths = set(map(len, filter(None, filled[len(lines) > _FEW_VALUES :])))  # less any header
    return len(lengths) > 1 and is_mixed and 5 * n_unfit < len(lines)


def _without_header(lines: pl.Series, header_row: int | None) -> pl.Series:
    if header_row is not None:
        return lines[header_row:]
    first = [own.strip() for own in lines[0] if own.strip()]
    is_named = all(map(_NUMBERED.fullmatch, first)) and any(own.isalpha() for own in "".join(first))
    if is_named and set(lines[1:].explode().str.strip_chars().unique()).isdisjoint(first):
        notify(f"Left out the first line, a header: {listed(first, 3)}.")
        return lines[1:]
    return lines


def _of_lists(lists: Sequence[Sequence[Any]], source: str, reading: str) -> Baskets:
    owners = np.arange(len(lists)).repeat(list(map(len, lists)))
    labels = pl.Series(list(itertools.chain.from_iterable(lists)), dtype=pl.String)
    return _of_pairs(owners, labels, source, reading)


def _of_pairs(owners: Longs, labels: pl.Series, source: str, reading: str) -> Baskets:
    """A basket with no item, such as a blank line, is none."""
    labels, notices = as_labels(None, labels.alias(""))
    for notice in notices:
        notify(f"{source} {notice}")
    owners, labels = owners[labels.is_not_null().to_numpy()], labels.drop_nulls()
    is_used = np.bincount(owners) > 0
    return _coded((is_used.cumsum() - 1)[owners], labels, int(is_used.sum()), source, reading)


def _coded(owners: Longs, labels: pl.Series, n_baskets: int, source: str, reading: str) -> Baskets:
    if not len(labels):
        raise HedgerowError(f"There are no items in {source}. Add some baskets.")
    names = (
        labels.alias("name").value_counts().sort("count", "name", descending=[True, False])["name"]
    )
    codes = labels.cast(pl.Enum(names)).to_physical().to_numpy()
    keys = np.sort(owners.astype(np.int64) << 32 | codes)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    starts = np.searchsorted(keys, np.arange(n_baskets + 1) << 32)
    return Baskets(names, starts, keys.astype(np.int32), reading, source)


def _of_table(table: Table, layout: Layout) -> Baskets:
    cells, source = table.cells.clone(), table.source.name
    for name in table.named(layout.ignore):
        cells.drop_in_place(name)
    if not (cells.height and cells.width):
        raise HedgerowError(f"There are no items in {source}. Add some rows.")
    item, basket = (own and table.name(own) for own in (layout.item, layout.basket))
    if layout.name in (None, "long") or basket or item:
        found_basket, found_item = _long_columns(cells, basket, item, False)
        if not (found_basket and found_item) and (listing := _listing(cells, item)):
            reading = f'one basket a row, in "{listing}"'
            return _of_listing(table, _with_header(cells, listing), reading)
        basket, item = _long_columns(cells, basket, item, bool(layout.name or basket or item))
        if basket and item:
            return _of_long(table, basket, item)
    if layout.name != "table" and not any(own.is_nested() for own in cells.dtypes):
        texts = {name: as_text(own) for name, own in nameless_columns(cells)}
        if _BASKET.search(key := cells.columns[0]) and texts[key].is_unique().all():
            del texts[key]
        frame = pl.DataFrame(texts)
        if layout.name == "baskets" or _are_baskets(frame[:_ROWS_SEEN].rows()):
            lines = frame.rows()
            items = set(itertools.chain.from_iterable(lines[:_ROWS_SEEN]))
            header = [table.source.written_names.get(own, own) for own in texts]
            first = header if items.intersection(header) else []
            return _of_lists([first, *lines], source, "one basket a row")
    return _of_ordinary(table, set(table.cells.columns) - set(cells.columns))


def _listing(cells: pl.DataFrame, item: str | None) -> str | None:
    """The column whose every cell is a whole basket, as a list or with commas."""
    for name, own in nameless_columns(cells):
        if item in (None, name) and own.dtype == pl.List:
            return name
        may_list = name == item or (item is None and (cells.width == 1 or _ITEM.search(name)))
        if may_list and own.dtype == pl.String and 3 * own.str.contains("[,;|]").sum() > len(own):
            pieces = _split(own[:_ROWS_SEEN]).explode().str.strip_chars()
            if pieces.n_unique() <= own[:_ROWS_SEEN].n_unique() or item or cells.width == 1:
                return name
    return None


def _with_header(cells: pl.DataFrame, name: str) -> pl.Series:
    """A lone column's header is the first basket, if it is made of items."""
    own = cells[name].alias("")
    if cells.width > 1 or own.dtype != pl.String:
        return own
    lists = _split(whole := pl.Series([name]).append(own))
    return whole if lists[1:].explode().is_in(lists[0].implode()).any() else own


def _split(cells: pl.Series) -> pl.Series:
    separator = max(",;|", key=lambda own: cells.str.contains(own, literal=True).sum())
    if cells.str.contains(r"^\[.*\]$").all():  # as Python and JSON write lists
        cells = cells.str.replace_all(r"""^\[['"]?|['"]?\]$""", "")
        return cells.str.replace_all(r"""['"], ?['"]""", ",").str.split(",")
    return cells.str.split(separator)


def _of_listing(table: Table, cells: pl.Series, reading: str) -> Baskets:
    lists = cells if cells.dtype == pl.List else _split(cells)
    lists = lists.filter(lists.list.len() > 0)
    owners = np.arange(len(lists)).repeat(lists.list.len().to_numpy())
    for notice in table.source.all_notices():
        notify(notice)
    return _of_pairs(owners, as_text(lists.explode()), table.source.name, reading)


def _long_columns(
    cells: pl.DataFrame, basket: str | None, item: str | None, is_sure: bool
) -> tuple[str | None, str | None]:
    """By their names or, of two columns, by the first holding many keys that each recur."""
    sizes = {
        name: len(own) / own.n_unique()
        for name, own in nameless_columns(cells)
        if not own.dtype.is_nested()
    }
    free = [own for own in sizes if own not in (basket, item) and not _DETAIL.search(own)]
    keys = [own for own in free if 1 < sizes[own] <= max(50, len(cells) ** 0.5)]
    named = [own for own in free if _ITEM.search(own)]
    item = item or min(named, key=lambda own: bool(_KEY.search(own)), default=None)
    for pattern in (_BASKET, _BUYER):
        fitting = [own for own in keys if pattern.search(own) and own not in named]
        basket = basket or max(fitting, key=lambda own: bool(_KEY.search(own)), default=None)
    if len(sizes) == cells.width == 2:
        first, second = cells.columns
        first, second = (second, first) if item == first or basket == second else (first, second)
        has_keys = 1 < sizes[first] < min(50, len(cells) / _FEW_VALUES)
        has_items = len(cells) / sizes[second] > 3 and cells.n_unique() > 0.6 * len(cells)
        if is_sure or (item and sizes[first] > 1) or (has_items and (basket or has_keys)):
            return first, second
    if is_sure and not (basket and item):
        raise HedgerowError(
            f"Name a long table's columns with --basket and --item, of {listed(cells.columns)}."
        )
    if basket and basket == item:
        raise HedgerowError("--basket and --item must name two different columns.")
    return basket, item


def _of_long(table: Table, basket: str, item: str) -> Baskets:
    keys = as_text(table.cells[basket].alias("")).str.strip_chars().replace("", None)
    notices = table.source.all_notices()
    if n_blank := keys.null_count():
        notices.append(f'Left out {counted(n_blank, "row")} with no "{basket}".')
    for notice in notices:
        notify(notice)
    labels = as_text(table.cells[item].filter(keys.is_not_null()))
    owners = keys.drop_nulls().rank("dense").to_numpy().astype(np.int64)
    reading = f'a long table, with the basket in "{basket}" and the item in "{item}"'
    return _of_pairs(owners, labels, table.source.name, reading)


def _of_ordinary(table: Table, ignored: set[str]) -> Baskets:
    typed = table.typed(ignored)
    notices = table.notices(typed)
    unfit = [own.name for own in typed if own.type in ("identifier", "text", "other")]
    if unfit:
        notices.append(f"Left out {listed(unfit)}: identifiers and free text make no items.")
    for notice in notices:
        notify(notice)
    typed = [own for own in typed if own.name not in unfit and own.type != "empty"]
    marks = [_marks(own) for own in typed]
    if all(own is not None for own in marks):
        reading = "a table with a column for each item"
        columns: Iterator[pl.Series] = (
            pl.Series([None, own.name]).gather(is_bought.astype(np.uint8))
            for own, is_bought in zip(typed, marks, strict=True)
            if is_bought is not None
        )
    else:
        reading = "a table, with each column's value as an item"
        columns = (f"{own.name}=" + _values(own) for own in typed)
    parts = [(own.is_not_null().arg_true().to_numpy(), own.drop_nulls()) for own in columns]
    owners = np.concatenate([np.zeros(0, np.int64), *(own for own, _ in parts)])
    labels = pl.concat([pl.Series(dtype=pl.String), *(own for _, own in parts)])
    return _coded(owners, labels, len(table.cells), table.source.name, reading)


def _marks(column: TypedColumn) -> Any:
    """Whether each row has the item, if the column says no more than that."""
    values = column.values.alias("")
    if len(distinct := values.drop_nulls().unique()) > 3:
        return None
    words = as_text(distinct).str.to_lowercase()
    meanings = TRUTH_MEANINGS | {"x": True, "?": False}
    if not set(words) <= (meanings.keys() - {"y", "n", "yes", "no"}):
        return None
    present = distinct.filter([meanings[own] for own in words])
    return values.is_in(present.implode()).fill_null(False).to_numpy()


def _values(column: TypedColumn) -> pl.Series:
    """Many numbers become a few ranges of about equal counts."""
    values = column.values.alias("")
    if column.type in ("category", "code") or values.n_unique() <= _FEW_VALUES:
        return as_text(values)
    kind, cells, _ = polars_cells(values)
    is_known, own = ~np.isnan(cells), Column(column.name, kind or "number")
    known = np.sort(cells[is_known]).astype(float)
    highs = np.unique(known[np.arange(1, _N_RANGES + 1) * len(known) // _N_RANGES - 1])
    lows = known[np.append(0, np.searchsorted(known, highs[:-1], "right"))]
    ranges = [
        " to ".join(dict.fromkeys(cell_text(own, end) for end in ends))
        for ends in zip(lows.tolist(), highs.tolist(), strict=True)
    ]
    return pl.Series([*ranges, None]).gather(np.searchsorted(highs, cells))
