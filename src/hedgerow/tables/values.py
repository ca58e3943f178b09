"""What single Python values mean: their kind, their text as a level, and their number."""

import datetime as dt
import decimal
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.tables.frames import Kind

GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "nil", "none", "missing"}
    | {"?", "-", "--", "---", ".", "..", "\\n", "\u2013", "\u2014"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These two are for text in lower case, and mean the same to Python and to polars.
CURRENCY = (
    r"[a-z]{0,2}[$€£¥₹₩₽₺₪฿₫₴₦₱¢]|usd|eur|gbp|jpy|inr|chf|cad|aud|nzd|cny|sek|nok|dkk|pln|czk|huf"
    r"|brl|mxn|zar|kr\.?|zł|kč|rs\.?|円|元"
)
_UNIT = r" °?[^\W\d_]+(?:/[^\W\d_]+)?[23]?|°[cf]?|[kcm]?m|[km]?g|lbs?|m?l|ms"
NUMBER_PARTS = (
    rf"^(?P<sign>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner_sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?:[.,]-{0,2})?(?P<power>e[-+]?\d+)?(?P<minus>-?)"
    rf"(?P<close>\)?)(?P<after> ?(?:%|{CURRENCY})|{_UNIT})?(?P<outer_close>\)?)$"
)
TRUTH_WORDS = {"true": 1.0, "false": 0.0}
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

_KINDS: tuple[tuple[Kind, Any], ...] = (
    ("boolean", bool | np.bool_),
    ("duration", dt.timedelta | dt.time | np.timedelta64),
    ("number", numbers.Real | decimal.Decimal),
    ("datetime", dt.datetime | np.datetime64),
    ("date", dt.date),
)


def kind_of(values: Sequence[Any]) -> Kind:
    """The kind that all the values share. Anything else, or nothing at all, is a category."""
    types = set(map(type, values))
    for kind, accepted in _KINDS:
        if types and all(issubclass(own, accepted) for own in types):
            return kind
    return "category"


def level_text(value: Any) -> str:
    """Levels are kept as text, so that 10, 10.0 and "10" are one level in any container."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, dt.datetime):
        moment = value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(moment).removesuffix(" 00:00:00")
    return str(value)


def are_numbers(values: Sequence[Any], may_be_codes: bool) -> bool:
    """Whether values, some of them text, are all numbers. Whole ones might instead be codes."""
    has_fractions = False
    for value in values:
        try:
            number = as_number(value, "number") if may_be_codes else float(value)
        except (ValueError, TypeError):
            return False
        has_fractions = has_fractions or number % 1 > 0 or isinstance(value, float)
    return has_fractions or not may_be_codes


def from_number(number: Any, kind: Kind | None) -> Any:
    """The reverse of `as_number`."""
    if kind in ("date", "datetime"):
        return EPOCH + dt.timedelta(seconds=float(number))
    return bool(number) if kind == "boolean" else number


def as_number(value: Any, kind: Kind) -> float:
    """The value as a column of this kind encodes it. A time with no zone is taken as UTC."""
    is_instant = kind in ("date", "datetime")
    if isinstance(value, str):
        word = value.strip().lower()
        if word in GAP_WORDS:
            return np.nan
        if is_instant:
            value = dt.datetime.fromisoformat(value.strip())
        elif kind == "duration" and ":" in word:
            value = dt.time.fromisoformat(word)
        else:
            return TRUTH_WORDS[word] if word in TRUTH_WORDS else float(word)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, dt.date) != is_instant:
        raise ValueError(value)
    if isinstance(value, dt.date):
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        value = (moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)) - EPOCH
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH.date(), value, dt.UTC) - EPOCH
    return value.total_seconds() if isinstance(value, dt.timedelta) else float(value)
