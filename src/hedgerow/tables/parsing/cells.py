"""Steps that the parsers of numbers and of dates share.

Each reads the plainly written cells with one fast cast, and takes apart only the distinct
*odd* cells that are left. A *convention* is a decimal mark, or an order of day, month and year.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from hedgerow.tables.values import GAP_WORDS

_SAMPLE_CELLS = 500


class Evidence(NamedTuple):
    """What a column's own cells say about its convention."""

    suited: tuple[str, ...]  # those that explain the most cells
    doubtful: str | None = None  # a cell whose value depends on the convention
    clash: tuple[str, ...] = ()  # two cells that no one convention explains
    n_proofs: int = 0  # distinct cells that rule out the others
    unlikely: str | None = None  # one that explains as many, but is not taken without a reason

    @property
    def proven(self) -> str | None:
        return self.suited[0] if len(self.suited) == 1 and not self.clash else None


def sample(cells: pl.Series) -> pl.Series:
    """Cells from all through the column, without its gaps."""
    step = len(cells) // _SAMPLE_CELLS | 1
    spread = cells.gather_every(step) if step > 1 else cells
    spread = spread.drop_nulls() if spread.has_nulls() else spread
    return spread if step == 1 or len(spread) > 50 else cells.drop_nulls().head(_SAMPLE_CELLS)


def odd_cells(cells: pl.Series, is_odd: pl.Series) -> pl.DataFrame:
    """Each distinct `text`, its `count`, and its `plain` form, which is null for a gap word."""
    counts = cells.filter(is_odd).drop_nulls().alias("text").value_counts()
    plain = (
        pl.col("text")
        .str.normalize("NFKC")
        .str.replace_all(r"[\p{Cf}\x00]", "")
        .str.replace_all(r"[\u2010-\u2015\u2212]", "-")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
        .str.to_lowercase()
    )
    is_gap = pl.col("plain").is_in(list(GAP_WORDS))
    return counts.with_columns(plain=plain).with_columns(plain=pl.when(~is_gap).then("plain"))


def weigh(odd: pl.DataFrame, conventions: Sequence[str], n_tolerated: int = 0) -> Evidence:
    """`odd` has a column for each convention: the cell's value, or null where it cannot be read."""
    fits = {own: odd["count"].filter(odd[own].is_not_null()).sum() for own in conventions}
    suited = tuple(own for own in conventions if fits[own] == max(fits.values()))
    values = [pl.col(own) for own in conventions]
    is_doubtful = pl.min_horizontal(values) != pl.max_horizontal(values)
    if len(suited) > 1:
        is_doubtful = pl.min_horizontal(suited) != pl.max_horizontal(suited)
    proofs = odd.filter(pl.col(suited[0]).is_not_null())
    misfits = odd.filter(pl.col(suited[0]).is_null() & pl.coalesce(values).is_not_null())
    rival = max((own for own in conventions if own != suited[0]), key=fits.__getitem__)
    proofs = proofs.filter(pl.col(rival).is_null())
    clash = (first(proofs), first(misfits)) if misfits["count"].sum() > n_tolerated else ()
    return Evidence(suited, first(odd.filter(is_doubtful)), tuple(filter(None, clash)), len(proofs))


def first(odd: pl.DataFrame) -> str | None:
    """The least in order, so that messages do not depend on a hash."""
    text = odd["text"].min()
    return None if text is None else str(text)


def with_odd_values(
    plain: pl.Series, cells: pl.Series, odd: pl.Series, values: pl.Series
) -> pl.Series:
    if odd.is_empty():
        return plain
    known = values.is_not_null()
    if not known.any():
        return plain
    return cells.replace_strict(
        odd.filter(known), values.filter(known), default=plain, return_dtype=plain.dtype
    )
