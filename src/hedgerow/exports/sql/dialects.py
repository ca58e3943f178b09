"""Where the three engines differ: quoting, literals, functions and limits."""

import math
import string
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from hedgerow.errors import HedgerowError
from hedgerow.exports.levels import LAST_PERIOD, WHITE_SPACE, Steps

_DAY, _CLOCK = "[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}", "[0-9]+:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ZONE = "(Z|[-+][0-9]{2}(:?[0-9]{2})?)"
_NUMBER = "[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?)"


@dataclass(frozen=True)
class Dialect:
    """The base is standard SQL, as far as there is one."""

    name: str
    most_columns: int
    deepest: int = 40  # operations inside each other
    double: str = "DOUBLE PRECISION"
    greatest: str = "greatest"
    least: str = "least"
    fence: str = ""  # keeps a step's expressions from being copied into each place that uses them

    def quoted(self, name: str) -> str:
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def name_key(self, name: str) -> object:
        """The same for names that the engine cannot tell apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def bound(self, number: float) -> str:
        """A number that is compared with a double, which gives it its type."""
        return repr(number) if math.isfinite(number) else self.number(number)

    def number(self, number: float) -> str:
        if math.isfinite(number):
            return self._finite(number)
        word = "NULL" if math.isnan(number) else "'Infinity'" if number > 0 else "'-Infinity'"
        return f"CAST({word} AS {self.double})"

    def _finite(self, number: float) -> str:
        raise NotImplementedError

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.number(value) if isinstance(value, float) else str(value).upper()

    def members(self, texts: list[str]) -> str:
        return f"({', '.join(map(self.text, texts))})"

    def lowered(self, text: str, is_ascii: bool = True) -> str:
        """With only A to Z changed, at least where the text will be compared with ASCII alone."""
        return f"lower({text})"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, {self._characters(WHITE_SPACE)})"

    def tidying(self, steps: Steps) -> Iterator[str]:
        """A template for each swap and so on, in which every `{}` is the text so far."""
        if steps.swaps:
            odd, plain = "".join(steps.swaps), "".join(steps.swaps.values())
            yield f"translate({{}}, {self._characters(odd)}, {self.text(plain)})"
        if steps.joins_spaces:
            yield "regexp_replace({}, '  +', ' ', 'g')"
        if steps.drops_period:
            letter = self.text(r"\1")
            yield f"regexp_replace({{}}, {self.text(LAST_PERIOD)}, {letter})"

    def _characters(self, text: str) -> str:
        """By their numbers, since they cannot be told by eye."""
        return " || ".join("' '" if own == " " else f"chr({ord(own)})" for own in text)

    def is_text(self, cell: str) -> str:
        raise NotImplementedError

    def failure(self, message: str) -> str:
        """An expression that stops the query."""
        return f"CAST({message} AS {self.double})"

    def to_number(self, text: str, failure: str) -> str:
        """An engine reads more than predict does: 1_000 in DuckDB, and 0x10 in PostgreSQL."""
        is_plain = self._matches(text, _NUMBER)
        return f"CASE WHEN {is_plain} THEN CAST({text} AS {self.double}) ELSE {failure} END"

    def to_iso(self, text: str, order: str) -> str:
        """Text such as 31/1/2024 09:30, with the year moved to the front."""
        pattern = self.text(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})( |$)")
        moved = self.text(r"\3-\2-\1\4" if order == "dmy" else r"\3-\1-\2\4")
        return f"regexp_replace({text}, {pattern}, {moved})"

    def to_instant(self, text: str, failure: str) -> str:
        """Seconds since 1970. Neither the session's zone nor its order of dates has a say."""

        def seconds(kind: str) -> str:
            return f"CAST(extract(epoch FROM CAST({text} AS {kind})) AS {self.double})"

        # An engine reads more than this, and not always as predict does: DuckDB ignores PM.
        is_plain = self._matches(text, f"{_DAY}([ T]{_CLOCK}{_ZONE}?)?")
        return (
            f"CASE WHEN NOT {is_plain} THEN {failure} "
            f"WHEN {self._matches(text, f'.*:.*{_ZONE}')} THEN {seconds('TIMESTAMPTZ')} "
            f"ELSE {seconds('TIMESTAMP')} END"
        )

    def to_duration(self, text: str, failure: str) -> str:
        seconds = f"CAST(extract(epoch FROM CAST({text} AS INTERVAL)) AS {self.double})"
        is_plain = self._matches(text, f"-?[0-9]+ days?|(-?[0-9]+ days? )?-?{_CLOCK}")
        return f"CASE WHEN {is_plain} THEN {seconds} ELSE {failure} END"

    def is_grouped(self, digits: str, mark: str, point: str) -> str:
        """Whether these, which end in the decimal mark, start with groups of thousands."""
        return self._matches(digits, f"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+[{point}].*")

    def _matches(self, text: str, pattern: str) -> str:
        return f"({text}) ~ '^({pattern})$'"


class DuckDb(Dialect):
    def _finite(self, number: float) -> str:
        """Without an exponent it would be a decimal."""
        return text if "e" in (text := repr(number)) else f"{text}e0"

    def bound(self, number: float) -> str:
        is_short = len(repr(number)) <= 15  # then the decimal becomes just this double
        return super().bound(number) if is_short else self.number(number)

    def members(self, texts: list[str]) -> str:
        """A long list in round brackets is planned as a join."""
        return f"[{', '.join(map(self.text, texts))}]"

    def lowered(self, text: str, is_ascii: bool = True) -> str:
        if is_ascii:
            return super().lowered(text)
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) = 'VARCHAR'"

    def failure(self, message: str) -> str:
        return f"error({message})"


class Postgres(Dialect):
    def _finite(self, number: float) -> str:
        return f"{number!r}::float8"

    def name_key(self, name: str) -> object:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        """With E, a backslash means the same under any setting."""
        return (
            "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)
        )

    def lowered(self, text: str, is_ascii: bool = True) -> str:
        return f'lower({text} COLLATE "C")'

    def is_text(self, cell: str) -> str:
        return f"pg_typeof({cell}) IN ('text', 'varchar', 'char')"


class Sqlite(Dialect):
    """Its casts never fail: text that is no number gives 0. So each is checked."""

    def bound(self, number: float) -> str:
        """It may round twice, so a decimal that is nearly halfway between doubles needs more."""
        if math.isfinite(number):
            error = abs(Fraction(repr(number)) - Fraction(number))
            if error > 0.49 * math.ulp(math.nextafter(number, 0)):
                return f"{number:.17e}"
        return self.number(number)

    def number(self, number: float) -> str:
        return repr(number).replace("nan", "NULL").replace("inf", "9e999")

    def tidying(self, steps: Steps) -> Iterator[str]:
        for odd, plain in steps.swaps.items():
            yield f"replace({{}}, {self._characters(odd)}, {self.text(plain)})"
        if steps.joins_spaces:  # each space gets a mark, and a space after a mark goes
            yield "replace({}, ' ', char(32, 1))"
            yield "replace({}, char(1, 32), '')"
            yield "replace({}, char(1), '')"
        if steps.drops_period:
            yield "CASE WHEN {} GLOB '*[A-Za-z].' THEN rtrim({}, '.') ELSE {} END"

    def _characters(self, text: str) -> str:
        return f"char({', '.join(str(ord(own)) for own in text)})"

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) = 'text'"

    def is_grouped(self, digits: str, mark: str, point: str) -> str:
        starts = (f"{digits} GLOB '[1-9]{'[0-9]' * n}{mark}???[{mark}{point}]*'" for n in range(3))
        return f"({' OR '.join(starts)}) AND {digits} GLOB '*{mark}???{point}*'"

    def failure(self, message: str) -> str:
        return f"json_extract('0', {message})"  # a bad path, which the error quotes

    def to_number(self, text: str, failure: str) -> str:
        number = f"CAST({text} AS {self.double})"
        return f"CASE WHEN {number} = {text} THEN {number} ELSE {failure} END"

    def to_iso(self, text: str, order: str) -> str:
        second = f"substr({_after_digits(text)}, 2)"
        third = f"substr({_after_digits(second)}, 2)"
        month, day = (second, text) if order == "dmy" else (text, second)
        clock = f"substr({third}, 5)"
        clock = f"CASE WHEN {clock} GLOB ' ?:*' THEN ' 0' || ltrim({clock}) ELSE {clock} END"
        iso = f"printf('%d-%02d-%02d', {third}, {month}, {day}) || {clock}"
        return f"CASE WHEN {text} GLOB '[0-9][0-9][0-9]*' THEN {text} ELSE {iso} END"

    def to_instant(self, text: str, failure: str) -> str:
        iso = f"replace({text}, '/', '-')"
        milliseconds = f"round((julianday({iso}) - 2440587.5) * 86400000)"
        is_real = f"date(substr({iso}, 1, 10), '+0 days') = substr({iso}, 1, 10)"  # not February 30
        return f"coalesce(CASE WHEN {is_real} THEN {milliseconds} / 1000 END, {failure})"

    def to_duration(self, text: str, failure: str) -> str:
        rest = f"'00' || {_after_digits(text)}"
        milliseconds = f"round((julianday({rest}) - julianday('00:00')) * 86400000)"
        return f"coalesce(CAST({text} AS INTEGER) * 3600 + {milliseconds} / 1000, {failure})"


def _after_digits(text: str) -> str:
    return f"ltrim({text}, '0123456789')"


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise HedgerowError(f'SQL cannot hold the null character in "{text}". Remove it.')
    return text


DIALECTS = {
    own.name: own
    for own in (
        DuckDb("duckdb", 100_000, double="DOUBLE"),
        # An unknown limit is taken to leave a tenth of the rows. A few in turn keep the estimated
        # cost below that at which the query is compiled, which for a large model takes hours.
        Postgres("postgres", 1600, fence="LIMIT (SELECT NULL::bigint)"),
        # Before 3.46, its parser has a stack of 100 entries.
        Sqlite("sqlite", 2000, 10, "REAL", "max", "min", "LIMIT -1 OFFSET 0"),
    )
}
