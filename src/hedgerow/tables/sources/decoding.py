"""Bytes to UTF-8, in chunks of whole lines."""

import codecs
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hedgerow.errors import HedgerowError
from hedgerow.tables.sources.source import MOST_ROW_BYTES, Source

# With any other legacy encoding on this list, chardet misreads some Windows-1252 files.
_ENCODINGS = ("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig", "cp1252")
_OWN_BYTES = ("ascii", "utf-8", "utf-8-sig")


class Chunk(NamedTuple):
    text: bytes
    first_line: int
    n_lines: int


def count_lines(text: bytes) -> int:
    """Line ends of any of the three kinds."""
    codes = np.frombuffer(text, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" not in text:
        return int(np.count_nonzero(is_end))
    is_return = codes == ord("\r")
    is_return[:-1] &= ~is_end[1:]
    return int(np.count_nonzero(is_end | is_return))


def text_chunks(blocks: Iterable[bytes], source: Source) -> Iterator[Chunk]:
    line, rest, source.has_lines = 1, b"", True
    try:
        for block in _as_utf8(blocks, source):
            text = rest + block
            end = (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)
            text, rest = text[:end], text[end:]
            if text:
                yield (chunk := Chunk(text, line, count_lines(text)))
                line += chunk.n_lines
            if len(rest) > MOST_ROW_BYTES:
                raise row_too_long(source, line)
    except UnicodeError as error:
        sound = getattr(error, "object", b"")[: getattr(error, "start", 0)]
        raise source.error(
            line + sound.count(b"\n"),
            f"is not {source.encoding} text. Name its encoding with --encoding.",
        ) from None
    if rest:
        yield Chunk(
            rest.removesuffix(b"\r") + b"\n", line, count_lines(rest.removesuffix(b"\r")) + 1
        )


def row_too_long(source: Source, line: int) -> HedgerowError:
    return source.error(
        line,
        f"starts a row over the limit of {MOST_ROW_BYTES // 10**6} MB. "
        "Check that the file is a table, and look for a quote that is not closed.",
    )


def _as_utf8(blocks: Iterable[bytes], source: Source) -> Iterator[bytes]:
    decoder, given = None, source.options.encoding
    for number, block in enumerate(itertools.chain(blocks, [b""])):
        # The first accent may come late in a file.
        if not decoder or (source.encoding == "ascii" and not given and not block.isascii()):
            source.encoding = codecs.lookup(given or _guess(block, source)).name
            decoder = codecs.getincrementaldecoder(source.encoding)()
        text = decoder.decode(block, final=not block)
        utf8 = block if source.encoding in _OWN_BYTES else text.encode()
        yield utf8 if number else utf8.removeprefix(codecs.BOM_UTF8)


def _guess(block: bytes, source: Source) -> str:
    import chardet

    guess = chardet.detect(block, max_bytes=len(block) + 1, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    if guess is None:
        raise HedgerowError(
            f"{source.name} is not a table in a format that hedgerow reads. If it is text, "
            "name its encoding with --encoding."
        )
    if not guess.lower().startswith("utf"):
        if block.isascii():
            return "ascii"
        source.notices.append(
            f"{source.name} is not Unicode, and was read as {guess}. If its letters look wrong, "
            "name its encoding with --encoding, such as cp1250, cp1251, cp932 or gb18030."
        )
    return guess
