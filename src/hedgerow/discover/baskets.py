"""Baskets of items, from one basket a line, a long table, or an ordinary table."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.discover.items import table_items
from hedgerow.engine.arrays import Ints, Longs
from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.tables.frames import is_frame, is_gap, nameless_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.labels import as_labels
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.reading import Table, is_path, read_cells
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
_ROWS_SEEN, _FEW_VALUES = 2000, 10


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
        is_asked = layout.name or basket or item
        basket, found = _long_columns(cells, basket, item)
        if basket and found:
            return _of_long(table, basket, found)
        if listing := _listing(cells, item):
            reading = f'one basket a row, in "{listing}"'
            return _of_listing(table, _with_header(cells, listing), reading)
        if is_asked:
            if not (pair := _only_pair(cells, basket, found)):
                raise HedgerowError(
                    "Name a long table's columns with --basket and --item, "
                    f"of {listed(cells.columns)}."
                )
            return _of_long(table, *pair)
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
    owners, labels, reading = table_items(table, set(table.cells.columns) - set(cells.columns))
    return _coded(owners, labels, cells.height, source, reading)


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
    cells: pl.DataFrame, basket: str | None, item: str | None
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
    if pair := _only_pair(cells, basket, item):
        first, second = pair
        has_keys = 1 < sizes[first] < min(50, len(cells) / _FEW_VALUES)
        has_items = len(cells) / sizes[second] > 3 and cells.n_unique() > 0.6 * len(cells)
        if (item and sizes[first] > 1) or (has_items and (basket or has_keys)):
            return pair
    if basket and basket == item:
        raise HedgerowError("--basket and --item must name two different columns.")
    return basket, item


def _only_pair(cells: pl.DataFrame, basket: str | None, item: str | None) -> tuple[str, str] | None:
    """A table of just two plain columns has the basket first, unless either is known."""
    if cells.width != 2 or any(own.is_nested() for own in cells.dtypes):
        return None
    first, second = cells.columns
    return (second, first) if item == first or basket == second else (first, second)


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
