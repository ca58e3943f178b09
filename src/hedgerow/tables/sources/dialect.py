"""How delimited text separates and quotes its cells."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import clevercsv
from clevercsv.dialect import SimpleDialect

from hedgerow.tables.sources.shapes import RULE

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_LINES, _SAMPLE_BYTES = 60, 20_000
# They would mislead the sniffer. A line may match in both ways, so only an atomic group ever ends.
_TITLES = re.compile(r"\A(?>(# .*|[^,;\t|\n]*)\n)+(?=.*[,;\t|])")
_LONE_DECIMAL_COMMAS = re.compile(r"[^,;\t|\r\n]+([\r\n]+-?[\d.]+(,\d+)?)+[\r\n]*")


class Dialect(NamedTuple):
    separator: str
    quote: str | None = '"'
    has_escapes: bool = False  # a quote inside quotes is written \\"
    is_padded: bool = False  # spaces follow the separator

    def rows(self, text: str) -> Any:
        """For rows of unknown length, which Arrow's parser hands back unparsed."""
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        file = io.StringIO(text, newline="")
        return csv.reader(file, delimiter=self.separator, quotechar=self.quote, quoting=quoting)

    def standard(self, text: bytes) -> bytes:
        """With doubled quotes for escaped ones, and no space before a cell's opening quote.

        Parsers have an option for escapes, but it also drops the backslashes of `C:\\temp`.
        """
        separator, quote = re.escape(self.separator.encode()), (self.quote or '"').encode()
        escaped = rb'\\"' if self.has_escapes else rb'\\"[^"\r\n%b]' % separator
        if self.quote == '"' and b"\\" in text and re.search(escaped, text):
            text = re.sub(rb'(\\\\)|\\"', lambda found: found[1] or b'""', text)
        quoted = rb"%b(?:[^%b]|%b{2})*+%b" % ((quote,) * 4)
        if self.separator == " ":
            return re.sub(rb"(?m)(%b)|^ +| +(?= |\r?$)" % quoted, rb"\1", text)
        if self.is_padded and self.quote and re.search(separator + b" +" + quote, text):
            return re.sub(rb"(?m)(^|%b) *+(%b)" % (separator, quoted), rb"\1\2", text)
        return text


def find_dialect(text: bytes, separator: str | None) -> Dialect:
    lines = text[:_SAMPLE_BYTES].decode(errors="ignore").replace("\0", "").splitlines(keepends=True)
    is_cut = len(text) > _SAMPLE_BYTES and len(lines) > 1
    lines = lines[: min(_SAMPLE_LINES, len(lines) - is_cut)]
    sample = "".join(line for line in lines if not RULE.fullmatch(line.strip()))
    if not separator and _LONE_DECIMAL_COMMAS.fullmatch(sample):
        separator = ";"
    sample = _TITLES.sub("", sample, count=1)
    likely = [separator] if separator else _likely_separators(sample)
    found = clevercsv.Sniffer().detect(sample, likely) or SimpleDialect("", "", "")
    separator = found.delimiter or likely[0]
    has_spaces = 2 * sample.count(f"{separator} ") > sample.count(separator)
    has_escapes = found.escapechar == "\\" and '\\""' in sample  # else it may end a path
    is_padded = has_spaces or f'{separator} "' in sample
    return Dialect(separator, _quote(sample, separator, found), has_escapes, is_padded)


def _likely_separators(sample: str) -> Sequence[str]:
    """Those in each of the first lines. Beside another, a comma is part of the cells."""
    top = re.sub(r'"[^"]*"', "", sample).splitlines()[:3]
    found = [own for own in _SEPARATORS if all(own in line for line in top)]
    return [own for own in found if own != ","] or found or _SEPARATORS


def _quote(sample: str, separator: str, found: SimpleDialect) -> str | None:
    own = re.escape(separator)
    # Apostrophes are quotes only where they have a job: around the names, or around a separator.
    if found.quotechar == "'" and re.search(
        rf"(?m)\A'|(^|{own})'[^'\n]*{own}[^'\n]*'({own}|\r?$)", sample
    ):
        return "'"
    is_text = separator == "\t" and re.search(r'(?m)(^|\t)"[^"\t\n\\]+" ?[^"\s]', sample)
    return None if is_text else '"'
