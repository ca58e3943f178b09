"""Text in which each line is a list of any length, with no header."""

import csv
from collections.abc import Iterator

import polars as pl

from hedgerow.tables.sources.decoding import Chunk
from hedgerow.tables.sources.source import Batch, Source

LISTS = "lists"  # the format, and its one column

_SEPARATORS, _MARK = ",\t;|", "\x1f"
_LINES_SEEN, _LONGEST_QUOTED = 2000, 100_000


def has_lists(first: Chunk, source: Source) -> bool:
    """As the reader's own test says, from the first lines."""
    if source.options.lists is None:
        return False
    lines = first.text.splitlines()[:_LINES_SEEN]
    return source.options.lists(_split(lines, _separator(first, source)))


def read_lists(chunks: Iterator[Chunk], source: Source) -> Iterator[Batch]:
    source.format = LISTS
    for chunk in chunks:
        source.separator = source.separator or _separator(chunk, source)
        lists = _split(chunk.text.splitlines(), source.separator)
        yield Batch(lists.to_frame(LISTS), range(chunk.first_line, chunk.first_line + len(lists)))


def _separator(chunk: Chunk, source: Source) -> str:
    """A comma, unless another is commoner or the lines are only whole numbers."""
    usual = max(_SEPARATORS, key=lambda own: chunk.text.count(own.encode()))
    are_numbers = not chunk.text.translate(None, b"0123456789 \r\n")
    return source.options.separator or (" " if are_numbers else usual)


def _split(lines: list[bytes], separator: str) -> pl.Series:
    texts = pl.Series(lines, dtype=pl.Binary).cast(pl.String)
    marked = texts.str.replace_all(separator, _MARK, literal=True)
    quoted = (texts.str.contains('"') & (texts.str.len_chars() < _LONGEST_QUOTED)).arg_true()
    if len(quoted):
        readers = (
            csv.reader([own], delimiter=separator, skipinitialspace=True) for own in texts[quoted]
        )
        marked.scatter(quoted, [_MARK.join(next(own)) for own in readers])
    return marked.str.split(_MARK)
