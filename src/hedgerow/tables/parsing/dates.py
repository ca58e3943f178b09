"""Dates, with or without a time, in the usual spellings.

A time with a zone is converted to UTC, and one without is taken as UTC.
"""

import contextlib
import datetime as dt
import functools
import re
import unicodedata
from collections.abc import Sequence

import polars as pl

from hedgerow.tables.parsing.cells import Evidence, odd_cells, sample, weigh, with_odd_values

ORDERS = ("dmy", "mdy", "ymd")
FIRST_YEAR = 1940  # of the hundred that a two-digit year may mean

_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"bst": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "jst": 9},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_CLOCK_FORMATS = (
    "%H:%M",
    "%H:%M:%S",
    "%H:%M:%S.%3f",
    "%H:%M:%S.%6f",
    "%H:%M:%S%.f",
)  # quickest first
_ISO_FORMATS = (
    "%Y-%m-%d",
    *(
        f"%Y-%m-%d{joint}{clock}{zone}"
        for zone in ("", "Z", "%#z")
        for joint in " T"
        for clock in _CLOCK_FORMATS
    ),
)
_OTHER_FORMATS = {
    order: [
        mark.join(parts) + clock
        for mark in "/.-"
        for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    ]
    for order, parts in (("dmy", ("%d", "%m", "%Y")), ("mdy", ("%m", "%d", "%Y")))
}
_MANY_CELLS = 20_000
# Each brings one family of spellings to three parts and then a time.
_REWRITES = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"^(\p{L}{3} \d\d?) (\d\d:\d\d:\d\d(?: [-+\w]+)?) (\d{4})$", "$1 $3 $2"),
    (r"(\d)(st|nd|rd|th|er)\b", "$1"),
    (r" (of|de|at|um|à) | uhr$| \([a-z ]+\)$", " "),
    (r"^(\w+[-/.]\w+[-/.]\d+)[- ](\d\d?)\.(\d\d)\.(\d\d)", "$1 $2:$3:$4"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", "$1-$2-$3"),
    (r"^(\d\d?)(\p{L}{3})(\d\d)", "$1 $2 $3"),
    (r"^((?:19|20)\d\d)[-/](\d\d)$", "$1-$2-01"),
    (r"^(\d\d?)[-/]((?:19|20)\d\d)$", "$2-$1-01"),
    (r"^(\p{L}+)[-., ]+(\d{4})$", "1 $1 $2"),
)
# These are too like other things to be taken for dates without the user's word.
_COMPACT = (
    (r"^(\p{L}{3,})[- ](\d\d)$", "01 $1 $2"),
    (r"^(\d)\.(\d\d?\.\d\d)\b", "0$1.$2"),
    (r"^(\d\d)\.(\d\.\d\d)\b", "$1.0$2"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3"),
    (r"^(\d{4})(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"),
)
CLOCK = (
    r"(?<hour>\d+)(?::(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)?"
)
_PARTS = (
    r"^(?<a>\d{1,4}|\p{L}+)(?<mark>[-/., ]+)(?<b>\d\d?|\p{L}+)(?<mark2>[-/., ]+)(?<c>\d{1,4})\.?"
    rf"(?:(?:[t_:]|,? |, | - ){CLOCK})?"
    r" ?(?<zone>[a-z]{1,4})? ?(?:(?<east>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?(?: [a-z]{3,4})?$"
)
SERIAL_OF_1970, _SERIAL_DAYS = 25_569, (61, 110_000)


class Dates:
    """A column of text, taken apart as dates. With `are_certain`, bare numbers are dates too."""

    def __init__(self, cells: pl.Series, are_certain: bool = False) -> None:
        self.cells, self.are_certain = cells, are_certain
        probe = sample(cells)
        example = max(probe.head(20), key=len, default="")
        self.plain = _in_one_format(cells, example, _ISO_FORMATS)
        self._plain_evidence = Evidence(ORDERS)
        if len(cells) > _MANY_CELLS and not self.plain.count():
            evidence = Dates(probe).evidence
            values = _in_one_format(cells, example, _OTHER_FORMATS.get(evidence.proven or "", ()))
            if values.null_count() == cells.null_count():
                self.plain, self._plain_evidence = values, evidence

    @property
    def is_plain(self) -> bool:
        return self.plain.null_count() == self.cells.null_count()

    @functools.cached_property
    def odd(self) -> pl.DataFrame:
        return _read(odd_cells(self.cells, self.plain.is_null()), self.are_certain)

    @functools.cached_property
    def evidence(self) -> Evidence:
        if self.is_plain:
            return self._plain_evidence
        # 25/01/24 could be in 2025, but only where years would then vary less than days.
        short = self.odd.filter("has_short_year")
        n_tolerated, n_fitting = self.cells.count() // 100, self.odd.select(ORDERS).count().row(0)
        if short["a"].n_unique() < short["c"].n_unique() or n_fitting[-1] > max(n_fitting[:-1]):
            return weigh(self.odd, ORDERS, n_tolerated)
        is_possible = len(short) and n_fitting[-1] == max(n_fitting)
        return weigh(self.odd, ORDERS[:2], n_tolerated)._replace(
            unlikely="ymd" if is_possible else None
        )

    def values(self, order: str) -> pl.Series:
        """Dates where no cell has a time of day, and otherwise times in UTC."""
        values = self.plain
        if order not in (*self._plain_evidence.suited, "any"):
            odd = _read(odd_cells(self.cells, self.cells.is_not_null()), self.are_certain)
            return self.cells.replace_strict(odd["text"], odd[order], default=None)
        if not self.is_plain:
            values = values.cast(pl.Datetime("us"))
            values = with_odd_values(values, self.cells, self.odd["text"], self.odd[order])
        if values.dtype != pl.Date and (values.to_physical() % 86_400_000_000 == 0).all():
            return values.cast(pl.Date)
        return values

    def values_in_any_order(self) -> pl.Series:
        """For telling which cells are dates at all."""
        return self.values("any")

    def have(self, trait: str) -> bool:
        """Whether any odd cell has it: `has_short_year`, `has_dots` or `is_serial`."""
        return not self.is_plain and bool(self.odd[trait].any())

    @property
    def mix_zones(self) -> bool:
        """Whether some times have a zone and others have none."""
        if self.is_plain:
            return False
        zoned = sample(self.cells.filter(self.plain.is_not_null())).str.contains(r":.*[-+Z]")
        return pl.concat([zoned, self.odd.drop_nulls("dmy")["has_zone"]]).n_unique() > 1


def _in_one_format(cells: pl.Series, example: str, formats: Sequence[str]) -> pl.Series:
    """The cells that are in the first of these formats that the example is in."""
    for form in formats:
        with contextlib.suppress(ValueError):  # Python's parser is far quicker to ask
            dt.datetime.strptime(example, re.sub(r"\.%\df|%\.f", ".%f", form).replace("#", ""))
            dtype = pl.Datetime("us") if ":" in form else pl.Date()
            if pl.Series([example]).str.strptime(dtype, form, strict=False).count():
                values = cells.str.strptime(dtype, form, strict=False, cache=False)
                values = values.dt.replace_time_zone(None) if "z" in form else values
                is_sound = values.dt.year().is_between(1000, 9999)  # 24-01-31 is not in the year 24
                return (
                    values
                    if is_sound.all()
                    else pl.select(pl.when(is_sound).then(values)).to_series()
                )
    return pl.repeat(None, len(cells), dtype=pl.Date, eager=True)


@functools.cache
def _months() -> dict[str, int]:
    """Every start of a name, of three letters or more, that fits only one month."""
    starts: dict[str, set[int]] = {}
    for month, names in enumerate(_MONTH_NAMES, 1):
        unaccented = unicodedata.normalize("NFD", names).encode("ascii", "ignore").decode()
        for name in f"{names} {unaccented}".split():
            for length in range(3, len(name) + 1):
                starts.setdefault(name[:length], set()).add(month)
    return {start: months.pop() for start, months in starts.items() if len(months) == 1}


def seconds_of_day() -> pl.Expr:
    """From the groups of `CLOCK`. Null for a bare hour, or an hour that am or pm cannot follow."""
    hour, half = pl.col("hour").cast(pl.Int32, strict=False), pl.col("half")
    hours = (
        pl.when(half.is_null() & pl.col("minute").is_not_null())
        .then(hour)
        .when(half.is_not_null() & (hour <= 12))
        .then(hour % 12 + 12 * (half == "p"))
    )
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    return hours * 3600.0 + _whole("minute").fill_null(0) * 60 + seconds


def _whole(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Int64, strict=False)


def _read(odd: pl.DataFrame, are_certain: bool) -> pl.DataFrame:
    """Add each cell's value in each order, and its traits."""
    text = pl.col("plain")
    for pattern, replacement in (*_REWRITES, *(_COMPACT if are_certain else ())):
        text = text.str.replace_all(pattern, replacement)
    parts = odd.with_columns(parts=text.str.strip_chars().str.extract_groups(_PARTS)).unnest(
        "parts"
    )
    parts = parts.with_columns(
        offset=_offset_from_midnight(),
        counted=_counted() if are_certain else pl.lit(None, pl.Datetime("us")),
    )
    a, b, c = (pl.col(part).str.len_chars() for part in "abc")
    is_named = _whole("a").is_null() | _whole("b").is_null()
    mark = pl.col("mark").str.strip_chars()
    # Without a month's name, 1.2.10 is a version and 12 3 45 is no date.
    is_sound = is_named | (
        (mark == pl.col("mark2").str.strip_chars())
        & (mark.is_in(["-", "/"]) | ((mark == ".") & ((a == 4) | (c == 4) | (a + b + c == 6))))
    )
    parts = parts.with_columns(
        dmy=_date("c", "b", "a"), mdy=_date("c", "a", "b"), ymd=_date("a", "b", "c")
    )
    # A month's name, or a year in full at the start, settles a cell's order by itself.
    settled = pl.when(is_named).then(pl.coalesce("mdy", "dmy", "ymd")).otherwise("ymd")
    is_settled = is_named | (a == 4)

    def in_order(order: str) -> pl.Expr:
        date = pl.when(is_settled).then(settled).otherwise(order)
        if order == "ymd":
            date = pl.coalesce("ymd", date)
        moment = pl.when(is_sound).then(date.cast(pl.Datetime("us")) + pl.col("offset"))
        return pl.coalesce(moment, "counted").alias(order)

    return parts.select(
        "text",
        "count",
        "a",
        "c",
        *map(in_order, ORDERS),
        has_short_year=((a < 4) | _whole("a").is_null()) & (c == 2),
        has_dots=mark == ".",
        has_zone=pl.col("zone").is_not_null() | pl.col("east").is_not_null(),
        is_serial=pl.col("counted").is_not_null(),
    ).with_columns(any=pl.coalesce(ORDERS))


def _date(year: str, month: str, day: str) -> pl.Expr:
    n_digits, number = pl.col(year).str.len_chars(), _whole(year)
    full_year = (
        pl.when(n_digits == 2)
        .then(FIRST_YEAR + (number - FIRST_YEAR) % 100)
        .when((n_digits == 4) & (number > 0))
        .then(number)
    )
    named = pl.col(month).replace_strict(_months(), default=None, return_dtype=pl.Int64)
    is_short = (pl.col(day).str.len_chars() <= 2) & (
        named.is_not_null() | (pl.col(month).str.len_chars() <= 2)
    )
    text = pl.concat_str(
        full_year.cast(pl.String).str.zfill(4),
        pl.coalesce(named, _whole(month)),
        _whole(day),
        separator="-",
    )
    return pl.when(is_short).then(text).str.to_date("%Y-%m-%d", strict=False)


def _offset_from_midnight() -> pl.Expr:
    has_time = pl.col("hour").is_not_null()
    seconds = pl.when(~has_time).then(0.0).when(seconds_of_day() <= 86_400).then(seconds_of_day())
    zone = (
        pl.col("zone")
        .fill_null("z")
        .replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64)
    )
    shift = (_whole("hours") * 60 + _whole("minutes").fill_null(0)) * pl.when(east="+").then(
        1
    ).otherwise(-1)
    # A date with no time stays that date, in whatever zone.
    minutes = (
        pl.when(has_time)
        .then(zone * 60 + shift.fill_null(0))
        .when(shift.is_null() | pl.col("minutes").is_not_null())
        .then(zone * 0)
    )
    return (
        ((seconds - 60 * minutes) * 1e6)
        .round()
        .cast(pl.Int64, strict=False)
        .cast(pl.Duration("us"))
    )


def _counted() -> pl.Expr:
    """A spreadsheet's count of days, or seconds or milliseconds since 1970."""
    number = pl.col("plain").str.replace(",", ".").cast(pl.Float64, strict=False)
    is_year = pl.col("plain").str.contains(r"^(19|20)\d\d$")
    seconds = (
        pl.when(number.is_between(*_SERIAL_DAYS) & ~is_year)
        .then(((number - SERIAL_OF_1970) * 86_400).round())
        .when(number.is_between(1e8, 5e9))
        .then(number)
        .when(number.is_between(1e11, 5e12))
        .then(number / 1000)
    )
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
