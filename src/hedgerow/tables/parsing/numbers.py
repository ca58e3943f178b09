"""Numbers as people write them: with either decimal mark, thousands, currency or a percent sign."""

import functools
import itertools
import math
import re
from typing import Any

import numpy as np
import polars as pl

from hedgerow.tables.frames import EXACT_INTEGERS
from hedgerow.tables.parsing.cells import Evidence, odd_cells, sample, weigh, with_odd_values
from hedgerow.tables.values import CURRENCY, GAP_WORDS, NUMBER_PARTS

MARKS = (".", ",")

_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}
_POINTED = r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$"
_PROOF_OF_A_COMMA = re.compile(r"(?m)^ *-?(?:0,\d+|\d+,(?:\d\d?|\d{4,})) *$")
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_CODE = r"^\s*(0\d+|\+\d{7,}|\d{17,})\s*$"  # leading zeros, a telephone, or too many digits to keep


class Numbers:
    """A column of text, taken apart as numbers."""

    def __init__(self, cells: pl.Series) -> None:
        # Python looks at the sample: a wide table cannot afford many calls to polars for a column.
        self._probe: list[str] = sample(cells).to_list()
        joined = "\n".join(self._probe)
        cells = cells.str.strip_chars(" ") if " " in joined else cells
        if gaps := [own for own in set(map(str.strip, self._probe)) if own.lower() in GAP_WORDS]:
            cells = cells.set(cells.is_in(gaps).fill_null(False), None)
        self._has_commas = False  # every cell is plain but for a decimal comma
        self.cells = cells
        self.plain = cells.cast(pl.Float64 if "." in joined else pl.Int64, strict=False)
        if (
            "," in joined
            and _PROOF_OF_A_COMMA.search(joined)
            and not cells.str.contains(".", literal=True).any()
        ):
            plain = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            if plain.null_count() == cells.null_count():
                self.plain, self._has_commas = plain, True

    @property
    def is_plain(self) -> bool:
        return self.plain.null_count() == self.cells.null_count()

    @functools.cached_property
    def odd(self) -> pl.DataFrame:
        return _read(odd_cells(self.cells, self.plain.is_null()))

    @functools.cached_property
    def _pointed(self) -> pl.DataFrame:
        """Plain cells such as 1.234, which under a decimal comma are thousands."""
        return _read(odd_cells(self.cells, self.cells.str.contains(_EITHER_MARK)))

    @functools.cached_property
    def evidence(self) -> Evidence:
        if self._has_commas:
            return Evidence(
                (",",), n_proofs=len(set(_PROOF_OF_A_COMMA.findall("\n".join(self._probe))))
            )
        if self.plain.dtype.is_integer():
            return Evidence(MARKS) if self.is_plain else weigh(self.odd, MARKS)
        n_proofs = len(set(itertools.islice(filter(_proves_a_point, self._probe), 10)))
        if n_proofs and (self.is_plain or self.odd[","].is_null().all()):
            return Evidence((".",), n_proofs=n_proofs)
        proofs = self.cells.filter(
            self.cells.str.contains(_POINTED) & ~self.cells.str.contains(_EITHER_MARK)
        ).head(10)
        seen = [self.odd, self._pointed, _read(odd_cells(proofs, proofs.is_not_null()))]
        return weigh(pl.concat(seen), MARKS)

    @functools.cached_property
    def units(self) -> dict[str, int]:
        """How many cells have each currency or unit. A percent sign is one too."""
        if self.is_plain:
            return {}
        marked = self.odd.filter(pl.col("unit") != "", pl.coalesce(MARKS).is_not_null())
        counts = marked.group_by("unit").agg(pl.sum("count")).sort("count", "unit", descending=True)
        return dict(counts.iter_rows())

    def values(
        self, mark: str, units: set[str] | None = None, has_points: bool = False
    ) -> pl.Series:
        """The mark decides only the cells that are in doubt. Other units give no value."""
        plain = self.plain
        if plain.dtype.is_float() and math.isnan(plain.sum()):
            plain = plain.fill_nan(None)
        is_regrouped = mark == "," and plain.dtype.is_float() and not self._has_commas
        if self.is_plain and not is_regrouped:
            return plain
        odd = pl.concat([self.odd, self._pointed]).unique("text") if is_regrouped else self.odd
        written = pl.coalesce(mark, *(own for own in MARKS if own != mark))
        digits = (
            pl.when(pl.col(mark).is_not_null() == (mark == "."))
            .then("by_point")
            .otherwise("by_comma")
        )
        if units is not None:
            odd = odd.filter(pl.col("unit").is_in(["", *units]))
        odd = odd.filter(written.is_not_null()).with_columns(digits=digits, value=written)
        if not has_points and "%" in odd["unit"]:  # in text, as 0.07 is not 7 / 100 in floats
            share = (
                (pl.col("digits") + "e-2").cast(pl.Float64, strict=False).fill_null(written / 100)
            )
            odd = odd.with_columns(value=pl.when(unit="%").then(share).otherwise("value"))
        elif self._are_whole(odd["digits"], is_regrouped):
            plain = plain if plain.dtype.is_integer() else self.cells.cast(pl.Int64, strict=False)
            return with_odd_values(plain, self.cells, odd["text"], odd["digits"].cast(pl.Int64))
        return with_odd_values(plain.cast(pl.Float64), self.cells, odd["text"], odd["value"])

    def _are_whole(self, digits: pl.Series, is_regrouped: bool) -> bool:
        if digits.cast(pl.Int64, strict=False).has_nulls():
            return False
        if self.plain.dtype.is_integer():
            return True
        n_whole = self.cells.cast(pl.Int64, strict=False).count()
        return self.plain.count() == n_whole + (self._pointed["count"].sum() if is_regrouped else 0)

    @property
    def look_whole(self) -> bool:
        """With 850 beside 1,230: fixed decimals would give 850,000, and free ones 1,23."""
        patterns = (r"^-?[1-9]\d{0,2}$", r"\d[.,]\d\d0$")
        return all(self.cells.str.contains(pattern).any() for pattern in patterns)

    def has_thousands(self, mark: str | None) -> bool:
        if mark == "," and not self._has_commas:
            return bool(self.cells.str.contains(r"\d\.\d{3}").any())
        return not self.is_plain and bool(self.odd["text"].str.contains(r"\d,\d{3}").any())

    @functools.cached_property
    def are_codes(self) -> bool:
        if self.plain.dtype.is_integer():
            ends: list[Any] = [self.plain.min() or 0, self.plain.max() or 0]
            if max(map(abs, ends)) > EXACT_INTEGERS:
                return True
        if re.search(_CODE, "\n".join(self._probe), re.MULTILINE):
            return True
        if len(self._probe) >= len(self.cells):
            return False
        padded = self.cells.filter(self.cells.is_between(pl.lit("00"), pl.lit("0:")))
        others = padded if self.is_plain else pl.concat([padded, self.odd["text"]])
        return bool(others.str.contains(_CODE).any())


def _proves_a_point(cell: str) -> bool:
    return bool(re.match(_POINTED, cell.strip()) and not re.match(_EITHER_MARK, cell.strip()))


def _read(odd: pl.DataFrame) -> pl.DataFrame:
    """Add each cell's `unit`, and for each mark its plain digits and its value."""
    parts = (
        pl.col("plain")
        .str.replace_all("\u2019", "'")
        .str.replace(r"^([-+]?)(inf(inity)?|∞)$", "${1}1e999")
        .str.replace(r"^(\p{Sc}) ?-$", "${1}0")  # as accountants write zero
        .str.extract_groups(NUMBER_PARTS)
    )
    signs = pl.col("sign") + pl.col("inner_sign") + pl.col("minus")
    closes = pl.col("close") + pl.col("outer_close")
    is_sound = (signs + closes).is_in(["", "+", "-", "()"]) & (
        pl.col("before").is_null() | pl.col("after").is_null() | (pl.col("before") == "$")
    )
    sign = pl.when(signs.is_in(["-", "("])).then(pl.lit("-")).otherwise(pl.lit(""))

    def plainly(mark: str, other: str) -> pl.Expr:
        # Groups of three, or of two and a last three, as in India.
        groups = "|".join(rf"([{own}]\d{{3}})+" for own in (other, "'", " "))
        grouped = rf"[1-9]\d{{0,2}}({groups}|(,\d\d)+,\d{{3}})"
        fits = pl.col("digits").str.contains(rf"^(\d*|{grouped})([{mark}]\d+)?$")
        digits = pl.col("digits").str.replace_all(rf"[{other}' ]", "").str.replace(",", ".")
        is_single = digits.str.count_matches(r"[.,]") < 2
        return pl.when(fits & is_sound & is_single).then(
            sign + digits + pl.col("power").fill_null("")
        )

    return (
        odd.with_columns(parts=parts)
        .unnest("parts")
        .select(
            "text",
            "count",
            unit=pl.coalesce("after", "before", pl.lit("")).str.strip_chars().replace(_SYMBOLS),
            by_point=plainly(".", ","),
            by_comma=plainly(",", "."),
        )
        .with_columns(
            pl.col("by_point").cast(pl.Float64, strict=False).alias("."),
            pl.col("by_comma").cast(pl.Float64, strict=False).alias(","),
        )
    )


def is_currency(unit: str) -> bool:
    return re.fullmatch(CURRENCY, unit) is not None


def are_points(numbers: pl.Series) -> bool:
    """Whether these, as percentages, would be written 12 and not 0.12."""
    sizes = np.abs(sample(numbers).cast(pl.Float64).to_numpy())
    return bool((sizes > 1).sum() > (sizes <= 1).sum())
