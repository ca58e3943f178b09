"""How delimited text separates and quotes its cells."""

import csv
import io
import re
from typing import Any, NamedTuple

import clevercsv
from clevercsv.dialect import SimpleDialect

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_LINES, _SAMPLE_BYTES = 60, 20_000
_TITLES = re.compile(r"\A((# .*|[^,;\t|\n]*)\n)+(?=.*[,;\t|])")  # they would mislead the sniffer
_LONE_DECIMAL_COMMAS = re.compile(r"[^,;\t|\r\n]+([\r\n]+-?[\d.]+(,\d+)?)+[\r\n]*")


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    escape: str | None = None
    is_padded: bool = False  # spaces follow the separator

    def rows(self, text: str) -> Any:
        """For rows of unknown length, which Arrow's parser hands back unparsed."""
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
        )

    def without_padding(self, text: bytes) -> bytes:
        """In `a, "b, c"` the quote must come first in its cell to count as one."""
        separator, quote = self.separator.encode(), self.quote.encode()
        if not self.is_padded or separator + b" " + quote not in text:
            return text
        quoted = rb"(^|%b) *+(%b(?:[^%b]|%b{2})*+%b)" % (re.escape(separator), *[quote] * 4)
        return re.sub(quoted, rb"\1\2", text, flags=re.MULTILINE)


def find_dialect(text: bytes, separator: str | None) -> Dialect:
    lines = text[:_SAMPLE_BYTES].decode(errors="ignore").replace("\0", "").splitlines(keepends=True)
    is_cut = len(text) > _SAMPLE_BYTES and len(lines) > 1
    sample = "".join(lines[: min(_SAMPLE_LINES, len(lines) - is_cut)])
    if not separator and _LONE_DECIMAL_COMMAS.fullmatch(sample):
        separator = ";"
    sample = _TITLES.sub("", sample, count=1)
    top = sample.splitlines()[:3]
    likely = (
        [separator]
        if separator
        else [own for own in _SEPARATORS if all(own in line for line in top)]
    )
    found = clevercsv.Sniffer().detect(sample, likely or _SEPARATORS)
    found = found or SimpleDialect("", "", "")
    separator = found.delimiter or (likely or _SEPARATORS)[0]
    # Apostrophes are quotes only where they have a job: around the names, or around a separator.
    own = re.escape(separator)
    has_job = re.search(rf"\A'|(^|{own})'[^'\n]*{own}[^'\n]*'({own}|\r?$)", sample, re.MULTILINE)
    has_spaces = separator != " " and 2 * sample.count(f"{separator} ") > sample.count(separator)
    return Dialect(
        separator,
        quote="'" if found.quotechar == "'" and has_job else '"',
        escape="\\" if found.escapechar == "\\" else None,
        is_padded=has_spaces or f'{separator} "' in sample,
    )
