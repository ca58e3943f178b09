"""A table with more columns. One of its own that has the same name is kept under another."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import notify


def beside(table: Any, added: dict[str, Any]) -> Any:
    renamed = _renamed(table, added)
    if not isinstance(table, pl.DataFrame):
        plain = {
            name: own.to_numpy() if isinstance(own, pl.Series) else own
            for name, own in added.items()
        }
        return table.rename(columns=renamed).assign(**plain)
    kept = [own.alias(renamed.get(own.name, own.name)) for own in table.iter_columns()]
    new = [
        pl.Series(
            name, own.tolist() if isinstance(own, np.ndarray) and own.dtype == object else own
        )
        for name, own in added.items()
    ]
    return pl.DataFrame([*kept, *new])


def notify_of_renaming(table: Any, added: Collection[str]) -> None:
    for name, kept_as in _renamed(table, added).items():
        notify(f'The input already has a column "{name}", which is kept as "{kept_as}".')


def _renamed(table: Any, added: Collection[str]) -> dict[str, str]:
    taken, renamed = {*table.columns, *added}, {}
    for name in sorted(set(added) & set(table.columns)):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] = f"input_{renamed[name]}"
    return renamed
